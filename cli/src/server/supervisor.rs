//! Runs one worker, for as long as somebody wants its answer.

use std::env;
use std::pin::pin;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::oneshot;

use super::admission::Slot;
use super::protocol::{Code, Refusal};
use super::worker::{Answer, WORKER, WorkOrder};
use super::{log, report_file};

/// A client that hangs up drops this future, which stops the worker.
pub async fn run(order: WorkOrder, slot: Slot) -> Result<Value, Refusal> {
    let (mut sender, receiver) = oneshot::channel();
    // A task of its own, so that the slot is held until the worker has really ended.
    tokio::spawn(async move {
        let unwanted = async {
            tokio::select! {
                () = sender.closed() => {}
                () = slot.revoked() => {}
            }
        };
        match ask(&order, unwanted).await {
            Ok(outcome) => _ = sender.send(outcome.map(|answer| deliver(answer, &order))),
            Err(error) => log(&format!("error: {error:#}")),
        }
    });
    receiver.await.map_err(|_| Code::InternalError.because("the server's log has the cause"))?
}

async fn ask(order: &WorkOrder, unwanted: impl Future) -> Result<Result<Answer, Refusal>> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let mut worker = Command::new(env::current_exe()?)
        .arg(WORKER)
        .current_dir(&order.setup.paths.root)
        .env("TMPDIR", scratch.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        // Ctrl-C is for the server, which lets its workers finish.
        .process_group(0)
        .spawn()
        .context("cannot start a worker")?;
    let mut lifeline = worker.stdin.take().expect("it is piped");
    lifeline.write_all((serde_json::to_string(order)? + "\n").as_bytes()).await?;
    let mut ending = pin!(worker.wait_with_output());
    tokio::select! {
        output = &mut ending => {
            let output = output?;
            ensure!(output.status.success(), "a worker ended with {}", output.status);
            serde_json::from_slice(&output.stdout).context("cannot read a worker's answer")
        }
        _ = unwanted => {
            drop(lifeline);
            ending.await?;
            Ok(Err(Code::ServerShuttingDown.because("a shutdown stopped the analysis")))
        }
    }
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
