//! Reports under `-fsanitize=address`, as the tools that parse AddressSanitizer's reports see them.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use coretrace_e2e::project::Project;
use coretrace_e2e::report::ABORTED;
use coretrace_e2e::run::{self, Outcome};
use regex_lite::Regex;

/// Makes the error that its first argument names.
const BUGS: &str = r#"#include <alloca.h>
#include <sanitizer/asan_interface.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
int table[4];
char *volatile block;
volatile long zero;
namespace app { __attribute__((always_inline)) inline void poke(char *at) { *at = 1; } }
int recurse(int depth) { return recurse(depth + 1) + 1; }
void underflow() { char local[8]; local[zero - 1] = 1; }
void dynamic() { ((char *)alloca(8 + zero))[zero + 8] = 1; }
long distance(int *from, int *to) { return ((long)to - (long)from) / 4; }
#define CASE(name) if (!strcmp(arguments[1], name))
int main(int, char **arguments) {
    block = (char *)malloc(8);
    CASE("overflow") app::poke(block + 9);
    CASE("freed") free(block), zero = block[1];
    CASE("double") free(block);
    CASE("bad") free(block + 1);
    CASE("mismatch") delete block;
    CASE("type") operator delete(operator new(8), 4);
    CASE("underflow") underflow();
    CASE("dynamic") dynamic();
    CASE("global") table[zero + 4] = 1;
    CASE("call") strcpy(block, arguments[0] + zero), strcat(block, arguments[1]);
    CASE("overlap") memcpy(block, block + 1, 4 + zero);
    CASE("text-overlap") strcpy(block, "abc"), strcpy(block + 1, block);
    CASE("negative") memset(block, 0, zero - 1);
    CASE("null") *(int *)zero = 1;
    CASE("divide") zero = 7 / zero;
    CASE("abort") abort();
    CASE("illegal") __builtin_trap();
    CASE("trap") __builtin_debugtrap();
    CASE("bus") raise(SIGBUS);
    CASE("recurse") recurse(0);
    CASE("claimed") __asan_report_error(__builtin_return_address(0), 0, 0, block, 1, 4);
    CASE("child") { if (!fork()) block[8] = 1; wait(0); }
    CASE("redirect") {
        __sanitizer_set_report_path("chosen");
        printf("%s", __sanitizer_get_report_path()), fflush(stdout), block[8] = 1;
    }
    CASE("descriptor") __sanitizer_set_report_fd((void *)1), block[8] = 1;
    CASE("undefined") zero = 1, zero = zero << (zero + 70);
    CASE("distance") {
        int *mine = (int *)malloc(40), *theirs = (int *)malloc(80);
        zero = distance(mine, theirs), mine[zero] = 1, free(mine), free(theirs);
    }
    CASE("describe") __asan_describe_address(block), __sanitizer_print_stack_trace();
    free(block);
}
"#;

fn build(flags: &str) -> Result<Project> {
    let project = Project::newest()?;
    fs::write(project.path("bugs.cpp"), BUGS)?;
    let shim = project.toolchain.shim_for(Path::new("bugs.cpp"));
    let flags = format!("-w -g -fsized-deallocation -Wl,--build-id {flags} bugs.cpp");
    run::succeed(&mut project.inside(shim, &flags))?;
    Ok(project)
}

/// A folder of its own with the usual build, which is made once.
fn usual() -> Result<Project> {
    static PROGRAM: LazyLock<Vec<u8>> =
        LazyLock::new(|| fs::read(build("-fsanitize=address").unwrap().path("a.out")).unwrap());
    let project = Project::newest()?;
    // Another process makes the executable, as a child of ours could still hold it open for writing.
    fs::write(project.path("bytes"), &*PROGRAM)?;
    run::succeed(&mut project.inside(std::process::Command::new("install"), "bytes a.out"))?;
    Ok(project)
}

fn run(project: &Project, case: &str, options: &str) -> Result<Outcome> {
    run::outcome(run::program(&project.path("a.out"), "").arg(case).env("ASAN_OPTIONS", options))
}

