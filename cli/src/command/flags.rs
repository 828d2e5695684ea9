//! `coretrace flags`.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args};
use coretrace_abi::layout;
use coretrace_abi::stand_in::StandIn;
use coretrace_driver_shim::standalone::Build;
use coretrace_driver_shim::{Environment, Error, survey};

use super::ct_options::CtOptions;
use super::flags_text;
use crate::embedded_assets;

/// Print the flags that make stock clang build a checked program
///
/// Use them as CFLAGS="$(coretrace flags --cflags)" LDFLAGS="$(coretrace flags --ldflags)". One set
/// serves C and C++, executables and libraries.
#[derive(Args)]
#[command(group(ArgGroup::new("which").required(true).multiple(true)))]
pub struct Arguments {
    /// Print the flags for compiling C or C++
    #[arg(long, visible_alias = "cxxflags", group = "which")]
    cflags: bool,
    /// Print the flags for linking
    #[arg(long, visible_alias = "libs", group = "which")]
    ldflags: bool,
    /// The clang that the build will use [default: CC, else CT_CLANG, else any that has a plugin]
    #[arg(long, value_name = "CLANG", value_hint = clap::ValueHint::CommandName)]
    clang: Option<OsString>,
    /// Stand in for this sanitizer, with its options, reports and exit status
    #[arg(long, value_name = "SANITIZER", value_parser = sanitizer_names())]
    sanitize: Option<StandIn>,
    /// Quote awkward paths for make, CMake or eval, rather than put the flags in a response file
    #[arg(long)]
    quoted: bool,
    /// Implied; accepted so that the shim's flags can be reused
    #[arg(long, hide = true)]
    instrument: bool,
    /// The build's own flags, such as -isystem or -static-pie; they are allowed for, not printed
    #[arg(last = true, value_name = "CLANG-FLAG")]
    known: Vec<OsString>,
    #[command(flatten)]
    options: CtOptions,
}

fn sanitizer_names() -> impl TypedValueParser<Value = StandIn> {
    PossibleValuesParser::new(StandIn::ALL.map(StandIn::name)).try_map(|name| {
        StandIn::ALL.into_iter().find(|it| it.name() == name).context("unknown sanitizer")
    })
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let environment = embedded_assets::environment()?;
    let build = Build::new(arguments.options.words.into_iter().chain(arguments.known))?
        .standing_in_for(arguments.sanitize)
        .on_this_machine(&environment);
    let mut flags = Vec::new();
    if arguments.cflags {
        flags.extend(
            build.compile_flags(&plugin(arguments.clang, &environment)?, &environment.prefix),
        );
    }
    if arguments.ldflags {
        flags.extend(build.link_flags(&environment)?);
    }
    let mut line =
        if arguments.quoted { flags_text::quoted(&flags) } else { flags_text::unquoted(&flags)? };
    line.push(b'\n');
    io::stdout().write_all(&line)?;
    Ok(ExitCode::SUCCESS)
}

fn plugin(given: Option<OsString>, environment: &Environment) -> Result<PathBuf> {
    let cc = env::var_os("CC").filter(|command| !command.is_empty());
    let sources = [
        ("--clang", given),
        // Stock clang never reads `CT_CLANG`, so a `CC` that is a clang says more about the build.
        ("CC", cc.clone().filter(|command| survey::in_command(command, environment).is_some())),
        ("CT_CLANG", environment.clang.clone().map(OsString::from)),
        ("CC", cc),
    ];
    let Some((source, command)) = sources.into_iter().find_map(|(name, set)| Some((name, set?)))
    else {
        return plugin_for_any_clang(environment);
    };
    let found = survey::in_command(&command, environment).with_context(|| {
        let fix = advice(source, environment);
        format!("{source} is '{}', which is not a clang that runs here; {fix}", command.display())
    })?;
    let Ok(plugin) = found.plugin else {
        let (clang, fix) = (found.path.display(), advice(source, environment));
        bail!(
            "{source} names '{clang}', but no plugin for clang {} is installed; {fix}",
            found.major
        );
    };
    Ok(plugin)
}

/// A `CC` on the build's own command line is out of our sight, so plain `clang` is only a guess.
fn plugin_for_any_clang(environment: &Environment) -> Result<PathBuf> {
    let chooser = environment.prefix.join(layout::PLUGIN_CHOOSER);
    ensure!(chooser.is_file(), "'{}' is missing; run 'make install'", chooser.display());
    let clangs = survey::all(environment);
    if !clangs.iter().any(|clang| clang.plugin.is_ok()) {
        return Err(clangs
            .into_iter()
            .find_map(|c| c.plugin.err())
            .unwrap_or(Error::NoClang)
            .into());
    }
    if let Some(plain) = survey::in_command("clang".as_ref(), environment)
        && plain.plugin.is_err()
    {
        let (major, fix) = (plain.major, advice("CC", environment));
        eprintln!("coretrace: warning: 'clang' is clang {major}, which has no plugin; {fix}");
    }
    Ok(chooser)
}

fn advice(source: &str, environment: &Environment) -> String {
    match survey::all(environment).into_iter().find(|clang| clang.plugin.is_ok()) {
        Some(clang) => format!("build with '{}', and give that as {source}", clang.path.display()),
        None => "'coretrace doctor' says what to install".to_owned(),
    }
}
