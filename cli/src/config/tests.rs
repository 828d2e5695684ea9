use std::fs;

use clap::{Args, Command, FromArgMatches};

use super::*;

fn configure(file: impl AsRef<[u8]>, flags: &str) -> Result<Config> {
    configure_as::<subsets::Analyze>(file, flags)
}

fn configure_as<S: subsets::Subset>(file: impl AsRef<[u8]>, flags: &str) -> Result<Config> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("c.yaml");
    fs::write(&path, file)?;
    let mut file = Document::read(&path)?;
    file.folder = "/settings".into();
    let command = Flags::<S>::augment_args(Command::new("analyze").no_binary_name(true));
    let matches = command.try_get_matches_from(flags.split_whitespace())?;
    let mut documents = Flags::<S>::from_arg_matches(&matches)?.documents("/current".into())?;
    documents.insert(1, file);
    Config::new(&documents, Path::new("/current"))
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
    let Config { inputs, cache_dir, .. } = configure(file, "--cache-dir cache").unwrap();
    assert_eq!(inputs.files, [Path::new("/settings/a.c")]);
    assert_eq!(inputs.exclude.patterns, ["{x,y}/**"]);
    let Commands::Flags { folder, .. } = inputs.commands else { panic!("no flags") };
    assert_eq!([inputs.exclude.base, folder], [Path::new("/settings"); 2]);
    assert_eq!(cache_dir.unwrap(), Path::new("/current/cache"));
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
    assert_eq!(rule_ids(without, "").len(), rules::ALL.len() - 1);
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
