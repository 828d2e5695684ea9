//! The settings that choose tools, and those of each tool.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::descriptor::{Descriptor, Group, Language};
use super::key::TOOLS;
use super::keys::{self, Settings, ToolSettings};
use super::names;
use super::setting::{Layers, Setting};

/// The default for running a program is short, since a program hangs more often than an analyzer.
const DYNAMIC_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Tools {
    pub groups: Vec<Group>,
    /// The tools that were asked for by name.
    pub invoked: BTreeSet<String>,
    /// Every tool, whether it is built in, external or defined in the config file.
    pub by_name: BTreeMap<String, ToolConfig>,
    /// The settings that were given to a tool which has no use for them, as they were spelt.
    pub unused_settings: Vec<String>,
}

pub struct ToolConfig {
    pub group: Group,
    pub is_built_in: bool,
    /// A bare name is looked for on `PATH`. Any other path is absolute.
    pub path: Option<PathBuf>,
    pub args: Vec<String>,
    /// The time limit for each file.
    pub timeout: Option<Duration>,
    /// The extra flags with which a dynamic tool builds its inputs.
    pub compile_args: Vec<String>,
    pub definition: Option<Definition>,
}

/// Describes a tool that only the config file knows.
pub struct Definition {
    pub languages: Vec<Language>,
    pub is_batch: bool,
    /// The exit statuses which mean that the tool finished.
    pub exit_codes: Vec<i32>,
}

impl Tools {
    pub(super) fn new(settings: &Settings, layers: &Layers, known: &[Descriptor]) -> Result<Tools> {
        let mut names = BTreeSet::from_iter(known.iter().map(|tool| tool.name));
        names.extend(layers.tools.iter().map(String::as_str));
        let (mut by_name, mut unused_settings) = (BTreeMap::new(), Vec::new());
        for name in names {
            let own = ToolSettings::new(layers, name)?;
            let descriptor = known.iter().find(|tool| tool.name == name);
            let definition = match descriptor {
                Some(_) => {
                    refuse_definition(&own)?;
                    None
                }
                None if own.format.rank().is_some() => Some(Definition::new(&own)?),
                None => return Err(unknown_tool(name, layers, known)),
            };
            let group = descriptor.map_or(Group::Static, |tool| tool.group);
            let is_built_in = descriptor.is_some_and(|tool| tool.is_built_in);
            if is_built_in {
                unused_settings.extend(own.path.spelling());
                unused_settings.extend(own.args.spelling());
            }
            if group != Group::Dynamic {
                unused_settings.extend(own.compile_args.spelling());
            }
            let tool = ToolConfig {
                group,
                is_built_in,
                path: program(&own.path),
                timeout: timeout(&own.timeout, &settings.timeout, group),
                args: own.args.value,
                compile_args: own.compile_args.value,
                definition,
            };
            by_name.insert(name.to_owned(), tool);
        }

        let invoked = &settings.invoke;
        if let Some(name) = invoked.value.iter().find(|&name| !by_name.contains_key(name)) {
            return Err(invoked.blame(names::unknown("tool", name, by_name.keys())));
        }
        let mut groups = Vec::new();
        groups.extend(settings.static_group.value.then_some(Group::Static));
        groups.extend(settings.dynamic_group.value.then_some(Group::Dynamic));
        Ok(Tools {
            groups,
            invoked: invoked.value.iter().cloned().collect(),
            by_name,
            unused_settings,
        })
    }

    pub fn select_only(&mut self, name: &str) {
        self.groups.clear();
        self.invoked = [name.to_owned()].into();
    }

    pub fn is_nothing_selected(&self) -> bool {
        self.groups.is_empty() && self.invoked.is_empty()
    }

    /// Whether the selection builds and runs the inputs.
    pub fn runs_code(&self) -> bool {
        let is_dynamic = |name: &String| self.by_name[name].group == Group::Dynamic;
        self.groups.contains(&Group::Dynamic) || self.invoked.iter().any(is_dynamic)
    }
}

fn program(path: &Setting<Option<String>>) -> Option<PathBuf> {
    let given = path.value.as_ref()?;
    if given.contains('/') { path.path() } else { Some(given.into()) }
}

/// The limit from the later document is used, and within one document the tool's own.
fn timeout(own: &Setting<u64>, general: &Setting<u64>, group: Group) -> Option<Duration> {
    let chosen = if own.rank() >= general.rank() { own } else { general };
    if chosen.rank().is_none() && group == Group::Dynamic {
        return Some(DYNAMIC_TIMEOUT);
    }
    chosen.limit().map(Duration::from_secs)
}

fn refuse_definition(own: &ToolSettings) -> Result<()> {
    fn refuse<T>(setting: &Setting<T>) -> Result<()> {
        match setting.rank() {
            Some(_) => {
                Err(setting.complaint("defines a new tool; remove it, or choose another name"))
            }
            None => Ok(()),
        }
    }
    refuse(&own.format)?;
    refuse(&own.languages)?;
    refuse(&own.batch)?;
    refuse(&own.exit_codes)
}

fn unknown_tool(name: &str, layers: &Layers, known: &[Descriptor]) -> anyhow::Error {
    let unknown = names::unknown("tool", name, known.iter().map(|tool| tool.name));
    let error = anyhow!("{TOOLS}: {unknown}; to add a tool, give it 'format: sarif'");
    match keys::OF_EACH_TOOL.iter().find_map(|key| layers.source(&key.of_tool(name))) {
        Some(source) => source.document.blame(error),
        None => error,
    }
}

impl Definition {
    fn new(own: &ToolSettings) -> Result<Definition> {
        let language = |name: &str| {
            let known = Language::ALL.into_iter().find(|language| language.key() == name);
            known.ok_or_else(|| names::unknown("language", name, Language::ALL.map(Language::key)))
        };
        let exit_code = |code: &str| {
            let parsed = code.parse::<u8>().map(i32::from);
            parsed.map_err(|_| anyhow!("expected numbers from 0 to 255, not '{code}'"))
        };
        Ok(Definition {
            languages: parse_each(&own.languages, language, &[Language::C, Language::Cxx])?,
            is_batch: own.batch.value,
            exit_codes: parse_each(&own.exit_codes, exit_code, &[0, 1])?,
        })
    }
}

fn parse_each<T: Clone>(
    words: &Setting<Vec<String>>,
    parse: impl Fn(&str) -> Result<T>,
    default: &[T],
) -> Result<Vec<T>> {
    if words.value.is_empty() {
        return Ok(default.to_vec());
    }
    words.value.iter().map(|word| parse(word).map_err(|error| words.blame(error))).collect()
}
