//! How `coretrace analyze` gets from a build's commands to findings: databases, workers, the cache
//! and shards.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use coretrace_e2e::run::Outcome;
use coretrace_e2e::terminal::{Terminal, expect};
use serde_json::json;
use walkdir::WalkDir;

const CLEAN: i32 = 0;
const USAGE: i32 = 1;
const FINDINGS: i32 = 2;
const INCOMPLETE: i32 = 3;

const ANALYZE: &str = "coretrace analyze --fail-on warning --compile-commands .";
/// With one tool, each unit has one entry.
const CACHED: &str = "coretrace analyze --invoke coretrace-rules --fail-on warning \
    --compile-commands . --cache-dir cache";

/// Has one `missing-override`, and needs no header.
const HIDDEN_OVERRIDE: &str = "struct A { virtual void f(); }; struct B : A { void f(); };\n";

/// Has it only if `BUG` is true.
fn bug_if_asked(includes: &str) -> String {
    format!("{includes}\n#if BUG\n{HIDDEN_OVERRIDE}#endif\n")
}

fn takes_in_order(first: &str, second: &str) -> String {
    format!(
        "#include <pthread.h>
extern pthread_mutex_t {first}, {second};
void {first}_then_{second}(void) {{
    pthread_mutex_lock(&{first});
    pthread_mutex_lock(&{second});
    pthread_mutex_unlock(&{second});
    pthread_mutex_unlock(&{first});
}}
"
    )
}

fn project(files: &[(&str, &str)]) -> Result<Terminal> {
    let terminal = Terminal::newest()?;
    for (name, text) in files {
        fs::create_dir_all(terminal.path(name).with_file_name(""))?;
        terminal.write(name, text)?;
    }
    Ok(terminal)
}

fn write_database(terminal: &Terminal, flags: &str, files: &[&str]) -> Result<()> {
    let entry =
        |file| json!({"directory": ".", "file": file, "command": format!("gcc {flags} -c {file}")});
    terminal.write(
        "compile_commands.json",
        &json!(files.iter().map(entry).collect::<Vec<_>>()).to_string(),
    )
}

/// A cycle of locks through three files, and a finding of its own in a fourth.
fn project_with_cycle() -> Result<Terminal> {
    let terminal = project(&[
        ("ab.c", &takes_in_order("a", "b")),
        ("bc.c", &takes_in_order("b", "c")),
        ("ca.c", &takes_in_order("c", "a")),
        ("d.cpp", HIDDEN_OVERRIDE),
    ])?;
    write_database(&terminal, "", &["ab.c", "bc.c", "ca.c", "d.cpp"])?;
    Ok(terminal)
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no '{part}' in:\n{text}");
    }
}

/// Each file under `folder`, with the time when it was written.
fn snapshot(terminal: &Terminal, folder: &str) -> BTreeSet<(PathBuf, SystemTime)> {
    let entries = WalkDir::new(terminal.path(folder)).into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files
        .map(|file| (file.path().to_owned(), file.metadata().unwrap().modified().unwrap()))
        .collect()
}

/// Also checks how many units were parsed, by the entries written.
#[track_caller]
fn expect_misses(terminal: &Terminal, script: &str, status: i32, misses: usize) -> Outcome {
    let before = snapshot(terminal, "cache");
    let outcome = expect(terminal, script, status);
    assert_eq!(snapshot(terminal, "cache").difference(&before).count(), misses, "{script}");
    outcome
}

