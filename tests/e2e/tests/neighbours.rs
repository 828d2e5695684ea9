//! A baseline or a comment accepts one bug, and not the next one beside it.

use anyhow::Result;
use coretrace_e2e::status::FINDINGS;
use coretrace_e2e::terminal::{Terminal, expect, expect_saying};
use serde_json::Value;

/// A line that starts with `N:` is there only in version N. Version 0 has the accepted bugs.
const PATHS: &str = "#include <pthread.h>
#include <stdlib.h>
static pthread_mutex_t a, b, c, outer;
#define LOCK pthread_mutex_lock
#define UNLOCK pthread_mutex_unlock
#define BOTH(x, y) LOCK(&x), LOCK(&y), UNLOCK(&y), UNLOCK(&x)
void serve(void) { BOTH(a, b); } // serve
void set_up(void) { LOCK(&outer); BOTH(b, a); UNLOCK(&outer); } // set_up
1:void on_timer(void) { BOTH(b, a); }
2:void on_read(void) { BOTH(b, c); }
2:void on_write(void) { BOTH(c, a); }
7:void gated(void) { LOCK(&outer); BOTH(a, b); UNLOCK(&outer); }
int peek(int x) {
    LOCK(&a); // lock
    if (x == 1) return 1; // early
3:    if (x == 2) return 1;
    UNLOCK(&a);
    return 0;
}
void drain(int *x) {
    for (;;) {
        LOCK(&c);
        if (*x == 1) break; // break
4:        if (*x == 2) break;
        UNLOCK(&c);
    }
}
int load(int x) {
    char *text = malloc(8); // malloc
7:    switch (x) { case 8: x += 2; break; case 9: x += 3; break; }
    if (x == 1) goto out; // goto
5:    if (x == 2) goto out;
6:    if (x == 3) return 3;
    free(text);
out:
    return x;
}
";
const ANALYZE: &str = "coretrace analyze paths.c --fail-on warning --format json";

fn version(source: &str, number: u32) -> String {
    let keep = |line: &str| match line.split_once(':').map(|(it, rest)| (it.parse::<u32>(), rest)) {
        Some((Ok(only), rest)) => (only == number).then(|| format!("{rest}\n")),
        _ => Some(format!("{line}\n")),
    };
    source.lines().filter_map(keep).collect()
}

/// The findings of a JSON report that no baseline lists.
fn new_findings(report: &str) -> Result<Vec<Value>> {
    let report: Value = serde_json::from_str(report)?;
    let all = report["diagnostics"].as_array().into_iter().flatten();
    Ok(all.filter(|it| it["baselineKnown"] != true).cloned().collect())
}

fn line_of(source: &str, text: &str) -> usize {
    source.lines().position(|line| line.contains(text)).expect("a line with that text") + 1
}

const ADDED: [(u32, &str); 6] =
    [(1, "on_timer"), (2, "on_read"), (3, "x == 2"), (4, "x == 2"), (5, "x == 2"), (6, "x == 3")];

#[test]
fn a_baseline_hides_no_new_path_or_inversion() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("paths.c", &version(PATHS, 0))?;
    let analyze = format!("{ANALYZE} --baseline known.json");
    expect_saying(&terminal, &format!("{analyze} --update-baseline"), 0, "holds 4 findings");
    for (number, added) in ADDED {
        let source = version(PATHS, number);
        terminal.write("paths.c", &source)?;
        let new = new_findings(&expect_saying(&terminal, &analyze, FINDINGS, "1 new, 3 known"))?;
        assert_eq!(new[0]["new_causes"][0]["line"], line_of(&source, added), "{number}");
    }
    // Neither a harmless order nor the end of a `case` is a new bug.
    terminal.write("paths.c", &format!("\n\n{}", version(PATHS, 7)))?;
    expect_saying(&terminal, &analyze, 0, "0 new, 4 known");
    Ok(())
}

#[test]
fn a_comment_hides_no_new_path_or_inversion() -> Result<()> {
    let terminal = Terminal::newest()?;
    // The lines of the findings, and then those of their causes.
    for lines in [["serve", "lock", "break", "malloc"], ["set_up", "early", "break", "goto"]] {
        let comment =
            |text: String, it| text.replace(&format!("// {it}\n"), "// coretrace-ignore\n");
        let commented = lines.into_iter().fold(PATHS.to_owned(), comment);
        terminal.write("paths.c", &version(&commented, 0))?;
        expect_saying(&terminal, ANALYZE, 0, "no findings");
        for (number, added) in ADDED {
            let source = version(&commented, number);
            terminal.write("paths.c", &source)?;
            let new = new_findings(&expect(&terminal, ANALYZE, FINDINGS).stdout)?;
            let line = line_of(&source, added);
            let notes = new.iter().flat_map(|it| it["related"].as_array().into_iter().flatten());
            assert!(notes.into_iter().any(|note| note["line"] == line), "{number}: {new:#?}");
        }
    }
    Ok(())
}

