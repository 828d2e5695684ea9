//! `coretrace run`, and `coretrace analyze --dyn`.

use anyhow::{Result, ensure};
use coretrace_e2e::terminal::Terminal;
use serde_json::Value;

/// Does what its first argument says. A comment names each line that a finding should be at.
const PROGRAM: &str = r#"#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
void *kept;
void *xmalloc(size_t size) { return malloc(size); } // xmalloc
void *lose_one(void *unused) { xmalloc(1); return 0; }
void *lose_two(void *unused) { xmalloc(2); return 0; }
void *overflow(void *unused) {
    size_t size = 1 + getpid() % 100;
    char *block = malloc(size);
    block[size] = 1; // overflow
    free(block);
    return 0;
}
void in_threads(void *(*work)(void *)) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], 0, work, 0);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
}
void through(void *(*work)(void *)) { work(0); }
int main(int count, char **words) {
#define ON(name) if (count > 1 && !strcmp(words[1], name))
    printf("descriptor %d\n", dup(0));
    ON("overflow") overflow(0);
    ON("indirect") through(overflow);
    ON("stale") {
        int *block = malloc(8); // allocation
        free(block); // release
        volatile int value = *block; // stale
    }
    ON("local") { char name[4]; name[count + 2] = 0; } // local
    ON("null") return *(volatile int *)0; // null
    ON("leak") in_threads(lose_one), in_threads(lose_two);
    ON("keep") kept = malloc(3); // kept
    ON("crowd") { for (int i = 0; i < 3; i++) fork(); in_threads(overflow); while (wait(0) > 0); }
    ON("daemon") {
        closefrom(0);
        chdir("/");
        clearenv();
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
        overflow(0);
        _exit(0);
    }
    ON("linger") { overflow(0); close(creat("ready", 0600)); for (;;) pause(); }
}
"#;

fn built() -> Result<Terminal> {
    let terminal = Terminal::newest()?;
    terminal.write("app.c", PROGRAM)?;
    terminal.succeed("coretrace-cc --instrument -w app.c -o app")?;
    Ok(terminal)
}

fn at(comment: &str) -> String {
    let line = PROGRAM.lines().position(|line| line.ends_with(&format!("// {comment}")));
    format!("app.c:{}", line.expect("a comment in the program") + 1)
}

/// The JSON report of a script that must end with `expected`.
fn report(terminal: &Terminal, script: &str, expected: i32) -> Result<Value> {
    let outcome = terminal.outcome(script)?;
    let (status, stdout, stderr) = (outcome.status, outcome.stdout, outcome.stderr);
    ensure!(status == expected, "'{script}' gave status {status}:\n{stdout}{stderr}");
    Ok(serde_json::from_str(&stdout)?)
}

/// A test runner in the background of a shell would pass on an ignored `SIGINT`.
fn run(terminal: &Terminal, arguments: &str, expected: i32) -> Result<Value> {
    report(
        terminal,
        &format!("env --default-signal coretrace run --format json {arguments}"),
        expected,
    )
}

/// Each as `FILE:LINE SEVERITY RULE CWE`.
fn findings(report: &Value) -> Vec<String> {
    let describe = |found: &Value| {
        let [file, severity, rule, cwe] =
            ["file", "severity", "rule_id", "cwe"].map(|key| found[key].as_str().unwrap_or("-"));
        format!("{file}:{} {severity} {rule} {cwe}", found["line"])
    };
    report["diagnostics"].as_array().into_iter().flatten().map(describe).collect()
}

fn overflow() -> [String; 1] {
    [format!("{} error heap-buffer-overflow CWE-122", at("overflow"))]
}

#[track_caller]
fn assert_fails_with(report: &Value, words: &str) {
    assert_eq!(report["verdict"], "incomplete");
    assert!(report["tools"][0]["failures"].to_string().contains(words), "{report:#}");
}

#[test]
fn a_correct_program_is_clean_and_behaves_as_ever() -> Result<()> {
    let terminal = built()?;
    assert!(findings(&run(&terminal, "-- ./app", 0)?).is_empty());
    terminal.succeed(
        r#"mkdir scratch; export TMPDIR=$PWD/scratch
        test "$(./app)" = "$(coretrace run -o report.txt ./app)"
        test "$(echo typed | coretrace run -o report.txt sh -c './app >&2; cat')" = typed
        rmdir scratch"#,
    )?;
    Ok(())
}

