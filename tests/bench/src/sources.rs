//! Finds a workload's source files: its driver here, and its library in Cargo's download cache.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::{Metadata, MetadataCommand};

use crate::toolchain::Language;
use crate::workloads::{Files, Library, Workload};

pub const BENCH_DIR: &str = env!("CARGO_MANIFEST_DIR");

pub struct Sources {
    pub workload: &'static Workload,
    pub library_dir: Option<PathBuf>,
    /// The driver, then the library's files.
    pub files: Vec<PathBuf>,
}

impl Sources {
    pub fn new(workload: &'static Workload, library_dir: Option<PathBuf>) -> Result<Self> {
        let mut files = vec![Path::new(BENCH_DIR).join("workloads").join(workload.driver)];
        if let (Some(directory), Library::Crate { files: chosen, .. }) =
            (&library_dir, &workload.library)
        {
            files.extend(library_files(directory, chosen)?);
        }
        Ok(Self { workload, library_dir, files })
    }

    pub fn language(&self) -> Language {
        if self.workload.driver.ends_with(".cpp") { Language::Cxx } else { Language::C }
    }
}

fn library_files(directory: &Path, chosen: &Files) -> Result<Vec<PathBuf>> {
    Ok(match chosen {
        Files::AllBut(names) => {
            let is_wanted = |file: &PathBuf| {
                file.extension().is_some_and(|extension| extension == "c")
                    && !names.iter().any(|name| file.ends_with(name))
            };
            entries(directory)?.into_iter().filter(is_wanted).collect()
        }
        Files::Only(groups) => {
            let group = |&(folder, stems): &(&'static str, &'static str)| {
                let folder = directory.join(folder);
                stems.split_whitespace().map(move |stem| folder.join(stem).with_extension("c"))
            };
            groups.iter().flat_map(group).collect()
        }
    })
}

pub struct Workspace(Metadata);

impl Workspace {
    /// Downloads the library packages if Cargo does not have them yet.
    pub fn load() -> Result<Self> {
        MetadataCommand::new()
            .manifest_path(Path::new(BENCH_DIR).join("Cargo.toml"))
            .other_options(["--locked".to_owned()])
            .exec()
            .map(Self)
            .context("cannot locate the libraries' sources; try `cargo fetch --locked`")
    }

    pub fn target_dir(&self) -> &Path {
        self.0.target_directory.as_std_path()
    }

    pub fn sources(&self, workload: &'static Workload) -> Result<Sources> {
        let library_dir = match workload.library {
            Library::Crate { package, directory, .. } => Some(self.directory(package, directory)?),
            Library::SystemHeaders { .. } => None,
        };
        Sources::new(workload, library_dir)
    }

    fn directory(&self, package: &str, directory: &str) -> Result<PathBuf> {
        let found = self.0.packages.iter().find(|candidate| candidate.name.as_str() == package);
        let found = found.with_context(|| format!("add {package} to tests/bench/Cargo.toml"))?;
        let wanted = found.manifest_path.with_file_name(directory);
        if wanted.is_dir() {
            return Ok(wanted.into());
        }
        let versioned = format!("{wanted}.");
        entries(wanted.with_file_name("").as_std_path())?
            .into_iter()
            .find(|entry| entry.is_dir() && entry.to_string_lossy().starts_with(&versioned))
            .with_context(|| {
                format!("{package} has no {directory}; update tests/bench/src/workloads.rs")
            })
    }
}

/// Sorted, so that the link order, and with it the code layout, is the same on every machine.
pub fn entries(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut paths: Vec<_> = fs::read_dir(directory)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .with_context(|| format!("cannot list {}", directory.display()))?;
    paths.sort();
    Ok(paths)
}
