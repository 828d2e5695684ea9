//! The ways in which a build that was written for AddressSanitizer compiles, links and loads.

use anyhow::{Result, ensure};
use coretrace_e2e::project::HOST;
use coretrace_e2e::terminal::{Terminal, expect_saying};

const CC: &str = "coretrace-cc -Werror -fsanitize=address";

/// `run` must be silent, and must report the overflow once when it is given an argument.
#[track_caller]
fn expect_checked(terminal: &Terminal, build: &str, run: &str) -> Result<()> {
    terminal.succeed_silently(&format!("{build}; {run}"))?;
    let outcome = terminal.outcome(&format!("{run} bug"))?;
    let titles: Vec<_> = outcome.stderr.lines().filter(|line| line.contains("==ERROR: ")).collect();
    let is_exact =
        matches!(titles[..], [title] if title.contains("AddressSanitizer: heap-buffer-overflow"));
    ensure!(outcome.status == 1 && is_exact, "{build}: {}\n{}", outcome.status, outcome.stderr);
    Ok(())
}

#[test]
fn each_kind_of_link_keeps_the_mode() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("hide.map", "{ global: main; local: *; };")?;
    terminal.succeed_silently(&format!("{CC} -c main.c"))?;
    for flags in [
        "-Wl,--gc-sections",
        "-fuse-ld=gold -Wl,--gc-sections",
        "-fuse-ld=lld -Wl,--gc-sections",
        "-shared-libasan -fsanitize=undefined",
        "-Wl,--version-script=hide.map",
    ] {
        let build =
            format!("{CC} main.o {flags}; grep -q __asan_init a.out; grep -q coretrace a.out");
        expect_checked(&terminal, &build, "./a.out")?;
    }
    Ok(())
}

#[test]
fn a_library_brings_the_mode_to_an_unchecked_host() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("host.c", HOST)?;
    terminal.write("hide.map", "{ global: main; local: *; };")?;
    // Such a host keeps the C library's heap, so the first bug is in a global.
    terminal
        .write("global.c", "char row[8]; int main(int count, char **v) { row[7 + count] = 1; }")?;
    let library = "-shared -fPIC -Wl,--no-undefined,--version-script=hide.map -o checked.so";
    terminal.succeed_silently(&format!("{CC} {library} global.c; coretrace-cc host.c"))?;
    expect_saying(&terminal, "./a.out", 1, "global-buffer-overflow");

    terminal.succeed_silently(&format!("{CC} {library} main.c"))?;
    // The prefix has a space, which a list of libraries to preload cannot hold.
    terminal.succeed(r#"ln -s "$(coretrace-cc -print-file-name=libasan.so)" preloaded.so"#)?;
    for host in ["coretrace-cc host.c", &format!("{CC} host.c")] {
        expect_checked(&terminal, host, "LD_PRELOAD=./preloaded.so ./a.out")?;
    }
    Ok(())
}

#[test]
fn leaks_are_found_when_only_the_link_asks() -> Result<()> {
    let terminal = Terminal::newest()?;
    let lose = "#include <stdlib.h>\nint main(void) { for (int i = 0; i < 9; i++) !malloc(7); }";
    terminal.write("lose.c", lose)?;
    terminal.succeed("coretrace-cc -w -c lose.c; coretrace-cc -fsanitize=leak lose.o")?;
    expect_saying(&terminal, "grep -q __lsan_init a.out; ./a.out", 23, "ERROR: LeakSanitizer");
    terminal.succeed_silently("coretrace-cc -Werror -fsanitize=leak main.c; ./a.out bug")
}

#[test]
fn objects_may_use_ubsan_and_coverage_when_the_link_names_only_address() -> Result<()> {
    let terminal = Terminal::newest()?;
    let build = format!("{CC} -fsanitize=undefined,fuzzer-no-link -c main.c; {CC} main.o");
    expect_checked(&terminal, &build, "./a.out")
}

