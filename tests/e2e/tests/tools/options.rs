//! Inputs and outputs that all tools share.

use anyhow::Result;
use serde_json::json;

use crate::project::{expect_printing, project};

#[test]
fn fetched_projects_are_left_out_and_a_json_input_lists_files() -> Result<()> {
    let terminal = project()?;
    terminal.succeed("mkdir _deps; cp a.c _deps")?;
    let entry = |file| json!({"directory": ".", "file": file, "arguments": ["cc", file]});
    terminal
        .write("compile_commands.json", &json!([entry("a.c"), entry("_deps/a.c")]).to_string())?;
    terminal
        .write("bin/list.json", r#"[{"file": "../a.c"}, {"file": "b.cpp", "directory": ".."}]"#)?;
    terminal.write("other.json", "{}")?;
    for (script, status, part) in [
        ("coretrace analyze", 0, "Analyzed 1 unit"),
        ("coretrace analyze compile_commands.json a.c", 0, "Analyzed 1 unit"),
        ("coretrace analyze --include-compdb-deps", 0, "Analyzed 2 units"),
        ("cpp-sentinel analyze", 0, "Analyzed 2 units"),
        ("coretrace analyze bin/list.json", 0, "Analyzed 2 units"),
        ("coretrace analyze other.json", 1, "must be a compile database"),
    ] {
        expect_printing(&terminal, script, status, &[part]);
    }
    Ok(())
}

#[test]
fn errors_name_their_cause_and_a_dash_is_standard_output() -> Result<()> {
    let terminal = project()?;
    terminal.write("none.yaml", "files: {exclude: '*.c'}")?;
    terminal.write("twice.yaml", "files: {}\nfiles: {}\n")?;
    let analyze = "coretrace analyze --invoke flawfinder a.c";
    for (flags, status, part) in [
        ("--config none.yaml", 1, "files.exclude in none.yaml leave no file"),
        ("--config twice.yaml 2>&1 | grep -v Policy", 0, "duplicate"),
        ("-o nodir/x", 1, "there is no folder"),
        ("--format json -o -; test ! -e ./-", 0, "\"verdict\""),
    ] {
        expect_printing(&terminal, &format!("{analyze} {flags}"), status, &[part]);
    }
    Ok(())
}

#[test]
fn the_page_shows_the_deepest_stack_paths() -> Result<()> {
    let terminal = project()?;
    let source = "int leaf(void) { volatile char a[99] = {0}; return a[0]; }\n\
                  int main(void) { return leaf(); }\n";
    terminal.write("a.c", source)?;
    let parts = ["Deepest stack paths", "<code>main</code>", "<td>leaf</td>"];
    expect_printing(
        &terminal,
        "coretrace analyze --invoke ctrace_stack_analyzer --format html a.c",
        0,
        &parts,
    );
    Ok(())
}
