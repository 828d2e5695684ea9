//! The process that does the work on units, where a crash costs only the unit in hand.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Sender};
use std::{env, io, thread};

use anyhow::{Context, Result};
use serde::Serialize;

use super::protocol::{self, Job, Reply};
use super::rejected_flags;

/// Work on a tree recurses once per level of an expression. Only the pages used cost memory.
const STACK_BYTES: usize = 256 << 20;

/// The worker's whole life: jobs come on standard input, and results go to standard output.
pub fn serve() -> Result<()> {
    let first: Job = protocol::receive(io::stdin())
        .context("standard input holds no task; this command serves 'coretrace analyze'")?;
    let (sender, jobs) = mpsc::channel();
    thread::spawn(move || listen(sender));
    let work = || {
        [first].into_iter().chain(jobs).try_for_each(|job| match job {
            Job::Examine { task, directory } => reply(|| {
                env::set_current_dir(&directory)
                    .with_context(|| format!("cannot enter '{}'", directory.display()))?;
                rejected_flags::examine_without(task)
            }),
            Job::Link { module, models, request } => reply(|| request.answer(&module, &models)),
        })
    };
    let outcome = thread::Builder::new().stack_size(STACK_BYTES).spawn(work)?.join();
    outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
}

/// The driver holds standard input open, so it closes however the driver ends, even by `SIGKILL`.
fn listen(jobs: Sender<Job>) {
    while protocol::receive(io::stdin()).is_ok_and(|job| jobs.send(job).is_ok()) {}
    // Exit handlers would destroy libclang's globals under the thread that is using them.
    signal_hook::low_level::exit(1);
}

/// The driver gives no more jobs to a worker that has panicked.
fn reply<T: Serialize>(work: impl FnOnce() -> Result<T>) -> Result<()> {
    let reply: Reply<T> = match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result.map_err(|error| format!("{error:#}")),
        Err(panic) => Err(format!("internal error: {}", message_of(&*panic))),
    };
    protocol::send(io::stdout().lock(), &reply)
}

fn message_of(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("a panic")
}
