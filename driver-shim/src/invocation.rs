//! Puts clang's command together.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use coretrace_abi::layout;
use coretrace_abi::options::{Options, Switch};
use coretrace_abi::stand_in::StandIn;

use crate::clang::Clang;
use crate::clang_flags::{EVEN_IF_UNUSED, Meaning};
use crate::command_line::{CFiles, CommandLine};
use crate::job::{Job, Product};
use crate::link_flags::{self, LinkFlags};
use crate::own_flags::{INSTRUMENT, Treatment};
use crate::response_file::Expansion;
use crate::{
    Driver, Environment, Error, asan_flags, compile_flags, compiler_cache, cxx_objects, help, llvm,
    plain_abi,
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
    /// For the user, about flags that will have no effect.
    pub warnings: Vec<String>,
}

impl Invocation {
    pub(crate) fn new(clang: PathBuf, arguments: Vec<OsString>) -> Invocation {
        Invocation { clang, arguments, warnings: Vec::new() }
    }

    pub fn warning_lines(&self, program: &str) -> String {
        self.warnings.iter().map(|warning| format!("{program}: warning: {warning}\n")).collect()
    }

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
            return Ok(Action::Run(Invocation::new(Clang::choose(environment)?.path, arguments)));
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
    let treatment = line.request.treatment(job)?;
    let clang = Clang::choose(environment)?;
    let environment = &environment.building_for(job.triple.clone().or(clang.triple()).as_deref());
    if line.is_cut_short {
        let arguments = line.for_clang(expansion, CFiles::AsGiven);
        return Ok(Invocation::new(clang.path, arguments));
    }
    // Scripts ask for the sanitizer's runtime to preload it. clang prints an absolute path as it is.
    if let Some(sanitizer) = job.file_asked_for.as_deref().and_then(link_flags::owner_of_runtime) {
        let runtime = link_flags::shared_runtime(Some(sanitizer), environment)?;
        let question = compile_flags::joined("-print-file-name=", &runtime);
        return Ok(Invocation::new(clang.path, vec![question]));
    }
    let is_checked = line.request.is_checked(job);
    if is_checked || job.sanitizers.stand_in().is_some() {
        refuse_other_allocators(job)?;
    }
    let warnings = match &treatment {
        Treatment::Instrumented(options) if job.compiles() => warnings(job, options)?,
        _ => Vec::new(),
    };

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
    match treatment {
        Treatment::PluginOnly(options) if job.compiles() => {
            compile = compile_flags::load_plugin(&clang.plugin(environment)?, &options);
        }
        Treatment::Plain | Treatment::PluginOnly(_) => {}
        Treatment::Instrumented(options) => {
            if job.compiles() {
                if compile_flags::poses_as_asan(&options) {
                    let libraries = plain_abi::within_reach(job, environment);
                    wrappers = plain_abi::wrap_everywhere(&libraries, &environment.prefix);
                }
                compile = compile_flags::instrument(job, &clang.plugin(environment)?, options);
                compile.extend(compile_flags::for_processor(environment.target()));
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
        }
    }
    // As with clang, a library that is only checked for leaks relies on its executable's runtime.
    let checks_leaks = job.sanitizers.has(StandIn::Leak);
    let mut link = if is_checked || checks_leaks && job.product() == Some(Product::Executable) {
        link_flags::runtime(job, driver, environment)?
    } else {
        LinkFlags::default()
    };

    if has_cxx_objects {
        // It applies to the libraries that clang puts last. The C++ may be in an unused member.
        link.after.extend(["-Xlinker", "--as-needed"].map(OsString::from));
    }
    if environment.is_under_cache && job.compiles() {
        let plugin = if compile.is_empty() { None } else { Some(clang.plugin(environment)?) };
        compile.extend(compiler_cache::reveal(
            job,
            &environment.prefix,
            &clang.path,
            plugin.as_deref(),
        ));
    }

    if checks_leaks && job.compiles() {
        compile.extend(compile_flags::for_leaks(job));
    }
    if let Some(withdrawal) = job.sanitizers.withdrawal() {
        compile.push(withdrawal.into());
        if job.has(Meaning::SharedRuntime) {
            // The flag was about our runtime. UBSan's shared one is on no search path.
            compile.push("-static-libsan".into());
        }
        if link_flags::lacks_ubsan_runtime(job, environment) {
            compile.push(link_flags::ADD_UBSAN_RUNTIME.into());
        }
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
    Ok(Invocation { clang: clang.path, arguments, warnings })
}

fn refuse_other_allocators(job: &Job) -> Result<(), Error> {
    let stand_in = job.sanitizers.stand_in();
    let ours = stand_in.map_or(INSTRUMENT.to_owned(), |it| format!("-fsanitize={}", it.name()));
    match job.sanitizers.incompatible() {
        Some(sanitizer) => Err(Error::IncompatibleSanitizer { sanitizer, ours }),
        None if job.has(Meaning::MemoryProfile) => Err(Error::MemoryProfiler { ours }),
        None => Ok(()),
    }
}

fn warnings(job: &Job, options: &Options) -> Result<Vec<String>, Error> {
    let mut warnings = Vec::new();
    for flag in &job.asan_flags {
        warnings.extend(flag.warning()?);
    }
    let checks = job.sanitizers.pointer_pairs().map(|name| format!("-fsanitize={name}"));
    warnings.extend(checks.map(|flag| asan_flags::unsupported(&flag)));
    if options.has(Switch::NoAsanCompat) && !job.ignore_lists.is_empty() {
        warnings.push("with --ct-no-asan-compat, CoreTrace checks what ignore lists name".into());
    }
    Ok(warnings)
}

pub(crate) fn driver_mode(driver: Driver) -> &'static str {
    match driver {
        Driver::C => "--driver-mode=gcc",
        Driver::Cxx => "--driver-mode=g++",
    }
}

/// Keeps clang from warning of added flags that this command has no use for.
fn even_if_unused(mut flags: Vec<OsString>) -> Vec<OsString> {
    if !flags.is_empty() {
        flags.insert(0, EVEN_IF_UNUSED[0].into());
        flags.push(EVEN_IF_UNUSED[1].into());
    }
    flags
}
