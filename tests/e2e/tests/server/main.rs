//! `coretrace serve` and `ctrace --ipc serve`.

mod analyses;
mod crowd;
mod http;
mod landlock;
mod reach;
mod running;
mod shutdown;
