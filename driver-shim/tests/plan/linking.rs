use coretrace_driver_shim::Driver;

use crate::installation::{Installation, cc, cxx};

fn for_linker(rewritten: &str) -> String {
    let words: Vec<_> = rewritten.split(' ').collect();
    let pairs = words.windows(2).filter(|pair| pair[0] == "-Xlinker");
    pairs.map(|pair| pair[1]).collect::<Vec<_>>().join(" ")
}

#[test]
fn an_executable_gets_the_whole_archive_last() {
    let rewritten = cc("--instrument a.o -lmine");
    assert!(rewritten.starts_with("a.o -lmine --start-no-unused-arguments -Xlinker"));
    assert_eq!(
        for_linker(&rewritten),
        "--push-state --whole-archive ROOT/lib/libcoretrace_rt.a --no-whole-archive \
         --as-needed -lpthread -ldl --pop-state \
         --dynamic-list=ROOT/lib/libcoretrace_rt.exports -soname libcoretrace_rt.so"
    );
}

#[test]
fn a_static_executable_exports_nothing() {
    for flag in ["-static", "--static", "-static-pie"] {
        assert!(for_linker(&cc(&format!("--instrument a.o {flag}"))).ends_with("--pop-state"));
    }
}

#[test]
fn the_runtime_brings_its_libraries_when_clang_does_not() {
    assert!(for_linker(&cc("--instrument a.o -nodefaultlibs")).contains("-lgcc_s -lc"));
    assert!(for_linker(&cc("--instrument a.o -nostdlib -static")).contains("-lgcc_eh -lc"));
}

#[test]
fn a_static_cxx_library_gives_up_what_the_runtime_needs() {
    let pulls = |rewritten: String| {
        for_linker(&rewritten).ends_with("-u _ZSt17__throw_bad_allocv -u _ZSt15get_new_handlerv")
    };
    for flag in ["-static", "-static-pie", "-static-libstdc++"] {
        assert!(pulls(cxx(&format!("--instrument a.o {flag}"))), "{flag}");
        assert!(pulls(cc(&format!("--instrument a.cpp {flag}"))), "{flag}");
        assert!(!pulls(cc(&format!("--instrument a.c {flag}"))), "{flag}");
    }
    assert!(pulls(cc("--instrument a.o -static -lstdc++")));
    assert!(!pulls(cxx("--instrument a.o")));
}

#[test]
fn a_shared_library_gets_the_shared_runtime() {
    for flag in ["-shared", "--shared", "-Wl,-z,defs,-shared"] {
        assert_eq!(
            for_linker(&cc(&format!("--instrument a.o {flag}"))),
            "--push-state --no-as-needed -Bdynamic ROOT/lib/libcoretrace_rt.so --pop-state \
             -rpath ROOT/lib"
        );
    }
}

#[test]
fn the_shared_runtime_precedes_standard_libraries_that_the_user_names() {
    for library in ["-lc", "-lstdc++", "-l c++"] {
        assert!(cc(&format!("--instrument -shared a.o {library}")).ends_with(library));
    }
}

#[test]
fn commands_that_make_no_program_get_no_runtime() {
    for command in [
        "-c a.c",
        "-S a.c",
        "-E a.c",
        "-M a.c",
        "-MM a.c",
        "-fsyntax-only a.c",
        "--driver-mode=cpp a.c",
        "-r a.o",
        "-Wl,-r a.o",
        "a.h -o a.pch",
        "-x c++-header a.txt",
    ] {
        assert_eq!(for_linker(&cc(&format!("--instrument {command}"))), "", "{command}");
    }
    for command in ["-MD a.c", "-Wl,-E a.c", "-lmain", "-x c -", "a.h a.c"] {
        assert!(cc(&format!("--instrument {command}")).contains("libcoretrace_rt.a"), "{command}");
    }
}

#[test]
fn the_runtime_folder_can_be_overridden_and_must_hold_the_runtime() {
    let mut installation = Installation::new();
    installation.environment.runtime_dir = Some(installation.path("other"));
    installation.write("other/libcoretrace_rt.so", "");
    let rewritten = installation.rewrite(Driver::C, "--instrument -shared a.o");
    assert!(for_linker(&rewritten).ends_with("-rpath ROOT/other"));
    let message = installation.error("--instrument a.o");
    assert!(message.starts_with("the runtime file 'ROOT/other/libcoretrace_rt.a' is missing"));
}

#[test]
fn cxx_sources_link_as_cxx_and_c_files_stay_c() {
    assert_eq!(cc("a.c b.cpp c.c"), "--driver-mode=g++ -x c a.c -x none b.cpp -x c c.c");
    assert_eq!(cc("-x c++ a.c"), "--driver-mode=g++ -x c++ a.c");
    assert_eq!(cxx("a.c b.cpp"), "--driver-mode=g++ a.c b.cpp");
    for command in ["-c a.c b.cpp", "-x c a.cpp", "a.c -include b.cpp", "-r b.cpp"] {
        assert_eq!(cc(command), command);
    }
}

#[test]
fn only_objects_and_archives_with_cxx_link_as_cxx() {
    let installation = Installation::new();
    installation.write("c.o", "\0malloc\0__cxa_atexit\0");
    for name in ["cxx.o", "liba.a", "libboth.a", "libboth.so", "libboth.so.1"] {
        installation.write(name, "\0_ZSt4cout\0");
    }
    let is_cxx = |inputs| installation.rewrite(Driver::C, inputs).contains("--driver-mode=g++");
    for inputs in [
        "ROOT/c.o ROOT/cxx.o",
        "-shared -Wl,--whole-archive,ROOT/liba.a",
        "-L ROOT -la",
        "-LROOT -l:libboth.a",
        "-LROOT -Wl,-Bstatic -lboth",
    ] {
        assert!(is_cxx(inputs), "{inputs}");
    }
    for inputs in [
        "ROOT/c.o missing.o",
        "ROOT/libboth.so.1",
        "-LROOT -lboth",
        "ROOT/cxx.o -lc++",
        "ROOT/cxx.o -nostdlib",
        "ROOT/cxx.o -r",
    ] {
        assert!(!is_cxx(inputs), "{inputs}");
    }
}
