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
    /// CoreTrace with CT_USE_AFTER_RETURN=0, which keeps locals on the real stack
    RealStack,
    /// CoreTrace with CT_SHADOW_AGGRESSIVE=1
    Aggressive,
    /// CoreTrace with CT_QUARANTINE_MB=0
    NoQuarantine,
    /// CoreTrace with auto-free; `check` makes it scan every 10 ms
    Autofree,
    /// CoreTrace with --ct-vtable-diag
    VtableDiag,
    /// CoreTrace with --ct-uninit
    Uninit,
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
            Self::Shared => Self::Coretrace,
            Self::Valgrind => Self::Plain,
            _ => self.linked_as(),
        }
    }

    /// The variant whose executable this one runs.
    pub fn linked_as(self) -> Self {
        if self.setting().is_some() { Self::Coretrace } else { self }
    }

    /// The flag that this variant adds to CoreTrace's default ones.
    pub fn own_flag(self) -> Option<&'static str> {
        match self {
            Self::Autofree => Some("--ct-autofree"),
            Self::VtableDiag => Some("--ct-vtable-diag"),
            Self::Uninit => Some("--ct-uninit"),
            _ => None,
        }
    }

    /// The environment variable that turns CoreTrace's default build into this variant.
    pub fn setting(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::RealStack => Some(("CT_USE_AFTER_RETURN", "0")),
            Self::Aggressive => Some(("CT_SHADOW_AGGRESSIVE", "1")),
            Self::NoQuarantine => Some(("CT_QUARANTINE_MB", "0")),
            _ => None,
        }
    }

    /// The words before the executable.
    pub fn launcher(self) -> &'static [&'static str] {
        match self {
            Self::Valgrind => {
                &["valgrind", "--command-line-only=yes", "--tool=memcheck", "--quiet"]
            }
            _ => &[],
        }
    }

    /// Runs this variant's `executable`, whatever settings the caller's environment has.
    pub fn command(self, executable: &Path) -> Command {
        let mut words = self.launcher().iter().map(Path::new).chain([executable]);
        let mut command = process::at_defaults(words.next().unwrap_or(executable));
        command.args(words).envs(self.setting());
        command
    }

    /// The name for readers of the documentation.
    pub fn title(self) -> &'static str {
        match self {
            Self::Plain => "Plain",
            Self::Asan => "AddressSanitizer",
            Self::Coretrace => "CoreTrace",
            Self::Shared => "Shared runtime",
            Self::RealStack => "Real stack",
            Self::Aggressive => "Aggressive mode",
            Self::NoQuarantine => "No quarantine",
            Self::Autofree => "Auto-free",
            Self::VtableDiag => "Virtual-call checks",
            Self::Uninit => "Uninitialized values",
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
