//! Linkers, kinds of product and C++ libraries.

use anyhow::{Context, Result, ensure};
use coretrace_abi::target::HOST;
use coretrace_e2e::project::Project;
use coretrace_e2e::terminal::Terminal;
use coretrace_e2e::toolchain::Toolchain;

const LINKERS: [&str; 2] = ["-fuse-ld=bfd", "-fuse-ld=lld"];

/// Overflows on line 12, after the C++ library and the runtime have each thrown an exception.
const CXX_PROGRAM: &str = "#include <new>
#include <stdexcept>
#include <string>
#include <vector>
char *volatile kept;
int main(int count, char **) {
    int caught = 0;
    try { std::string(40, 'x').at(40) = 0; } catch (const std::out_of_range &) { caught++; }
    try { kept = new char[1ul << 60]; } catch (const std::bad_alloc &) { caught++; }
    std::vector<char> bytes(8);
    kept = bytes.data();
    bytes[6 + count] = 1;
    return caught - 2;
}
";

fn check(terminal: &Terminal, build: &str, site: &str) -> Result<()> {
    terminal.succeed_silently(&format!("rm -f a.out\n{build}\n./a.out"))?;
    let report = terminal.expect_report("./a.out bug", "heap-buffer-overflow", site);
    report.with_context(|| build.to_owned())
}

#[test]
fn each_linker_makes_each_kind_of_executable() -> Result<()> {
    let terminal = Terminal::newest()?;
    for linker in LINKERS {
        for (flags, kind) in [
            ("", "DYN"),
            ("-no-pie", "EXEC"),
            ("-fno-pie -no-pie", "EXEC"),
            ("-static", "EXEC"),
            ("-static-pie", "DYN"),
            ("-g -gsplit-dwarf", "DYN"),
        ] {
            let build = format!("coretrace-cc --instrument -Werror -O2 {linker} {flags} main.c");
            check(&terminal, &build, "main.c:4")?;
            let headers = terminal.succeed("readelf --program-headers a.out")?;
            let is_static = !headers.contains("INTERP");
            let is_as_asked = headers.contains(kind) && is_static == flags.contains("-static");
            ensure!(is_as_asked, "{build}:\n{headers}");
        }
    }
    Ok(())
}

#[test]
fn each_linker_makes_a_shared_library_with_nothing_undefined() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("hidden.map", "{ global: main; local: *; };")?;
    for linker in LINKERS {
        for flags in ["", "-flto", "-Wl,--as-needed,-Bsymbolic,--version-script=hidden.map"] {
            let cc = format!("coretrace-cc --instrument -Werror -O2 {linker}");
            let build = format!("{cc} {flags} -shared -fPIC -z defs main.c -o x.so; {cc} ./x.so");
            check(&terminal, &build, "main.c:4")?;
        }
    }
    Ok(())
}

#[test]
fn link_time_optimization_keeps_one_check_for_an_access() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("put.c", "void put(char *at) {\n    *at = 1;\n}\n")?;
    terminal.write(
        "user.c",
        "#include <stdlib.h>
         void put(char *);
         int main(int count, char **_) { char *b = malloc(8); put(b + 6 + (count & 3)); free(b); }",
    )?;
    let loaded_again = r#"-fuse-ld=lld "-Wl,--load-pass-plugin=$PLUGIN""#;
    for linker in LINKERS.into_iter().chain([loaded_again]) {
        for mode in ["-flto", "-flto=thin"] {
            let cc = format!("coretrace-cc --instrument -Werror -O2 {mode}");
            let build = format!("{cc} -c put.c user.c; {cc} {linker} put.o user.o");
            check(&terminal, &build, "put.c:2")?;
            let code = terminal.succeed("objdump --disassemble=main a.out")?;
            let is_inlined = !code.contains("<put>");
            let shadow_reads = code.matches(&format!("{:#x}", HOST.shadow_offset)).count();
            ensure!(is_inlined && shadow_reads == 1, "{build}{code}");
        }
    }
    Ok(())
}

#[test]
fn each_cxx_library_links_dynamically_and_statically() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("main.cpp", CXX_PROGRAM)?;
    for library in ["libstdc++", "libc++"] {
        let cxx = format!("coretrace-cxx --instrument -Werror -O1 -stdlib={library}");
        terminal.succeed_silently(&format!("{cxx} -c main.cpp"))?;
        for linker in LINKERS {
            for flags in ["-static", "-static-libstdc++", ""] {
                check(&terminal, &format!("{cxx} {linker} {flags} main.o"), "main.cpp:12")?;
            }
            ensure!(terminal.succeed("ldd a.out")?.contains(&format!("{library}.so")));
        }
    }
    Ok(())
}

#[test]
fn the_c_shim_links_cxx_objects_and_archives() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("main.cpp", CXX_PROGRAM)?;
    terminal.succeed_silently(
        "coretrace-cxx --instrument -c main.cpp -o cxx.o; coretrace-cc --instrument -c main.c
         coretrace-cxx --instrument -O1 -flto -c main.cpp -o bitcode.o
         mkdir lib; ar rcs lib/libfat.a cxx.o; ar rcsT lib/libthin.a cxx.o",
    )?;
    for inputs in
        ["cxx.o", "-static cxx.o", "lib/libfat.a", "-Llib -lthin", "-flto -fuse-ld=lld bitcode.o"]
    {
        check(&terminal, &format!("coretrace-cc --instrument -Werror {inputs}"), "main.cpp:12")?;
    }
    for linker in LINKERS {
        check(
            &terminal,
            &format!("coretrace-cc --instrument {linker} main.o -Llib -lfat"),
            "main.c:4",
        )?;
        let libraries = terminal.succeed("readelf --dynamic a.out")?;
        ensure!(!libraries.contains("libstdc++"), "an unused member brought it in:\n{libraries}");
    }
    Ok(())
}

#[test]
fn an_executable_that_hides_its_symbols_still_serves_the_c_library() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.succeed(
        r#"sed -i 's/malloc(8)/realpath("\/usr\/bin", 0)/; s/6 + count/7 + count/' main.c
           echo '{ local: *; };' > none.map"#,
    )?;
    for linker in LINKERS {
        for flag in ["-Wl,--exclude-libs,ALL", "-Wl,--version-script=none.map"] {
            check(
                &terminal,
                &format!("coretrace-cc --instrument {linker} {flag} main.c"),
                "main.c:4",
            )?;
        }
    }
    Ok(())
}

#[test]
fn lld_links_with_and_without_link_time_optimization() -> Result<()> {
    for toolchain in Toolchain::all() {
        let project = Project::new(toolchain)?;
        for flags in ["-Wl,--gc-sections,--icf=all", "-static", "-flto", "-flto=thin"] {
            project.shim(&format!("--instrument -O2 -fuse-ld=lld {flags} main.c"))?;
            project.expect_report().map_err(|error| error.context(flags))?;
        }
    }
    Ok(())
}