/// Requires a match of each pattern, one after the other. `@` stands for an address.
fn expect(text: &str, patterns: &[&str]) -> Result<()> {
    let mut start = 0;
    for pattern in patterns {
        let regex = Regex::new(&format!("(?m){}", pattern.replace('@', "0x[0-9a-f]{12}")))?;
        let found = regex.find_at(text, start);
        ensure!(found.is_some(), "no {pattern} in:\n{text}");
        start = found.map_or(0, |found| found.end());
    }
    Ok(())
}

fn logs(project: &Project, folder: &str, prefix: &str) -> Result<Vec<(String, String)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(project.path(folder))? {
        let (name, path) = entry.map(|it| (it.file_name().display().to_string(), it.path()))?;
        if name.starts_with(prefix) {
            found.push((name, fs::read_to_string(path)?));
        }
    }
    Ok(found)
}

#[test]
fn every_kind_has_its_title_and_its_summary() -> Result<()> {
    const ACCESS: &str = "on address @ at pc @ bp @ sp @\n";
    const SIGNAL: &str = r"address @ \(pc @ bp @ sp @ T0\)\n";
    let access = |kind: &str, rest: &str| format!("{kind} {ACCESS}{rest} at @ thread T0\n");
    let write = |kind| (access(kind, r"WRITE of size \d+"), kind);
    let cases = [
        ("overflow", write("heap-buffer-overflow"), "^@ is located 1 bytes after 8-byte region"),
        (
            "freed",
            (access("heap-use-after-free", "READ of size 1"), "heap-use-after-free"),
            "^freed by thread T0 here:\n +#0 @ in free (?s:.*)^previously allocated by thread T0 here:\n +#0 @ in malloc ",
        ),
        (
            "double",
            ("attempting double-free on @ in thread T0:\n".into(), "double-free"),
            "#0 @ in free ",
        ),
        (
            "bad",
            (
                r"attempting free on address which was not malloc\(\)-ed: @ in thread T0\n".into(),
                "bad-free",
            ),
            "1 bytes inside of 8-byte region",
        ),
        (
            "mismatch",
            (
                r"alloc-dealloc-mismatch \(malloc vs operator delete\) on @\n".into(),
                "alloc-dealloc-mismatch",
            ),
            "#0 @ in operator delete",
        ),
        (
            "type",
            ("new-delete-type-mismatch on @ in thread T0:\n".into(), "new-delete-type-mismatch"),
            "size of the deallocated type: 4 bytes",
        ),
        ("underflow", write("stack-buffer-underflow"), "is located in stack of thread T0.*'local'"),
        ("dynamic", write("dynamic-stack-buffer-overflow"), "is located in stack of thread T0"),
        ("global", write("global-buffer-overflow"), "0 bytes after global variable 'table'"),
        (
            "call",
            write("heap-buffer-overflow"),
            "#0 @ in strc.. .*\n +#1 @ in main (?s:.*) 0 bytes after",
        ),
        (
            "overlap",
            (
                r"memcpy-param-overlap: memory ranges \[@,@\) and \[@, @\) overlap\n".into(),
                "memcpy-param-overlap",
            ),
            "#0 @ in memcpy ",
        ),
        (
            "text-overlap",
            ("strcpy-param-overlap: ".into(), "strcpy-param-overlap"),
            "#0 @ in strcpy ",
        ),
        (
            "negative",
            (r"negative-size-param: \(size=-1\)\n".into(), "negative-size-param"),
            "in main",
        ),
        (
            "null",
            (format!("SEGV on unknown {SIGNAL}"), "SEGV"),
            r"^==\d+==The signal is caused by a WRITE memory access\.$",
        ),
        ("divide", (format!("FPE on unknown {SIGNAL}"), "FPE"), "#0 @ in main "),
        (
            "recurse",
            (format!("stack-overflow on {SIGNAL}"), "stack-overflow"),
            r"in recurse\(int\)",
        ),
        ("abort", (format!("ABRT on unknown {SIGNAL}"), "ABRT"), "in main "),
        ("illegal", (format!("ILL on unknown {SIGNAL}"), "ILL"), "#0 @ in main "),
        ("trap", (format!("TRAP on unknown {SIGNAL}"), "TRAP"), "#0 @ in main "),
        ("bus", (format!("BUS on unknown {SIGNAL}"), "BUS"), "in main "),
        ("claimed", write("unknown-crash"), "0 bytes inside of 8-byte region"),
    ];
    let project = usual()?;
    for (case, (title, kind), detail) in cases {
        let Outcome { status, stderr, .. } =
            run(&project, case, "handle_abort=1:handle_sigill=1:handle_sigtrap=1")?;
        ensure!(status == 1, "{case} gave {status}:\n{stderr}");
        let title = format!(r"^={{65}}\n==\d+==ERROR: AddressSanitizer: {title}");
        let summary = format!(r"^SUMMARY: AddressSanitizer: {kind} .*\n==\d+==ABORTING\n\z");
        expect(&stderr, &[&title, detail, &summary])?;
        expect(&stderr, &["^\nCoreTrace made this report. "])?;
    }
    Ok(())
}

