//! What a function does that the analyses need to know before the program runs.

use super::rule::Argument;

/// Where a function's pointer arguments can be once it has returned.
///
/// Auto-free releases blocks on the strength of this, so a wrong entry is a use after free. The
/// analyzer only warns, and takes [`Capture::Unproven`] as well.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capture {
    /// It may keep or release any argument. This is the default, and is always safe.
    Unknown,
    /// It neither keeps nor releases an argument itself, but auto-free may not rely on that. The
    /// pointer may reach a callback, the kernel or another argument, or the callee may be a namesake
    /// that no signature tells apart.
    Unproven,
    /// It is done with every argument.
    Nothing,
    /// Only its result may point into an argument, which is argument 0.
    InResult,
    /// It stores a pointer into argument 0 where argument 1 points, as `strtol` does.
    InEndPointer,
    /// It formats its arguments, and a program can scan a printed address back.
    AsText,
    /// It is a C++ member or operator, which may keep the object in argument 0 but no other argument.
    Receiver,
}

/// Which resource a function hands to its caller, or takes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// The result is a new resource, unless it is null or negative.
    Returns(Resource),
    /// A new resource is stored through this argument, if the result says that the call succeeded.
    Stores(Argument, Resource),
    /// The resource in this argument is released.
    Releases(Argument, Resource),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Memory,
    Stream,
    Pipe,
    Directory,
    Descriptor,
    AddressList,
    InterfaceList,
    Converter,
}

impl Resource {
    /// The `KIND` that a model file gives it.
    pub fn label(self) -> &'static str {
        match self {
            Resource::Memory => "memory",
            Resource::Stream => "stream",
            Resource::Pipe => "pipe",
            Resource::Directory => "directory",
            Resource::Descriptor => "descriptor",
            Resource::AddressList => "address-list",
            Resource::InterfaceList => "interface-list",
            Resource::Converter => "converter",
        }
    }
}

/// A write whose size the analyzer compares with that of a local array.
///
/// It does not follow from the run-time rules, because some functions have a bound that no argument
/// shows. `realpath`, for one, writes at most `PATH_MAX` bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferWrite {
    /// It writes up to as many bytes as the argument `size` says.
    Bounded { buffer: Argument, size: Argument },
    /// It writes the string in the argument after `buffer`, or any amount if there is none.
    Unbounded { buffer: Argument },
}
