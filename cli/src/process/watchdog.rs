//! Small processes that clean up after this one, even if `SIGKILL` ends it.
//!
//! Each is a shell that waits on a pipe, whose other end the kernel closes when this process ends.
//! A parent-death signal would reach only our children, and not the compilers that they start.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::Pid;

/// A program may signal its whole group, and this must outlast that.
const WAIT: &str = "trap '' HUP INT QUIT TERM ALRM USR1 USR2 PIPE; read -r line";

/// It leads a process group of its own, and is dismissed when dropped.
pub struct Watchdog(Child);

impl Watchdog {
    /// Kills the processes that join its group.
    pub fn of_group() -> io::Result<Watchdog> {
        Watchdog::start(&mut shell("kill -s KILL 0"))
    }

    /// Removes `folder`. A dying compiler may add a file meanwhile, hence the second try.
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