#[test]
fn the_patterns_of_clusterfuzz_ctest_and_casr_match() -> Result<()> {
    let report = run(&usual()?, "overflow", "")?.stderr;
    for (pattern, wanted) in [
        (
            r".*ERROR: (?:HWAddressSanitizer|AddressSanitizer)[: ]*[ ]*([^(:;]+)",
            "heap-buffer-overflow on address 0x",
        ),
        (
            r".*ERROR: [a-zA-Z]+Sanitizer[: ]*(.*) on (unknown address |address |)([xX0-9a-fA-F]+)",
            "heap-buffer-overflow",
        ),
        (r"^[ ]*([^ ]*|Atomic [^ ]*) of size ([^ ]*) at ([^ ]*)", "WRITE"),
        (r"^\s*#\d+\s+[xX0-9a-fA-F]+\s+in (.*) /.*bugs.cpp:12:\d+$", "app::poke(char*)"),
        (r"ERROR: AddressSanitizer: (.*) on.*", "heap-buffer-overflow"),
        (r"==\d+==\s*ERROR: (LeakSanitizer|AddressSanitizer|libFuzzer):", "AddressSanitizer"),
        (r"^ *#[0-9]+ +0x[0-9a-f]+ *(.*)", "in app::poke"),
        (r"SUMMARY: *(?:AddressSanitizer|libFuzzer): ([A-Za-z_\-\(\)]+)", "heap-buffer-overflow"),
    ] {
        let regex = Regex::new(pattern)?;
        let first = report.lines().find_map(|line| regex.captures(line));
        ensure!(first.is_some_and(|it| it[1].starts_with(wanted)), "{pattern} in:\n{report}");
    }
    Ok(())
}

#[test]
fn options_shape_the_frames() -> Result<()> {
    let project = usual()?;
    for (options, pattern) in [
        (
            "dedup_token_length=2",
            r"^\nDEDUP_TOKEN: app::poke\(char\*\)--main$(?s:.*)^DEDUP_TOKEN: malloc--main$",
        ),
        ("symbolize=0", r"^    #0 @  \(/.*/a.out\+0x[0-9a-f]+\) \(BuildId: [0-9a-f]+\)$"),
        ("strip_path_prefix=/bugs", r"^    #1 @ in main \.cpp:20:\d+$"),
        ("demangle=0", "#0 @ in _ZN3app4pokeEPc "),
        ("symbolize_inline_frames=0", "#0 @ in main .*bugs.cpp:12:"),
        ("print_scariness=1", r"^SCARINESS: 31 \(1-byte-write-heap-buffer-overflow\)\n    #0"),
        ("print_summary=0", r"\n\n==\d+==ABORTING"),
        ("color=always", "\x1b"),
        (
            "stack_trace_format='pc_%p###func_%f###file_%s###line_%l###obj_%M'",
            r"^pc_@###func_main###file_/.*bugs.cpp###line_20###obj_\(a.out\+0x",
        ),
    ] {
        expect(&run(&project, "overflow", options)?.stderr, &[pattern])?;
    }
    let Outcome { status, stderr, .. } = run(&project, "describe", "")?;
    ensure!(status == 0, "{stderr}");
    expect(
        &stderr,
        &["0 bytes inside of 8-byte", "in malloc", "#0 @ in __sanitizer_print_stack_trace"],
    )
}

