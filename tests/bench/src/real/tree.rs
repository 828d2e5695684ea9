//! One project's source, unpacked for one compiler and kept from run to run.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSymbol};

use super::descendants;
use super::projects::{Bug, Project, RELEASE};
use crate::cache::Key;
use crate::planted;
use crate::process::{self, Cost};
use crate::sources::{self, BENCH_DIR};
use crate::toolchain::Toolchain;
use crate::variant::Variant;

/// What a script did.
pub struct Step {
    pub succeeded: bool,
    pub output: String,
    pub log: PathBuf,
    /// The time of all of its processes, and the peak of the largest.
    pub cost: Cost,
}

/// Where and how trees are built.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub toolchain: &'a Toolchain,
    pub trees: &'a Path,
    pub downloads: &'a Path,
    pub jobs: NonZeroUsize,
    pub reuse: Reuse,
    /// For a recipe that leaves the choice of flags to `CFLAGS`.
    pub flags: Option<&'a str>,
}

/// How much of an earlier build by the same recipe is kept.
#[derive(Clone, Copy)]
pub enum Reuse {
    Nothing,
    WhatIsValid,
    /// Even if the plugin or the shim has changed.
    Objects,
}

pub struct Tree {
    project: &'static Project,
    /// Holds the source, the logs, and the stamps that say what the source was built with.
    pub folder: PathBuf,
    source: PathBuf,
    environment: Vec<(&'static str, OsString)>,
    pub version: String,
    /// The CPU time of configuring, unless an earlier build was kept.
    pub configured_in: Option<Duration>,
}

impl Tree {
    /// A variant that is chosen at run time shares the default's tree.
    pub fn prepare(project: &'static Project, variant: Variant, setup: Setup) -> Result<Self> {
        let Setup { toolchain, trees, .. } = setup;
        let variant = variant.linked_as();
        let description = fetch(project.package, setup.downloads)?;
        let stem = description.file_stem().unwrap_or_default().to_string_lossy();
        let version = stem.rsplit('_').next().unwrap_or_default().to_owned();
        let folder = trees.join(format!("{}-{variant}", project.name));
        let mut environment = toolchain.environment(variant)?;
        environment.extend(setup.flags.map(|flags| ("CFLAGS", flags.into())));
        let recipe =
            Key::default().with((&version, &environment, project.configure, project.build));
        environment.push(("JOBS", setup.jobs.to_string().into()));
        let source = folder.join("source");
        let mut tree = Self { project, source, folder, environment, version, configured_in: None };

        let (compiler, runtime) = (toolchain.compile_key(variant)?, toolchain.link_key(variant)?);
        let [recipe_stamp, compiler_stamp, runtime_stamp] = ["recipe", "compiler", "runtime"]
            .map(|name| tree.folder.join(name).with_extension("key"));
        let keeps_objects = match setup.reuse {
            Reuse::Nothing => false,
            Reuse::WhatIsValid => compiler.is_in(&compiler_stamp),
            Reuse::Objects => true,
        };
        if !recipe.is_in(&recipe_stamp) || !keeps_objects {
            tree.unpack(&description)?;
            compiler.write_to(&compiler_stamp)?;
            let unpacked = SystemTime::now();
            tree.configured_in = Some(tree.require("configure", project.configure)?.cost.cpu);
            recipe.write_to(&recipe_stamp)?;
            File::options().write(true).open(&recipe_stamp)?.set_modified(unpacked)?;
        } else if !runtime.is_in(&runtime_stamp) {
            remove_linked_files(&tree.source, fs::metadata(&recipe_stamp)?.modified()?)?;
        }
        runtime.write_to(&runtime_stamp)?;
        tree.restore()?;
        Ok(tree)
    }

    fn unpack(&self, description: &Path) -> Result<()> {
        if self.folder.exists() {
            fs::remove_dir_all(&self.folder)?;
        }
        fs::create_dir_all(&self.folder)?;
        let mut command = Command::new("dpkg-source");
        command.arg("--no-copy").args((!self.project.patched).then_some("--skip-patches"));
        process::run(command.arg("--extract").arg(description).arg(&self.source)).map(drop)
    }

    /// Runs the project's harness on the words of `tests`.
    pub fn test(&self, name: &str, tests: &str, variant: Variant) -> Result<Step> {
        let launcher = variant.launcher().join(" ");
        let variables = variant.setting().into_iter().chain([("LAUNCHER", &*launcher)]);
        self.run(name, self.project.test, tests, &Vec::from_iter(variables))
    }

