//! What differs from one platform to the next, as data.
//!
//! The plugin may be compiling for another machine, so it finds its row with [`Target::for_triple`].
//! The runtime runs where it was built for, so it uses [`HOST`]. A port starts with a new row here,
//! and a new column in `c_types.rs`.

mod c_types;

pub use c_types::LibcStruct;

/// A processor with an operating system and its C library.
#[derive(Debug, PartialEq, Eq)]
pub struct Target {
    /// What messages call the platform.
    pub name: &'static str,
    pub architecture: Architecture,
    /// The operating system, as a component of an LLVM triple.
    system: &'static str,
    /// The shadow byte of an address lies at this offset plus the number of its granule.
    pub shadow_offset: usize,
    /// How many low bits of a user-space address can be set.
    pub address_bits: u32,
    pub page_size: usize,
    /// Which column of sizes in `c_types.rs` is this platform's.
    size_column: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
}

impl Architecture {
    /// The first component of an LLVM triple.
    const fn triple_name(self) -> &'static str {
        match self {
            Architecture::X86_64 => "x86_64",
        }
    }
}

pub const X86_64_LINUX: Target = Target {
    name: "x86-64 Linux",
    architecture: Architecture::X86_64,
    system: "linux",
    // It fits the 32-bit displacement of a load. It is aligned to eight pages, so the shadow's own
    // shadow starts on a page too.
    shadow_offset: 0x7fff_8000,
    address_bits: 47,
    page_size: 4096,
    size_column: 0,
};

/// The platform that this crate is being compiled for.
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub const HOST: &Target = &X86_64_LINUX;

impl Target {
    pub const ALL: &[Target] = &[X86_64_LINUX];

    /// The row for an LLVM triple such as `x86_64-pc-linux-gnu`, if code for it can be checked.
    pub fn for_triple(triple: &str) -> Option<&'static Target> {
        Target::ALL.iter().find(|target| target.matches(triple))
    }

    fn matches(&self, triple: &str) -> bool {
        let mut components = triple.split('-');
        components.next() == Some(self.architecture.triple_name())
            && components.any(|component| component.starts_with(self.system))
            // Every row has 64-bit pointers, which the x32 environments of x86-64 lack.
            && !triple.ends_with("x32")
    }

    pub const fn size_of(&self, ty: LibcStruct) -> usize {
        ty.sizes()[self.size_column]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_triple_needs_the_processor_the_system_and_64_bit_pointers() {
        for triple in ["x86_64-pc-linux-gnu", "x86_64-linux-gnu", "x86_64-conda-linux-gnu"] {
            assert_eq!(Target::for_triple(triple), Some(&X86_64_LINUX), "{triple}");
        }
        for triple in ["i386-pc-linux-gnu", "x86_64-apple-macosx", "x86_64-pc-linux-gnux32", ""] {
            assert_eq!(Target::for_triple(triple), None, "{triple}");
        }
    }
}
