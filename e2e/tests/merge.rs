//! `coretrace merge`.

use anyhow::Result;
use coretrace_e2e::run::Outcome;
use coretrace_e2e::terminal::Terminal;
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

#[track_caller]
fn expect(terminal: &Terminal, script: &str, status: i32, on_stderr: &str) -> String {
    let Outcome { status: found, stdout, stderr } = terminal.outcome(script).unwrap();
    assert!(
        found == status && stderr.contains(on_stderr),
        "'{script}' gave {found}:\n{stdout}{stderr}"
    );
    stdout
}

#[test]
fn a_bug_that_two_machines_found_in_two_ways_is_one_confirmed_finding() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("main.c", PROGRAM)?;
    terminal.succeed("mkdir one two gate; cp main.c one; cp main.c two")?;
    let analyze = "cd one; coretrace analyze main.c --invoke cppcheck";
    let run = "cd two; coretrace-cc --instrument -g -w main.c; coretrace run";
    expect(&terminal, &format!("{analyze} --format sarif -o ../static.sarif"), 2, "");
    terminal.outcome(&format!("{run} --format sarif -o ../run.sarif -- sh -c './a.out; true'"))?;

    let merge = "cd gate; coretrace merge ../static.sarif ../run.sarif";
    let text = expect(&terminal, merge, 2, "1 confirmed by a run");
    assert_eq!(text.matches(": error: ").count(), 1, "{text}");
    assert!(text.contains("(confirmed)") && text.contains("main at main.c:4:"), "{text}");
    expect(&terminal, &format!("{merge} --fail-on none"), 0, "");
    let page = expect(&terminal, &format!("{merge} --format html"), 2, "");
    assert!(page.starts_with("<!DOCTYPE html>"));

    let log = expect(&terminal, &format!("{merge} --format sarif | tee all.sarif"), 0, "");
    expect(&terminal, &format!("{merge} all.sarif --format sarif -o all.sarif"), 2, "");
    assert_eq!(terminal.read("gate/all.sarif")?, log);

    // One baseline serves all three commands, and a merge needs none to honour it.
    let baseline = "--baseline ../known.json";
    expect(&terminal, &format!("{merge} {baseline} --update-baseline"), 0, "");
    expect(
        &terminal,
        &format!("{analyze} {baseline} --format sarif -o ../static.sarif"),
        0,
        " 0 new",
    );
    expect(&terminal, merge, 2, "1 new error");
    let again = format!("{run} {baseline} --format sarif -o ../run.sarif -- sh -c './a.out; true'");
    expect(&terminal, &again, 0, " 0 new");
    let document: Value =
        serde_json::from_str(&expect(&terminal, &format!("{merge} --format json"), 0, ""))?;
    assert_eq!(document["diagnostics"][0]["baselineKnown"], true);
    Ok(())
}

#[test]
fn a_missing_bad_or_incomplete_file_never_merges_to_clean() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("broken.c", "int broken = ;\n")?;
    expect(&terminal, "coretrace analyze broken.c --format sarif -o part.sarif", 3, "");
    terminal.write("empty.sarif", r#"{"version": "2.1.0", "runs": []}"#)?;
    for (arguments, status, words) in [
        ("part.sarif --fail-on none", 3, "broken.c does not compile"),
        ("", 1, "FILE"),
        ("empty.sarif", 1, "cannot merge empty.sarif: it has no runs"),
        ("part.sarif gone.sarif", 1, "cannot read gone.sarif"),
        ("part.sarif broken.c", 1, "cannot merge broken.c: it is not JSON"),
        ("part.sarif -o ./part.sarif", 1, "would overwrite the input part.sarif"),
    ] {
        expect(&terminal, &format!("coretrace merge {arguments}"), status, words);
    }
    Ok(())
}
