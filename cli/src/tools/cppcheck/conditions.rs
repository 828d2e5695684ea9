//! Makes a tool that reads no system header take the branches of `#if` that the compiler takes.
//!
//! The tool gets only the macros that the project's conditions ask about. With all of them, it
//! would see the C library's internals in place of the names that it knows. Each macro is defined
//! in a stub of the header that brought it, so a test before the `#include` does not see it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use coretrace_analyzer::input::Unit;
use regex::Regex;

use crate::tools::external::preprocessor_flags;
use crate::tools::preprocessor::Preprocessor;

/// Clang's operators that ask about a feature.
#[rustfmt::skip]
const OPERATORS: &[&str] = &[
    "__has_attribute", "__has_builtin", "__has_c_attribute", "__has_constexpr_builtin",
    "__has_cpp_attribute", "__has_declspec_attribute", "__has_extension", "__has_feature",
    "__has_include_next", "__has_warning", "__is_identifier",
];

/// This is the one operator that cppcheck has too. It looks only in the folders that it is given.
const HAS_INCLUDE: &str = "__has_include";

/// Starts each line of clang's answers, and the names of the macros that hold them.
const ANSWER: &str = "__coretrace_answer";

macro_rules! patterns {
    ($($name:ident = $pattern:literal;)*) => {$(
        static $name: LazyLock<Regex> =
            LazyLock::new(|| Regex::new($pattern).expect("a valid pattern"));
    )*};
}

patterns! {
    CONDITION = r"(?m)^[ \t]*#[ \t]*(?:el)?if(n?def)?\b(.*)";
    DEFINED = r"\bdefined[\s(]*\w+";
    DEFINE = r"(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)";
    INCLUDE = r#"^#(?:include|import) [<"]([^>"]+)"#;
    LITERAL_OR_COMMENT = r#"(?s)("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|/\*.*?\*/|//[^\n]*"#;
    WORD = r"\w+";
    CALL = r"(\w+)\s*\(([^()]*)\)";
}

pub struct Answers {
    /// The tool must read this header before the source.
    pub header: PathBuf,
    /// Holds a file for each header that defines a needed macro, or that `__has_include` must find.
    pub stubs: PathBuf,
}

/// Writes the answers into `folder`. The tool already has the macros of the header `predefined`.
pub fn answer(
    unit: &Unit,
    preprocessor: &Preprocessor,
    predefined: &Path,
    folder: &Path,
) -> Result<Answers> {
    let mut macros = Macros::read(&preprocessor.expanded(unit, &unit.file)?);
    let predefined = String::from_utf8_lossy(&fs::read(predefined)?).into_owned();
    for (name, _) in predefined.lines().filter_map(definition) {
        macros.system.remove(name);
    }
    let files = preprocessor.included_files(unit)?.unwrap_or_else(|| vec![unit.file.clone()]);
    let conditions = Conditions::new(&files, &macros);

    let searched = Vec::from_iter(preprocessor_flags(unit));
    let searched = Vec::from_iter(searched.iter().filter_map(|flag| flag.strip_prefix("-I")));
    // A stub that the project's folders hide is useless, as the tool would read the real header.
    let is_hidden = |name| searched.iter().any(|folder| Path::new(folder).join(name).exists());
    let (mut header, mut stub_texts) = (String::new(), BTreeMap::<_, String>::new());
    for (name, line) in conditions.definitions(&macros) {
        match macros.headers[name].as_ref().filter(|&it| can_be_stub(it) && !is_hidden(it)) {
            Some(stub) => stub_texts.entry(stub.clone()).or_default().push_str(&line),
            None => header += &line,
        }
    }
    let asked = |operator: &&str| conditions.mentioned.contains(*operator);
    let operators = Vec::from_iter(OPERATORS.iter().copied().chain([HAS_INCLUDE]).filter(asked));
    if !operators.is_empty() {
        let uses = operators.iter().map(|&it| (it, conditions.operands(it, &macros)));
        for (operator, values) in evaluate(uses.collect(), unit, preprocessor, folder)? {
            header += &imitation(operator, &values);
            for (operand, _) in values.iter().filter(|it| operator == HAS_INCLUDE && it.1 != "0") {
                stub_texts.entry(operand.trim_matches(['<', '>', '"']).to_owned()).or_default();
            }
        }
    }
    // Finding this shows that the tool has `__has_include`.
    stub_texts.insert(format!("{ANSWER}.h"), String::new());
    let stubs = folder.join("stubs");
    fs::create_dir(&stubs)?;
    for (name, text) in stub_texts.iter().filter(|(name, _)| can_be_stub(name)) {
        let stub = stubs.join(name);
        fs::create_dir_all(stub.with_file_name(""))?;
        fs::write(stub, format!("#pragma once\n{text}"))?;
    }
    let answers = Answers { header: folder.join("answers.h"), stubs };
    fs::write(&answers.header, header).context("needs a temporary file")?;
    Ok(answers)
}

