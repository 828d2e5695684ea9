//! The flags survive sh, make, CMake, libtool and ccache.

use std::fs;

use anyhow::{Context, Result, ensure};
use coretrace_abi::layout;
use coretrace_e2e::project::Project;
use coretrace_e2e::report::ABORTED;
use coretrace_e2e::run::{self, Outcome};
use coretrace_e2e::toolchain::Toolchain;

use crate::project::{CALLER, FROM_FLAGS, FROM_PKG_CONFIG, build, moved_to};

const MAKEFILE: &str = "a.out: main.o\n\t$(CC) $(LDFLAGS) main.o -o $@\n";

#[test]
fn an_awkward_prefix_works_in_sh_make_and_cmake() -> Result<()> {
    let project = moved_to("it's a, moved prefix")?;
    fs::write(project.path("Makefile"), MAKEFILE)?;
    let quoted = "CFLAGS=$(coretrace flags --cflags --quoted)
        LDFLAGS=$(coretrace flags --ldflags --quoted)";
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nadd_executable(a.out main.c)";
    fs::write(project.path("CMakeLists.txt"), lists)?;
    for (source, script) in [
        (FROM_FLAGS, "$CC $CFLAGS main.c $LDFLAGS"),
        (&format!("export HOME=\"$PWD/my home\"; {FROM_FLAGS}"), "$CC $CFLAGS main.c $LDFLAGS"),
        (FROM_FLAGS, "make -B"),
        (quoted, "make -B"),
        (FROM_FLAGS, "cmake -B out && cmake --build out && cp out/a.out ."),
    ] {
        build(&project, source, &format!("rm -f a.out; {script}"))?;
        // The program must not depend on the response files.
        build(&project, ":", "rm -rf .cache coretrace-flags-*")?;
        let Outcome { status, stderr, .. } = project.run_twice().context(script)?;
        ensure!(status == ABORTED && stderr.contains("main.c:4:"), "{script}:\n{stderr}");
    }
    Ok(())
}

/// libtool sifts the flags, and passes on only some of them when it links.
#[test]
fn autoconf_with_libtool_builds_a_checked_library() -> Result<()> {
    let project = Project::newest()?;
    let configure =
        "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nLT_INIT\nAC_OUTPUT(Makefile)\n";
    let makefile = "lib_LTLIBRARIES = libbug.la\nlibbug_la_SOURCES = main.c\n\
        libbug_la_CFLAGS = -Werror -Dmain=bug\n\
        bin_PROGRAMS = app\napp_SOURCES = caller.c\napp_CFLAGS = -Werror\napp_LDADD = libbug.la\n";
    fs::write(project.path("configure.ac"), configure)?;
    fs::write(project.path("Makefile.am"), makefile)?;
    fs::write(project.path("caller.c"), CALLER)?;
    let script = "{ autoreconf -i; ./configure; make; } >&2; nm -D .libs/app .libs/libbug.so";
    let symbols = build(&project, FROM_FLAGS, script)?;
    ensure!(!symbols.contains("__asan_init"), "AddressSanitizer was linked");
    project.script("a.out", "exec ./app \"$@\"")?;
    project.expect_report()
}

#[test]
fn pkg_config_serves_make_and_cmake_from_a_path_with_a_space() -> Result<()> {
    let project = moved_to("moved prefix")?;
    fs::write(project.path("Makefile"), MAKEFILE)?;
    build(&project, FROM_PKG_CONFIG, "make")?;
    project.expect_report()?;
    let lists = "cmake_minimum_required(VERSION 3.16)
        project(p C)
        find_package(PkgConfig REQUIRED)
        pkg_check_modules(CT REQUIRED IMPORTED_TARGET coretrace)
        add_executable(a.out main.c)
        target_link_libraries(a.out PkgConfig::CT)";
    fs::write(project.path("CMakeLists.txt"), lists)?;
    build(&project, ":", "cmake -B out && cmake --build out && cp out/a.out .")?;
    let Outcome { status, stderr, .. } = project.run_twice()?;
    ensure!(status == ABORTED && stderr.contains("main.c:4:"), "{stderr}");
    Ok(())
}

#[test]
fn ccache_misses_when_an_option_or_the_plugin_changes() -> Result<()> {
    let chooser = layout::PLUGIN_CHOOSER.into();
    let own = layout::plugin(Toolchain::newest().major);
    for (name, flags, plugin) in [
        ("moved", "coretrace flags", &own),
        ("moved prefix", "coretrace flags", &own),
        ("moved", "CC= coretrace flags", &chooser),
    ] {
        let project = moved_to(name)?;
        let hits = |options: &str| -> Result<bool> {
            let script = format!(
                "export CCACHE_DIR=$PWD/ccache; ccache -z >/dev/null
                 ccache $CC $({flags} --cflags {options}) -c main.c; ccache --print-stats"
            );
            let counts = run::succeed(&mut project.shell(&script))?;
            Ok(counts.contains("cache_hit\t1"))
        };
        assert_eq!([hits("")?, hits("")?, hits("--ct-no-stack")?], [false, true, false], "{name}");
        let plugin = project.toolchain.prefix.join(plugin);
        fs::write(&plugin, [fs::read(&plugin)?, vec![0]].concat())?;
        assert_eq!([hits("")?, hits("")?], [false, true], "{name}");
    }
    Ok(())
}
