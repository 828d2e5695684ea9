//! Scripts that take their flags from one route or the other.

use anyhow::{Result, ensure};
use coretrace_e2e::project::Project;
use coretrace_e2e::run::{self, Outcome};

pub const FROM_FLAGS: &str =
    r#"CFLAGS=$(coretrace flags --cflags); LDFLAGS=$(coretrace flags --ldflags)"#;

pub const FROM_PKG_CONFIG: &str =
    r#"CFLAGS=$(pkg-config --cflags coretrace); LDFLAGS=$(pkg-config --libs coretrace)"#;

pub const CALLER: &str =
    "int bug(int, char **);\nint main(int n, char **v) { return bug(n, v); }\n";

pub fn moved_to(name: &str) -> Result<Project> {
    let mut project = Project::newest()?;
    project.move_prefix(name)?;
    Ok(project)
}

/// Runs `script` with the flags that `source` sets exported.
pub fn build(project: &Project, source: &str, script: &str) -> Result<String> {
    run::succeed(&mut project.shell(&format!("{source}; export CFLAGS LDFLAGS; {script}")))
}

pub fn refusal(project: &Project, script: &str) -> Result<String> {
    let Outcome { status, stdout, stderr } = run::outcome(&mut project.shell(script))?;
    ensure!(status != 0 && stdout.is_empty(), "{script} gave {status}:\n{stdout}");
    Ok(stderr)
}
