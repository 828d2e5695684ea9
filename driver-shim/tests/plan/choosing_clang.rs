use std::fs;

use coretrace_abi::layout;
use coretrace_driver_shim::Driver;

use crate::installation::Installation;

#[test]
fn the_newest_clang_with_a_plugin_serves_every_command() {
    let installation = Installation::new();
    installation.add_clang("path/clang", 22);
    installation.add_clang("path/clang-22", 22);
    installation.add_clang("path/clang-16", 16);
    installation.write(layout::plugin(16), "");
    for command in ["a.c", "--instrument a.c"] {
        let chosen = installation.invocation(Driver::C, command).clang;
        assert_eq!(chosen, installation.path("path/clang-19"));
    }
}

#[test]
fn links_to_the_shim_and_to_launchers_are_skipped() {
    let mut installation = Installation::new();
    let copy = installation.add_program("copy/clang-19");
    installation.link("shim/clang-19", &installation.add_program("bin/coretrace-cxx"));
    installation.link("cache/clang-19", &installation.add_program("bin/ccache"));
    let dirs = ["copy", "shim", "cache", "path"].map(|dir| installation.path(dir));
    installation.environment.search_path = Some(std::env::join_paths(dirs).unwrap());
    installation.environment.own_path = Some(copy);
    assert_eq!(installation.invocation(Driver::C, "a.c").clang, installation.path("path/clang-19"));
}

#[test]
fn the_plugin_follows_the_chosen_clang() {
    let mut installation = Installation::new();
    installation.write(layout::plugin(17), "");
    for clang in ["mine".into(), installation.add_clang("path/mine", 17)] {
        installation.environment.clang = Some(clang);
        assert!(installation.rewrite(Driver::C, "--instrument a.c").contains("/llvm-17/"));
    }
}

#[test]
fn the_command_decides_the_mode_whatever_clang_is_called() {
    let mut installation = Installation::new();
    installation.environment.clang = Some(installation.add_clang("path/clang++-19", 19));
    assert_eq!(installation.rewrite(Driver::C, "a.c"), "--driver-mode=gcc a.c");
    assert_eq!(installation.rewrite(Driver::Cxx, "a.c"), "a.c");
}

#[test]
fn a_clang_without_a_plugin_builds_plainly_but_cannot_instrument() {
    let mut installation = Installation::new();
    installation.environment.clang = Some(installation.add_clang("path/clang-17", 17));
    assert_eq!(installation.rewrite(Driver::C, "a.c"), "a.c");
    assert_eq!(
        installation.error("--instrument a.c"),
        "'ROOT/path/clang-17' is clang 17, but 'ROOT/lib/coretrace' holds plugins only for LLVM 19; \
         set CT_CLANG to a clang 19, or install the headers of LLVM 17 and run 'make install'"
    );
}

#[test]
fn with_no_plugin_at_all_plain_clang_is_used() {
    let installation = Installation::new();
    fs::remove_file(installation.path(layout::plugin(19))).unwrap();
    let clang = installation.add_clang("path/clang", 14);
    assert_eq!(installation.invocation(Driver::C, "a.c").clang, clang);
    assert!(
        installation.error("--instrument a.c").contains("holds no plugin; install an LLVM from")
    );
}

#[test]
fn a_bad_choice_is_explained() {
    let mut installation = Installation::new();
    installation.add_program("path/coretrace-cc");
    installation.add_program("path/gcc");
    for (name, complaint) in [
        ("absent", "CT_CLANG is 'absent', which is not a program"),
        ("coretrace-cc", "leads back to CoreTrace's shim"),
        ("gcc", "names no clang version"),
    ] {
        installation.environment.clang = Some(name.into());
        let message = installation.error("--instrument a.c");
        assert!(message.contains(complaint), "{message}");
    }
}
