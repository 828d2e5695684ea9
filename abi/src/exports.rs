//! The symbols that the runtime shows a program. All its others are made local.

use crate::allocation::C_ALLOCATORS;

pub fn globs() -> impl Iterator<Item = &'static str> {
    let interfaces = ["__coretrace_*", "coretrace_*", "__asan_*", "__lsan_*", "__sanitizer_*"];
    let rest_of_malloc = [
        "malloc_usable_size",
        "malloc_trim",
        "malloc_stats",
        "malloc_info",
        "mallopt",
        "mallinfo",
        "mallinfo2",
    ];
    let operators = ["_Zn[wa]m", "_Zn[wa]m*St*_t", "_Zd[la]Pv", "_Zd[la]Pvm", "_Zd[la]Pv*St*_t"];
    let malloc = C_ALLOCATORS.into_iter().chain(["free"]);
    interfaces
        .into_iter()
        .chain(TOGGLES)
        .chain(FORWARDED)
        .chain(malloc)
        .chain(rest_of_malloc)
        .chain(operators)
        .chain(["pthread_create", "mlockall", EARLY_START])
        .chain(["__wrap___sanitizer_*", "__interceptor_*", "__sancov_lowest_stack"])
        .chain(["__msan_unpoison", "__msan_unpoison_string"])
}

/// Only the shared runtime exports this, which each library calls before its constructors.
pub const EARLY_START: &str = "__gmon_start__";

/// UBSan's runtime, which libFuzzer also brings, overrides our functions of these names. The shim has
/// the linker send their callers to our `__wrap_NAME`.
pub const WRAPPED: &[&str] = &[
    "__sanitizer_install_malloc_and_free_hooks",
    "__sanitizer_set_death_callback",
    "__sanitizer_set_report_path",
    "__sanitizer_set_report_fd",
    "__sanitizer_get_report_path",
    "__sanitizer_symbolize_global",
    "__sanitizer_symbolize_pc",
];

/// The runtime defines each as `exported.NAME`, since it may have a private function of the same name.
pub const FORWARDED: [&str; 4] = ["prctl", "sigaction", "signal", "syscall"];

/// These lack our prefix, so they are exported as weak symbols: a program may use the names itself.
pub const TOGGLES: [&str; 3] = ["ct_get_features", "ct_is_enabled", "ct_set_enabled"];
