use std::fs;
use std::time::Duration;

use clap::{Args, Command, FromArgMatches};
use coretrace_findings::FailOn;
use coretrace_findings::render::Format;
use serde_json::json;

use super::*;
use crate::compat::ctrace::{Ctrace, Transport};
use crate::compat::ignored;
use crate::config::subsets::Analyze;
use crate::config::{Commands, Group, keys, rules};

fn configure(file: impl AsRef<[u8]>, flags: &str) -> Result<Config> {
    Ok(load::<Analyze>(file, flags)?.config)
}

fn load<S: Subset>(file: impl AsRef<[u8]>, flags: &str) -> Result<Loaded> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("c.yaml");
    fs::write(&path, file)?;
    let mut file = Document::read(&path)?;
    file.folder = "/settings".into();
    let command = Flags::<S>::augment_args(Command::new("analyze").no_binary_name(true));
    let matches = command.try_get_matches_from(flags.split_whitespace())?;
    let mut documents = Flags::<S>::from_arg_matches(&matches)?.documents("/current".as_ref())?;
    documents.insert(1, file);
    Loaded::new(documents, Path::new("/current"), Policy::User)
}

fn rule_ids(file: &str, flags: &str) -> Vec<&'static str> {
    configure(file, flags).unwrap().rules.iter().map(|rule| rule.info.id).collect()
}

#[test]
fn flags_beat_the_file_which_beats_the_defaults() {
    let defaults = configure("# nothing yet\n", "").unwrap();
    assert_eq!((defaults.fail_on, defaults.format), (FailOn::Error, Format::Text));
    assert_eq!((defaults.jobs, defaults.timeout), (0, Some(Duration::from_secs(600))));

    let file = "analysis:\n  fail_on: none\nruntime: {jobs: 3, timeout_s: 0}\nrules:\n";
    let config = configure(file, "-j 1 -j 5 --format sarif").unwrap();
    assert_eq!((config.fail_on, config.format), (FailOn::None, Format::Sarif));
    assert_eq!((config.jobs, config.timeout), (5, None));
}

#[test]
fn relative_paths_start_where_they_were_written() {
    let file = "files: {input: a.c, exclude: ['{x,y}/**']}\nbuild: {flags: [-Iinc]}";
    let Config { inputs, cache, .. } = configure(file, "--cache-dir cache").unwrap();
    assert_eq!(inputs.files, [Path::new("/settings/a.c")]);
    assert_eq!(inputs.exclude.patterns, ["{x,y}/**"]);
    let Commands::Flags { folder, .. } = inputs.commands else { panic!("no flags") };
    assert_eq!([inputs.exclude.base, folder], [Path::new("/settings"); 2]);
    assert_eq!(cache.options.unwrap().folder, Path::new("/current/cache"));
}

#[test]
fn the_command_line_chooses_between_a_database_and_flags() {
    let commands = |file, flags| configure(file, flags).unwrap().inputs.commands;
    let (database, flags) = ("files: {compile_commands: out}", "build: {flags: -DX}");
    assert!(matches!(commands(database, "a.c"), Commands::Database(_)));
    assert!(matches!(commands(database, "a.c -- -DY"), Commands::Flags { .. }));
    assert!(matches!(commands(database, "--compile-commands="), Commands::UsualDatabase));
    assert!(matches!(commands(flags, "--compile-commands out"), Commands::Database(_)));
}

#[test]
fn enable_means_only_those_and_a_flag_revives_a_rule() {
    let [moved, copied] = ["use-after-move", "expensive-copy"];
    let both = "rules: {enable: [use-after-move, expensive-copy]}";
    assert_eq!(rule_ids(both, ""), [copied, moved]);
    assert_eq!(rule_ids(both, "--disable use-after-move"), [copied]);
    let without = "rules: {disable: use-after-move}";
    assert_eq!(rule_ids(without, "").len(), rules::without_tools().len() - 1);
    assert_eq!(rule_ids(without, "--enable use-after-move,expensive-copy"), [copied, moved]);
}

