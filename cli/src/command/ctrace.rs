//! `ctrace`, the front end for clients that were written for the original orchestrator.

use anyhow::{Result, ensure};
use coretrace_findings::render::{self, Format};
use coretrace_findings::{Report, ToolRun, Verdict, save};

use super::{analyze, delivery, streams};
use crate::compat::ctrace::{self, Ctrace, Transport};
use crate::compat::plain_paths;
use crate::config::{Commands, Config, Flags, Policy};
use crate::load::Loaded;
use crate::server;

pub fn run(flags: Flags<Ctrace>) -> Result<Verdict> {
    let mut loaded = load(&flags)?;
    let given = flags.document(&loaded.config.folders.current);
    let transport = Transport::choose(&mut loaded.remainder, &given)?;
    delivery::warn(&loaded.warnings());
    let Loaded { config, documents, .. } = loaded;
    match transport {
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
    let text = match config.format {
        Format::Sarif => plain_paths::sarif(&report, &ctrace::typed_inputs(&given)),
        format => render::render(&report, format, None),
    };
    send_copies(&text, &config, &transport);
    streams::print(&text)?;
    summarize(&report, &config);
    Ok(report.verdict())
}

/// The default report file depends on the format, which is known only after a first load.
fn load(flags: &Flags<Ctrace>) -> Result<Loaded> {
    let loaded = Loaded::from_flags(flags, Policy::Editor)?;
    let Some(default) = ctrace::default_report_file(&loaded.documents, &loaded.config) else {
        return Ok(loaded);
    };
    let documents = [default].into_iter().chain(loaded.documents).collect();
    Loaded::new(documents, &loaded.config.folders.current, Policy::Editor)
}

/// Standard output always gets the report, so losing a copy is worth only a warning.
fn send_copies(text: &str, config: &Config, transport: &Transport) {
    if let Some(file) = &config.report_file
        && let Err(error) = save(file, text.as_bytes())
    {
        warn(format!("cannot write {}: {error}", file.display()));
    }
    if let Transport::Socket(socket) = transport
        && let Err(error) = ctrace::send(socket, text)
    {
        warn(format!("cannot send the report to {}: {error}", socket.display()));
    }
}

fn summarize(report: &Report, config: &Config) {
    delivery::summarize(report, config);
    // The summary names only tools that failed outright, but the VS Code extension looks for all.
    let has_failed_on_files =
        |run: &ToolRun| !run.failures.is_empty() && run.failures.iter().all(|it| it.file.is_some());
    if report.runs.iter().any(has_failed_on_files) {
        let tools = report.failed_tools().join(", ");
        streams::tell(&format!("Analysis incomplete: {tools} could not run on every input.\n"));
    }
}

fn warn(warning: String) {
    delivery::warn(&[warning]);
}
