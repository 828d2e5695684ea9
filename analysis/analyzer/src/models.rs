//! Model files, which say what functions do to resources, buffers and pointers.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use crate::globs::check_size;

const VERSION: &str = "1";

const INCLUDE: [&str; 2] = ["include", "shipped"];

const FORMS: &[&str] = &[
    "acquire_ret FUNCTION KIND",
    "acquire_out FUNCTION ARGUMENT KIND",
    "release_arg FUNCTION ARGUMENT KIND",
    "acquire_ret_if_null FUNCTION ARGUMENT KIND",
    "grow_out FUNCTION ARGUMENT KIND",
    "replace_arg FUNCTION ARGUMENT KIND",
    "adopt_arg FUNCTION ARGUMENT",
    "returns_count FUNCTION",
    "include shipped",
    "bounded_write FUNCTION BUFFER SIZE",
    "unbounded_write FUNCTION BUFFER",
    "noescape_arg FUNCTION ARGUMENT",
];

/// What a model may call the functions behind a new-expression: their symbols, and those demangled.
/// A line that matches one stands for all such expressions.
#[rustfmt::skip]
const NEW: &[&str] = &[
    "_Znwm", "_Znam", "operator new", "operator new[]", "operator new(unsigned long)",
    "operator new[](unsigned long)",
];

/// What a model may call the functions behind a delete-expression. A line that matches one stands
/// for all such expressions.
#[rustfmt::skip]
const DELETE: &[&str] = &[
    "_ZdlPv", "_ZdaPv", "_ZdlPvm", "_ZdaPvm", "operator delete", "operator delete[]",
    "operator delete(void*)", "operator delete[](void*)", "operator delete(void*, unsigned long)",
    "operator delete[](void*, unsigned long)",
];

/// The lines of any number of model files.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Models(Vec<Line>);

#[derive(Clone, Serialize, Deserialize)]
struct Line {
    function: String,
    effect: Effect,
    /// A shipped line describes the system's function, and not a namesake that the project defines.
    is_shipped: bool,
}

/// What one line says of a function. Arguments are counted from 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Effect {
    Returns,
    Fills {
        argument: usize,
    },
    Releases {
        argument: usize,
    },
    /// It acquires its result if this argument, which is otherwise the buffer for that, is null.
    ReturnsByDefault {
        argument: usize,
    },
    /// It leaves a resource behind this argument, even if it fails.
    Grows {
        argument: usize,
    },
    /// It releases this argument if it succeeds.
    Replaces {
        argument: usize,
    },
    /// It takes this argument over if it succeeds.
    Adopts {
        argument: usize,
    },
    /// Any result that is not negative means success.
    Counts,
    /// The kind in a shipped line. Those in other lines are free labels, which need not agree.
    Family(Arc<str>),
    Writes {
        buffer: usize,
        size: Option<usize>,
    },
    /// The function neither keeps nor releases this argument, or any argument if it is `None`.
    OnlyUses {
        argument: Option<usize>,
    },
}

/// What a model file is expected to describe.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Resources,
    Buffers,
    Escapes,
}

impl Effect {
    pub fn only_uses(&self, index: usize) -> bool {
        matches!(self, Effect::OnlyUses { argument } if argument.is_none_or(|it| it == index))
    }

    pub fn is_about_resources(&self) -> bool {
        self.subject() == Subject::Resources
    }

    fn subject(&self) -> Subject {
        match self {
            Effect::Returns
            | Effect::Fills { .. }
            | Effect::Releases { .. }
            | Effect::ReturnsByDefault { .. }
            | Effect::Grows { .. }
            | Effect::Replaces { .. }
            | Effect::Adopts { .. }
            | Effect::Counts
            | Effect::Family(_) => Subject::Resources,
            Effect::Writes { .. } => Subject::Buffers,
            Effect::OnlyUses { .. } => Subject::Escapes,
        }
    }
}

impl Models {
    pub fn describe(&self, subject: Subject) -> bool {
        self.0.iter().any(|line| line.effect.subject() == subject)
    }

