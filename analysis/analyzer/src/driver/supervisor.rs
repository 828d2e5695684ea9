//! Gives a worker its jobs, and says what became of each.

use std::fs;
use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use signal_hook::consts::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGTRAP};
use signal_hook::low_level::signal_name;

use super::Failure;
use super::protocol::{self, Job, Reply};
use crate::input::Unit;

/// Why a job has no result.
#[derive(Debug)]
pub struct Fault {
    pub reason: String,
    pub details: Vec<String>,
    pub is_timeout: bool,
}

impl Fault {
    pub fn new(reason: String) -> Fault {
        Fault { reason, details: Vec::new(), is_timeout: false }
    }

    pub fn of(self, unit: &Unit) -> Failure {
        Failure { file: unit.file.clone(), reason: self.reason, details: self.details }
    }
}

/// It ends when it is dropped. After a fault it is of no more use.
pub struct Worker {
    process: Child,
    /// Collects its standard error.
    complaints: Option<JoinHandle<Vec<u8>>>,
}

impl Worker {
    pub fn start(command: &mut Command) -> io::Result<Worker> {
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut stderr = process.stderr.take().expect("it is piped");
        let complaints = thread::spawn(move || {
            let mut complaints = Vec::new();
            _ = stderr.read_to_end(&mut complaints);
            complaints
        });
        Ok(Worker { process, complaints: Some(complaints) })
    }

    /// The memory that it has in use and shares with no other process.
    pub fn private_bytes(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).ok()?;
        let kibibytes = status.split_once("RssAnon:")?.1.split_whitespace().next()?;
        Some(kibibytes.parse::<u64>().ok()? << 10)
    }

    /// All the jobs for one unit share `timeout`. They have had `spent` of it, which this adds to.
    pub fn run<T: DeserializeOwned + Send>(
        &mut self,
        job: &Job,
        timeout: Option<Duration>,
        spent: &mut Duration,
    ) -> io::Result<Result<T, Fault>> {
        let (start, timeout) = (Instant::now(), timeout.unwrap_or(Duration::MAX));
        let pipes = (self.process.stdin.take(), self.process.stdout.take());
        let (Some(mut stdin), Some(mut stdout)) = pipes else {
            unreachable!("both streams are piped, and no job follows a fault");
        };
        let outcome = thread::scope(|scope| {
            let (sender, replies) = mpsc::channel();
            // The streams are only lent: the worker ends when its standard input closes.
            let (stdin, stdout) = (&mut stdin, &mut stdout);
            scope.spawn(move || {
                // If the exchange fails, dropping the sender tells the receiver so.
                if protocol::send(stdin, job).is_ok()
                    && let Ok(reply) = protocol::receive::<Reply<T>>(stdout)
                {
                    _ = sender.send(reply);
                }
            });
            let outcome = replies.recv_timeout(timeout.saturating_sub(*spent));
            if let Err(RecvTimeoutError::Timeout) = outcome {
                self.process.kill()?;
            }
            io::Result::Ok(outcome)
        })?;
        (self.process.stdin, self.process.stdout) = (Some(stdin), Some(stdout));
        *spent += start.elapsed();
        Ok(match outcome {
            Ok(reply) => {
                reply.map_err(|cause| Fault::new(format!("could not be analyzed: {cause}")))
            }
            Err(RecvTimeoutError::Timeout) => Err(Fault {
                is_timeout: true,
                ..Fault::new(format!("timed out after {timeout:?}"))
            }),
            Err(RecvTimeoutError::Disconnected) => {
                let status = self.process.wait()?;
                let complaints = self.complaints.take().and_then(|reader| reader.join().ok());
                Err(death(job, status, &complaints.unwrap_or_default()))
            }
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // This closes its standard input first.
        _ = self.process.wait();
    }
}

fn death(job: &Job, status: ExitStatus, stderr: &[u8]) -> Fault {
    let Some(signal) = status.signal() else {
        let details = String::from_utf8_lossy(stderr).lines().map(str::to_owned).collect();
        return Fault { details, ..Fault::new(format!("stopped the analyzer ({status})")) };
    };
    // What a crash prints has addresses in it, and would make two runs' reports differ.
    let name = signal_name(signal).map_or_else(|| format!("signal {signal}"), str::to_owned);
    Fault::new(match signal {
        SIGABRT | SIGBUS | SIGFPE | SIGILL | SIGSEGV | SIGTRAP => match job {
            Job::Examine { .. } => format!("crashed libclang ({name})"),
            Job::Link { .. } => format!("crashed a rule ({name})"),
        },
        SIGKILL => format!("was killed ({name}); if memory ran out, use fewer jobs"),
        _ => format!("was killed ({name})"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::examine::Task;

    fn fault_of(script: &str, timeout: Option<Duration>, mut spent: Duration) -> Fault {
        // More than a pipe holds, for a worker that reads none of it.
        let task = Task::bare("/a.c".as_ref(), vec!["x".repeat(1 << 20)]);
        let job = Job::Examine { task, directory: "/".into() };
        let mut worker = Worker::start(Command::new("sh").args(["-c", script])).unwrap();
        worker.run::<()>(&job, timeout, &mut spent).unwrap().expect_err("a fault")
    }

    #[test]
    fn each_way_to_die_is_named() {
        let death = |script| fault_of(script, None, Duration::ZERO);
        for (script, reason) in [
            ("ulimit -c 0; kill -SEGV $$", "crashed libclang (SIGSEGV)"),
            ("kill -KILL $$", "was killed (SIGKILL); if memory ran out, use fewer jobs"),
            ("exit 0", "stopped the analyzer (exit status: 0)"),
        ] {
            assert_eq!(death(script).reason, reason);
        }
        assert_eq!(death("echo why >&2; exit 1").details, ["why"]);
    }

    #[test]
    fn a_job_has_the_time_that_the_units_earlier_jobs_left() {
        let timeout = Duration::from_secs(900);
        let stuck = fault_of("exec sleep 600", Some(timeout), timeout - Duration::from_millis(50));
        assert_eq!((&*stuck.reason, stuck.is_timeout), ("timed out after 900s", true));
    }
}
