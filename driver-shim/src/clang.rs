//! Chooses the clang to run, and the plugin that fits it.

use std::ffi::OsStr;
use std::iter;
use std::path::{Path, PathBuf};

use coretrace_abi::layout::{PLUGINS_DIR, SUPPORTED_LLVM};

use crate::{Driver, Environment, Error, llvm};

pub struct Clang {
    /// The path is not canonical, because clang reads its mode and its target from the name it is called by.
    pub path: PathBuf,
}

impl Clang {
    /// The choice does not depend on the arguments, so a build's checked and unchecked steps
    /// share one compiler.
    pub fn choose(environment: &Environment) -> Result<Clang, Error> {
        if let Some(name) = &environment.clang {
            let found = programs_named(name.as_os_str(), environment);
            if found.is_empty() {
                return Err(Error::ChosenClangMissing(name.clone()));
            }
            let real = found.into_iter().find(|clang| !clang.is_shim(environment));
            return real.ok_or_else(|| Error::ClangIsShim(name.clone()));
        }
        let of_version = |major| {
            let mut found =
                versioned_names(major).flat_map(|name| compilers_named(name, environment));
            found.next().or_else(|| {
                compilers_named("clang", environment).find(|clang| clang.major() == Some(major))
            })
        };
        (environment.plugin_majors().into_iter().find_map(of_version))
            .or_else(|| compilers_named("clang", environment).next())
            .or_else(|| SUPPORTED_LLVM.rev().find_map(of_version))
            .ok_or(Error::NoClang)
    }

    pub fn plugin(&self, environment: &Environment) -> Result<PathBuf, Error> {
        let major = self.major().ok_or_else(|| Error::UnknownVersion(self.path.clone()))?;
        let plugin = environment.plugin(major);
        if plugin.is_file() {
            return Ok(plugin);
        }
        Err(Error::NoPlugin {
            clang: self.path.clone(),
            major,
            installed: environment.plugin_majors(),
            plugins_dir: environment.prefix.join(PLUGINS_DIR),
        })
    }

    /// The mode that this clang has when no flag says otherwise.
    pub fn default_driver(&self) -> Driver {
        if file_name(&self.path).contains("++") { Driver::Cxx } else { Driver::C }
    }

    /// The triple that its name may start with, as that of `aarch64-linux-gnu-clang` does.
    pub(crate) fn triple(&self) -> Option<String> {
        Some(file_name(&self.path).split_once("-clang")?.0.to_owned())
    }

    pub(crate) fn major(&self) -> Option<u32> {
        llvm::clang_major(&self.path)
    }

    fn resolved_name(&self) -> String {
        self.path.canonicalize().map(|path| file_name(&path)).unwrap_or_default()
    }

    fn is_shim(&self, environment: &Environment) -> bool {
        let is_this_file = |own| same_file::is_same_file(own, &self.path).unwrap_or(false);
        let shim_names = [Driver::C, Driver::Cxx].map(Driver::command_name);
        environment.own_path.as_ref().is_some_and(is_this_file)
            || shim_names.contains(&self.resolved_name().as_str())
    }
}

/// The names of one version's clang. The `PATH` comes first, so that users can put their own there.
pub fn versioned_names(major: u32) -> impl Iterator<Item = PathBuf> {
    iter::once(llvm::versioned_name("clang", major)).chain(llvm::packaged_paths("clang", major))
}

/// Leaves out links to launchers such as ccache, whose own search may lead back to the shim.
pub fn compilers_named(
    name: impl AsRef<OsStr>,
    environment: &Environment,
) -> impl Iterator<Item = Clang> {
    programs_named(name.as_ref(), environment)
        .into_iter()
        .filter(|clang| clang.resolved_name().contains("clang") && !clang.is_shim(environment))
}

pub fn programs_named(name: &OsStr, environment: &Environment) -> Vec<Clang> {
    let found = which::which_in_all(name, environment.search_path.as_ref(), Path::new("."));
    found.into_iter().flatten().map(|path| Clang { path }).collect()
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