#[test]
fn files_are_read_as_editors_save_them() {
    let json = "\u{feff}{\r\n\t\"schema_version\": 1,\r\n\t\"runtime\": {\"jobs\":7}\r\n}\r\n";
    let yaml = "\u{feff}runtime:\r\n  jobs: 7\r\n";
    let utf16: Vec<u8> = yaml.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [json.as_bytes(), yaml.as_bytes(), &utf16] {
        assert_eq!(configure(file, "").unwrap().jobs, 7);
    }
}

#[test]
fn errors_use_the_callers_spelling_and_list_what_is_allowed() {
    for (file, flags, expected) in [
        ("", "--fail-on all", "--fail-on: unknown value 'all'; allowed: error, warning, none"),
        ("analysis: {fail_on: all}", "--fail-on none", "c.yaml: analysis.fail_on: unknown value"),
        ("", "-j -1", "--jobs: expected a whole number from 0 to 1024, not \"-1\""),
        ("", "--shard 0/2", "--shard: expected I/N"),
        ("", "--shard 3/2", "--shard: expected I/N"),
        (
            "",
            "--enable use-after-mvoe",
            "(did you mean 'use-after-move'?); allowed: expensive-copy,",
        ),
        ("", "--enable expensive-copy --disable expensive-copy", "--disable leaves no rule"),
        ("", "--compile-commands out -- -DX", "remove it or --compile-commands"),
        ("build: {flags: -DX}", "", "name them as files.input"),
        ("", "--update-baseline", "--update-baseline needs --baseline"),
        ("baseline: {update: true}", "", "c.yaml: baseline.update needs baseline.file"),
        ("", "--baseline b -o b", "--output would overwrite the input /current/b"),
        ("", "--sarif-base-path nowhere", "/current/nowhere, which is no folder"),
        ("rule: {}", "", "unknown section 'rule' (did you mean 'rules'?); allowed: files, build,"),
        ("rules: {only: []}", "", "rules: unknown key 'only'; allowed: enable, disable"),
        ("rules: [a]", "", "rules must hold keys such as 'enable:', not [\"a\"]"),
        ("rules: {enable: [1]}", "", "rules.enable: expected a string or a list of strings"),
        ("analysis: {full_parse: 2}", "", "expected true or false, not 2"),
        ("[]", "", "expected sections"),
        ("later: {}\nschema_version: 2", "", "schema_version is 2"),
        ("rules: {}\nrules: {}", "", "line 2"),
        ("rules: [", "", "is not valid YAML or JSON"),
    ] {
        let message = format!("{:#}", configure(file, flags).err().expect(expected));
        assert!(message.contains(expected), "{message}");
    }
}

fn request(params: serde_json::Value) -> Result<Loaded> {
    let root = Path::new("/current");
    let document = compat::request::document(&params, root)?;
    Loaded::new(vec![document], root, Policy::Client { root: root.to_owned() })
}

fn ctrace(file: &str, flags: &str) -> Result<Loaded> {
    let mut loaded = load::<Ctrace>(file, flags)?;
    Transport::choose(&mut loaded.remainder, loaded.documents.last().unwrap())?;
    Ok(loaded)
}

fn message(outcome: Result<Loaded>) -> String {
    format!("{:#}", outcome.err().expect("an error"))
}

