//! The table of tools. It is the only place in `tools` that sees the whole [`Config`], from which
//! it hands each tool its own options.

use std::env;
use std::path::{Path, PathBuf};

use super::Tool;
use super::clang_tidy::{self, ClangTidy};
use super::cppcheck::Cppcheck;
use super::dynamic::DynamicAnalysis;
use super::flawfinder::Flawfinder;
use super::ikos::Ikos;
use super::parse::Analyzer;
use super::python::PythonAnalyzer;
use super::rules::Rules;
use super::stack_depth::StackAnalyzer;
use super::tscancode::Tscancode;
use crate::checked_run;
use crate::config::{Config, Descriptor, Group};

type Constructor = for<'a> fn(&'a Config) -> Box<dyn Tool + 'a>;

const ALL: &[(Descriptor, Constructor)] = &[
    (Descriptor::built_in(coretrace_analyzer::TOOL, Group::Static), |config| {
        Box::new(Rules { analyzer: analyzer(config), rules: &config.rules })
    }),
    (Descriptor::built_in(coretrace_stack_depth::TOOL, Group::Static), |config| {
        Box::new(StackAnalyzer {
            options: &config.stack,
            analyzer: analyzer(config),
            entry_points: &config.entry_points,
            is_invoked: config.tools.invoked.contains(coretrace_stack_depth::TOOL),
            is_verbose: config.is_verbose,
        })
    }),
    (Descriptor::external(clang_tidy::NAME), |_| Box::new(ClangTidy)),
    (Descriptor::external("cppcheck"), |_| Box::new(Cppcheck)),
    (Descriptor::external("flawfinder"), |_| Box::new(Flawfinder)),
    (Descriptor::external("ikos"), |config| Box::new(Ikos { entry_points: &config.entry_points })),
    (Descriptor::external("coretrace-python-analyzer"), |_| Box::new(PythonAnalyzer)),
    (Descriptor::external("tscancode"), |_| Box::new(Tscancode)),
    (Descriptor::built_in(checked_run::TOOL, Group::Dynamic), |config| {
        Box::new(DynamicAnalysis { build_timeout: config.timeout })
    }),
];

fn analyzer(config: &Config) -> Analyzer<'_> {
    Analyzer {
        full_parse: config.full_parse,
        jobs: config.jobs,
        cache: config.cache.options.as_ref(),
    }
}

pub fn descriptors() -> impl Iterator<Item = Descriptor> {
    ALL.iter().map(|&(descriptor, _)| descriptor)
}

/// Makes the tool of this name, from the table or from its definition in the config file.
pub fn instantiate<'a>(name: &str, config: &'a Config) -> Option<Box<dyn Tool + 'a>> {
    match ALL.iter().find(|(descriptor, _)| descriptor.name == name) {
        Some((_, construct)) => Some(construct(config)),
        None => Some(Box::new(config.tools.by_name.get(name)?.definition.as_ref()?)),
    }
}

/// Finds a tool's executable: the configured path, else a copy that is bundled with this program,
/// else one on `PATH`.
pub fn locate(name: &str, tool: &dyn Tool, configured: Option<&Path>) -> Option<PathBuf> {
    if let Some(path) = configured {
        return which::which(path).ok();
    }
    let own_file = env::current_exe().ok();
    let homes = own_file.iter().flat_map(|file| file.ancestors().skip(1).take(2));
    let bundled = homes.map(|home| home.join("libexec/coretrace").join(name).join(name));
    let on_path = [name.to_owned()].into_iter().chain(tool.other_program_names());
    bundled.chain(on_path.map(PathBuf::from)).find_map(|candidate| which::which(candidate).ok())
}
