//! Every symbol that the runtime exports; `coretrace_abi::symbols::exported` must match them.

mod allocation;
mod api;
mod hooks;
mod malloc;
mod operators;
mod ownership;
mod sanitizer;
