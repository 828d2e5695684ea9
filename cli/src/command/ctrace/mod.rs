//! `ctrace`: the original orchestrator's command line, for the clients that were written for it.

mod plain_paths;

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use coretrace_findings::render::{self, Format};
use coretrace_findings::{Report, ToolRun, Verdict, save};

use super::{analyze, delivery, streams};
use crate::config::subsets::Ctrace;
use crate::config::{Commands, Config, Flags, Transport};
use crate::server;

/// A listener that never reads must not hold up the run.
const SOCKET_PATIENCE: Duration = Duration::from_secs(10);

pub fn run(flags: Flags<Ctrace>) -> Result<Verdict> {
    let (documents, config) = flags.documents_and_config()?;
    delivery::warn(&config.warnings);
    match config.transport {
        Transport::Http => return server::serve(&documents, &config).map(|()| Verdict::Clean),
        Transport::Socket(_) => {
            warn("--ipc socket is deprecated; read standard output, or use --ipc serve".into())
        }
        Transport::Streams => {}
    }
    ensure!(
        !config.tools.is_nothing_selected(),
        "no analysis is selected; give --static, --dyn or --invoke TOOLS"
    );
    ensure!(
        !matches!(config.inputs.commands, Commands::UsualDatabase),
        "nothing to analyze; give --input FILES or --compile-commands PATH"
    );
    let report = analyze::analyze(&config)?;
    deliver(&report, &config)?;
    Ok(report.verdict())
}

/// Standard output always gets the report, so losing a copy is worth only a warning.
fn deliver(report: &Report, config: &Config) -> Result<()> {
    let text = match config.format {
        Format::Sarif => plain_paths::sarif(report, &config.inputs.typed),
        format => render::render(report, format, None),
    };
    if let Some(file) = &config.report_file
        && let Err(error) = save(file, text.as_bytes())
    {
        warn(format!("cannot write {}: {error}", file.display()));
    }
    if let Transport::Socket(socket) = &config.transport
        && let Err(error) = send(socket, &text)
    {
        warn(format!("cannot send the report to {}: {error}", socket.display()));
    }
    streams::print(&text)?;
    delivery::summarize(report, config);
    // The summary names only tools that failed outright; the VS Code extension looks for all.
    let has_failed_on_files =
        |run: &ToolRun| !run.failures.is_empty() && run.failures.iter().all(|it| it.file.is_some());
    if report.runs.iter().any(has_failed_on_files) {
        let tools = report.failed_tools().join(", ");
        streams::tell(&format!("Analysis incomplete: {tools} could not run on every input.\n"));
    }
    Ok(())
}

fn send(socket: &Path, text: &str) -> io::Result<()> {
    let mut stream = UnixStream::connect(socket)?;
    stream.set_write_timeout(Some(SOCKET_PATIENCE))?;
    stream.write_all(text.as_bytes())
}

fn warn(warning: String) {
    delivery::warn(&[warning]);
}
