//! `coretrace trace`.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use anyhow::Result;
use coretrace_e2e::project::Project;
use coretrace_e2e::run::{self, Outcome};
use serde_json::Value;

const PROGRAM: &str = r#"#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
void *volatile kept[3];
int leaf(int n) { return n; }
void calls(long count) { for (long n = 0; n < count; n++) leaf(n); }
void last(void) { raise(SIGKILL); }
void nap(void) { usleep(50000); }
void *worker(void *count) { calls((long)count); return 0; }
void hoard(void) {
    for (int n = 0; n < 6; n++) free(kept[n % 3]), kept[n % 3] = malloc(100);
}
volatile int ticks;
void on_timer(int signal) { ticks++; }
int main(int count, char **words) {
    const char *mode = words[1];
    if (!strcmp(mode, "usual")) calls(1000), hoard(), nap();
    if (!strcmp(mode, "killed")) calls(atol(words[2])), last();
    if (!strcmp(mode, "lose")) kept[0] = 0, strdup(mode);
    if (!strcmp(mode, "timer")) {
        sigaltstack(&(stack_t){.ss_sp = __builtin_alloca(1 << 16), .ss_size = 1 << 16}, 0);
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_ONSTACK}, 0);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, 0);
        calls(200000);
        if (!ticks) return 1;
    }
    if (!strcmp(mode, "quits")) usleep(50000), exit(7);
    if (!strcmp(mode, "terminated")) calls(3), kill(getppid(), SIGTERM), sleep(100);
    if (!strcmp(mode, "server"))
        for (int n = 0; n < 4000; n++) fork() ? wait(0) : (calls(1), worker(0), hoard(), _exit(0), 0);
    if (!strcmp(mode, "family")) {
        pthread_t threads[3];
        for (long n = 0; n < 3; n++) pthread_create(&threads[n], 0, worker, (void *)10000);
        if (fork() == 0) calls(500), _exit(0);
        if (fork() == 0) execl(words[0], words[0], "usual", NULL);
        for (int n = 0; n < 3; n++) pthread_join(threads[n], 0), wait(0);
    }
    return 7;
}
"#;

fn built() -> Result<Project> {
    let project = Project::newest()?;
    fs::write(project.path("main.c"), PROGRAM)?;
    project.shim("--instrument --ct-trace -w -O2 -pthread main.c")?;
    Ok(project)
}

fn trace(project: &Project, arguments: &str) -> Result<Outcome> {
    let mut command = Command::new(project.toolchain.prefix.join("bin/coretrace"));
    command.arg("trace").env("CT_LEAKS", "lost");
    run::outcome(&mut project.inside(command, arguments))
}

/// The words of the summary's row that ends in `name`.
fn row<'a>(summary: &'a str, name: &str) -> Vec<&'a str> {
    let rows = summary.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let mut named = rows.filter(|row| row.last().is_some_and(|last| last.starts_with(name)));
    named.next().unwrap_or_default()
}

/// Checks that each thread's calls nest and that its time rises. Returns the events.
fn balanced_timeline(project: &Project) -> Result<Vec<Value>> {
    let mut timeline: Value = serde_json::from_slice(&fs::read(project.path("t.json"))?)?;
    let events: Vec<Value> = serde_json::from_value(timeline["traceEvents"].take())?;
    let mut threads = BTreeMap::<_, (i64, f64)>::new();
    for event in events.iter().filter(|event| event["ph"] != "M") {
        let (depth, time) = threads.entry(event["tid"].as_u64()).or_default();
        *depth += i64::from(event["ph"] == "B") - i64::from(event["ph"] == "E");
        let earlier = std::mem::replace(time, event["ts"].as_f64().expect("a time"));
        assert!(*depth >= 0 && earlier <= *time, "{event}");
    }
    assert!(!threads.is_empty() && threads.values().all(|&(depth, _)| depth == 0), "{threads:?}");
    Ok(events)
}

