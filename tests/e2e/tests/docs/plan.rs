//! What becomes of each command and code block in the manual.
//!
//! A row matches what starts with its text, and the longest match wins. Only a fenced block in
//! another language than the shell's needs none. Each page starts in a copy of `fixtures/projects/manual`.

use coretrace_e2e::report::ABORTED;
use coretrace_e2e::status::FINDINGS;

use Fate::*;

#[derive(Clone, Copy)]
pub enum Fate {
    /// Runs, and ends with this status.
    Ends(i32),
    /// The same, and prints what the page shows after it.
    Prints(i32),
    /// Runs, and holds for the rest of the page.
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
    pub page: &'static str,
    /// Makes what the page takes its reader to have.
    setup: &'static str,
    pub rows: &'static [Row],
}

pub fn row(page: &str, text: &str) -> Option<Row> {
    let own = PAGES.iter().filter(|plan| plan.page == page).flat_map(|plan| plan.rows);
    let matching = EVERY_PAGE.iter().chain(own).filter(|row| text.starts_with(row.0));
    matching.max_by_key(|row| row.0.len()).copied()
}

pub fn setup(page: &str) -> &'static str {
    PAGES.iter().find(|plan| plan.page == page).map_or("", |plan| plan.setup)
}

const FUZZER_FOUND_CRASH: i32 = 77;
const SEGFAULT: i32 = 139;

const EVERY_PAGE: &[Row] =
    &[("make ", DryRun), ("cargo test ", DryRun), ("PROPTEST_", DryRun), ("SEEDS=", DryRun)];