#[test]
fn cmakes_databases_for_gcc_and_clang_give_the_same_findings() -> Result<()> {
    let lists = r#"
        cmake_minimum_required(VERSION 3.16)
        project(p C CXX ASM)
        add_library(p "sub dir/é.cpp" ab.c ba.c start.S)
        target_include_directories(p PRIVATE "inc dir")
        target_compile_definitions(p PRIVATE [[NAME="a b"]])
        target_compile_options(p PRIVATE -Wall -Werror
            "$<$<C_COMPILER_ID:GNU>:-save-temps=obj;-fconserve-stack;-mindirect-branch=thunk;-mfpmath=both>")
        target_precompile_headers(p PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${CMAKE_SOURCE_DIR}/all.h>")
    "#;
    let source =
        "#include <name.h>\nstatic_assert(sizeof NAME == SIZE);\nstruct C : A { void f(); };\n";
    let terminal = project(&[
        ("CMakeLists.txt", lists),
        ("all.h", &format!("#pragma once\n#include <cstddef>\n{HIDDEN_OVERRIDE}")),
        ("inc dir/name.h", "#define SIZE 4\n"),
        ("sub dir/é.cpp", source),
        ("ab.c", &takes_in_order("a", "b")),
        ("ba.c", &takes_in_order("b", "a")),
        ("start.S", ".text\n"),
    ])?;
    let mut reports = BTreeSet::new();
    for compilers in
        ["CC=gcc CXX=g++", "CC=coretrace-cc CXX=coretrace-cxx", "CC=$CT_CLANG CXX=$CT_CLANG++"]
    {
        terminal.succeed(&format!(
            "rm -rf build
             {compilers} cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DCMAKE_CXX_STANDARD=17"
        ))?;
        let analyze = "coretrace analyze --compile-commands build --header-filter all.h";
        reports.insert(expect(&terminal, analyze, FINDINGS).stdout);
        // Now the precompiled header exists.
        terminal.succeed("cmake --build build")?;
        let built = snapshot(&terminal, "");
        reports.insert(expect(&terminal, analyze, FINDINGS).stdout);
        assert_eq!(snapshot(&terminal, ""), built);
    }
    assert_eq!(reports.len(), 1, "{reports:#?}");
    assert_has(
        &reports.pop_first().unwrap(),
        &["sub dir/é.cpp:3:", "all.h:3:", "lock-order-inversion"],
    );
    Ok(())
}

#[test]
fn flags_that_clang_rejects_are_left_out_unless_they_are_vital() -> Result<()> {
    let source =
        format!("#ifndef __AVX2__\n#error\n#endif\nchar narrowed{{300}};\n{HIDDEN_OVERRIDE}");
    let terminal = project(&[("a.cpp", &source), ("a.h", ""), ("a.h.gch", "not clang's")])?;
    let flags = "-march=of-next-year -mavx2 -mnever-heard-of -ftemplate-depth=x -include a.h";
    expect(&terminal, &format!("coretrace analyze a.cpp --fail-on warning -- {flags}"), FINDINGS);
    let outcome = expect(&terminal, "coretrace analyze a.cpp -- -mavx2 -std=c++99", INCOMPLETE);
    assert_has(&outcome.stderr, &["rejects '-std=c++99'"]);
    Ok(())
}

#[test]
fn a_cross_compilers_name_sets_the_target() -> Result<()> {
    let terminal =
        project(&[("a.c", "#include <stdint.h>\n_Static_assert(sizeof(intptr_t) == 4, \"\");\n")])?;
    let command = "ccache arm-none-eabi-gcc -mthumb -mcpu=cortex-m4 -ffreestanding -c a.c";
    let database = json!([{"directory": ".", "file": "a.c", "command": command}]);
    terminal.write("compile_commands.json", &database.to_string())?;
    expect(&terminal, ANALYZE, CLEAN);
    Ok(())
}

#[test]
fn failed_units_are_named_and_never_cached_while_the_rest_go_on() -> Result<()> {
    let terminal = project(&[
        ("broken.c", "int x = undeclared;\n"),
        ("trap.c", "#pragma clang __debug crash\n"),
        ("fatal.c", "#pragma clang __debug llvm_fatal_error\n"),
        ("good.cpp", HIDDEN_OVERRIDE),
    ])?;
    write_database(&terminal, "", &["broken.c", "trap.c", "fatal.c", "gone.c", "good.cpp"])?;
    for misses in [1, 0] {
        let outcome = expect_misses(&terminal, CACHED, INCOMPLETE, misses);
        assert_has(&outcome.stdout, &["good.cpp:1:"]);
        assert_has(
            &outcome.stderr,
            &["does not compile", "'undeclared'", "crashed libclang (SIGILL)"],
        );
        assert_has(&outcome.stderr, &["broken.c", "trap.c", "fatal.c", "gone.c", "does not exist"]);
    }
    let outcome = expect(&terminal, "coretrace analyze good.cpp -- @gone.rsp", INCOMPLETE);
    assert_has(&outcome.stderr, &["response file 'gone.rsp'"]);
    Ok(())
}

/// Starts a run whose first unit waits for ever on a pipe, and sets `$driver` and `$worker`.
const START_STUCK_RUN: &str = r#"
    mkfifo pipe.h
    coretrace analyze --invoke coretrace-rules stuck.c good.cpp -j 1 &
    driver=$!
    exec 3>pipe.h
    worker=$(cat /proc/$driver/task/*/children | tr -d ' ')
"#;

fn stuck_project() -> Result<Terminal> {
    let stuck = format!("#include \"pipe.h\"\n// The larger file goes first. {HIDDEN_OVERRIDE}");
    project(&[("stuck.c", &stuck), ("good.cpp", HIDDEN_OVERRIDE)])
}

#[test]
fn a_worker_that_is_killed_fails_only_its_unit() -> Result<()> {
    let script = format!("{START_STUCK_RUN} kill -KILL $worker; wait $driver");
    let outcome = expect(&stuck_project()?, &script, INCOMPLETE);
    assert_has(&outcome.stderr, &["stuck.c", "was killed (SIGKILL)"]);
    assert_has(&outcome.stdout, &["good.cpp:1:"]);
    Ok(())
}

#[test]
fn a_stuck_unit_times_out() -> Result<()> {
    let script = "mkfifo pipe.h; coretrace analyze --invoke coretrace-rules stuck.c --timeout 1";
    let outcome = expect(&stuck_project()?, script, INCOMPLETE);
    assert_has(&outcome.stderr, &["stuck.c", "timed out after 1s"]);
    Ok(())
}

#[test]
fn no_worker_outlives_the_driver() -> Result<()> {
    // A process that has ended has no `exe`, even before it is reaped.
    let script = format!(
        "{START_STUCK_RUN}
        test -e /proc/$worker/exe
        kill -KILL $driver
        for try in $(seq 300); do test -e /proc/$worker/exe || exit 0; sleep 0.1; done
        exit 1"
    );
    expect(&stuck_project()?, &script, 0);
    Ok(())
}

#[test]
fn the_report_is_the_same_for_any_job_count_and_cache_state() -> Result<()> {
    let terminal = project_with_cycle()?;
    for format in ["text", "json", "sarif"] {
        let run = |command: &str, misses| {
            expect_misses(&terminal, &format!("{command} --format {format}"), FINDINGS, misses)
                .stdout
        };
        let uncached = format!("{ANALYZE} --invoke coretrace-rules");
        let report = run(&format!("{uncached} -j 1"), 0);
        assert_has(&report, &["lock-order-inversion", "missing-override"]);
        assert_eq!(run(&format!("{uncached} -j 7"), 0), report);
        assert_eq!(run(&format!("rm -rf cache; {CACHED} -j 2"), 4), report);
        assert_eq!(run(CACHED, 0), report);
        assert_eq!(run(&format!("rm -r cache/$(ls cache | head -n 1); {CACHED}"), 1), report);
    }
    Ok(())
}

#[test]
fn a_warm_run_starts_no_process_and_loads_no_libclang() -> Result<()> {
    let terminal = project_with_cycle()?;
    for (log, processes) in [("cold", 5), ("warm", 1)] {
        // The loader writes one log for each process.
        let script =
            format!("mkdir {log}; LD_DEBUG=files LD_DEBUG_OUTPUT=\"$PWD/{log}/log\" {CACHED}");
        expect(&terminal, &script, FINDINGS);
        assert_eq!(snapshot(&terminal, log).len(), processes);
    }
    terminal.succeed("grep -q libclang cold/*")?;
    expect(&terminal, "grep -q libclang warm/*", 1);
    Ok(())
}

#[test]
fn an_edit_invalidates_just_the_units_that_read_the_file() -> Result<()> {
    let terminal = project(&[
        ("a.cpp", &bug_if_asked("#include \"outer.h\"")),
        ("b.cpp", ""),
        ("outer.h", "#include <inner.h>\n"),
        ("system/inner.h", "#define BUG 0\n"),
    ])?;
    write_database(&terminal, "-isystem system", &["a.cpp", "b.cpp"])?;
    expect_misses(&terminal, CACHED, CLEAN, 2);
    expect_misses(&terminal, &format!("touch a.cpp outer.h; {CACHED}"), CLEAN, 0);
    // Neither the size nor the time gives this edit away.
    terminal.succeed(
        "cp -p system/inner.h old; sed -i s/0/1/ system/inner.h; touch -r old system/inner.h",
    )?;
    expect_misses(&terminal, CACHED, FINDINGS, 1);
    expect_misses(&terminal, &format!("cp old system/inner.h; {CACHED}"), CLEAN, 0);
    terminal.write("b.cpp", HIDDEN_OVERRIDE)?;
    expect_misses(&terminal, CACHED, FINDINGS, 1);
    expect_misses(&terminal, &format!("rm outer.h; {CACHED}"), INCOMPLETE, 0);
    Ok(())
}

#[test]
fn a_new_header_that_hides_a_used_one_invalidates() -> Result<()> {
    let source = bug_if_asked("#include \"lib/choice.h\"");
    let terminal = project(&[("src/a.cpp", &source), ("last/lib/choice.h", "#define BUG 0\n")])?;
    write_database(&terminal, "-iquote quoted -Ifirst -isystem system", &["src/a.cpp"])?;
    let run = format!("CPLUS_INCLUDE_PATH=listed:last {CACHED}");
    expect_misses(&terminal, &run, CLEAN, 1);
    expect_misses(&terminal, &format!("touch src/unrelated.h; {run}"), CLEAN, 0);
    for folder in ["src", "quoted", "first", "system", "listed"] {
        terminal.succeed(&format!(
            "mkdir -p {folder}/lib; echo '#define BUG 1' >{folder}/lib/choice.h"
        ))?;
        expect_misses(&terminal, &run, FINDINGS, 1);
        expect(&terminal, &format!("rm -r {folder}/lib; {run}"), CLEAN);
    }
    Ok(())
}

#[test]
fn each_setting_that_can_change_a_result_invalidates() -> Result<()> {
    let terminal = project(&[("a.cpp", &bug_if_asked(""))])?;
    let analyze =
        "coretrace analyze --invoke coretrace-rules a.cpp --fail-on warning --cache-dir cache";
    expect_misses(&terminal, analyze, CLEAN, 1);
    expect_misses(&terminal, &format!("{analyze} -j 3 -- -Wall -o a.o"), CLEAN, 0);
    expect_misses(&terminal, &format!("{analyze} -- -DBUG"), FINDINGS, 1);
    for option in ["--enable use-after-move", "--header-filter '*'", "--full-parse"] {
        expect_misses(&terminal, &format!("{analyze} {option}"), CLEAN, 1);
    }
    for variable in ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"] {
        expect_misses(&terminal, &format!("{variable}=/opt {analyze}"), CLEAN, 1);
    }
    Ok(())
}

#[test]
fn another_build_of_libclang_invalidates() -> Result<()> {
    let terminal = project(&[("a.c", ""), ("llvm/lib/clang/99/include/stddef.h", "")])?;
    let loaded = terminal.succeed(
        "LD_DEBUG=files LD_DEBUG_OUTPUT=\"$PWD/log\" coretrace analyze --invoke coretrace-rules a.c >/dev/null 2>&1
        sed -n 's|.*calling init: \\(.*/libclang[-0-9]*\\.so.*\\)|\\1|p' log.*",
    )?;
    let copy = "llvm/lib/libclang.so";
    fs::copy(loaded.trim_end(), terminal.path(copy))?;
    let analyze = format!(
        "LIBCLANG_PATH=llvm/lib LD_LIBRARY_PATH='{}' coretrace analyze --invoke coretrace-rules a.c --cache-dir cache",
        PathBuf::from(loaded.trim_end()).with_file_name("").display()
    );
    expect_misses(&terminal, &analyze, CLEAN, 1);
    expect_misses(&terminal, &format!("touch {copy}; {analyze}"), CLEAN, 0);
    expect_misses(&terminal, &format!("echo >>{copy}; {analyze}"), CLEAN, 1);
    Ok(())
}

