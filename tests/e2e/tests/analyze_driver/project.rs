//! Scratch projects with known findings, and the commands that analyze them.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use coretrace_e2e::run::Outcome;
use coretrace_e2e::terminal::{Terminal, expect};
use serde_json::json;
use walkdir::WalkDir;

pub const ANALYZE: &str = "coretrace analyze --fail-on warning --compile-commands .";
pub const CACHED: &str = "coretrace analyze --invoke coretrace-rules --fail-on warning \
    --compile-commands . --cache-dir cache";

/// Has one `missing-override`, and needs no header.
pub const HIDDEN_OVERRIDE: &str = "struct A { virtual void f(); }; struct B : A { void f(); };\n";

pub fn takes_in_order(first: &str, second: &str) -> String {
    format!(
        "#include <pthread.h>
extern pthread_mutex_t {first}, {second};
void {first}_then_{second}(void) {{
    pthread_mutex_lock(&{first});
    pthread_mutex_lock(&{second});
    pthread_mutex_unlock(&{second});
    pthread_mutex_unlock(&{first});
}}
"
    )
}

pub fn project(files: &[(&str, &str)]) -> Result<Terminal> {
    let terminal = Terminal::newest()?;
    for (name, text) in files {
        fs::create_dir_all(terminal.path(name).with_file_name(""))?;
        terminal.write(name, text)?;
    }
    Ok(terminal)
}

pub fn write_database(terminal: &Terminal, flags: &str, files: &[&str]) -> Result<()> {
    let entry =
        |file| json!({"directory": ".", "file": file, "command": format!("gcc {flags} -c {file}")});
    terminal.write(
        "compile_commands.json",
        &json!(files.iter().map(entry).collect::<Vec<_>>()).to_string(),
    )
}

/// A cycle of locks through three files, and a finding of its own in a fourth.
pub fn project_with_cycle() -> Result<Terminal> {
    let terminal = project(&[
        ("ab.c", &takes_in_order("a", "b")),
        ("bc.c", &takes_in_order("b", "c")),
        ("ca.c", &takes_in_order("c", "a")),
        ("d.cpp", HIDDEN_OVERRIDE),
    ])?;
    write_database(&terminal, "", &["ab.c", "bc.c", "ca.c", "d.cpp"])?;
    Ok(terminal)
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no '{part}' in:\n{text}");
    }
}

/// Each file under `folder`, with the time when it was written.
pub fn snapshot(terminal: &Terminal, folder: &str) -> BTreeSet<(PathBuf, SystemTime)> {
    let entries = WalkDir::new(terminal.path(folder)).into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files
        .map(|file| (file.path().to_owned(), file.metadata().unwrap().modified().unwrap()))
        .collect()
}

/// Also checks how many units were parsed for the cache, by the summary.
#[track_caller]
pub fn expect_misses(terminal: &Terminal, script: &str, status: i32, misses: usize) -> Outcome {
    let outcome = expect(terminal, script, status);
    let number_before = |words| {
        let (before, _) = outcome.stderr.rsplit_once(words)?;
        before.rsplit(' ').next()?.parse::<usize>().ok()
    };
    let after_analyzed =
        outcome.stderr.rsplit("Analyzed ").next().and_then(|it| it.split(' ').next());
    let analyzed: usize = after_analyzed.and_then(|it| it.parse().ok()).expect("a summary");
    let cached = number_before(" from the cache").unwrap_or(analyzed);
    assert_eq!(analyzed - cached, misses, "{script}");
    outcome
}
