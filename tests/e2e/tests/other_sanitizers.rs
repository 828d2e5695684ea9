//! UBSan and libFuzzer work alongside; sanitizers with an allocator of their own are refused.

use anyhow::{Result, ensure};
use coretrace_e2e::run::Outcome;
use coretrace_e2e::terminal::{Terminal, expect_saying};

/// `BUG` is a statement on line 13, which only an input that starts with "FUZZ" reaches.
const HARNESS: &str = r#"#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
volatile int sink;
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    std::string text(data, data + size);
    char start[8] = {};
    text.copy(start, 4);
    try { sink = text.at(6); } catch (const std::out_of_range &) {}
    if (strcmp(start, "FUZZ"))
        return 0;
    BUG;
    return 0;
}
"#;

const FUZZ: &str = "./a.out -seed=1 -runs=2000000 -exact_artifact_path=saved";

fn fuzzer_with(bug: &str) -> Result<Terminal> {
    let terminal = Terminal::newest()?;
    terminal.write("harness.cpp", HARNESS)?;
    terminal.succeed_silently(&format!(
        "coretrace-cxx --instrument -Werror -O1 -fsanitize=fuzzer,undefined \
         -fno-sanitize-recover=all '-DBUG={bug}' harness.cpp"
    ))?;
    Ok(terminal)
}

fn expect_saved_input(terminal: &Terminal, script: &str, parts: &[&str]) -> Result<i32> {
    let Outcome { status, stderr, .. } = terminal.outcome(&format!("rm -f saved; {script}"))?;
    ensure!(status != 0 && parts.iter().all(|part| stderr.contains(part)), "{status}:\n{stderr}");
    assert_eq!(terminal.succeed("head -c 4 saved")?, "FUZZ");
    let again = terminal.outcome("./a.out saved")?.stderr;
    ensure!(parts.iter().all(|part| again.contains(part)), "the saved input gave:\n{again}");
    Ok(status)
}

#[test]
fn libfuzzer_saves_the_input_that_we_report() -> Result<()> {
    let terminal = fuzzer_with("sink = data[size]")?;
    let report = ["ct: heap-buffer-overflow READ", "access=harness.cpp:13:"];
    expect_saved_input(&terminal, FUZZ, &report)?;
    // There is then no signal for libFuzzer to catch.
    assert_eq!(expect_saved_input(&terminal, &format!("CT_EXITCODE=9 {FUZZ}"), &report)?, 9);
    Ok(())
}

#[test]
fn libfuzzer_still_saves_the_input_that_ubsan_reports() -> Result<()> {
    let terminal = fuzzer_with("sink = INT32_MAX + data[0]")?;
    expect_saved_input(&terminal, FUZZ, &["runtime error: signed integer overflow"]).map(drop)
}

#[test]
fn libfuzzer_raises_no_false_alarm() -> Result<()> {
    let terminal = fuzzer_with("sink = data[size - 1]")?;
    let log = terminal.succeed("mkdir corpus; ./a.out -seed=1 -runs=50000 corpus")?;
    ensure!(log.contains("Done 50000 runs") && !log.contains("==ct=="), "{log}");
    Ok(())
}

/// The input's first bytes choose the fault. Only guidance from `memcmp` finds them in time.
const FAULTS: &str = r#"#include <stdlib.h>
#include <string.h>
char *volatile sink;
int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    if (size < 12 || memcmp(data, "FUZZ a magic", 12))
        return 0;
    char fault = *getenv("FAULT");
    sink = malloc(fault == 'b' ? 3u << 30 : 100);
    if (fault == 'o')
        sink[100] = 1;
    sink = NULL;
    return 0;
}
"#;

#[test]
fn libfuzzer_stops_on_an_error_a_leak_and_an_oversized_allocation() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("faults.c", FAULTS)?;
    for flags in [
        "-fsanitize=fuzzer,address",
        "-fsanitize=fuzzer,address -shared-libasan",
        "--instrument -fsanitize=fuzzer",
    ] {
        terminal.succeed_silently(&format!("coretrace-cc -g -O1 {flags} faults.c"))?;
        for (fault, status, text) in [
            ("overflow", None, "heap-buffer-overflow"),
            ("leak", Some(77), "faults.c:8"),
            ("big", Some(71), "out-of-memory (malloc(3221225472))"),
        ] {
            let script = format!("rm -f saved; FAULT={fault} {FUZZ}");
            let outcome = terminal.outcome(&script)?;
            let has_stopped = status.map_or(outcome.status != 0, |it| it == outcome.status);
            ensure!(has_stopped && outcome.stderr.contains(text), "{flags}:\n{}", outcome.stderr);
            assert_eq!(terminal.succeed("head -c 12 saved")?, "FUZZ a magic");
        }
    }
    Ok(())
}