#[test]
fn each_process_with_an_error_has_its_own_log() -> Result<()> {
    let project = usual()?;
    let options = "log_path=new/folder/log:log_exe_name=1:log_suffix=.txt";
    let Outcome { status, stderr, .. } = run(&project, "child", options)?;
    ensure!(status == 0 && stderr.is_empty(), "status {status}:\n{stderr}");
    let [(name, text)] = &logs(&project, "new/folder", "")?[..] else {
        anyhow::bail!("not one log")
    };
    let process = name.trim_start_matches("log.a.out.").trim_end_matches(".txt");
    expect(text, &[&format!("^=={process}==ERROR: AddressSanitizer")])?;

    expect(&run(&project, "overflow", "log_path=stdout")?.stdout, &["ERROR"])?;
    expect(&run(&project, "descriptor", "")?.stdout, &["ERROR"])?;
    expect(&run(&project, "overflow", "log_path=a.out/log")?.stderr, &["cannot write", "ERROR"])?;
    let chosen = run(&project, "redirect", "log_path=other")?.stdout;
    expect(&fs::read_to_string(project.path(&chosen))?, &["ERROR"])
}

#[test]
fn a_doubtful_finding_is_shown_only_in_our_own_log() -> Result<()> {
    let project = usual()?;
    for options in ["", "log_path=log"] {
        let Outcome { status, stderr, .. } = run(&project, "distance", options)?;
        ensure!(status == 0 && stderr.is_empty(), "status {status}:\n{stderr}");
    }
    ensure!(logs(&project, "", "log")?.is_empty());
    run::succeed(run::program(&project.path("a.out"), "export CT_LOG_FILE=ours").arg("distance"))?;
    let text = fs::read_to_string(project.path("ours"))?;
    ensure!(!text.contains("Sanitizer") && !text.contains("ERROR"), "{text}");
    expect(&text, &[r"^==\d+==WARNING: ct: heap-buffer-overflow"])
}

#[test]
fn options_choose_the_ending() -> Result<()> {
    let (plain, recovering) = (usual()?, build("-fsanitize=address -fsanitize-recover=address")?);
    for (project, case, options, wanted) in [
        (&plain, "overflow", "exitcode=7", 7),
        (&plain, "null", "exitcode=7", 7),
        (&plain, "overflow", "abort_on_error=1:handle_abort=1", ABORTED),
        (&plain, "null", "abort_on_error=1", ABORTED),
        (&plain, "overflow", "halt_on_error=0", 1),
        (&plain, "double", "halt_on_error=0", 0),
        (&recovering, "overflow", "", 1),
        (&recovering, "overflow", "halt_on_error=0", 0),
        (&recovering, "null", "halt_on_error=0", 1),
    ] {
        let Outcome { status, stderr, .. } = run(project, case, options)?;
        let is_whole =
            stderr.matches("SUMMARY").count() == 1 && stderr.contains("ABORTING") == (wanted != 0);
        ensure!(status == wanted && is_whole, "{case} with {options} gave {status}:\n{stderr}");
    }
    Ok(())
}

#[test]
fn ubsan_shares_the_log() -> Result<()> {
    let project = build("-fsanitize=address,shift")?;
    for (case, log, wanted) in [
        ("undefined", "first", "runtime error"),
        ("overflow", "second", "ERROR(?s:.*)^SUMMARY: AddressSanitizer"),
        ("redirect", "chosen", "ERROR(?s:.*)^SUMMARY: AddressSanitizer"),
    ] {
        let options = if case == "redirect" { String::new() } else { format!("log_path={log}") };
        let stderr = run(&project, case, &options)?.stderr;
        ensure!(stderr.is_empty(), "{case}:\n{stderr}");
        let text = String::from_iter(logs(&project, "", log)?.into_iter().map(|(_, text)| text));
        expect(&text, &[wanted])?;
    }
    Ok(())
}
