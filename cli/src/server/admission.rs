//! Which analyses may start, and when the server may end.

use std::time::Duration;

use tokio::sync::watch;

use super::log;
use super::protocol::{Code, Refusal};

pub struct Admission {
    state: watch::Sender<State>,
    limit: Option<u64>,
}

struct State {
    phase: Phase,
    running: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Serving,
    /// No analysis starts.
    Draining,
    /// The analyses that still run are stopped.
    Abandoning,
}

/// The right to run one analysis.
pub struct Slot(watch::Sender<State>);

impl Admission {
    pub fn new(limit: Option<u64>) -> Admission {
        Admission { state: watch::Sender::new(State { phase: Phase::Serving, running: 0 }), limit }
    }

    /// Grants a slot or refuses at once. There is no queue, as a client can wait as well as the
    /// server.
    pub fn admit(&self) -> Result<Slot, Refusal> {
        let mut refusal = None;
        self.state.send_modify(|State { phase, running }| {
            if *phase != Phase::Serving {
                refusal = Some(Code::ServerShuttingDown.because("the server is shutting down"));
            } else if self.limit.is_some_and(|limit| *running >= limit) {
                refusal = Some(Code::ServerBusy.because(format!(
                    "server.max_analyses is {running}, and so many are running; try again later"
                )));
            } else {
                *running += 1;
            }
        });
        refusal.map_or_else(|| Ok(Slot(self.state.clone())), Err)
    }

    /// Moves on to `phase`, unless the server is already past it.
    pub fn advance(&self, phase: Phase) {
        self.state.send_modify(|state| state.phase = state.phase.max(phase));
    }

    /// Ends once a shutdown was asked for, and the last analysis is over.
    pub async fn drain(&self, timeout: Option<Duration>) {
        until(&self.state, |state| state.phase != Phase::Serving).await;
        let running = self.state.borrow().running;
        log(&format!("Shutting down; analyses still running: {running}"));
        let idle = || until(&self.state, |state| state.running == 0);
        _ = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), idle()).await;
        self.advance(Phase::Abandoning);
        idle().await;
    }
}

impl Slot {
    pub async fn revoked(&self) {
        until(&self.0, |state| state.phase == Phase::Abandoning).await;
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.send_modify(|state| state.running -= 1);
    }
}

async fn until(state: &watch::Sender<State>, holds: fn(&State) -> bool) {
    // Waiting fails only once every sender is gone, and `state` is one.
    _ = state.subscribe().wait_for(holds).await;
}
