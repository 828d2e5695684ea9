//! `coretrace trace`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use coretrace_abi::recording::VARIABLE;
use indicatif::ProgressBar;
use signal_hook::consts::{SIGINT, SIGQUIT};

use crate::recording::flame::{Flame, Weight};
use crate::recording::summary::Summary;
use crate::recording::timeline::Timeline;
use crate::recording::{self, Recording, Session};

/// Record a program's calls and allocations, and summarize or export them
///
/// Calls are recorded in code built with --instrument --ct-trace, and allocations in any program
/// built with --instrument. The exit status is the program's.
#[derive(clap::Args)]
pub struct Arguments {
    /// Where to keep the recording
    #[arg(short, long, value_name = "FILE", default_value = "coretrace.trace")]
    output: PathBuf,
    /// The recording's greatest size; past it, the newest events replace the oldest
    #[arg(long, value_name = "MB", default_value_t = 256, value_parser = 1..=65536)]
    max_size: i64,
    /// Record only the functions that match one of these, with commas between
    #[arg(long, value_name = "GLOBS")]
    only: Vec<String>,
    /// Leave out the functions that match one of these
    #[arg(long, value_name = "GLOBS")]
    skip: Vec<String>,
    /// Record calls only this many deep
    #[arg(long, value_name = "N")]
    depth: Option<u32>,
    /// Record no allocations
    #[arg(long)]
    no_allocations: bool,
    /// Read this recording instead of running a program
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["output", "max_size", "only", "skip", "depth", "no_allocations"])]
    from: Option<PathBuf>,
    /// Write a timeline as JSON, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    timeline: Option<PathBuf>,
    /// Write a flame graph as SVG
    #[arg(long, value_name = "FILE")]
    flame: Option<PathBuf>,
    /// What the flame graph's widths stand for
    #[arg(long, value_name = "WHAT", default_value = "time", requires = "flame")]
    flame_by: Weight,
    /// How many rows each table of the summary has
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// The program and its arguments
    #[arg(trailing_var_arg = true, required_unless_present = "from", conflicts_with = "from")]
    program: Vec<OsString>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    if let Some(path) = &arguments.from {
        io::stdout().write_all(export(path, &arguments)?.as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    let status = record(&arguments)?;
    // Standard output is the program's.
    eprint!("\n{}", export(&arguments.output, &arguments)?);
    Ok(status.into())
}

fn record(arguments: &Arguments) -> Result<u8> {
    let [program, rest @ ..] = &arguments.program[..] else { unreachable!("clap requires one") };
    let program = which::which(program)
        .with_context(|| format!("cannot run {}; give the path of a program", program.display()))?;
    let session = Session::start(&arguments.output, arguments.max_size as u64 * (1 << 20))?;
    let mut command = Command::new(&program);
    command.args(rest).env(VARIABLE, std::path::absolute(&arguments.output)?);
    let settings = [
        ("CT_TRACE_ONLY", arguments.only.join(",")),
        ("CT_TRACE_SKIP", arguments.skip.join(",")),
        ("CT_TRACE_DEPTH", arguments.depth.map(|depth| depth.to_string()).unwrap_or_default()),
        ("CT_DISABLE_ALLOC_TRACE", "1".repeat(arguments.no_allocations.into())),
    ];
    command.envs(settings.into_iter().filter(|(_, value)| !value.is_empty()));

    // The keyboard signals the program too. Outliving it lets us show what it recorded.
    let is_over = std::sync::Arc::<std::sync::atomic::AtomicBool>::default();
    for signal in [SIGINT, SIGQUIT] {
        signal_hook::flag::register_conditional_default(signal, is_over.clone())?;
    }
    let status = command.status().with_context(|| format!("cannot run {}", program.display()))?;
    is_over.store(true, std::sync::atomic::Ordering::SeqCst);
    if !session.finish()? {
        eprintln!("coretrace: a process is still recording; read the rest later, with --from");
    }
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

/// Writes the files that are asked for, and returns the summary.
fn export(path: &Path, arguments: &Arguments) -> Result<String> {
    let recording =
        Recording::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let create = |target: &PathBuf| {
        let is_source = target.canonicalize().ok() == path.canonicalize().ok();
        ensure!(!is_source, "{} is the recording itself; export to another file", path.display());
        let file =
            File::create(target).with_context(|| format!("cannot write {}", target.display()));
        file.map(BufWriter::new)
    };
    let timeline = arguments.timeline.as_ref().map(create).transpose()?;
    let mut timeline = timeline.map(|file| Timeline::start(file, &recording)).transpose()?;
    let flame_file = arguments.flame.as_ref().map(create).transpose()?;
    let mut flame = flame_file.map(|file| (Flame::new(arguments.flame_by), file));
    let mut summary = Summary::new(&recording);

    // It shows only on a terminal.
    let progress = ProgressBar::new(recording.chunk_count() as u64);
    recording::replay(&recording, &|| progress.inc(1), |event| {
        summary.add(event);
        flame.iter_mut().for_each(|(flame, _)| flame.add(event));
        timeline.iter_mut().try_for_each(|timeline| timeline.add(event))
    })
    .context("cannot finish the export")?;
    progress.finish_and_clear();

    timeline.map(Timeline::finish).transpose().context("cannot write the timeline")?;
    flame.map(|(flame, file)| flame.write(file, &recording)).transpose()?;
    Ok(summary.render(arguments.top))
}
