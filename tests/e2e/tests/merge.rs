//! `coretrace merge`.

use anyhow::Result;
use coretrace_e2e::terminal::{Terminal, expect_saying};
use serde_json::Value;

const PROGRAM: &str = "\
#include <stdlib.h>
int main(void) {
    int *count = malloc(sizeof *count);
    free(count);
    *count = 1;
    return 0;
}
";

#[test]
fn a_bug_that_two_machines_found_in_two_ways_is_one_confirmed_finding() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("main.c", PROGRAM)?;
    terminal.succeed("mkdir one two gate; cp main.c one; cp main.c two")?;
    let analyze = "cd one; coretrace analyze main.c --invoke cppcheck";
    let run = "cd two; coretrace-cc --instrument -g -w main.c; coretrace run";
    expect_saying(&terminal, &format!("{analyze} --format sarif -o ../static.sarif"), 2, "");
    terminal.outcome(&format!("{run} --format sarif -o ../run.sarif -- sh -c './a.out; true'"))?;

    let merge = "cd gate; coretrace merge ../static.sarif ../run.sarif";
    let text = expect_saying(&terminal, merge, 2, "1 confirmed by a run");
    assert_eq!(text.matches(": error: ").count(), 1, "{text}");
    assert!(text.contains("(confirmed)") && text.contains("main at main.c:4:"), "{text}");
    expect_saying(&terminal, &format!("{merge} --fail-on none"), 0, "");
    let page = expect_saying(&terminal, &format!("{merge} --format html"), 2, "");
    assert!(page.starts_with("<!DOCTYPE html>"));

    let log = expect_saying(&terminal, &format!("{merge} --format sarif | tee all.sarif"), 0, "");
    expect_saying(&terminal, &format!("{merge} all.sarif --format sarif -o all.sarif"), 2, "");
    assert_eq!(terminal.read("gate/all.sarif")?, log);

    // One baseline serves all three commands, and a merge needs none to honour it.
    let baseline = "--baseline ../known.json";
    expect_saying(&terminal, &format!("{merge} {baseline} --update-baseline"), 0, "");
    expect_saying(
        &terminal,
        &format!("{analyze} {baseline} --format sarif -o ../static.sarif"),
        0,
        " 0 new",
    );
    expect_saying(&terminal, merge, 2, "1 new error");
    let again = format!("{run} {baseline} --format sarif -o ../run.sarif -- sh -c './a.out; true'");
    expect_saying(&terminal, &again, 0, " 0 new");
    let document: Value =
        serde_json::from_str(&expect_saying(&terminal, &format!("{merge} --format json"), 0, ""))?;
    assert_eq!(document["diagnostics"][0]["baselineKnown"], true);
    Ok(())
}

#[test]
fn a_missing_bad_or_incomplete_file_never_merges_to_clean() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("broken.c", "int broken = ;\n")?;
    expect_saying(&terminal, "coretrace analyze broken.c --format sarif -o part.sarif", 3, "");
    terminal.write("empty.sarif", r#"{"version": "2.1.0", "runs": []}"#)?;
    for (arguments, status, words) in [
        ("part.sarif --fail-on none", 3, "broken.c does not compile"),
        ("", 1, "FILE"),
        ("empty.sarif", 1, "cannot merge empty.sarif: it has no runs"),
        ("part.sarif gone.sarif", 1, "cannot read gone.sarif"),
        ("part.sarif broken.c", 1, "cannot merge broken.c: it is not JSON"),
        ("part.sarif -o ./part.sarif", 1, "would overwrite the input part.sarif"),
    ] {
        expect_saying(&terminal, &format!("coretrace merge {arguments}"), status, words);
    }
    Ok(())
}

#[test]
fn a_run_confirms_the_read_of_an_uninitialized_local() -> Result<()> {
    let terminal = Terminal::newest()?;
    let program = "int main(int count, char **words) {\n    int level;\n    if (count > 1)\n        \
                   level = *words[1];\n    if (level > 2)\n        return 1;\n    return 0;\n}\n";
    terminal.write("main.c", program)?;
    terminal.succeed("coretrace-cc --instrument --ct-uninit -g -w main.c")?;
    terminal.outcome("coretrace analyze main.c --format sarif -o static.sarif")?;
    terminal.outcome("coretrace run --format sarif -o run.sarif -- sh -c './a.out; true'")?;
    assert!(terminal.read("run.sarif")?.contains(r#""ruleId": "uninitialized-value""#));
    let text = expect_saying(
        &terminal,
        "coretrace merge static.sarif run.sarif",
        2,
        "1 confirmed by a run",
    );
    assert!(text.contains("main.c:5:") && text.contains("UninitializedLocalRead"), "{text}");
    Ok(())
}
