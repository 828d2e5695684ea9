//! The `CT_*` variables.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::os::process::{self, Environment};
use crate::report::log::{self, Level};
use crate::trace::MAX_DEPTH;

/// How to read one kind of value, and how to describe it to someone who got it wrong.
struct Syntax<T> {
    parse: fn(&OsStr) -> Option<T>,
    takes: &'static str,
}

const SWITCH: Syntax<bool> = Syntax {
    parse: |value| match value.to_str()?.trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    },
    takes: "1 or 0",
};
/// Overrides what the program was built with.
const OVERRIDE: Syntax<Option<bool>> =
    Syntax { parse: |value| (SWITCH.parse)(value).map(Some), takes: SWITCH.takes };
const STATUS: Syntax<Option<u8>> = Syntax {
    parse: |value| number(value)?.try_into().ok().map(Some),
    takes: "an exit status from 0 to 255",
};
/// Made absolute, as the program may change directory.
const PATH: Syntax<Option<PathBuf>> =
    Syntax { parse: |value| std::path::absolute(value).ok().map(Some), takes: "a file's path" };
const LEVEL: Syntax<Level> = Syntax {
    parse: |value| {
        Level::ALL
            .into_iter()
            .find(|level| value.to_string_lossy().trim().eq_ignore_ascii_case(level.name()))
    },
    takes: "debug, info, warn or error",
};
const MEGABYTES: Syntax<usize> = Syntax {
    parse: |value| number(value)?.checked_mul(1 << 20),
    takes: "a whole number of megabytes",
};
const FRAME_COUNT: Syntax<Option<usize>> = Syntax {
    parse: |value| number(value).filter(|&count| count <= MAX_DEPTH).map(Some),
    takes: "a number of frames from 0 to 64",
};
const PRESENCE: Syntax<bool> = Syntax { parse: |_| Some(true), takes: "anything" };

fn number(value: &OsStr) -> Option<usize> {
    value.to_str()?.trim().parse().ok()
}

macro_rules! settings {
    ($($(#[$doc:meta])* $variable:literal => $field:ident: $ty:ty = $default:expr, $syntax:ident;)*) => {
        pub struct Settings {
            $($(#[$doc])* pub $field: $ty,)*
        }

        impl Settings {
            const DEFAULT: Settings = Settings { $($field: $default,)* };

            #[cfg(test)]
            const VARIABLES: &[&str] = &[$($variable,)*];

            /// On a bad value, returns what the variable takes.
            fn set(&mut self, variable: &str, value: &OsStr) -> Result<(), &'static str> {
                match variable {
                    $($variable => self.$field = ($syntax.parse)(value).ok_or($syntax.takes)?,)*
                    _ => {}
                }
                Ok(())
            }
        }
    };
}

settings! {
    "CT_QUARANTINE_MB" => quarantine_bytes: usize = 256 << 20, MEGABYTES;
    /// Frames recorded for each allocation and release. When unset, the build decides.
    "CT_STACK_DEPTH" => stack_depth: Option<usize> = None, FRAME_COUNT;
    /// When unset, the build decides.
    "CT_BOUNDS_NO_ABORT" => no_abort: Option<bool> = None, OVERRIDE;
    "CT_EXITCODE" => exit_status: Option<u8> = None, STATUS;
    "CT_PROVENANCE" => provenance: bool = true, SWITCH;
    "CT_SHADOW_AGGRESSIVE" => aggressive: Option<bool> = None, OVERRIDE;
    "CT_DISABLE_BOUNDS" => ignores_accesses: bool = false, SWITCH;
    "CT_DISABLE_ALLOC" => ignores_heap: bool = false, SWITCH;
    "CT_DISABLE_AUTOFREE" => never_auto_frees: bool = false, SWITCH;
    "CT_SUPPRESSIONS" => suppressions: Option<PathBuf> = None, PATH;
    "CT_LOG_FILE" => log_file: Option<PathBuf> = None, PATH;
    "CT_LOG_LEVEL" => log_level: Level = Level::Info, LEVEL;
    "NO_COLOR" => no_colour: bool = false, PRESENCE;
}

static LOADED: OnceLock<Settings> = OnceLock::new();

/// The defaults serve the few allocations that precede [`load`].
#[inline(always)]
pub fn get() -> &'static Settings {
    static DEFAULT: Settings = Settings::DEFAULT;
    LOADED.get().unwrap_or(&DEFAULT)
}

pub fn load(environment: Environment) {
    let mut settings = Settings::DEFAULT;
    let mut complaints = Vec::new();
    let trusted = environment.variables().filter(|_| !process::is_privileged());
    for (name, value) in trusted.filter(|(_, value)| !value.is_empty()) {
        let name = str::from_utf8(name).unwrap_or_default();
        if let Err(takes) = settings.set(name, value) {
            complaints.push(format!("ignoring {name}={value:?}: it takes {takes}"));
        }
    }
    LOADED.get_or_init(|| settings);
    complaints.into_iter().for_each(log::warning);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_value_keeps_the_default_and_says_what_is_taken() {
        let mut settings = Settings::DEFAULT;
        for value in ["lots", "-1", "99999999999999999"] {
            assert_eq!(settings.set("CT_QUARANTINE_MB", value.as_ref()), Err(MEGABYTES.takes));
        }
        assert_eq!(settings.quarantine_bytes, 256 << 20);
        assert_eq!(settings.set("CT_QUARANTINE_MB", "3\r".as_ref()), Ok(()));
        assert_eq!(settings.quarantine_bytes, 3 << 20);
    }

    #[test]
    fn the_stated_depth_limit_is_the_real_one() {
        assert!(FRAME_COUNT.takes.ends_with(&format!(" {MAX_DEPTH}")));
    }

    #[test]
    fn every_variable_is_documented() {
        let manual = include_str!("../../docs/settings.md");
        for variable in Settings::VARIABLES {
            assert!(manual.contains(&format!("`{variable}`")), "{variable}");
        }
    }
}