#[rustfmt::skip]
pub const PAGES: &[Plan] = &[
    Plan { page: "README.md", setup: r#"cp "$WORKSPACE/examples/demo.c" .; make build/CTestTestfile.cmake"#, rows: &[
        ("coretrace-cc", Prints(ABORTED)),
        ("coretrace ", Ends(0)),
    ] },
    Plan { page: "fixtures/README.md", setup: "", rows: &[
        (";@ ", Illustration),
    ] },
    Plan { page: "docs/addresssanitizer.md", setup: "", rows: &[
        ("clang ", Ends(0)),
        ("coretrace-cc --instrument -g -O1", Ends(0)),
        ("#include <sanitizer/", File("pool.c")),
        ("coretrace-cc --instrument -g pool.c", Prints(ABORTED)),
    ] },
    Plan { page: "docs/analyze.md", setup: "make out/compile_commands.json run.sarif shard-1.sarif shard-2.sarif", rows: &[
        ("coretrace ", Ends(0)),
        ("schema_version", Sample("coretrace analyze --config sample --update-baseline; test -s coretrace-baseline.json")),
        ("FILE:LINE:COLUMN", Illustration),
    ] },
    Plan { page: "docs/architecture.md", setup: "", rows: &[
        ("dist ─", BlockTestedIn("docs/imports.rs", "─")),
    ] },
    Plan { page: "docs/autofree.md", setup: "", rows: &[
        ("coretrace-cc", Prints(0)),
        ("ct-autofree: ", Sample("CT_DEBUG_AUTOFREE=1 coretrace-cc --instrument --ct-autofree greet.c 2>&1 | grep -Fxf sample")),
    ] },
    Plan { page: "docs/build-systems.md", setup: "", rows: &[
        ("export ", Exports),
        ("cmake ", Ends(0)),
        ("RUSTFLAGS=", TestedIn("build_systems.rs", "-Clinker=coretrace-cc -Clink-arg=--instrument")),
        ("coretrace-cxx", Ends(FUZZER_FOUND_CRASH)),
    ] },
    Plan { page: "docs/ci.md", setup: "", rows: &[
        ("name: CoreTrace", BlockTestedIn("ci_recipe.rs", "coretrace-baseline.json")),
        ("coretrace merge", TestedIn("ci_recipe.rs", "--update-baseline")),
    ] },
    Plan { page: "docs/cmake.md", setup: "", rows: &[
        ("find_package", Sample(r#"{ head -n 2 CMakeLists.txt; cat sample; } >lists; mv lists CMakeLists.txt
            cmake -B build -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_PREFIX_PATH="$PREFIX"
            cmake --build build; build/app bug 2>&1 | grep heap-buffer-overflow"#)),
        ("coretrace_instrument([TARGET]", Illustration),
        ("include(FetchContent)", BlockTestedIn("../../examples/cmake/CMakeLists.txt", "FetchContent_MakeAvailable(CoreTrace)")),
    ] },
    Plan { page: "docs/collection.md", setup: "coretrace-cc --instrument server.c -o server", rows: &[
        ("CT_AUTOFREE_SCAN=1", Ends(0)),
        ("ct: a scan released nothing", Illustration),
    ] },
    Plan { page: "docs/compile-databases.md", setup: "", rows: &[
        ("cmake ", Ends(0)),
        ("coretrace analyze", Ends(0)),
        ("mkdir cache", Ends(0)),
    ] },
    Plan { page: "docs/coretrace-compiler.md", setup: "", rows: &[
        ("coretrace-cc", Ends(0)),
    ] },
    Plan { page: "docs/cpp-sentinel.md", setup: "make build/compile_commands.json; echo '[]' >baseline.json", rows: &[
        ("cpp-sentinel ", Ends(0)),
        ("rm baseline.json", Ends(0)),
    ] },
    Plan { page: "docs/ctrace.md", setup: "make build/compile_commands.json; cp src/a.c .; cp src/a.cpp b.cpp", rows: &[
        ("ctrace ", Ends(0)),
        ("ctrace --ipc serve --serve-port 8080", Serves("")),
        ("export ", Exports),
    ] },
    Plan { page: "docs/embedding.md", setup: "cp main.c grid.c", rows: &[
        ("#include <compilerlib/", Sample(r#"{ head -n 1 sample; echo '#include <iostream>'; echo 'int main() {'; sed 1d sample; echo '}'; } >host.cpp
            clang++ host.cpp -I"$PREFIX/include" "$PREFIX/lib/libcoretrace_compiler.a" -pthread -ldl
            ./a.out | grep __coretrace_"#)),
        ("cargo run -p coretrace-dist -- --compilerlib", TestedIn("cmake/main.rs", "compilerlib")),
    ] },
    Plan { page: "docs/flags.md", setup: "make test.py; cp main.c bug.c", rows: &[
        ("CC=clang ", Ends(0)),
        ("export ", Exports),
        ("make CC=", Ends(0)),
        ("clang-22 ", Ends(0)),
        ("LD_PRELOAD=", Ends(0)),
    ] },
    Plan { page: "docs/globals.md", setup: "", rows: &[
        ("int table", File("global.c")),
        ("coretrace-cc", Prints(ABORTED)),
    ] },
    Plan { page: "docs/heap.md", setup: "", rows: &[
        ("#include", File("heap.c")),
        ("coretrace-cc", Prints(ABORTED)),
    ] },
    // These install for the whole machine, or build everything afresh.
    Plan { page: "docs/installing.md", setup: "", rows: &[
        ("cargo install", TestedIn("packages/cargo_install.rs", "cargo install --git")),
        ("tar -xf", TestedIn("packages/tarball.rs", "-xf")),
        ("/opt/coretrace-", TestedIn("packages/tarball.rs", "bin/coretrace")),
        ("sudo apt-get install", TestedIn("packages/deb.rs", "apt-get")),
        ("clang -fpass-plugin=libcoretrace.so", TestedIn("packages/deb.rs", "-fpass-plugin=libcoretrace.so -g")),
    ] },
    Plan { page: "docs/leaks.md", setup: "", rows: &[
        ("|4242| ==ct==", Illustration),
    ] },
    Plan { page: "docs/library-calls.md", setup: "", rows: &[
        ("#include", File("copy.c")),
        ("coretrace-cc", Prints(ABORTED)),
    ] },
    Plan { page: "docs/models.md", setup: "", rows: &[
        ("version 1", Sample("coretrace analyze --resource-model sample src/a.c")),
    ] },
    Plan { page: "docs/performance.md", setup: "", rows: &[
        ("coretrace: kinds.c", BlockTestedIn("stats.rs", "coretrace: kinds.c: accesses=7 proven=2 merged=1 hoisted=1 left=3")),
    ] },
    Plan { page: "docs/provenance.md", setup: "", rows: &[
        ("#include", File("jump.c")),
        ("coretrace-cc", Prints(ABORTED)),
    ] },
    Plan { page: "docs/reports.md", setup: "", rows: &[
        ("|20641| ==ct==", Illustration),
    ] },
    Plan { page: "docs/run.md", setup: r#"make build/CTestTestfile.cmake test.py
        coretrace run --baseline known.json --update-baseline -- make check"#, rows: &[
        ("coretrace ", Ends(0)),
        ("coretrace run -- ./app input.txt", Ends(FINDINGS)),
        ("src/shelf.cpp:", Illustration),
        ("warning: 2 processes", Illustration),
    ] },
    Plan { page: "docs/server.md", setup: "mkdir project; cp -R src project", rows: &[
        ("coretrace serve", Serves(" --port 0")),
        ("curl http://127.0.0.1:8080/api", Calls(r#""exit_code":0"#)),
        ("curl -X POST http://127.0.0.1:8080/shutdown", Calls(r#""accepted""#)),
    ] },
    Plan { page: "docs/settings.md", setup: "make checked", rows: &[
        ("#ifdef __CORETRACE__", Sample(r#"{ echo '#include <coretrace.h>'; echo 'int main(void) {'; cat sample; echo 'return !was_on; }'; } >switch.c
            coretrace-cc --instrument switch.c; ./a.out"#)),
        ("version 1", Sample(r#"test -z "$(CT_SUPPRESSIONS=sample ./app 2>&1)""#)),
    ] },
    Plan { page: "docs/shim.md", setup: "cp main.c grid.c", rows: &[
        ("coretrace-cc", Ends(0)),
        ("make CC=", Ends(0)),
    ] },
    Plan { page: "docs/signals.md", setup: "", rows: &[
        ("struct node", File("null.c")),
        ("coretrace-cc", Prints(SEGFAULT)),
    ] },
    Plan { page: "docs/stack-use.md", setup: "make build/compile_commands.json", rows: &[
        ("coretrace analyze", Ends(0)),
        ("Function: ", BlockTestedIn("ctrace.rs", "max stack (including callees): ")),
    ] },
    Plan { page: "docs/stack.md", setup: "", rows: &[
        ("static int *saved", File("stack.c")),
        ("coretrace-cc", Prints(ABORTED)),
    ] },
    Plan { page: "docs/tools.md", setup: "make build/compile_commands.json", rows: &[
        ("coretrace analyze", Ends(0)),
    ] },
    Plan { page: "docs/tracing.md", setup: "coretrace-cc --instrument --ct-trace greet.c -o lua", rows: &[
        ("coretrace trace", Ends(0)),
        ("[ENTRY-FUNCTION]", BlockTestedIn("trace_text.rs", "[ENTRY-FUNCTION]: -> ")),
        ("tracing-malloc", BlockTestedIn("trace_text.rs", "tracing-malloc :: tid=")),
    ] },
    Plan { page: "docs/virtual-calls.md", setup: "", rows: &[
        ("struct Animal", File("zoo.cpp")),
        ("coretrace-cxx", Prints(0)),
    ] },
];
