//! The settings of the stack analyzer.

use std::path::{Path, PathBuf};

use coretrace_analyzer::input::path::normalize;
use coretrace_findings::RuleInfo;
use coretrace_findings::render::Format;

use super::keys;
use super::settings::Settings;

/// Its header folders and macros reach it in the flags of the units.
pub struct StackConfig {
    pub limit: u64,
    /// `None` for the shipped one.
    pub resource_model: Option<PathBuf>,
    pub escape_model: Option<PathBuf>,
    pub buffer_model: Option<PathBuf>,
    pub format: Option<Format>,
    /// Already in the flags of units that have no others.
    pub compile_args: Vec<String>,
    /// The default need not exist.
    pub are_entry_points_given: bool,
    pub only_functions: Vec<String>,
    pub only_files: Vec<PathBuf>,
    pub only_dirs: Vec<PathBuf>,
    pub exclude_dirs: Vec<PathBuf>,
    pub rules: Vec<&'static RuleInfo>,
}

impl StackConfig {
    pub(super) fn new(settings: &Settings) -> StackConfig {
        let entry_points: Vec<String> = settings.get(keys::ENTRY_POINTS);
        StackConfig {
            limit: settings.get(keys::STACK_LIMIT),
            resource_model: settings.path(keys::RESOURCE_MODEL),
            escape_model: settings.path(keys::ESCAPE_MODEL),
            buffer_model: settings.path(keys::BUFFER_MODEL),
            format: settings.text(keys::STACK_FORMAT).map(|_| settings.get(keys::STACK_FORMAT)),
            compile_args: settings.get(keys::STACK_COMPILE_ARGS),
            are_entry_points_given: !entry_points.is_empty(),
            only_functions: settings.get(keys::ONLY_FUNCTIONS),
            only_files: settings.paths(keys::ONLY_FILES),
            only_dirs: settings.paths(keys::ONLY_DIRS),
            exclude_dirs: settings.paths(keys::EXCLUDE_DIRS),
            rules: super::rules::of_stack_analyzer(settings),
        }
    }

    pub fn wants_file(&self, file: &Path) -> bool {
        let is_in =
            |places: &[PathBuf]| places.iter().any(|place| file.starts_with(normalize(place)));
        let is_narrowed = !self.only_files.is_empty() || !self.only_dirs.is_empty();
        (!is_narrowed || is_in(&self.only_files) || is_in(&self.only_dirs))
            && !is_in(&self.exclude_dirs)
    }
}
