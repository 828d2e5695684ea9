//! What the runtime checks, or follows, around a call.

use super::footprint::Footprint;
use crate::symbols::Direction;
use crate::target::LibcStruct;
use Rule::*;

/// The position of an argument, from 0. Those that only the fortified variant has do not count.
pub type Argument = u8;

/// One thing that a function does with its arguments.
///
/// Counts and limits are in characters, which are wide if the function is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// `(direction, pointer, length)`: touches all of those bytes. The plugin checks this inline.
    Bytes(Direction, Argument, Argument),
    /// Arguments 0 and 1 may not overlap over the length in argument 2. The plugin checks this inline.
    Disjoint,
    /// The user may choose to have the [`Bytes`] of arguments 0 and 1 count only up to their first
    /// difference. The plugin tests for that inline.
    Difference,
    /// `(direction, pointer, words)`: touches the links that a container's node starts with, which
    /// take that many words. The plugin checks this inline.
    Links(Direction, Argument, u8),
    /// `(direction, pointer, count, item size)`: touches all the items. Without a size, they are
    /// characters.
    Items(Direction, Argument, Argument, Option<Argument>),
    /// `(string, limit)`: reads the string, up to its terminator or the limit.
    Text(Argument, Option<Argument>),
    /// `(string)`: has the kernel read it. A refused call is no error, as programs probe addresses so.
    Path(Argument),
    /// Hands the pointer and length in arguments 1 and 2 to the `std::ostream` in argument 0.
    Insert,
    /// `(base)`: reads argument 0 to one past the number that it starts with. The default base is ten.
    Number(Option<Argument>),
    /// Reads arguments 0 and 1 up to their first difference, or the limit.
    Compare { limit: Option<Argument>, folds_case: bool },
    /// `(limit)`: copies the string in argument 1 to argument 0, and pads it to the limit.
    Copy(Option<Argument>),
    /// `(limit)`: appends the string in argument 1, cut to the limit, to that in argument 0.
    Append(Option<Argument>),
    /// `(limit)`: reads argument 0 up to the match that it returns. Without a match, it reads up to the
    /// limit, or else the terminator.
    Search(Option<Argument>),
    /// Reads argument 0 to the end of the match that it returns, which is as long as the string in
    /// argument 1. Without a match, it reads the whole string.
    SearchText,
    /// Reads the token that it returns, and what comes before that in argument 0 if there is one.
    /// Without a token, it reads the whole string.
    Token,
    /// `(limit)`: reads argument 0 to one past the length that it returns, or up to the limit.
    Measure(Option<Argument>),
    /// Copies argument 1 to argument 0 up to a given byte, as `memccpy` does.
    CopyUntil,
    /// `(pointer, capacity, item size)`: writes as many items as it returns. Without a size, they are
    /// characters.
    Fill(Argument, Argument, Option<Argument>),
    /// Fills the pointer and capacity in arguments 1 and 2 as `recv` does, under the flags in argument 3.
    Receive,
    /// Reads as many bytes of argument 1 as it returns. A refused call is no error, as programs probe
    /// addresses so.
    Drain,
    /// `(direction, pointer, type)`: touches one object of the type, whose size the target knows.
    Fixed(Direction, Argument, LibcStruct),
    /// Like `Fixed`, for a pointer that cannot be null and a name that no program takes for a function
    /// of its own. The plugin checks this inline.
    Object(Direction, Argument, LibcStruct),
    /// Touches memory whose extent depends on the other arguments, or on the result.
    Touches(Footprint),
    /// Writes the array of `pollfd` in argument 0, whose length is argument 1.
    Descriptors,
    /// Writes as many bytes as it returns, and a terminator, to the block that argument 0 points to a
    /// pointer to, as `getline` does.
    GrownLine,
    /// `(pointer, capacity)`: leaves a string there, unless it returns null.
    Line(Argument, Option<Argument>),
    /// `(limit)`: writes the length that it returns, and a terminator, to argument 0, up to the limit.
    Output(Option<Argument>),
    /// `(limit)`: leaves what it had made so far as a string in argument 0, if it returns no length.
    Unfinished(Option<Argument>),
    /// Converts the string in argument 1 to the other width, up to the limit in argument 2. If it
    /// fails, it has stored the characters before the invalid one in argument 0.
    Convert,
    /// Leaves the path that it had resolved so far in argument 1, if a file is missing or forbidden.
    ResolvedPart,
    /// `(stream, capacity, item size)`: stores all that it takes from the stream in argument 0, though
    /// its result may not show how much that was. Without a size, it takes a line and terminates it.
    Take(Argument, Argument, Option<Argument>),
    /// `(format)`: reads a `printf` format. Its values follow, or are in the `va_list` that follows.
    Print(Argument),
    /// `(format)`: reads a `scanf` format. Its destinations follow, or are in the `va_list` that follows.
    Scan(Argument),
    /// Touches as many bytes as it returns, through the array of `iovec` in arguments 1 and 2.
    Vectors(Direction),
    /// Touches as many bytes as it returns, through the `msghdr` in argument 1.
    Message(Direction),
    /// Stores the sender's address, as `recvfrom` does.
    Sender,
    /// Maps pages, as `mmap` does.
    Map,
    /// Unmaps pages, as `munmap` does.
    Unmap,
    /// Moves or resizes a mapping, as `mremap` does.
    Remap,
    /// Maps a segment of shared memory, as `shmat` does.
    Attach,
    /// Moves the program break by a distance, as `sbrk` does.
    MoveBreak,
    /// Moves the program break to an address, as `brk` does.
    SetBreak,
    /// May allocate a block, whose site should be the call and not the inside of the C library.
    Allocates,
    /// Replaces the process, which a scan must not be stopping meanwhile.
    Execute,
    /// Loads libraries, among which may be a garbage collector.
    LoadLibrary,
    /// Starts a child under the flags in argument 2, which may have it share memory and thread-locals.
    StartChild,
    /// Ends the process without its exit handlers, and so without their leak check.
    Exit,
}

