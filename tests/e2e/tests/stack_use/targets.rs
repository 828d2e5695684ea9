//! The readers of clang's output, on each kind of target and code model.

use anyhow::Result;
use serde_json::json;

use crate::project::{function, listing, places, project};

const SOURCE: &str = "\
__attribute__((visibility(\"hidden\"))) volatile int sink;
static void leaf(void) { volatile char bytes[100]; bytes[sink] = 1; }
void caller(void) { leaf(); sink = 2; }
void pointer(void (*f)(void)) { f(); }
void by_hand(void) { __asm__(\"push for another assembler\"); }
void harmless(void) { __asm__(\"pause for another assembler\"); }
void array(int n) { volatile char bytes[n]; bytes[0] = 1; }
void forever(void) { forever(); }
__asm__(\"file scope for another assembler\");
";

const SWITCHES: &str = "\
__attribute__((visibility(\"hidden\"))) volatile int sink;
#define CASES case 0: sink = 3; case 1: sink = 1; case 2: sink = 4; case 3: sink = 2; case 4: sink = 7;
void table(int n) { switch (n) { CASES } }
void both(int n, void (*f)(void)) { switch (n) { CASES } f(); }
void threaded(const char *code) {
    static const void *const labels[] = {&&step, &&end};
step:
    sink = 1;
    goto *labels[*code++];
end:;
}
int threaded_call(const char *code, int (*f)(int)) {
    static const void *const labels[] = {&&step, &&end};
step:
    sink = 1;
    goto *labels[*code++];
end:
    return f(1);
}
void sum(int n, char **at) { switch (n) { CASES } ((void (*)(int, char **))(at[0] + (long)at[1]))(n, at); }
";

const FINDINGS: [&str; 2] = ["a.c:7 VLAUsage", "a.c:8 Recursion.Unconditional"];

#[test]
fn calls_are_followed_on_each_known_machine() -> Result<()> {
    let terminal = project()?;
    terminal.write("a.c", SOURCE)?;
    for target in ["x86_64-linux-gnu -masm=intel", "i686-linux-gnu", "aarch64-linux-gnu"] {
        let listing = listing(&terminal, &format!("a.c -- -O2 -fno-inline --target={target}"))?;
        assert_eq!(places(&listing), FINDINGS, "{target}");
        assert_eq!(function(&listing, "caller")["deepestPath"], json!(["caller", "leaf"]));
        for (name, reasons) in [
            ("caller", json!([])),
            ("pointer", json!(["indirect calls"])),
            ("by_hand", json!(["inline assembly"])),
            ("harmless", json!([])),
        ] {
            assert_eq!(function(&listing, name)["maxStackUnknownReasons"], reasons, "{target}");
        }
    }
    Ok(())
}

#[test]
fn other_targets_have_frames_and_findings() -> Result<()> {
    let terminal = project()?;
    terminal.write("a.c", SOURCE)?;
    for target in ["thumbv7m-none-eabi", "x86_64-apple-macos"] {
        let listing = listing(&terminal, &format!("a.c -- --target={target}"))?;
        assert_eq!(places(&listing), FINDINGS, "{target}");
        let leaf = function(&listing, "leaf");
        assert!(leaf["localStack"].as_u64() >= Some(100), "{leaf}");
        assert_eq!(
            leaf["maxStackUnknownReasons"],
            json!(["calls are not followed on this target"])
        );
    }
    Ok(())
}

#[test]
fn a_jump_through_a_table_is_told_from_a_tail_call() -> Result<()> {
    let terminal = project()?;
    terminal.write("a.c", SWITCHES)?;
    for target in ["x86_64-linux-gnu", "i686-linux-gnu"] {
        for flags in ["-O0 -fPIC", "-O2 -fPIC", "-O0 -fno-pic", "-O2 -fno-pic"] {
            let listing = listing(&terminal, &format!("a.c -- {flags} --target={target}"))?;
            let unknown = ["table", "threaded", "both", "threaded_call", "sum"]
                .map(|name| function(&listing, name)["maxStackUnknown"].clone());
            assert_eq!(unknown, [false, false, true, true, true], "{target} {flags}");
        }
    }
    Ok(())
}

#[test]
fn code_that_needs_its_inline_assembly_still_has_frames() -> Result<()> {
    let terminal = project()?;
    let source = "__asm__(\".Lhelper: ret\");
        void helper(void) __asm__(\".Lhelper\");
        void user(void) { volatile char bytes[100]; bytes[0] = 1; helper(); }";
    terminal.write("a.c", source)?;
    let listing = listing(&terminal, "a.c")?;
    let user = function(&listing, "user");
    assert!(user["localStack"].as_u64() >= Some(100) && user["maxStackUnknown"] == true, "{user}");
    Ok(())
}
