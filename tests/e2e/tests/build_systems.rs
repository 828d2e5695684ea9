//! The recipes of docs/guide/build-systems.md, on a program with a static and a shared library.

use anyhow::{Result, ensure};
use coretrace_e2e::terminal::Terminal;

const BY_NAME: &str = "CC='coretrace-cc --instrument' CXX='coretrace-cxx --instrument'";

/// GNU ld does not quote the space in the prefix when it lists a link's inputs, so Ninja would always relink.
const NINJA: &str = "-G Ninja -DCMAKE_LINK_DEPENDS_USE_LINKER=OFF";

fn three_parts() -> Result<Terminal> {
    Terminal::with_sources("three_parts")
}

fn expect_each_bug(terminal: &Terminal, program: &str) -> Result<()> {
    terminal.succeed_silently(program)?;
    for (part, kind, site) in [
        ("program", "heap-buffer-overflow", "program.c:11"),
        ("static", "global-buffer-overflow", "static.c:4"),
        ("shared", "heap-buffer-overflow", "shared.cpp:8"),
    ] {
        terminal.expect_report(&format!("{program} {part}"), kind, site)?;
    }
    Ok(())
}

#[test]
fn make() -> Result<()> {
    let terminal = three_parts()?;
    terminal.succeed(
        r#"make -f plain.mk CFLAGS='-O2 -Werror' CC="'$CORETRACE/bin/coretrace-cc' --instrument" \
                CXX="'$CORETRACE/bin/coretrace-cxx' --instrument""#,
    )?;
    expect_each_bug(&terminal, "./program")
}

#[test]
fn make_through_ccache() -> Result<()> {
    let terminal = three_parts()?;
    let build = r#"export CCACHE_DIR="$PWD/cache"; rm -f ./*.o; ccache --zero-stats
        make -f plain.mk CC='ccache coretrace-cc --instrument' CXX='ccache coretrace-cxx --instrument'
        ccache --print-stats"#;
    ensure!(terminal.succeed(build)?.contains("\ncache_miss\t3\n"));
    ensure!(terminal.succeed(build)?.contains("\npreprocessed_cache_hit\t3\n"));
    expect_each_bug(&terminal, "./program")
}

#[test]
fn autoconf_with_libtool() -> Result<()> {
    let terminal = three_parts()?;
    terminal.succeed("autoreconf --install")?;
    let configure = |folder: &str, settings: &str| {
        let configure = format!(r#"../configure --prefix="$PWD/installed" {settings}"#);
        terminal.succeed(&format!("mkdir {folder}; cd {folder}; {configure}"))?;
        terminal.read(&format!("{folder}/config.h"))
    };
    let plain_answers = configure("plain", "CC=coretrace-cc CXX=coretrace-cxx")?;

    assert_eq!(configure("checked", BY_NAME)?, plain_answers);
    let log = terminal.succeed("make -C checked install LDFLAGS=-Wl,-z,defs")?;
    ensure!(log.contains("-shared -nostdlib"), "libtool has changed its ways:\n{log}");
    expect_each_bug(&terminal, "checked/program")?;
    expect_each_bug(&terminal, "checked/installed/bin/program")?;

    // libtool drops the flag from the library's link, which then relies on the program's runtime.
    let in_flags = "CC=coretrace-cc CXX=coretrace-cxx CFLAGS=--instrument CXXFLAGS=--instrument";
    assert_eq!(configure("dropped", in_flags)?, plain_answers);
    terminal.succeed("make -C dropped")?;
    expect_each_bug(&terminal, "dropped/program")
}

#[test]
fn cmake_with_the_flag_in_the_compilers_name() -> Result<()> {
    let terminal = three_parts()?;
    terminal.succeed(&format!(
        "{BY_NAME} cmake -B build -DCMAKE_BUILD_TYPE=Release
         cmake --build build
         cmake --install build --prefix installed"
    ))?;
    expect_each_bug(&terminal, "build/program")?;
    expect_each_bug(&terminal, "installed/bin/program")?;
    let needed = terminal.succeed("ldd installed/lib/libshared.so")?;
    ensure!(needed.contains("moved prefix/lib/libcoretrace_rt.so"), "{needed}");
    Ok(())
}

#[test]
fn cmake_with_the_flag_among_the_flags() -> Result<()> {
    let terminal = three_parts()?;
    terminal.succeed(&format!(
        r#"cmake -B build {NINJA} -DCMAKE_C_FLAGS=--instrument -DCMAKE_CXX_FLAGS=--instrument \
                 -DCMAKE_C_COMPILER="$CORETRACE/bin/coretrace-cc" \
                 -DCMAKE_CXX_COMPILER="$CORETRACE/bin/coretrace-cxx"
           ninja -C build"#
    ))?;
    ensure!(terminal.succeed("ninja -C build")?.contains("no work to do"));
    expect_each_bug(&terminal, "build/program")
}

#[test]
fn cmake_with_link_time_optimization_and_a_launcher() -> Result<()> {
    let terminal = three_parts()?;
    terminal.succeed(&format!(
        r#"export {BY_NAME} CCACHE_DIR="$PWD/cache"
           for language in C CXX; do
               set -- "$@" -DCMAKE_$language"_COMPILER_LAUNCHER=ccache"
           done
           cmake -B build {NINJA} -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON "$@"
           ninja -C build"#
    ))?;
    ensure!(terminal.succeed("ninja -C build")?.contains("no work to do"));
    expect_each_bug(&terminal, "build/program")
}

#[test]
fn meson() -> Result<()> {
    let terminal = three_parts()?;
    terminal.succeed(
        r#"CC="'$CORETRACE/bin/coretrace-cc' --instrument" \
           CXX="'$CORETRACE/bin/coretrace-cxx' --instrument" meson setup build
           meson compile -C build"#,
    )?;
    expect_each_bug(&terminal, "build/program")
}

#[test]
fn cargo_with_the_cc_crate() -> Result<()> {
    let terminal = three_parts()?;
    // Offline, because building the plugin has fetched `cc` already.
    terminal.succeed(&format!(
        "export {BY_NAME} RUSTFLAGS='-Clinker=coretrace-cc -Clink-arg=--instrument'
         for package in shared program; do
             cargo build --offline --target x86_64-unknown-linux-gnu --target-dir target -p $package
         done"
    ))?;
    expect_each_bug(&terminal, "target/x86_64-unknown-linux-gnu/debug/program")
}
