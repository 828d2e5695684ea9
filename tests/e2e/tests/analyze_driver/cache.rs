//! The cache: what it saves, what invalidates it, and how runs share it.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use coretrace_e2e::status::{CLEAN, FINDINGS, INCOMPLETE};
use coretrace_e2e::terminal::expect;

use crate::project::{
    ANALYZE, CACHED, HIDDEN_OVERRIDE, assert_has, expect_misses, project, project_with_cycle,
    snapshot, write_database,
};

/// Has it only if `BUG` is true.
fn bug_if_asked(includes: &str) -> String {
    format!("{includes}\n#if BUG\n{HIDDEN_OVERRIDE}#endif\n")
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
        let of_one_unit = "$(grep -l 'd\\.cpp' cache/*/*)";
        assert_eq!(run(&format!("rm {of_one_unit}; {CACHED}"), 1), report);
    }
    Ok(())
}

#[test]
fn a_warm_run_starts_no_process_and_loads_no_libclang() -> Result<()> {
    let terminal = project_with_cycle()?;
    for (log, processes) in [("cold", 2), ("warm", 1)] {
        // The loader writes one log for each process, and one worker serves all units.
        let script =
            format!("mkdir {log}; LD_DEBUG=files LD_DEBUG_OUTPUT=\"$PWD/{log}/log\" {CACHED} -j 1");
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
fn a_new_header_among_the_systems_invalidates() -> Result<()> {
    let probe = "#if __has_include(<extra.h>)\n#define BUG 1\n#endif\n";
    let terminal = project(&[
        ("a.cpp", &bug_if_asked("#include <library.h>\n#include <first.h>")),
        ("root/usr/include/library.h", probe),
        ("root/include/first.h", ""),
    ])?;
    // `include` is a default folder of a sysroot, which no flag names.
    write_database(&terminal, "--sysroot=root", &["a.cpp"])?;
    expect_misses(&terminal, CACHED, CLEAN, 1);
    for header in ["include/extra.h", "include/library.h", "usr/local/include/library.h"] {
        let add = format!("mkdir -p root/usr/local/include; echo '#define BUG 1' >root/{header}");
        expect_misses(&terminal, &format!("{add}; {CACHED}"), FINDINGS, 1);
        expect_misses(&terminal, &format!("rm root/{header}; {CACHED}"), CLEAN, 0);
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
fn a_clean_units_entry_does_not_pass_for_anothers() -> Result<()> {
    let terminal = project(&[("clean.cpp", ""), ("bug.cpp", HIDDEN_OVERRIDE)])?;
    write_database(&terminal, "", &["clean.cpp"])?;
    terminal.succeed(&format!("{CACHED}; mv cache clean"))?;
    write_database(&terminal, "", &["bug.cpp"])?;
    expect(&terminal, CACHED, FINDINGS);
    terminal.succeed("rm cache/*/*; cp clean/*/* cache/*/")?;
    expect_misses(&terminal, CACHED, FINDINGS, 1);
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
    let merged = format!("{ANALYZE} --cache-dir cache");
    let report = expect_misses(&terminal, &merged, FINDINGS, 0).stdout;
    assert_has(&report, &["lock-order-inversion", "ab.c:5:", "bc.c:5:", "ca.c:5:"]);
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

#[test]
fn a_file_that_is_embedded_is_an_input() -> Result<()> {
    let source = "#ifdef __has_embed\nchar data[] = {\n#embed \"data.bin\"\n};\n#endif\n";
    let terminal = project(&[("a.c", source), ("data.bin", "1")])?;
    write_database(&terminal, "", &["a.c"])?;
    expect_misses(&terminal, CACHED, CLEAN, 1);
    expect_misses(&terminal, CACHED, CLEAN, 0);
    terminal.write("data.bin", "22")?;
    expect_misses(&terminal, CACHED, CLEAN, 1);
    Ok(())
}