#[test]
fn libfuzzer_lists_coverage_forks_and_minimizes() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("faults.c", FAULTS)?;
    terminal.succeed_silently("coretrace-cc -g -fsanitize=fuzzer,address faults.c")?;
    let log = terminal.succeed("./a.out -seed=1 -runs=9 -len_control=0 -print_coverage=1")?;
    let is_covered = |line: &str| {
        line.starts_with("COVERED_FUNC")
            && line.contains(" LLVMFuzzerTestOneInput /")
            && line.ends_with("/faults.c:4")
    };
    ensure!(log.lines().any(is_covered) && log.contains("/faults.c:10"), "{log}");

    let start = "export FAULT=overflow; mkdir -p corpus; printf 'FUZZ a magic, and more' >input";
    let fork = format!("{start}; ./a.out -seed=1 -fork=1 -max_total_time=60 corpus");
    expect_saying(&terminal, &fork, 1, "heap-buffer-overflow");
    let minimize = "./a.out -seed=1 -minimize_crash=1 -runs=2000 -exact_artifact_path=least input";
    terminal.succeed(&format!("{start}; {minimize}"))?;
    assert_eq!(terminal.read("least")?, "FUZZ a magic");
    Ok(())
}

#[cfg(feature = "long")]
#[test]
fn afl_takes_an_error_for_a_crash() -> Result<()> {
    let terminal = Terminal::newest()?;
    let program = "#include <stdio.h>\n#include <stdlib.h>\n\
                   int main(void) { volatile char *p = malloc(4); if (getchar() == 'X') p[4] = 1; }\n";
    terminal.write("target.c", program)?;
    // AFL++'s own passes fit only the LLVM that it was built for, so clang's counters are used.
    terminal.succeed(
        "AFL_CC=coretrace-cc AFL_USE_ASAN=1 AFL_LLVM_INSTRUMENT=LLVMNATIVE afl-clang-fast target.c
         grep -q __coretrace_check a.out
         mkdir seeds; echo a >seeds/a
         export AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 AFL_SKIP_CPUFREQ=1 AFL_NO_AFFINITY=1
         AFL_NO_UI=1 AFL_BENCH_UNTIL_CRASH=1 afl-fuzz -s 1 -V 60 -i seeds -o found -- ./a.out",
    )?;
    let replay = "set -- found/default/crashes/id*; ./a.out <\"$1\"";
    let Outcome { stderr, .. } = coretrace_e2e::terminal::expect(&terminal, replay, 1);
    ensure!(stderr.contains("heap-buffer-overflow"), "{stderr}");
    Ok(())
}

#[test]
fn ubsan_and_we_each_report_our_own() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.succeed("sed -i 's/= 1;/= 2147483646 + count;/' main.c")?;
    for linker in ["bfd", "lld"] {
        terminal.succeed_silently(&format!(
            "coretrace-cc --instrument -Werror -fsanitize=undefined -fuse-ld={linker} main.c; ./a.out"
        ))?;
        terminal.expect_report("./a.out bug", "heap-buffer-overflow", "main.c:4")?;
        let Outcome { stderr, .. } = terminal.outcome("./a.out bug")?;
        ensure!(stderr.contains("runtime error: signed integer overflow"), "{stderr}");
    }
    Ok(())
}

#[test]
fn a_sanitizer_with_its_own_allocator_is_an_error() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.succeed("coretrace-cc -c main.c -o plain.o")?;
    for sanitizer in ["thread", "memory"] {
        for step in ["-c main.c", "plain.o"] {
            let Outcome { status, stderr, .. } = terminal.outcome(&format!(
                "coretrace-cc --instrument -fsanitize={sanitizer} {step} -o made"
            ))?;
            let cause = format!("-fsanitize={sanitizer} cannot be combined with --instrument");
            ensure!(status == 1 && stderr.contains(&cause), "status {status}:\n{stderr}");
            ensure!(!terminal.path("made").exists());
        }
    }
    Ok(())
}

/// Makes `need.c`, which refers to each function that the installed headers offer to a program.
const NEED_WHOLE_INTERFACE: &str = r#"
for header in asan_interface common_interface_defs allocator_interface lsan_interface \
        coverage_interface linux_syscall_hooks; do
    echo '#include' "<sanitizer/$header.h>"
done | coretrace-cc -E -P -x c - | grep -oE '\b__(asan|lsan|sanitizer)_\w+ *\(' | tr -d ' (' |
    grep -vE '_default_|_(malloc|free)_hook$|__asan_on_error|__lsan_is_turned_off' | sort -u >names
test "$(wc -l <names)" -gt 700
printf '%s\n' __sanitizer_cov_trace_pc_guard __sanitizer_cov_8bit_counters_init >>names
sed 's/.*/void &(void); void (*need&)(void) = &;/' names >need.c
coretrace-cc -fPIC -c need.c
echo 'int LLVMFuzzerTestOneInput(const char *data, long size) { return 0; }' >target.c
"#;

#[test]
fn all_that_the_sanitizer_headers_declare_links() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.succeed_silently(NEED_WHOLE_INTERFACE)?;
    terminal.succeed_silently(
        "coretrace-cc --instrument -fsanitize=undefined need.o main.c && ./a.out &&
         coretrace-cc -fsanitize=address -shared -Wl,-z,defs need.o -o need.so &&
         coretrace-cc -fsanitize=address,fuzzer-no-link -c main.c &&
         coretrace-cc -fsanitize=address need.o main.o && ./a.out &&
         coretrace-cc -fsanitize=fuzzer,address -fuse-ld=lld need.o target.c",
    )
}
