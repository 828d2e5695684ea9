pub mod startup;
pub mod thread;
