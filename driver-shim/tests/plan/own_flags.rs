use coretrace_driver_shim::{Action, Driver};

use crate::installation::{Installation, cc, error, options};

#[test]
fn each_flag_sets_its_switches_and_the_last_wins() {
    for (flags, switches) in [
        ("", "alloc,bounds,"),
        ("--ct-no-alloc", "bounds,"),
        ("--ct-no-bounds", "alloc,"),
        ("--ct-no-alloc --ct-alloc", "alloc,bounds,"),
        ("--ct-modules=", ""),
        ("--ct-modules=alloc", "alloc,"),
        ("--ct-modules=alloc --ct-bounds", "alloc,bounds,"),
        ("--ct-bounds --ct-modules=alloc", "alloc,"),
        ("--ct-no-alloc --ct-modules=all", "alloc,bounds,trace,vtable,"),
        ("--ct-bounds-no-abort --ct-modules=bounds", "bounds,no-abort,"),
        ("--ct-optnone --ct-no-optnone", "alloc,bounds,"),
        ("--ct-shadow --ct-no-stack --ct-stack", "alloc,bounds,"),
        ("--ct-no-stack --ct-no-provenance", "alloc,bounds,no-stack,no-provenance,"),
        ("--ct-shadow=aggressive", "alloc,bounds,aggressive,"),
        ("--ct-shadow-aggressive --ct-field-bounds", "alloc,bounds,aggressive,field-bounds,"),
        ("--ct-no-asan-compat", "alloc,bounds,no-asan-compat,"),
    ] {
        let claims_asan = switches.contains("bounds") && !switches.contains("no-asan-compat");
        let marks = if claims_asan { "sanitize-marks," } else { "" };
        let expected = format!("{switches}{marks}entry-marks");
        assert_eq!(options(&format!("{flags} --instrument -c a.c")), expected, "{flags}");
    }
}

#[test]
fn blanks_around_modules_are_trimmed() {
    let installation = Installation::new();
    installation.write("flags", "'--ct-modules= bounds , '");
    let rewritten = installation.rewrite(Driver::C, "--instrument @ROOT/flags -c a.c");
    assert!(rewritten.contains("coretrace=bounds,sanitize-marks"), "{rewritten}");
}

#[test]
fn optnone_alone_loads_the_plugin_and_nothing_else() {
    assert_eq!(
        cc("--ct-optnone a.c"),
        "a.c --start-no-unused-arguments -fpass-plugin=ROOT/lib/coretrace/llvm-19/libcoretrace.so \
         -fplugin=ROOT/lib/coretrace/llvm-19/libcoretrace.so \
         -Xclang -default-function-attr -Xclang coretrace=optnone --end-no-unused-arguments"
    );
    assert_eq!(cc("--ct-optnone --ct-no-optnone a.c"), "a.c");
    assert!(options("--instrument --ct-optnone a.c").ends_with(",optnone"));
}

#[test]
fn other_flags_need_instrument() {
    for flag in ["--ct-modules=all", "--ct-alloc", "--ct-no-bounds", "--ct-bounds-no-abort"] {
        let expected = format!(
            "'{flag}' has no effect without --instrument; add --instrument, or remove the flag"
        );
        assert_eq!(error(&format!("{flag} a.c")), expected);
    }
}

#[test]
fn misspellings_get_a_suggestion() {
    for (flag, meant) in [
        ("--ct-bonds", "--ct-bounds"),
        ("-ct-alloc", "--ct-alloc"),
        ("--ct_no_alloc", "--ct-no-alloc"),
        ("--ct-modules", "--ct-modules="),
        ("--ct-module=alloc", "--ct-modules="),
        ("--ct-alloc=1", "--ct-alloc"),
        ("--instrumnet", "--instrument"),
        ("-instrument", "--instrument"),
        ("--ct-modules=alloc,bound", "bounds"),
    ] {
        let message = error(&format!("--instrument {flag} a.c"));
        assert!(message.contains(&format!("did you mean '{meant}'?")), "{message}");
    }
}

#[test]
fn a_name_unlike_any_of_ours_gets_the_list() {
    assert_eq!(error("--ct-zebra"), "unknown flag '--ct-zebra'; --help lists CoreTrace's flags");
    assert_eq!(
        error("--ct-modules=zebra"),
        "unknown module 'zebra' in --ct-modules=; the modules are trace, alloc, bounds, vtable, all"
    );
}

#[test]
fn in_memory_sends_ir_to_standard_output() {
    assert_eq!(cc("--in-mem -S -emit-llvm a.c"), "-S -emit-llvm a.c -o -");
    assert_eq!(cc("--in-memory -S -emit-llvm a.c"), "-S -emit-llvm a.c -o -");
    assert!(error("--in-mem a.c").ends_with("add -S -emit-llvm"));
}

#[test]
fn help_names_the_command_and_the_flags() {
    for command in ["", "-h", "--instrument --help"] {
        let Ok(Action::ShowHelp(text)) = Installation::new().plan(Driver::Cxx, command) else {
            panic!("no help for '{command}'");
        };
        assert!(text.starts_with("Usage: coretrace-cxx") && text.contains("--ct-modules=LIST"));
    }
}
