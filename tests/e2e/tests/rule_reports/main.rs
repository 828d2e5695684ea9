//! All that each rule says about the sources in `fixtures/rules`: severities, columns, messages, CWEs and notes.
//!
//! A test and its snapshot are named after the rule's file, so that `make mutants` can run just that
//! one. `UPDATE_SNAPSHOTS=1` writes the snapshots anew.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use coretrace_e2e::folders::workspace;
use coretrace_e2e::run;
use coretrace_e2e::toolchain::Toolchain;
use serde_json::Value;
use walkdir::WalkDir;

macro_rules! snapshots {
    ($($name:ident: $rule:literal,)*) => {
        $(#[test]
        fn $name() -> Result<()> {
            compare(stringify!($name), $rule)
        })*
    };
}

snapshots! {
    deprecated_gets: "UnsafeFunction.DeprecatedGets",
    double_release: "ResourceLifetime.DoubleRelease",
    duplicate_if_condition: "DuplicateIfCondition",
    expensive_copy: "expensive-copy",
    format_mismatch: "VariadicFormatMismatch",
    format_not_literal: "FormatString.NonLiteral",
    global_buffer_overflow: "GlobalBufferOverflow",
    heap_buffer_overflow: "HeapBufferOverflow",
    lock_order_inversion: "lock-order-inversion",
    member_buffer_overflow: "MemberBufferOverflow",
    mismatched_release: "ResourceLifetime.MismatchedRelease",
    missing_destructor_release: "ResourceLifetime.MissingDestructorRelease",
    missing_override: "missing-override",
    missing_release: "ResourceLifetime.MissingRelease",
    negative_stack_index: "NegativeStackIndex",
    null_pointer_dereference: "NullPointerDereference",
    redundant_move_return: "redundant-move-return",
    sizeof_pitfall: "SizeofPitfall",
    stack_buffer_overflow: "StackBufferOverflow",
    stack_pointer_escape: "StackPointerEscape",
    unbalanced_lock: "unbalanced-lock",
    unchecked_null_result: "unchecked-null-result",
    uninitialized_local_read: "UninitializedLocalRead",
    use_after_move: "use-after-move",
    use_after_release: "ResourceLifetime.UseAfterRelease",
}

fn compare(name: &str, rule: &str) -> Result<()> {
    let reports = cases_of(rule)?.into_iter().map(|sources| report(rule, &sources));
    let found = reports.collect::<Result<String>>()?;
    ensure!(!found.is_empty(), "{rule} finds nothing in fixtures/rules");
    let snapshot = workspace().join(format!("fixtures/rule-reports/{name}.txt"));
    if env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(&snapshot, &found)?;
    }
    ensure!(
        found == fs::read_to_string(&snapshot)?,
        "{} differs; if this is right, run again with UPDATE_SNAPSHOTS=1:\n{found}",
        snapshot.display()
    );
    Ok(())
}

/// The sources of each file or folder in which the rule has a guilty line.
fn cases_of(rule: &str) -> Result<Vec<Vec<PathBuf>>> {
    let mut cases = Vec::new();
    for case in WalkDir::new(folder()).min_depth(1).max_depth(1).sort_by_file_name() {
        let (mut sources, mut is_guilty) = (Vec::new(), false);
        for file in WalkDir::new(case?.path()).sort_by_file_name() {
            let path = file?.into_path();
            if path.extension().is_some_and(|extension| extension == "c" || extension == "cpp") {
                is_guilty |= fs::read_to_string(&path)?.contains(&format!("// expect: {rule}"));
                sources.push(path);
            }
        }
        cases.extend(is_guilty.then_some(sources));
    }
    Ok(cases)
}

fn folder() -> PathBuf {
    workspace().join("fixtures/rules")
}

fn report(rule: &str, sources: &[PathBuf]) -> Result<String> {
    let is_c = sources[0].extension().is_some_and(|extension| extension == "c");
    let mut command = Toolchain::newest().coretrace();
    command.current_dir(folder()).args(["analyze", "--format=json", "--fail-on=none"]);
    command.args(["--enable", rule]).args(sources);
    command.args(["--", if is_c { "-std=gnu11" } else { "-std=c++20" }]);
    let report: Value = serde_json::from_str(&run::succeed(&mut command)?)?;
    Ok(report["diagnostics"].as_array().context("no findings")?.iter().map(describe).collect())
}

fn describe(found: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
    let line = |at: &Value| {
        format!("{}:{}:{}: {}\n", text(&at["file"]), at["line"], at["column"], text(&at["message"]))
    };
    let notes = found["related"].as_array().into_iter().flatten();
    let notes: String = notes.map(|note| format!("  {}", line(note))).collect();
    let [severity, cwe, function] = ["severity", "cwe", "function"].map(|key| text(&found[key]));
    format!("[{severity} {cwe}] {function}: {}{notes}", line(found))
}
