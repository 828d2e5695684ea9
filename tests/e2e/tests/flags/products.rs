//! One set of flags serves every language, clang and kind of product.

use std::fs;

use anyhow::{Context, Result, ensure};
use coretrace_e2e::project::{PROGRAM, Project};
use coretrace_e2e::run;
use coretrace_e2e::toolchain::Toolchain;

use crate::project::{CALLER, FROM_FLAGS, FROM_PKG_CONFIG, build, moved_to};

/// Exits with 0 only if a failed `new` throws.
const THROWER: &str = "int main() {
    try { char *volatile block = new char[1ul << 60]; (void)block; } catch (...) { return 0; }
    return 1;
}";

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
fn frame_pointers_are_kept_unless_the_build_omits_them() -> Result<()> {
    let project = Project::newest()?;
    for source in [FROM_FLAGS, FROM_PKG_CONFIG] {
        for flags in ["$CFLAGS", "-fomit-frame-pointer $CFLAGS", "$CFLAGS -fomit-frame-pointer"] {
            let ir =
                build(&project, source, &format!("$CC -O2 {flags} -S -emit-llvm main.c -o -"))?;
            ensure!(ir.contains(r#""frame-pointer"="all""#) == (flags == "$CFLAGS"), "{flags}");
            build(&project, source, &format!("$CC -O2 {flags} main.c $LDFLAGS"))?;
            project.expect_report().context(flags)?;
        }
    }
    Ok(())
}

#[test]
fn a_static_pie_works_when_it_is_announced() -> Result<()> {
    let project = Project::newest()?;
    let script = "$CC -static-pie $(coretrace flags --cflags --ldflags -- -static-pie) main.c";
    run::succeed(&mut project.shell(script))?;
    project.expect_report()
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
