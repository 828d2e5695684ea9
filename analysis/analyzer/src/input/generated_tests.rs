//! Generated and damaged compile databases.

use std::fs;

use coretrace_test_support::mutator;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::*;

#[rustfmt::skip]
const DROPPED: &[&[&str]] = &[
    &["-o", "-DOUTPUT"], &["-MF", "a.d"], &["-Xclang", "-load", "-Xclang", "x.so"], &["-fplugin=x.so"],
    &["-Wp,-MD,a.d"], &["-mllvm", "-march=x"], &["-Xlinker", "-Iz"], &["--config", "x.cfg"], &["-Werror"],
    &["-c"], &["-save-temps"],
];

/// Some words of a command, and the flag that a unit keeps of them.
fn argument() -> impl Strategy<Value = (Vec<String>, Option<String>)> {
    let with_value = (
        select(&["-D", "-U", "-I", "-isystem"][..]),
        "/[A-Z][A-Z '\"\\\\$#=é]{0,6}",
        any::<bool>(),
    );
    prop_oneof![
        with_value.prop_map(|(flag, value, is_joined)| {
            let joined = format!("{flag}{value}");
            (if is_joined { vec![joined.clone()] } else { vec![flag.into(), value] }, Some(joined))
        }),
        "-(O2|m32|pthread|std=c11|fno-builtin)".prop_map(|flag| (vec![flag.clone()], Some(flag))),
        select(DROPPED).prop_map(|words| (words.iter().map(|&word| word.into()).collect(), None)),
    ]
}

/// Its words, and the flags of its unit. The last flag may lack its value.
fn command() -> impl Strategy<Value = (Vec<String>, Vec<String>)> {
    ("(ccache |env -u A B=c |)(cc|/usr/bin/gcc-12)", vec(argument(), 0..8), "|-I|-o|-meabi")
        .prop_map(|(start, arguments, last)| {
            let (words, kept): (Vec<_>, Vec<_>) = arguments.into_iter().unzip();
            let words = start
                .split(' ')
                .map(String::from)
                .chain(words.concat())
                .chain(["a.c".into(), last]);
            (
                words.collect(),
                ["-xc".into()].into_iter().chain(kept.into_iter().flatten()).collect(),
            )
        })
}

fn database(key: &str, command: Value) -> String {
    json!([{"directory": "/p", "file": "a.c", key: command}]).to_string()
}

fn quoted(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap()
}

fn units(database: impl AsRef<[u8]>) -> Result<Vec<Unit>> {
    let file = NamedTempFile::new()?;
    fs::write(&file, database)?;
    from_database(file.path())
}

proptest! {
    #[test]
    fn each_form_of_a_command_keeps_just_the_flags_that_parse((words, flags) in command()) {
        let expected = [Unit { file: "/p/a.c".into(), directory: "/p".into(), flags, code_flags: Vec::new() }];
        prop_assert_eq!(&units(database("arguments", json!(words))).unwrap(), &expected);
        prop_assert_eq!(&units(database("command", json!(quoted(&words)))).unwrap(), &expected);
    }

    #[test]
    fn no_damaged_command_keeps_a_flag_that_loads_or_writes((words, _) in command(), mutator in mutator()) {
        let Ok(units) = units(database("command", json!(mutator.mutate_text(&quoted(&words))))) else { return Ok(()) };
        for flag in &units[0].flags {
            let is_harmful = ["-o", "-M", "-X", "-W", "-fplugin", "-load", "-mllvm", "--config", "-save"]
                .iter()
                .any(|start| flag.starts_with(start));
            prop_assert!(!is_harmful && flag.starts_with(['-', '@']), "{}", flag);
        }
    }

    #[test]
    fn a_damaged_database_has_units_or_names_a_fix((words, _) in command(), mutator in mutator()) {
        match units(mutator.mutate(database("arguments", json!(words)))) {
            Ok(units) => prop_assert!(units[0].file.is_absolute()),
            Err(error) => prop_assert!(format!("{error:#}").contains("; "), "{:#}", error),
        }
    }
}