#[test]
fn flags_files_and_requests_mean_the_same() {
    let file = "files: {input: [/a.c, /b.c], entry_points: [f, g]}\n\
                analysis: {static: true, invoke: [ikos, cppcheck, ikos]}\n\
                output: {sarif_format: true}\nstack_analyzer: {stack_limit: 64, escape_model: /m}";
    let flags = "--input /a.c,/b.c --entry-points=f,g --static --invoke ikos,cppcheck \
                 --sarif-format --stack-limit 64 --escape-model /m";
    let params = json!({
        "input": "/a.c, /b.c", "entry_points": ["f", "g"], "static_analysis": "true",
        "invoke": "ikos,cppcheck", "sarif_format": true, "stack_limit": "64", "escape_model": "/m",
        "ipc": "server", "config": null, "smt": null,
    });
    for loaded in [load::<Analyze>(file, ""), ctrace("", flags), request(params)] {
        let loaded = loaded.unwrap();
        assert_eq!(loaded.warnings(), [""; 0]);
        let config = loaded.config;
        assert_eq!(config.inputs.files, ["/a.c", "/b.c"].map(Path::new));
        assert_eq!(config.entry_points, ["f", "g"]);
        assert_eq!(config.tools.groups, [Group::Static]);
        assert_eq!(Vec::from_iter(config.tools.invoked), ["cppcheck", "ikos"]);
        assert_eq!((config.format, config.stack.limit), (Format::Sarif, 64));
        assert_eq!(config.stack.escape_model.unwrap(), Path::new("/m"));
    }
}

