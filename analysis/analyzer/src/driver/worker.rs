//! The process that examines one unit.

use std::any::Any;
use std::io::{self, Read};
use std::thread;

use anyhow::{Context, Result};

use super::protocol::{self, Reply};
use super::rejected_flags;
use crate::examine::Task;

/// Parsing and lowering recurse once per level of an expression. Only the pages used cost memory.
const STACK_BYTES: usize = 256 << 20;

/// The worker's whole job: a task comes on standard input, and its result goes to standard output.
pub fn serve_one_unit() -> Result<()> {
    let task: Task = protocol::receive(io::stdin())
        .context("standard input holds no task; this command serves 'coretrace analyze'")?;
    thread::spawn(exit_with_driver);
    let examiner = thread::Builder::new().stack_size(STACK_BYTES);
    let reply: Reply = match examiner.spawn(|| rejected_flags::examine_without(task))?.join() {
        Ok(examination) => examination.map_err(|error| format!("{error:#}")),
        Err(panic) => Err(format!("internal error: {}", message_of(&*panic))),
    };
    protocol::send(io::stdout().lock(), &reply)
}

/// The driver holds standard input open, so it closes however the driver ends, even by `SIGKILL`.
fn exit_with_driver() {
    _ = io::stdin().read_to_end(&mut Vec::new());
    // Exit handlers would destroy libclang's globals under the thread that is using them.
    signal_hook::low_level::exit(1);
}

fn message_of(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("a panic")
}
