//! The settings that choose tools, and those of each tool.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::keys::{self, Key};
use super::names;
use super::settings::Settings;
use crate::tools::{self, Group, Language, Tool};

/// A program that hangs is likelier than an analyzer that does.
const DYNAMIC_TIMEOUT: Duration = Duration::from_secs(60);

const DEFINING: [&Key; 4] =
    [keys::TOOL_FORMAT, keys::TOOL_LANGUAGES, keys::TOOL_BATCH, keys::TOOL_EXIT_CODES];

pub struct Tools {
    pub groups: Vec<Group>,
    /// Asked for by name, with no aliases.
    pub invoked: BTreeSet<String>,
    /// For every tool: built in, external or defined in the config.
    pub by_name: BTreeMap<String, ToolConfig>,
}

#[derive(Clone)]
pub struct ToolConfig {
    /// A bare name is looked for on `PATH`; any other is absolute.
    pub path: Option<PathBuf>,
    pub args: Vec<String>,
    /// For each file.
    pub timeout: Option<Duration>,
    /// For a tool that builds its inputs.
    pub compile_args: Vec<String>,
    pub definition: Option<Definition>,
}

/// Of a tool that only the config knows.
#[derive(Clone)]
pub struct Definition {
    pub name: String,
    pub languages: Vec<Language>,
    pub is_batch: bool,
    /// The statuses that mean that it finished.
    pub exit_codes: Vec<i32>,
}

impl Tools {
    pub(super) fn new(settings: &Settings) -> Result<Tools> {
        let mut by_name = BTreeMap::new();
        for name in tools::names() {
            by_name.insert(name.to_owned(), ToolConfig::new(settings, name)?);
        }
        for section in settings.tools() {
            let name = tools::canonical(section).unwrap_or(section);
            by_name.insert(name.to_owned(), ToolConfig::new(settings, section)?);
        }
        let known = |name: &String| {
            let canonical = tools::canonical(name).unwrap_or(name);
            if by_name.contains_key(canonical) {
                return Ok(canonical.to_owned());
            }
            Err(settings.blame(keys::INVOKE, names::unknown("tool", name, by_name.keys())))
        };
        let invoked = settings.get::<Vec<String>>(keys::INVOKE);
        let invoked = invoked.iter().map(known).collect::<Result<_>>()?;
        let groups = [(keys::STATIC, Group::Static), (keys::DYNAMIC, Group::Dynamic)];
        let groups = groups.into_iter().filter(|(key, _)| settings.get(key));
        Ok(Tools { groups: groups.map(|(_, group)| group).collect(), invoked, by_name })
    }

    pub fn select_only(&mut self, name: &str) {
        (self.groups, self.invoked) = (Vec::new(), [name.to_owned()].into());
    }

    pub fn is_nothing_selected(&self) -> bool {
        self.groups.is_empty() && self.invoked.is_empty()
    }

    /// Whether the selection builds and runs the inputs.
    pub fn runs_code(&self) -> bool {
        let is_dynamic = |name: &String| tools::find(name).is_some_and(is_dynamic);
        self.groups.contains(&Group::Dynamic) || self.invoked.iter().any(is_dynamic)
    }
}

impl ToolConfig {
    fn new(settings: &Settings, section: &str) -> Result<ToolConfig> {
        let path = keys::TOOL_PATH.of_tool(section);
        let timeouts = [keys::TOOL_TIMEOUT.of_tool(section), keys::TIMEOUT.clone()];
        // The later document's counts, and within one document the tool's own.
        let timeout = timeouts.iter().rev().max_by_key(|key| settings.rank(key));
        let timeout = match timeout.filter(|key| settings.rank(key).is_some()) {
            None if tools::find(section).is_some_and(is_dynamic) => Some(DYNAMIC_TIMEOUT),
            given => settings.limit(given.unwrap_or(keys::TIMEOUT)).map(Duration::from_secs),
        };
        Ok(ToolConfig {
            path: settings.text(&path).map(|given| {
                if given.contains('/') { settings.folder(&path).join(given) } else { given.into() }
            }),
            args: settings.get(&keys::TOOL_ARGS.of_tool(section)),
            timeout,
            compile_args: settings.get(&keys::TOOL_COMPILE_ARGS.of_tool(section)),
            definition: definition(settings, section)?,
        })
    }
}

fn is_dynamic(tool: &dyn Tool) -> bool {
    tool.group() == Group::Dynamic
}

fn definition(settings: &Settings, name: &str) -> Result<Option<Definition>> {
    let is_set = |key: &Key| settings.rank(key).is_some();
    let first_set = |keys: &[&Key]| keys.iter().map(|key| key.of_tool(name)).find(is_set);
    if tools::canonical(name).is_some() {
        return first_set(&DEFINING).map_or(Ok(None), |key| {
            Err(settings.complaint(&key, "defines a new tool; remove it, or choose another name"))
        });
    }
    let [format, languages, batch, exit_codes] = DEFINING.map(|key| key.of_tool(name));
    if let Some(key) = first_set(keys::OF_EACH_TOOL).filter(|_| !is_set(&format)) {
        let unknown = names::unknown("tool", name, tools::names());
        let error = anyhow!("{}: {unknown}; to add a tool, give it 'format: sarif'", keys::TOOLS);
        return Err(settings.origin(&key).blame(error));
    }
    let language = |name: &str| {
        let known = Language::ALL.into_iter().find(|language| language.key() == name);
        known.ok_or_else(|| names::unknown("language", name, Language::ALL.map(Language::key)))
    };
    let exit_code = |code: &str| {
        let parsed = code.parse::<u8>().map(i32::from);
        parsed.map_err(|_| anyhow!("expected numbers from 0 to 255, not '{code}'"))
    };
    Ok(Some(Definition {
        name: name.to_owned(),
        languages: parsed(settings, &languages, language, &[Language::C, Language::Cxx])?,
        is_batch: settings.get(&batch),
        exit_codes: parsed(settings, &exit_codes, exit_code, &[0, 1])?,
    }))
}

fn parsed<T: Clone>(
    settings: &Settings,
    key: &Key,
    parse: impl Fn(&str) -> Result<T>,
    default: &[T],
) -> Result<Vec<T>> {
    let given: Vec<String> = settings.get(key);
    if given.is_empty() {
        return Ok(default.to_vec());
    }
    given.iter().map(|word| parse(word).map_err(|error| settings.blame(key, error))).collect()
}

/// The keys, in the sections that were given, which their tools have no use for.
pub fn idle_keys(settings: &Settings) -> Vec<Key> {
    let mut idle = Vec::new();
    for section in settings.tools() {
        let tool = tools::find(section);
        let mut unused = vec![keys::TOOL_JOBS, keys::TOOL_RULES, keys::TOOL_LIVE_UNITS];
        if tool.is_some_and(|tool| tool.is_built_in()) {
            unused.extend([keys::TOOL_PATH, keys::TOOL_ARGS]);
        }
        if !tool.is_some_and(is_dynamic) {
            unused.push(keys::TOOL_COMPILE_ARGS);
        }
        idle.extend(unused.into_iter().map(|key| key.of_tool(section)));
    }
    idle
}
