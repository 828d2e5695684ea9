//! Printing that survives a closed pipe, so that `| head` does not change the exit status.

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};

pub fn print(text: &str) -> Result<()> {
    let mut output = io::stdout().lock();
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

/// Writes to standard error. A failure is ignored, since there is nowhere to report it.
pub fn tell(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
