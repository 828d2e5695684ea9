//! The ways to build and run one program.

use std::fmt;
use std::path::Path;
use std::process::Command;

use clap::ValueEnum;

use crate::process;

/// `Plain` sorts first: the others are compared with it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Variant {
    /// No checks; always built, as the baseline
    Plain,
    /// AddressSanitizer at its defaults
    Asan,
    /// CoreTrace at its defaults, with the runtime's archive
    Coretrace,
    /// CoreTrace at its defaults, with the shared runtime
    Shared,
    /// CoreTrace with --ct-shadow-aggressive
    Aggressive,
    /// CoreTrace with CT_QUARANTINE_MB=0
    NoQuarantine,
    /// CoreTrace with auto-free; `check` makes it scan every 10 ms
    Autofree,
    /// CoreTrace with --ct-vtable-diag
    VtableDiag,
    /// The plain build under Valgrind's memcheck; `time` runs it only once
    Valgrind,
}

impl Variant {
    pub fn is_ours(self) -> bool {
        !matches!(self, Self::Plain | Self::Asan | Self::Valgrind)
    }

    /// Whether this is what a user gets without asking, which is what the bars are about.
    pub fn is_our_default(self) -> bool {
        matches!(self, Self::Coretrace | Self::Shared)
    }

    /// The variant whose object files this one links.
    pub fn compiled_as(self) -> Self {
        match self {
            Self::Shared | Self::NoQuarantine => Self::Coretrace,
            Self::Valgrind => Self::Plain,
            _ => self,
        }
    }

    /// Runs this variant's `executable`, whatever settings the caller's environment has.
    pub fn command(self, executable: &Path) -> Command {
        if self == Self::Valgrind {
            let mut command = process::at_defaults(Path::new("valgrind"));
            command.args(["--command-line-only=yes", "--tool=memcheck", "--quiet"]).arg(executable);
            return command;
        }
        let mut command = process::at_defaults(executable);
        command.envs((self == Self::NoQuarantine).then_some(("CT_QUARANTINE_MB", "0")));
        command
    }

    /// The name for readers of the documentation.
    pub fn title(self) -> &'static str {
        match self {
            Self::Plain => "Plain",
            Self::Asan => "AddressSanitizer",
            Self::Coretrace => "CoreTrace",
            Self::Shared => "Shared runtime",
            Self::Aggressive => "Aggressive mode",
            Self::NoQuarantine => "No quarantine",
            Self::Autofree => "Auto-free",
            Self::VtableDiag => "Virtual-call checks",
            Self::Valgrind => "Valgrind",
        }
    }
}

/// The name on the command line.
impl fmt::Display for Variant {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
