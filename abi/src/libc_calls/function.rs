//! A row of the tables, and the words in which rows are written.

use super::effects::{BufferWrite, Capture, Ownership, Resource};
use super::rule::{Argument, Rule};

#[derive(Clone, Copy)]
pub struct Function {
    pub name: &'static str,
    /// The result, `=`, and a letter for each parameter: `p`ointer, `i`nt, `l`ong, `v`oid, `d` for any
    /// floating type, and `.` for the rest.
    ///
    /// Only the fortified variant has `F`, its flag, and `S`, the object size that the
    /// compiler knew. An unchecked function has an empty signature.
    pub signature: &'static str,
    /// Whether its characters are `wchar_t`.
    pub is_wide: bool,
    /// What is checked around each call.
    pub rules: &'static [Rule],
    /// Whether strict checks of strings take it to read them to their ends, wherever it stops.
    pub is_strict: bool,
    /// Whether its rules apply only where no wrappers check the calls that it makes itself.
    pub is_fallback: bool,
    pub capture: Capture,
    pub ownership: Option<Ownership>,
    pub write: Option<BufferWrite>,
    /// Whether it hands one of its pointer arguments to a function of the program's.
    pub calls_back: bool,
    /// Whether the shipped model files describe it.
    pub is_modelled: bool,
}

/// Starts the row of a checked function whose characters, if it has any, are bytes.
pub(super) const fn narrow(
    name: &'static str,
    signature: &'static str,
    rules: &'static [Rule],
) -> Function {
    Function { signature, rules, ..unchecked(name) }
}

/// Starts the row of a checked function whose characters are `wchar_t`.
pub(super) const fn wide(
    name: &'static str,
    signature: &'static str,
    rules: &'static [Rule],
) -> Function {
    Function { is_wide: true, ..narrow(name, signature, rules) }
}

/// Starts the row of a function that has no run-time rules.
pub(super) const fn unchecked(name: &'static str) -> Function {
    Function {
        name,
        signature: "",
        is_wide: false,
        rules: &[],
        is_strict: false,
        is_fallback: false,
        capture: Capture::Unknown,
        ownership: None,
        write: None,
        calls_back: false,
        is_modelled: true,
    }
}

impl Function {
    /// Says that strict checks of strings apply to it. They apply to just the functions that
    /// AddressSanitizer's `strict_string_checks` covers, since programs are tuned to pass that.
    pub(super) const fn strict(self) -> Function {
        Function { is_strict: true, ..self }
    }

    /// Says that wrappers make its rules needless. None of them may be one that the plugin checks inline.
    pub(super) const fn fallback(self) -> Function {
        Function { is_fallback: true, ..self }
    }

    /// Says where its pointer arguments can be once it has returned.
    pub(super) const fn captures(self, capture: Capture) -> Function {
        Function { capture, ..self }
    }

    /// Says that the caller owns its result.
    pub(super) const fn returns(self, resource: Resource) -> Function {
        Function { ownership: Some(Ownership::Returns(resource)), ..self }
    }

    /// Says that the caller owns what it stores through `argument`.
    pub(super) const fn stores(self, argument: Argument, resource: Resource) -> Function {
        Function { ownership: Some(Ownership::Stores(argument, resource)), ..self }
    }

    /// Says that it ends the life of the resource in `argument`.
    pub(super) const fn releases(self, argument: Argument, resource: Resource) -> Function {
        Function { ownership: Some(Ownership::Releases(argument, resource)), ..self }
    }

    /// Says that it writes up to as many bytes to `buffer` as the argument `size` holds.
    pub(super) const fn writes(self, buffer: Argument, size: Argument) -> Function {
        Function { write: Some(BufferWrite::Bounded { buffer, size }), ..self }
    }

    /// Says that it writes a string to `buffer`, with no limit.
    pub(super) const fn writes_unbounded(self, buffer: Argument) -> Function {
        Function { write: Some(BufferWrite::Unbounded { buffer }), ..self }
    }

    /// Says that it hands one of its pointer arguments to a function of the program's.
    pub(super) const fn calls_back(self) -> Function {
        Function { calls_back: true, ..self }
    }

    /// Keeps it out of the model files, which know a function by its name alone.
    pub(super) const fn unmodelled(self) -> Function {
        Function { is_modelled: false, ..self }
    }
}
