//! Builds and runs small programs. Each step adds one thing to those that worked, so the first to
//! fail shows what is broken.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail};
use coretrace_driver_shim::standalone::Build;
use coretrace_driver_shim::survey::Found;
use coretrace_driver_shim::{Action, Driver, Environment, plan};

/// Each of these programs overflows a block on line 4 when it is given an argument.
const SOURCES: [(&str, &str); 2] = [
    (
        "probe.c",
        "#include <stdlib.h>
         int main(int count, char **arguments) {
             char *block = malloc(8);
             block[6 + count] = 1;
             free(block);
         }",
    ),
    (
        "probe.cpp",
        "#include <new>
         int main(int count, char **) {
             char *block = new char[8];
             block[6 + count] = 1;
             delete[] block;
         }",
    ),
];

const REINSTALL: &str = "build CoreTrace again with this LLVM's headers, and run 'make install'";

/// This many lines of a tool's output are enough to show the cause.
const LINES_SHOWN: usize = 6;

pub fn try_out(clang: &Found, environment: &Environment) -> Result<()> {
    let cannot_write =
        |error| anyhow!("cannot write a probe: {error}; set TMPDIR to a writable folder");
    let folder = tempfile::tempdir().map_err(cannot_write)?;
    for (name, text) in SOURCES {
        fs::write(folder.path().join(name), text).map_err(cannot_write)?;
    }
    let environment = Environment { clang: Some(clang.path.clone()), ..environment.clone() };
    let probe = Probe { folder: folder.path(), environment };
    let step = |driver, arguments, what, fix: &str| {
        probe.succeed(probe.shim(driver, arguments)?, what, fix)
    };

    let fix = "install the C library's headers (libc6-dev on Debian)";
    step(Driver::C, "-c probe.c", "compile plain C", fix)?;
    let fix = "install a linker and GCC's start-up files (binutils and gcc on Debian)";
    step(Driver::C, "probe.o", "link plain C", fix)?;
    let fix = "set TMPDIR to a folder in which programs may run";
    probe.succeed(probe.program(), "run a plain program", fix)?;

    step(Driver::C, "--instrument -c probe.c", "compile with the plugin", REINSTALL)?;
    step(Driver::C, "--instrument probe.o", "link with the runtime's archive", REINSTALL)?;
    probe.catch_bug("probe.c")?;

    let mut link = probe.shim(Driver::C, "probe.o")?;
    link.args(Build::new([])?.link_flags(&probe.environment)?);
    probe.succeed(link, "link with the shared runtime", REINSTALL)?;
    probe.catch_bug("probe.c")?;

    let fix = format!("install the C++ library's headers ({} on Debian)", probe.cxx_package());
    step(Driver::Cxx, "probe.cpp", "build plain C++", &fix)?;
    step(Driver::Cxx, "--instrument probe.cpp", "build checked C++", REINSTALL)?;
    probe.catch_bug("probe.cpp")
}

struct Probe<'a> {
    folder: &'a Path,
    environment: Environment,
}

impl Probe<'_> {
    fn shim(&self, driver: Driver, arguments: &str) -> Result<Command> {
        let file = |word: &str| self.folder.join(word).into_os_string();
        let word = |word: &str| if word.starts_with('-') { word.into() } else { file(word) };
        let output = if arguments.contains("-c ") { "probe.o" } else { "probe" };
        let words: Vec<OsString> = arguments.split(' ').chain(["-o", output]).map(word).collect();
        match plan(driver, words, &self.environment)? {
            Action::Run(invocation) => Ok(invocation.command()),
            Action::ShowHelp(_) => unreachable!("no probe asks for help"),
        }
    }

    /// Runs the probe without the user's settings, which may send reports elsewhere or turn them
    /// off.
    fn program(&self) -> Command {
        let mut program = Command::new(self.folder.join("probe"));
        for (name, _) in env::vars_os() {
            if [&b"CT_"[..], b"ASAN_", b"LSAN_"]
                .iter()
                .any(|s| name.as_encoded_bytes().starts_with(s))
            {
                program.env_remove(name);
            }
        }
        // An abort could leave a core file.
        program.env("CT_BOUNDS_NO_ABORT", "1").current_dir(self.folder);
        program
    }

    fn succeed(&self, mut command: Command, what: &str, fix: &str) -> Result<Output> {
        let cause = match command.stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => return Ok(output),
            Ok(output) => excerpt(&output),
            Err(error) => format!("\n| {error}"),
        };
        bail!("cannot {what}; {fix}{cause}")
    }

    fn catch_bug(&self, source: &str) -> Result<()> {
        let fix = "remove the obstacle named below, or else reinstall CoreTrace";
        let innocent = self.succeed(self.program(), "run a checked program", fix)?;
        if !innocent.stderr.is_empty() {
            bail!("a correct program did not run in silence; {fix}{}", excerpt(&innocent));
        }
        let guilty = self.program().arg("bug").output().context("cannot run the probe again")?;
        let report = String::from_utf8_lossy(&guilty.stderr);
        if !report.contains("ct: heap-buffer-overflow") || !report.contains(&format!("{source}:4:"))
        {
            bail!(
                "a planted overflow was not reported at its line; take any other allocator out of \
                 LD_PRELOAD, or else reinstall CoreTrace{}",
                excerpt(&guilty)
            );
        }
        Ok(())
    }

    /// Clang wants the headers of the newest GCC present, which need not be the default one.
    fn cxx_package(&self) -> String {
        let gcc_version = || {
            let mut clang = Command::new(self.environment.clang.as_ref()?);
            let found = clang.arg("-print-file-name=crtbegin.o").output().ok()?.stdout;
            String::from_utf8(found).ok()?.rsplit('/').nth(1)?.parse::<u32>().ok()
        };
        gcc_version().map_or("g++".to_owned(), |version| format!("libstdc++-{version}-dev"))
    }
}

fn excerpt(output: &Output) -> String {
    let (text, status) = (String::from_utf8_lossy(&output.stderr), output.status.to_string());
    let lines = text.lines().take(LINES_SHOWN).chain([status.as_str()]);
    lines.map(|line| format!("\n| {line}")).collect()
}