#[test]
fn a_damaged_entry_is_a_miss() -> Result<()> {
    let terminal = project_with_cycle()?;
    let report = expect_misses(&terminal, CACHED, FINDINGS, 4).stdout;
    for damage in ["truncate -s 0", "truncate -s -1", "sed -i s/c/k/g"] {
        terminal.succeed(&format!("{damage} cache/*/*; echo unfinished >cache/.tmp123456"))?;
        assert_eq!(expect_misses(&terminal, CACHED, FINDINGS, 4).stdout, report);
    }
    expect_misses(&terminal, CACHED, FINDINGS, 0);
    Ok(())
}

#[test]
fn concurrent_runs_share_a_cache() -> Result<()> {
    let terminal = project_with_cycle()?;
    let run = format!("{CACHED} >out$n || echo $? >status$n");
    terminal.succeed(&format!("for n in 0 1 2 3 4 5; do ({run}) & done; wait"))?;
    let report = expect_misses(&terminal, CACHED, FINDINGS, 0).stdout;
    for n in 0..6 {
        assert_eq!(terminal.read(&format!("out{n}"))?, report);
        assert_eq!(terminal.read(&format!("status{n}"))?, format!("{FINDINGS}\n"));
    }
    Ok(())
}

#[test]
fn the_caches_of_shards_merge_to_show_a_cycle_that_no_shard_sees() -> Result<()> {
    let terminal = project_with_cycle()?;
    for (shard, status) in [(1, FINDINGS), (2, CLEAN), (3, CLEAN)] {
        let script = format!("{ANALYZE} --shard {shard}/3 --cache-dir shard{shard}");
        assert!(!expect(&terminal, &script, status).stdout.contains("lock-order-inversion"));
    }
    terminal.succeed("mkdir cache; cp -R shard*/* cache")?;
    let report = expect_misses(&terminal, CACHED, FINDINGS, 0).stdout;
    assert_has(&report, &["lock-order-inversion", "ab.c:5:", "bc.c:5:", "ca.c:5:"]);
    Ok(())
}

