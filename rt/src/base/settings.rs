//! The `CT_*` variables.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use coretrace_abi::{journal, recording};

use crate::sys::process::{self, Environment};

/// The most frames that a backtrace has.
pub const MAX_DEPTH: usize = 64;

/// The limits of the quarantine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Budget {
    /// The limit on the sum of sizes. Batches and spare memory are fractions of this.
    pub bytes: usize,
    /// The limit on the memory that is kept.
    pub memory: usize,
}

impl Budget {
    /// Blocks wait as long as under AddressSanitizer, which needs some 500 MB to do that for small
    /// ones. Only the tiniest, for which it needs over a gigabyte, leave earlier.
    pub const DEFAULT: Budget = Budget { bytes: 256 << 20, memory: 480 << 20 };

    /// A figure that the user gives is one that the memory must not pass.
    pub fn strict(bytes: usize) -> Budget {
        Budget { bytes, memory: bytes }
    }
}

/// Which blocks a leak report lists.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Listing {
    Off,
    Lost,
    All,
}

/// How grave a message is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Debug,
    Info,
    Warning,
    Error,
}

impl Level {
    const ALL: [Level; 4] = [Level::Debug, Level::Info, Level::Warning, Level::Error];

    pub fn name(self) -> &'static str {
        ["DEBUG", "INFO", "WARN", "ERROR"][self as usize]
    }
}

/// What becomes of an access that leaves its object and lands in valid memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    Off,
    /// It is an error if nothing else can explain it, and otherwise a warning.
    On,
    /// It is always an error.
    Strict,
}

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
/// A switch that also takes any other text, which means on unless it starts with a zero.
const SCAN_SWITCH: Syntax<bool> = Syntax {
    parse: |value| (SWITCH.parse)(value).or(Some(!value.to_str()?.trim().starts_with('0'))),
    takes: SWITCH.takes,
};
/// Overrides what the program was built with.
const OVERRIDE: Syntax<Option<bool>> =
    Syntax { parse: |value| (SWITCH.parse)(value).map(Some), takes: SWITCH.takes };
const STATUS: Syntax<Option<u8>> = Syntax {
    parse: |value| number(value)?.try_into().ok().map(Some),
    takes: "an exit status from 0 to 255",
};
/// A path is made absolute, as the program may change directory.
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
const BUDGET: Syntax<Budget> = Syntax {
    parse: |value| number(value)?.checked_mul(1 << 20).map(Budget::strict),
    takes: "a whole number of megabytes",
};
const FRAME_COUNT: Syntax<Option<usize>> = Syntax {
    parse: |value| number(value).filter(|&count| count <= MAX_DEPTH).map(Some),
    takes: "a number of frames from 0 to 64",
};
const LISTING: Syntax<Option<Listing>> = Syntax {
    parse: |value| match value.to_str()?.trim().to_ascii_lowercase().as_str() {
        "all" => Some(Some(Listing::All)),
        "lost" => Some(Some(Listing::Lost)),
        _ => {
            (SWITCH.parse)(value).map(|is_on| Some(if is_on { Listing::All } else { Listing::Off }))
        }
    },
    takes: "all, lost or off",
};
const STRICTNESS: Syntax<Strictness> = Syntax {
    parse: |value| match (SWITCH.parse)(value) {
        Some(true) => Some(Strictness::On),
        Some(false) => Some(Strictness::Off),
        None => value.to_str()?.trim().eq_ignore_ascii_case("strict").then_some(Strictness::Strict),
    },
    takes: "1, 0 or strict",
};
const VERBOSITY: Syntax<u8> = Syntax {
    parse: |value| {
        number(value).map_or((SWITCH.parse)(value).map(u8::from), |level| Some(level.min(2) as u8))
    },
    takes: "0, 1 or 2",
};
const MILLISECONDS: Syntax<Duration> =
    Syntax { parse: |value| time(value, 1e3), takes: "a number of milliseconds, such as 2.5" };
const MICROSECONDS: Syntax<Option<Duration>> =
    Syntax { parse: |value| time(value, 1e6).map(Some), takes: "a number of microseconds" };
