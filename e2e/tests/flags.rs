//! `coretrace flags` and pkg-config, under the tools that read their output.

use std::fs;
use std::os::unix::fs::symlink;

use anyhow::{Context, Result, ensure};
use coretrace_abi::layout;
use coretrace_e2e::project::{PROGRAM, Project};
use coretrace_e2e::run::{self, Outcome};
use coretrace_e2e::toolchain::Toolchain;

const FROM_FLAGS: &str =
    r#"CFLAGS=$(coretrace flags --cflags); LDFLAGS=$(coretrace flags --ldflags)"#;
const FROM_PKG_CONFIG: &str =
    r#"CFLAGS=$(pkg-config --cflags coretrace); LDFLAGS=$(pkg-config --libs coretrace)"#;

const CALLER: &str = "int bug(int, char **);\nint main(int n, char **v) { return bug(n, v); }\n";

/// Exits with 0 only if a failed `new` throws.
const THROWER: &str = "int main() {
    try { char *volatile block = new char[1ul << 60]; (void)block; } catch (...) { return 0; }
    return 1;
}";

const MAKEFILE: &str = "a.out: main.o\n\t$(CC) $(LDFLAGS) main.o -o $@\n";

fn moved_to(name: &str) -> Result<Project> {
    let mut project = Project::newest()?;
    project.move_prefix(name)?;
    Ok(project)
}

/// Runs `script` with the flags that `source` sets exported.
fn build(project: &Project, source: &str, script: &str) -> Result<String> {
    run::succeed(&mut project.shell(&format!("{source}; export CFLAGS LDFLAGS; {script}")))
}

fn refusal(project: &Project, script: &str) -> Result<String> {
    let Outcome { status, stdout, stderr } = run::outcome(&mut project.shell(script))?;
    ensure!(status != 0 && stdout.is_empty(), "{script} gave {status}:\n{stdout}");
    Ok(stderr)
}

fn builds_every_product(project: &Project, source: &str) -> Result<()> {
    fs::write(project.path("caller.c"), CALLER)?;
    let compile = "$CC -Werror -O2 $CFLAGS -c main.c caller.c
        $CC -Werror $CFLAGS -fPIC -Dmain=bug -c main.c -o bug.o
        ar rc libbug.a bug.o
        $CC -Werror $CFLAGS $LDFLAGS -shared -Wl,-z,defs bug.o -o bug.so";
    build(project, source, compile)?;
    for link in [
        "$LDFLAGS -Wl,--as-needed main.o",
        "-Wl,--as-needed main.o $LDFLAGS",
        "$LDFLAGS -static main.o",
        "-static main.o $LDFLAGS",
        "$LDFLAGS caller.o libbug.a",
        "$LDFLAGS caller.o ./bug.so",
    ] {
        build(project, source, &format!("$CC -Werror $CFLAGS {link}"))?;
        project.expect_report().context(link)?;
    }
    Ok(())
}

#[test]
fn one_set_of_flags_builds_every_product_with_every_clang() -> Result<()> {
    for toolchain in Toolchain::all() {
        builds_every_product(&Project::new(toolchain)?, FROM_FLAGS)?;
    }
    Ok(())
}

#[test]
fn pkg_config_builds_every_product_after_a_move() -> Result<()> {
    builds_every_product(&moved_to("moved")?, FROM_PKG_CONFIG)
}

#[test]
fn flags_that_name_no_clang_suit_every_clang() -> Result<()> {
    for toolchain in Toolchain::all() {
        let project = Project::new(toolchain)?;
        for source in ["CFLAGS=$(CC= coretrace flags --cflags --ldflags)", FROM_PKG_CONFIG] {
            build(&project, source, "$CC -Werror $CFLAGS main.c $LDFLAGS")?;
            project.expect_report().context(source)?;
        }
    }
    Ok(())
}

#[test]
fn cxx_is_checked_and_still_throws_when_memory_runs_out() -> Result<()> {
    let project = Project::newest()?;
    fs::write(project.path("main.c"), PROGRAM.replace("malloc(8)", "(char *)malloc(8)"))?;
    fs::write(project.path("thrower.cpp"), THROWER)?;
    for link in ["", "-static", "-static-libstdc++", "-static -fuse-ld=lld"] {
        let script = format!(
            "$CXX -Werror $CFLAGS $LDFLAGS {link} thrower.cpp && ./a.out || exit
             $CXX -Werror $CFLAGS $LDFLAGS {link} -x c++ main.c"
        );
        build(&project, FROM_FLAGS, &script)?;
        project.expect_report().context(link)?;
    }
    Ok(())
}

#[test]
fn the_builds_own_flags_keep_their_effect() -> Result<()> {
    let project = Project::newest()?;
    for (own, sign) in [
        ("-g", "DILocalVariable"),
        ("-fPIC", "PIC Level"),
        ("-pg", "mcount"),
        ("-finstrument-functions", "@__cyg_profile_func_enter("),
    ] {
        for flags in [format!("{own} $CFLAGS"), format!("$CFLAGS {own}")] {
            let ir =
                build(&project, FROM_FLAGS, &format!("$CC {flags} -S -emit-llvm main.c -o -"))?;
            ensure!(ir.contains(sign) && ir.contains("__coretrace_check"), "{flags}");
            ensure!(own != "-fPIC" || !ir.contains("PIE Level"), "{flags}");
        }
    }
    let other_modes = "$CC -Werror $CFLAGS -E main.c; $CC -Werror $CFLAGS -MM main.c
        echo nop >x.s; $CC -Werror $CFLAGS -c x.s
        echo '#include <coretrace.h>' | $CC -Werror $CFLAGS -fsyntax-only -xc -";
    build(&project, FROM_FLAGS, other_modes).map(drop)
}