    /// Runs `script` on the words of `arguments`, and keeps its output as `NAME.log`.
    fn run(
        &self,
        name: &str,
        script: &str,
        arguments: &str,
        variables: &[(&str, &str)],
    ) -> Result<Step> {
        let log = self.folder.join(name).with_extension("log");
        let mut command = process::at_defaults(Path::new("sh"));
        command.arg("-ec").arg(format!("exec >\"$0\" 2>&1\n{script}")).arg(&log);
        command.args(arguments.split_whitespace()).current_dir(&self.source);
        // The make that started this program must not steer the project's, and a project must not
        // take the repository around its tree for its own.
        for name in ["MAKEFLAGS", "MAKELEVEL", "MFLAGS", "PREFIX", "DESTDIR"] {
            command.env_remove(name);
        }
        command.env("GIT_CEILING_DIRECTORIES", &self.folder).envs(self.environment.clone());
        // Redis's harness colours its output by this variable alone.
        command.env("TERM", "dumb").envs(variables.iter().copied());
        let (finished, cpu) = descendants::timed(|| process::run_to_any_end(&mut command))?;
        let output = fs::read(&log).with_context(|| format!("cannot read {}", log.display()))?;
        let output = String::from_utf8_lossy(&output).into_owned();
        Ok(Step {
            succeeded: finished.status.success(),
            output,
            log,
            cost: Cost { cpu, ..finished.cost },
        })
    }

    pub fn require(&self, name: &str, script: &str) -> Result<Step> {
        let step = self.run(name, script, "", &[])?;
        ensure!(step.succeeded, "the {name} step failed; see {}", step.log.display());
        Ok(step)
    }

    pub fn has_our_runtime(&self) -> Result<bool> {
        let path = self.source.join(self.project.program);
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let program = object::File::parse(&*bytes)?;
        Ok(program
            .symbols()
            .any(|symbol| symbol.name().is_ok_and(|name| name.starts_with("__coretrace_"))))
    }

    pub fn plant(&self, bug: &Bug) -> Result<()> {
        let file = self.source.join(bug.file);
        let text =
            fs::read_to_string(&file).with_context(|| format!("cannot read {}", bug.file))?;
        planted::only_line_with(&text, bug.correct).with_context(|| {
            format!("cannot plant a bug in {}; update tests/bench/src/real/projects.rs", bug.file)
        })?;
        fs::rename(&file, self.original(bug))?;
        Ok(fs::write(file, text.replace(bug.correct, bug.faulty))?)
    }

    /// Takes out any planted bug, even one that an interrupted run left.
    pub fn restore(&self) -> Result<()> {
        for bug in self.project.bugs {
            let original = self.original(bug);
            if original.exists() {
                // A copy has a new time, which makes the next build compile it.
                fs::copy(&original, self.source.join(bug.file))?;
                fs::remove_file(original)?;
            }
        }
        Ok(())
    }

    fn original(&self, bug: &Bug) -> PathBuf {
        self.source.join(format!("{}.unplanted", bug.file))
    }
}

/// Returns the package's `.dsc` file.
fn fetch(package: &str, downloads: &Path) -> Result<PathBuf> {
    let folder = downloads.join(package);
    if !folder.exists() {
        let script = Path::new(BENCH_DIR).join("../../ci/debian-source");
        process::run(Command::new(script).args([RELEASE, package]).arg(&folder))?;
    }
    let is_description = |file: &PathBuf| file.extension().is_some_and(|end| end == "dsc");
    let found = sources::entries(&folder)?.into_iter().find(is_description);
    found.with_context(|| format!("{} has no .dsc file; remove it", folder.display()))
}

/// Removes the programs and shared libraries made after `unpacked`. No build system knows that
/// they depend on the runtime, but each links again what is missing.
fn remove_linked_files(folder: &Path, unpacked: SystemTime) -> Result<()> {
    for path in sources::entries(folder)? {
        let metadata = path.symlink_metadata()?;
        if metadata.is_dir() {
            remove_linked_files(&path, unpacked)?;
        } else if metadata.is_file() && metadata.modified()? > unpacked && is_linked(&path)? {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

fn is_linked(path: &Path) -> Result<bool> {
    const ET_EXEC: u8 = 2;
    const ET_DYN: u8 = 3;
    let mut header = Vec::new();
    File::open(path)?.take(18).read_to_end(&mut header)?;
    Ok(header.starts_with(b"\x7fELF") && matches!(header.get(16..), Some([ET_EXEC | ET_DYN, 0])))
}
