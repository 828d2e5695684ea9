//! Every setting, declared once. The flags, their help and the config file all follow this table.

use std::borrow::Cow;

#[derive(Clone)]
pub struct Key {
    pub section: Cow<'static, str>,
    pub name: &'static str,
    pub flag: Flag,
    pub kind: Kind,
    pub help: &'static str,
}

/// How the command line spells a key.
#[derive(Clone, Copy)]
pub enum Flag {
    Long(&'static str),
    ShortOrLong(char, &'static str),
    Operands,
    AfterDashes,
    /// Only a config file, or `ctrace` by a name of its own, sets the key.
    Omitted,
}

/// A key's type. Those without a default are off, unset or empty.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Switch,
    Number {
        unit: &'static str,
        default: u64,
        max: u64,
    },
    /// The first is the default.
    Choice(&'static [&'static str]),
    /// With the word that help shows for it.
    Path(&'static str),
    /// Likewise.
    Text(&'static str),
    Shard,
    Paths,
    Globs,
    Rules,
    /// Words with no commas in them, which may then have commas between.
    Names,
    /// Words of a command line.
    Arguments,
}

impl Kind {
    pub fn is_list(self) -> bool {
        matches!(self, Kind::Paths | Kind::Globs | Kind::Rules | Kind::Names | Kind::Arguments)
    }
}

impl Key {
    pub fn dotted(&self) -> String {
        format!("{}.{}", self.section, self.name)
    }

    pub fn is(&self, other: &Key) -> bool {
        self.section == other.section && self.name == other.name
    }

    /// For a key of [`OF_EACH_TOOL`].
    pub fn of_tool(&self, tool: &str) -> Key {
        Key { section: format!("{TOOLS}.{tool}").into(), ..self.clone() }
    }
}

macro_rules! keys {
    ($table:ident: $($constant:ident = $section:ident.$name:ident, $flag:expr, $kind:expr, $help:expr;)*) => {
        $(pub const $constant: &Key = &Key {
            section: Cow::Borrowed(stringify!($section)),
            name: stringify!($name),
            flag: $flag,
            kind: $kind,
            help: $help,
        };)*
        pub const $table: &[&Key] = &[$($constant),*];
    };
}

use Flag::{AfterDashes, Long, Omitted, Operands, ShortOrLong};

/// The section that holds a section for each tool.
pub const TOOLS: &str = "tools";

const SECONDS: Kind = Kind::Number { unit: "SECONDS", default: 600, max: 1_000_000 };
const COUNT: Kind = Kind::Number { unit: "N", default: 0, max: u64::MAX };
const MILLISECONDS: Kind = Kind::Number { unit: "MS", default: 0, max: 1_000_000_000 };
const NAME: Kind = Kind::Text("NAME");
const NO_EFFECT: &str = "Has no effect";

keys! { ALL:
    INPUT = files.input, Operands, Kind::Paths,
        "The sources to analyze; with a compile database, those of its units to analyze";
    COMPILE_COMMANDS = files.compile_commands, Long("compile-commands"), Kind::Path("PATH"),
        "A compile database, or its folder [default: one that is found nearby]";
    INCLUDE_DEPS = files.include_compdb_deps, Long("include-compdb-deps"), Kind::Switch,
        "Also analyze a compile database's units in _deps folders";
    ENTRY_POINTS = files.entry_points, Long("entry-points"), Kind::Names,
        "The functions at which the program starts [default: main]";
    INCLUDE = files.include, Long("include"), Kind::Globs,
        "Analyze only the units that match";
    EXCLUDE = files.exclude, Long("exclude"), Kind::Globs,
        "Leave out the units, and the project's headers, that match";
    HEADER_FILTER = files.header_filter, Long("header-filter"), Kind::Globs,
        "Also report findings in the headers that match";
    SKIP_OWN_HEADERS = files.skip_own_headers, Long("skip-own-headers"), Kind::Switch,
        "Report in no header but those of --header-filter";
    SHARD = files.shard, Long("shard"), Kind::Shard,
        "Analyze only part I of N of the units";
    FLAGS = build.flags, AfterDashes, Kind::Arguments,
        "The compiler's flags, for sources without a compile database";
    INCLUDE_DIRS = build.include_dirs, Omitted, Kind::Paths, "Header folders for every unit";
    DEFINES = build.defines, Omitted, Kind::Arguments, "Macros for every unit";
    STATIC = analysis.static, Long("static"), Kind::Switch,
        "Run every static tool that is installed";
    DYNAMIC = analysis.dynamic, Long("dyn"), Kind::Switch,
        "Build each input with the checker, and run it";
    INVOKE = analysis.invoke, Long("invoke"), Kind::Names,
        "Run these tools, which must be installed";
    ENABLE = rules.enable, Long("enable"), Kind::Rules,
        "Run only these rules";
    DISABLE = rules.disable, Long("disable"), Kind::Rules,
        "Do not run these rules";
    FAIL_ON = analysis.fail_on, Long("fail-on"), Kind::Choice(&["error", "warning", "none"]),
        "The least severity that fails the run";
    FULL_PARSE = analysis.full_parse, Long("full-parse"), Kind::Switch,
        "Also parse the function bodies of system headers, which is slower";
    FORMAT = output.format, Long("format"), Kind::Choice(&["text", "json", "sarif", "html"]),
        "The report's format";
    SARIF_FORMAT = output.sarif_format, Omitted, Kind::Switch, "Report in SARIF";
    REPORT_FILE = output.report_file, ShortOrLong('o', "output"), Kind::Path("FILE"),
        "Write the report here, and not to standard output";
    BASE_PATH = output.sarif_base_path, Long("sarif-base-path"), Kind::Path("DIR"),
        "Where paths in SARIF and the baseline start [default: the Git work tree, else .]";
    VERBOSE = output.verbose, ShortOrLong('v', "verbose"), Kind::Switch,
        "Also show what the tools printed";
    QUIET = output.quiet, ShortOrLong('q', "quiet"), Kind::Switch,
        "Leave out the summary, unless the run is incomplete";
    BASELINE = baseline.file, Long("baseline"), Kind::Path("FILE"),
        "Do not fail on the findings that this file lists";
    UPDATE_BASELINE = baseline.update, Long("update-baseline"), Kind::Switch,
        "Accept this run's findings into the baseline";
    JOBS = runtime.jobs, ShortOrLong('j',
        "jobs"), Kind::Number { unit: "N", default: 0, max: 1024 },
        "How many units to analyze at once; 0 for one per core";
    TIMEOUT = runtime.timeout_s, Long("timeout"), SECONDS,
        "Give up on a unit after this long; 0 for never";
    CACHE_DIR = runtime.cache_dir, Long("cache-dir"), Kind::Path("DIR"),
        "Keep results here, and reuse them for units that have not changed";
    IPC = runtime.ipc, Omitted, Kind::Choice(&["standardIO", "socket", "serve"]),
        "Print the report, also send it to a socket (deprecated), or serve HTTP";
    IPC_PATH = runtime.ipc_path, Omitted, Kind::Path("PATH"),
        "The socket [default: coretrace_ipc in the temporary folder]";

    STACK_LIMIT = stack_analyzer.stack_limit, Long("stack-limit"),
        Kind::Number { unit: "BYTES", default: 8 << 20, max: u64::MAX },
        "The most stack that the program may use";
    RESOURCE_MODEL = stack_analyzer.resource_model, Long("resource-model"), Kind::Path("FILE"),
        "Which functions acquire and release resources";
    ESCAPE_MODEL = stack_analyzer.escape_model, Long("escape-model"), Kind::Path("FILE"),
        "Which functions do not keep a pointer";
    BUFFER_MODEL = stack_analyzer.buffer_model, Long("buffer-model"), Kind::Path("FILE"),
        "Which functions write to a buffer";
    STACK_FORMAT = stack_analyzer.output_format, Omitted,
        Kind::Choice(&["", "text", "json", "sarif"]), "The format of the stack report";
    STACK_INCLUDE_DIRS = stack_analyzer.include_dirs, Omitted, Kind::Paths, "More header folders";
    STACK_DEFINES = stack_analyzer.defines, Omitted, Kind::Arguments, "More macros";
    STACK_COMPILE_ARGS = stack_analyzer.compile_args, Omitted, Kind::Arguments,
        "More flags for sources without a compile database";
    ONLY_FUNCTIONS = stack_analyzer.only_functions, Omitted, Kind::Names, "The functions to report";
    ONLY_FILES = stack_analyzer.only_files, Omitted, Kind::Paths, "The files to report in";
    ONLY_DIRS = stack_analyzer.only_dirs, Omitted, Kind::Paths, "The folders to report in";
    EXCLUDE_DIRS = stack_analyzer.exclude_dirs, Omitted, Kind::Paths, "Folders not to report in";
    WARNINGS_ONLY = stack_analyzer.warnings_only, Omitted, Kind::Switch,
        "Report only warnings and errors";

    HOST = server.host, Long("host"), Kind::Text("ADDRESS"),
        "Listen here; any but a loopback address needs a token [default: 127.0.0.1]";
    PORT = server.port, Long("port"), Kind::Number { unit: "PORT", default: 8080, max: 65535 },
        "Listen on this port; 0 for any";
    TOKEN = server.shutdown_token, Long("token"), Kind::Text("TOKEN"),
        "What /shutdown asks for, and off loopback every route";
    SHUTDOWN_TIMEOUT = server.shutdown_timeout_ms, Long("shutdown-timeout-ms"), MILLISECONDS,
        "How long a shutdown waits for analyses; 0 for no limit";
    ALLOW_DYNAMIC = server.allow_dynamic_analysis, Long("allow-dynamic"), Kind::Switch,
        "Let requests build and run code";
    ROOT = server.root, Long("root"), Kind::Path("DIR"),
        "The folder that requests may read and write in [default: $CORETRACE_SERVE_ROOT, or .]";
    MAX_BODY = server.max_body_bytes, Long("max-body-bytes"),
        Kind::Number { unit: "BYTES", default: 1 << 20, max: u64::MAX },
        "The largest request; 0 for no limit";
    MAX_ANALYSES = server.max_analyses, Long("max-analyses"),
        Kind::Number { unit: "N", default: 4, max: 1024 },
        "How many analyses may run at once; 0 for no limit";
    CORS_ORIGIN = server.cors_origin, Long("cors-origin"), Kind::Text("ORIGIN"),
        "The one web origin that may call the server";
}

keys! { OF_EACH_TOOL:
    TOOL_PATH = tools.path, Omitted, Kind::Path("FILE"), "The program";
    TOOL_ARGS = tools.args, Omitted, Kind::Arguments, "Go after our options and before the input";
    TOOL_TIMEOUT = tools.timeout_s, Omitted, SECONDS, "For each file; 0 for none";
    TOOL_COMPILE_ARGS = tools.compile_args, Omitted, Kind::Arguments, "For building an input";
    TOOL_JOBS = tools.jobs, Omitted, COUNT, NO_EFFECT;
    TOOL_RULES = tools.rules, Omitted, Kind::Names, NO_EFFECT;
    TOOL_LIVE_UNITS = tools.max_live_units, Omitted, COUNT, NO_EFFECT;
    TOOL_FORMAT = tools.format, Omitted, Kind::Choice(&["sarif"]),
        "Defines a tool that prints this";
    TOOL_LANGUAGES = tools.languages, Omitted, Kind::Names, "What a defined tool reads";
    TOOL_BATCH = tools.batch, Omitted, Kind::Switch, "Give a defined tool all files at once";
    TOOL_EXIT_CODES = tools.exit_codes, Omitted, Kind::Names,
        "Those of a defined tool that finished";
}

macro_rules! inert_keys {
    ($($constant:ident = $section:ident.$name:ident, $kind:expr;)*) => {
        keys! { INERT: $($constant = $section.$name, Omitted, $kind, NO_EFFECT;)* }
    };
}

// Settings of the original `ctrace` that its clients send, and that change nothing here.
inert_keys! {
    OUTPUT_FILE = output.output_file, Kind::Path("FILE");
    DEMANGLE = output.demangle, Kind::Switch;
    ASYNC = runtime.async, Kind::Switch;
    ANALYSIS_PROFILE = stack_analyzer.analysis_profile, Kind::Choice(&["", "fast", "full"]);
    TIMING = stack_analyzer.timing, Kind::Switch;
    SMT = stack_analyzer.smt, Kind::Choice(&["", "on", "off"]);
    SMT_BACKEND = stack_analyzer.smt_backend, NAME;
    SMT_SECONDARY_BACKEND = stack_analyzer.smt_secondary_backend, NAME;
    SMT_MODE = stack_analyzer.smt_mode,
        Kind::Choice(&["", "single", "portfolio", "cross-check", "dual-consensus"]);
    SMT_TIMEOUT_MS = stack_analyzer.smt_timeout_ms, MILLISECONDS;
    SMT_BUDGET_NODES = stack_analyzer.smt_budget_nodes, COUNT;
    SMT_RULES = stack_analyzer.smt_rules, Kind::Names;
    STACK_MODE = stack_analyzer.mode, NAME;
    EXTRA_ARGS = stack_analyzer.extra_args, Kind::Arguments;
    ASSUME_EXTERNAL_FRAME = stack_analyzer.assume_external_frame, COUNT;
    INCLUDE_STL = stack_analyzer.include_stl, Kind::Switch;
    COMPDB_FAST = stack_analyzer.compdb_fast, Kind::Switch;
    STACK_JOBS = stack_analyzer.jobs, Kind::Text("N");
    STACK_CONFIG = stack_analyzer.config, Kind::Path("FILE");
    PRINT_EFFECTIVE_CONFIG = stack_analyzer.print_effective_config, Kind::Switch;
    RESOURCE_CROSS_TU = stack_analyzer.resource_cross_tu, Kind::Switch;
    UNINITIALIZED_CROSS_TU = stack_analyzer.uninitialized_cross_tu, Kind::Switch;
    SUMMARY_CACHE_DIR = stack_analyzer.resource_summary_cache_dir, Kind::Path("DIR");
    SUMMARY_CACHE_MEMORY_ONLY = stack_analyzer.resource_summary_cache_memory_only, Kind::Switch;
    COMPILE_IR_CACHE_DIR = stack_analyzer.compile_ir_cache_dir, Kind::Path("DIR");
    COMPILE_IR_FORMAT = stack_analyzer.compile_ir_format, Kind::Choice(&["", "bc", "ll"]);
    BASE_DIR = stack_analyzer.base_dir, Kind::Path("DIR");
    DUMP_FILTER = stack_analyzer.dump_filter, Kind::Switch;
    DUMP_IR = stack_analyzer.dump_ir, Kind::Path("PATH");
}

/// Every key whose section has a fixed name.
pub fn fixed() -> impl Iterator<Item = &'static Key> + Clone {
    ALL.iter().chain(INERT).copied()
}

#[test]
fn the_manual_lists_every_key_beside_its_flag() {
    let manual = [
        include_str!("../../../docs/reference/settings.md"),
        include_str!("../../../docs/migrating.md"),
        include_str!("../../../docs/reference/server.md"),
    ]
    .concat();
    for key in ALL {
        let flag = key.flag.spelling().unwrap_or_default();
        let mut rows =
            manual.lines().filter(|line| line.contains(&format!("| `{}` |", key.dotted())));
        assert!(rows.any(|row| row.contains(&flag)), "{}", key.dotted());
    }
    for key in super::spellings::ctrace_keys() {
        assert!(manual.contains(&format!("`{}", key.flag.spelling().unwrap())), "{}", key.name);
    }
    for key in OF_EACH_TOOL.iter().chain(INERT) {
        assert!(manual.contains(&format!("`{}`", key.name)), "{}", key.name);
    }
}