#[test]
fn a_static_pie_works_when_it_is_announced() -> Result<()> {
    let project = Project::newest()?;
    let script = "$CC -static-pie $(coretrace flags --cflags --ldflags -- -static-pie) main.c";
    run::succeed(&mut project.shell(script))?;
    project.expect_report()
}

#[test]
fn options_reach_the_program_and_the_last_one_wins() -> Result<()> {
    let project = Project::newest()?;
    let with = |options| {
        let script = format!("$CC $(coretrace flags {options} --cflags --ldflags) main.c");
        run::succeed(&mut project.shell(&script))
    };
    with("--ct-bounds --ct-no-bounds")?;
    ensure!(!project.run_twice()?.stderr.contains("access=main.c:4:"), "the access was checked");
    with("--instrument --ct-modules=alloc --ct-bounds --ct-leaks=off")?;
    project.expect_report()
}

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
        ensure!(status == 134 && stderr.contains("main.c:4:"), "{script}:\n{stderr}");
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
    ensure!(status == 134 && stderr.contains("main.c:4:"), "{stderr}");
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

#[test]
fn the_clang_comes_from_the_flag_then_cc_then_ct_clang() -> Result<()> {
    let project = Project::newest()?;
    let own = layout::plugin(project.toolchain.major).display().to_string();
    for script in [
        "REAL=$CC; CC=false CT_CLANG=false coretrace flags --cflags --clang $REAL",
        "CT_CLANG=false coretrace flags --cflags",
        "CT_CLANG=$CC CC=false coretrace flags --cflags",
        "CC=\"ccache $CC -m64\" coretrace flags --cflags",
    ] {
        ensure!(run::succeed(&mut project.shell(script))?.contains(&own), "{script}");
    }
    Ok(())
}

#[test]
fn what_cannot_work_is_refused_with_a_fix() -> Result<()> {
    let project = moved_to("moved")?;
    project.script("old-clang", "echo clang version 11.0.1")?;
    for (script, parts) in [
        ("CC=gcc coretrace flags --cflags", ["CC is 'gcc', which is not a clang", "build with '/"]),
        ("coretrace flags --cflags --clang nowhere", ["--clang is 'nowhere'", "build with '/"]),
        ("CC=./old-clang coretrace flags --cflags", ["no plugin for clang 11", "give that as CC"]),
        ("coretrace flags", ["--cflags", "--ldflags"]),
        ("coretrace flags --cflags --ct-no-stak", ["--ct-no-stak", "--ct-no-stack"]),
        ("coretrace flags --cflags --ct-modules=aloc", ["'aloc'", "'alloc'"]),
        ("coretrace flags --cflags -- -fsanitize=thread", ["=thread", "remove one"]),
        ("CT_RUNTIME_LIB_DIR=. coretrace flags --ldflags", ["is missing", "make install"]),
    ] {
        let message = refusal(&project, script)?;
        ensure!(parts.iter().all(|part| message.contains(part)), "{script}:\n{message}");
    }
    symlink("old-clang", project.path("clang"))?;
    let mut guess = project.shell("CC= PATH=$PWD:$PATH coretrace flags --cflags");
    let Outcome { status, stderr, .. } = run::outcome(&mut guess)?;
    ensure!(status == 0 && stderr.contains("'clang' is clang 11"), "{stderr}");
    Ok(())
}

#[test]
fn a_library_installed_beside_the_runtime_does_not_hide_the_builds_own() -> Result<()> {
    for source in [FROM_FLAGS, FROM_PKG_CONFIG] {
        let project = moved_to("moved")?;
        fs::write(project.path("caller.c"), CALLER)?;
        let script = "echo 'int bug(void) { return 0; }' | $CC -shared -xc - -o moved/lib/libbug.so
            $CC $CFLAGS $LDFLAGS -shared -fPIC -Dmain=bug main.c -o libbug.so
            $CC $CFLAGS $LDFLAGS caller.c -L. -lbug -Wl,-rpath,$PWD";
        build(&project, source, script)?;
        project.expect_report().context(source)?;
    }
    Ok(())
}

#[test]
fn a_rival_sanitizer_that_the_flags_could_not_see_is_named_at_start_up() -> Result<()> {
    let project = Project::newest()?;
    for sanitizer in ["address", "thread", "memory"] {
        build(
            &project,
            FROM_FLAGS,
            &format!("$CC $CFLAGS -c main.c; $CC main.o $LDFLAGS -fsanitize={sanitizer}"),
        )?;
        let message = refusal(&project, "./a.out")?;
        ensure!(
            message.contains(&format!("-fsanitize={sanitizer} cannot be combined")),
            "{message}"
        );
    }
    Ok(())
}

#[test]
fn flags_that_are_given_twice_still_check() -> Result<()> {
    for toolchain in Toolchain::all() {
        let project = Project::new(toolchain)?;
        for compiler in ["$CC $CFLAGS", "$CC -O2 $CFLAGS", "CT_CLANG=$CC coretrace-cc --instrument"]
        {
            build(&project, FROM_FLAGS, &format!("{compiler} $CFLAGS $LDFLAGS main.c"))?;
            project.expect_report().context(compiler)?;
        }
    }
    Ok(())
}
