//! Puts clang's command together.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use coretrace_abi::layout;

use crate::clang::Clang;
use crate::clang_flags::Meaning;
use crate::command_line::{CFiles, CommandLine};
use crate::link_flags::{self, LinkFlags};
use crate::own_flags::Treatment;
use crate::response_file::Expansion;
use crate::{
    Driver, Environment, Error, compile_flags, compiler_cache, cxx_objects, help, llvm, plain_abi,
};

#[derive(Debug)]
pub enum Action {
    ShowHelp(String),
    Run(Invocation),
}

#[derive(Debug)]
pub struct Invocation {
    pub clang: PathBuf,
    pub arguments: Vec<OsString>,
}

impl Invocation {
    pub fn command(&self) -> Command {
        let mut command = llvm::command(&self.clang);
        command.args(&self.arguments);
        command
    }
}

/// Decides what to do for a command. `arguments` excludes the program's name.
pub fn plan(
    driver: Driver,
    arguments: impl IntoIterator<Item = OsString>,
    environment: &Environment,
) -> Result<Action, Error> {
    let arguments: Vec<_> = arguments.into_iter().collect();
    match arguments.first() {
        None => return Ok(Action::ShowHelp(help::text(driver))),
        // clang's inner tools have flags of their own, and must be named first.
        Some(first) if first.as_encoded_bytes().starts_with(b"-cc1") => {
            let clang = Clang::choose(environment)?.path;
            return Ok(Action::Run(Invocation { clang, arguments }));
        }
        Some(_) => {}
    }
    let expansion = Expansion::of(arguments);
    let line = CommandLine::parse(&expansion)?;
    if line.request.help {
        return Ok(Action::ShowHelp(help::text(driver)));
    }
    rewrite(driver, &line, &expansion, environment).map(Action::Run)
}

fn rewrite(
    driver: Driver,
    line: &CommandLine,
    expansion: &Expansion,
    environment: &Environment,
) -> Result<Invocation, Error> {
    let job = &line.job;
    let treatment = line.request.treatment()?;
    let clang = Clang::choose(environment)?;
    if line.is_cut_short {
        let arguments = line.for_clang(expansion, CFiles::AsGiven);
        return Ok(Invocation { clang: clang.path, arguments });
    }

    // Only `clang++` knows which C++ library to link and how, so it is borrowed for the purpose.
    let has_cxx_objects = driver == Driver::C
        && job.driver.is_none()
        && !job.links_cxx_sources()
        && cxx_objects::need_cxx_library(job, environment);
    let (driver, c_files) = match job.driver {
        Some(chosen) => (chosen, CFiles::AsGiven),
        None if driver == Driver::C && (job.links_cxx_sources() || has_cxx_objects) => {
            (Driver::Cxx, CFiles::PinnedToC)
        }
        None => (driver, CFiles::AsGiven),
    };

    let (mut wrappers, mut compile) = (Vec::new(), Vec::new());
    let mut link = LinkFlags::default();
    match treatment {
        Treatment::PluginOnly(options) if job.compiles() => {
            compile = compile_flags::load_plugin(&clang.plugin(environment)?, &options);
        }
        Treatment::Plain | Treatment::PluginOnly(_) => {}
        Treatment::Instrumented(options) => {
            if let Some(sanitizer) = job.incompatible_sanitizer() {
                return Err(Error::IncompatibleSanitizer { sanitizer });
            }
            if job.has(Meaning::MemoryProfile) {
                return Err(Error::MemoryProfiler);
            }
            if job.compiles() {
                if compile_flags::poses_as_asan(&options) {
                    let libraries = plain_abi::within_reach(job, environment);
                    wrappers = plain_abi::wrap_everywhere(&libraries, &environment.prefix);
                }
                compile = compile_flags::instrument(job, &clang.plugin(environment)?, options);
                // Code under `#ifdef __CORETRACE__` includes our header; last, so it hides no other.
                compile.extend([
                    "-idirafter".into(),
                    environment.prefix.join(layout::INCLUDE_DIR).into(),
                ]);
            }
            let (since, quiet) = compile_flags::REPEAT_QUIETLY;
            if job.compiles_ir() && clang.major() >= Some(since) {
                compile.extend(quiet.map(OsString::from));
            }
            link = link_flags::runtime(job, driver, environment)?;
        }
    }

    if has_cxx_objects {
        // It applies to the libraries that clang puts last. The C++ may be in an unused member.
        link.after.extend(["-Xlinker", "--as-needed"].map(OsString::from));
    }
    if environment.is_under_cache && job.compiles() {
        let plugin = if compile.is_empty() { None } else { Some(clang.plugin(environment)?) };
        compile.extend(compiler_cache::reveal(job, [&clang.path].into_iter().chain(&plugin)));
    }

    let mut arguments = Vec::new();
    if job.driver.is_none() && driver != clang.default_driver() {
        arguments.push(driver_mode(driver).into());
    }
    if let Some(dir) = &environment.resource_dir {
        arguments.extend(even_if_unused(vec!["-resource-dir".into(), dir.into()]));
    }
    arguments.extend(even_if_unused([wrappers, link.before].concat()));
    arguments.extend(line.for_clang(expansion, c_files));
    arguments.extend(even_if_unused([compile, link.after].concat()));
    if line.request.in_memory {
        if !job.has(Meaning::EmitIr) {
            return Err(Error::InMemoryNeedsIr);
        }
        arguments.extend(["-o".into(), "-".into()]);
    }
    Ok(Invocation { clang: clang.path, arguments })
}

fn driver_mode(driver: Driver) -> &'static str {
    match driver {
        Driver::C => "--driver-mode=gcc",
        Driver::Cxx => "--driver-mode=g++",
    }
}

/// Keeps clang from warning of added flags that this command has no use for.
fn even_if_unused(mut flags: Vec<OsString>) -> Vec<OsString> {
    if !flags.is_empty() {
        flags.insert(0, "--start-no-unused-arguments".into());
        flags.push("--end-no-unused-arguments".into());
    }
    flags
}
