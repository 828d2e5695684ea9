//! Programs with known bugs, and the reports of their runs.

use anyhow::{Result, ensure};
use coretrace_e2e::terminal::Terminal;
use serde_json::Value;

/// Does what its first argument says. A comment names each line that a finding should be at.
pub const PROGRAM: &str = r#"#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
void *kept;
void *xmalloc(size_t size) { return malloc(size); }
void *lose_one(void *unused) { xmalloc(1); return 0; } // one
void *lose_two(void *unused) { xmalloc(2); return 0; } // two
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
    ON("abrupt") in_threads(lose_one), _exit(0);
    ON("killed") raise(SIGKILL);
    ON("spawn") { if (!fork()) kept = malloc(1), execlp("true", "true", NULL); if (!fork()) _exit(0); }
    ON("worker") { if (!fork()) lose_one(0), _exit(0); }
    ON("bare") { if (!fork()) execle(words[0], "app", "leak", NULL, (char *[]){0}); }
    while (wait(0) > 0);
    ON("linger") { overflow(0); close(creat("ready", 0600)); for (;;) pause(); }
}
"#;

pub fn built() -> Result<Terminal> {
    let terminal = Terminal::newest()?;
    terminal.write("app.c", PROGRAM)?;
    terminal.succeed("coretrace-cc --instrument -w app.c -o app")?;
    Ok(terminal)
}

pub fn at(comment: &str) -> String {
    let line = PROGRAM.lines().position(|line| line.ends_with(&format!("// {comment}")));
    format!("app.c:{}", line.expect("a comment in the program") + 1)
}

/// The JSON report of a script that must end with `expected`.
pub fn report(terminal: &Terminal, script: &str, expected: i32) -> Result<Value> {
    let outcome = terminal.outcome(script)?;
    let (status, stdout, stderr) = (outcome.status, outcome.stdout, outcome.stderr);
    ensure!(status == expected, "'{script}' gave status {status}:\n{stdout}{stderr}");
    Ok(serde_json::from_str(&stdout)?)
}

/// A test runner in the background of a shell would pass on an ignored `SIGINT`.
pub fn run(terminal: &Terminal, arguments: &str, expected: i32) -> Result<Value> {
    report(
        terminal,
        &format!("env --default-signal coretrace run --format json {arguments}"),
        expected,
    )
}

/// Each as `FILE:LINE SEVERITY RULE CWE`.
pub fn findings(report: &Value) -> Vec<String> {
    let describe = |found: &Value| {
        let [file, severity, rule, cwe] =
            ["file", "severity", "rule_id", "cwe"].map(|key| found[key].as_str().unwrap_or("-"));
        format!("{file}:{} {severity} {rule} {cwe}", found["line"])
    };
    report["diagnostics"].as_array().into_iter().flatten().map(describe).collect()
}

pub fn overflow() -> [String; 1] {
    [format!("{} error heap-buffer-overflow CWE-122", at("overflow"))]
}

#[track_caller]
pub fn assert_fails_with(report: &Value, words: &str) {
    assert_eq!(report["verdict"], "incomplete");
    assert!(report["tools"][0]["failures"].to_string().contains(words), "{report:#}");
}

pub const WRONG_CLASS: &str = "struct Animal { virtual int legs() { return 4; } };
struct Table { virtual int height() { return 7; } };
int main() { Table table; reinterpret_cast<Animal *>(&table)->legs(); }
";
