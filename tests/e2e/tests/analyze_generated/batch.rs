//! Many sources in one run. Each ends in a bug for either tool, which shows that it was examined.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use coretrace_e2e::run;
use coretrace_e2e::status::{FINDINGS, INCOMPLETE};
use coretrace_e2e::toolchain::Toolchain;
use serde_json::{Value, json};
use tempfile::TempDir;

/// `@` is the source's number, so that no two define the same function.
const CANARY: &str = "
void canary@(void) { char canary[1]; canary[1] = 0; canary@(); }
";
const CANARY_RULES: [&str; 2] = ["StackBufferOverflow", "Recursion.Unconditional"];

pub struct Source {
    pub name: String,
    pub text: String,
    pub flags: Vec<String>,
}

/// What a run said of one source.
pub struct Judgement {
    /// Why tools gave up on it.
    pub failures: Vec<String>,
    /// The rule and the function of each finding, without the canary's.
    pub findings: Vec<(String, String)>,
}

/// A failed test leaves its sources behind.
pub struct Batch {
    folder: TempDir,
    pub judgements: Vec<Judgement>,
}

impl Batch {
    pub fn analyze(sources: &[Source]) -> Result<Batch> {
        let mut folder = TempDir::with_prefix_in("generated-", env!("CARGO_TARGET_TMPDIR"))?;
        let mut database = Vec::new();
        for (number, Source { name, text, flags }) in sources.iter().enumerate() {
            let canary = CANARY.replace('@', &number.to_string());
            fs::write(folder.path().join(name), format!("{text}{canary}"))?;
            let words = [&["cc".to_owned(), name.clone()], &flags[..]].concat();
            database.push(json!({"directory": ".", "file": name, "arguments": words}));
        }
        fs::write(folder.path().join("compile_commands.json"), json!(database).to_string())?;

        folder.disable_cleanup(true);
        let place = folder.path().display();
        let mut command = Toolchain::newest().coretrace();
        let outcome =
            run::outcome(command.current_dir(&folder).args(["analyze", "--format=json"]))?;
        let has_verdict = matches!(outcome.status, FINDINGS | INCOMPLETE);
        ensure!(has_verdict, "status {} in {place}:\n{}", outcome.status, outcome.stderr);
        let report: Value = serde_json::from_str(&outcome.stdout)?;
        let judge =
            |source: &Source| judgement(&report, &source.name, &folder.path().join(&source.name));
        let judgements = sources.iter().map(judge).collect::<Result<Vec<_>>>()?;
        let has_failure = judgements.iter().any(|it| !it.failures.is_empty());
        ensure!(has_failure == (outcome.status == INCOMPLETE), "in {place}:\n{}", outcome.stderr);
        Ok(Batch { folder, judgements })
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        let has_failed = std::thread::panicking();
        if has_failed {
            eprintln!("The sources are in {}", self.folder.path().display());
        }
        self.folder.disable_cleanup(has_failed);
    }
}

fn judgement(report: &Value, name: &str, path: &Path) -> Result<Judgement> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let failures = list(&report["tools"]).into_iter().flat_map(|tool| list(&tool["failures"]));
    let failures =
        Vec::from_iter(failures.filter(|it| it["file"] == name).map(|it| text(&it["reason"])));
    let (canaries, findings): (Vec<_>, Vec<_>) = list(&report["diagnostics"])
        .iter()
        .filter(|found| found["file"] == name)
        .map(|found| (text(&found["rule_id"]), text(&found["function"])))
        .partition(|(_, function)| function.contains("canary"));
    let is_examined = CANARY_RULES.iter().all(|rule| canaries.iter().any(|found| found.0 == *rule));
    ensure!(is_examined || !failures.is_empty(), "{} passed unexamined", path.display());
    Ok(Judgement { failures, findings })
}
