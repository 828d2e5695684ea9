//! Takes inline assembly out of a unit, and marks the functions in which it may use stack.
//!
//! People write inline assembly in any syntax and for any assembler, so it is neither measured nor
//! assembled. An object file does not show which instructions it gave, either. A unit that has any
//! is therefore compiled to assembly first, where clang brackets it with comments.

use std::sync::LazyLock;

use regex::Regex;

/// The start of the name of each label that stands in for assembly that may use stack.
const MARKER: &str = "coretrace.opaque_assembly.";

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("it is valid")
}

/// A slot of the frame, as clang writes a memory operand.
static SLOT: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?:^|[\s,])[0-9]*\(%[re]sp[,)]|\[sp(?:, #[0-9]+)?\]\s*$"));

/// Calls, uses of the stack pointer, and instructions that are given as numbers.
static STACK_USE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)\b(?:l?call[wlq]?|bl|blr\w*|(?:push|pop)[af]?[wldq]?|enter[wlq]?|[rew]?sp)\b|\.(?:byte|inst)\b",
    )
});

/// A jump, with its target as the first group.
static JUMP: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)(?:^|:|notrack)\s*(?:l?j[a-z]+|b|b\.\w+|br\w{0,3}|[ct]bn?z)\s+(?:.*,\s*)?(\S+)")
});

/// Returns `assembly` without what people wrote. A function in which that may use stack gets a
/// label instead, for which [`is_marker`] holds.
pub fn remove(assembly: &str) -> String {
    let lines = Vec::from_iter(assembly.lines());
    let mut output = String::with_capacity(assembly.len());
    let mut is_inline = false;
    for function in lines.split_inclusive(|line| line.starts_with(".Lfunc_end")) {
        let mut needs_marker = is_opaque(function);
        for line in function {
            match comment(line) {
                "APP" if needs_marker => {
                    // The instruction keeps the label inside the function.
                    output += &format!("{MARKER}{}:\n\tnop\n", output.len());
                    (is_inline, needs_marker) = (true, false);
                }
                "APP" | "Start of file scope inline assembly" => is_inline = true,
                "NO_APP" | "End of file scope inline assembly" => is_inline = false,
                _ if is_inline => {}
                _ => output.extend([line, "\n"]),
            }
        }
    }
    output
}

pub fn is_marker(label: &str) -> bool {
    label.starts_with(MARKER)
}

/// The text of a line that is only a comment. It is empty for any other line.
fn comment(line: &str) -> &str {
    let line = line.trim();
    line.strip_prefix('#').or_else(|| line.strip_prefix("//")).unwrap_or_default().trim_start()
}

/// Whether the inline assembly in `body`, which is the lines of a function, may use stack.
fn is_opaque(body: &[&str]) -> bool {
    let statements = statements(body);
    let is_local = |target: &str| {
        let label = format!("{target}:");
        let is_numbered =
            target.strip_suffix(['f', 'b']).is_some_and(|it| it.parse::<u32>().is_ok());
        is_numbered
            || target.starts_with(".L")
            || statements.iter().any(|it| it.starts_with(&label))
    };
    statements.iter().any(|statement| {
        STACK_USE.is_match(&SLOT.replace_all(statement, " "))
            || JUMP.captures(statement).is_some_and(|jump| !is_local(&jump[1]))
    })
}

fn statements<'a>(body: &[&'a str]) -> Vec<&'a str> {
    let (mut statements, mut is_inline) = (Vec::new(), false);
    for line in body {
        match comment(line) {
            "APP" => is_inline = true,
            "NO_APP" => is_inline = false,
            _ if is_inline => statements.extend(line.split(';').map(str::trim)),
            _ => {}
        }
    }
    statements
}

#[test]
fn only_what_may_use_stack_is_opaque() {
    let judge = |text| is_opaque(&["\tpushq\t%rbp", "\t#APP", text, "\t#NO_APP", "\tcallq\tf"]);
    #[rustfmt::skip]
    let opaque = [
        "nop; call leaf", "jmp leaf", "1: jne leaf", "jmp *%rax", "sub $0x10000,%rsp", "SUB RSP, 8",
        "pushfq", "movq %rax, -8(%rsp)", "bl f", "cbz x0, f", "str x0, [sp, #-16]!", ".byte 0x50",
    ];
    for text in opaque {
        assert!(judge(text), "{text}");
    }
    #[rustfmt::skip]
    let harmless = [
        "", "pause", "popcnt %rax, %rbx", "incl 12(%rsp)", "1: dec %eax; jnz 1b", "ldr x0, [sp, #8]",
        "again: nop; jmp again", "b.ne .Ltmp0",
    ];
    for text in harmless {
        assert!(!judge(text), "{text}");
    }
}