impl Rule {
    /// Whether the runtime must follow the call, even through the program's own wrapper.
    pub fn changes_process(self) -> bool {
        matches!(
            self,
            Map | Unmap
                | Remap
                | Attach
                | MoveBreak
                | SetBreak
                | Execute
                | LoadLibrary
                | StartChild
        )
    }

    /// Whether it only reads, and the check of uninitialized values has no interest in what.
    pub fn only_inspects(self) -> bool {
        matches!(
            self,
            Text(..)
                | Path(_)
                | Number(_)
                | Compare { .. }
                | Search(_)
                | SearchText
                | Token
                | Measure(_)
        )
    }

    /// Whether the runtime has work to do before the call.
    pub fn applies_before(self) -> bool {
        if let Touches(footprint) = self {
            return footprint.applies_before();
        }
        !matches!(
            self,
            Bytes(..)
                | Object(..)
                | Drain
                | Path(_)
                | GrownLine
                | Line(..)
                | Disjoint
                | Search(_)
                | SearchText
                | Measure(_)
                | CopyUntil
                | Vectors(_)
                | Message(Direction::Read)
                | Difference
                | Links(..)
                | Unfinished(_)
                | Convert
                | ResolvedPart
                | Map
                | Attach
                | MoveBreak
                | LoadLibrary
        )
    }

    /// Whether the runtime has work to do after the call, when it knows the result.
    pub fn applies_after(self) -> bool {
        if let Touches(footprint) = self {
            return footprint.applies_after();
        }
        !matches!(
            self,
            Bytes(..)
                | Object(..)
                | Disjoint
                | Difference
                | Links(..)
                | Items(..)
                | Fixed(..)
                | Descriptors
                | Text(..)
                | Number(_)
                | Compare { .. }
                | Copy(_)
                | Append(_)
                | Print(_)
                | Unmap
                | Exit
                | StartChild
                | Insert
        )
    }
}
