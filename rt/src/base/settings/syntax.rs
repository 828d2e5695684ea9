//! How the values of the `CT_*` variables are written.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use super::values::{Budget, Ending, Level, Listing, MAX_DEPTH, Strictness};

/// How to read one kind of value, and how to describe it to someone who got it wrong.
pub struct Syntax<T> {
    pub parse: fn(&OsStr) -> Option<T>,
    pub takes: &'static str,
}

pub const SWITCH: Syntax<bool> = Syntax {
    parse: |value| match value.to_str()?.trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    },
    takes: "1 or 0",
};
/// A switch that also takes any other text, which means on unless it starts with a zero.
pub const SCAN_SWITCH: Syntax<bool> = Syntax {
    parse: |value| (SWITCH.parse)(value).or(Some(!value.to_str()?.trim().starts_with('0'))),
    takes: SWITCH.takes,
};
/// Overrides what the program was built with.
pub const OVERRIDE: Syntax<Option<bool>> =
    Syntax { parse: |value| (SWITCH.parse)(value).map(Some), takes: SWITCH.takes };
pub const STATUS: Syntax<Ending> = Syntax {
    parse: |value| number(value)?.try_into().ok().map(Ending::Status),
    takes: "an exit status from 0 to 255",
};
/// A path is made absolute, as the program may change directory.
pub const PATH: Syntax<Option<PathBuf>> =
    Syntax { parse: |value| std::path::absolute(value).ok().map(Some), takes: "a file's path" };
pub const LEVEL: Syntax<Level> = Syntax {
    parse: |value| {
        Level::ALL
            .into_iter()
            .find(|level| value.to_string_lossy().trim().eq_ignore_ascii_case(level.name()))
    },
    takes: "debug, info, warn or error",
};
pub const BUDGET: Syntax<Budget> = Syntax {
    parse: |value| number(value)?.checked_mul(1 << 20).map(Budget::strict),
    takes: "a whole number of megabytes",
};
/// Megabytes, as bytes, where zero stands for no limit.
pub const SIZE_LIMIT: Syntax<usize> = Syntax {
    parse: |value| match number(value)? {
        0 => Some(usize::MAX),
        megabytes => megabytes.checked_mul(1 << 20),
    },
    takes: BUDGET.takes,
};
pub const FRAME_COUNT: Syntax<Option<usize>> = Syntax {
    parse: |value| number(value).filter(|&count| count <= MAX_DEPTH).map(Some),
    takes: "a number of frames from 0 to 64",
};
pub const LISTING: Syntax<Option<Listing>> = Syntax {
    parse: |value| match value.to_str()?.trim().to_ascii_lowercase().as_str() {
        "all" => Some(Some(Listing::All)),
        "lost" => Some(Some(Listing::Lost)),
        _ => {
            (SWITCH.parse)(value).map(|is_on| Some(if is_on { Listing::All } else { Listing::Off }))
        }
    },
    takes: "all, lost or off",
};
pub const STRICTNESS: Syntax<Strictness> = Syntax {
    parse: |value| match (SWITCH.parse)(value) {
        Some(true) => Some(Strictness::On),
        Some(false) => Some(Strictness::Off),
        None => value.to_str()?.trim().eq_ignore_ascii_case("strict").then_some(Strictness::Strict),
    },
    takes: "1, 0 or strict",
};
pub const VERBOSITY: Syntax<u8> = Syntax {
    parse: |value| {
        number(value).map_or((SWITCH.parse)(value).map(u8::from), |level| Some(level.min(2) as u8))
    },
    takes: "0, 1 or 2",
};
pub const MILLISECONDS: Syntax<Duration> =
    Syntax { parse: |value| time(value, 1e3), takes: "a number of milliseconds, such as 2.5" };
pub const MICROSECONDS: Syntax<Option<Duration>> =
    Syntax { parse: |value| time(value, 1e6).map(Some), takes: "a number of microseconds" };
pub const NANOSECONDS: Syntax<Option<Duration>> =
    Syntax { parse: |value| time(value, 1e9).map(Some), takes: "a number of nanoseconds" };
pub const GLOBS: Syntax<Option<String>> = Syntax {
    parse: |value| Some(Some(value.to_str()?.to_owned())),
    takes: "globs in UTF-8, with commas between",
};
pub const COUNT: Syntax<Option<usize>> =
    Syntax { parse: |value| number(value).map(Some), takes: "a whole number" };
pub const PRESENCE: Syntax<bool> = Syntax { parse: |_| Some(true), takes: "anything" };

fn number(value: &OsStr) -> Option<usize> {
    value.to_str()?.trim().parse().ok()
}

fn time(value: &OsStr, units_per_second: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(value.to_str()?.trim().parse::<f64>().ok()? / units_per_second).ok()
}
