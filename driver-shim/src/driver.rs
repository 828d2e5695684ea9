//! The two driver modes that the shim stands in for.

/// The driver mode of a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    /// The mode of `clang`.
    C,
    /// The mode of `clang++`: C files are compiled as C++, and the C++ library is linked.
    Cxx,
}

impl Driver {
    pub fn command_name(self) -> &'static str {
        match self {
            Driver::C => "coretrace-cc",
            Driver::Cxx => "coretrace-cxx",
        }
    }
}
