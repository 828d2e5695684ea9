//! The sanitizers that CoreTrace stands in for, and how a link tells the runtime which was asked for.

use crate::symbols::NO_OP;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StandIn {
    Address,
    Leak,
}

impl StandIn {
    /// A command that names both means the first, which includes the second.
    pub const ALL: [StandIn; 2] = [StandIn::Address, StandIn::Leak];

    /// Its name in `-fsanitize=`.
    pub fn name(self) -> &'static str {
        match self {
            StandIn::Address => "address",
            StandIn::Leak => "leak",
        }
    }

    /// The symbol by which fuzzers and configure scripts know a program that has this sanitizer.
    pub fn signature(self) -> &'static str {
        match self {
            StandIn::Address => "__asan_init",
            StandIn::Leak => "__lsan_init",
        }
    }

    /// The linker's arguments that define the signature, and the marker that the runtime looks for.
    pub fn definitions(self) -> [String; 2] {
        let marker = format!("__coretrace_{}_mode", self.name());
        [&marker, self.signature()].map(|symbol| format!("--defsym={symbol}={NO_OP}"))
    }
}
