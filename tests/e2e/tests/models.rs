//! Model files, and the rules that they drive as part of a whole report. What those rules find is
//! tested with the others, in `fixtures/rules`.

use anyhow::Result;
use coretrace_e2e::run::Outcome;
use coretrace_e2e::terminal::Terminal;
use serde_json::Value;

const LEAKS: &str = "void *malloc(unsigned long), *pool_get(void), pool_put(void *);
int from_libc(void) { char *block = malloc(1); return block != 0; }
int from_pool(int early) {
    void *slot = pool_get();
    if (early) return 1;
    pool_put(slot);
    return 0;
}
";

const ANALYZE: &str = "coretrace analyze leaks.c --fail-on warning";

fn project() -> Result<Terminal> {
    let terminal = Terminal::newest()?;
    terminal.write("leaks.c", LEAKS)?;
    terminal.write("pool.txt", "acquire_ret pool_g* slot\nrelease_arg pool_put 0 slot\n")?;
    Ok(terminal)
}

fn leaking_lines(Outcome { stdout, .. }: &Outcome) -> Vec<&str> {
    let leaks = stdout.lines().filter(|line| line.ends_with("MissingRelease]"));
    leaks.filter_map(|line| line.split(':').nth(1)).collect()
}

#[test]
fn a_model_replaces_the_shipped_one_also_in_the_cache() -> Result<()> {
    let terminal = project()?;
    terminal.write("config.yaml", "stack_analyzer: {resource_model: pool.txt}")?;
    let cached = |options| terminal.outcome(&format!("{ANALYZE} --cache-dir cache {options}"));
    assert_eq!(leaking_lines(&cached("")?), ["2"]);
    assert_eq!(leaking_lines(&cached("--resource-model pool.txt")?), ["4"]);
    let warm = cached("--config config.yaml")?;
    assert_eq!(leaking_lines(&warm), ["4"]);
    assert!(warm.stderr.contains("1 from the cache"), "{}", warm.stderr);
    terminal.write("pool.txt", "# nothing\n")?;
    assert_eq!(cached("--resource-model pool.txt")?.status, 0);
    Ok(())
}

#[test]
fn a_fortified_build_hides_no_write() -> Result<()> {
    let terminal = Terminal::newest()?;
    let source =
        "#include <stdio.h>\nvoid f(int n) { char b[4]; snprintf(b, 8, \"%d\", n); puts(b); }";
    terminal.write("write.c", source)?;
    let output = terminal.succeed("coretrace analyze write.c -- -O2 -D_FORTIFY_SOURCE=2")?;
    assert!(output.contains("'snprintf' can write 8 bytes to 'b'"), "{output}");
    Ok(())
}

#[test]
fn a_bad_model_is_a_usage_error_that_names_the_place() -> Result<()> {
    let terminal = project()?;
    terminal.write("bad.txt", "# fine\n\nbounded_write memcpy 0\n")?;
    for (file, complaint) in [
        ("bad.txt", "bad.txt: line 3: write 'bounded_write FUNCTION BUFFER SIZE'"),
        ("absent.txt", "absent.txt: No such file"),
    ] {
        let outcome = terminal.outcome(&format!("{ANALYZE} --buffer-model {file}"))?;
        assert_eq!(outcome.status, 1);
        assert!(outcome.stderr.contains(complaint), "{}", outcome.stderr);
    }
    Ok(())
}

#[test]
fn a_missing_shipped_model_is_named_and_fixes_nothing() -> Result<()> {
    let terminal = project()?;
    terminal.succeed(&format!("{ANALYZE} --baseline known.json --update-baseline"))?;
    terminal.succeed("rm \"$CORETRACE/share/coretrace/models/resource-lifetime/generic.txt\"")?;
    let output = terminal.succeed(&format!("{ANALYZE} --baseline known.json"))?;
    assert!(output.contains("resource-lifetime/generic.txt is missing"), "{output}");
    assert!(output.contains("0 new, 0 known, 0 fixed"), "{output}");
    Ok(())
}

