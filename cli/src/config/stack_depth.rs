//! The settings of the stack analyzer.

use std::path::{Path, PathBuf};

use coretrace_analyzer::input::path::normalize;
use coretrace_findings::RuleInfo;
use coretrace_findings::render::Format;
use coretrace_stack_depth::rules::FRAME_TOO_LARGE;

use super::keys::Settings;

/// The section's header folders and macros are not here, because they are added to every unit.
pub struct StackConfig {
    pub limit: u64,
    /// A model that is `None` is the one that CoreTrace ships.
    pub resource_model: Option<PathBuf>,
    pub escape_model: Option<PathBuf>,
    pub buffer_model: Option<PathBuf>,
    pub format: Option<Format>,
    /// The flags for a source that has no others.
    pub compile_args: Vec<String>,
    /// Whether the user named entry points. Only those are worth a warning when they are missing.
    pub are_entry_points_given: bool,
    /// Whether a setting asks for the depth of the stack, which is otherwise only estimated.
    pub is_depth_asked: bool,
    pub only_functions: Vec<String>,
    pub only_files: Vec<PathBuf>,
    pub only_dirs: Vec<PathBuf>,
    pub exclude_dirs: Vec<PathBuf>,
    pub rules: Vec<&'static RuleInfo>,
}

impl StackConfig {
    pub(super) fn new(settings: &Settings) -> StackConfig {
        StackConfig {
            limit: settings.stack_limit.value,
            resource_model: settings.resource_model.path(),
            escape_model: settings.escape_model.path(),
            buffer_model: settings.buffer_model.path(),
            format: settings.stack_format.value,
            compile_args: settings.stack_compile_args.value.clone(),
            are_entry_points_given: !settings.entry_points.value.is_empty(),
            is_depth_asked: settings.stack_limit.rank().is_some()
                || !settings.entry_points.value.is_empty()
                || !settings.only_functions.value.is_empty()
                || settings.enable.value.iter().any(|id| id == FRAME_TOO_LARGE),
            only_functions: settings.only_functions.value.clone(),
            only_files: settings.only_files.paths(),
            only_dirs: settings.only_dirs.paths(),
            exclude_dirs: settings.exclude_dirs.paths(),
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
