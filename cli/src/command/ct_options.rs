//! The shim's `--ct-*` flags as arguments of a subcommand. They come from the shim's table, and go
//! back to it as words in their order, so it alone decides what they mean.

use std::ffi::OsString;

use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, Error, FromArgMatches};
use coretrace_driver_shim::standalone;

/// The value of a flag that was given none. No argument can hold it.
const BARE: &str = "\0";

pub struct CtOptions {
    pub words: Vec<OsString>,
}

/// A row of the table: the name without its dashes, the value, and the help.
type Row = (&'static str, Option<&'static str>, &'static str);

fn rows_by_name() -> Vec<Vec<Row>> {
    let mut groups: Vec<Vec<Row>> = Vec::new();
    for (flag, help) in standalone::options() {
        let flag = flag.trim_start_matches('-');
        let (name, value) = flag.split_once('=').map_or((flag, None), |(n, v)| (n, Some(v)));
        match groups.iter_mut().find(|group| group[0].0 == name) {
            Some(group) => group.push((name, value, help)),
            None => groups.push(vec![(name, value, help)]),
        }
    }
    groups
}

fn argument(rows: &[Row]) -> Arg {
    let (name, _, help) = rows[0];
    let argument = Arg::new(name).long(name).action(ArgAction::Append).help_heading("Checks");
    match rows {
        [(_, None, _)] => argument.help(help).num_args(0).default_missing_value(BARE),
        [(_, Some(placeholder), _)] if placeholder.starts_with(char::is_uppercase) => {
            argument.help(help).require_equals(true).value_name(placeholder)
        }
        _ => {
            let choices = rows.iter().map(|&(_, value, help)| {
                PossibleValue::new(value.unwrap_or(BARE)).help(help).hide(value.is_none())
            });
            let argument = argument.value_parser(PossibleValuesParser::new(choices));
            let argument = argument.require_equals(true).value_name("MODE");
            match rows.iter().find(|row| row.1.is_none()) {
                Some(bare) => argument.help(bare.2).num_args(0..=1).default_missing_value(BARE),
                None => argument,
            }
        }
    }
}

impl Args for CtOptions {
    fn augment_args(command: Command) -> Command {
        command.args(rows_by_name().iter().map(|rows| argument(rows)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for CtOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let mut given = Vec::new();
        for name in rows_by_name().iter().map(|rows| rows[0].0) {
            let values = matches.get_many::<String>(name).into_iter().flatten();
            let words = values.map(|value| match value.as_str() {
                BARE => format!("--{name}"),
                value => format!("--{name}={value}"),
            });
            given.extend(matches.indices_of(name).into_iter().flatten().zip(words));
        }
        given.sort();
        Ok(CtOptions { words: given.into_iter().map(|(_, word)| word.into()).collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|more| self.words.extend(more.words))
    }
}

#[test]
fn every_flag_of_the_shim_comes_back_as_given_and_in_order() {
    let once = || standalone::options().map(|(flag, _)| OsString::from(flag));
    let words: Vec<_> = once().chain(once()).collect();
    let command = CtOptions::augment_args(Command::new("test").no_binary_name(true));
    let matches = command.try_get_matches_from(&words).unwrap();
    assert_eq!(CtOptions::from_arg_matches(&matches).unwrap().words, words);
}
