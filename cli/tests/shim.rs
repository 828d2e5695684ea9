//! The shim's binaries with a real clang. Nothing here needs the plugin or the runtime to be built.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Output};

use coretrace_abi::layout;
use tempfile::TempDir;

/// A prefix whose plugins and runtime are empty files, which is enough for `-###`.
struct Prefix(TempDir);

impl Prefix {
    fn new() -> Self {
        // Beside the binaries, so that they can be linked. A copy is briefly open for writing,
        // and cannot be run if another test forks in that moment.
        let prefix = Prefix(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        let bin = prefix.0.path().join(layout::BIN_DIR);
        fs::create_dir(&bin).unwrap();
        fs::hard_link(env!("CARGO_BIN_EXE_coretrace-cc"), bin.join("coretrace-cc")).unwrap();
        fs::hard_link(env!("CARGO_BIN_EXE_coretrace-cxx"), bin.join("coretrace-cxx")).unwrap();
        layout::SUPPORTED_LLVM.for_each(|major| prefix.write(layout::plugin(major), ""));
        for name in [layout::RUNTIME_ARCHIVE, layout::RUNTIME_SHARED, layout::RUNTIME_EXPORTS] {
            prefix.write(Path::new(layout::LIB_DIR).join(name), "");
        }
        prefix.write("a.c", "int main(void) { int class = 0; return class; }\n");
        prefix
    }

    fn write(&self, relative: impl AsRef<Path>, contents: &str) {
        let path = self.0.path().join(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    fn shell(&self, script: &str) -> Output {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("PATH=\"$PWD/bin:$PATH\"; {script}")]);
        shell.current_dir(self.0.path()).env_remove("CT_RUNTIME_LIB_DIR").output().unwrap()
    }

    /// Both output streams.
    fn succeeds(&self, script: &str) -> String {
        let output = self.shell(script);
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{script}\n{text}");
        text
    }

    fn fails(&self, script: &str) -> String {
        let output = self.shell(script);
        assert_eq!(output.status.code(), Some(1), "{script}");
        String::from_utf8(output.stderr).unwrap()
    }
}

#[test]
fn c_and_cxx_sources_build_together_under_the_c_name() {
    let prefix = Prefix::new();
    prefix.write("b.cpp", "#include <iostream>\nauto &greeted = std::cout << \"hello\";\n");
    assert_eq!(prefix.succeeds("coretrace-cc -Werror a.c b.cpp -o=both && ./both"), "hello");
}

#[test]
fn the_cxx_name_compiles_c_files_as_cxx_and_clang_reports_the_failure() {
    assert!(Prefix::new().fails("coretrace-cxx -c a.c").contains("a.c:1:"));
}

#[test]
fn our_errors_carry_the_command_name() {
    let message = Prefix::new().fails("coretrace-cxx --ct-bounds a.c");
    assert!(message.starts_with("coretrace-cxx: error: '--ct-bounds' has no effect"), "{message}");
}

#[test]
fn clang_accepts_the_added_flags_in_every_mode() {
    let prefix = Prefix::new();
    for file in ["a.s", "a.S", "a.ll", "a.o", "a.h"] {
        prefix.write(file, "");
    }
    let modes = ["a.c", "-c a.s", "-c a.S", "-c a.ll", "-E a.c", "-M a.c", "a.o", "a.h", "-r a.c"];
    for mode in modes.into_iter().chain(["-shared a.c", "-static -x c++ a.c", "-c -- a.c"]) {
        let text = prefix.succeeds(&format!("coretrace-cc --instrument -Werror -### {mode}"));
        assert!(!text.contains("warning:") && !text.contains("error:"), "{mode}\n{text}");
    }
}

#[test]
fn clang_agrees_about_which_flags_ask_for_debug_information() {
    let prefix = Prefix::new();
    let kind = |flags: &str| {
        let text = prefix.succeeds(&format!("coretrace-cc -### -c a.c {flags}"));
        Some(text.split_once("-debug-info-kind=")?.1.split('"').next()?.to_owned())
    };
    for flags in ["", "-g", "-g -g0", "-g0 -gdwarf-4", "-glldb", "-gsplit-dwarf", "-gcolumn-info"] {
        let expected = kind(flags).unwrap_or_else(|| "line-tables-only".into());
        assert_eq!(kind(&format!("--instrument {flags}")), Some(expected), "{flags}");
    }
}

#[test]
fn a_response_file_may_be_a_pipe() {
    let text = Prefix::new().succeeds("echo -E -Dclass=piped a.c | coretrace-cc @/dev/stdin");
    assert!(text.contains("return piped;"), "{text}");
}

#[test]
fn the_shim_can_be_linked_as_clang() {
    let prefix = Prefix::new();
    let versioned = layout::SUPPORTED_LLVM.map(|major| format!("clang-{major}"));
    let installed = prefix.succeeds("coretrace-cc --version");
    symlink("coretrace-cc", prefix.0.path().join("bin/clang")).unwrap();
    for name in versioned {
        symlink("coretrace-cc", prefix.0.path().join("bin").join(name)).unwrap();
    }
    assert_eq!(prefix.succeeds("clang --version").lines().next(), installed.lines().next());
}

#[test]
fn a_wrapper_script_is_asked_for_its_version() {
    let text = Prefix::new().succeeds(
        r#"printf '#!/bin/sh\necho Some clang version 17.0.6 "$@"' > wrapper && chmod +x wrapper &&
           CT_CLANG=./wrapper coretrace-cc --instrument -c a.c"#,
    );
    assert!(text.contains("/llvm-17/libcoretrace.so"), "{text}");
}

#[test]
fn a_wrapper_script_that_calls_the_shim_is_an_error_and_not_a_loop() {
    let message = Prefix::new().fails(
        r#"printf '#!/bin/sh\nexec coretrace-cc "$@"' > wrapper && chmod +x wrapper &&
           CT_CLANG=./wrapper coretrace-cc -c a.c"#,
    );
    assert!(message.contains("wrapper' leads back to CoreTrace's shim"), "{message}");
}