/// Versions 1 to 4 add a bug, and version 5 only harmless branches.
const SHARED: &str = "#include <pthread.h>
#include <stdlib.h>
static pthread_mutex_t a, b;
void say(int);
int chained(int x) {
    pthread_mutex_lock(&a);
5:    if (x == 7) say(7);
    if (x == 1) {
5:        if (rand()) say(8);
        goto fail;
    }
1:    if (x == 2) goto fail;
    pthread_mutex_unlock(&a);
    return 0;
fail:
5:    if (rand()) say(9);
    goto out;
out:
    return 1;
}
void falling(int x) {
    char *text = malloc(8);
    if (x == 1) say(1);
2:    else if (x == 2) say(2);
    else free(text);
5:    if (rand()) say(9);
}
void flagged(int x) {
    int failed = 0;
    char *text = malloc(8);
    if (x == 1) { failed = 1; goto out; }
3:    if (x == 2) { failed = 1; goto out; }
out:
    if (rand()) say(0);
    if (!failed) free(text);
}
static void use_a(void) {
    pthread_mutex_lock(&a); // coretrace-ignore lock-order-inversion
    pthread_mutex_unlock(&a);
}
#define HOLDING(m, work) pthread_mutex_lock(&m), work, pthread_mutex_unlock(&m)
void serve(void) { HOLDING(a, (HOLDING(b, say(0)))); }
void set_up(void) { HOLDING(b, use_a()); }
4:void on_timer(void) { HOLDING(b, use_a()); }
";

#[test]
fn a_shared_jump_exit_or_callee_hides_no_new_bug() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("paths.c", &version(SHARED, 0))?;
    let analyze = format!("{ANALYZE} --baseline known.json");
    expect_saying(&terminal, &format!("{analyze} --update-baseline"), 0, "holds 3 findings");
    for number in 1..=4 {
        let source = version(SHARED, number);
        terminal.write("paths.c", &source)?;
        let new = new_findings(&expect_saying(&terminal, &analyze, FINDINGS, "1 new"))?;
        if number < 4 {
            assert_eq!(new[0]["new_causes"][0]["line"], line_of(&source, "x == 2"), "{number}");
        }
    }
    terminal.write("paths.c", &version(SHARED, 5))?;
    expect_saying(&terminal, &analyze, 0, "0 new, 3 known");
    Ok(())
}