#[test]
fn a_shared_library_may_use_ubsan_when_the_link_names_only_address() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("add.c", "int add(int a, int b) { return a + b; }")?;
    terminal.write("sum.c", "int add(int, int); int main(void) { add(1 << 30, 1 << 30); }")?;
    let build = format!("{CC},undefined -shared -fPIC add.c -o add.so; {CC} sum.c ./add.so");
    terminal.succeed_silently(&build)?;
    expect_saying(&terminal, "UBSAN_OPTIONS=halt_on_error=1 ./a.out", 1, "signed integer overflow");
    Ok(())
}

#[test]
fn an_ignore_list_exempts_what_it_names_and_is_a_dependency() -> Result<()> {
    let terminal = Terminal::newest()?;
    // The release would notice the damage that the exempt write does.
    terminal.succeed("sed -i 's/free(block)//' main.c")?;
    for (way_in, entry) in [("-fsanitize=address", "fun:main"), ("--instrument", "src:*main.c")] {
        terminal.write("skip.txt", entry)?;
        terminal.succeed_silently(&format!(
            "coretrace-cc -Werror {way_in} -fsanitize-ignorelist=skip.txt -MD main.c -o app
             grep -q skip.txt app.d
             coretrace-cc {way_in} -fsanitize-blacklist=skip.txt main.c; CT_LEAKS=off ./a.out bug"
        ))?;
    }
    let undone = format!("{CC} -fsanitize-ignorelist=skip.txt -fno-sanitize-ignorelist main.c");
    expect_checked(&terminal, &undone, "CT_LEAKS=off ./a.out")
}

#[test]
fn a_fuzzer_sees_none_of_our_functions() -> Result<()> {
    let terminal = Terminal::newest()?;
    let assembly = terminal.succeed(&format!("{CC},fuzzer-no-link -S main.c -o -"))?;
    // Each function's table of addresses is in a section group of the function's name.
    let tables = assembly.lines().filter(|line| line.contains("__sancov_pcs,"));
    let functions: Vec<_> = tables.filter_map(|line| line.split(',').nth(3)).collect();
    assert_eq!(functions, ["main"]);
    Ok(())
}

#[test]
fn the_printed_flags_and_the_packages_choose_the_mode() -> Result<()> {
    let terminal = Terminal::newest()?;
    for flags in [
        r#"coretrace flags --quoted --clang "$CT_CLANG" --sanitize=address --cflags --ldflags"#,
        r#"PKG_CONFIG_PATH="$CORETRACE/lib/pkgconfig" pkg-config --cflags --libs coretrace-address"#,
    ] {
        expect_checked(&terminal, &format!(r#"eval "$CT_CLANG main.c $({flags})""#), "./a.out")?;
    }
    let lists = "cmake_minimum_required(VERSION 3.18)\nproject(App C)
        find_package(CoreTrace REQUIRED)\nadd_executable(app main.c)\ncoretrace_instrument(app)";
    terminal.write("CMakeLists.txt", lists)?;
    let build = r#"CC=$CT_CLANG cmake -B out -DCORETRACE_SANITIZE=address >log
        cmake --build out >log"#;
    expect_checked(&terminal, build, "out/app")
}

#[test]
fn the_module_scanner_sees_the_macros_that_the_compiler_will() -> Result<()> {
    let terminal = Terminal::newest()?;
    let source = "#include <stddef.h>
        #if __has_feature(address_sanitizer) && defined(__CORETRACE__)\nimport grid;\n#endif\n";
    terminal.write("user.cpp", source)?;
    for way_in in ["-fsanitize=address", "--instrument"] {
        let needs = terminal.succeed(&format!(
            "coretrace-clang-scan-deps -format=p1689 -- coretrace-cxx {way_in} -std=c++20 \
             -c user.cpp -o user.o"
        ))?;
        ensure!(needs.contains(r#""logical-name": "grid""#), "{needs}");
    }
    Ok(())
}
