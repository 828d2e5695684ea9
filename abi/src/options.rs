//! The options of one compilation. They travel as text: from the shim to the plugin in a function
//! attribute, where compiler caches see them, and on to the runtime in each object's constructor.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

/// The function attribute that carries the encoded options.
pub const ATTRIBUTE: &str = "coretrace";

const SYSTEM_DIR: &str = "system-dir=";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

macro_rules! switches {
    ($($(#[$doc:meta])* $variant:ident = $word:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Switch {
            $($(#[$doc])* $variant,)*
        }

        impl Switch {
            const ALL: &[Switch] = &[$(Switch::$variant,)*];

            pub fn word(self) -> &'static str {
                match self {
                    $(Switch::$variant => $word,)*
                }
            }
        }
    };
}

switches! {
    /// Module: keep allocation calls, and mark those that the user wrote.
    Alloc = "alloc",
    /// Module: check memory accesses.
    Bounds = "bounds",
    /// Module: trace the entry and exit of the user's functions.
    Trace = "trace",
    /// Allocations and releases are logged.
    AllocTrace = "alloc-trace",
    /// Module: show the vtable of each virtual call.
    Vtable = "vtable",
    /// The program goes on after a report.
    NoAbort = "no-abort",
    /// The program goes on after a report if `halt_on_error=0` asks for that.
    Recover = "recover",
    /// Escaping locals stay on the real stack, unchecked.
    NoStack = "no-stack",
    /// Escaping locals stay on the real stack, checked for all but use after return.
    NoUseAfterReturn = "no-use-after-return",
    /// A local may be used after its block has ended, until its function returns.
    NoUseAfterScope = "no-use-after-scope",
    /// Globals get no redzones.
    NoGlobals = "no-globals",
    /// The compiler emulates thread-locals, and cannot do that for one inside its redzones.
    EmulatedTls = "emulated-tls",
    /// An index is not compared with the object that its base points to.
    NoProvenance = "no-provenance",
    /// An index is also compared with its object for bases inside an object, and for mappings.
    Aggressive = "aggressive",
    /// An array member's bounds are checked inside its struct.
    FieldBounds = "field-bounds",
    /// Uses of uninitialized values are checked.
    Uninit = "uninit",
    /// Containers' annotations are honoured, unless `CT_CONTAINER_OVERFLOW` says otherwise.
    ContainerOverflow = "container-overflow",
    /// Allocations that stay in their function, and that it never releases, are released for it.
    AutoFree = "autofree",
    /// The target of each virtual call is shown.
    VcallTrace = "vcall-trace",
    /// Each virtual call's object and vtable are checked.
    VtableDiag = "vtable-diag",
    /// The user asked for the type tests on vtables, so they must stay.
    KeepTypeTests = "keep-type-tests",
    /// Unless `CT_LEAKS` says otherwise, only lost blocks are reported.
    LeaksLost = "leaks-lost",
    /// Unless `CT_LEAKS` says otherwise, no leaks are reported.
    LeaksOff = "leaks-off",
    /// The program is not told that AddressSanitizer is on.
    NoAsanCompat = "no-asan-compat",
    /// The front end put `sanitize_address` on every function that did not opt out.
    SanitizeMarks = "sanitize-marks",
    /// The front end put an entry-hook mark on every function without `no_instrument_function`.
    EntryMarks = "entry-marks",
    /// The user asked for the entry hooks, so their marks must stay.
    KeepEntryMarks = "keep-entry-marks",
    /// Every function is marked `optnone`, so the optimizer leaves it as written.
    Optnone = "optnone",
    /// Checks are emitted as portable IR, even where the target has faster code of its own.
    PortableBackend = "portable-backend",
    /// The plugin prints what became of the accesses.
    Stats = "stats",
    /// The plugin found unoptimized functions from system headers, whose frames bury the user's.
    UnoptimizedHeaders = "unoptimized-headers",
    /// The plugin found that the functions keep no frame pointers, so backtraces need unwind tables.
    NoFramePointers = "no-frame-pointers",
}

impl Switch {
    /// What `--ct-modules=` chooses from.
    pub const MODULES: &[Switch] = &[Switch::Trace, Switch::Alloc, Switch::Bounds, Switch::Vtable];
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    switches: BTreeSet<Switch>,
    /// Folders of system headers, beyond the usual ones.
    pub system_dirs: Vec<PathBuf>,
}

/// What `--instrument` alone means, and what the plugin does when loaded with no options.
impl Default for Options {
    fn default() -> Self {
        Options { switches: [Switch::Alloc, Switch::Bounds].into(), system_dirs: Vec::new() }
    }
}

impl Options {
    pub fn has(&self, switch: Switch) -> bool {
        self.switches.contains(&switch)
    }

    /// Whether allocation calls are kept and marked.
    pub fn follows_allocations(&self) -> bool {
        self.has(Switch::Alloc) || self.has(Switch::AllocTrace)
    }

    pub fn watches_virtual_calls(&self) -> bool {
        [Switch::Vtable, Switch::VcallTrace, Switch::VtableDiag].into_iter().any(|s| self.has(s))
    }

    pub fn switches(&self) -> impl Iterator<Item = Switch> {
        self.switches.iter().copied()
    }

    pub fn set(&mut self, switch: Switch, on: bool) {
        if on {
            self.switches.insert(switch);
        } else {
            self.switches.remove(&switch);
        }
    }
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let switches = self.switches.iter().map(|switch| switch.word().to_owned());
        let dirs = self.system_dirs.iter().map(|dir| {
            format!("{SYSTEM_DIR}{}", percent_encode(dir.as_os_str().as_bytes(), ESCAPED))
        });
        f.write_str(&switches.chain(dirs).collect::<Vec<_>>().join(","))
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct UnknownOption(pub String);

impl fmt::Display for UnknownOption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unknown option '{}'; take all of CoreTrace from one installation", self.0)
    }
}

impl std::error::Error for UnknownOption {}

impl FromStr for Options {
    type Err = UnknownOption;

    fn from_str(text: &str) -> Result<Self, UnknownOption> {
        let mut options = Options { switches: BTreeSet::new(), system_dirs: Vec::new() };
        for word in text.split_terminator(',') {
            if let Some(dir) = word.strip_prefix(SYSTEM_DIR) {
                let bytes = percent_decode_str(dir).collect();
                options.system_dirs.push(OsString::from_vec(bytes).into());
            } else {
                let switch = Switch::ALL.iter().find(|switch| switch.word() == word);
                options.set(*switch.ok_or_else(|| UnknownOption(word.to_owned()))?, true);
            }
        }
        Ok(options)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn awkward_folder_names_survive_the_trip() {
        let mut options = Options::default();
        options.set(Switch::NoAbort, true);
        options.system_dirs.push(OsString::from_vec(b"/a b,c=%41/\xff".to_vec()).into());
        assert_eq!(options.to_string().parse(), Ok(options));
    }

    #[test]
    fn no_modules_is_not_the_default() {
        let options: Options = "".parse().unwrap();
        assert!(!options.has(Switch::Alloc) && !options.has(Switch::Bounds));
    }

    #[test]
    fn an_unknown_word_is_named() {
        assert_eq!("alloc,colour".parse::<Options>(), Err(UnknownOption("colour".into())));
    }
}