const PROGRAM: &str = "#include <stdlib.h>
#include <string.h>
#define APART __attribute__((noinline))
void *volatile sink;
APART static void *room(size_t size) {
    void *block = malloc(size); // room
    if (!block) abort();
    return block;
}
APART static char *copy(const char *text) {
    char *block = room(strlen(text) + 1);
    return strcpy(block, text);
}
APART static int peek(const volatile char *text, int at) { return text[at] & 0; }
APART static int poke(const volatile char *text, int at) { return text[at + 1] & 0; }
APART static void work(void) {
    sink = copy(\"old\"); // old
1:    sink = copy(\"new\");
    sink = 0;
    char *text = calloc(4, 1);
    sink = text + peek(text, 4);
2:    sink = text + peek(text, 5);
    if (getenv(\"POKE\")) sink = text + poke(text, 4);
    free(text);
}
int main(void) { work(); sink = 0; }
";
const RUN: &str = "coretrace run --format json";

fn build(terminal: &Terminal, source: &str, level: &str) -> Result<()> {
    terminal.write("app.c", source)?;
    terminal.succeed_silently(&format!("coretrace-cc --instrument -g {level} app.c -o app"))
}

#[test]
fn a_leak_is_placed_at_the_wrappers_caller_and_hides_no_other() -> Result<()> {
    let terminal = Terminal::newest()?;
    let leaks = |script: &str| {
        let mut found = new_findings(&expect(&terminal, script, FINDINGS).stdout)?;
        found.retain(|it| it["rule_id"] == "leak");
        anyhow::Ok(Vec::from_iter(found.iter().map(|it| it["line"].clone())))
    };
    let (old, later) = (line_of(PROGRAM, "\"old\""), version(PROGRAM, 1));
    for level in ["-O0", "-O2"] {
        build(&terminal, &version(PROGRAM, 0), level)?;
        assert_eq!(leaks(&format!("{RUN} ./app"))?, [old]);
        terminal.succeed(&format!("{RUN} --baseline known.json --update-baseline ./app"))?;
        build(&terminal, &later, level)?;
        assert_eq!(leaks(&format!("{RUN} --baseline known.json ./app"))?, [old + 1]);

        terminal.write("app.c", &later.replace("// old", "// coretrace-ignore leak"))?;
        assert_eq!(leaks(&format!("{RUN} ./app"))?, [old + 1]);
        let in_wrapper = |it: &str| it.replace("// room", "// coretrace-ignore leak");
        terminal.write("app.c", &in_wrapper(&later))?;
        assert_eq!(leaks(&format!("{RUN} ./app"))?, [old, old + 1]);
        build(&terminal, &in_wrapper(&version(PROGRAM, 0)), level)?;
        assert!(leaks(&format!("{RUN} ./app"))?.is_empty());
    }
    Ok(())
}

#[test]
fn a_second_bad_call_is_new_and_an_edited_one_is_not() -> Result<()> {
    let terminal = Terminal::newest()?;
    let run = format!("{RUN} --baseline known.json");
    for level in ["-O0", "-O2"] {
        build(&terminal, &version(PROGRAM, 0), level)?;
        terminal.succeed(&format!("{run} --update-baseline ./app"))?;
        build(&terminal, &version(PROGRAM, 0).replace("peek(text, 4)", "peek(text, 6)"), level)?;
        expect_saying(&terminal, &format!("{run} ./app"), 0, "0 new");
        build(&terminal, &version(PROGRAM, 2), level)?;
        expect_saying(&terminal, &format!("{run} ./app"), FINDINGS, "1 new");
        let merge = "coretrace run --fail-on none --format sarif -o run.sarif ./app
            rm app.c; coretrace merge --baseline known.json run.sarif";
        let text = expect_saying(&terminal, merge, FINDINGS, "1 new");
        let line = line_of(&version(PROGRAM, 2), "peek(text, 5)");
        let is_note =
            |it: &str| it.starts_with(&format!("app.c:{line}:")) && it.contains("not list");
        assert!(text.lines().any(is_note), "{text}");
    }
    Ok(())
}

#[test]
fn each_bug_of_a_stripped_program_is_a_finding() -> Result<()> {
    let terminal = Terminal::newest()?;
    for (level, strip, name) in
        [("-O0", "strip", "app+0x"), ("-O2", "strip", "app+0x"), ("-O2", "strip -g", "poke+0x")]
    {
        build(&terminal, &version(PROGRAM, 0), level)?;
        let run = format!("{RUN} --baseline known.json");
        terminal.succeed(&format!("{strip} app; {run} --update-baseline ./app"))?;
        expect_saying(&terminal, &format!("{run} ./app"), 0, "0 new, 2 known, 0 fixed");
        let report = expect_saying(&terminal, &format!("POKE=1 {run} ./app"), FINDINGS, "1 new");
        let function = new_findings(&report)?[0]["function"].to_string();
        assert!(function.contains(name), "{function}");
    }
    Ok(())
}

#[test]
fn updates_at_the_same_time_lose_no_entry() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.succeed(
        r#"for n in 1 2 3 4 5 6 7 8; do
            echo '{"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}},
                "results": [{"level": "error", "message": {"text": "bug '$n'"}}]}]}' >$n.sarif
        done
        for log in *.sarif; do coretrace merge $log --baseline known.json --update-baseline & done
        wait"#,
    )?;
    expect_saying(&terminal, "coretrace merge *.sarif --baseline known.json", 0, "0 new, 8 known");
    Ok(())
}

#[test]
fn an_update_waits_for_no_lock_of_the_user_and_leaves_none() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("a.c", "int x;\n")?;
    let update = "coretrace analyze a.c --baseline known.json --update-baseline";
    terminal.succeed(&format!("{update} && flock . flock known.json timeout 60 {update}"))?;
    terminal.succeed("test ! -e .known.json.coretrace-lock")?;
    Ok(())
}

const WRAPPER: &str = "#include <stdlib.h>
void *volatile sink;
// disable
void *room(int size) {
    void *block = malloc(size);
1:    block = malloc(size + 1);
    return block;
}
// enable
int main(void) {
    sink = room(1); // caller
2:    sink = room(2);
    sink = 0;
}
";

#[test]
fn a_known_leak_hides_none_inside_its_wrapper_but_a_region_does() -> Result<()> {
    let terminal = Terminal::newest()?;
    for name in ["room", "allocate"] {
        let (source, run) =
            (WRAPPER.replace("room", name), format!("{RUN} --baseline {name}.json"));
        build(&terminal, &version(&source, 0), "-O0")?;
        terminal.succeed(&format!("{run} --update-baseline ./app"))?;
        build(&terminal, &version(&source, 1), "-O0")?;
        expect(&terminal, &format!("{run} ./app"), FINDINGS);
        terminal.write("app.c", &version(&source, 1).replace("caller", "coretrace-ignore"))?;
        expect(&terminal, &format!("{RUN} ./app"), FINDINGS);
    }
    build(&terminal, &version(WRAPPER, 2).replace("// ", "// coretrace-"), "-O0")?;
    expect_saying(&terminal, &format!("{RUN} ./app"), 0, "no findings");
    Ok(())
}

