//! A user's shell: a scratch folder, and on `PATH` a prefix that was moved to a path with a space.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use coretrace_abi::layout;

use crate::project::{MOVED_PREFIX, Project};
use crate::report::ABORTED;
use crate::run::{self, Outcome};
use crate::toolchain::{NO_USER_CACHE, Toolchain};

/// All that scripts inherit. The test runner's `MAKEFLAGS` or `CC` would steer their builds.
const INHERITED: &[&str] = &["HOME", "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"];

pub struct Terminal {
    pub project: Project,
}

impl Terminal {
    pub fn new(toolchain: Toolchain) -> Result<Terminal> {
        let mut project = Project::new(toolchain)?;
        project.move_prefix(MOVED_PREFIX)?;
        Ok(Terminal { project })
    }

    pub fn newest() -> Result<Terminal> {
        Terminal::new(Toolchain::newest_packaged())
    }

    /// Starts with a copy of a folder of `fixtures/projects`.
    pub fn with_sources(name: &str) -> Result<Terminal> {
        let terminal = Terminal::newest()?;
        terminal.project.copy_in(&format!("fixtures/projects/{name}"))?;
        Ok(terminal)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.project.path(name)
    }

    pub fn write(&self, name: &str, contents: &str) -> Result<()> {
        Ok(fs::write(self.path(name), contents)?)
    }

    pub fn read(&self, name: &str) -> Result<String> {
        Ok(fs::read_to_string(self.path(name))?)
    }

    /// In `script`, `$CORETRACE` is the prefix, `$PLUGIN` its plugin and `$CT_CLANG` plain clang.
    pub fn outcome(&self, script: &str) -> Result<Outcome> {
        let toolchain = &self.project.toolchain;
        let mut search_path = toolchain.prefix.join(layout::BIN_DIR).into_os_string();
        search_path.extend([":".into(), env::var_os("PATH").unwrap_or_default()]);
        let mut shell = Command::new("sh");
        shell.arg("-ec").arg(format!("ulimit -c 0\n{script}")).current_dir(self.path(""));
        shell
            .env_clear()
            .envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        shell.env("PATH", search_path).env("CT_CLANG", toolchain.clang()).envs(NO_USER_CACHE);
        run::outcome(shell.env("CORETRACE", &toolchain.prefix).env("PLUGIN", toolchain.plugin()))
    }

    /// Both output streams of a script that must succeed.
    pub fn succeed(&self, script: &str) -> Result<String> {
        let Outcome { status, stdout, stderr } = self.outcome(script)?;
        ensure!(status == 0, "'{script}' gave status {status}:\n{stdout}{stderr}");
        Ok(stdout + &stderr)
    }

    pub fn succeed_silently(&self, script: &str) -> Result<()> {
        let output = self.succeed(script)?;
        ensure!(output.is_empty(), "'{script}' printed:\n{output}");
        Ok(())
    }

    /// `script` must abort with one report of `kind`, whose access is at `site` (`file:line`).
    pub fn expect_report(&self, script: &str, kind: &str, site: &str) -> Result<()> {
        let Outcome { status, stderr, .. } = self.outcome(script)?;
        let accesses: Vec<_> = stderr.lines().filter(|line| line.contains("  access=")).collect();
        let is_placed = matches!(accesses[..], [line] if line.contains(&format!("{site}:")));
        let is_exact = is_placed && stderr.contains(&format!("ct: {kind} "));
        ensure!(status == ABORTED && is_exact, "'{script}' gave status {status}:\n{stderr}");
        Ok(())
    }
}

/// Runs a script that must end with `status`.
#[track_caller]
pub fn expect(terminal: &Terminal, script: &str, status: i32) -> Outcome {
    let outcome = terminal.outcome(script).expect("a shell");
    assert_eq!(outcome.status, status, "{script}\n{}{}", outcome.stdout, outcome.stderr);
    outcome
}

/// Runs a script that must end with a given status and say `on_stderr`. Returns its standard output.
#[track_caller]
pub fn expect_saying(terminal: &Terminal, script: &str, status: i32, on_stderr: &str) -> String {
    let Outcome { stdout, stderr, .. } = expect(terminal, script, status);
    assert!(stderr.contains(on_stderr), "'{script}' did not say '{on_stderr}':\n{stderr}");
    stdout
}
