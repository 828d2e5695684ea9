//! `coretrace trace`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, ExitStatus};

use anyhow::{Context, Result, ensure};
use coretrace_abi::recording::VARIABLE;
use coretrace_findings::Draft;
use indicatif::{ProgressBar, ProgressStyle};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGTERM};
use signal_hook::iterator::Signals;

use crate::process;
use crate::recording::flame::{Flame, Weight};
use crate::recording::summary::Summary;
use crate::recording::timeline::Timeline;
use crate::recording::{self, Order, Recording, Session};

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
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        process::exit_on_signals()?;
        export(file, path, &arguments, &mut io::stdout())?;
        return Ok(ExitCode::SUCCESS);
    }
    let (file, status) = record(&arguments)?;
    // Standard output is the program's.
    eprintln!();
    export(file, &arguments.output, &arguments, &mut io::stderr())?;
    Ok(status.into())
}

fn record(arguments: &Arguments) -> Result<(File, u8)> {
    let [program, rest @ ..] = &arguments.program[..] else { unreachable!("clap requires one") };
    let path = which::which(program)
        .with_context(|| format!("cannot run {}; give the path of a program", program.display()))?;
    let session = Session::start(&arguments.output, arguments.max_size as u64 * (1 << 20))?;
    let mut command = Command::new(path);
    command.arg0(program).args(rest).env(VARIABLE, std::path::absolute(&arguments.output)?);
    let settings = [
        ("CT_TRACE_ONLY", arguments.only.join(",")),
        ("CT_TRACE_SKIP", arguments.skip.join(",")),
        ("CT_TRACE_DEPTH", arguments.depth.map(|depth| depth.to_string()).unwrap_or_default()),
        ("CT_DISABLE_ALLOC_TRACE", "1".repeat(arguments.no_allocations.into())),
    ];
    command.envs(settings.into_iter().filter(|(_, value)| !value.is_empty()));

    let child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
    let status = wait_for(child)?;
    if !session.finish()? {
        eprintln!("coretrace: a process is still recording; read the rest later, with --from");
    }
    let status = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1);
    Ok((session.into_file(), status as u8))
}

/// Outlives the signals that end the program, so as to show what it recorded.
fn wait_for(mut child: Child) -> Result<ExitStatus> {
    let mut signals = Signals::new(process::ending_signals().into_iter().chain([SIGCHLD]))?;
    loop {
        if let Some(status) = child.try_wait()? {
            process::exit_on_signals()?;
            return Ok(status);
        }
        // Only SIGTERM is forwarded, since a terminal sends the other signals to the program too.
        if signals.wait().filter(|&signal| signal == SIGTERM).count() > 0 {
            kill_process(Pid::from_child(&child), Signal::TERM)?;
        }
    }
}

/// Writes the summary, and the files that are asked for.
fn export(file: File, path: &Path, arguments: &Arguments, output: &mut dyn Write) -> Result<()> {
    let recording =
        Recording::read(file).with_context(|| format!("cannot read {}", path.display()))?;
    let create = |target: &PathBuf| {
        let is_source = target.canonicalize().ok() == path.canonicalize().ok();
        ensure!(!is_source, "{} is the recording itself; export to another file", path.display());
        let draft =
            process::draft(target).with_context(|| format!("cannot write {}", target.display()));
        draft.map(BufWriter::new)
    };
    let mut timeline_file = arguments.timeline.as_ref().map(create).transpose()?;
    let mut flame_file = arguments.flame.as_ref().map(create).transpose()?;
    let mut timeline =
        timeline_file.as_mut().map(|file| Timeline::start(file, &recording)).transpose()?;
    let mut flame = flame_file.is_some().then(|| Flame::new(arguments.flame_by));
    let mut summary = Summary::new(&recording);

    // The bar shows only on a terminal.
    let style = ProgressStyle::with_template("Reading the recording {wide_bar} {percent}%")?;
    let progress = ProgressBar::new(recording.chunk_count() as u64).with_style(style);
    let after_chunk = &|| progress.inc(1);
    // Most runs want only the summary, whose loop is far quicker with nothing else in it.
    let replayed = if timeline.is_none() && flame.is_none() {
        summary.add_all(after_chunk)
    } else {
        let order = if timeline.is_some() { Order::All } else { Order::Blocks };
        recording::replay(&recording, order, after_chunk, |event| {
            summary.add(event);
            if let Some(flame) = &mut flame {
                flame.add(event);
            }
            timeline.as_mut().map_or(Ok(()), |timeline| timeline.add(event))
        })
    };
    replayed.context("cannot finish the export")?;
    progress.finish_and_clear();
    output.write_all(summary.render(arguments.top).as_bytes())?;

    let keep =
        |file: Option<BufWriter<Draft>>| file.map_or(Ok(()), |file| file.into_inner()?.finish());
    let finished = timeline.map_or(Ok(()), Timeline::finish);
    finished.and_then(|()| keep(timeline_file)).context("cannot write the timeline")?;
    if let (Some(flame), Some(file)) = (flame, &mut flame_file) {
        flame.write(file, &recording)?;
    }
    keep(flame_file).context("cannot write the flame graph")
}
