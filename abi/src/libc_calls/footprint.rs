//! The memory that a call touches through one argument: which objects, how many, and when.

use super::rule::{Argument, Rule};
use crate::symbols::Direction::{self, Read, Write};
use crate::target::LibcStruct;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Footprint {
    Span(Span),
    /// `(direction, cursor)`: the bytes over which the call moves the pointer that `cursor` points to,
    /// whether or not it fails.
    Cursor(Direction, Argument),
    /// Converts the string that argument 1 points to a pointer to into argument 0, as `mbsrtowcs` and
    /// `wcsrtombs` do. The source is wide if the function is, and `limit` bounds it.
    Conversion {
        limit: Option<Argument>,
    },
    /// Reads an array of strings that ends in null.
    Strings(Argument),
    /// As many of the `mmsghdr` in argument 1 as it returns, with their buffers.
    Messages(Direction),
    /// The element that it returns, whose size is in this argument.
    Found(Argument),
    /// Searches the string in argument 1, and fills the matches in argument 3, as `regexec` does.
    Matches,
    /// Copies a directory entry to argument 1, and points argument 2 at it.
    DirectoryEntry,
    /// `(family, request, pointer)`: whatever the request of a successful call stands for. An unknown
    /// request counts for nothing, because its argument may be no pointer at all.
    Request(Requests, Argument, Argument),
}

/// Objects of one type that lie in a row. A null pointer stands for none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub direction: Direction,
    pub pointer: Argument,
    pub ty: LibcStruct,
    pub count: Count,
    pub when: When,
}

/// How many objects a [`Span`] has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Exactly(u8),
    /// As many as this argument says.
    Given(Argument),
    /// As many as the call returns.
    Returned,
    /// As many as the call returns, up to the capacity in this argument.
    ReturnedUpTo(Argument),
    /// Those before the address that the call returns.
    BeforeResult,
    /// `(capacity)`: a string and its terminator.
    Terminated(Option<Argument>),
    /// The `int` that this argument points to holds the capacity before the call, and afterwards the
    /// count that there was to store. The smaller of the two counts.
    InOut(Argument),
    /// One, cut to the size in this argument. The call may well leave the rest of that size alone.
    FirstOf(Argument),
    /// The size in this argument, unless it is more than one object's, which the call refuses.
    PartOf(Argument),
    /// One for each page of the size in this argument.
    Pages(Argument),
    /// One header, and as many bytes as this argument says, or else as the call returns.
    HeaderAnd(Option<Argument>),
    /// One header, and as many bytes as its first `int` says.
    HeaderAndDeclared,
    /// As many as the first `int` there says.
    Declared,
    /// As many as an address has bytes, in the family that this argument names.
    AddressOf(Argument),
    /// As many as the version in the capability header in this argument has.
    CapabilitiesOf(Argument),
}

/// When a [`Span`] is checked. All but the first two look at the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// Inputs belong here, since another thread may free them as soon as the call has had its effect.
    Before,
    /// Before the call, unless the `setvbuf` mode in this argument turns buffering off.
    Buffering(Argument),
    Always,
    Zero,
    NotNegative,
    /// The result is a count above zero, or a pointer that is not null.
    Positive,
    /// The call returns this very pointer.
    ReturnsIt,
    /// A signal has cut the call short.
    Interrupted,
}

/// A function whose request says what another of its arguments is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Requests {
    Fcntl,
    Ioctl,
    Prctl,
    Ptrace,
    Shmctl,
}

impl When {
    pub fn is_before(self) -> bool {
        matches!(self, When::Before | When::Buffering(_))
    }
}

impl Footprint {
    /// The argument that leaves nothing to check when it is null.
    pub fn optional_pointer(self) -> Option<Argument> {
        if let Footprint::Span(span) = self { Some(span.pointer) } else { None }
    }

    /// Whether the runtime has something to check or to remember before the call.
    pub fn applies_before(self) -> bool {
        match self {
            Footprint::Span(span) => span.when.is_before() || matches!(span.count, Count::InOut(_)),
            Footprint::Cursor(..)
            | Footprint::Conversion { .. }
            | Footprint::Strings(_)
            | Footprint::Matches => true,
            _ => false,
        }
    }

    pub fn applies_after(self) -> bool {
        match self {
            Footprint::Span(span) => !span.when.is_before(),
            Footprint::Strings(_) => false,
            _ => true,
        }
    }
}

pub(super) const fn span(
    direction: Direction,
    pointer: Argument,
    ty: LibcStruct,
    count: Count,
    when: When,
) -> Rule {
    Rule::Touches(Footprint::Span(Span { direction, pointer, ty, count, when }))
}

/// The call reads one object.
pub(super) const fn reads(pointer: Argument, ty: LibcStruct) -> Rule {
    span(Read, pointer, ty, Count::Exactly(1), When::Before)
}

/// The call writes one object, whatever its result.
pub(super) const fn updates(pointer: Argument, ty: LibcStruct) -> Rule {
    fills_if(When::Before, pointer, ty)
}

/// The call writes one object if it returns zero.
pub(super) const fn fills(pointer: Argument, ty: LibcStruct) -> Rule {
    fills_if(When::Zero, pointer, ty)
}

pub(super) const fn fills_if(when: When, pointer: Argument, ty: LibcStruct) -> Rule {
    span(Write, pointer, ty, Count::Exactly(1), when)
}

/// The call hands the kernel a socket address of the given size.
pub(super) const fn socket_address(pointer: Argument, size: Argument) -> Rule {
    span(Read, pointer, LibcStruct::SocketStorage, Count::PartOf(size), When::Before)
}

/// The call reads a whole string.
pub(super) const fn text(pointer: Argument) -> Rule {
    Rule::Text(pointer, None)
}

/// The call leaves a string in a buffer.
pub(super) const fn text_if(when: When, pointer: Argument, capacity: Option<Argument>) -> Rule {
    span(Write, pointer, LibcStruct::Byte, Count::Terminated(capacity), when)
}

/// The call is given a buffer to use as it likes, so all of it must be there.
pub(super) const fn workspace(pointer: Argument, size: Argument) -> Rule {
    span(Write, pointer, LibcStruct::Byte, Count::Given(size), When::Before)
}