const NANOSECONDS: Syntax<Option<Duration>> =
    Syntax { parse: |value| time(value, 1e9).map(Some), takes: "a number of nanoseconds" };
const GLOBS: Syntax<Option<String>> = Syntax {
    parse: |value| Some(Some(value.to_str()?.to_owned())),
    takes: "globs in UTF-8, with commas between",
};
const COUNT: Syntax<Option<usize>> =
    Syntax { parse: |value| number(value).map(Some), takes: "a whole number" };
const PRESENCE: Syntax<bool> = Syntax { parse: |_| Some(true), takes: "anything" };

fn number(value: &OsStr) -> Option<usize> {
    value.to_str()?.trim().parse().ok()
}

fn time(value: &OsStr, units_per_second: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(value.to_str()?.trim().parse::<f64>().ok()? / units_per_second).ok()
}

macro_rules! settings {
    ($($variable:expr => $field:ident: $ty:ty = $default:expr, $syntax:ident;)*) => {
        #[cfg_attr(test, derive(PartialEq))]
        pub struct Settings {
            $(pub $field: $ty,)*
        }

        impl Settings {
            const DEFAULT: Settings = Settings { $($field: $default,)* };

            #[cfg(test)]
            const VARIABLES: &[&str] = &[$($variable,)*];

            /// Sets one variable. For a bad value, it returns what the variable takes.
            fn set(&mut self, variable: &str, value: &OsStr) -> Result<(), &'static str> {
                match variable {
                    $(_ if variable == $variable => self.$field = ($syntax.parse)(value).ok_or($syntax.takes)?,)*
                    _ => {}
                }
                Ok(())
            }
        }
    };
}

settings! {
    "CT_QUARANTINE_MB" => quarantine: Budget = Budget::DEFAULT, BUDGET;
    // Frames recorded for each allocation and release. When unset, the build decides.
    "CT_STACK_DEPTH" => stack_depth: Option<usize> = None, FRAME_COUNT;
    // When unset, the build decides.
    "CT_BOUNDS_NO_ABORT" => no_abort: Option<bool> = None, OVERRIDE;
    "CT_EXITCODE" => exit_status: Option<u8> = None, STATUS;
    "CT_USE_AFTER_RETURN" => uses_fake_stack: bool = true, SWITCH;
    "CT_PROVENANCE" => provenance: Strictness = Strictness::On, STRICTNESS;
    "CT_SHADOW_AGGRESSIVE" => aggressive: Option<bool> = None, OVERRIDE;
    "CT_DISABLE_BOUNDS" => ignores_accesses: bool = false, SWITCH;
    "CT_DISABLE_ALLOC" => ignores_heap: bool = false, SWITCH;
    // When unset, the build decides.
    "CT_LEAKS" => leaks: Option<Listing> = None, LISTING;
    "CT_LEAK_EXITCODE" => leak_exit_status: Option<u8> = None, STATUS;
    "CT_AUTOFREE_SCAN" => scans: bool = false, SCAN_SWITCH;
    "CT_AUTOFREE_SCAN_START" => scans_periodically: bool = false, SCAN_SWITCH;
    "CT_AUTOFREE_SCAN_PTR" => scans_each_pointer: bool = true, SCAN_SWITCH;
    "CT_AUTOFREE_SCAN_STACK" => scans_stacks: bool = true, SCAN_SWITCH;
    "CT_AUTOFREE_SCAN_REGS" => scans_registers: bool = true, SCAN_SWITCH;
    "CT_AUTOFREE_SCAN_GLOBALS" => scans_globals: bool = true, SCAN_SWITCH;
    "CT_AUTOFREE_SCAN_INTERIOR" => scans_interior_pointers: bool = true, SCAN_SWITCH;
    "CT_AUTOFREE_SCAN_PERIOD_MS" => period_ms: Duration = Duration::from_secs(1), MILLISECONDS;
    "CT_AUTOFREE_SCAN_PERIOD_US" => period_us: Option<Duration> = None, MICROSECONDS;
    "CT_AUTOFREE_SCAN_PERIOD_NS" => period_ns: Option<Duration> = None, NANOSECONDS;
    "CT_AUTOFREE_SCAN_BUDGET_MS" => budget_ms: Duration = Duration::from_millis(5), MILLISECONDS;
    "CT_AUTOFREE_SCAN_BUDGET_US" => budget_us: Option<Duration> = None, MICROSECONDS;
    "CT_AUTOFREE_SCAN_BUDGET_NS" => budget_ns: Option<Duration> = None, NANOSECONDS;
    "CT_AUTOFREE_SCAN_INTERVAL_MS" => scan_interval: Duration = Duration::ZERO, MILLISECONDS;
    "CT_DEBUG_AUTOFREE_SCAN" => scan_verbosity: u8 = 0, VERBOSITY;
    "CT_DISABLE_AUTOFREE" => never_auto_frees: bool = false, SWITCH;
    "CT_DISABLE_TRACE" => never_traces_calls: bool = false, SWITCH;
    "CT_DISABLE_ALLOC_TRACE" => never_traces_heap: bool = false, SWITCH;
    "CT_EARLY_TRACE" => traces_early: bool = false, SWITCH;
    "CT_TRACE_ONLY" => trace_only: Option<String> = None, GLOBS;
    "CT_TRACE_SKIP" => trace_skip: Option<String> = None, GLOBS;
    "CT_TRACE_DEPTH" => trace_depth: Option<usize> = None, COUNT;
    recording::VARIABLE => recording: Option<PathBuf> = None, PATH;
    journal::VARIABLE => journal: Option<PathBuf> = None, PATH;
    "CT_SUPPRESSIONS" => suppressions: Option<PathBuf> = None, PATH;
    "CT_LOG_FILE" => log_file: Option<PathBuf> = None, PATH;
    "CT_LOG_LEVEL" => log_level: Level = Level::Info, LEVEL;
    "NO_COLOR" => no_colour: bool = false, PRESENCE;
}

