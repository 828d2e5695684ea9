//! The text of call and allocation traces.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;
use coretrace_e2e::project::Project;
use coretrace_e2e::run;
use coretrace_e2e::toolchain::Toolchain;

/// Builds `source` as C++, and returns what a run logs, without the process id.
fn logged(project: &Project, source: &str, flags: &str, setup: &str) -> Result<Vec<String>> {
    fs::write(project.path("a.cpp"), source)?;
    let shim = project.toolchain.shim_for("a.cpp".as_ref());
    run::succeed(&mut project.inside(shim, &format!("--instrument -w -pthread a.cpp {flags}")))?;
    again(project, setup)
}

fn again(project: &Project, setup: &str) -> Result<Vec<String>> {
    let outcome = run::outcome(&mut run::program(&project.path("a.out"), setup))?;
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    let line = |line: &str| line.split_once("| ==ct== ").expect("a prefix").1.to_owned();
    Ok(outcome.stderr.lines().map(line).collect())
}

/// `>f` for an entry, and `<f=RESULT` for an exit.
fn brief(lines: &[String]) -> String {
    let shorten = |line: &String| {
        let line = line.replace("[INFO] [ENTRY-FUNCTION]: -> ", ">").replace(" ret=", "=");
        line.replace("[INFO] [EXIT-FUNCTION]: <- ", "<")
    };
    lines.iter().map(shorten).collect::<Vec<_>>().join(" ")
}

fn at_each_level(body: impl Fn(&Project, &str) -> Result<()>) -> Result<()> {
    Toolchain::all().into_iter().try_for_each(|toolchain| {
        let project = Project::new(toolchain)?;
        ["-O0", "-O2"].into_iter().try_for_each(|level| body(&project, level))
    })
}

const RESULTS: &str = r#"#include <algorithm>
struct Big { long words[8]; };
namespace geometry { double half(double whole) { return whole / 2; } }
extern "C" {
int negative() { return -5; }
unsigned char byte() { return 200; }
bool yes() { return true; }
float tenth() { return 0.1f; }
char *none() { return nullptr; }
char *some() { return (char *)0x10; }
Big big() { return {}; }
__attribute__((no_instrument_function)) void hidden() {}
void nothing() { hidden(); }
int last(int x) { return x; }
int tail(int x) { [[clang::musttail]] return last(x); }
}
int main() {
    negative(), byte(), yes(), tenth(), none(), some(), big(), nothing(), tail(1);
    return std::min(geometry::half(3), 0.0);
}"#;

#[test]
fn every_level_names_the_same_calls_and_results() -> Result<()> {
    at_each_level(|project, level| {
        let lines = logged(project, RESULTS, &format!("{level} --ct-modules=trace"), "")?;
        let half = "_ZN8geometry4halfEd, geometry::half(double)";
        let expected = format!(
            ">main >negative <negative=-5 >byte <byte=200 >yes <yes=1 >tenth <tenth=0.1 \
             >none <none=nullptr >some <some=0x10 >big <big=<non-scalar> >nothing <nothing=void \
             >tail <tail=<unknown> >last <last=1 >{half} <{half}=1.5 <main=0"
        );
        assert_eq!(brief(&lines), expected);
        Ok(())
    })
}

const JUMPS: &str = r#"#include <csetjmp>
#include <pthread.h>
static jmp_buf back;
extern "C" {
void cleanup(int *) {}
void thrower() { throw 1; }
void middle() { __attribute__((cleanup(cleanup))) int guard; thrower(); }
void jumper() { longjmp(back, 1); }
void via() { jumper(); }
void after() {}
__attribute__((no_instrument_function, noinline)) void untraced() {
    for (volatile int round = 0; round < 2; round = round + 1)
        if (!setjmp(back)) via();
}
void *leaver(void *) { pthread_exit(nullptr); }
}
int main() {
    try { middle(); } catch (int) { after(); }
    if (!setjmp(back)) via();
    untraced();
    after();
    pthread_t thread;
    pthread_create(&thread, nullptr, leaver, nullptr);
    return pthread_join(thread, nullptr);
}"#;

