//! `coretrace doctor`.

mod probe;
mod system;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use coretrace_abi::layout;
use coretrace_driver_shim::Environment;
use coretrace_driver_shim::survey::{self, Found};

use crate::embedded_assets;

/// Prints findings as they come, since probes take a while.
#[derive(Default)]
struct Report {
    problems: usize,
}

impl Report {
    /// A closed pipe does not change the verdict, which the exit status carries.
    fn line(&self, mark: &str, text: impl Display) {
        let text = text.to_string().replace('\n', "\n         ");
        let _ = writeln!(io::stdout(), "{mark:8} {text}");
    }

    fn ok(&self, text: impl Display) {
        self.line("ok", text);
    }

    fn note(&self, text: impl Display) {
        self.line("note", text);
    }

    /// Reports a problem. The text must name the fix.
    fn problem(&mut self, text: impl Display) {
        self.problems += 1;
        self.line("PROBLEM", text);
    }
}

pub fn run() -> Result<ExitCode> {
    let mut report = Report::default();
    for obstacle in system::obstacles() {
        report.problem(obstacle);
    }
    match embedded_assets::environment() {
        Ok(environment) => examine(&environment, &mut report),
        Err(error) => report.problem(error),
    }
    let verdict = match report.problems {
        0 => "No problems found.".to_owned(),
        1 => "1 problem found.".to_owned(),
        count => format!("{count} problems found."),
    };
    let _ = writeln!(io::stdout(), "\n{verdict}");
    Ok(if report.problems == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn examine(environment: &Environment, report: &mut Report) {
    check_files(environment, report);
    let clangs = usable_clangs(environment, report);
    if report.problems > 0 {
        return report.note("nothing was compiled; fix the above, and run this again");
    }
    for clang in clangs {
        match probe::try_out(&clang, environment) {
            Ok(()) => report.ok(format_args!(
                "clang {}: checked C and C++ programs build, run, and report a planted bug",
                clang.major
            )),
            Err(failure) => report.problem(format_args!("clang {}: {failure}", clang.major)),
        }
    }
}

fn check_files(environment: &Environment, report: &mut Report) {
    let prefix = &environment.prefix;
    report.ok(format_args!("CoreTrace {} in '{}'", env!("CARGO_PKG_VERSION"), prefix.display()));
    let majors: Vec<_> = environment.plugin_majors().iter().map(u32::to_string).collect();
    // Having no plugin is reported later, with the clang that needs one.
    if !majors.is_empty() {
        report.ok(format_args!("plugins for LLVM {}", majors.join(", ")));
    }
    for file in [layout::PLUGIN_CHOOSER, layout::HEADER].map(|place| prefix.join(place)) {
        if !file.is_file() {
            report.problem(format_args!("'{}' is missing; run 'make install'", file.display()));
        }
    }
    let runtime = [layout::RUNTIME_ARCHIVE, layout::RUNTIME_SHARED, layout::RUNTIME_EXPORTS];
    let lib_dir = environment.lib_dir();
    match runtime.into_iter().find_map(|name| environment.runtime_file(name).err()) {
        Some(missing) => report.problem(missing),
        None if lib_dir.as_os_str().as_encoded_bytes().contains(&b':') => {
            report.problem(format_args!(
                "the loader cannot search '{}'; move CoreTrace to a path with no colon",
                lib_dir.display()
            ));
        }
        None => report.ok(format_args!("runtime in '{}'", lib_dir.display())),
    }
}

/// A clang without a plugin is a problem only if the shim would run it.
fn usable_clangs(environment: &Environment, report: &mut Report) -> Vec<Found> {
    let mut others = survey::all(environment);
    let mut usable = Vec::new();
    let describe = |clang: &Found| format!("clang {} at '{}'", clang.major, clang.path.display());
    match survey::chosen(environment) {
        Ok(chosen) => {
            others.retain(|other| !other.is_at(&chosen.path));
            match &chosen.plugin {
                Ok(_) => {
                    report.ok(format_args!("{}, which the shim runs", describe(&chosen)));
                    usable.push(chosen);
                }
                Err(error) => report.problem(error),
            }
        }
        Err(error) => report.problem(error),
    }
    for clang in others {
        if clang.plugin.is_err() {
            report.note(format_args!(
                "{} has no plugin; to use it, install the headers of LLVM {} and run 'make install'",
                describe(&clang),
                clang.major
            ));
            continue;
        }
        report.ok(describe(&clang));
        // When `CT_CLANG` is set, only the clang that it names is worth a probe.
        if environment.clang.is_none() {
            usable.push(clang);
        }
    }
    usable
}
