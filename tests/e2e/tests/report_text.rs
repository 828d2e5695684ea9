//! How a report's text depends on the terminal, and on the program's debug information.

use std::fs;

use anyhow::{Result, ensure};
use coretrace_e2e::project::Project;
use coretrace_e2e::report::ABORTED;
use coretrace_e2e::run::{self, Outcome};

#[test]
fn reports_have_colour_only_on_a_terminal_without_no_color() -> Result<()> {
    // Runs its arguments with a terminal as stderr, and copies what they write to stdout.
    const TERMINAL: &str = "#include <pty.h>
        #include <unistd.h>
        int main(int count, char **arguments) {
            int terminal;
            char byte;
            if (forkpty(&terminal, 0, 0, 0) == 0)
                return execv(arguments[1], arguments + 1);
            while (read(terminal, &byte, 1) == 1)
                write(1, &byte, 1);
        }";
    let project = Project::newest()?;
    fs::write(project.path("terminal.c"), TERMINAL)?;
    project.shim("terminal.c -lutil -o terminal")?;
    project.shim("--instrument main.c")?;
    ensure!(!project.run_twice()?.stderr.contains('\x1b'), "colour in a pipe");
    for (setup, has_colour) in
        [("", true), ("export NO_COLOR=1", false), ("export NO_COLOR=", true)]
    {
        let mut terminal = run::program(&project.path("terminal"), setup);
        let shown = run::succeed(terminal.args(["./a.out", "bug"]))?;
        ensure!(shown.contains("ct: heap-buffer-overflow"), "{shown}");
        ensure!(shown.contains('\x1b') == has_colour, "after '{setup}':\n{shown}");
    }
    Ok(())
}

#[test]
fn every_form_of_debug_information_gives_lines() -> Result<()> {
    let project = Project::newest()?;
    for flags in ["-g0", "-gdwarf-4", "-g -gz", "-g -gsplit-dwarf"] {
        project.shim(&format!("--instrument -O2 {flags} main.c"))?;
        project.expect_report().map_err(|error| error.context(flags))?;
    }
    Ok(())
}

#[test]
fn a_stripped_program_reports_offsets() -> Result<()> {
    let project = Project::newest()?;
    project.shim("--instrument -s main.c")?;
    let Outcome { status, stderr, .. } = project.run_twice()?;
    ensure!(status == ABORTED && stderr.contains("a.out+0x"), "status {status}:\n{stderr}");
    Ok(())
}
