//! Every setting, declared once. The flags, their help, the config file's schema and the typed
//! structs that the rest of `config` reads all come from these tables.

use std::borrow::Cow;

use anyhow::Result;
use coretrace_findings::FailOn;
use coretrace_findings::render::Format;

use super::key::Flag::{AfterDashes, Long, Omitted, Operands, ShortOrLong};
use super::key::{Key, Kind};
use super::setting::{Layers, Setting};

/// A row is `field: Type = section.name as CONSTANT, flag, kind, help;`. It declares a field of the
/// struct, and a [`Key`] constant that the table lists.
macro_rules! settings {
    (
        $(#[$doc:meta])*
        $struct:ident, $table:ident:
        $($field:ident: $type:ty = $section:ident.$name:ident as $constant:ident,
            $flag:expr, $kind:expr, $help:literal;)*
    ) => {
        $(pub const $constant: &Key = &Key {
            section: Cow::Borrowed(stringify!($section)),
            name: stringify!($name),
            flag: $flag,
            kind: $kind,
            help: $help,
        };)*

        pub const $table: &[&Key] = &[$($constant),*];

        $(#[$doc])*
        pub(super) struct $struct<'a> {
            $(#[doc = $help] pub $field: Setting<'a, $type>,)*
        }

        impl<'a> $struct<'a> {
            /// `place` puts each key of the table in the section to read it from.
            fn read(layers: &Layers<'a>, place: impl Fn(&Key) -> Key) -> Result<Self> {
                Ok(Self { $($field: layers.setting(place($constant))?,)* })
            }
        }
    };
}

const SECONDS: Kind = Kind::Number { unit: "SECONDS", default: 600, max: 1_000_000 };
pub const MILLISECONDS: Kind = Kind::Number { unit: "MS", default: 0, max: 1_000_000_000 };

settings! {
    /// The value of every key whose section has a fixed name.
    Settings, ALL:

    input: Vec<String> = files.input as INPUT,
        Operands, Kind::Paths,
        "The sources to analyze; with a compile database, those of its units to analyze";
    compile_commands: Option<String> = files.compile_commands as COMPILE_COMMANDS,
        Long("compile-commands"), Kind::Path("PATH"),
        "A compile database, or its folder [default: one that is found nearby]";
    include_deps: bool = files.include_compdb_deps as INCLUDE_DEPS,
        Long("include-compdb-deps"), Kind::Switch,
        "Also analyze a compile database's units in _deps folders";
    entry_points: Vec<String> = files.entry_points as ENTRY_POINTS,
        Long("entry-points"), Kind::Names,
        "The functions at which the program starts [default: main]";
    include: Vec<String> = files.include as INCLUDE,
        Long("include"), Kind::Globs, "Analyze only the units that match";
    exclude: Vec<String> = files.exclude as EXCLUDE,
        Long("exclude"), Kind::Globs, "Leave out the units, and the project's headers, that match";
    header_filter: Vec<String> = files.header_filter as HEADER_FILTER,
        Long("header-filter"), Kind::Globs, "Also report findings in the headers that match";
    skip_own_headers: bool = files.skip_own_headers as SKIP_OWN_HEADERS,
        Long("skip-own-headers"), Kind::Switch, "Report in no header but those of --header-filter";
    shard: Option<(u32, u32)> = files.shard as SHARD,
        Long("shard"), Kind::Shard, "Analyze only part I of N of the units";
    diff: Option<String> = files.diff as DIFF,
        Long("diff"), Kind::Text("REF"),
        "Analyze the units that changed since this Git branch or commit, and fail only on new findings";
    flags: Vec<String> = build.flags as FLAGS,
        AfterDashes, Kind::Arguments,
        "The compiler's flags, for sources without a compile database";
    include_dirs: Vec<String> = build.include_dirs as INCLUDE_DIRS,
        Omitted, Kind::Paths, "Header folders for every unit";
    defines: Vec<String> = build.defines as DEFINES,
        Omitted, Kind::Arguments, "Macros for every unit";
    static_group: bool = analysis.static as STATIC,
        Long("static"), Kind::Switch, "Run every static tool that is installed";
    dynamic_group: bool = analysis.dynamic as DYNAMIC,
        Long("dyn"), Kind::Switch, "Build each input with the checker, and run it";
    invoke: Vec<String> = analysis.invoke as INVOKE,
        Long("invoke"), Kind::Names, "Run these tools, which must be installed";
    enable: Vec<String> = rules.enable as ENABLE,
        Long("enable"), Kind::Rules, "Run only these rules";
    disable: Vec<String> = rules.disable as DISABLE,
        Long("disable"), Kind::Rules, "Do not run these rules";
    fail_on: FailOn = analysis.fail_on as FAIL_ON,
        Long("fail-on"), Kind::Choice(&["error", "warning", "none"]),
        "The least severity that fails the run";
    full_parse: bool = analysis.full_parse as FULL_PARSE,
        Long("full-parse"), Kind::Switch,
        "Also parse the function bodies of system headers, which is slower";
    format: Format = output.format as FORMAT,
        Long("format"), Kind::Choice(&["text", "json", "sarif", "html"]), "The report's format";
    report_file: Option<String> = output.report_file as REPORT_FILE,
        ShortOrLong('o', "output"), Kind::Path("FILE"),
        "Write the report here, and not to standard output";
    base_path: Option<String> = output.sarif_base_path as BASE_PATH,
        Long("sarif-base-path"), Kind::Path("DIR"),
        "Where paths in SARIF and the baseline start [default: the Git work tree, else .]";
    verbose: bool = output.verbose as VERBOSE,
        ShortOrLong('v', "verbose"), Kind::Switch, "Also show what the tools printed";
    quiet: bool = output.quiet as QUIET,
        ShortOrLong('q', "quiet"), Kind::Switch,
        "Leave out the summary, unless the run is incomplete";
    baseline: Option<String> = baseline.file as BASELINE,
        Long("baseline"), Kind::Path("FILE"), "Do not fail on the findings that this file lists";
    update_baseline: bool = baseline.update as UPDATE_BASELINE,
        Long("update-baseline"), Kind::Switch, "Accept this run's findings into the baseline";
    jobs: usize = runtime.jobs as JOBS,
        ShortOrLong('j', "jobs"), Kind::Number { unit: "N", default: 0, max: 1024 },
        "How many units to analyze at once; 0 for one per core";
    timeout: u64 = runtime.timeout_s as TIMEOUT,
        Long("timeout"), SECONDS, "Give up on a unit after this long; 0 for never";
    cache_dir: Option<String> = runtime.cache_dir as CACHE_DIR,
        Long("cache-dir"), Kind::Path("DIR"),
        "Keep results here, and reuse them for units that have not changed";
    cache_size: u64 = runtime.cache_size_mb as CACHE_SIZE,
        Long("cache-size"), Kind::Number { unit: "MB", default: 1024, max: 1_000_000_000 },
        "Cap the cache, which is in your cache folder unless --cache-dir names one; 0 for no cap";
    no_cache: bool = runtime.no_cache as NO_CACHE,
        Long("no-cache"), Kind::Switch, "Neither read nor write a cache";

    stack_limit: u64 = stack_analyzer.stack_limit as STACK_LIMIT,
        Long("stack-limit"), Kind::Number { unit: "BYTES", default: 8 << 20, max: u64::MAX },
        "The most stack that the program may use";
    resource_model: Option<String> = stack_analyzer.resource_model as RESOURCE_MODEL,
        Long("resource-model"), Kind::Path("FILE"), "Which functions acquire and release resources";
    escape_model: Option<String> = stack_analyzer.escape_model as ESCAPE_MODEL,
        Long("escape-model"), Kind::Path("FILE"), "Which functions do not keep a pointer";
    buffer_model: Option<String> = stack_analyzer.buffer_model as BUFFER_MODEL,
        Long("buffer-model"), Kind::Path("FILE"), "Which functions write to a buffer";
    stack_format: Option<Format> = stack_analyzer.output_format as STACK_FORMAT,
        Omitted, Kind::Choice(&["", "text", "json", "sarif"]), "The format of the stack report";
    stack_include_dirs: Vec<String> = stack_analyzer.include_dirs as STACK_INCLUDE_DIRS,
        Omitted, Kind::Paths, "More header folders";
    stack_defines: Vec<String> = stack_analyzer.defines as STACK_DEFINES,
        Omitted, Kind::Arguments, "More macros";
    stack_compile_args: Vec<String> = stack_analyzer.compile_args as STACK_COMPILE_ARGS,
        Omitted, Kind::Arguments, "More flags for sources without a compile database";
    only_functions: Vec<String> = stack_analyzer.only_functions as ONLY_FUNCTIONS,
        Omitted, Kind::Names, "The functions to report";
    only_files: Vec<String> = stack_analyzer.only_files as ONLY_FILES,
        Omitted, Kind::Paths, "The files to report in";
    only_dirs: Vec<String> = stack_analyzer.only_dirs as ONLY_DIRS,
        Omitted, Kind::Paths, "The folders to report in";
    exclude_dirs: Vec<String> = stack_analyzer.exclude_dirs as EXCLUDE_DIRS,
        Omitted, Kind::Paths, "Folders not to report in";
    warnings_only: bool = stack_analyzer.warnings_only as WARNINGS_ONLY,
        Omitted, Kind::Switch, "Report only warnings and errors";

    host: Option<String> = server.host as HOST,
        Long("host"), Kind::Text("ADDRESS"),
        "Listen here; any but a loopback address needs a token [default: 127.0.0.1]";
    port: u16 = server.port as PORT,
        Long("port"), Kind::Number { unit: "PORT", default: 8080, max: 65535 },
        "Listen on this port; 0 for any";
    token: Option<String> = server.shutdown_token as TOKEN,
        Long("token"), Kind::Text("TOKEN"), "What /shutdown asks for, and off loopback every route";
    shutdown_timeout: u64 = server.shutdown_timeout_ms as SHUTDOWN_TIMEOUT,
        Long("shutdown-timeout-ms"), MILLISECONDS,
        "How long a shutdown waits for analyses; 0 for no limit";
    allow_dynamic: bool = server.allow_dynamic_analysis as ALLOW_DYNAMIC,
        Long("allow-dynamic"), Kind::Switch, "Let requests build and run code";
    root: Option<String> = server.root as ROOT,
        Long("root"), Kind::Path("DIR"),
        "The folder that requests may read and write in [default: $CORETRACE_SERVE_ROOT, or .]";
    max_body: u64 = server.max_body_bytes as MAX_BODY,
        Long("max-body-bytes"), Kind::Number { unit: "BYTES", default: 1 << 20, max: u64::MAX },
        "The largest request; 0 for no limit";
    max_analyses: u64 = server.max_analyses as MAX_ANALYSES,
        Long("max-analyses"), Kind::Number { unit: "N", default: 4, max: 1024 },
        "How many analyses may run at once; 0 for no limit";
    cors_origin: Option<String> = server.cors_origin as CORS_ORIGIN,
        Long("cors-origin"), Kind::Text("ORIGIN"), "The one web origin that may call the server";
}

settings! {
    /// The values in one tool's section.
    ToolSettings, OF_EACH_TOOL:

    path: Option<String> = tools.path as TOOL_PATH,
        Omitted, Kind::Path("FILE"), "The program";
    args: Vec<String> = tools.args as TOOL_ARGS,
        Omitted, Kind::Arguments, "Go after our options and before the input";
    timeout: u64 = tools.timeout_s as TOOL_TIMEOUT,
        Omitted, SECONDS, "For each file; 0 for none";
    compile_args: Vec<String> = tools.compile_args as TOOL_COMPILE_ARGS,
        Omitted, Kind::Arguments, "For building an input";
    format: Option<String> = tools.format as TOOL_FORMAT,
        Omitted, Kind::Choice(&["sarif"]), "Defines a tool that prints this";
    languages: Vec<String> = tools.languages as TOOL_LANGUAGES,
        Omitted, Kind::Names, "What a defined tool reads";
    batch: bool = tools.batch as TOOL_BATCH,
        Omitted, Kind::Switch, "Give a defined tool all files at once";
    exit_codes: Vec<String> = tools.exit_codes as TOOL_EXIT_CODES,
        Omitted, Kind::Names, "Those of a defined tool that finished";
}

impl<'a> Settings<'a> {
    pub fn new(layers: &Layers<'a>) -> Result<Self> {
        Self::read(layers, Key::clone)
    }
}

impl<'a> ToolSettings<'a> {
    pub fn new(layers: &Layers<'a>, tool: &str) -> Result<Self> {
        Self::read(layers, |key| key.of_tool(tool))
    }
}
