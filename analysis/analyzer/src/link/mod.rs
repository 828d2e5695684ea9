//! Carries summaries of functions from one unit to another, as ThinLTO does.
//!
//! Parsing leaves a [`Module`], which has the unit's tree, and a small [`Outline`] of it. From the
//! outlines alone, a [`Plan`] says which definition each call reaches, and in which order to
//! summarize them. Each step is a [`Request`] about one module. Its [`Answer`] depends on nothing
//! else but the models, so any process can work it out, and a cache can keep it.

mod calls;
mod fingerprint;
mod module;
mod outline;
mod plan;
mod request;

pub use calls::Calls;
pub use module::Module;
#[cfg(test)]
pub use outline::Export;
pub use outline::{Fingerprint, Name, Outline};
pub use plan::Plan;
pub use request::{Answer, Goal, Request};
