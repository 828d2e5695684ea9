//! Printing that outlives its reader, so that `| head` leaves the exit status true.

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};

pub fn print(text: &str) -> Result<()> {
    let mut output = io::stdout().lock();
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

/// To standard error, whose failure there is nowhere to report.
pub fn tell(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
