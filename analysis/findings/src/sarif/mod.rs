//! SARIF 2.1.0. Reading a log of ours gives back what was written, which is what lets logs merge.

pub mod code_scanning;
mod extras;
mod fixes;
mod flows;
mod read;
mod read_places;
mod references;
mod shapes;
mod soundness;
pub(crate) mod write;
mod write_places;

pub use read::{Log, read, read_as, read_log};

/// The name of the folder where relative URIs start.
const BASE_ID: &str = "%SRCROOT%";