#[test]
fn what_stops_the_whole_run_names_its_fix() -> Result<()> {
    let terminal = project(&[("a.c", ""), ("old/libclang-16.so.1", "")])?;
    for (script, parts) in [
        (
            "coretrace analyze --invoke coretrace-rules a.c --cache-dir a.c/cache",
            ["cannot write to the cache", "--cache-dir"],
        ),
        (
            "coretrace analyze --invoke coretrace-rules a.c --header-filter '[a'",
            ["'[a' is not a glob", "backslash"],
        ),
        (
            "LIBCLANG_PATH=old coretrace analyze --invoke coretrace-rules a.c",
            ["is libclang 16", "libclang1-"],
        ),
        (ANALYZE, ["compile_commands.json", "CMAKE_EXPORT_COMPILE_COMMANDS"]),
    ] {
        assert_has(&expect(&terminal, script, USAGE).stderr, &parts);
    }
    Ok(())
}

#[test]
fn units_that_share_the_standard_library_find_what_they_would_alone() -> Result<()> {
    let moves = "#include <string>
        void take(std::string);
        void twice(std::string s) { take(std::move(s)); take(s); }";
    let names: Vec<_> = (0..8).map(|number| format!("plain{number}.cpp")).collect();
    let mut files: Vec<_> = names.iter().map(|name| (&**name, HIDDEN_OVERRIDE)).collect();
    let clash = format!("int printf, std;\n{HIDDEN_OVERRIDE}");
    files.extend([("moves.cpp", moves), ("clash.cpp", &clash)]);
    let terminal = project(&files)?;
    let mut names: Vec<_> = files.iter().map(|(name, _)| *name).collect();
    write_database(&terminal, "", &names)?;
    let shared = expect(&terminal, CACHED, FINDINGS).stdout;
    assert_has(&shared, &["moves.cpp:3:", "clash.cpp:2:", "plain7.cpp:1:"]);
    assert_eq!(expect_misses(&terminal, CACHED, FINDINGS, 0).stdout, shared);
    assert_eq!(expect(&terminal, &format!("{ANALYZE} --full-parse"), FINDINGS).stdout, shared);

    // The one difference, which also shows that the library was shared.
    terminal.write("forgets.cpp", "std::vector<int> numbers;")?;
    names.push("forgets.cpp");
    write_database(&terminal, "", &names)?;
    expect(&terminal, CACHED, FINDINGS);
    expect(&terminal, &format!("{ANALYZE} --full-parse"), INCOMPLETE);
    Ok(())
}

