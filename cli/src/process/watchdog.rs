//! Small processes that clean up after this one, even if `SIGKILL` ends it.
//!
//! Each is a shell that waits on a pipe, whose other end the kernel closes when this process ends.
//! A parent-death signal would reach only our children, and not the compilers that they start.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::Pid;

/// The script ignores signals, because a program may signal its whole group.
const WAIT: &str = "trap '' HUP INT QUIT TERM ALRM USR1 USR2 PIPE; read -r line";

/// A watchdog leads a process group of its own. Dropping it ends it without any cleanup.
pub struct Watchdog(Child);

impl Watchdog {
    /// Starts a watchdog that kills the processes which join its group.
    pub fn of_group() -> io::Result<Watchdog> {
        Watchdog::start(&mut shell("kill -s KILL 0"))
    }

    /// Starts a watchdog that removes `folder`. It tries twice, as a dying compiler may add a file.
    pub fn of_folder(folder: &Path) -> io::Result<Watchdog> {
        let remove = r#"command -p rm -rf -- "$0""#;
        Watchdog::start(
            shell(&format!("{remove} || {{ command -p sleep 1; {remove}; }}")).arg(folder),
        )
    }

    fn start(shell: &mut Command) -> io::Result<Watchdog> {
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        shell.env_clear().process_group(0).spawn().map(Watchdog)
    }

    pub fn group(&self) -> Pid {
        Pid::from_child(&self.0)
    }
}

fn shell(then: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(format!("{WAIT}; {then}"));
    shell
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
