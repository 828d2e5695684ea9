//! `coretrace serve` and `ctrace --ipc serve`.

mod analyses;
mod http;
mod reach;
mod running;
mod shutdown;
