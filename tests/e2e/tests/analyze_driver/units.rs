//! From compile commands to parsed units.

use std::collections::BTreeSet;

use anyhow::Result;
use coretrace_e2e::status::{CLEAN, FINDINGS, INCOMPLETE};
use coretrace_e2e::terminal::expect;
use serde_json::json;

use crate::project::{
    ANALYZE, CACHED, HIDDEN_OVERRIDE, assert_has, expect_misses, project, snapshot, takes_in_order,
    write_database,
};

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
fn code_under_openmp_is_analyzed() -> Result<()> {
    let source = "#ifdef _OPENMP
        #include <omp.h>
        int first(void) {
            int ids[2];
            #pragma omp parallel
            { ids[2] = omp_get_thread_num(); }
            return ids[0];
        }
        #endif";
    let terminal = project(&[("a.c", source), ("a.cpp", source)])?;
    let analyze = "coretrace analyze --fail-on warning a.c a.cpp --";
    for flags in ["-fopenmp", "-fopenmp=libgomp", "-Xpreprocessor -fopenmp"] {
        let found = expect(&terminal, &format!("{analyze} {flags}"), FINDINGS).stdout;
        assert_has(&found, &["a.c:6:", "a.cpp:6:"]);
    }
    for flags in ["-fopenmp -fno-openmp", "-fopenmp-simd"] {
        expect(&terminal, &format!("{analyze} {flags}"), CLEAN);
    }
    Ok(())
}

#[test]
fn pragmas_that_make_errors_of_warnings_fail_no_unit() -> Result<()> {
    let unused = String::from_iter((0..30).map(|n| format!("int unused{n};")));
    let source = |level| {
        format!(
            "#pragma clang diagnostic {level} \"-Wunused\"\nvoid g() {{ {unused} }}\n{HIDDEN_OVERRIDE}"
        )
    };
    let terminal = project(&[("a.cpp", &source("error")), ("b.cpp", &source("fatal"))])?;
    write_database(&terminal, "-Werror", &["a.cpp", "b.cpp"])?;
    assert_has(&expect(&terminal, ANALYZE, FINDINGS).stdout, &["a.cpp:3:", "b.cpp:3:"]);
    Ok(())
}