#[test]
fn frames_that_are_passed_over_get_their_exit() -> Result<()> {
    at_each_level(|project, level| {
        let lines = logged(project, JUMPS, &format!("{level} --ct-trace"), "")?;
        let jump = ">via >jumper <jumper=<unwound> <via=<unwound>";
        let expected = format!(
            ">main >middle >thrower <thrower=<unwound> >cleanup <cleanup=void <middle=<unwound> \
             >after <after=void {jump} {jump} {jump} >after <after=void \
             >leaver <leaver=<unwound> <main=0"
        );
        assert_eq!(brief(&lines), expected);
        Ok(())
    })
}

const NESTED: &str = r#"#include <coretrace.h>
#include <cstdlib>
extern "C" {
void leaf() {}
void branch() { leaf(); }
}
int main() {
    if (getenv("LATE")) ct_set_enabled(CT_FEATURE_TRACE, 1);
    for (int round = 0; round < (getenv("LONG") ? 150 : 1); round++) branch();
}"#;

#[test]
fn settings_choose_the_calls() -> Result<()> {
    let project = Project::newest()?;
    logged(&project, NESTED, "-O2 --ct-modules=all", "")?;
    let with = |settings: &str| again(&project, &format!("export {settings}")).map(|l| brief(&l));
    assert_eq!(with("CT_DISABLE_TRACE=1")?, "");
    assert_eq!(with("CT_DISABLE_TRACE=1 LATE=1")?, ">branch >leaf <leaf=void <branch=void");
    assert_eq!(with("CT_TRACE_DEPTH=2")?, ">main >branch <branch=void <main=0");
    assert_eq!(with("CT_TRACE_ONLY='l*, main'")?, ">main >leaf <leaf=void <main=0");
    assert_eq!(with("CT_TRACE_SKIP='m?in,none(int,branch,int),leaf'")?, ">branch <branch=void");
    let early = again(&project, "export CT_DISABLE_TRACE=1 CT_EARLY_TRACE=1 LONG=1")?;
    assert_eq!(early[..2], ["[INFO] ct: enter main", "[INFO] ct: enter branch"]);
    assert_eq!(early.len(), 200);
    Ok(())
}

