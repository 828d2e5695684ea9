//! Escape analysis: finds the allocations that never leave their function, and where they die.
//!
//! `instrument::autofree` releases them, and says why that is sound.

pub mod capture;
mod fresh;
pub mod graph;
mod liveness;
mod locals;
pub mod plan;
pub mod program_break;
pub mod site;
pub mod summary;

use rustc_hash::{FxHashMap, FxHashSet};

use super::libc_calls::Library;
use crate::ir::Function;
use crate::settings::Settings;
use capture::CaptureModel;
use summary::Summary;

/// What is known of the module when one of its functions is analysed.
pub struct Context<'a> {
    pub settings: &'a Settings,
    /// The functions that did not opt out of checking.
    pub eligible: &'a FxHashSet<Function>,
    pub library: Library,
    pub captures: CaptureModel,
    pub summaries: FxHashMap<Function, Summary>,
}

/// Whether control can come back into the function other than by a call's first return.
fn is_resumable(function: Function) -> bool {
    function.has("presplitcoroutine") || function.calls().any(|call| call.returns_twice())
}
