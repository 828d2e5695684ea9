//! Every setting, declared once. The flags, their help and the config file all follow this table.

pub struct Key {
    pub section: &'static str,
    pub name: &'static str,
    pub flag: Flag,
    pub kind: Kind,
    pub help: &'static str,
}

/// How the command line spells a key.
pub enum Flag {
    Long(&'static str),
    ShortOrLong(char, &'static str),
    Operands,
    AfterDashes,
}

/// A key's type. Those without a default are off, unset or empty.
#[derive(Clone, Copy)]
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
    Shard,
    Paths,
    Globs,
    Rules,
    CompilerFlags,
}

impl Key {
    pub fn dotted(&self) -> String {
        format!("{}.{}", self.section, self.name)
    }
}

macro_rules! keys {
    ($($constant:ident = $section:ident.$name:ident, $flag:expr, $kind:expr, $help:literal;)*) => {
        $(pub const $constant: &Key = &Key {
            section: stringify!($section),
            name: stringify!($name),
            flag: $flag,
            kind: $kind,
            help: $help,
        };)*
        pub const ALL: &[&Key] = &[$($constant),*];
    };
}

use Flag::{AfterDashes, Long, Operands, ShortOrLong};

keys! {
    INPUT = files.input, Operands, Kind::Paths,
        "The sources to analyze; with a compile database, those of its units to analyze";
    COMPILE_COMMANDS = files.compile_commands, Long("compile-commands"), Kind::Path("PATH"),
        "A compile database, or its folder [default without FILE: . or build]";
    INCLUDE = files.include, Long("include"), Kind::Globs,
        "Analyze only the units that match";
    EXCLUDE = files.exclude, Long("exclude"), Kind::Globs,
        "Leave out the units that match";
    HEADER_FILTER = files.header_filter, Long("header-filter"), Kind::Globs,
        "Also report findings in the headers that match";
    SHARD = files.shard, Long("shard"), Kind::Shard,
        "Analyze only part I of N of the units";
    FLAGS = build.flags, AfterDashes, Kind::CompilerFlags,
        "The compiler's flags, for sources without a compile database";
    ENABLE = rules.enable, Long("enable"), Kind::Rules,
        "Run only these rules";
    DISABLE = rules.disable, Long("disable"), Kind::Rules,
        "Do not run these rules";
    FAIL_ON = analysis.fail_on, Long("fail-on"), Kind::Choice(&["error", "warning", "none"]),
        "The least severity that fails the run";
    FULL_PARSE = analysis.full_parse, Long("full-parse"), Kind::Switch,
        "Also parse the function bodies of system headers, which is slower";
    FORMAT = output.format, Long("format"), Kind::Choice(&["text", "json", "sarif"]),
        "The report's format";
    REPORT_FILE = output.report_file, ShortOrLong('o', "output"), Kind::Path("FILE"),
        "Write the report here, and not to standard output";
    BASE_PATH = output.sarif_base_path, Long("sarif-base-path"), Kind::Path("DIR"),
        "Where paths in SARIF and the baseline start [default: the Git work tree, else .]";
    BASELINE = baseline.file, Long("baseline"), Kind::Path("FILE"),
        "Do not fail on the findings that this file lists";
    UPDATE_BASELINE = baseline.update, Long("update-baseline"), Kind::Switch,
        "Accept this run's findings into the baseline";
    JOBS = runtime.jobs, ShortOrLong('j', "jobs"), Kind::Number { unit: "N", default: 0, max: 1024 },
        "How many units to analyze at once; 0 for one per core";
    TIMEOUT = runtime.timeout_s, Long("timeout"),
        Kind::Number { unit: "SECONDS", default: 600, max: 1_000_000 },
        "Give up on a unit after this long; 0 for never";
    CACHE_DIR = runtime.cache_dir, Long("cache-dir"), Kind::Path("DIR"),
        "Keep results here, and reuse them for units that have not changed";
}

#[test]
fn the_manual_lists_every_key_beside_its_flag() {
    let manual = include_str!("../../../docs/analyze.md");
    for key in ALL {
        let row = manual.lines().find(|line| line.contains(&format!("| `{}` |", key.dotted())));
        let flag = super::document::Origin::Flags.spelling(key);
        assert!(row.is_some_and(|row| row.contains(&flag)), "{flag}");
    }
}
