//! The readers of other tools' text, on generated and damaged output.

use std::path::{Path, PathBuf};

use coretrace_findings::Severity;
use coretrace_test_support::mutator;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::config::{Config, Policy};
use crate::process::{Ending, Finished};

#[derive(Clone, Copy, Debug)]
enum Printer {
    ClangTidy,
    Cppcheck,
    Tscancode,
}

/// The file, the line, the severity and the message.
type Said = (PathBuf, u32, Severity, String);

fn printer() -> impl Strategy<Value = Printer> {
    select(&[Printer::ClangTidy, Printer::Cppcheck, Printer::Tscancode][..])
}

fn said() -> impl Strategy<Value = Said> {
    let message = "[a-z](( \\[x\\])|(: )|(a.c:1:2: error: )|(\\) )|(% done)|[ -~é]){0,4}";
    (
        "/[a-z][a-z :é(]{0,5}\\.c".prop_map_into(),
        1_u32..,
        select(&[Severity::Error, Severity::Warning][..]),
        message,
    )
}

impl Printer {
    fn print(self, all: &[Said]) -> String {
        let one = |(file, line, severity, message): &Said| {
            let at = format!("{}:{line}", file.display());
            match self {
                Printer::ClangTidy => format!(
                    "{at}:7: {severity}: {message} [a-b,c]\n  1 | b.c:1:1: error: x [y]\n{at}:9: note: see\n"
                ),
                Printer::Cppcheck => {
                    format!("{at}:7: {severity}: {message} [id] [CWE-476]\n{at}:9: note: see\n")
                }
                Printer::Tscancode => {
                    format!("[Checking] 50% done\n[b.c:1] -> [{at}]: ({severity}) {message}\n")
                }
            }
        };
        all.iter().map(one).collect()
    }

    /// Reads the findings back, or returns `None` if the run is incomplete.
    fn read(self, text: &str) -> Option<Vec<Said>> {
        thread_local! {
            static CONFIG: Config =
                Config::new(&[], Path::new("/"), &Vec::from_iter(descriptors()), Policy::User).unwrap();
        }
        let printed = |stdout: &str, stderr: &str| Finished {
            ending: Ending::Exited(0),
            stdout: stdout.into(),
            stderr: stderr.into(),
        };
        let run = CONFIG.with(|config| {
            let (name, tally) = ("cppcheck", &Tally::new(&|_, _| {}));
            let (settings, (units, scripts, headers, program, parse, rules_in_baseline)) =
                (&config.tools.by_name[name], Default::default());
            let Config { folders, policy, .. } = config;
            let (job, file) = (
                &Job {
                    name,
                    folders,
                    policy,
                    settings,
                    units,
                    scripts,
                    headers,
                    program,
                    tally,
                    parse,
                    rules_in_baseline,
                },
                Path::new("/a.c"),
            );
            match self {
                Printer::ClangTidy => clang_tidy::read(job, file, &printed(text, "")).ok(),
                Printer::Cppcheck => Some(cppcheck::read(job, file, &printed("", text))),
                Printer::Tscancode => Some(tscancode::read(job, &printed("", text))),
            }
        })?;
        let found = run.findings.into_iter().map(|finding| finding.diagnostic);
        let said = found.map(|it| (it.location.file, it.location.line, it.severity, it.message));
        (run.failures.is_empty() && !run.is_uninterpreted).then(|| said.collect())
    }
}

proptest! {
    #[test]
    fn every_finding_is_read_as_it_was_printed(printer in printer(), all in vec(said(), 0..5)) {
        prop_assert_eq!(printer.read(&printer.print(&all)), Some(all));
    }

    #[test]
    fn damage_loses_no_later_finding_in_silence(printer in printer(), first in said(), last in said(), mutator in mutator()) {
        let text = mutator.mutate_text(&printer.print(&[first])) + "\n" + &printer.print(std::slice::from_ref(&last));
        prop_assert!(printer.read(&text).is_none_or(|found| found.last() == Some(&last)));
    }

    #[test]
    fn a_message_of_two_lines_is_not_lost_in_silence(printer in printer(), first in said(), mut last in said()) {
        last.3 += "\nmore";
        prop_assert!(printer.read(&printer.print(&[first, last])).is_none_or(|found| found.len() == 2));
    }
}
