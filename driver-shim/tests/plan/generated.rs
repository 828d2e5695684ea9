//! Generated command lines and response files.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;

use coretrace_driver_shim::{Action, Driver, Error, plan};
use coretrace_test_support::mutator;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::installation::Installation;

const OURS: &[&str] =
    &["--instrument", "--ct-trace", "--ct-no-stack", "--ct-leaks=off", "--ct-modules=all"];

/// One of clang's arguments, with its value, which may look like anything.
fn argument() -> impl Strategy<Value = Vec<String>> {
    let value = || prop_oneof!["[a-zé][ -~\té]{0,8}", "instruments?", "--(instrument|ct-x|help|)"];
    let separate =
        select(&["-o", "-I", "-D", "-Xclang", "-Xlinker", "-MF", "-include", "-l", "-mllvm"][..]);
    let joined = select(&["-o", "-I", "-D", "-U", "-L", "-l", "-Wl,", "-std=", "-f"][..]);
    prop_oneof![
        "[a-z '\"\\\\é]{1,6}\\.(c|o|a|s|ll)".prop_map(|input| vec![input]),
        "-(c|E|S|g|g0|O2|shared|static|fPIC|MD|pthread|)".prop_map(|flag| vec![flag]),
        (separate, value()).prop_map(|(flag, value)| vec![flag.to_owned(), value]),
        (joined, value()).prop_map(|(flag, value)| vec![format!("{flag}{value}")]),
    ]
}

/// A checked build's arguments, and those of them that are clang's.
fn mixed() -> impl Strategy<Value = (Vec<String>, Vec<String>)> {
    vec((argument(), proptest::option::weighted(0.2, select(OURS))), 1..10).prop_map(|parts| {
        let (mut all, mut theirs) = (Vec::new(), Vec::new());
        for (words, ours) in parts {
            all.extend(ours.map(String::from).into_iter().chain(words.clone()));
            theirs.extend(words);
        }
        all.push("--instrument".into());
        (all, theirs)
    })
}

thread_local! {
    static INSTALLATION: Installation = Installation::new();
}

fn planned(words: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Vec<OsString>, Error> {
    let action = INSTALLATION
        .with(|it| plan(Driver::C, words.into_iter().map(Into::into), &it.environment))?;
    Ok(match action {
        Action::Run(invocation) => invocation.arguments,
        Action::ShowHelp(_) => Vec::new(),
    })
}

/// The argument that names it.
fn response_file(name: &str, contents: impl AsRef<[u8]>) -> String {
    let path = INSTALLATION.with(|it| it.path(name));
    fs::write(&path, contents).unwrap();
    format!("@{}", path.display())
}

/// `style` chooses the quotes, the white space and the encoding.
fn spell(words: &[String], style: usize) -> Vec<u8> {
    let quote = |(word, number): (&String, usize)| {
        let (mark, gap) = (["", "'", "\""][number % 3], [" ", "\n", "\t", "\r\n"][number % 4]);
        let is_special =
            |it| matches!(it, '\\' | '\'' | '"') || mark.is_empty() && " \t".contains(it);
        let escaped =
            word.chars().flat_map(|it| is_special(it).then_some('\\').into_iter().chain([it]));
        format!("{mark}{}{mark}{gap}", String::from_iter(escaped))
    };
    let text: String = words.iter().zip(style..).map(quote).collect();
    let marked = format!("\u{feff}{text}");
    match style % 5 {
        0 | 1 => text.into_bytes(),
        2 => marked.into_bytes(),
        3 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    }
}

proptest! {
    #[test]
    fn clangs_arguments_pass_unchanged(arguments in vec(argument(), 1..10), raw in vec(0x80_u8.., 0..4)) {
        let mut words = Vec::from_iter(arguments.concat().into_iter().map(OsString::from));
        words.push(OsString::from_vec(raw));
        prop_assert_eq!(planned(&words)?, words);
    }

    #[test]
    fn checking_only_adds_around_them((all, theirs) in mixed()) {
        let mut is_added = false;
        let mut words = planned(&all)?;
        words.retain(|word| {
            is_added |= word == "--start-no-unused-arguments";
            let is_kept = !is_added;
            is_added &= word != "--end-no-unused-arguments";
            is_kept
        });
        prop_assert_eq!(words, Vec::from_iter(theirs.iter().map(OsString::from)));
    }

    #[test]
    fn response_files_mean_what_their_words_do((all, _) in mixed(), cut in 0..20_usize, style in 0..60_usize) {
        let (head, tail) = all.split_at(cut.min(all.len()));
        let outer = [head, &[response_file("inner", spell(tail, style))]].concat();
        prop_assert_eq!(planned([response_file("outer", spell(&outer, style / 5))])?, planned(&all)?);
    }

    #[test]
    fn a_damaged_response_file_gives_a_command_that_can_run((all, _) in mixed(), style in 0..60_usize, mutator in mutator()) {
        match planned([response_file("damaged", mutator.mutate(spell(&all, style)))]) {
            Ok(words) => prop_assert!(words.iter().all(|word| !word.as_encoded_bytes().contains(&0))),
            Err(error) => prop_assert!(error.to_string().contains("; "), "no fix in: {}", error),
        }
    }
}

#[test]
fn a_value_that_looks_like_our_flag_is_clangs() {
    let words = ["-linstrument", "-Iinstrument", "-Dinstrument=1"];
    assert_eq!(planned(words).unwrap(), words);
    assert!(matches!(planned(["-instrument"]), Err(Error::UnknownFlag { .. })));
}

#[test]
fn response_files_without_end_are_refused() {
    let chain = |length, times| {
        let link = |next: String, number| {
            response_file(&format!("{number}"), format!("'{next}' ").repeat(times))
        };
        (0..length).fold("-g".to_owned(), link)
    };
    assert!(planned([chain(100, 1)]).is_ok());
    for (length, times) in [(101, 1), (40, 2)] {
        assert!(matches!(planned([chain(length, times)]), Err(Error::ResponseFilesTooLarge(_))));
    }
    let huge = response_file("huge", "");
    fs::File::create(&huge[1..]).unwrap().set_len(1 << 40).unwrap();
    assert!(matches!(planned([huge]), Err(Error::ResponseFilesTooLarge(_))));
}

#[test]
fn a_response_file_knows_itself_by_any_name() {
    let name = response_file("self", "");
    let others = (1..20)
        .map(|count| format!("'{}{}self' ", &name[..name.len() - 4], "path/../".repeat(count)));
    response_file("self", String::from_iter(others));
    assert_eq!(planned([&name]).unwrap(), [OsString::from(name)]);
}
