//! Keeps workers between jobs, since loading libclang takes a fifth as long as parsing a C unit.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use super::protocol::Job;
use super::supervisor::{Fault, Worker};
use super::{Options, libclang};

/// A worker frees nothing that libclang parsed, so it is replaced once it holds this much.
const MAX_IDLE_BYTES: u64 = 128 << 20;

const TUNABLES: &str = "GLIBC_TUNABLES";

/// By default a thread's heap grows a page at a time, with a system call and a fault for each.
/// These make it grow in large steps and huge pages, which saves an eighth of a parse.
const HEAP_TUNING: &str = "glibc.malloc.arena_max=1:glibc.malloc.top_pad=0x400000:\
    glibc.malloc.mmap_threshold=0x1000000:glibc.malloc.hugetlb=1";

pub struct Pool<'a> {
    options: &'a Options,
    libclang: PathBuf,
    idle: Mutex<Vec<Worker>>,
}

impl<'a> Pool<'a> {
    pub fn new(options: &'a Options, libclang: PathBuf) -> Pool<'a> {
        Pool { options, libclang, idle: Mutex::default() }
    }

    /// Adds the job's time to `spent`, which is what its unit has used of the timeout. The outer
    /// error is for a worker that cannot be started.
    pub fn run<T: DeserializeOwned + Send>(
        &self,
        job: &Job,
        spent: &mut Duration,
    ) -> Result<Result<T, Fault>> {
        let idle = || self.idle.lock().expect("nothing panics under this lock");
        let waiting = idle().pop();
        let mut worker = waiting.map_or_else(|| self.start(), Ok)?;
        let result = worker.run(job, self.options.timeout, spent)?;
        if result.is_ok() && worker.private_bytes().is_some_and(|held| held < MAX_IDLE_BYTES) {
            idle().push(worker);
        }
        Ok(result)
    }

    fn start(&self) -> Result<Worker> {
        let (program, arguments) =
            self.options.worker.split_first().context("no worker is named")?;
        // The user's come last, and so they count.
        let tunables =
            Vec::from_iter([HEAP_TUNING.into()].into_iter().chain(env::var_os(TUNABLES)));
        let mut command = Command::new(program);
        command
            .args(arguments)
            .env(libclang::VARIABLE, &self.libclang)
            // The process is the isolation. libclang's own would hide the signal, and would parse
            // on a thread with a smaller stack.
            .env("LIBCLANG_DISABLE_CRASH_RECOVERY", "1")
            .env("LIBCLANG_NOTHREADS", "1")
            .env(TUNABLES, tunables.join(&OsString::from(":")));
        Worker::start(&mut command)
            .with_context(|| format!("cannot start '{}' to analyze a unit", program.display()))
    }
}
