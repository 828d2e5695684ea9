//! Evaluates a size in unoptimized IR, where even `size_t n = 64` goes through memory.

/// Enough for any size that people write, and an end for `n = n + 1`.
const MAX_STEPS: u32 = 8;

/// `operand` is a literal, or a value of the function whose lines are `body`.
pub fn evaluate(operand: &str, body: &[&str]) -> Option<u64> {
    evaluate_within(MAX_STEPS, operand, body)
}

fn evaluate_within(steps: u32, operand: &str, body: &[&str]) -> Option<u64> {
    if !operand.starts_with('%') {
        return operand.parse().ok();
    }
    let steps = steps.checked_sub(1)?;
    let value = |operand| evaluate_within(steps, operand, body);
    let definition = body.iter().map(|line| words(line)).find(|it| it.first() == Some(&operand))?;
    match definition[1..] {
        ["=", "sext" | "zext", .., narrow, "to", _] => value(narrow),
        ["=", "mul", .., left, right] => value(left)?.checked_mul(value(right)?),
        ["=", "add", .., left, right] => value(left)?.checked_add(value(right)?),
        ["=", "load", _, "ptr", variable, ..] => value(only_value(variable, body)?),
        _ => None,
    }
}

/// What a local variable holds, if it is set once and its address goes nowhere.
fn only_value<'a>(variable: &str, body: &[&'a str]) -> Option<&'a str> {
    let (mut is_local, mut stored) = (false, Vec::new());
    for words in body.iter().map(|line| words(line)).filter(|words| words.contains(&variable)) {
        match words[..] {
            [_, "=", "alloca", ..] => is_local = true,
            [_, "=", "load", ..] => {}
            ["store", _, value, "ptr", place, ..] if place == variable => stored.push(value),
            ["call", "void", callee, ..] if callee.starts_with("@llvm.lifetime.") => {}
            _ => return None,
        }
    }
    (is_local && stored.len() == 1).then(|| stored[0])
}

fn words(line: &str) -> Vec<&str> {
    let instruction = line.split_once(", !").map_or(line, |(before_metadata, _)| before_metadata);
    instruction.split([' ', ',', '(', ')']).filter(|word| !word.is_empty()).collect()
}
