//! What a request may name. These checks give clear refusals; what they cannot see, such as an
//! `#include`, is left to the sandbox.

use std::path::{Component, Path, PathBuf};

use coretrace_analyzer::input::{self, Unit};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::protocol::{Code, Refusal};
use super::{ROOT_VARIABLE, sandbox};
use crate::analysis::Sources;
use crate::config::{Commands, Config, Document, TOOLS, keys};

/// The files that requests may name. All these paths are free of symbolic links.
#[derive(Clone, Serialize, Deserialize)]
pub struct PathPolicy {
    pub root: PathBuf,
    /// The programs, libraries and headers that tools need.
    pub installed: Vec<PathBuf>,
    pub allows_dynamic: bool,
}

impl PathPolicy {
    /// Builds the policy from the server's own config, never from a request's.
    pub fn new(root: PathBuf, config: &Config) -> PathPolicy {
        let installed = sandbox::installed(config);
        PathPolicy { root, installed, allows_dynamic: config.server.allows_dynamic }
    }

    /// The file that `path` leads to, if that is in the root.
    pub fn inside(&self, path: &Path) -> Option<PathBuf> {
        resolve(path).filter(|real| real.starts_with(&self.root))
    }

    pub fn check_path(&self, path: &Path) -> Result<(), Refusal> {
        self.inside(path).map(drop).ok_or_else(|| Code::ForbiddenPath.because(self.outside(path)))
    }

    pub fn outside(&self, path: &Path) -> String {
        format!(
            "{} leads outside the server's root, {}; set {ROOT_VARIABLE} to a folder that holds it \
             and restart the server or the program that started it, or give --root (--serve-root \
             for ctrace)",
            path.display(),
            self.root.display()
        )
    }

    /// Refuses a request's config file that sets a tool's keys. Params need no such check, since
    /// none names one.
    pub fn check_config_file(Document { json, .. }: &Document) -> Result<(), Refusal> {
        // Every key but the timeout chooses the tool's program or changes its command line.
        let guarded = keys::OF_EACH_TOOL.iter().filter(|key| !key.is(keys::TOOL_TIMEOUT));
        // Sample configs spell out their defaults, so an empty value counts as unset.
        let is_set = |value: &Value| ![json!(null), json!(""), json!([])].contains(value);
        for (tool, section) in json[TOOLS].as_object().into_iter().flatten() {
            if let Some(key) = guarded.clone().find(|key| is_set(&section[key.name])) {
                return Err(Code::ForbiddenSetting.because(format!(
                    "a request may not set {}; move it to the server's own config",
                    key.of_tool(tool).dotted()
                )));
            }
        }
        Ok(())
    }

    pub fn check_config(&self, config: &Config) -> Result<(), Refusal> {
        if config.tools.runs_code() && !self.allows_dynamic {
            return Err(Code::DynamicAnalysisDisabled.because(
                "that would run code; start the server with server.allow_dynamic_analysis",
            ));
        }
        let Config { inputs, stack, baseline, .. } = config;
        if baseline.as_ref().is_some_and(|baseline| baseline.update) {
            return Err(Code::ForbiddenSetting
                .because("a request may not set baseline.update; use coretrace analyze"));
        }
        let database = match &inputs.commands {
            Commands::Database(path) if path.is_dir() => Some(path.join("compile_commands.json")),
            Commands::Database(path) => Some(path.clone()),
            Commands::UsualDatabase | Commands::NearbyDatabase | Commands::Flags { .. } => None,
        };
        let baseline = baseline.as_ref().map(|baseline| &baseline.file);
        let mut files = inputs.files.iter().chain(&database).chain(baseline);
        files.try_for_each(|path| self.check_path(path))?;
        let models = [&stack.resource_model, &stack.escape_model, &stack.buffer_model];
        models.into_iter().flatten().try_for_each(|path| self.check_readable(path))
    }

    pub fn check_sources(&self, sources: &Sources) -> Result<(), Refusal> {
        sources.files().try_for_each(|file| self.check_path(file))?;
        sources.units.iter().try_for_each(|unit| self.check_flags(unit))
    }

    /// Checks the paths in a unit's flags. The flags only change how it parses, so none loads code
    /// or writes.
    fn check_flags(&self, Unit { directory, flags, .. }: &Unit) -> Result<(), Refusal> {
        self.check_path(directory)?;
        for flag in flags {
            // A response file that is still here could not be expanded, so a tool would get its
            // flags unfiltered.
            if let Some(name) = flag.strip_prefix('@') {
                self.check_path(&directory.join(name))?;
                let reason = format!("cannot read the response file {name}; build the project");
                return Err(Code::InvalidInput.because(reason));
            }
            if let Some(path) = input::path_in_flag(flag) {
                self.check_readable(&directory.join(path))?;
            }
        }
        Ok(())
    }

    fn check_readable(&self, path: &Path) -> Result<(), Refusal> {
        let is_installed = |real: PathBuf| self.installed.iter().any(|it| real.starts_with(it));
        if resolve(path).is_some_and(is_installed) { Ok(()) } else { self.check_path(path) }
    }
}

/// Follows links in the part of `path` that exists. Returns `None` for a dangling link, and for a
/// `..` in the part that does not exist.
fn resolve(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|it| it.symlink_metadata().is_ok())?;
    let mut rest = path.strip_prefix(existing).ok()?.components();
    rest.try_fold(existing.canonicalize().ok()?, |real, component| {
        (component != Component::ParentDir).then(|| real.join(component))
    })
}