#[test]
fn a_run_is_summarized_and_exported() -> Result<()> {
    let project = built()?;
    let started = std::time::Instant::now();
    let outcome = trace(&project, "--timeline t.json --flame time.svg -- ./a.out usual")?;
    let elapsed = started.elapsed();
    let summary = outcome.stderr;
    assert_eq!((outcome.status, outcome.stdout.as_str()), (7, ""), "{summary}");
    assert!(!summary.contains("==ct=="), "{summary}");
    assert_eq!([row(&summary, "leaf")[0], row(&summary, "calls")[0]], ["1,000", "1"]);
    assert_eq!(row(&summary, "main.c:15:")[..5], ["6", "600", "B", "300", "B"]);

    let events = balanced_timeline(&project)?;
    let heap: Vec<_> = events.iter().filter_map(|event| event["args"]["bytes"].as_u64()).collect();
    assert_eq!(heap, [100, 200, 300, 200, 300, 200, 300, 200, 300]);
    assert!(events.iter().any(|event| event["args"]["ret"] == "999"));
    let nap = events.iter().position(|event| event["name"] == "nap").expect("a call");
    let [start, end] = [nap, nap + 1].map(|at| events[at]["ts"].as_f64().expect("a time"));
    assert!(end - start > 49_000.0, "a sleep of 50 ms took {} µs", end - start);
    assert!(end < elapsed.as_secs_f64() * 1e6, "{end} µs into a run of {elapsed:?}");
    // The reader would supply a missing exit, but not count it.
    assert!(summary.starts_with(&format!("\n2,{:03} events", 2 * 4 + heap.len())), "{summary}");
    assert!(fs::read_to_string(project.path("time.svg"))?.contains("<title>nap ("));

    let again = trace(&project, "--from coretrace.trace --flame bytes.svg --flame-by bytes")?;
    assert_eq!(again.stdout.trim(), summary.trim());
    assert!(fs::read_to_string(project.path("bytes.svg"))?.contains("<title>hoard (600 bytes"));
    Ok(())
}

#[test]
fn a_killed_program_keeps_its_last_call_and_a_full_file_its_newest() -> Result<()> {
    let project = built()?;
    for (count, is_whole) in [(10, true), (1_000_000, false)] {
        let outcome =
            trace(&project, &format!("--max-size 1 --timeline t.json ./a.out killed {count}"))?;
        assert_eq!(outcome.status, 137);
        assert_eq!(outcome.stderr.contains("Older events were replaced"), !is_whole);
        assert!(fs::metadata(project.path("coretrace.trace"))?.len() <= 1 << 20);
        let events = balanced_timeline(&project)?;
        let entries = events.iter().filter(|event| event["ph"] == "B");
        let names: Vec<_> = entries.map(|event| &event["name"]).collect();
        assert_eq!([names[0], names[1], names[names.len() - 1]], ["main", "calls", "last"]);
        let last_result = (count - 1).to_string();
        assert!(events.iter().any(|event| event["args"]["ret"] == *last_result));
    }
    Ok(())
}

#[test]
fn threads_forks_and_new_programs_are_followed() -> Result<()> {
    let project = built()?;
    let summary = trace(&project, "--timeline t.json -- ./a.out family")?.stderr;
    assert_eq!(
        [row(&summary, "leaf")[0], row(&summary, "worker")[0]],
        ["31,500", "3"],
        "{summary}"
    );
    assert_eq!(row(&summary, "main")[0], "2", "{summary}");
    assert!(!summary.contains("libc.so"), "{summary}");
    balanced_timeline(&project).map(drop)
}

#[test]
fn exit_ends_the_open_calls_and_a_termination_is_passed_on() -> Result<()> {
    let project = built()?;
    trace(&project, "--timeline t.json -- ./a.out quits")?;
    let end = balanced_timeline(&project)?.pop().and_then(|event| event["ts"].as_f64());
    assert!(end > Some(49_000.0), "{end:?}");
    let outcome = trace(&project, "-- ./a.out terminated")?;
    assert_eq!((outcome.status, row(&outcome.stderr, "leaf")[0]), (143, "3"));
    Ok(())
}

#[test]
fn a_second_run_does_not_replace_one_that_is_recording() -> Result<()> {
    let project = built()?;
    let command = project.toolchain.prefix.join("bin/coretrace");
    let outcome = trace(&project, &format!("-- {} trace ./a.out usual", command.display()))?;
    assert!(outcome.status == 1 && outcome.stderr.contains("another run"), "{}", outcome.stderr);
    Ok(())
}