#[test]
fn findings_have_their_places_severities_and_stacks() -> Result<()> {
    let terminal = built()?;
    let all = "-- sh -ec 'for bug in stale local leak keep; do ./app $bug; done'";
    let report = run(&terminal, all, 2)?;
    let expected = [
        ("xmalloc", "error leak CWE-401"),
        ("xmalloc", "error leak CWE-401"),
        ("stale", "error heap-use-after-free CWE-416"),
        ("local", "error stack-buffer-overflow CWE-121"),
        ("kept", "info reachable-block -"),
    ];
    assert_eq!(findings(&report), expected.map(|(place, rest)| format!("{} {rest}", at(place))));
    let message = |index: usize| report["diagnostics"][index]["message"].to_string();
    assert!(message(0).contains("'lose_one'") && message(1).contains("'lose_two'"));
    assert!(message(3).contains("'name'"));

    let sarif = self::report(&terminal, "coretrace run --format sarif ./app stale", 2)?;
    let site = |stack: &Value| {
        let place = &stack["frames"][0]["location"]["physicalLocation"];
        let file = place["artifactLocation"]["uri"].as_str().unwrap_or_default();
        format!("{file}:{}", place["region"]["startLine"])
    };
    let stacks = sarif["runs"][0]["results"][0]["stacks"].as_array().into_iter().flatten();
    assert_eq!(Vec::from_iter(stacks.map(site)), ["stale", "allocation", "release"].map(at));
    run(&terminal, "--fail-on warning ./app keep", 0)?;
    Ok(())
}

#[test]
fn many_processes_and_threads_give_one_finding_and_equal_reports() -> Result<()> {
    let terminal = built()?;
    let crowd = "-- sh -c './app crowd & ./app crowd & ./app crowd; wait'";
    let first = run(&terminal, crowd, 2)?;
    assert_eq!(findings(&first), overflow());
    assert_eq!(first["tools"][0]["units"], 3);
    assert_eq!(first, run(&terminal, crowd, 2)?);
    Ok(())
}

#[test]
fn a_process_without_descriptors_folder_or_room_is_heard() -> Result<()> {
    let terminal = built()?;
    assert_eq!(findings(&run(&terminal, "./app daemon", 2)?), overflow());
    let relative = "TMPDIR=. coretrace run --format json -- sh -c 'cd /; \"$OLDPWD/app\" overflow'";
    assert_eq!(findings(&report(&terminal, relative, 2)?), overflow());
    Ok(())
}

#[test]
fn a_death_keeps_its_finding_and_no_baseline_accepts_it() -> Result<()> {
    let terminal = built()?;
    let null = [format!("{} error null-dereference CWE-476", at("null"))];
    let report =
        run(&terminal, "--fail-on none --baseline known.json --update-baseline ./app null", 3)?;
    assert_eq!(findings(&report), null);
    assert_fails_with(&report, "null-dereference ended a process");
    assert!(!terminal.path("known.json").exists());

    assert_eq!(
        findings(&run(&terminal, "env CT_BOUNDS_NO_ABORT=0 ./app overflow", 3)?),
        overflow()
    );
    assert_eq!(findings(&run(&terminal, "sh -c '! ./app null'", 2)?), null);
    Ok(())
}

