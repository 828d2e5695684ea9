use crate::installation::{cc, error, options};

fn adds(flags: &str, added: &str) -> bool {
    let rewritten = cc(&format!("--instrument -c a.c {flags}"));
    let (_, ours) = rewritten.split_once("--start-no-unused-arguments").unwrap();
    ours.split(' ').any(|word| word == added)
}

#[test]
fn our_flags_follow_the_users_and_so_win() {
    assert_eq!(
        cc("--instrument --ct-no-alloc -O2 -c a.c"),
        "-O2 -c a.c --start-no-unused-arguments \
         -fpass-plugin=ROOT/lib/coretrace/llvm-19/libcoretrace.so \
         -fplugin=ROOT/lib/coretrace/llvm-19/libcoretrace.so \
         -Xclang -default-function-attr -Xclang coretrace=bounds,sanitize-marks,entry-marks \
         -D__CORETRACE__=1 -fno-omit-frame-pointer \
         -Xclang -fsanitize-address-use-after-scope -Xclang -fsanitize=address \
         -mllvm -asan-constructor-kind=none -mllvm -asan-globals=0 \
         -finstrument-function-entry-bare -gline-tables-only -fdebug-info-for-profiling -fPIE \
         -idirafter ROOT/include --end-no-unused-arguments"
    );
}

#[test]
fn the_users_choice_of_frame_pointers_stands() {
    assert!(!adds("-fomit-frame-pointer", "-fno-omit-frame-pointer"));
    assert!(!adds("-momit-leaf-frame-pointer", "-mno-omit-leaf-frame-pointer"));
}

#[test]
fn allocation_functions_are_not_builtins() {
    for name in coretrace_abi::allocation::c_functions() {
        assert!(adds("", &format!("-fno-builtin-{name}")), "{name}");
    }
}

#[test]
fn line_tables_are_added_unless_debug_information_is_in_force() {
    for flags in
        ["-g0", "-g -g0", "-g3 -ggdb0", "-gcolumn-info", "-gsplit-dwarf", "-gz", "-Xlinker -g"]
    {
        assert!(adds(flags, "-gline-tables-only"), "{flags}");
    }
    for flags in ["-g", "-g0 -g", "-ggdb3", "-gdwarf-4", "-g -gsplit-dwarf", "--debug"] {
        assert!(!adds(flags, "-gline-tables-only"), "{flags}");
    }
}

#[test]
fn type_tests_are_added_for_virtual_calls_unless_the_user_asked_for_them() {
    let undone = "--ct-vtable-diag -fwhole-program-vtables -fno-whole-program-vtables";
    for flags in ["--ct-modules=vtable", "--ct-modules= --ct-vcall-trace", undone] {
        assert!(adds(flags, "-flto-unit"), "{flags}");
    }
    let asked = "--ct-vtable-diag -flto -fwhole-program-vtables";
    for flags in ["", "--ct-vtable-diag --ct-no-vtable-diag", asked] {
        assert!(!adds(flags, "-flto-unit"), "{flags}");
    }
    assert!(cc(&format!("--instrument -c a.c {asked}")).contains(",keep-type-tests,"));
}

#[test]
fn pie_is_added_unless_the_user_chose() {
    for flags in ["-fPIC", "-fpie", "-fno-pic", "-fno-PIE", "-no-pie", "-shared", "-static"] {
        assert!(!adds(flags, "-fPIE"), "{flags}");
    }
    for flags in ["-pie", "-static-pie", "-static-libgcc"] {
        assert!(adds(flags, "-fPIE"), "{flags}");
    }
}

#[test]
fn the_users_entry_hooks_replace_ours() {
    for (flags, last_switch) in [
        ("-finstrument-functions", ",entry-marks,keep-entry-marks"),
        ("-finstrument-functions-after-inlining", ",entry-marks,keep-entry-marks"),
        ("-finstrument-function-entry-bare", ",entry-marks,keep-entry-marks"),
        ("-pg", ",sanitize-marks"),
    ] {
        assert!(!adds(flags, "-finstrument-function-entry-bare"), "{flags}");
        assert!(options(&format!("--instrument a.c {flags}")).ends_with(last_switch), "{flags}");
    }
}

#[test]
fn system_folders_reach_the_plugin() {
    let encoded =
        options("--instrument a.c -isystem a -idirafter/b -cxx-isystem c --sysroot=/d -Ie");
    let dirs = encoded.parse::<coretrace_abi::options::Options>().unwrap().system_dirs;
    assert_eq!(dirs, ["a", "/b", "c", "/d/usr/include"].map(std::path::PathBuf::from));
}

#[test]
fn incompatible_sanitizers_are_refused() {
    for name in "dataflow hwaddress memory numerical realtime scudo thread type".split(' ') {
        let message = error(&format!("--instrument -fsanitize=undefined,{name} a.o"));
        assert!(message.starts_with(&format!("-fsanitize={name} cannot be combined")), "{message}");
    }
    assert!(error("--instrument -fno-sanitize=all -fsanitize=thread a.c").contains("=thread"));
    for flag in ["-fmemory-profile", "-fmemory-profile=folder"] {
        assert!(error(&format!("--instrument {flag} a.o")).starts_with("-fmemory-profile cannot"));
    }
}

#[test]
fn other_and_undone_sanitizers_are_accepted() {
    for flags in [
        "-fsanitize=undefined,fuzzer",
        "-fsanitize=address -fno-sanitize=address",
        "-fsanitize=thread -fno-sanitize=all",
        "-fmemory-profile -fno-memory-profile",
        "-fmemory-profile-use=file",
    ] {
        assert!(adds(flags, "-D__CORETRACE__=1"), "{flags}");
    }
}

#[test]
fn only_libraries_within_reach_get_their_wrappers() {
    let installation = crate::installation::Installation::new();
    installation.write("vendor/absl/base/config.h", "");
    let rewrite = |flags: &str| {
        installation.rewrite(coretrace_driver_shim::Driver::Cxx, &format!("-c a.cpp {flags}"))
    };
    let folder = "ROOT/lib/coretrace/plain-abi/abseil";
    let first =
        format!("--start-no-unused-arguments -iquote{folder} -I{folder} --end-no-unused-arguments");
    for flag in ["-I", "-iquote ", "-isystem "] {
        assert!(rewrite(&format!("--instrument {flag}ROOT/vendor")).contains(&first), "{flag}");
    }
    for flags in ["--instrument", "-IROOT/vendor", "--instrument --ct-no-asan-compat -IROOT/vendor"]
    {
        assert!(!rewrite(flags).contains("plain-abi"), "{flags}");
    }
}
