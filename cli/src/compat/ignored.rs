//! The settings of the original `ctrace` that its clients send, and that change nothing here. Each
//! is taken out of its document and named in one warning. A value that the original refused is
//! still refused.

use std::borrow::Cow;

use crate::config::Flag::{Long, Omitted};
use crate::config::Kind::{Arguments, Choice, Names, Path, Switch, Text};
use crate::config::keys::MILLISECONDS;
use crate::config::{Flag, Key, Kind, TOOLS};

const STACK: &str = "stack_analyzer";
const COUNT: Kind = Kind::Number { unit: "N", default: 0, max: u64::MAX };
const SMT_MODES: Kind = Choice(&["", "single", "portfolio", "cross-check", "dual-consensus"]);

pub const STACK_MODE: Key = ignored(STACK, "mode", Text("NAME"), Omitted);
pub const EXTRA_ARGS: Key = ignored(STACK, "extra_args", Arguments, Omitted);

/// A key with a flag is also a param of the server.
pub const KEYS: &[Key] = &[
    ignored("output", "output_file", Path("FILE"), Long("output-file")),
    ignored("output", "demangle", Switch, Long("demangle")),
    ignored("runtime", "async", Switch, Long("async")),
    ignored(STACK, "analysis_profile", Choice(&["", "fast", "full"]), Long("analysis-profile")),
    ignored(STACK, "timing", Switch, Long("timing")),
    ignored(STACK, "smt", Choice(&["", "on", "off"]), Long("smt")),
    ignored(STACK, "smt_backend", Text("NAME"), Long("smt-backend")),
    ignored(STACK, "smt_secondary_backend", Text("NAME"), Long("smt-secondary-backend")),
    ignored(STACK, "smt_mode", SMT_MODES, Long("smt-mode")),
    ignored(STACK, "smt_timeout_ms", MILLISECONDS, Long("smt-timeout-ms")),
    ignored(STACK, "smt_budget_nodes", COUNT, Long("smt-budget-nodes")),
    ignored(STACK, "smt_rules", Names, Long("smt-rules")),
    STACK_MODE,
    EXTRA_ARGS,
    ignored(STACK, "assume_external_frame", COUNT, Omitted),
    ignored(STACK, "include_stl", Switch, Omitted),
    ignored(STACK, "compdb_fast", Switch, Omitted),
    ignored(STACK, "jobs", Text("N"), Omitted),
    ignored(STACK, "config", Path("FILE"), Omitted),
    ignored(STACK, "print_effective_config", Switch, Omitted),
    ignored(STACK, "resource_cross_tu", Switch, Omitted),
    ignored(STACK, "uninitialized_cross_tu", Switch, Omitted),
    ignored(STACK, "resource_summary_cache_dir", Path("DIR"), Omitted),
    ignored(STACK, "resource_summary_cache_memory_only", Switch, Omitted),
    ignored(STACK, "compile_ir_cache_dir", Path("DIR"), Omitted),
    ignored(STACK, "compile_ir_format", Choice(&["", "bc", "ll"]), Omitted),
    ignored(STACK, "base_dir", Path("DIR"), Omitted),
    ignored(STACK, "dump_filter", Switch, Omitted),
    ignored(STACK, "dump_ir", Path("PATH"), Omitted),
];

pub const OF_EACH_TOOL: &[Key] = &[
    ignored(TOOLS, "jobs", COUNT, Omitted),
    ignored(TOOLS, "rules", Names, Omitted),
    ignored(TOOLS, "max_live_units", COUNT, Omitted),
];

const fn ignored(section: &'static str, name: &'static str, kind: Kind, flag: Flag) -> Key {
    Key { section: Cow::Borrowed(section), name, flag, kind, help: "Has no effect" }
}

pub fn with_flags() -> impl Iterator<Item = &'static Key> {
    KEYS.iter().filter(|key| !matches!(key.flag, Omitted))
}
