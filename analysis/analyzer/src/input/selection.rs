//! Narrows the units to those that this run analyzes.

use std::str::FromStr;

use anyhow::{Result, ensure};

use super::Unit;
use crate::Globs;

/// One of `count` parts of the units. `index` counts from 1.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Shard, String> {
        let parse = |(index, count): (&str, &str)| {
            Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? })
        };
        let shard = text.split_once('/').and_then(parse);
        shard
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or_else(|| "a shard is I/N with I from 1 to N, such as 2/4".to_owned())
    }
}

/// With no `include` pattern, every unit is included. A shard may be empty. `settings` names,
/// for an error, those that gave the patterns.
pub fn select(
    mut units: Vec<Unit>,
    include: &Globs,
    exclude: &Globs,
    settings: &str,
    shard: Option<Shard>,
) -> Result<Vec<Unit>> {
    let (included, excluded) = (include.compile()?, exclude.compile()?);
    let example = units.first().map(|unit| unit.file.clone()).unwrap_or_default();
    units.retain(|unit| {
        (include.patterns.is_empty() || included.matches(&unit.file))
            && !excluded.matches(&unit.file)
    });
    ensure!(
        !units.is_empty(),
        "the patterns of {settings} leave no file to analyze; a pattern must match a whole path, \
         such as '{}', or all of it after '{}'",
        example.display(),
        include.base.display()
    );
    // Dealing in order evens out the shards, since neighbouring files tend to cost alike.
    units.sort();
    let Shard { index, count } = shard.unwrap_or(Shard { index: 1, count: 1 });
    Ok(units.into_iter().skip(index as usize - 1).step_by(count as usize).collect())
}