#[test]
fn each_caller_hears_its_own_spelling() {
    let ctrace = |flags| ctrace("", flags);
    let file = |text| load::<Analyze>(text, "");
    for (outcome, expected) in [
        (ctrace("--smt maybe"), "--smt: unknown value 'maybe'; allowed: on, off"),
        (request(json!({"smt": "maybe"})), "params.smt: unknown value 'maybe'; allowed: on, off"),
        (file("stack_analyzer: {smt-mode: x}"), "stack_analyzer.smt-mode: unknown value 'x'"),
        (ctrace("--invoke cpcheck"), "--invoke: unknown tool 'cpcheck' (did you mean 'cppcheck'?)"),
        (file("invoke: x"), "c.yaml: invoke: unknown tool 'x'; allowed: clang-tidy,"),
        (request(json!({"static_analysis": 1})), "params.static_analysis: expected true or false"),
        (request(json!({"tools": {}})), "unknown param 'tools'; allowed: input,"),
        (request(json!([])), "params must be an object"),
        (ctrace("--serve-port 1"), "--serve-port needs --ipc serve"),
        (ctrace("--ipc serve --serve-port 65536"), "--serve-port: expected a whole number"),
        (file("tools: {cpcheck: {args: -q}}"), "(did you mean 'cppcheck'?)"),
        (file("tools: {cpcheck: {jobs: 2}}"), "(did you mean 'cppcheck'?)"),
        (file("output: {sarif_fromat: true}"), "(did you mean 'sarif_format'?)"),
        (file("tools: {cppcheck: {job: 2}}"), "(did you mean 'jobs'?)"),
        (file("schema_version: 2\nstack_analyzer: {smt: maybe}"), "schema_version is 2"),
        (file("tools: {ikos: {pth: x}}"), "tools.ikos: unknown key 'pth' (did you mean 'path'?)"),
        (file("tools: {ikos: {format: sarif}}"), "tools.ikos.format defines a new tool"),
        (file("tools: {x: {format: sarif, languages: go}}"), "tools.x.languages: unknown language"),
        (file("tools: {x: {format: sarif, exit_codes: [256]}}"), "from 0 to 255, not '256'"),
        (file("tools: {x: {}}\nanalysis: {invoke: x}"), "unknown tool 'x'"),
    ] {
        let message = message(outcome);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn legacy_spellings_warn_and_lose() {
    let file = "input: a.c\ninvoke: ikos\nanalysis: {invoke: cppcheck}\n\
                stack_analyzer: {entry-points: f, stack_limit: 1}\n\
                tools: {ctrace_stack_analyzer: {stack_limit: 2, only-dirs: src, timeout_s: 5}}";
    let loaded = load::<Analyze>(file, "").unwrap();
    let (warnings, config) = (loaded.warnings(), loaded.config);
    assert_eq!(config.inputs.files, [Path::new("/settings/a.c")]);
    assert_eq!(config.tools.by_name["ctrace_stack_analyzer"].timeout, Some(Duration::from_secs(5)));
    assert_eq!(Vec::from_iter(config.tools.invoked), ["cppcheck"]);
    assert_eq!((config.entry_points, config.stack.limit), (vec!["f".to_owned()], 1));
    assert_eq!(config.stack.only_dirs, [Path::new("/settings/src")]);
    assert_eq!(warnings.len(), 5);
    assert!(warnings.contains(&"input is an old spelling of files.input".to_owned()));
}

#[test]
fn a_setting_with_no_effect_says_so_once() {
    let file = "stack_analyzer: {smt: on, jobs: 2, timing: true}\ntools: {cppcheck: {jobs: 4}}";
    let warnings = ctrace(file, "--timing --timing --async").unwrap().warnings();
    let idle = "--async, --timing, stack_analyzer.smt, stack_analyzer.jobs, tools.cppcheck.jobs";
    assert_eq!(warnings, [format!("no effect here: {idle}")]);
}

#[test]
fn a_tools_timeout_beats_the_files_but_not_the_flag() {
    let file = "runtime: {timeout_s: 7}\ntools: {ikos: {timeout_s: 0}}";
    let seconds = |flags, tool: &str| {
        configure(file, flags).unwrap().tools.by_name[tool].timeout.map(|limit| limit.as_secs())
    };
    assert_eq!([seconds("", "ikos"), seconds("", "cppcheck")], [None, Some(7)]);
    assert_eq!(seconds("--timeout 3", "ikos"), Some(3));
}

#[test]
fn the_later_document_chooses_between_format_and_sarif_format() {
    let format = |file, flags| load::<Analyze>(file, flags).unwrap().config.format;
    assert_eq!(format("output: {sarif_format: true}", "--format json"), Format::Json);
    assert_eq!(format("output: {sarif_format: true, format: html}", ""), Format::Html);
    assert_eq!(format("output: {sarif_format: false}", ""), Format::Text);
    let loaded = ctrace("output: {format: html}", "--sarif-format").unwrap();
    assert_eq!(loaded.config.format, Format::Sarif);
}

#[test]
fn an_old_name_of_the_checker_selects_and_configures_it() {
    let file = "tools: {dyn_tools_2: {compile_args: -lz, args: -x}}";
    let loaded = load::<Analyze>(file, "--invoke dyn_tools_1,cppcheck").unwrap();
    assert_eq!(loaded.warnings(), ["no effect here: tools.dyn_tools_2.args"]);
    let tools = loaded.config.tools;
    assert_eq!(tools.by_name["coretrace-checker"].compile_args, ["-lz"]);
    assert_eq!(Vec::from_iter(tools.invoked), ["coretrace-checker", "cppcheck"]);
}

#[test]
fn the_manual_lists_every_key_beside_its_flag() {
    let manual = [
        include_str!("../../../docs/reference/settings.md"),
        include_str!("../../../docs/migrating.md"),
        include_str!("../../../docs/reference/server.md"),
    ]
    .concat();
    for key in keys::ALL.iter().chain(&[compat::SARIF_FORMAT, compat::IPC, compat::IPC_PATH]) {
        let flag = key.flag.spelling().unwrap_or_default();
        let mut rows =
            manual.lines().filter(|line| line.contains(&format!("| `{}` |", key.dotted())));
        assert!(rows.any(|row| row.contains(&flag)), "{}", key.dotted());
    }
    for key in Ctrace::keys() {
        assert!(manual.contains(&format!("`{}", key.flag.spelling().unwrap())), "{}", key.name);
    }
    let ignored = ignored::KEYS.iter().chain(ignored::OF_EACH_TOOL);
    for key in keys::OF_EACH_TOOL.iter().copied().chain(ignored) {
        assert!(manual.contains(&format!("`{}`", key.name)), "{}", key.name);
    }
}
