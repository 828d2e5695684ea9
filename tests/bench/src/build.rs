//! Compiles and links each variant of each workload, on all cores.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use clap::ValueEnum;
use rayon::prelude::*;

use crate::cache::{self, Key};
use crate::process;
use crate::sources::Sources;
use crate::toolchain::{Language, Toolchain};
use crate::variant::Variant;
use crate::workloads::{Library, Workload};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum OptLevel {
    #[value(name = "0")]
    O0,
    #[value(name = "1")]
    O1,
    #[value(name = "2")]
    O2,
}

impl OptLevel {
    /// The flags that every workload gets.
    pub fn flags(self) -> [String; 2] {
        [self.to_string(), "-gline-tables-only".to_owned()]
    }
}

impl fmt::Display for OptLevel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::O0 => "-O0",
            Self::O1 => "-O1",
            Self::O2 => "-O2",
        })
    }
}

/// The builds of one workload.
pub struct Programs {
    pub workload: &'static Workload,
    pub executables: Vec<(Variant, PathBuf)>,
}

/// One variant's object files, and the keys that stand for them.
struct Objects {
    files: Vec<PathBuf>,
    keys: Vec<Key>,
}

pub struct Builder<'a> {
    pub toolchain: &'a Toolchain,
    pub opt: OptLevel,
    /// Earlier builds in here are reused.
    pub directory: &'a Path,
}

impl Builder<'_> {
    /// The results are in the order of `workloads` and `variants`.
    pub fn build(&self, workloads: &[Sources], variants: &[Variant]) -> Result<Vec<Programs>> {
        let names: Vec<_> = workloads.iter().map(|sources| sources.workload.name).collect();
        if !names.is_empty() {
            eprintln!(
                "Building {} with {} {}",
                names.join(", "),
                self.toolchain.version(),
                self.opt
            );
        }
        workloads.par_iter().map(|sources| self.programs(sources, variants)).collect()
    }

    fn programs(&self, sources: &Sources, variants: &[Variant]) -> Result<Programs> {
        let workload = sources.workload;
        let failure = |variant| format!("cannot build {} ({variant}, {})", workload.name, self.opt);
        let source_keys = sources.files.par_iter().map(|file| self.source_key(sources, file));
        let source_keys = source_keys.collect::<Result<Vec<_>>>()?;

        let compiled: BTreeSet<_> = variants.iter().map(|variant| variant.compiled_as()).collect();
        let objects = compiled.into_par_iter().map(|variant| {
            let objects = self.objects(sources, &source_keys, variant);
            Ok((variant, objects.with_context(|| failure(variant))?))
        });
        let objects = objects.collect::<Result<BTreeMap<_, _>>>()?;

        let linked: BTreeSet<_> = variants.iter().map(|variant| variant.linked_as()).collect();
        let linked = linked.into_par_iter().map(|variant| {
            let executable = self.executable(sources, &objects[&variant.compiled_as()], variant);
            Ok((variant, executable.with_context(|| failure(variant))?))
        });
        let linked = linked.collect::<Result<BTreeMap<_, _>>>()?;

        let executables =
            variants.iter().map(|&variant| (variant, linked[&variant.linked_as()].clone()));
        Ok(Programs { workload, executables: executables.collect() })
    }

    /// Digests the preprocessed text, so that a change in any header counts.
    fn source_key(&self, sources: &Sources, file: &Path) -> Result<Key> {
        let text = tempfile::NamedTempFile::new()?.into_temp_path();
        let mut command = self.compiler(sources, Variant::Plain);
        process::run(command.arg("-E").arg(file).arg("-o").arg(&text)).with_context(|| {
            let failure = format!("cannot preprocess {}", file.display());
            match sources.workload.library {
                Library::Crate { .. } => failure,
                Library::SystemHeaders { debian_package } => {
                    format!("{failure}; it needs {debian_package}, which `make bench` installs")
                }
            }
        })?;
        Key::default().with_files(&[text.to_path_buf()])
    }

    fn objects(&self, sources: &Sources, keys: &[Key], variant: Variant) -> Result<Objects> {
        let objects_dir = created(self.directory_of(sources, variant).join("objects"))?;
        let compile_key = self.toolchain.compile_key(variant)?;
        let compile = |(index, file): (usize, &PathBuf)| {
            // Numbered, because a driver may share its name with a file of the library.
            let stem = file.file_stem().unwrap_or_default();
            let object = objects_dir.join(format!("{index}-{}.o", stem.display()));
            let mut command = self.compiler(sources, variant);
            command.arg("-c").arg(file).arg("-o").arg(&object);
            let key = cache::make(&object, compile_key.with(keys[index]), &mut command)?;
            Ok((object, key))
        };
        let (files, keys) =
            sources.files.par_iter().enumerate().map(compile).collect::<Result<_>>()?;
        Ok(Objects { files, keys })
    }

    fn executable(
        &self,
        sources: &Sources,
        objects: &Objects,
        variant: Variant,
    ) -> Result<PathBuf> {
        let executable = created(self.directory_of(sources, variant))?.join(sources.workload.name);
        let mut link = self.toolchain.linker(variant, sources.language())?;
        link.args(&objects.files).args(sources.workload.link_flags).arg("-o").arg(&executable);
        cache::make(&executable, self.toolchain.link_key(variant)?.with(&objects.keys), &mut link)?;
        Ok(executable)
    }

    fn directory_of(&self, sources: &Sources, variant: Variant) -> PathBuf {
        self.directory.join(format!("{variant}{}/{}", self.opt, sources.workload.name))
    }

    /// Without any workload's own flags.
    pub fn bare_compiler(&self, variant: Variant, language: Language) -> Command {
        let mut command = self.toolchain.compiler(variant, language);
        command.args(self.opt.flags());
        command
    }

    pub fn compiler(&self, sources: &Sources, variant: Variant) -> Command {
        let mut command = self.bare_compiler(variant, sources.language());
        command.args(sources.workload.compile_flags);
        if let Some(directory) = &sources.library_dir {
            command.arg("-I").arg(directory);
        }
        command
    }
}

fn created(directory: PathBuf) -> Result<PathBuf> {
    fs::create_dir_all(&directory)
        .with_context(|| format!("cannot create {}", directory.display()))?;
    Ok(directory)
}
