//! What becomes of each command and code block in the manual.
//!
//! A plan covers one `##` section of a page, or all the sections of a page that have no plan of
//! their own. Each plan starts in a fresh copy of `fixtures/projects/manual`.
//!
//! A row matches what starts with its text, and the longest match wins. Every command and block
//! needs a row, except for a fenced block in another language than the shell's.

use coretrace_e2e::report::ABORTED;
use coretrace_e2e::status::FINDINGS;

use Fate::*;

#[derive(Clone, Copy)]
pub enum Fate {
    /// Runs, and ends with this status.
    Ends(i32),
    /// Runs, ends with this status, and prints what the page shows after it.
    Prints(i32),
    /// Runs, and holds for the rest of the plan.
    Exports,
    /// Our own make or cargo command, which would build the product or run these tests again.
    DryRun,
    /// Starts a server, with these added arguments if it needs them to choose a free port.
    Serves(&'static str),
    /// Calls that server, whose reply must hold this text.
    Calls(&'static str),
    /// A command that this file of `tests/e2e/tests` runs instead. Both must hold the second text.
    TestedIn(&'static str, &'static str),
    /// A block that is no command, and that a test covers as for [`TestedIn`].
    BlockTestedIn(&'static str, &'static str),
    /// A block that is saved under this name, for the commands after it.
    File(&'static str),
    /// A block that is saved as `sample`, on which this script must succeed.
    Sample(&'static str),
    /// A block of output or of syntax, with nothing to run.
    Illustration,
}

impl Fate {
    pub fn takes_whole_block(self) -> bool {
        matches!(self, BlockTestedIn(..) | File(_) | Sample(_) | Illustration)
    }
}

type Row = (&'static str, Fate);

pub struct Plan {
    /// The path of the page, followed by `#` and an anchor if the plan is for one section.
    pub name: &'static str,
    /// A script that makes the files which the page assumes that its reader has.
    setup: &'static str,
    pub rows: &'static [Row],
}

/// Names the plan that covers a section: its own if it has one, and otherwise that of its page.
pub fn name_for(page: &str, section: &str) -> String {
    let own = format!("{page}#{section}");
    if PLANS.iter().any(|plan| plan.name == own) { own } else { page.to_owned() }
}

pub fn row(name: &str, text: &str) -> Option<Row> {
    let own = PLANS.iter().filter(|plan| plan.name == name).flat_map(|plan| plan.rows);
    let matching = EVERY_PAGE.iter().chain(own).filter(|row| text.starts_with(row.0));
    matching.max_by_key(|row| row.0.len()).copied()
}

pub fn setup(name: &str) -> &'static str {
    PLANS.iter().find(|plan| plan.name == name).map_or("", |plan| plan.setup)
}

const SANITIZER_REPORTED: i32 = 1;
const SEGFAULT: i32 = 139;

const EVERY_PAGE: &[Row] =
    &[("make ", DryRun), ("cargo test ", DryRun), ("PROPTEST_", DryRun), ("SEEDS=", DryRun)];

#[rustfmt::skip]
pub const PLANS: &[Plan] = &[
    Plan { name: "README.md", setup: r#"cp "$WORKSPACE/examples/demo.c" .; make build/CTestTestfile.cmake"#, rows: &[
        ("export ", Exports),
        ("$CC -fsanitize=address", Prints(SANITIZER_REPORTED)),
        ("coretrace-cc", Prints(ABORTED)),
        ("coretrace ", Ends(0)),
    ] },
    Plan { name: "fixtures/README.md", setup: "", rows: &[
        (";@ ", Illustration),
    ] },
    Plan { name: "docs/tutorial.md", setup: "", rows: &[
        ("#include", File("notes.c")),
        ("coretrace-cc", Prints(ABORTED)),
        ("sed ", Ends(0)),
        ("coretrace-cc --instrument notes.c", Prints(0)),
        ("coretrace ", Ends(0)),
        ("coretrace analyze notes.c", Prints(0)),
        ("coretrace merge run.sarif", Ends(FINDINGS)),
        ("coretrace merge --format html", Ends(FINDINGS)),
    ] },
    // These commands install for the whole machine, or build everything afresh.
    Plan { name: "docs/guide/installing.md", setup: "", rows: &[
        ("cargo install", TestedIn("packages/cargo_install.rs", "cargo install --git")),
        ("tar -xf", TestedIn("packages/tarball.rs", "-xf")),
        ("/opt/coretrace-", TestedIn("packages/tarball.rs", "bin/coretrace")),
        ("sudo apt-get install", TestedIn("packages/deb.rs", "apt-get")),
        ("clang -fpass-plugin=libcoretrace.so", TestedIn("packages/deb.rs", "-fpass-plugin=libcoretrace.so -g")),
    ] },
    Plan { name: "docs/guide/aarch64.md", setup: "", rows: &[
        ("coretrace-cc", Ends(0)),
    ] },
    Plan { name: "docs/guide/replacing-addresssanitizer.md", setup: "", rows: &[
        ("export ", Exports),
        ("make CFLAGS=", Ends(0)),
        ("coretrace-cxx", Ends(SANITIZER_REPORTED)),
        ("AFL_CC=", TestedIn("other_sanitizers.rs", "AFL_USE_ASAN=1 AFL_LLVM_INSTRUMENT=LLVMNATIVE afl-clang-fast")),
    ] },
    Plan { name: "docs/guide/build-systems.md#the-compiler-shim", setup: "cp main.c grid.c", rows: &[
        ("coretrace-cc", Ends(0)),
        ("make CC=", Ends(0)),
    ] },
    Plan { name: "docs/guide/build-systems.md#recipes", setup: "", rows: &[
        ("export ", Exports),
        ("cmake ", Ends(0)),
        ("RUSTFLAGS=", TestedIn("build_systems.rs", "-Clinker=coretrace-cc -Clink-arg=--instrument")),
    ] },
    Plan { name: "docs/guide/build-systems.md#the-cmake-package", setup: "", rows: &[
        ("find_package", Sample(r#"{ head -n 2 CMakeLists.txt; cat sample; } >lists; mv lists CMakeLists.txt
            cmake -B build -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_PREFIX_PATH="$PREFIX"
            cmake --build build; build/app bug 2>&1 | grep heap-buffer-overflow"#)),
        ("coretrace_instrument([TARGET]", Illustration),
        ("include(FetchContent)", BlockTestedIn("../../../examples/cmake/CMakeLists.txt", "FetchContent_MakeAvailable(CoreTrace)")),
    ] },
    Plan { name: "docs/guide/build-systems.md#without-the-shim", setup: "cp main.c bug.c", rows: &[
        ("CC=clang ", Ends(0)),
        ("export ", Exports),
        ("make CC=", Ends(0)),
        ("clang-22 ", Ends(0)),
    ] },
    Plan { name: "docs/guide/build-systems.md#mixing-checked-and-unchecked-code", setup: "make test.py", rows: &[
        ("LD_PRELOAD=", Ends(0)),
    ] },
    Plan { name: "docs/guide/build-systems.md#the-compile-library", setup: "cp main.c grid.c", rows: &[
        ("#include <compilerlib/", Sample(r#"{ head -n 1 sample; echo '#include <iostream>'; echo 'int main() {'; sed 1d sample; echo '}'; } >host.cpp
            clang++ host.cpp -I"$PREFIX/include" "$PREFIX/lib/libcoretrace_compiler.a" -pthread -ldl
            ./a.out | grep __coretrace_"#)),
        ("cargo run -p coretrace-dist -- --compilerlib", TestedIn("cmake/main.rs", "compilerlib")),
    ] },
    Plan { name: "docs/guide/runtime-checks.md#heap", setup: "", rows: &[
        ("#include", File("heap.c")),
        ("coretrace-cc", Prints(ABORTED)),
    ] },
    Plan { name: "docs/guide/runtime-checks.md#locals", setup: "", rows: &[
        ("static int *saved", File("stack.c")),
        ("coretrace-cc", Prints(ABORTED)),
    ] },
    Plan { name: "docs/guide/runtime-checks.md#globals", setup: "", rows: &[
        ("int table", File("global.c")),
        ("coretrace-cc", Prints(ABORTED)),
    ] },
    Plan { name: "docs/guide/runtime-checks.md#provenance", setup: "", rows: &[
        ("#include", File("jump.c")),
        ("coretrace-cc", Prints(ABORTED)),
    ] },
    Plan { name: "docs/guide/runtime-checks.md#poisoning", setup: "", rows: &[
        ("#include <sanitizer/", File("pool.c")),
        ("coretrace-cc --instrument -g pool.c", Prints(ABORTED)),
    ] },
    Plan { name: "docs/guide/runtime-checks.md#containers", setup: "", rows: &[
        ("#include", File("spare.cpp")),
        ("coretrace-cxx", Prints(ABORTED)),
    ] },
    Plan { name: "docs/guide/runtime-checks.md#signals", setup: "", rows: &[
        ("struct node", File("null.c")),
        ("coretrace-cc", Prints(SEGFAULT)),
    ] },
    Plan { name: "docs/guide/library-calls.md", setup: "", rows: &[
        ("#include", File("copy.c")),
        ("coretrace-cc", Prints(ABORTED)),
    ] },
    Plan { name: "docs/guide/uninitialized-values.md", setup: "", rows: &[
        ("#include", File("level.c")),
        ("coretrace-cc", Prints(ABORTED)),
    ] },
    Plan { name: "docs/guide/leaks.md", setup: "", rows: &[
        ("|4242| ==ct==", Illustration),
    ] },
    Plan { name: "docs/guide/static-analysis.md", setup: "make build/compile_commands.json out/compile_commands.json", rows: &[
        ("coretrace ", Ends(0)),
    ] },
    Plan { name: "docs/guide/static-analysis.md#compile-databases", setup: "", rows: &[
        ("cmake ", Ends(0)),
        ("coretrace analyze", Ends(0)),
    ] },
    Plan { name: "docs/guide/static-analysis.md#checking-a-change", setup: "make build/compile_commands.json
        git init -q; git add -A; git -c user.name=t -c user.email=t@example.org commit -qm first
        git update-ref refs/remotes/origin/main HEAD", rows: &[
        ("coretrace analyze", Ends(0)),
    ] },
    Plan { name: "docs/guide/static-analysis.md#fixes", setup: "make build/compile_commands.json", rows: &[
        ("coretrace analyze", Ends(0)),
    ] },
    Plan { name: "docs/guide/static-analysis.md#shards", setup: "make build/compile_commands.json", rows: &[
        ("coretrace analyze", Ends(0)),
        ("mkdir cache", Ends(0)),
    ] },
    Plan { name: "docs/guide/static-analysis.md#other-analyzers", setup: "make build/compile_commands.json", rows: &[
        ("coretrace analyze", Ends(0)),
    ] },
    Plan { name: "docs/guide/ci.md#running-a-test-suite", setup: r#"make build/CTestTestfile.cmake test.py
        coretrace run --baseline known.json --update-baseline -- make check"#, rows: &[
        ("coretrace ", Ends(0)),
        ("coretrace run -- ./app input.txt", Ends(FINDINGS)),
        ("src/shelf.cpp:", Illustration),
        ("warning: 2 processes", Illustration),
    ] },
    Plan { name: "docs/guide/ci.md#suppressing-a-finding", setup: "make checked build/compile_commands.json", rows: &[
        ("coretrace analyze", Ends(0)),
        ("version 1", Sample(r#"test -z "$(CT_SUPPRESSIONS=sample ./app 2>&1)""#)),
    ] },
    Plan { name: "docs/guide/ci.md#merging-reports", setup: "make run.sarif shard-1.sarif shard-2.sarif", rows: &[
        ("coretrace merge", Ends(0)),
    ] },
    Plan { name: "docs/guide/ci.md#github-actions", setup: "", rows: &[
        ("name: CoreTrace", BlockTestedIn("ci_recipe.rs", "coretrace-baseline.json")),
        ("coretrace merge", TestedIn("ci_recipe.rs", "--update-baseline")),
    ] },
    Plan { name: "docs/guide/runtime-tools.md#tracing", setup: "coretrace-cc --instrument --ct-trace greet.c -o lua", rows: &[
        ("coretrace trace", Ends(0)),
        ("[ENTRY-FUNCTION]", BlockTestedIn("trace_text.rs", "[ENTRY-FUNCTION]: -> ")),
        ("tracing-malloc", BlockTestedIn("trace_text.rs", "tracing-malloc :: tid=")),
    ] },
    Plan { name: "docs/guide/runtime-tools.md#virtual-calls", setup: "", rows: &[
        ("struct Animal", File("zoo.cpp")),
        ("coretrace-cxx", Prints(0)),
    ] },
    Plan { name: "docs/guide/runtime-tools.md#auto-free", setup: "", rows: &[
        ("coretrace-cc", Prints(0)),
        ("ct-autofree: ", Sample("CT_DEBUG_AUTOFREE=1 coretrace-cc --instrument --ct-autofree greet.c 2>&1 | grep -Fxf sample")),
    ] },
    Plan { name: "docs/guide/runtime-tools.md#collection", setup: "coretrace-cc --instrument server.c -o server", rows: &[
        ("CT_AUTOFREE_SCAN=1", Ends(0)),
        ("ct: a scan released nothing", Illustration),
    ] },
    Plan { name: "docs/migrating.md#from-the-original-coretrace-compiler", setup: "", rows: &[
        ("coretrace-cc", Ends(0)),
    ] },
    Plan { name: "docs/migrating.md#from-cpp-sentinel", setup: "make build/compile_commands.json; echo '[]' >baseline.json", rows: &[
        ("cpp-sentinel ", Ends(0)),
        ("rm baseline.json", Ends(0)),
    ] },
    Plan { name: "docs/migrating.md#from-the-ctrace-orchestrator", setup: "make build/compile_commands.json; cp src/a.c .; cp src/a.cpp b.cpp", rows: &[
        ("ctrace ", Ends(0)),
        ("ctrace --ipc serve --serve-port 8080", Serves("")),
        ("export ", Exports),
    ] },
    Plan { name: "docs/reference/settings.md", setup: "make build/compile_commands.json", rows: &[
        ("#ifdef __CORETRACE__", Sample(r#"{ echo '#include <coretrace.h>'; echo 'int main(void) {'; cat sample; echo 'return !was_on; }'; } >switch.c
            coretrace-cc --instrument switch.c; ./a.out"#)),
        ("schema_version", Sample("coretrace analyze --config sample --update-baseline; test -s coretrace-baseline.json")),
    ] },
    Plan { name: "docs/reference/reports.md", setup: "", rows: &[
        ("|20641| ==ct==", Illustration),
        ("FILE:LINE:COLUMN", Illustration),
        ("src/cache.c:14:5", Illustration),
    ] },
    Plan { name: "docs/reference/rules.md", setup: "make build/compile_commands.json", rows: &[
        ("version 1", Sample("coretrace analyze --resource-model sample src/a.c")),
        ("coretrace analyze", Ends(0)),
        ("Function: ", BlockTestedIn("ctrace.rs", "max stack (including callees): ")),
    ] },
    Plan { name: "docs/reference/server.md", setup: "mkdir project; cp -R src project", rows: &[
        ("coretrace serve", Serves(" --port 0")),
        ("curl http://127.0.0.1:8080/api", Calls(r#""exit_code":0"#)),
        ("curl -X POST http://127.0.0.1:8080/shutdown", Calls(r#""accepted""#)),
    ] },
    Plan { name: "docs/reference/limits.md", setup: "", rows: &[
        ("coretrace: kinds.c", BlockTestedIn("stats.rs", "coretrace: kinds.c: accesses=7 proven=2 merged=1 hoisted=1 left=3")),
    ] },
    Plan { name: "docs/internals/architecture.md", setup: "", rows: &[
        ("cli ─", BlockTestedIn("docs/imports.rs", "─")),
        ("int get(", File("get.c")),
        ("#include", File("use.c")),
        ("coretrace-cc", Ends(0)),
        ("coretrace-cc --instrument -O2 get.c use.c", Prints(ABORTED)),
    ] },
    Plan { name: "docs/internals/extending.md", setup: "", rows: &[
        ("cargo run -p coretrace-dist", DryRun),
    ] },
];
