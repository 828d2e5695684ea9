//! How a report's text depends on the terminal, and on the program's debug information.

use std::fs;
use std::process::Command;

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

/// Builds a program whose bad access is in an inlined function, and returns its report.
fn inlined_report(mode: &str, flags: &str, afterwards: &str) -> Result<String> {
    const SOURCE: &str = "struct Block { volatile char *bytes; };
        static inline __attribute__((always_inline)) void poke(Block b, int i) { b.bytes[i] = 0; }
        extern \"C\" void *malloc(unsigned long);
        int main(int count, char **) { poke({(char *)malloc(4)}, 3 + count); }";
    let project = Project::newest()?;
    fs::write(project.path("poke.cpp"), SOURCE)?;
    project.shim(&format!("{mode} -O1 -g {flags} -c poke.cpp"))?;
    project.shim(&format!("{mode} -Wl,--build-id poke.o"))?;
    let script = format!("set -e; {afterwards}; ./a.out 2>&1 || true");
    run::succeed(project.inside(Command::new("sh"), "-c").arg(script))
}

const MODES: [&str; 2] = ["--instrument", "-fsanitize=address"];
const SEPARATE: &str = "objcopy --only-keep-debug --compress-debug-sections a.out a.debug
    objcopy --strip-all --add-gnu-debuglink=a.debug a.out";

#[test]
fn inlined_frames_come_from_files_outside_the_program() -> Result<()> {
    let shared = format!("cp a.out twin; dwz -m shared.debug a.out twin; {SEPARATE}");
    let builds = [
        ("-gsplit-dwarf -fdebug-types-section", ":"),
        ("-gsplit-dwarf=single", ":"),
        ("-gsplit-dwarf -gz", SEPARATE),
        ("-gsplit-dwarf -gdwarf-4", "dwp -o a.out.dwp poke.dwo; rm poke.dwo"),
        ("-gdwarf-4", &shared),
    ];
    for ((flags, afterwards), mode) in builds.into_iter().zip(MODES.iter().cycle()) {
        let report = inlined_report(mode, flags, afterwards)?;
        let has = |name, place| report.lines().any(|it| it.contains(name) && it.contains(place));
        ensure!(has(" poke(", "poke.cpp:2:") && has(" main ", "poke.cpp:4:"), "{flags}:\n{report}");
    }
    Ok(())
}

#[test]
fn missing_debug_files_leave_lines_or_offsets() -> Result<()> {
    let report =
        inlined_report(MODES[0], "-gsplit-dwarf", "echo damaged | tee poke.dwo > a.out.dwp")?;
    ensure!(report.contains("poke.cpp:2:"), "{report}");
    for mode in MODES {
        let report = inlined_report(mode, "", &format!("{SEPARATE}; rm a.debug"))?;
        ensure!(report.contains("a.out+0x"), "{report}");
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