    /// Adds the lines of one file, and returns whether it asks for the shipped model too. The
    /// message of an error starts with the line's number.
    pub fn add(&mut self, text: &str, is_shipped: bool) -> Result<bool> {
        let mut includes_shipped = false;
        let lines = text.lines().flat_map(|line| line.split('\r'));
        for (number, line) in (1..).zip(lines) {
            let words: Vec<_> =
                line.split('#').next().unwrap_or_default().split_whitespace().collect();
            let parsed = parse(&words).with_context(|| format!("line {number}"))?;
            includes_shipped |= words == INCLUDE;
            let Some((function, effect)) = parsed else { continue };
            let has_kind = form(words[0]).is_some_and(|form| form.ends_with("KIND"));
            let kind = words.last().filter(|_| is_shipped && has_kind);
            for effect in [effect].into_iter().chain(kind.map(|&it| Effect::Family(it.into()))) {
                self.0.push(Line { function: function.clone(), effect, is_shipped });
            }
        }
        Ok(includes_shipped)
    }

    pub(crate) fn compile(&self) -> Result<Catalog<'_>> {
        let mut functions = GlobSetBuilder::new();
        for line in &self.0 {
            functions.add(glob(&line.function)?);
        }
        Ok(Catalog { models: self, functions: functions.build()? })
    }
}

fn form(verb: &str) -> Option<&'static str> {
    FORMS.iter().copied().find(|form| form.split(' ').next() == Some(verb))
}

fn parse(words: &[&str]) -> Result<Option<(String, Effect)>> {
    let index = |word: &str| {
        word.parse()
            .map_err(|_| anyhow!("'{word}' is not the number of an argument; they count from 0"))
    };
    let effect = match *words {
        [] => return Ok(None),
        ["version", version] => {
            ensure!(
                version == VERSION,
                "this CoreTrace reads version {VERSION}, not {version}; upgrade it"
            );
            return Ok(None);
        }
        _ if words == INCLUDE => return Ok(None),
        ["acquire_ret", _, _] => Effect::Returns,
        ["acquire_out", _, argument, _] => Effect::Fills { argument: index(argument)? },
        ["release_arg", _, argument, _] => Effect::Releases { argument: index(argument)? },
        ["acquire_ret_if_null", _, argument, _] => {
            Effect::ReturnsByDefault { argument: index(argument)? }
        }
        ["grow_out", _, argument, _] => Effect::Grows { argument: index(argument)? },
        ["replace_arg", _, argument, _] => Effect::Replaces { argument: index(argument)? },
        ["adopt_arg", _, argument] => Effect::Adopts { argument: index(argument)? },
        ["returns_count", _] => Effect::Counts,
        ["bounded_write", _, buffer, size] => {
            Effect::Writes { buffer: index(buffer)?, size: Some(index(size)?) }
        }
        ["unbounded_write", _, buffer] => Effect::Writes { buffer: index(buffer)?, size: None },
        ["noescape_arg", _, "*"] => Effect::OnlyUses { argument: None },
        ["noescape_arg", _, argument] => Effect::OnlyUses { argument: Some(index(argument)?) },
        [verb, ..] => match form(verb) {
            Some(form) => bail!("write '{form}'"),
            None => bail!("'{verb:.40}' is unknown; write one of: {}", FORMS.join("; ")),
        },
    };
    glob(words[1])?;
    Ok(Some((words[1].into(), effect)))
}

fn glob(pattern: &str) -> Result<Glob> {
    check_size(pattern)?;
    let glob = GlobBuilder::new(pattern).empty_alternates(true).build();
    glob.map_err(|error| anyhow!("'{pattern}' is not a name or a glob: {}", error.kind()))
}

pub(crate) struct Catalog<'a> {
    models: &'a Models,
    functions: GlobSet,
}

impl Catalog<'_> {
    pub fn new_acquires(&self) -> bool {
        NEW.iter().flat_map(|name| self.effects(name, false)).any(|it| *it == Effect::Returns)
    }

    pub fn delete_releases(&self) -> bool {
        let mut effects = DELETE.iter().flat_map(|name| self.effects(name, false));
        effects.any(|effect| matches!(effect, Effect::Releases { .. }))
    }

    pub fn effects(
        &self,
        function: &str,
        is_defined_here: bool,
    ) -> impl Iterator<Item = &Effect> + use<'_> {
        let lines = self.functions.matches(function.trim_start_matches("__builtin_"));
        let lines = lines.into_iter().map(|line| &self.models.0[line]);
        lines.filter(move |line| !(line.is_shipped && is_defined_here)).map(|line| &line.effect)
    }
}

