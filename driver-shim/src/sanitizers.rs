//! What a command's `-fsanitize=` and `-fno-sanitize=` lists come to, read in order as clang does.

use std::collections::BTreeSet;

use coretrace_abi::stand_in::StandIn;

/// The sanitizers that bring their own allocator or shadow memory, and that we do not stand in for.
#[rustfmt::skip]
const INCOMPATIBLE: &[&str] = &[
    "dataflow", "hwaddress", "kernel-address", "kernel-hwaddress", "kernel-memory", "memory",
    "numerical", "realtime", "scudo", "thread", "type",
];

/// The checks that are part of AddressSanitizer's runtime, and that clang refuses without it.
const POINTER_PAIRS: &[&str] = &["pointer-compare", "pointer-subtract"];

#[derive(Default)]
pub struct Sanitizers {
    enabled: BTreeSet<String>,
    pub ever_had_address: bool,
    disabled_address_by_name: bool,
}

impl Sanitizers {
    pub fn enable(&mut self, list: &str) {
        self.enabled.extend(list.split(',').map(str::to_owned));
        self.ever_had_address |= self.has(StandIn::Address);
    }

    pub fn disable(&mut self, list: &str) {
        for name in list.split(',') {
            self.enabled.retain(|enabled| name != "all" && enabled != name);
            self.disabled_address_by_name |= name == StandIn::Address.name();
        }
    }

    pub fn has(&self, sanitizer: StandIn) -> bool {
        self.enabled.contains(sanitizer.name())
    }

    pub fn is_only_address(&self) -> bool {
        let is_ours = |name: &String| StandIn::ALL.iter().any(|ours| ours.name() == name);
        self.has(StandIn::Address) && self.enabled.iter().all(is_ours)
    }

    pub fn stand_in(&self) -> Option<StandIn> {
        StandIn::ALL.into_iter().find(|&sanitizer| self.has(sanitizer))
    }

    /// Whether a file is opted out of `--instrument`. A `-fno-sanitize=address` that follows a
    /// `-fsanitize=address` only undoes that flag: it is how a build that has AddressSanitizer's flag
    /// keeps the behaviour of `--instrument`.
    pub fn opts_out(&self) -> bool {
        self.disabled_address_by_name && !self.ever_had_address
    }

    pub fn incompatible(&self) -> Option<&'static str> {
        self.among(INCOMPATIBLE).next()
    }

    pub fn pointer_pairs(&self) -> impl Iterator<Item = &'static str> {
        self.among(POINTER_PAIRS)
    }

    /// The flag that takes ours away from clang's driver. The driver then links no runtime for them,
    /// and links the stand-alone runtimes of the others in the list, such as UBSan's.
    pub fn withdrawal(&self) -> Option<String> {
        let mut names = vec![self.stand_in()?.name()];
        if self.has(StandIn::Address) {
            names.extend([StandIn::Leak.name()].iter().chain(POINTER_PAIRS));
        }
        Some(format!("-fno-sanitize={}", names.join(",")))
    }

    fn among(&self, names: &'static [&'static str]) -> impl Iterator<Item = &'static str> {
        names.iter().copied().filter(|&name| self.enabled.contains(name))
    }
}
