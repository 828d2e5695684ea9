//! The sources of `fixtures/rules`, changed at random.

use std::fs;
use std::ops::RangeInclusive;

use anyhow::Result;
use coretrace_e2e::folders::workspace;
use fastrand::Rng;

use crate::batch::{Batch, Source};

const IS_LONG: bool = cfg!(feature = "long");

/// What may stand for the statement `@`. `#` is a number that no other line has.
const WRAPPERS: &[&str] = &[
    ";",
    "{ @ @ }",
    "if (chance()) { @ }",
    "if (0) { @ } else { @ }",
    "while (chance()) { @ if (chance()) continue; }",
    "do { @ } while (0);",
    "for (;;) { @ if (chance()) break; }",
    "for (int i# = 9; i# >= -9223372036854775807L - 1; i# -= 4611686018427387904L) { @ }",
    "switch (+chance()) { case 0: while (chance()) { default: @ } case 1 ... 3: ; }",
    "{ again#: @ if (chance()) goto again#; }",
    "{ goto past#; { @ } past#: ; }",
    "{ __asm__ goto(\"\" :::: past#); { @ } past#: ; }",
    "(void)(chance() && ({ @ 1; }));",
    "(void)sizeof(({ @ 1; }));",
    "(void)(({ @ 0; }) ?: chance());",
    "{ char sized#[chance() + 1]; @ }",
];
const CXX_WRAPPERS: &[&str] = &[
    "try { @ } catch (...) { @ throw; }",
    "[&] { @ }();",
    "[&](auto... none#) { @ }();",
    "if constexpr (sizeof(long) > 2) { @ }",
    "for (int each# : {1, 2}) { @ }",
    "if (int first# = chance(); first#) { @ }",
    "switch (int first# = chance(); first#) { default: @ }",
];

/// Each may take another's place.
const KIN: &[&[&str]] = &[
    &[" < ", " <= ", " > ", " >= ", " == ", " != "],
    &[" && ", " || "],
    &["++)", "--)"],
    &["[0]", "[4]", "[-1]", "[9223372036854775807]", "[-9223372036854775807L - 1]"],
    &[".lock()", ".unlock()"],
    &["mutex_lock(", "mutex_unlock(", "mutex_trylock("],
    &["(chance())", "(!chance())", "(1)", "(0)"],
];

/// Whether the line is a statement that declares nothing, and that no `else` or `while` completes.
fn is_plain_statement(code: &str, next: &str) -> bool {
    let statement = code.trim_start();
    let rest = statement.trim_start_matches(|it: char| it.is_ascii_lowercase() || it == '_');
    let starts_well = ["if (", "for ("].iter().any(|start| statement.starts_with(start))
        || rest != statement && ["(", ".", "->", "[", " = "].iter().any(|it| rest.starts_with(it));
    // The cleanup macros hide braces.
    let is_whole = code.ends_with(';') && !code.contains(['{', '}']) && !code.contains("_cleanup_");
    let is_continued = ["else", "while"].iter().any(|word| next.trim_start().starts_with(word));
    statement != code && starts_well && is_whole && !is_continued
}

/// Changes many lines, in ways that seldom keep the source from compiling.
fn rewrite(source: &str, is_cxx: bool, random: &mut Rng) -> String {
    let wrappers = if is_cxx { [WRAPPERS, CXX_WRAPPERS].concat() } else { WRAPPERS.to_vec() };
    let lines = Vec::from_iter(source.lines().map(|line| line.split(" //").next().unwrap_or(line)));
    let mut text = String::new();
    for (number, &line) in lines.iter().enumerate() {
        let mut code = line.to_owned();
        if is_plain_statement(line, lines.get(number + 1).unwrap_or(&"")) && random.bool() {
            let kin = random.choice(KIN).expect("some");
            if let Some(old) = kin.iter().find(|&old| code.contains(old)) {
                code = code.replacen(old, random.choice(*kin).expect("some"), 1);
            }
            // Such a lambda could not return for the function around it.
            let fits = |wrapper: &&&str| !(wrapper.starts_with('[') && code.contains("return"));
            let wrapper =
                random.choice(Vec::from_iter(wrappers.iter().filter(fits))).expect("some");
            code = wrapper.replace('#', &number.to_string()).replace('@', &code);
        }
        text.extend([&code, "\n"]);
    }
    text
}

/// Drops words and moves them about. Clang recovers from the errors with odd trees.
fn scramble(source: &str, _is_cxx: bool, random: &mut Rng) -> String {
    let (headers, code) = source.split_at(source.find("\n\n").unwrap_or(0));
    let mut words = Vec::from_iter(code.split_inclusive(|it: char| !it.is_alphanumeric()));
    for _ in 0..random.usize(1..15) {
        let [at, other] = [(); 2].map(|()| random.usize(..words.len()));
        words[at] = if random.bool() { words[other] } else { "" };
    }
    format!("{headers}{}", words.concat())
}

/// `share` is how many of them may compile. A quick run leaves out C++, whose headers are slow.
fn analyze(
    each: u64,
    mutate: fn(&str, bool, &mut Rng) -> String,
    share: RangeInclusive<f64>,
) -> Result<()> {
    let mut sources = Vec::new();
    for entry in fs::read_dir(workspace().join("fixtures/rules"))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_cxx = name.ends_with(".cpp");
        if name.ends_with(".c") || is_cxx && IS_LONG {
            let original = fs::read_to_string(entry.path())?;
            let standard = if is_cxx { "-std=c++20" } else { "-std=gnu11" };
            sources.extend((0..if is_cxx { each / 10 } else { each }).map(|seed| Source {
                name: format!("{seed}-{name}"),
                text: mutate(&original, is_cxx, &mut Rng::with_seed(seed)),
                flags: vec![standard.to_owned()],
            }));
        }
    }
    let batch = Batch::analyze(&sources)?;
    for (Source { name, .. }, judgement) in sources.iter().zip(&batch.judgements) {
        let is_users_fault = judgement.failures.iter().all(|reason| reason == "does not compile");
        assert!(is_users_fault, "{name}: {:?}", judgement.failures);
    }
    let compiled = batch.judgements.iter().filter(|it| it.failures.is_empty()).count();
    println!("{compiled} of {} compiled", sources.len());
    assert!(share.contains(&(compiled as f64 / sources.len() as f64)));
    Ok(())
}

#[test]
fn rewritten_statements_are_examined() -> Result<()> {
    analyze(if IS_LONG { 30 } else { 3 }, rewrite, 0.7..=1.0)
}

#[test]
fn scrambled_words_fail_only_by_not_compiling() -> Result<()> {
    analyze(if IS_LONG { 50 } else { 4 }, scramble, 0.0..=0.5)
}
