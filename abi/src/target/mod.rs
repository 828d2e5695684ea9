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
    /// The triple under which distributions install its tools and libraries.
    pub triple: &'static str,
    pub architecture: Architecture,
    /// The operating system, as a component of an LLVM triple.
    system: &'static str,
    /// The shadow byte of an address lies at this offset plus the number of its granule.
    pub shadow_offset: usize,
    /// How many low bits of a user-space address can be set, under the kernels that allow most.
    pub address_bits: u32,
    /// The same, under the kernels that allow fewest.
    pub fewest_address_bits: u32,
    /// The smallest page that a kernel can have.
    pub page_size: usize,
    /// Whether loads and stores ignore an address's top byte, so that programs may keep a tag there.
    pub ignores_top_byte: bool,
    /// Which column of sizes in `c_types.rs` is this platform's.
    size_column: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
    AArch64,
}

impl Architecture {
    /// What the first component of a triple can be. LLVM's own name is the first.
    pub const fn names(self) -> [&'static str; 2] {
        match self {
            Architecture::X86_64 => ["x86_64", "amd64"],
            Architecture::AArch64 => ["aarch64", "arm64"],
        }
    }
}

pub const X86_64_LINUX: Target = Target {
    name: "x86-64 Linux",
    triple: "x86_64-linux-gnu",
    architecture: Architecture::X86_64,
    system: "linux",
    // It fits the 32-bit displacement of a load. It is aligned to eight pages, so the shadow's own
    // shadow starts on a page too.
    shadow_offset: 0x7fff_8000,
    address_bits: 47,
    fewest_address_bits: 47,
    page_size: 4096,
    ignores_top_byte: false,
    size_column: 0,
};

pub const AARCH64_LINUX: Target = Target {
    name: "AArch64 Linux",
    triple: "aarch64-linux-gnu",
    architecture: Architecture::AArch64,
    system: "linux",
    // One instruction makes it. With 39 bits the shadow ends at 128 GB, below what the kernel maps.
    shadow_offset: 1 << 36,
    address_bits: 48,
    fewest_address_bits: 39,
    page_size: 4096,
    ignores_top_byte: true,
    size_column: 1,
};

/// The platform that this crate is being compiled for.
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub const HOST: &Target = &X86_64_LINUX;
/// The platform that this crate is being compiled for.
#[cfg(all(target_arch = "aarch64", target_os = "linux"))]
pub const HOST: &Target = &AARCH64_LINUX;

impl Target {
    /// The number of the first granule of the shadow's own range, which is read in place of any other of it.
    pub const fn substitute_granule(&self) -> usize {
        self.shadow_offset >> crate::shadow::GRANULE_SHIFT
    }

    /// The bits that count the granules of that range, under the kernels that allow most.
    pub const fn gap_bits(&self) -> u32 {
        self.address_bits - 2 * crate::shadow::GRANULE_SHIFT
    }

    pub const ALL: &[Target] = &[X86_64_LINUX, AARCH64_LINUX];

    /// The row for an LLVM triple such as `x86_64-pc-linux-gnu`, if code for it can be checked.
    pub fn for_triple(triple: &str) -> Option<&'static Target> {
        Target::ALL.iter().find(|target| target.matches(triple))
    }

    fn matches(&self, triple: &str) -> bool {
        let mut components = triple.split('-');
        components.next().is_some_and(|first| self.architecture.names().contains(&first))
            && components.any(|component| component.starts_with(self.system))
            // Every row has 64-bit pointers, which the x32 and ilp32 environments lack. Android has
            // another C library.
            && !["x32", "ilp32", "android"].iter().any(|environment| triple.contains(environment))
    }

    /// Whether every kernel has the same pages and the same address space.
    pub const fn has_fixed_geometry(&self) -> bool {
        self.fewest_address_bits == self.address_bits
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
        for triple in ["aarch64-unknown-linux-gnu", "arm64-linux-gnu"] {
            assert_eq!(Target::for_triple(triple), Some(&AARCH64_LINUX), "{triple}");
        }
        let others = "i386-pc-linux-gnu x86_64-apple-macosx x86_64-pc-linux-gnux32 aarch64_be-linux-gnu \
                      aarch64-linux-gnu_ilp32 aarch64-linux-android29 ";
        for triple in others.split(' ') {
            assert_eq!(Target::for_triple(triple), None, "{triple}");
        }
    }
}
