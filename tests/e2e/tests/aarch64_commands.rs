//! The commands, built for AArch64 by `make test-long`, at work under qemu-system.
#![cfg(all(feature = "long", not(target_arch = "aarch64")))]

use anyhow::{Result, ensure};
use coretrace_e2e::folders::workspace;
use coretrace_e2e::machine::Machine;
use coretrace_e2e::project::Project;
use coretrace_e2e::run::Outcome;
use coretrace_e2e::status::FINDINGS;
use coretrace_e2e::toolchain::Toolchain;

fn run(project: &Project, script: &str) -> Result<Outcome> {
    project.script("job", script)?;
    let commands = workspace().join("target/stage-aarch64/bin");
    let setup = format!("export PATH='{}':$PATH", commands.display());
    project.toolchain.machine.run(&project.path("job"), &setup)
}

#[test]
fn a_run_passes_a_clean_program_and_gates_a_planted_bug() -> Result<()> {
    for machine in Machine::GUESTS {
        let project = Project::new(Toolchain::newest().on(machine))?;
        project.shim("--instrument main.c")?;
        let clean = run(&project, "coretrace run -- ./a.out")?;
        ensure!(clean.status == 0, "{}", clean.stderr);
        // The script hides the program's status, so only the report can fail the run.
        let script = "coretrace run --format sarif -- sh -c './a.out bug; true'";
        let Outcome { status, stdout, stderr } = run(&project, script)?;
        let is_exact =
            stdout.contains("heap-buffer-overflow") && stdout.contains("\"startLine\": 4");
        ensure!(status == FINDINGS && is_exact, "status {status}:\n{stdout}{stderr}");
    }
    Ok(())
}

#[test]
fn a_trace_is_recorded_and_read() -> Result<()> {
    let project = Project::new(Toolchain::newest().on(Machine::GUESTS[1]))?;
    project.shim("--instrument --ct-modules=all main.c")?;
    let Outcome { status, stdout, stderr } = run(&project, "coretrace trace -- ./a.out")?;
    ensure!(status == 0 && stderr.contains("main"), "status {status}:\n{stdout}{stderr}");
    Ok(())
}
