//! The one set of settings. The mode gives its defaults, AddressSanitizer's options may change those,
//! and the `CT_*` variables have the last word.

mod sanitizer;
mod syntax;
#[cfg(test)]
mod tests;
mod values;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use coretrace_abi::{journal, recording};

use crate::base::mode;
use crate::sys::process::{self, Environment};
pub use values::{
    Budget, Ending, Handling, Layout, Level, Listing, MAX_DEPTH, Signals, Strictness,
};

/// A request for more bytes than this is taken for a mistake, and not for a want of memory.
pub const LARGEST_SANE_ALLOCATION: usize = 1 << 40;

macro_rules! settings {
    (
        $($variable:expr => $field:ident: $ty:ty = $default:expr, $syntax:ident;)*
        @without_variables
        $($other:ident: $other_ty:ty = $other_default:expr;)*
    ) => {
        #[cfg_attr(test, derive(PartialEq))]
        pub struct Settings {
            $(pub $field: $ty,)*
            $(pub $other: $other_ty,)*
        }

        impl Settings {
            const DEFAULT: Settings = Settings { $($field: $default,)* $($other: $other_default,)* };

            #[cfg(test)]
            const VARIABLES: &[&str] = &[$($variable,)*];

            /// Sets one variable. For a bad value, it returns what the variable takes.
            fn set(&mut self, variable: &str, value: &OsStr) -> Result<(), &'static str> {
                match variable {
                    $(_ if variable == $variable => {
                        self.$field = (syntax::$syntax.parse)(value).ok_or(syntax::$syntax.takes)?
                    })*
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
    "CT_EXITCODE" => error_ending: Ending = Ending::Natural, STATUS;
    "CT_USE_AFTER_RETURN" => uses_fake_stack: bool = true, SWITCH;
    "CT_PROVENANCE" => provenance: Strictness = Strictness::On, STRICTNESS;
    // When unset, the build decides.
    "CT_CONTAINER_OVERFLOW" => checks_containers: Option<bool> = None, OVERRIDE;
    "CT_UNINIT" => checks_uninit: bool = true, SWITCH;
    "CT_ALLOCATOR_MAY_RETURN_NULL" => allocator_may_return_null: bool = true, SWITCH;
    "CT_MAX_ALLOCATION_MB" => largest_allocation: usize = usize::MAX, SIZE_LIMIT;
    "CT_STRICT_STRINGS" => strict_strings: bool = false, SWITCH;
    "CT_STRICT_MEMCMP" => strict_memcmp: bool = true, SWITCH;
    "CT_INIT_ORDER" => initialization_order: Strictness = Strictness::Off, STRICTNESS;
    "CT_ODR" => one_definition_rule: Strictness = Strictness::On, STRICTNESS;
    "CT_SHADOW_AGGRESSIVE" => aggressive: Option<bool> = None, OVERRIDE;
    "CT_PROTECT_SHADOW_GAP" => closes_gap: bool = true, SWITCH;
    "CT_WRAP_CALLS" => wraps_calls: bool = true, SWITCH;
    "CT_DISABLE_BOUNDS" => ignores_accesses: bool = false, SWITCH;
    "CT_DISABLE_ALLOC" => ignores_heap: bool = false, SWITCH;
    // When unset, the build decides.
    "CT_LEAKS" => leaks: Option<Listing> = None, LISTING;
    "CT_LEAK_EXITCODE" => leak_ending: Ending = Ending::Natural, STATUS;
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

    @without_variables

    layout: Layout = Layout::Original;
    // Code that was built to recover goes on after an error unless this is set.
    halts_on_error: bool = true;
    signals: Signals = Signals::new(Handling::IfUnclaimed, Handling::Never);
    uses_signal_stack: bool = true;
    dumps_core: bool = true;
    // Past the first many bytes of resident memory the process ends, and past the second it gets no more.
    hard_memory_limit: Option<usize> = None;
    soft_memory_limit: Option<usize> = None;
    // Whether even the backtrace of an allocation in checked code comes from the unwind tables.
    unwinds_by_tables: bool = false;
    // Whether the backtrace of a block from a function such as `strdup` starts inside that function.
    records_library_frames: bool = false;
    checks_release_family: bool = true;
    checks_deleted_type: bool = true;
    checks_usable_size: bool = true;
    // Whether `new` never throws, and an alignment that glibc would round up is refused.
    allocates_as_sanitizer: bool = false;
    checks_printf: bool = true;
    allows_poisoning: bool = true;

    // As the user wrote it, so it may be relative, or the name of a standard stream.
    log_path: Option<PathBuf> = None;
    log_names_executable: bool = false;
    log_suffix: String = String::new();
    // When unset, a terminal gets colours.
    colour: Option<bool> = None;
    symbolizes: bool = true;
    shows_inlined_frames: bool = true;
    demangles: bool = true;
    path_prefix: String = String::new();
    frame_format: Option<String> = None;
    dedup_frames: usize = 0;
    prints_summary: bool = true;
    prints_scariness: bool = false;

    // These two are as the user wrote them, so they may be relative.
    asan_suppressions: Option<PathBuf> = None;
    lsan_suppressions: Option<PathBuf> = None;
    prints_suppressions: bool = false;
    // Whether a lost block counts even if no checked code had a part in allocating it.
    lists_unchecked_leaks: bool = false;
    checks_leaks_at_exit: bool = true;
    lists_leaked_objects: bool = false;
    // Zero stands for no limit.
    most_leaks: usize = 0;
    roots_in_globals: bool = true;
    roots_in_stacks: bool = true;
    roots_in_registers: bool = true;
    roots_in_tls: bool = true;
    roots_in_regions: bool = true;
    roots_in_loader_blocks: bool = true;
    roots_in_poison: bool = false;
    unaligned_roots: bool = true;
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

/// What the user must be told about the settings.
#[derive(Default)]
pub struct Remarks {
    pub warnings: Vec<String>,
    /// The list of options, if the user asked for it.
    pub help: Option<String>,
    /// Why the program must not start.
    pub error: Option<String>,
}

pub fn load(environment: Environment) -> Remarks {
    let is_trusted = |(_, value): &(_, &OsStr)| !process::is_privileged() && !value.is_empty();
    let variables = || environment.variables().filter(is_trusted);
    let mut settings = Settings::DEFAULT;
    let mut remarks = sanitizer::apply(mode::chosen(), &mut settings, |wanted| {
        variables().find(|(name, _)| *name == wanted.as_bytes()).map(|(_, value)| value)
    });
    for (name, value) in variables() {
        let name = str::from_utf8(name).unwrap_or_default();
        if let Err(takes) = settings.set(name, value) {
            remarks.warnings.push(format!("ignoring {name}={value:?}: it takes {takes}"));
        }
    }
    LOADED.get_or_init(|| settings);
    remarks
}