#[test]
fn a_run_that_may_have_missed_something_is_never_clean() -> Result<()> {
    let terminal = built()?;
    terminal.succeed("coretrace-cc --instrument --ct-modules=trace -w app.c -o traced")?;
    // Overwrites the journal's words from the one given.
    let poke =
        |word| format!(r#"printf garbage | dd of="$CT_JOURNAL" conv=notrunc bs=8 seek={word}"#);
    let cases = [
        ("./app; exit 7".to_owned(), "status 7"),
        ("(ulimit -v 2000000; ./app); ./app".to_owned(), "ulimit -v unlimited"),
        ("(ulimit -v 30000; ./app); ./app".to_owned(), "ulimit -v unlimited"),
        ("true".to_owned(), "no checked code ran"),
        ("./traced".to_owned(), "no checked code ran"),
        ("./app; env -i ./app overflow".to_owned(), "status 134"),
        (r#"./app; rm "$CT_JOURNAL""#.to_owned(), "damaged"),
        (r#"./app overflow; truncate -s 262300 "$CT_JOURNAL""#.to_owned(), "damaged"),
        (format!("./app overflow; {}", poke(32790)), "damaged"),
        (format!("./app; {}; ./app", poke(4)), "full"),
    ];
    for (script, words) in cases {
        assert_fails_with(&run(&terminal, &format!("--fail-on none sh -c '{script}'"), 3)?, words);
    }
    for usage in ["coretrace run", "coretrace run ./absent", "TMPDIR=absent coretrace run ./app"] {
        assert_eq!(terminal.outcome(usage)?.status, 1, "{usage}");
    }
    Ok(())
}

#[test]
fn a_baseline_drops_only_what_a_program_that_ran_no_longer_has() -> Result<()> {
    let terminal = built()?;
    terminal.write("other.c", "int main(void) {}")?;
    terminal.succeed("coretrace-cc --instrument other.c -o other")?;
    run(&terminal, "--baseline known.json --update-baseline ./app overflow", 0)?;
    for (command, known, fixed) in [("./app overflow", 1, 0), ("./other", 0, 0), ("./app", 0, 1)] {
        let counts = &run(&terminal, &format!("--baseline known.json {command}"), 0)?["baseline"];
        assert!(counts["known"] == known && counts["fixed"] == fixed, "{command}: {counts}");
    }
    Ok(())
}

#[test]
fn a_baseline_outlasts_moved_lines_and_hides_no_other_caller() -> Result<()> {
    let terminal = built()?;
    run(&terminal, "--baseline known.json --update-baseline ./app overflow", 0)?;
    terminal.write("app.c", &format!("\n\n{PROGRAM}"))?;
    terminal.succeed("coretrace-cc --instrument -w app.c -o app")?;
    run(&terminal, "--baseline known.json ./app overflow", 0)?;
    let report = run(&terminal, "--baseline known.json ./app indirect", 2)?;
    assert_eq!(
        report["diagnostics"][0]["message"],
        "write access outside a heap block, in a call from 'through' from 'main'; \
         allocated in 'overflow' from 'through' from 'main'"
    );
    Ok(())
}

#[test]
fn a_template_has_one_finding() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write(
        "at.cpp",
        "template <class T> T at(T *all, int index) { return all[index]; }
        template <class T> void use() { T *all = new T[2]; at(all, 2); delete[] all; }
        int main() { use<int>(); use<char>(); }",
    )?;
    let report = analyze(&terminal, "--dyn at.cpp", 2)?;
    assert_eq!(findings(&report), ["at.cpp:1 error heap-buffer-overflow CWE-125"]);
    Ok(())
}

#[test]
fn what_starts_in_the_background_is_heard_or_named() -> Result<()> {
    let terminal = built()?;
    let late = "sh -c './app; (sleep 0.1; ./app overflow) &'";
    assert_eq!(findings(&run(&terminal, late, 2)?), overflow());
    let on_request = r#"sh -c './app; (trap ./app TERM; sleep 600 & wait) &'"#;
    assert_fails_with(&run(&terminal, on_request, 3)?, "left running: sh, sleep");
    let plain = terminal.outcome("coretrace run sh -c './app; sleep 600 &'")?;
    assert!(plain.status == 0 && plain.stderr.contains("left running: sleep"), "{}", plain.stderr);
    Ok(())
}

#[test]
fn an_analysis_waits_for_forks() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write(
        "fork.c",
        "#include <unistd.h>
        int main(int n, char **words) { char all[1]; if (!fork()) WAIT, all[n] = 0; }",
    )?;
    let report = analyze(&terminal, "--dyn fork.c -- '-DWAIT=usleep(100000)'", 2)?;
    assert_eq!(findings(&report), ["fork.c:2 error stack-buffer-overflow CWE-121"]);
    let report = analyze(&terminal, "--dyn fork.c -- '-DWAIT=pause()'", 3)?;
    assert_fails_with(&report, "left a checked process running");
    Ok(())
}

#[test]
fn suppressed_errors_are_no_findings() -> Result<()> {
    let terminal = built()?;
    terminal.write("quiet.txt", "*:overflow\n")?;
    let report = run(&terminal, "env CT_SUPPRESSIONS=quiet.txt ./app overflow", 0)?;
    assert!(findings(&report).is_empty());
    terminal.write("app.c", &PROGRAM.replace("// overflow", "// coretrace-ignore"))?;
    assert!(findings(&run(&terminal, "./app overflow", 0)?).is_empty());
    Ok(())
}

#[test]
fn no_process_outlives_the_run() -> Result<()> {
    let terminal = built()?;
    // In a session of its own, and deaf to requests.
    let start = r#"trap "" INT TERM; setsid ./app linger & echo $! >id"#;
    let await_it = "until test -e ready && test -s id; do sleep 0.05; done";
    let endings = [
        ("", 3, "still running"),
        ("kill -INT $PPID; wait", 130, "interrupted"),
        ("kill -TERM $PPID; wait", 143, "interrupted"),
    ];
    for (ending, status, words) in endings {
        let report = run(&terminal, &format!("sh -c '{start}; {await_it}; {ending}'"), status)?;
        assert_eq!(findings(&report), overflow());
        assert_fails_with(&report, words);
        terminal.succeed("test ! -e /proc/$(cat id); rm id ready")?;
    }
    let listener = r#"sh -c 'trap "touch heard; exit" INT; kill -INT $PPID; while :; do :; done'"#;
    run(&terminal, listener, 130)?;
    assert!(terminal.path("heard").exists());
    Ok(())
}

#[test]
fn a_plain_host_needs_preloading() -> Result<()> {
    let terminal = built()?;
    terminal.write(
        "host.c",
        r#"#include <dlfcn.h>
        int main(void) { ((void (*)(void *))dlsym(dlopen("./app.so", RTLD_NOW), "overflow"))(0); }"#,
    )?;
    terminal.succeed(
        r#"coretrace-cc --instrument -w -shared -fPIC app.c -o app.so; "$CT_CLANG" host.c -o host"#,
    )?;
    assert_fails_with(&run(&terminal, "./host", 3)?, "--preload");
    assert_eq!(findings(&run(&terminal, "--preload sh -c './host; true'", 2)?), overflow());
    assert_eq!(findings(&run(&terminal, "--preload ./app overflow", 2)?), overflow());
    // Preloaded by its bare name, as from a prefix with a space, it is not loaded into `app` at all.
    terminal.succeed(r#"cp "$(dirname "$(command -v coretrace)")/../lib/libcoretrace_rt.so" ."#)?;
    let by_path = "env LD_PRELOAD=./libcoretrace_rt.so sh -c './app overflow && ./host'";
    assert_eq!(findings(&run(&terminal, by_path, 2)?), [overflow(), overflow()].concat());
    assert_fails_with(&run(&terminal, "--preload true", 3)?, "no checked code ran");
    Ok(())
}

const WRONG_CLASS: &str = "struct Animal { virtual int legs() { return 4; } };
struct Table { virtual int height() { return 7; } };
int main() { Table table; reinterpret_cast<Animal *>(&table)->legs(); }
";

#[test]
fn a_bad_virtual_call_is_a_warning() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("zoo.cpp", WRONG_CLASS)?;
    terminal.succeed("coretrace-cxx --instrument --ct-vtable-diag zoo.cpp -o zoo")?;
    assert_eq!(
        findings(&run(&terminal, "./zoo", 0)?),
        ["zoo.cpp:3 warning vcall-type-mismatch CWE-843"]
    );
    run(&terminal, "--fail-on warning ./zoo", 2)?;
    Ok(())
}

fn with_inputs() -> Result<Terminal> {
    let terminal = Terminal::newest()?;
    terminal.write("get.c", "int get(int *all) { return all[INDEX]; }")?;
    terminal.write("uses.c", "int get(int *);\nint main(void) { int all[2] = {0}; get(all); }")?;
    terminal.write("zoo.cpp", WRONG_CLASS)?;
    Ok(terminal)
}

fn analyze(terminal: &Terminal, arguments: &str, expected: i32) -> Result<Value> {
    report(terminal, &format!("coretrace analyze --format json {arguments}"), expected)
}

#[test]
fn analyze_builds_and_runs_each_program() -> Result<()> {
    let terminal = with_inputs()?;
    let expected = [
        "get.c:1 error stack-buffer-overflow CWE-125",
        "zoo.cpp:3 warning vcall-type-mismatch CWE-843",
    ];
    let report = analyze(&terminal, "--dyn get.c uses.c zoo.cpp -- -DINDEX=2", 2)?;
    assert_eq!(findings(&report), expected);
    let by_name = "--invoke dyn_tools_1,dyn_tools_2,dyn_tools_3 get.c uses.c -- -DINDEX=2";
    assert_eq!(findings(&analyze(&terminal, by_name, 2)?), expected[..1]);
    analyze(&terminal, "--dyn get.c uses.c -- -DINDEX=1", 0)?;
    Ok(())
}

#[test]
fn an_input_that_did_not_run_to_its_end_makes_an_analysis_incomplete() -> Result<()> {
    let terminal = with_inputs()?;
    terminal.write("fails.c", "int main(void) { return 5; }")?;
    terminal.write("hangs.c", "#include <unistd.h>\nint main(void) { pause(); }")?;
    terminal.write("short.yml", "tools: {coretrace-checker: {timeout_s: 1}}")?;
    let cases = [
        ("get.c", "does not compile"),
        ("get.c -- -DINDEX=0", "is in no program"),
        ("uses.c", "does not link"),
        ("fails.c", "status 5"),
        ("--config short.yml hangs.c", "timed out"),
    ];
    for (arguments, words) in cases {
        assert_fails_with(&analyze(&terminal, &format!("--dyn {arguments}"), 3)?, words);
    }
    Ok(())
}
