//! The units and scripts that the inputs stand for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, slice};

use anyhow::{Context, Result, anyhow, bail, ensure};
use coretrace_analyzer::input::{self, Unit};
use coretrace_findings::Failure;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::config::{Commands, Config, Inputs};
use crate::tools::Language;

const USUAL_DATABASES: [&str; 2] = ["compile_commands.json", "build/compile_commands.json"];
/// Where CMake puts the projects that it fetches.
const DEPENDENCIES: &str = "_deps";

#[derive(Default)]
pub struct Sources {
    pub units: Vec<Unit>,
    /// Python files.
    pub scripts: Vec<PathBuf>,
    /// Files that an editor named, and that no tool could read.
    pub unusable: Vec<Failure>,
}

/// Of a database that is given as an input, which may only list files.
#[derive(Deserialize)]
#[serde(expecting = "an entry with 'file'")]
struct Listed {
    file: PathBuf,
    directory: Option<PathBuf>,
    command: Option<IgnoredAny>,
    arguments: Option<IgnoredAny>,
}

impl Sources {
    /// Only a shard can be empty: a run that looked at nothing must not pass for a clean one.
    pub fn find(config: &Config) -> Result<Sources> {
        let Config { inputs, folders, .. } = config;
        let mut sources = Sources::default();
        let mut files = Vec::new();
        for file in &inputs.files {
            if file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
                sources.add_listed(file, &mut files, config)?;
            } else {
                files.push(file.clone());
            }
        }
        match &inputs.commands {
            Commands::UsualDatabase => {
                sources.add_database(&usual_database(&folders.current)?, config)?
            }
            Commands::Database(path) if inputs.files.is_empty() => {
                sources.add_database(path, config)?
            }
            Commands::Database(path) => sources.add_from_database(path, &files, config)?,
            Commands::Flags { flags, folder } => {
                files.iter().try_for_each(|file| sources.add_file(file, flags, folder, inputs))?
            }
        }
        ensure!(!sources.is_empty(), "nothing to analyze: the inputs list no file");
        sources.narrow(inputs)?;
        let includes = inputs.include_dirs.iter().map(|folder| format!("-I{}", folder.display()));
        let defines = inputs.defines.iter().map(|define| format!("-D{define}"));
        let common: Vec<_> = includes.chain(defines).collect();
        sources.units.iter_mut().for_each(|unit| unit.flags.extend_from_slice(&common));
        Ok(sources)
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let unusable = self.unusable.iter().flat_map(|failure| &failure.file);
        let of_units = self.units.iter().map(|unit| &unit.file);
        of_units.chain(&self.scripts).chain(unusable).map(PathBuf::as_path)
    }

    pub fn is_empty(&self) -> bool {
        self.files().next().is_none()
    }

    fn add_file(
        &mut self,
        file: &Path,
        flags: &[String],
        folder: &Path,
        inputs: &Inputs,
    ) -> Result<()> {
        let file = input::path::resolve(folder, file);
        if Language::is_python(&file) && file.is_file() {
            self.scripts.push(file);
            return Ok(());
        }
        match input::from_files(slice::from_ref(&file), flags, folder) {
            Ok(units) => self.units.extend(units),
            Err(_) if inputs.is_from_editor => {
                let reason =
                    if file.exists() { "is not a C, C++ or Python file" } else { "does not exist" };
                self.unusable.push(Failure {
                    file: Some(file),
                    reason: reason.into(),
                    details: Vec::new(),
                });
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn add_database(&mut self, database: &Path, config: &Config) -> Result<()> {
        let mut units = input::from_database(database)?;
        // Work inside a fetched project is meant.
        let is_fetched = |file: &Path| {
            let below = file.strip_prefix(&config.folders.current).unwrap_or(file);
            below.iter().any(|name| name == DEPENDENCIES)
        };
        units.retain(|unit| config.inputs.includes_deps || !is_fetched(&unit.file));
        ensure!(
            !units.is_empty(),
            "every unit of {} is in a {DEPENDENCIES} folder; add --include-compdb-deps",
            database.display()
        );
        self.units.extend(units);
        Ok(())
    }

    fn add_from_database(
        &mut self,
        database: &Path,
        files: &[PathBuf],
        config: &Config,
    ) -> Result<()> {
        let wanted: BTreeSet<_> = files.iter().map(|file| resolved(file)).collect();
        let mut units = input::from_database(database)?;
        units.retain(|unit| wanted.contains(&resolved(&unit.file)));
        let found: BTreeSet<_> = units.iter().map(|unit| resolved(&unit.file)).collect();
        self.units.extend(units);
        for file in files.iter().filter(|file| !found.contains(&resolved(file))) {
            if !config.inputs.is_from_editor && !Language::is_python(file) {
                bail!(
                    "{} is not in the compile database {}; regenerate that, or leave it out and \
                     give the file's flags after --",
                    resolved(file).display(),
                    database.display()
                );
            }
            self.add_file(
                file,
                &config.stack.compile_args,
                &config.folders.current,
                &config.inputs,
            )?;
        }
        Ok(())
    }

    /// A whole database gives units. The names in a mere list join `files`.
    fn add_listed(&mut self, list: &Path, files: &mut Vec<PathBuf>, config: &Config) -> Result<()> {
        let name = list.display();
        let text = fs::read_to_string(list).with_context(|| format!("cannot read {name}"))?;
        let entries: Vec<Listed> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| {
                anyhow!("a .json input must be a compile database, and {name} is not: {error}")
            })?;
        if entries.iter().any(|entry| entry.command.is_some() || entry.arguments.is_some()) {
            return self.add_database(list, config);
        }
        let place = |entry: Listed| {
            list.with_file_name("").join(entry.directory.unwrap_or_default()).join(entry.file)
        };
        files.extend(entries.into_iter().map(place));
        Ok(())
    }

    fn narrow(&mut self, inputs: &Inputs) -> Result<()> {
        self.unusable.sort();
        self.unusable.dedup();
        // Scripts stand among the units for a moment, to meet the same patterns and shards.
        let scripts = BTreeSet::from_iter(self.scripts.drain(..));
        let as_unit = |file: &PathBuf| Unit {
            file: file.clone(),
            directory: PathBuf::new(),
            flags: Vec::new(),
            code_flags: Vec::new(),
        };
        let all = BTreeSet::from_iter(self.units.drain(..).chain(scripts.iter().map(as_unit)));
        if all.is_empty() {
            return Ok(());
        }
        let (all, blamed) = (Vec::from_iter(all), inputs.pattern_settings.join(" and "));
        for unit in input::select(all, &inputs.include, &inputs.exclude, &blamed, inputs.shard)? {
            if scripts.contains(&unit.file) {
                self.scripts.push(unit.file);
            } else {
                self.units.push(unit);
            }
        }
        Ok(())
    }
}

fn usual_database(folder: &Path) -> Result<PathBuf> {
    USUAL_DATABASES.iter().map(|name| folder.join(name)).find(|path| path.exists()).context(
        "nothing to analyze: there is no compile_commands.json here or in build; give \
         --compile-commands PATH, or FILE... -- FLAGS",
    )
}

/// The user and the build system may reach one file by different links.
fn resolved(file: &Path) -> PathBuf {
    file.canonicalize().unwrap_or_else(|_| file.to_owned())
}
