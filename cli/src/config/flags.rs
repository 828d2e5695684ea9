//! The command line as a [`Document`]. Clap only splits it: judging values is the validator's job.

use std::ffi::OsStr;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, ValueHint};
use serde_json::Value;

use super::document::Document;
use super::key::{Flag, Key, Kind};
use super::subsets::Subset;

const CONFIG: &str = "config";

/// `--config`, and a flag for each key of `S`. A subcommand flattens it into its arguments.
pub struct Flags<S> {
    config: Option<PathBuf>,
    json: Value,
    subset: PhantomData<S>,
}

impl<S: Subset> Flags<S> {
    /// Returns the defaults of `S`, the config file and the flags, in rising order of precedence.
    pub fn documents(&self, current_folder: &Path) -> Result<Vec<Document>> {
        let mut documents = vec![Document::new(S::defaults(), current_folder)];
        if let Some(path) = &self.config {
            documents.push(Document::read(path)?);
        }
        documents.push(self.document(current_folder));
        Ok(documents)
    }

    /// Returns what the flags alone say.
    pub fn document(&self, current_folder: &Path) -> Document {
        let mut document = Document::new(self.json.clone(), current_folder);
        for key in S::keys() {
            if let Some(flag) = key.flag.spelling() {
                document.set_spelling(&key, flag);
            }
        }
        document
    }
}

impl<S: Subset> Args for Flags<S> {
    fn augment_args(command: Command) -> Command {
        let config = Arg::new(CONFIG)
            .long(CONFIG)
            .value_name("FILE")
            .value_parser(clap::value_parser!(PathBuf))
            .help("Read settings from this YAML or JSON file; flags beat it");
        let arguments = S::keys().into_iter().map(|key| {
            let splits = S::SPLITS_LISTS && key.kind.is_list();
            argument(&key).value_delimiter(splits.then_some(','))
        });
        command.arg(config).args(arguments).args_override_self(true)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<S: Subset> FromArgMatches for Flags<S> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Flags { config: None, json: Value::Null, subset: PhantomData };
        flags.update_from_arg_matches(matches)?;
        Ok(flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.config = matches.get_one(CONFIG).cloned().or(self.config.take());
        for key in S::keys() {
            if let Some(value) = given(&key, matches) {
                self.json[key.section.as_ref()][key.name] = value;
            }
        }
        Ok(())
    }
}

fn given(key: &Key, matches: &ArgMatches) -> Option<Value> {
    let id = id(key);
    match action(key.kind) {
        ArgAction::SetTrue => matches.get_flag(id).then_some(true.into()),
        ArgAction::Append => Some(matches.get_many::<String>(id)?.cloned().collect()),
        _ => matches.get_one::<String>(id).cloned().map(Value::from),
    }
}

fn id(key: &Key) -> &'static str {
    match key.flag {
        Flag::Long(name) | Flag::ShortOrLong(_, name) => name,
        Flag::Operands | Flag::AfterDashes | Flag::Omitted => key.name,
    }
}

fn action(kind: Kind) -> ArgAction {
    match kind {
        Kind::Switch => ArgAction::SetTrue,
        _ if kind.is_list() => ArgAction::Append,
        _ => ArgAction::Set,
    }
}

fn argument(key: &Key) -> Arg {
    let argument = Arg::new(id(key)).action(action(key.kind)).help(key.help);
    let argument = match key.flag {
        Flag::Long(name) => argument.long(name),
        Flag::ShortOrLong(letter, name) => argument.short(letter).long(name),
        Flag::Operands => argument,
        Flag::AfterDashes => argument.last(true),
        Flag::Omitted => unreachable!("a subset holds only keys with flags"),
    };
    // A default that clap knew of would beat the config file, so it is only mentioned.
    let help = |default: &dyn std::fmt::Display| format!("{} [default: {default}]", key.help);
    match key.kind {
        Kind::Switch => argument,
        Kind::Number { unit, default, .. } => {
            argument.value_name(unit).allow_negative_numbers(true).help(help(&default))
        }
        Kind::Choice(["", choices @ ..]) => {
            argument.value_name("WHICH").value_parser(AnyWord(choices))
        }
        Kind::Choice(choices) => {
            argument.value_name("WHICH").value_parser(AnyWord(choices)).help(help(&choices[0]))
        }
        Kind::Path(name) => argument.value_name(name).value_hint(ValueHint::AnyPath),
        Kind::Shard => argument.value_name("I/N"),
        Kind::Paths => argument.value_name("FILE").value_hint(ValueHint::FilePath),
        Kind::Globs => argument.value_name("GLOB"),
        Kind::Rules => argument.value_name("RULES"),
        Kind::Text(name) => argument.value_name(name),
        Kind::Names => argument.value_name("NAMES"),
        Kind::Arguments => argument.value_name("FLAG"),
    }
}

/// A parser that accepts any word, and only suggests these in help and completions.
#[derive(Clone)]
struct AnyWord(&'static [&'static str]);

impl TypedValueParser for AnyWord {
    type Value = String;

    fn parse_ref(
        &self,
        command: &Command,
        argument: Option<&Arg>,
        value: &OsStr,
    ) -> Result<String, clap::Error> {
        StringValueParser::new().parse_ref(command, argument, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.0.iter().map(PossibleValue::new)))
    }
}