#[test]
fn a_model_without_its_subject_is_named_and_fixes_nothing() -> Result<()> {
    let terminal = project()?;
    terminal.succeed(&format!("{ANALYZE} --baseline known.json --update-baseline"))?;
    for text in ["", "version 1\n# Cut h", "bounded_write memcpy 0 2\n"] {
        terminal.write("cut.txt", text)?;
        let output = terminal
            .succeed(&format!("{ANALYZE} --baseline known.json --resource-model cut.txt"))?;
        assert!(output.contains("cut.txt has no line about resources"), "{output}");
        assert!(output.contains("0 new, 0 known, 0 fixed"), "{output}");
    }
    Ok(())
}

#[test]
fn a_model_reads_the_same_however_it_was_saved() -> Result<()> {
    let terminal = project()?;
    for save in ["iconv -t UTF-16", r"tr '\n' '\r'"] {
        terminal.succeed(&format!("(echo '# Ours'; cat pool.txt) | {save} >saved.txt"))?;
        let outcome = terminal.outcome(&format!("{ANALYZE} --resource-model saved.txt"))?;
        assert_eq!(leaking_lines(&outcome), ["4"], "{save}");
    }
    Ok(())
}

#[test]
fn the_rules_obey_suppressions_and_the_baseline() -> Result<()> {
    let terminal = project()?;
    assert_eq!(terminal.outcome(ANALYZE)?.status, 2);
    terminal.succeed(&format!("{ANALYZE} --baseline known.json --update-baseline"))?;
    terminal.write("leaks.c", &format!("\n\n{LEAKS}"))?;
    assert!(terminal.succeed(&format!("{ANALYZE} --baseline known.json"))?.contains("1 known"));
    let comment = "!= 0; } // coretrace-ignore ResourceLifetime.MissingRelease";
    terminal.write("leaks.c", &LEAKS.replace("!= 0; }", comment))?;
    assert!(terminal.succeed(ANALYZE)?.contains("no findings"));
    Ok(())
}

#[test]
fn a_bug_that_a_run_also_hits_is_one_confirmed_finding() -> Result<()> {
    let terminal = Terminal::newest()?;
    let bugs = "#include <stdlib.h>
        static void overflows(void) {
            volatile int counts[4];
            for (int i = 0; i <= 4; i++) counts[i] = 0;
        }
        static int dangles(void) {
            int *block = calloc(1, sizeof *block); if (!block) return 0;
            free(block);
            return *block;
        }
        static void leaks(void) { char *volatile lost = malloc(8); lost = 0; }
        int main(void) { overflows(), dangles(), leaks(); }";
    terminal.write("bugs.c", bugs)?;
    terminal.succeed(
        "coretrace-cc --instrument -g bugs.c -o bugs
         coretrace run --fail-on none --format sarif -o run.sarif -- ./bugs
         coretrace analyze bugs.c --fail-on none --format sarif -o static.sarif
         coretrace merge run.sarif static.sarif --fail-on none --format sarif -o all.sarif",
    )?;
    let log: Value = serde_json::from_str(&terminal.read("all.sarif")?)?;
    let runs = log["runs"].as_array().expect("runs").iter();
    let results = runs.flat_map(|run| run["results"].as_array().expect("results"));
    let summary = |result: &Value| {
        let line = &result["locations"][0]["physicalLocation"]["region"]["startLine"];
        (line.as_u64().expect("a line"), result["properties"]["confirmed"] == true)
    };
    let mut found: Vec<_> = results.map(summary).collect();
    found.sort_unstable();
    assert_eq!(found, [(4, true), (9, true), (11, true)]);
    Ok(())
}

#[test]
fn a_model_may_name_new_and_delete_in_any_spelling() -> Result<()> {
    let terminal = project()?;
    let source = "long lose() { long *n = new long(0); return *n; }
        void twice() { long *n = new long[2]; delete[] n; delete[] n; }
        void once() { long *n = new long; delete n; }";
    terminal.write("a.cpp", source)?;
    for (new, delete) in [
        ("operator*new*", "operator*delete*"),
        ("operator?new(*)", "operator?delete(*)"),
        ("_Znam", "_ZdaPv"),
    ] {
        terminal.write("m.txt", &format!("acquire_ret {new} o\nrelease_arg {delete} 0 o\n"))?;
        let outcome = terminal.outcome("coretrace analyze a.cpp --resource-model m.txt")?;
        assert_eq!(leaking_lines(&outcome), ["1"], "{new}");
        assert_eq!(outcome.stdout.matches("DoubleRelease]").count(), 1, "{delete}");
    }
    Ok(())
}
