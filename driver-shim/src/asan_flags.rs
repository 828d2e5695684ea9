//! The flags that tune AddressSanitizer, and what each means for CoreTrace.
//!
//! clang's driver would call them unused, since it is not left to run AddressSanitizer. So they are
//! taken out of a command that we check, and each is honoured, is needless, or draws a warning.

use coretrace_abi::options::Switch;

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Set(Switch, bool),
    /// The front end acts on it by itself.
    ForFrontEnd,
    /// It chooses between ways to do the same checks, or asks for what we always do.
    Needless,
    Unsupported,
    BadValue,
}

use Effect::*;

/// The first row that fits counts. One that ends in `=` fits any value.
#[rustfmt::skip]
const DRIVER_FLAGS: &[(&str, Effect)] = &[
    ("-fsanitize-address-use-after-return=never", Set(Switch::NoUseAfterReturn, true)),
    ("-fsanitize-address-use-after-return=runtime", Set(Switch::NoUseAfterReturn, false)),
    ("-fsanitize-address-use-after-return=always", Set(Switch::NoUseAfterReturn, false)),
    ("-fsanitize-address-use-after-return=", BadValue),
    ("-fsanitize-address-use-after-scope", Set(Switch::NoUseAfterScope, false)),
    ("-fno-sanitize-address-use-after-scope", Set(Switch::NoUseAfterScope, true)),
    ("-fsanitize-address-poison-custom-array-cookie", ForFrontEnd),
    ("-fno-sanitize-address-poison-custom-array-cookie", ForFrontEnd),
    ("-fsanitize-address-field-padding=0", Needless),
    ("-fsanitize-address-field-padding=", Unsupported),
    ("-fsanitize-address-destructor=", Needless),
    ("-fsanitize-address-globals-dead-stripping", Needless),
    ("-fno-sanitize-address-globals-dead-stripping", Needless),
    ("-fsanitize-address-outline-instrumentation", Needless),
    ("-fno-sanitize-address-outline-instrumentation", Needless),
    ("-fsanitize-address-use-odr-indicator", Needless),
    ("-fno-sanitize-address-use-odr-indicator", Needless),
    ("-fsanitize-stable-abi", Unsupported),
    ("-fno-sanitize-stable-abi", Needless),
];

/// The options of LLVM's pass that only choose how its checks are written.
#[rustfmt::skip]
const NEEDLESS_PASS_OPTIONS: &[&str] = &[
    "always-slow-path", "constructor-kind", "destructor-kind", "force-dynamic-shadow",
    "globals-live-support", "guard-against-version-mismatch", "instrumentation-with-call-threshold",
    "max-inline-poisoning-size", "opt", "opt-globals", "opt-same-temp", "opt-stack",
    "optimize-callbacks", "stack-dynamic-alloca", "use-odr-indicator", "use-private-alias",
    "use-stack-safety", "with-comdat", "with-ifunc", "with-ifunc-suppress-remat",
];

/// One of these flags, as the user wrote it.
#[derive(Clone, Debug)]
pub struct Flag {
    pub text: String,
    pub effect: Effect,
}

impl Flag {
    pub fn of_driver(word: &str) -> Option<Flag> {
        let fits = |name: &str| name == word || name.ends_with('=') && word.starts_with(name);
        let &(_, effect) = DRIVER_FLAGS.iter().find(|row| fits(row.0))?;
        Some(Flag { text: word.to_owned(), effect })
    }

    /// `option` is the value of a `-mllvm`.
    pub fn of_pass(option: &str) -> Option<Flag> {
        let setting = option.trim_start_matches('-').strip_prefix("asan-")?;
        let (name, value) = setting.split_once('=').unwrap_or((setting, "1"));
        let is_on = !["0", "false", "never"].contains(&value.to_ascii_lowercase().as_str());
        let effect = match name {
            "stack" => Set(Switch::NoStack, !is_on),
            "use-after-return" => Set(Switch::NoUseAfterReturn, !is_on),
            "use-after-scope" => Set(Switch::NoUseAfterScope, !is_on),
            "recover" => Set(Switch::Recover, is_on),
            "globals" => Set(Switch::NoGlobals, !is_on),
            "instrument-reads" | "instrument-writes" | "instrument-atomics" if is_on => Needless,
            "instrument-byval" | "instrument-dynamic-allocas" if is_on => Needless,
            _ if NEEDLESS_PASS_OPTIONS.contains(&name) => Needless,
            _ => Unsupported,
        };
        Some(Flag { text: format!("-mllvm {option}"), effect })
    }

    pub fn warning(&self) -> Result<Option<String>, Error> {
        match self.effect {
            BadValue => Err(Error::BadUseAfterReturn(self.text.clone())),
            Unsupported => Ok(Some(unsupported(&self.text))),
            Set(..) | ForFrontEnd | Needless => Ok(None),
        }
    }
}

pub fn unsupported(flag: &str) -> String {
    format!("'{flag}' has no effect, as CoreTrace stands in for AddressSanitizer and lacks it")
}

/// Whether the list of a `-fsanitize-recover=`, or of its opposite, applies to our checks.
pub fn covers_address(list: &str) -> bool {
    list.is_empty() || list.split(',').any(|name| ["address", "all"].contains(&name))
}