/// The macros of a unit, each with the text that follows its name in its definition.
#[derive(Default)]
struct Macros {
    /// The macros that system headers define and leave defined.
    system: BTreeMap<String, String>,
    own: BTreeMap<String, String>,
    /// For each system macro, the name in the project's `#include` that first brought it.
    headers: BTreeMap<String, Option<String>>,
}

impl Macros {
    fn read(expanded: &str) -> Macros {
        let (mut macros, mut is_in_system) = (Macros::default(), false);
        let (mut is_in_file, mut directive, mut header) = (false, None, None);
        for line in expanded.lines() {
            if let Some((place, flags)) = line.strip_prefix("# ").and_then(|it| it.rsplit_once('"'))
            {
                if !is_in_system {
                    header = directive.take_if(|_| flags.contains('1'));
                }
                is_in_system = flags.contains('3');
                // A forced include is a directive in `<built-in>`, which the tool never reads.
                is_in_file = !place.contains("\"<");
            } else if line.starts_with("#include") || line.starts_with("#import") {
                let found = INCLUDE.captures(line).filter(|_| is_in_file && !is_in_system);
                directive = found.map(|found| found[1].to_owned());
            } else if let Some((name, rest)) = definition(line) {
                if is_in_system {
                    macros.headers.entry(name.to_owned()).or_insert_with(|| header.clone());
                }
                let owner = if is_in_system { &mut macros.system } else { &mut macros.own };
                owner.insert(name.to_owned(), rest.to_owned());
            } else if let Some(name) = line.strip_prefix("#undef ").filter(|_| is_in_system) {
                macros.system.remove(name.trim());
            }
        }
        macros
    }

    fn bodies(&self, name: &str) -> impl Iterator<Item = &String> {
        self.own.get(name).into_iter().chain(self.system.get(name))
    }
}

fn definition(line: &str) -> Option<(&str, &str)> {
    let rest = line.strip_prefix("#define ")?;
    Some(rest.split_at(rest.find([' ', '(']).unwrap_or(rest.len())))
}

fn words(text: &str) -> impl Iterator<Item = String> {
    WORD.find_iter(text).map(|word| word.as_str().to_owned())
}

/// What the conditions in the project's files ask about.
#[derive(Default)]
struct Conditions {
    /// The conditions, and the bodies of the macros that they expand.
    texts: Vec<String>,
    mentioned: BTreeSet<String>,
    /// The names whose values matter, and not only whether they are defined.
    evaluated: BTreeSet<String>,
}

impl Conditions {
    fn new(files: &[PathBuf], macros: &Macros) -> Conditions {
        let (mut conditions, mut pending) = (Conditions::default(), Vec::new());
        let mut defined = BTreeSet::new();
        // A file that cannot be read is skipped, since the list includes missing headers.
        for bytes in files.iter().filter_map(|file| fs::read(file).ok()) {
            let text = String::from_utf8_lossy(&bytes).replace('\r', "").replace("\\\n", "");
            let text = LITERAL_OR_COMMENT.replace_all(&text, "$1 ");
            defined.extend(DEFINE.captures_iter(&text).map(|found| found[1].to_owned()));
            for found in CONDITION.captures_iter(&text) {
                let start = if found.get(1).is_some() { "defined" } else { "" };
                pending.push(format!("{start}{}", &found[2]));
            }
        }
        // The system's macro hides the project's fallback, so the code needs its value instead.
        let tested = BTreeSet::from_iter(pending.iter().flat_map(|text| words(text)));
        let has_fallback =
            |name: &&String| macros.system.contains_key(*name) && !macros.own.contains_key(*name);
        pending.extend(tested.intersection(&defined).filter(has_fallback).cloned());
        while let Some(text) = pending.pop() {
            conditions.mentioned.extend(words(&text));
            for name in words(&DEFINED.replace_all(&text, " ")) {
                if conditions.evaluated.insert(name.clone()) {
                    pending.extend(macros.bodies(&name).cloned());
                }
            }
            conditions.texts.push(text);
        }
        conditions
    }

    /// A macro whose value no condition needs stands for itself, which leaves the code as it is.
    fn definitions(&self, macros: &Macros) -> Vec<(&String, String)> {
        let needed = self.mentioned.iter().filter(|name| !macros.own.contains_key(*name));
        let line = |name: &String| {
            let rest = macros.system.get(name)?;
            Some(match self.evaluated.contains(name) {
                true => format!("#define {name}{rest}\n"),
                false => format!("#define {name} {name}\n"),
            })
        };
        needed.filter_map(|name| Some((name, line(name)?))).collect()
    }

