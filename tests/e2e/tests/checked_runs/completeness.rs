//! Every process is heard, or the run is incomplete.

use anyhow::Result;
use coretrace_e2e::terminal::Terminal;

use crate::app::{assert_fails_with, at, built, findings, overflow, report, run};

#[test]
fn a_process_without_descriptors_folder_or_room_is_heard() -> Result<()> {
    let terminal = built()?;
    assert_eq!(findings(&run(&terminal, "./app daemon", 2)?), overflow());
    let relative = "TMPDIR=. coretrace run --format json -- sh -c 'cd /; \"$OLDPWD/app\" overflow'";
    assert_eq!(findings(&report(&terminal, relative, 2)?), overflow());
    Ok(())
}

#[test]
fn a_process_without_its_environment_is_heard() -> Result<()> {
    let terminal = built()?;
    assert_eq!(findings(&run(&terminal, "env -i ./app overflow", 2)?), overflow());
    let leaks = findings(&run(&terminal, "./app leak", 2)?);
    assert_eq!(findings(&run(&terminal, "./app bare", 2)?), leaks);
    // Another user needs to pass through the folder and to write the file, and may list neither.
    let modes =
        r#"coretrace run sh -c './app; stat -c %a "${CT_JOURNAL%/*}" "$CT_JOURNAL" >modes'"#;
    terminal.succeed(&format!(r#"{modes}; test "$(echo $(cat modes))" = "711 666""#))?;
    Ok(())
}

#[test]
fn a_process_that_skips_its_exit_handlers_is_checked_or_named() -> Result<()> {
    let terminal = built()?;
    let warning = "app ended with no leak check";
    let abrupt = terminal.outcome("coretrace run ./app abrupt")?;
    assert!(abrupt.status == 2 && abrupt.stdout.contains("lose_one"), "{}", abrupt.stdout);
    assert!(!abrupt.stderr.contains("==ct==") && !abrupt.stderr.contains(warning));

    let cases = [
        ("./app killed; ./app killed; true", Some("2 processes of")),
        ("./app worker", Some("1 process of")),
        ("./app spawn", None),
        ("CT_LEAKS=off ./app killed; true", None),
    ];
    for (script, count) in cases {
        let outcome = terminal.outcome(&format!("coretrace run sh -c '{script}'"))?;
        let line = outcome.stderr.lines().find(|line| line.contains(warning));
        assert_eq!((outcome.status, line.is_some()), (0, count.is_some()), "{}", outcome.stderr);
        assert!(line.zip(count).is_none_or(|(line, count)| line.contains(count)), "{line:?}");
    }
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
        ("(ulimit -v 2000000; env -i ./app); ./app".to_owned(), "ulimit -v unlimited"),
        (r#"./app; rm "$CT_JOURNAL""#.to_owned(), "damaged"),
        (r#"./app overflow; truncate -s 327836 "$CT_JOURNAL""#.to_owned(), "damaged"),
        (format!("./app overflow; {}", poke(40982)), "damaged"),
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

#[test]
fn an_exit_from_a_small_signal_stack_is_named_and_not_scanned() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write(
        "handler.c",
        "#include <signal.h>
         #include <stdlib.h>
         #include <sys/mman.h>
         #include <unistd.h>
         static void leave(int signal) { _exit(0); }
         int main(void) {
             char *pages = mmap(0, 65536, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
             stack_t stack = {.ss_sp = pages + 4096, .ss_size = 8192};
             mprotect(pages, 4096, PROT_NONE);
             while (sigaltstack(&stack, 0) != 0) stack.ss_size += 1024;
             sigaction(SIGTERM, &(struct sigaction){.sa_handler = leave, .sa_flags = SA_ONSTACK}, 0);
             return malloc(1) && raise(SIGTERM);
         }",
    )?;
    let outcome = terminal
        .outcome("coretrace-cc --instrument -Wl,-z,now handler.c; coretrace run ./a.out")?;
    assert!(outcome.status == 0 && outcome.stderr.contains("no leak check"), "{}", outcome.stderr);
    Ok(())
}
