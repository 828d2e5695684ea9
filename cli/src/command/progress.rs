//! Shows how far an analysis has come: as a bar on a terminal, and as lines in a log.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{iter, thread};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::streams;
use crate::tools::Progress;

/// A short run writes no line.
const FIRST_PAUSE: Duration = Duration::from_secs(10);

/// CI services end a job that has been silent for some minutes.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Shows the progress that `work` reports, until it returns.
pub fn show<T>(work: impl FnOnce(Progress) -> Result<T>) -> Result<T> {
    let style = ProgressStyle::with_template("Analyzing {wide_bar} {pos}/{len} units")?;
    let bar = &ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    thread::scope(|scope| {
        let (_running, end) = mpsc::channel();
        // The bar shows only on a terminal.
        if bar.is_hidden() {
            scope.spawn(move || log(bar, pauses(), &end, streams::tell));
        }
        work(&|done, total| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        })
    })
}

fn pauses() -> impl Iterator<Item = Duration> {
    iter::successors(Some(FIRST_PAUSE), |&pause| Some(LONGEST_PAUSE.min(pause * 2)))
}

/// Writes a line after each pause, even if no unit has ended, until the sender of `end` is dropped.
fn log(
    bar: &ProgressBar,
    pauses: impl Iterator<Item = Duration>,
    end: &Receiver<()>,
    mut write: impl FnMut(&str),
) {
    let start = Instant::now();
    for _ in pauses.take_while(|&pause| end.recv_timeout(pause) == Err(RecvTimeoutError::Timeout)) {
        let (done, total) = (bar.position(), bar.length().unwrap_or(0));
        let seconds = start.elapsed().as_secs();
        write(&format!("Analyzing: {done}/{total} units after {seconds} seconds\n"));
    }
}

#[test]
fn a_log_gets_a_line_after_each_pause_until_the_run_ends() {
    let seconds = pauses().take(5).map(|pause| pause.as_secs());
    assert_eq!(Vec::from_iter(seconds), [10, 20, 40, 60, 60]);

    let (bar, (running, end)) = (ProgressBar::hidden(), mpsc::channel());
    let (mut running, mut lines) = (Some(running), Vec::new());
    bar.set_length(3);
    log(&bar, iter::repeat(Duration::ZERO), &end, |line| {
        lines.extend(line.split_once(" after ").map(|(counts, _)| counts.to_owned()));
        bar.inc(1);
        running.take_if(|_| lines.len() == 2);
    });
    assert_eq!(lines, ["Analyzing: 0/3 units", "Analyzing: 1/3 units"]);
}