#[test]
fn children_do_not_use_up_the_room_for_names() -> Result<()> {
    let summary = trace(&built()?, "--max-size 1 -- ./a.out server")?.stderr;
    assert!(!row(&summary, "hoard").is_empty() && !summary.contains("<unknown>"), "{summary}");
    Ok(())
}

#[test]
fn signal_handlers_lose_no_call_of_the_program() -> Result<()> {
    let project = built()?;
    project.shim("--instrument --ct-trace --ct-no-stack -w -O2 -pthread main.c")?;
    let Outcome { status, stderr: summary, .. } = trace(&project, "-- ./a.out timer")?;
    assert!(status == 7 && !summary.contains("<unknown>"), "{summary}");
    assert_eq!(row(&summary, "leaf")[0], "200,000", "{summary}");
    Ok(())
}

#[test]
fn filters_apply_and_leaks_are_still_reported() -> Result<()> {
    let project = built()?;
    let shown = |flags: &str| {
        let summary = trace(&project, &format!("{flags} -- ./a.out usual"))?.stderr;
        let names = ["leaf", "calls", "nap", "main.c"].into_iter();
        Ok::<Vec<_>, anyhow::Error>(names.filter(|name| !row(&summary, name).is_empty()).collect())
    };
    assert_eq!(shown("--depth 2 --no-allocations")?, ["calls", "nap"]);
    assert_eq!(shown("--only l*,nap --skip n*")?, ["leaf", "main.c"]);
    assert!(trace(&project, "-- ./a.out lose")?.stderr.contains("leaks detected count=1"));
    Ok(())
}

#[test]
fn bad_requests_are_refused_and_lose_nothing() -> Result<()> {
    let project = built()?;
    trace(&project, "-- ./a.out usual")?;
    let good = fs::read(project.path("coretrace.trace"))?;
    let mut later = good.clone();
    later[8] = 2;
    fs::write(project.path("later.trace"), later)?;
    for (arguments, cause) in [
        ("-o main.c -- ./a.out usual", "main.c exists and is no recording"),
        ("-- ./missing", "cannot run ./missing"),
        ("--from main.c", "it is no recording"),
        ("--from later.trace", "version 2"),
        ("--from coretrace.trace --timeline ./coretrace.trace", "is the recording itself"),
    ] {
        let outcome = trace(&project, arguments)?;
        assert!(outcome.status == 1 && outcome.stderr.contains(cause), "{}", outcome.stderr);
    }
    assert_eq!(fs::read_to_string(project.path("main.c"))?, PROGRAM);
    assert_eq!(fs::read(project.path("coretrace.trace"))?, good);
    Ok(())
}

#[test]
fn a_damaged_recording_still_gives_a_balanced_timeline() -> Result<()> {
    let project = built()?;
    trace(&project, "-- ./a.out family")?;
    let mut bytes = fs::read(project.path("coretrace.trace"))?;
    bytes.iter_mut().step_by(1009).skip(1).for_each(|byte| *byte ^= 0xa5);
    fs::write(project.path("damaged.trace"), &bytes[..bytes.len() - 100])?;
    let outcome = trace(&project, "--from damaged.trace --timeline t.json --flame f.svg")?;
    assert!(outcome.status == 0 && outcome.stdout.contains("cut short"), "{}", outcome.stderr);
    balanced_timeline(&project).map(drop)
}

#[test]
fn an_interrupted_export_keeps_the_old_file() -> Result<()> {
    let project = built()?;
    trace(&project, "-- ./a.out usual")?;
    // Nothing reads the pipe, so the export waits there with its timeline begun.
    let script = r#"mkdir out; mkfifo pipe; echo old >out/t.json
        coretrace trace --from coretrace.trace --timeline out/t.json --flame pipe &
        while [ "$(ls -A out)" = t.json ] && [ -s out/t.json ]; do sleep 0.05; done
        kill $!; wait $! || echo $?; ls -A out; cat out/t.json"#;
    assert_eq!(run::succeed(&mut project.shell(script))?, "143\nt.json\nold\n");
    Ok(())
}