#[cfg(test)]
mod tests {
    use coretrace_findings::decode_text;
    use coretrace_test_support::mutator;
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_file_as_windows_saves_it_reads_the_same() -> Result<()> {
        let mut models = Models::default();
        let saved = "\u{feff}version 1\r\n\r\n\tacquire_ret  pool_{,re}get\tslot # why\r\n";
        models.add(&decode_text(saved.as_bytes()), false)?;
        let catalog = models.compile()?;
        let slot = Effect::Returns;
        assert_eq!(
            ["pool_get", "pool_reget", "pool_put"].map(|name| catalog.effects(name, true).next()),
            [Some(&slot), Some(&slot), None]
        );
        Ok(())
    }

    #[test]
    fn a_malformed_line_is_named_with_its_fix() {
        for (line, complaint) in [
            ("acquire malloc heap", "'acquire' is unknown; write one of: acquire_ret"),
            ("release_arg free heap", "write 'release_arg FUNCTION ARGUMENT KIND'"),
            ("bounded_write memcpy 0 -2", "'-2' is not the number of an argument"),
            ("noescape_arg str[ 0", "'str[' is not a name or a glob"),
            ("include mine.txt", "write 'include shipped'"),
            ("version 2", "this CoreTrace reads version 1, not 2"),
        ] {
            let error = Models::default().add(&format!("# first\n{line}"), false).expect_err(line);
            assert!(format!("{error:#}").starts_with(&format!("line 2: {complaint}")), "{error:#}");
        }
    }

    /// A function's name, a line about it, and what that means.
    fn line() -> impl Strategy<Value = (String, String, Effect)> {
        ("[a-c_:]{1,3}", 0..6_usize, 0..9_usize, 0..9_usize).prop_map(
            |(name, form, first, second)| {
                let (line, effect) = match form {
                    0 => (format!("acquire_ret {name} kind"), Effect::Returns),
                    1 => (
                        format!("acquire_out\t{name} {first} kind"),
                        Effect::Fills { argument: first },
                    ),
                    2 => (
                        format!(" release_arg {name}  {first} kind # why"),
                        Effect::Releases { argument: first },
                    ),
                    3 => (
                        format!("bounded_write {name} {first} {second}\r"),
                        Effect::Writes { buffer: first, size: Some(second) },
                    ),
                    4 => (
                        format!("unbounded_write {{{name},z*}} {first}"),
                        Effect::Writes { buffer: first, size: None },
                    ),
                    _ => (format!("noescape_arg {name} *"), Effect::OnlyUses { argument: None }),
                };
                (name, line + "\n", effect)
            },
        )
    }

    proptest! {
        #[test]
        fn a_function_has_the_effects_of_its_own_lines(lines in vec(line(), 1..8)) {
            let mut models = Models::default();
            models.add(&String::from_iter(lines.iter().map(|it| &*it.1)), false).unwrap();
            let (catalog, wanted) = (models.compile().unwrap(), &lines[0].0);
            let expected = lines.iter().filter(|it| it.0 == *wanted).map(|it| &it.2);
            prop_assert!(catalog.effects(wanted, false).eq(expected));
        }

        #[test]
        fn a_damaged_file_fails_at_a_line_or_not_at_all(lines in vec(line(), 1..4), mutator in mutator()) {
            let mut models = Models::default();
            match models.add(&mutator.mutate_text(&String::from_iter(lines.iter().map(|it| &*it.1))), false) {
                Ok(_) => prop_assert!(models.compile().is_ok()),
                Err(error) => prop_assert!(error.to_string().starts_with("line ")),
            }
        }
    }

    #[test]
    fn a_pattern_that_nests_without_end_is_refused() {
        let line = format!("acquire_ret {}{} kind", "{a,".repeat(50_000), "}".repeat(50_000));
        let error = Models::default().add(&line, false).expect_err("an error");
        assert!(format!("{error:#}").ends_with("split it"));
    }
}