const ALLOCATIONS: &str = r#"#include <cstdlib>
#include <cstring>
#include <sys/mman.h>
template <typename T> T *kept(T *pointer) { T *volatile copy = pointer; return copy; }
int main() {
    void *block = malloc(10);
    block = realloc(block, 20);
    free(block);
    free(kept(strdup("text")));
    free(kept<char>(nullptr));
    delete[] kept(new int[3]);
    calloc(2, 3);
    munmap(mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}"#;

/// Without addresses, thread ids and columns, which vary.
fn steady(line: &str) -> String {
    let word = |word: &str| match (word.find("0x"), word.starts_with("tid=")) {
        (Some(at), _) => format!("{}P", &word[..at]),
        (_, true) => "tid=T".to_owned(),
        _ if word.contains("a.cpp:") => word.rsplit_once(':').expect("a column").0.to_owned(),
        _ => word.to_owned(),
    };
    line.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

#[test]
fn allocations_are_logged_with_no_other_module() -> Result<()> {
    at_each_level(|project, level| {
        let flags = format!("{level} --ct-modules= --ct-alloc-trace");
        let lines = logged(project, ALLOCATIONS, &flags, "")?;
        let lines: Vec<_> = lines.iter().map(|line| steady(line)).collect();
        let first_box = [
            "[INFO] ┌-----------------------------------┐",
            "[INFO] | status           : reachable      |",
            "[INFO] | req_size         : 10             |",
            "[INFO] | total_alloc_size : 10             |",
            "[INFO] | ptr              : P |",
            "[INFO] └-----------------------------------┘",
        ];
        assert_eq!(lines[1..7], first_box);
        assert_eq!(lines[9], "[WARN] | status           : moved          |");
        let heads: Vec<_> = lines.iter().filter(|line| line.contains("tracing-")).collect();
        let expected = [
            "[INFO] tracing-malloc :: tid=T site=a.cpp:6",
            "[WARN] tracing-realloc :: tid=T site=a.cpp:7",
            "[INFO] tracing-free ptr=P size=20 kind=malloc alloc_site=a.cpp:7 site=a.cpp:8",
            "[INFO] tracing-free ptr=P (unknown) site=a.cpp:9",
            "[WARN] tracing-free ptr=null",
            "[INFO] tracing-new-array :: tid=T site=a.cpp:11",
            "[INFO] tracing-delete-array ptr=P size=12 kind=new[] alloc_site=a.cpp:11 site=a.cpp:11",
            "[WARN] tracing-calloc-unreachable :: tid=T site=a.cpp:12",
            "[INFO] tracing-mmap :: tid=T site=a.cpp:13",
            "[INFO] tracing-munmap ptr=P size=4096 kind=mmap alloc_site=a.cpp:13 site=a.cpp:13",
        ];
        assert_eq!(heads, expected);
        assert_eq!(again(project, "export CT_DISABLE_ALLOC_TRACE=1")?, [""; 0]);
        Ok(())
    })
}

const BUSY_THREADS: &str = r#"#include <cerrno>
#include <cstdlib>
#include <thread>
extern "C" void churn() { void *volatile block = malloc(1); free(block); }
extern "C" void work() {
    for (int round = 0; round < 200; round++) {
        errno = round;
        churn();
        if (errno != round) _Exit(1);
    }
}
int main() {
    std::thread threads[] = {std::thread(work), std::thread(work), std::thread(work)};
    for (auto &thread : threads) thread.join();
}"#;

#[test]
fn boxes_stay_whole_among_threads_and_errno_is_kept() -> Result<()> {
    let project = Project::newest()?;
    let lines = logged(&project, BUSY_THREADS, "-O0 --ct-trace --ct-alloc-trace", "")?;
    let mut shapes = BTreeMap::<String, usize>::new();
    for window in lines.windows(7).filter(|window| window[0].contains("tracing-malloc")) {
        let starts = window[1..].iter().flat_map(|line| line["[INFO] ".len()..].chars().next());
        *shapes.entry(starts.collect()).or_default() += 1;
    }
    assert_eq!(shapes, [("┌||||└".to_owned(), 600)].into());
    // Each message then fails to open its file.
    let unwritable = again(&project, "export CT_LOG_FILE=/proc/none/log")?;
    assert!(unwritable.iter().any(|line| line.contains("ignoring CT_LOG_FILE")));
    Ok(())
}

#[test]
fn a_report_ends_with_the_last_calls() -> Result<()> {
    let project = Project::newest()?;
    let source = "#include <stdlib.h>
        char *make(void) { return malloc(1); }
        void spill(char *block) { block[1] = 1; }
        void use(void) { spill(make()); }
        int main(void) { use(); }";
    fs::write(project.path("main.c"), source)?;
    project.shim("--instrument --ct-trace main.c")?;
    let stderr = run::outcome(&mut run::program(&project.path("a.out"), ""))?.stderr;
    let ending =
        "\n\n  Last calls, oldest first:\n    main\n      use\n        make\n        spill\n";
    assert!(stderr.ends_with(ending), "{stderr}");
    Ok(())
}

#[test]
fn objective_c_methods_keep_their_names() -> Result<()> {
    for toolchain in Toolchain::all() {
        let project = Project::new(toolchain)?;
        let source = "@implementation Greeter\n- (int)greet:(int)times { return times; }\n@end\n";
        fs::write(project.path("greeter.m"), source)?;
        let flags = "--instrument --ct-modules=trace -w --target=arm64-apple-macos13 -S -emit-llvm";
        let module = project.shim(&format!("{flags} greeter.m -o -"))?;
        assert!(module.contains(r#"c"\00\00\00\00-[Greeter greet:]\00""#), "{module}");
        assert!(module.contains("call i64 @__coretrace_enter_call"), "{module}");
    }
    Ok(())
}
