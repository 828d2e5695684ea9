//! The lists that people keep for AddressSanitizer and LeakSanitizer, in files and in hooks.

use std::ffi::{CStr, c_char};
use std::path::{Path, PathBuf};

use coretrace_abi::kind::Kind;

use super::{Glob, Names, Subject, Suppression, read};
use crate::base::log::printable;
use crate::sys::process;

type Types = [(&'static str, Subject, Names)];

const ERROR_TYPES: &Types = &[
    ("interceptor_name", Subject::LibraryCall, Names::Subject),
    ("interceptor_via_fun", Subject::LibraryCall, Names::Functions),
    ("interceptor_via_lib", Subject::LibraryCall, Names::Modules),
    ("odr_violation", Subject::Kind(Kind::OdrViolation), Names::Subject),
    ("alloc_dealloc_mismatch", Subject::Kind(Kind::AllocDeallocMismatch), Names::Functions),
];

const LEAK_TYPES: &Types = &[("leak", Subject::Kind(Kind::Leak), Names::Frames)];

type Hook = extern "C" fn() -> *const c_char;

#[derive(Default)]
pub struct List {
    pub suppressions: Vec<Suppression>,
    /// The first thing that was wrong.
    pub problem: Option<String>,
}

macro_rules! list_of {
    ($types:expr, $file:expr, $hook:literal) => {
        // SAFETY: that is the function's signature.
        List::of($types, $file, $hook, unsafe { optional_function!($hook => Hook) })
    };
}

pub fn for_errors(file: Option<&Path>) -> List {
    list_of!(ERROR_TYPES, file, "__asan_default_suppressions")
}

pub fn for_leaks(file: Option<&Path>) -> List {
    list_of!(LEAK_TYPES, file, "__lsan_default_suppressions")
}

impl List {
    fn of(types: &Types, file: Option<&Path>, hook_name: &str, hook: Option<Hook>) -> List {
        let mut list = List::default();
        if let Some(path) = file.map(resolve) {
            let name = printable(&path.to_string_lossy());
            match read(&path) {
                Ok(bytes) => list.add(types, &name, &bytes),
                Err(error) => {
                    list.problem = Some(format!("cannot read the suppressions in {name}: {error}"));
                }
            }
        }
        if let Some(text) = hook.map(|hook| hook()).filter(|text| !text.is_null()) {
            // SAFETY: the function returns a C string or null.
            list.add(types, hook_name, unsafe { CStr::from_ptr(text) }.to_bytes());
        }
        list
    }

    fn add(&mut self, types: &Types, source: &str, text: &[u8]) {
        let text = encoding_rs::UTF_8.decode(text).0;
        let lines = (1..).zip(text.lines().map(str::trim_ascii));
        for (number, line) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
            match parse_line(types, line) {
                Some(suppression) => self.suppressions.push(suppression),
                None => {
                    self.problem.get_or_insert_with(|| {
                        let known = Vec::from_iter(types.iter().map(|row| row.0)).join(", ");
                        format!(
                            "{source}:{number}: write a suppression as TYPE:PATTERN; the types here are {known}"
                        )
                    });
                }
            }
        }
    }
}

/// A relative path that leads nowhere from the working directory is tried beside the executable.
fn resolve(path: &Path) -> PathBuf {
    let beside_executable = || {
        let beside = process::executable_path(&mut [0; _]).parent()?.join(path);
        beside.exists().then_some(beside)
    };
    (!path.exists()).then(beside_executable).flatten().unwrap_or_else(|| path.to_owned())
}

fn parse_line(types: &Types, line: &str) -> Option<Suppression> {
    let (name, template) = line.split_once(':')?;
    let &(_, subject, names) = types.iter().find(|row| row.0 == name)?;
    Some(Suppression { subject, names, glob: glob_of(template), template: Some(template.into()) })
}

/// A template matches anywhere in a name, unless it is anchored. Nothing after a `$` counts.
fn glob_of(template: &str) -> Glob {
    let glob = template.strip_prefix('^').map_or(format!("*{template}"), str::to_owned);
    Glob::new(&glob.split_once('$').map_or(format!("{glob}*"), |(start, _)| start.to_owned()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_type_of_the_other_tool_is_a_problem_that_names_its_line() {
        let mut list = List::default();
        list.add(LEAK_TYPES, "f", b"# note\r\n\n\t leak:ns::f \r\ninterceptor_name:g\nleak :h\n");
        let templates = Vec::from_iter(list.suppressions.iter().map(|it| it.template.as_deref()));
        assert_eq!(templates, [Some("ns::f")]);
        assert!(list.problem.unwrap().starts_with("f:4: "));
    }

    #[test]
    fn an_anchor_holds_at_the_start_of_the_whole_path() {
        let matches = |line| parse_line(LEAK_TYPES, line).unwrap().matches_path("/a/b.c".as_ref());
        assert!(matches("leak:^/a/*.c$") && matches("leak:b.c") && !matches("leak:^b.c"));
    }

    proptest! {
        #[test]
        fn a_template_matches_anywhere_unless_anchored(text in "[ab?]{1,3}", name in "[ab?]{0,6}") {
            let matches = |template: String| glob_of(&template).matches(&name);
            prop_assert_eq!(matches(text.clone()), name.contains(&text));
            prop_assert_eq!(matches(format!("^{text}")), name.starts_with(&text));
            prop_assert_eq!(matches(format!("{text}$")), name.ends_with(&text));
            prop_assert_eq!(matches(format!("^{text}$")), name == text);
        }
    }
}