#[test]
fn a_comment_in_a_helper_accepts_one_caller() -> Result<()> {
    let source = "#include <stdlib.h>
void bump(char *text, int at) { text[at]++; } // helper
int main(void) {
    char *text = calloc(4, 1);
    bump(text, 4); // old
1:    bump(text, 5); // new
    free(text);
}
";
    let terminal = Terminal::newest()?;
    for (number, comments, status) in [
        (0, &[("helper", "ignore")][..], 0),
        (1, &[("helper", "ignore")], FINDINGS),
        (1, &[("old", "ignore")], FINDINGS),
        (1, &[("old", "disable")], FINDINGS),
        (1, &[("old", "ignore"), ("new", "ignore")], 0),
        (1, &[("helper", "disable")], 0),
    ] {
        let comment = |text: String, (line, verb): &(&str, &str)| {
            text.replace(&format!("// {line}"), &format!("// coretrace-{verb}"))
        };
        build(&terminal, &comments.iter().fold(version(source, number), comment), "-O0")?;
        expect(&terminal, &format!("{RUN} ./app"), status);
    }
    Ok(())
}

#[test]
fn a_bug_is_fixed_in_a_program_with_a_debug_file() -> Result<()> {
    let terminal = Terminal::newest()?;
    let update = format!(
        "objcopy --only-keep-debug app app.debug; strip app
        objcopy --add-gnu-debuglink=app.debug app; {RUN} --baseline known.json --update-baseline ./app"
    );
    for id in ["sha1", "none"] {
        for (size, saying) in [("4", "1 new"), ("8", "1 fixed")] {
            let source = version(PROGRAM, 0)
                .replace("sink = copy(", "free(copy(")
                .replace("\"old\")", "\"old\"))");
            let source = source.replace("calloc(4", &format!("calloc({size}"));
            build(&terminal, &source, &format!("-Wl,--build-id={id}"))?;
            expect_saying(&terminal, &update, 0, saying);
        }
    }
    Ok(())
}

#[test]
fn converting_version_1_with_one_program_keeps_the_others_accepted() -> Result<()> {
    let terminal = Terminal::newest()?;
    let test = "#include <stdlib.h>
int peek(char *), *room(void), *volatile sink;
int main(void) {
    char *text = calloc(4, 1);
    peek(text), sink = room();
1:    peek(text + 1), sink = room();
    free(text), sink = 0;
}
";
    let [peek, room] =
        ["int peek(char *text) { return text[4]; }", "int *room(void) { return malloc(4); }"];
    terminal.write("lib.c", &format!("#include <stdlib.h>\n{peek}\n{room}\n"))?;
    let make = |name: &str, number| {
        terminal.write(&format!("{name}.c"), &version(test, number))?;
        terminal.succeed_silently(&format!("coretrace-cc --instrument -g {name}.c lib.c -o {name}"))
    };
    make("one", 0)?;
    make("two", 0)?;
    let entry = |function, rule, message: &str, code| {
        serde_json::json!({"file": "lib.c", "function": function, "tool": "coretrace-checker",
            "rule": rule, "message": message, "code": code, "above": "", "below": ""})
    };
    let overflow = "read access outside a heap block, in a call from 'main'; allocated in 'main'";
    let leak = "heap block that is lost without being released, in a call from 'main'";
    let findings =
        [entry("peek", "heap-buffer-overflow", overflow, peek), entry("room", "leak", leak, room)];
    terminal.write(
        "known.json",
        &serde_json::json!({"version": 1, "findings": findings}).to_string(),
    )?;
    let run = format!("{RUN} --baseline known.json");
    for command in ["--update-baseline ./one", "--update-baseline ./one", "./two"] {
        expect_saying(&terminal, &format!("{run} {command}"), 0, "0 new, 2 known");
    }
    make("one", 1)?;
    expect_saying(&terminal, &format!("{run} ./one"), FINDINGS, "2 new");
    Ok(())
}

#[test]
fn only_a_crash_makes_a_failed_run_a_successful_execution() -> Result<()> {
    let terminal = Terminal::newest()?;
    for (end, expected) in [("return 1", false), ("return *(int *)sink", true)] {
        build(
            &terminal,
            &version(PROGRAM, 0).replace("sink = 0; }", &format!("sink = 0; {end}; }}")),
            "-O0",
        )?;
        let log: Value = serde_json::from_str(
            &expect(&terminal, "coretrace run --format sarif ./app", 3).stdout,
        )?;
        assert_eq!(log["runs"][0]["invocations"][0]["executionSuccessful"], expected);
    }
    Ok(())
}
