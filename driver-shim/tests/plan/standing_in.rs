use coretrace_driver_shim::Driver;

use crate::installation::{Installation, cc, error, options};

fn has_switch(flags: &str, switch: &str) -> bool {
    options(&format!("-c a.c {flags}")).split(',').any(|word| word == switch)
}

fn warnings(flags: &str) -> Vec<String> {
    Installation::new().invocation(Driver::C, &format!("-fsanitize=address {flags}")).warnings
}

#[test]
fn address_in_any_list_means_the_checks_of_instrument() {
    for flags in [
        "-fsanitize=address",
        "-fsanitize=undefined,address,fuzzer",
        "-fno-sanitize=all -fsanitize=leak -fsanitize=address",
        "--instrument -fsanitize=address -fno-sanitize=leak",
    ] {
        assert_eq!(options(&format!("-c a.c {flags}")), options("-c a.c --instrument"), "{flags}");
        let linked = cc(&format!("a.o {flags}"));
        assert!(linked.contains("--defsym=__coretrace_address_mode="), "{linked}");
        assert!(linked.contains(" -fno-sanitize=address,leak,"), "{linked}");
    }
}

#[test]
fn a_later_flag_opts_a_file_out() {
    for undo in ["address", "undefined,address", "all"] {
        let command = format!("-c a.c -fsanitize=address -fno-sanitize={undo}");
        assert_eq!(cc(&format!("--ct-field-bounds {command}")), command);
    }
    assert!(!has_switch("--instrument -fno-sanitize=address", "bounds"));
    assert!(has_switch("--instrument -fno-sanitize=all", "bounds"));
    assert!(has_switch("--instrument -fsanitize=address -fno-sanitize=address", "bounds"));
}

#[test]
fn leak_alone_checks_no_access_and_links_only_into_executables() {
    assert!(!cc("-fsanitize=leak -c a.c").contains("-fpass-plugin"));
    assert!(cc("-fsanitize=leak a.o").contains("--defsym=__coretrace_leak_mode="));
    assert!(!cc("-fsanitize=leak -shared a.o").contains("libcoretrace_rt"));
}

#[test]
fn tuning_flags_become_switches_and_the_last_wins() {
    for (on, off, switch) in [
        ("-fsanitize-recover=address", "-fno-sanitize-recover=all", "recover"),
        ("-fsanitize-recover=null,all", "-fno-sanitize-recover", "recover"),
        (
            "-fsanitize-address-use-after-return=never",
            "--ct-use-after-return",
            "no-use-after-return",
        ),
        (
            "-mllvm -asan-use-after-return=never",
            "-fsanitize-address-use-after-return=always",
            "no-use-after-return",
        ),
        (
            "-fno-sanitize-address-use-after-scope",
            "-fsanitize-address-use-after-scope",
            "no-use-after-scope",
        ),
        ("-mllvm -asan-stack=0", "-mllvm=--asan-stack", "no-stack"),
        ("-mllvm -asan-globals=false", "-mllvm -asan-globals=1", "no-globals"),
    ] {
        assert!(has_switch(&format!("{off} -fsanitize=address {on}"), switch), "{on}");
        assert!(!has_switch(&format!("{on} -fsanitize=address {off}"), switch), "{off}");
    }
    assert!(!has_switch("-fsanitize=address -fsanitize-recover=undefined", "recover"));
    let misspelt = error("-fsanitize=address -fsanitize-address-use-after-return=no a.c");
    assert!(misspelt.contains("never, runtime and always"), "{misspelt}");
}

#[test]
fn a_flag_that_has_no_effect_is_named() {
    for flag in [
        "-fsanitize=pointer-compare",
        "-fsanitize-address-field-padding=1",
        "-mllvm -asan-instrument-reads=0",
    ] {
        let said = warnings(&format!("{flag} a.c"));
        assert!(matches!(&said[..], [one] if one.starts_with(&format!("'{flag}' "))), "{said:?}");
    }
    assert!(warnings("-fsanitize-address-outline-instrumentation a.c").is_empty());
    assert_eq!(warnings("--ct-no-asan-compat -fsanitize-ignorelist=list a.c").len(), 1);
}

#[test]
fn a_flag_that_any_sanitizer_claims_is_not_called_unused() {
    let enclosed = "-arguments -fsanitize-debug-trap-reasons=basic --end-no-unused";
    assert!(cc("-fsanitize=address -fsanitize-debug-trap-reasons=basic a.c").contains(enclosed));
}

#[test]
fn the_runtime_is_linked_as_the_flags_say() {
    let shared = "ROOT/lib/coretrace/address/libcoretrace_rt.so";
    for flags in ["-shared", "-shared-libasan", "-static-libsan -shared-libsan"] {
        assert!(cc(&format!("-fsanitize=address a.o {flags}")).contains(shared), "{flags}");
    }
    assert!(cc("-fsanitize=address a.o -shared-libasan -static-libasan").contains("_rt.a"));
    assert!(!cc("-fsanitize=address a.o -fno-sanitize-link-runtime").contains("libcoretrace_rt"));
    for name in ["libasan.so", "libclang_rt.asan-x86_64.so", "libclang_rt.asan.so"] {
        assert_eq!(cc(&format!("-print-file-name={name}")), format!("-print-file-name={shared}"));
    }
    assert_eq!(cc("-print-file-name=libm.so"), "-print-file-name=libm.so");
}

#[test]
fn a_sanitizer_with_another_allocator_is_refused_beside_ours() {
    let message = error("-fsanitize=address,thread a.c");
    assert!(message.starts_with("-fsanitize=thread cannot be combined with -fsanitize=address"));
}

#[test]
fn ubsan_is_linked_for_the_inputs_that_need_it() {
    let installation = Installation::new();
    for file in ["ub.o", "libub.a", "so/libub.so", "libub.so.1"] {
        installation.write(file, "__ubsan_handle_add_overflow");
    }
    let adds_runtime = |inputs: &str| {
        let command = installation.rewrite(Driver::C, &format!("-fsanitize=address {inputs}"));
        assert!(!command.contains("-fsanitize=undefined"), "{command}");
        command.contains("-fsanitize-coverage=no-prune")
    };
    for inputs in ["ROOT/ub.o", "a.c ROOT/libub.a", "a.o -LROOT/so -lub", "a.c ROOT/libub.so.1"] {
        assert!(adds_runtime(inputs), "{inputs}");
    }
    for inputs in ["a.c b.o", "-shared ROOT/ub.o", "-fsanitize-coverage=trace-pc a.c ROOT/ub.o"] {
        assert!(!adds_runtime(inputs), "{inputs}");
    }
}
