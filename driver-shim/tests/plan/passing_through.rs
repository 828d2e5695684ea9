use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use coretrace_driver_shim::{Action, Driver, plan};

use crate::installation::{Installation, cc, cxx};

#[test]
fn without_instrument_the_command_is_unchanged() {
    for command in
        ["-O2 -g0 a.c -o a -lm", "-fsanitize=thread a.c", "-Xclang --ct-x -o --instrument"]
    {
        assert_eq!(cc(command), command);
    }
}

#[test]
fn arguments_may_be_empty_or_not_unicode() {
    let arguments = [&b"\xff.c"[..], b"-D\xfe", b""].map(|bytes| OsString::from_vec(bytes.into()));
    let installation = Installation::new();
    let action = plan(Driver::C, arguments.clone(), &installation.environment);
    assert!(matches!(action, Ok(Action::Run(invocation)) if invocation.arguments == arguments));
}

#[test]
fn a_command_with_no_input_gets_nothing() {
    for command in ["-v", "--version", "-print-search-dirs", "-dumpmachine", "-v -target x -I y"] {
        assert_eq!(cc(&format!("--instrument {command}")), command);
    }
}

#[test]
fn a_flag_without_its_value_is_left_for_clang_to_report() {
    assert_eq!(cc("--instrument a.c -o"), "a.c -o");
}

#[test]
fn inner_tools_stay_first() {
    assert_eq!(cxx("-cc1 -emit-obj a.c"), "-cc1 -emit-obj a.c");
}

#[test]
fn output_and_language_may_have_an_equals_sign() {
    assert_eq!(cc("-c -x=c a.txt -o=a.o"), "-c -x c a.txt -o a.o");
}

#[test]
fn everything_after_two_dashes_is_a_file() {
    assert_eq!(cc("-c -- a.c --instrument -"), "-c a.c ./--instrument -");
}

#[test]
fn the_resource_folder_comes_first_so_that_a_flag_overrides_it() {
    let mut installation = Installation::new();
    installation.environment.resource_dir = Some("/r".into());
    assert_eq!(
        installation.rewrite(Driver::C, "a.c"),
        "--start-no-unused-arguments -resource-dir /r --end-no-unused-arguments a.c"
    );
}

#[test]
fn a_response_file_is_read_but_passed_by_name() {
    let installation = Installation::new();
    installation.write("flags", "-shared a.o");
    let rewritten = installation.rewrite(Driver::C, "--instrument @ROOT/flags");
    assert!(rewritten.starts_with("@ROOT/flags ") && rewritten.contains("-rpath"), "{rewritten}");
}

#[test]
fn a_response_file_with_our_flags_is_spelt_out() {
    let installation = Installation::new();
    let inner = installation.write("inner", "--instrument -O2");
    installation.write("outer", &format!("-c '@{}' a.c", inner.display()));
    let rewritten = installation.rewrite(Driver::C, "@ROOT/outer");
    assert!(rewritten.starts_with("-c -O2 a.c --start-no-unused-arguments -fpass-plugin"));
}

#[test]
fn missing_and_circular_response_files_are_left_for_clang_to_report() {
    let installation = Installation::new();
    installation.write("loop", &format!("-O2 '@{}'", installation.path("loop").display()));
    let command = "@ROOT/loop @ROOT/missing";
    assert_eq!(installation.rewrite(Driver::C, command), command);
}
