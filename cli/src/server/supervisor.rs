//! Runs one worker, for as long as somebody wants its answer.

use std::env;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

use super::admission::Slot;
use super::protocol::{Code, Refusal};
use super::worker::{Answer, WORKER, WorkOrder};
use super::{log, report_file};
use crate::process::{self, Finished};

/// A client that hangs up drops this future, which stops the worker.
pub async fn run(order: WorkOrder, slot: Slot) -> Result<Value, Refusal> {
    let (mut sender, receiver) = oneshot::channel();
    // The work is a task of its own, so that the slot is held until the worker has really ended.
    tokio::spawn(async move {
        let unwanted = async {
            tokio::select! {
                () = sender.closed() => {}
                () = slot.revoked() => {}
            }
        };
        match run_worker(&order, unwanted).await {
            Ok(outcome) => _ = sender.send(outcome.map(|answer| deliver(answer, &order))),
            Err(error) => log(&format!("error: {error:#}")),
        }
    });
    receiver.await.map_err(|_| Code::InternalError.because("the server's log has the cause"))?
}

/// The worker has a process group of its own, so Ctrl-C reaches only the server, which drains.
async fn run_worker(order: &WorkOrder, unwanted: impl Future) -> Result<Result<Answer, Refusal>> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let mut command = Command::new(env::current_exe()?);
    command.arg(WORKER).current_dir(&order.setup.paths.root).env("TMPDIR", scratch.path());
    let line = serde_json::to_string(order)? + "\n";
    let (mut lifeline, input) = pipe::pipe()?;
    let input = input.into_blocking_fd()?;
    let mut worker =
        spawn_blocking(move || process::run_with_input(&mut command, input.into(), None));
    // The write fails only if the worker has ended, and its status then gives the better error.
    _ = lifeline.write_all(line.as_bytes()).await;

    let finished = tokio::select! {
        finished = &mut worker => finished?.context("cannot start a worker")?,
        _ = unwanted => {
            // The end of its input tells the worker to stop its tools and exit.
            drop(lifeline);
            worker.await??;
            return Ok(Err(Code::ServerShuttingDown.because("a shutdown stopped the analysis")));
        }
    };
    let Finished { ending, stdout, stderr } = finished;
    stderr.lines().for_each(log);
    ensure!(ending.is_success(), "a worker ended without an answer: it {}", ending.describe());
    serde_json::from_str(&stdout).context("cannot read a worker's answer")
}

/// A worker cannot write in the root, so its report is saved here. The reply has it in any case.
fn deliver(Answer { mut result, report_file }: Answer, order: &WorkOrder) -> Value {
    if let Some(path) = report_file
        && let Err(error) = report_file::write(&path, &result["sarif"], &order.setup.paths)
        && let Some(Value::Array(warnings)) = result.get_mut("warnings")
    {
        warnings.push(format!("cannot write {}: {error:#}", path.display()).into());
    }
    result
}
