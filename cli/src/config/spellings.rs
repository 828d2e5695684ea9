//! What `ctrace` and HTTP requests call the keys.

use super::keys::Flag::{Long, Omitted};
use super::keys::{self, Flag, Key};

/// Flags of `ctrace` that `coretrace` spells alike.
const SHARED_FLAGS: &[&Key] = &[
    keys::INCLUDE_DEPS,
    keys::ENTRY_POINTS,
    keys::STATIC,
    keys::DYNAMIC,
    keys::INVOKE,
    keys::FAIL_ON,
    keys::VERBOSE,
    keys::QUIET,
    keys::JOBS,
    keys::STACK_LIMIT,
    keys::RESOURCE_MODEL,
    keys::ESCAPE_MODEL,
    keys::BUFFER_MODEL,
    keys::SHUTDOWN_TIMEOUT,
];

const OWN_FLAGS: &[(&str, &Key)] = &[
    ("input", keys::INPUT),
    ("compile-commands", keys::COMPILE_COMMANDS),
    ("sarif-format", keys::SARIF_FORMAT),
    ("report-file", keys::REPORT_FILE),
    ("ipc", keys::IPC),
    ("ipc-path", keys::IPC_PATH),
    ("serve-host", keys::HOST),
    ("serve-port", keys::PORT),
    ("serve-root", keys::ROOT),
    ("serve-allow-dynamic", keys::ALLOW_DYNAMIC),
    ("shutdown-token", keys::TOKEN),
    ("output-file", keys::OUTPUT_FILE),
    ("demangle", keys::DEMANGLE),
    ("async", keys::ASYNC),
    ("analysis-profile", keys::ANALYSIS_PROFILE),
    ("timing", keys::TIMING),
    ("smt", keys::SMT),
    ("smt-backend", keys::SMT_BACKEND),
    ("smt-secondary-backend", keys::SMT_SECONDARY_BACKEND),
    ("smt-mode", keys::SMT_MODE),
    ("smt-timeout-ms", keys::SMT_TIMEOUT_MS),
    ("smt-budget-nodes", keys::SMT_BUDGET_NODES),
    ("smt-rules", keys::SMT_RULES),
];

/// For the keys that `ctrace` treats in its own way.
const OWN_HELP: [(&Key, &str); 2] = [
    (keys::COMPILE_COMMANDS, "A compile database, or its folder"),
    (keys::REPORT_FILE, "Also write the report here [default for SARIF: ctrace-report.txt]"),
];

/// Params with the names of their keys.
const PLAIN_PARAMS: &[&Key] = &[
    keys::INPUT,
    keys::ENTRY_POINTS,
    keys::COMPILE_COMMANDS,
    keys::INCLUDE_DEPS,
    keys::INVOKE,
    keys::FAIL_ON,
    keys::SARIF_FORMAT,
    keys::REPORT_FILE,
    keys::OUTPUT_FILE,
    keys::VERBOSE,
    keys::QUIET,
    keys::DEMANGLE,
    keys::ASYNC,
    keys::JOBS,
    keys::IPC,
    keys::IPC_PATH,
    keys::TIMING,
    keys::ANALYSIS_PROFILE,
    keys::SMT,
    keys::SMT_BACKEND,
    keys::SMT_SECONDARY_BACKEND,
    keys::SMT_MODE,
    keys::SMT_TIMEOUT_MS,
    keys::SMT_BUDGET_NODES,
    keys::SMT_RULES,
    keys::STACK_LIMIT,
    keys::RESOURCE_MODEL,
    keys::ESCAPE_MODEL,
    keys::BUFFER_MODEL,
];

const RENAMED_PARAMS: &[(&str, &Key)] = &[
    ("static_analysis", keys::STATIC),
    ("dynamic_analysis", keys::DYNAMIC),
    ("stack_analyzer_mode", keys::STACK_MODE),
    ("stack_analyzer_output_format", keys::STACK_FORMAT),
    ("stack_analyzer_extra_args", keys::EXTRA_ARGS),
];

/// The keys that `ctrace` has flags for, each with that flag.
pub fn ctrace_keys() -> impl Iterator<Item = Key> {
    let own = OWN_FLAGS.iter().map(|&(name, key)| {
        let help = OWN_HELP.iter().find(|(known, _)| known.is(key)).map_or(key.help, |row| row.1);
        Key { flag: Long(name), help, ..key.clone() }
    });
    SHARED_FLAGS.iter().map(|&key| key.clone()).chain(own)
}

pub fn ctrace_flag(key: &Key) -> Flag {
    ctrace_keys().find(|known| known.is(key)).map_or(Omitted, |known| known.flag)
}

pub fn params() -> impl Iterator<Item = (&'static str, &'static Key)> {
    PLAIN_PARAMS.iter().map(|&key| (key.name, key)).chain(RENAMED_PARAMS.iter().copied())
}

pub fn param(key: &Key) -> Option<&'static str> {
    params().find(|(_, known)| known.is(key)).map(|(name, _)| name)
}
