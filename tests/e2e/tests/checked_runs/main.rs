//! `coretrace run`, and `coretrace analyze --dyn`.

mod app;
mod completeness;
mod dynamic_analysis;
mod findings;