    /// What `operator` is applied to, directly or through macros that wrap it.
    fn operands(&self, operator: &str, macros: &Macros) -> BTreeSet<String> {
        let mut callers = BTreeSet::from([operator.to_owned()]);
        loop {
            let wraps = |name: &&String| {
                !callers.contains(*name)
                    && macros.bodies(name).flat_map(|it| words(it)).any(|it| callers.contains(&it))
            };
            let Some(wrapper) = self.evaluated.iter().find(wraps) else { break };
            callers.insert(wrapper.clone());
        }
        let calls = self.texts.iter().flat_map(|text| CALL.captures_iter(text));
        let operands = calls.filter(|call| callers.contains(&call[1]));
        // A wrapper's parameter is no header's name, and clang would stop at it.
        let is_quoted = |operand: &String| operand.starts_with(['<', '"']);
        let wants_quotes = operator.starts_with(HAS_INCLUDE) || operator == "__has_warning";
        let operands = operands.map(|call| call[2].trim().to_owned());
        operands.filter(|it| !it.is_empty() && is_quoted(it) == wants_quotes).collect()
    }
}

/// Each operand of an operator, with its value.
type Values = Vec<(String, String)>;

/// Has clang evaluate each use. An operator that clang lacks in this language is left out.
fn evaluate<'a>(
    uses: Vec<(&'a str, BTreeSet<String>)>,
    unit: &Unit,
    preprocessor: &Preprocessor,
    folder: &Path,
) -> Result<Vec<(&'a str, Values)>> {
    let mut probe = String::new();
    for (row, (operator, operands)) in uses.iter().enumerate() {
        writeln!(probe, "#ifdef {operator}\n{ANSWER}_{row} 1")?;
        for (column, operand) in operands.iter().enumerate() {
            let (call, name) =
                (format!("{operator}({operand})"), format!("{ANSWER}_{row}_{column}"));
            // The two `__has_include` operators may stand only in a condition.
            let value = if operator.starts_with(HAS_INCLUDE) { "1" } else { &call };
            writeln!(probe, "#if {call}\n{name} {value}\n#endif")?;
        }
        writeln!(probe, "#endif")?;
    }
    let source = folder.join("probe");
    fs::write(&source, probe).context("needs a temporary file")?;
    let output = preprocessor.expanded(unit, &source)?;
    let lines = output.lines().filter_map(|line| line.strip_prefix(ANSWER)?.split_once(' '));
    let said = BTreeMap::from_iter(lines);
    let known =
        uses.into_iter().enumerate().filter(|(row, _)| said.contains_key(&*format!("_{row}")));
    let with_values = |(row, (operator, operands)): (usize, (&'a str, BTreeSet<String>))| {
        let value = |column| said.get(&*format!("_{row}_{column}")).unwrap_or(&"0").to_string();
        (operator, operands.into_iter().zip((0..).map(value)).collect())
    };
    Ok(known.map(with_values).collect())
}

/// Macros that give the same answers as `operator`.
fn imitation(operator: &str, values: &Values) -> String {
    let is_name = |operand: &str| operand.chars().all(|it| it == '_' || it.is_ascii_alphanumeric());
    if operator == HAS_INCLUDE {
        // Version 2.17 lacks the operator in C, and no macro can tell its operands apart.
        let stand_in = match Vec::from_iter(BTreeSet::from_iter(values.iter().map(|it| &it.1)))[..]
        {
            [] => format!("#define {operator}(name) 0"),
            [value] => format!("#define {operator}(name) {value}"),
            _ => format!("#error this version of cppcheck has no {operator} in this language"),
        };
        // Older versions have the operator, but `#ifdef` does not know it.
        format!(
            "#if {operator}(<{ANSWER}.h>)\n\
             #ifndef {operator}\n#define {operator} {operator}\n#endif\n\
             #else\n{stand_in}\n#endif\n"
        )
    } else if values.iter().all(|(operand, _)| is_name(operand)) {
        let row = |(operand, value): &_| format!("#define {ANSWER}{operator}_{operand} {value}\n");
        let rows: String = values.iter().map(row).collect();
        format!("#define {operator}(name) {ANSWER}{operator}_##name\n{rows}")
    } else {
        // No macro can tell operands such as `gnu::cold` apart, so they share one answer.
        let are_all_known = values.iter().all(|(_, value)| value != "0");
        format!("#define {operator}(name) {}\n", u8::from(are_all_known))
    }
}

/// Whether `name` is a plain relative path. Any other would lead out of the stubs' folder.
fn can_be_stub(name: &str) -> bool {
    Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
}
