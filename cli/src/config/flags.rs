//! The command line as a [`Document`]. Clap only splits it: judging values is the validator's job.

use std::ffi::OsStr;
use std::path::PathBuf;

use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, ValueHint};
use serde_json::Value;

use super::document::{Document, Origin};
use super::keys::{self, Flag, Key, Kind};

pub struct Flags(Value);

impl Flags {
    pub fn into_document(self, current_folder: PathBuf) -> Document {
        Document { json: self.0, origin: Origin::Flags, folder: current_folder }
    }
}

impl Args for Flags {
    fn augment_args(command: Command) -> Command {
        command.args(keys::ALL.iter().copied().map(argument)).args_override_self(true)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Flags::augment_args(command)
    }
}

impl FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Flags, clap::Error> {
        let mut flags = Flags(Value::Null);
        flags.update_from_arg_matches(matches)?;
        Ok(flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for key in keys::ALL {
            if let Some(value) = given(key, matches) {
                self.0[key.section][key.name] = value;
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
        Flag::Operands | Flag::AfterDashes => key.name,
    }
}

fn action(kind: Kind) -> ArgAction {
    match kind {
        Kind::Switch => ArgAction::SetTrue,
        Kind::Number { .. } | Kind::Choice(_) | Kind::Path(_) | Kind::Shard => ArgAction::Set,
        Kind::Paths | Kind::Globs | Kind::Rules | Kind::CompilerFlags => ArgAction::Append,
    }
}

fn argument(key: &Key) -> Arg {
    let argument = Arg::new(id(key)).action(action(key.kind)).help(key.help);
    let argument = match key.flag {
        Flag::Long(name) => argument.long(name),
        Flag::ShortOrLong(letter, name) => argument.short(letter).long(name),
        Flag::Operands => argument,
        Flag::AfterDashes => argument.last(true),
    };
    // A default that clap knew of would beat the config file, so it is only mentioned.
    let help = |default: &dyn std::fmt::Display| format!("{} [default: {default}]", key.help);
    match key.kind {
        Kind::Switch => argument,
        Kind::Number { unit, default, .. } => {
            argument.value_name(unit).allow_negative_numbers(true).help(help(&default))
        }
        Kind::Choice(choices) => {
            argument.value_name("WHICH").value_parser(Offering(choices)).help(help(&choices[0]))
        }
        Kind::Path(name) => argument.value_name(name).value_hint(ValueHint::AnyPath),
        Kind::Shard => argument.value_name("I/N"),
        Kind::Paths => argument.value_name("FILE").value_hint(ValueHint::FilePath),
        Kind::Globs => argument.value_name("GLOB"),
        Kind::Rules => argument.value_name("RULES"),
        Kind::CompilerFlags => argument.value_name("FLAG"),
    }
}

/// Takes any word, and offers these to help and completions.
#[derive(Clone)]
struct Offering(&'static [&'static str]);

impl TypedValueParser for Offering {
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
