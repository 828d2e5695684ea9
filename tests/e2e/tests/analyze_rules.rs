//! The static rules, on the sources in `fixtures/rules`. A line there that should be reported says so
//! with `// expect: RULE`, and no other may be. The sources of a folder make one project.

use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{io, thread};

use anyhow::{Result, ensure};
use coretrace_e2e::folders::workspace;
use coretrace_e2e::run;
use coretrace_e2e::toolchain::Toolchain;
use serde_json::Value;

/// The oldest libclang that the analyzer takes.
const OLDEST: u32 = 17;

fn coretrace(toolchain: &Toolchain) -> Command {
    let mut command = toolchain.coretrace();
    if toolchain.major >= OLDEST {
        command.env("CT_CLANG", toolchain.clang());
    }
    command
}

fn analyze(toolchain: &Toolchain, sources: &[PathBuf], options: &[&str]) -> Result<Vec<Value>> {
    let is_c = sources[0].extension().is_some_and(|extension| extension == "c");
    let mut command = coretrace(toolchain);
    command.current_dir("/").args(["analyze", "--format=json", "--fail-on=none"]).args(options);
    command.args(sources).args(["--", if is_c { "-std=gnu11" } else { "-std=c++20" }]);
    let report: Value = serde_json::from_str(&run::succeed(&mut command)?)?;
    Ok(report["diagnostics"].as_array().expect("a list").clone())
}

fn sources_in(path: &Path) -> Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| {
        file.extension().is_some_and(|extension| extension == "c" || extension == "cpp")
    });
    Ok(files)
}

fn expectations(sources: &[PathBuf]) -> Result<Vec<String>> {
    let mut expected = Vec::new();
    for source in sources {
        for (line, text) in (1..).zip(fs::read_to_string(source)?.lines()) {
            let rules = text.split("// expect: ").skip(1).map(str::trim);
            expected.extend(rules.map(|rule| format!("{}:{line} {rule}", source.display())));
        }
    }
    expected.sort();
    Ok(expected)
}

fn place(found: &Value) -> String {
    let file = Path::new("/").join(found["file"].as_str().expect("a path"));
    format!("{}:{} {}", file.display(), found["line"], found["rule_id"].as_str().expect("an id"))
}

/// Without the stack analyzer's.
fn rule_ids() -> Result<Vec<String>> {
    let listing = run::succeed(
        Command::new(Toolchain::newest().prefix.join("bin/cpp-sentinel")).arg("list-rules"),
    )?;
    Ok(listing
        .lines()
        .filter_map(|line| line.split_whitespace().next())
        .map(String::from)
        .collect())
}

fn demo() -> Result<Vec<PathBuf>> {
    sources_in(&workspace().join("examples/analyzer"))
}

#[test]
fn each_guilty_line_is_reported_once_and_no_innocent_one() -> Result<()> {
    let mut toolchains = Toolchain::all();
    let newest = toolchains.pop().expect("never empty");
    toolchains.retain(|older| older.major >= OLDEST);
    let check = |entry: io::Result<DirEntry>| {
        let sources = sources_in(&entry?.path())?;
        let found = analyze(&newest, &sources, &[])?;
        let mut places: Vec<_> = found.iter().map(place).collect();
        places.sort();
        assert_eq!(places, expectations(&sources)?);
        assert_eq!(analyze(&newest, &sources, &["--full-parse"])?, found, "with a full parse");
        for older in &toolchains {
            assert_eq!(analyze(older, &sources, &[])?, found, "with libclang {}", older.major);
        }
        Ok(())
    };
    let entries = fs::read_dir(workspace().join("fixtures/rules"))?;
    thread::scope(|scope| {
        let checks = Vec::from_iter(entries.map(|entry| scope.spawn(|| check(entry))));
        checks.into_iter().try_for_each(|check| check.join().expect("the expected findings"))
    })
}

#[test]
fn a_rules_findings_do_not_depend_on_the_others() -> Result<()> {
    let (toolchain, sources) = (Toolchain::newest(), demo()?);
    let together = analyze(&toolchain, &sources, &[])?;
    for rule in rule_ids()? {
        let own: Vec<_> =
            together.iter().filter(|found| found["rule_id"] == rule).cloned().collect();
        assert_eq!(analyze(&toolchain, &sources, &["--enable", &rule])?, own);
    }
    Ok(())
}

#[test]
fn the_demo_has_one_finding_for_each_rule() -> Result<()> {
    let mut command = coretrace(&Toolchain::newest());
    command.current_dir(workspace().join("examples/analyzer"));
    let outcome = run::outcome(command.args(["analyze", "accounts.cpp", "ledger.cpp"]))?;
    assert_eq!(
        (outcome.status, &*outcome.stdout),
        (2, include_str!("../../../examples/analyzer/findings.txt"))
    );
    let rules =
        outcome.stdout.lines().filter_map(|line| line.strip_suffix(']')?.rsplit('/').next());
    let mut rules: Vec<_> = rules.collect();
    rules.sort_unstable();
    assert_eq!(rules, rule_ids()?);
    Ok(())
}

#[test]
fn the_manual_lists_every_rule_with_its_severity_and_cwe() -> Result<()> {
    let manual = fs::read_to_string(workspace().join("docs/reference/rules.md"))?;
    for found in analyze(&Toolchain::newest(), &demo()?, &[])? {
        let [rule, severity, cwe] =
            ["rule_id", "severity", "cwe"].map(|key| found[key].as_str().unwrap_or_default());
        let cwe = cwe.strip_prefix("CWE-").map_or(String::new(), |number| format!("{number} "));
        let row = format!("| `{rule}` | {severity} | {cwe}|");
        ensure!(manual.contains(&row), "the manual lacks {row}");
    }
    Ok(())
}
