//! What the shim knows besides its arguments: where it is installed, and the `CT_*` variables.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

use coretrace_abi::layout;
use coretrace_abi::target::{HOST, Target};

use crate::Error;

pub const CLANG: &str = "CT_CLANG";
const RESOURCE_DIR: &str = "CT_CLANG_RESOURCE_DIR";
const RUNTIME_DIR: &str = "CT_RUNTIME_LIB_DIR";

/// The variables that users may set, with their help.
pub(crate) const VARIABLES: &[(&str, &str)] = &[
    (CLANG, "The clang to run, by name or path"),
    (RESOURCE_DIR, "Passed to clang as -resource-dir"),
    (RUNTIME_DIR, "The folder that holds the runtime libraries"),
];

/// Holds the path of the clang that a shim started. If a shim sees it, that "clang" was a script
/// that calls the shim, and going on would never end.
pub(crate) const STARTED_CLANG: &str = "CT_SHIM_STARTED_CLANG";

const INCLUDE_VARIABLES: &[&str] = &["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"];
const INCLUDE_DIRS: &[&str] = &["/usr/local/include", "/usr/include"];
const LIBRARY_DIRS: &[&str] = &["/usr/lib64", "/usr/local/lib", "/usr/lib"];

#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// The installation, laid out as [`layout`] says.
    pub prefix: PathBuf,
    /// The running shim, which must never be taken for clang.
    pub own_path: Option<PathBuf>,
    /// Where to look for clang, in the form of `PATH`.
    pub search_path: Option<OsString>,
    pub clang: Option<PathBuf>,
    pub resource_dir: Option<PathBuf>,
    pub runtime_dir: Option<PathBuf>,
    /// Where clang looks for headers, and the linker for libraries, without being told.
    pub include_dirs: Vec<PathBuf>,
    pub library_dirs: Vec<PathBuf>,
    /// The platform that is being built for, unless it is this one.
    pub cross_target: Option<&'static Target>,
    /// ccache or sccache started this process, and will keep what it makes.
    pub is_under_cache: bool,
}

impl Environment {
    pub fn of_this_process() -> Result<Self, Error> {
        let variable =
            |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        if let Some(clang) = variable(STARTED_CLANG) {
            return Err(Error::ClangIsShim(clang));
        }
        let own_path =
            env::current_exe().and_then(|path| path.canonicalize()).map_err(Error::NoOwnPath)?;
        Ok(Environment {
            prefix: own_path.ancestors().nth(2).unwrap_or(Path::new("/")).to_owned(),
            own_path: Some(own_path),
            search_path: env::var_os("PATH"),
            clang: variable(CLANG),
            resource_dir: variable(RESOURCE_DIR),
            runtime_dir: variable(RUNTIME_DIR),
            include_dirs: search_dirs(INCLUDE_VARIABLES, INCLUDE_DIRS),
            library_dirs: library_dirs(HOST, LIBRARY_DIRS),
            cross_target: None,
            is_under_cache: crate::compiler_cache::is_parent(),
        })
    }

    /// The environment of a command that builds for `triple`.
    pub(crate) fn building_for(&self, triple: Option<&str>) -> Environment {
        match triple.and_then(Target::for_triple).filter(|&target| target != HOST) {
            Some(target) => Environment {
                cross_target: Some(target),
                library_dirs: library_dirs(target, &[&format!("/usr/{}/lib", target.triple)]),
                ..self.clone()
            },
            None => self.clone(),
        }
    }

    pub(crate) fn target(&self) -> &'static Target {
        self.cross_target.unwrap_or(HOST)
    }

    /// The LLVM majors that have a plugin, newest first.
    pub fn plugin_majors(&self) -> Vec<u32> {
        layout::SUPPORTED_LLVM.rev().filter(|&major| self.plugin(major).is_file()).collect()
    }

    pub(crate) fn plugin(&self, major: u32) -> PathBuf {
        self.prefix.join(layout::plugin(major))
    }

    /// The folder of the runtime libraries. It is absolute, because it becomes a run path.
    pub fn lib_dir(&self) -> PathBuf {
        let dir = self.runtime_dir.clone().unwrap_or_else(|| self.prefix.join(layout::LIB_DIR));
        let cross_dir = self.cross_target.map(|target| dir.join(layout::cross_dir(target)));
        // A folder that the user has named may itself be the other platform's.
        let dir = cross_dir.filter(|it| it.is_dir() || self.runtime_dir.is_none()).unwrap_or(dir);
        path::absolute(&dir).unwrap_or(dir)
    }

    pub fn runtime_file(&self, name: impl AsRef<Path>) -> Result<PathBuf, Error> {
        let path = self.lib_dir().join(name);
        match self.cross_target {
            _ if path.is_file() => Ok(path),
            Some(target) => Err(Error::NoCrossRuntime { path, platform: target.name }),
            None => Err(Error::NoRuntime(path)),
        }
    }
}

fn library_dirs(target: &Target, others: &[&str]) -> Vec<PathBuf> {
    search_dirs(&["LIBRARY_PATH"], &[&[&*format!("/usr/lib/{}", target.triple)], others].concat())
}

fn search_dirs(variables: &[&str], defaults: &[&str]) -> Vec<PathBuf> {
    let lists: Vec<_> = variables.iter().filter_map(env::var_os).collect();
    lists.iter().flat_map(env::split_paths).chain(defaults.iter().map(PathBuf::from)).collect()
}