impl Settings {
    /// The finest unit that is set wins. A period of zero stands for the default.
    pub fn scan_period(&self) -> Duration {
        let mut given =
            [self.period_ns, self.period_us, Some(self.period_ms)].into_iter().flatten();
        given.find(|period| !period.is_zero()).unwrap_or(Settings::DEFAULT.period_ms)
    }

    /// The time that a scan may take. The finest unit that is set wins, and zero stands for no
    /// limit.
    pub fn scan_budget(&self) -> Option<Duration> {
        Some(self.budget_ns.or(self.budget_us).unwrap_or(self.budget_ms))
            .filter(|budget| !budget.is_zero())
    }
}

static LOADED: OnceLock<Settings> = OnceLock::new();

/// The defaults serve the few allocations that precede [`load`].
#[inline(always)]
pub fn get() -> &'static Settings {
    static DEFAULT: Settings = Settings::DEFAULT;
    LOADED.get().unwrap_or(&DEFAULT)
}

/// Reads the variables, and returns a warning for each value that it ignores.
pub fn load(environment: Environment) -> Vec<String> {
    let mut settings = Settings::DEFAULT;
    let mut warnings = Vec::new();
    let trusted = environment.variables().filter(|_| !process::is_privileged());
    for (name, value) in trusted.filter(|(_, value)| !value.is_empty()) {
        let name = str::from_utf8(name).unwrap_or_default();
        if let Err(takes) = settings.set(name, value) {
            warnings.push(format!("ignoring {name}={value:?}: it takes {takes}"));
        }
    }
    LOADED.get_or_init(|| settings);
    warnings
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    #[test]
    fn a_bad_value_keeps_the_default_and_says_what_is_taken() {
        let mut settings = Settings::DEFAULT;
        for value in ["lots", "-1", "99999999999999999"] {
            assert_eq!(settings.set("CT_QUARANTINE_MB", value.as_ref()), Err(BUDGET.takes));
        }
        assert_eq!(settings.quarantine.bytes, 256 << 20);
        assert_eq!(settings.set("CT_QUARANTINE_MB", "3\r".as_ref()), Ok(()));
        assert_eq!(settings.quarantine.bytes, 3 << 20);
    }

    #[test]
    fn the_finest_unit_of_time_wins_in_any_order() {
        let mut settings = Settings::DEFAULT;
        let mut times = |suffix: &str, value: &str| {
            settings.set(&format!("CT_AUTOFREE_SCAN_{suffix}"), value.as_ref()).ok()?;
            Some((settings.scan_period().as_nanos(), settings.scan_budget().map(|b| b.as_nanos())))
        };
        assert_eq!(times("PERIOD_MS", "0"), Some((1_000_000_000, Some(5_000_000))));
        assert_eq!(times("PERIOD_MS", "2.5"), Some((2_500_000, Some(5_000_000))));
        assert_eq!(times("PERIOD_NS", "7"), Some((7, Some(5_000_000))));
        assert_eq!(times("PERIOD_US", "9"), Some((7, Some(5_000_000))));
        assert_eq!(times("BUDGET_US", "30"), Some((7, Some(30_000))));
        assert_eq!(times("BUDGET_MS", "1"), Some((7, Some(30_000))));
        assert_eq!(times("BUDGET_NS", "0"), Some((7, None)));
        assert_eq!([times("BUDGET_MS", "-1"), times("BUDGET_MS", "nan")], [None, None]);
    }

    #[test]
    fn the_stated_depth_limit_is_the_real_one() {
        assert!(FRAME_COUNT.takes.ends_with(&format!(" {MAX_DEPTH}")));
    }

    #[test]
    fn every_variable_is_documented() {
        let manual = include_str!("../../../docs/reference/settings.md");
        for variable in Settings::VARIABLES {
            assert!(manual.contains(&format!("`{variable}`")), "{variable}");
        }
    }

    fn value() -> impl Strategy<Value = Vec<u8>> {
        let text = prop_oneof![
            "[-+]?[0-9]{1,24}(\\.[0-9]{0,3})?",
            "[0-9]{1,2}e-?[0-9]{1,2}",
            "(?i-u:true|false|yes|no|on|off|all|lost|debug|warn|inf|nan)",
            "\\PC{1,6}",
        ];
        prop_oneof![4 => text.prop_map(String::into_bytes), 1 => prop::collection::vec(1..=255u8, 1..9)]
    }

    fn with(variable: &str, value: &[u8]) -> (Settings, Result<(), &'static str>) {
        let mut settings = Settings::DEFAULT;
        let outcome = settings.set(variable, OsStr::from_bytes(value));
        (settings, outcome)
    }

    proptest! {
        #[test]
        fn any_value_is_usable_or_changes_nothing(value in value()) {
            for variable in Settings::VARIABLES {
                let (settings, outcome) = with(variable, &value);
                prop_assert!(outcome.is_ok() || settings == Settings::DEFAULT, "{}", variable);
                prop_assert!(settings.stack_depth.is_none_or(|depth| depth <= MAX_DEPTH));
                prop_assert!(!settings.scan_period().is_zero());
            }
        }

        #[test]
        fn blanks_around_a_value_change_nothing(
            variable in select(Settings::VARIABLES),
            value in value(),
            blank in "[ \t\r\n]{1,2}",
        ) {
            let padded = [blank.as_bytes(), &value, blank.as_bytes()].concat();
            let is_taken_as_written = with(variable, b"x").0 != with(variable, b"y").0;
            prop_assert!(is_taken_as_written || with(variable, &padded) == with(variable, &value));
        }

        #[test]
        fn a_number_is_taken_exactly_or_refused(bits in any::<u64>(), shift in 0..64) {
            let number = (bits >> shift) as usize;
            let set = |variable| {
                let (settings, outcome) = with(variable, number.to_string().as_bytes());
                outcome.ok().map(|()| settings)
            };
            prop_assert_eq!(set("CT_EXITCODE").and_then(|s| s.exit_status), number.try_into().ok());
            prop_assert_eq!(set("CT_TRACE_DEPTH").and_then(|s| s.trace_depth), Some(number));
            let bytes = set("CT_QUARANTINE_MB").map(|s| s.quarantine.bytes);
            prop_assert_eq!(bytes, number.checked_mul(1 << 20));
        }
    }
}