#[test]
fn a_unity_build_is_reported_in_the_sources_that_it_includes() -> Result<()> {
    let terminal =
        project(&[("unity.cpp", "#include \"part.cpp\""), ("part.cpp", HIDDEN_OVERRIDE)])?;
    write_database(&terminal, "", &["unity.cpp"])?;
    assert_has(&expect(&terminal, ANALYZE, FINDINGS).stdout, &["part.cpp:1:"]);
    Ok(())
}

#[test]
fn each_way_to_compile_a_callee_counts() -> Result<()> {
    let callee = "#include <pthread.h>
        extern pthread_mutex_t LOCK;
        void take(void) { pthread_mutex_lock(&LOCK); pthread_mutex_unlock(&LOCK); }";
    let caller = "#include <pthread.h>
        extern pthread_mutex_t a; void take(void);
        void outer(void) { pthread_mutex_lock(&a); take(); pthread_mutex_unlock(&a); }";
    let terminal = project(&[
        ("take.c", callee),
        ("outer.c", caller),
        ("ba.c", &takes_in_order("b", "a")),
        ("ca.c", &takes_in_order("c", "a")),
    ])?;
    let entries = [("take.c", "b"), ("take.c", "c"), ("outer.c", ""), ("ba.c", ""), ("ca.c", "")].map(|(file, lock)| {
        json!({"directory": ".", "file": file, "command": format!("gcc -DLOCK={lock} -c {file}")})
    });
    terminal.write("compile_commands.json", &json!(entries).to_string())?;
    assert_has(
        &expect(&terminal, ANALYZE, FINDINGS).stdout,
        &["'a' -> 'b' -> 'a'", "'a' -> 'c' -> 'a'"],
    );
    Ok(())
}

#[test]
fn the_cache_notices_headers_that_clang_does_not_list() -> Result<()> {
    let probe = "#if !__has_include(\"flag.h\")\n#define BUG 1\n#endif";
    let twice = "#include \"once.h\"\n#include \"link.h\"";
    let terminal = project(&[
        ("probe.cpp", &bug_if_asked(probe)),
        ("twice.cpp", &bug_if_asked(twice)),
        ("flag.h", ""),
        ("once.h", "#pragma once\n"),
    ])?;
    write_database(&terminal, "", &["probe.cpp", "twice.cpp"])?;
    terminal.succeed("ln -s once.h link.h")?;
    expect(&terminal, CACHED, CLEAN);
    terminal.succeed("rm flag.h link.h; echo '#define BUG 1' >link.h")?;
    assert_has(&expect(&terminal, CACHED, FINDINGS).stdout, &["probe.cpp:", "twice.cpp:"]);
    Ok(())
}
