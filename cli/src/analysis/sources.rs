//! The units and scripts that the inputs stand for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{mem, slice};

use anyhow::{Context, Result, anyhow, ensure};
use coretrace_abi::layout::FALLBACK_INCLUDE_DIR;
use coretrace_analyzer::FETCHED;
use coretrace_analyzer::input::{self, Unit, path};
use coretrace_findings::{Failure, read_text};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::change::Change;
use super::includers;
use crate::config::{Commands, Config, Inputs, Language};
use crate::embedded_assets;

const USUAL_DATABASES: [&str; 2] = ["compile_commands.json", "build/compile_commands.json"];

#[derive(Default)]
pub struct Sources {
    pub units: Vec<Unit>,
    /// The units that a change leaves alone. The others may call their functions, or be called.
    pub context: Vec<Unit>,
    /// The inputs that are Python files.
    pub scripts: Vec<PathBuf>,
    /// Files that an editor named, and that no tool could read.
    pub unusable: Vec<Failure>,
    /// The headers that were named, as the units that include them spell their paths.
    pub headers: Vec<PathBuf>,
    /// Whether the named files left out some of a database's units, or came without a database.
    pub may_lack_units: bool,
    /// The units that the patterns left out.
    pub filtered_out: Vec<Unit>,
    pub has_other_shards: bool,
    /// The warnings about named files that were passed over.
    pub warnings: Vec<String>,
    /// The change that the units are limited to.
    pub(super) change: Option<Change>,
    has_passed_over: bool,
}

/// An entry of a database that is given as an input. It may name a file and no command.
#[derive(Deserialize)]
#[serde(expecting = "an entry with 'file'")]
struct Listed {
    file: PathBuf,
    directory: Option<PathBuf>,
    command: Option<IgnoredAny>,
    arguments: Option<IgnoredAny>,
}

impl Sources {
    /// Finds the inputs, and fails if there are none, since a run that looked at nothing must not
    /// pass for a clean one. Only a shard, a change, or a list of files that are no code may be empty.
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
            Commands::UsualDatabase => sources
                .add_database(&usual_database(&folders.current, inputs.diff.is_some())?, config)?,
            Commands::Database(path) if inputs.files.is_empty() => {
                sources.add_database(path, config)?
            }
            Commands::Database(path) => sources.add_from_database(path, &files, config)?,
            Commands::NearbyDatabase => sources.add_from_nearby(files, config)?,
            Commands::Flags { flags, folder } => {
                files.iter().try_for_each(|file| sources.add_file(file, flags, folder, config))?
            }
        }
        let cause = sources.warnings.first().map_or("the inputs list no file", String::as_str);
        ensure!(!sources.is_empty() || sources.has_passed_over, "nothing to analyze: {cause}");
        sources.narrow(inputs)?;
        if let Some(reference) = &inputs.diff {
            sources.keep_changed(Change::since(reference, &folders.current)?, config)?;
        }
        for unit in
            sources.units.iter_mut().chain(&mut sources.context).chain(&mut sources.filtered_out)
        {
            *unit = completed(unit, inputs)?;
        }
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
        config: &Config,
    ) -> Result<()> {
        let file = path::resolve(folder, file);
        if Language::is_python(&file) && file.is_file() {
            self.scripts.push(file);
            return Ok(());
        }
        match input::from_files(slice::from_ref(&file), flags, folder) {
            Ok(units) => {
                self.units.extend(units);
                self.may_lack_units = true;
            }
            Err(_) if config.policy.tolerates_any_input() => {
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
        // Only the path below the current folder counts, as a user inside a fetched project means
        // it.
        let is_fetched = |file: &Path| {
            let below = file.strip_prefix(&config.folders.current).unwrap_or(file);
            below.iter().any(|name| name == FETCHED)
        };
        units.retain(|unit| config.inputs.includes_deps || !is_fetched(&unit.file));
        ensure!(
            !units.is_empty(),
            "every unit of {} is in a {FETCHED} folder; add --include-compdb-deps",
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
        let Config { stack, folders, .. } = config;
        for file in self.add_units_of(files, input::from_database(database)?, config)? {
            if config.policy.tolerates_any_input() || Language::is_python(&file) {
                self.add_file(&file, &stack.compile_args, &folders.current, config)?;
                continue;
            }
            ensure!(
                file.is_file() && !input::is_source(&file),
                "{} is not in the compile database {}; regenerate that, or leave it out and give \
                 the file's flags after --",
                path::real(&file).display(),
                database.display()
            );
            self.pass_over(&file, config);
        }
        Ok(())
    }

    /// A file that no database knows is analyzed without flags.
    fn add_from_nearby(&mut self, mut files: Vec<PathBuf>, config: &Config) -> Result<()> {
        let current = &config.folders.current;
        let databases = nearby_databases(&files, current);
        for database in &databases {
            if files.is_empty() {
                break;
            }
            match input::from_database(database) {
                Ok(units) => files = self.add_units_of(&files, units, config)?,
                // Nobody asked for this database, so it must not stop the run.
                Err(error) => self.warnings.push(format!("{error:#}")),
            }
        }
        for file in files {
            match self.add_file(&file, &[], current, config) {
                Err(_) if file.is_file() => self.pass_over(&file, config),
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// Takes the units that are among `files` or include one, and returns the other files.
    fn add_units_of(
        &mut self,
        files: &[PathBuf],
        units: Vec<Unit>,
        config: &Config,
    ) -> Result<Vec<PathBuf>> {
        let mut unmet = BTreeSet::from_iter(files.iter().map(|file| path::real(file)));
        let mut is_taken =
            Vec::from_iter(units.iter().map(|it| unmet.contains(&path::real(&it.file))));
        for unit in &units {
            unmet.remove(&path::real(&unit.file));
        }
        // An editor asks about the one file that is open. A source is seldom included, and finding
        // out costs a pass over the whole project.
        let may_be_included = |file: &&PathBuf| {
            !config.policy.tolerates_any_input()
                && file.is_file()
                && (!input::is_source(file) || config.inputs.diff.is_some())
                && !Language::is_python(file)
        };
        let headers = BTreeSet::from_iter(unmet.iter().filter(may_be_included).cloned());
        if !headers.is_empty() {
            let complete = units.iter().map(|unit| completed(unit, &config.inputs));
            let found = includers::find(&headers, &complete.collect::<Result<Vec<_>>>()?, config)?;
            for index in found.units {
                is_taken[index] = true;
            }
            for header in found.spellings {
                unmet.remove(&path::real(&header));
                self.headers.push(header);
            }
        }
        self.may_lack_units |= is_taken.contains(&true) && is_taken.contains(&false);
        self.units.extend(units.into_iter().zip(is_taken).filter_map(|(it, is)| is.then_some(it)));
        Ok(files.iter().filter(|file| unmet.contains(&path::real(file))).cloned().collect())
    }

    fn keep_changed(&mut self, change: Change, config: &Config) -> Result<()> {
        let (files, units) = (Vec::from_iter(change.files()), mem::take(&mut self.units));
        ensure!(
            self.files()
                .chain(units.iter().map(|unit| &*unit.file))
                .any(|file| change.could_touch(file))
                || units.is_empty(),
            "no unit is in this Git work tree; make the compile database again from here"
        );
        self.scripts.retain(|script| files.contains(&path::real(script)));
        // A changed header is reported in only if a whole run would report in it.
        let named = self.headers.len();
        let unmet = self.add_units_of(&files, units.clone(), config)?;
        self.headers.truncate(named);
        let is_chosen =
            |file: &PathBuf| self.filtered_out.iter().all(|unit| path::real(&unit.file) != *file);
        if config.inputs.files.is_empty() && !self.has_other_shards {
            let unknown = Vec::from_iter(
                unmet.into_iter().filter(|it| input::is_source(it) && is_chosen(it)),
            );
            unknown.iter().for_each(|source| self.pass_over(source, config));
        }
        // A unit that still includes a removed file is touched too, and fails.
        if !self.units.is_empty() || change.removes_files() {
            self.context = units;
            self.context.retain(|unit| self.units.binary_search(unit).is_err());
        }
        self.change = Some(change);
        Ok(())
    }

    /// Skips a file with a warning, since a list of changed files also holds documents and headers
    /// for other platforms.
    fn pass_over(&mut self, file: &Path, config: &Config) {
        let name = config.folders.shown(file);
        self.has_passed_over = true;
        self.warnings.push(format!("{name} is left out, since no unit compiles or includes it"));
    }

    /// Reads a `.json` input. A whole database gives units, and the names in a mere list join
    /// `files`.
    fn add_listed(&mut self, list: &Path, files: &mut Vec<PathBuf>, config: &Config) -> Result<()> {
        let name = list.display();
        let text = read_text(list).with_context(|| format!("cannot read {name}"))?;
        let entries: Vec<Listed> = serde_json::from_str(&text).map_err(|error| {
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
        let select =
            |shard| input::select(all.clone(), &inputs.include, &inputs.exclude, &blamed, shard);
        let (selected, own) = (select(None)?, select(inputs.shard)?);
        self.has_other_shards = own.len() < selected.len();
        self.filtered_out = all;
        self.filtered_out
            .retain(|unit| selected.binary_search(unit).is_err() && !scripts.contains(&unit.file));
        for unit in own {
            if scripts.contains(&unit.file) {
                self.scripts.push(unit.file);
            } else {
                self.units.push(unit);
            }
        }
        Ok(())
    }
}

/// Returns the unit with the flags that the config and this installation add to its own.
fn completed(unit: &Unit, inputs: &Inputs) -> Result<Unit> {
    let mut unit = unit.clone();
    unit.flags.extend(inputs.include_dirs.iter().map(|folder| format!("-I{}", folder.display())));
    unit.flags.extend(inputs.defines.iter().map(|define| format!("-D{define}")));
    // Clang has an `omp.h` only if its OpenMP library is installed, which a GCC build does not
    // need.
    if unit.has_openmp() {
        let fallback = embedded_assets::environment()?.prefix.join(FALLBACK_INCLUDE_DIR);
        unit.flags.push(format!("-idirafter{}", fallback.display()));
    }
    Ok(unit)
}

fn database_in(folder: &Path) -> Option<PathBuf> {
    USUAL_DATABASES.iter().map(|name| folder.join(name)).find(|path| path.exists())
}

/// A change is that of the whole work tree, so its database may be further up.
fn usual_database(folder: &Path, is_for_change: bool) -> Result<PathBuf> {
    let above = || folder.ancestors().filter(|_| is_for_change).find_map(database_in);
    database_in(folder).or_else(above).context(
        "nothing to analyze: there is no compile_commands.json here or in build; give \
         --compile-commands PATH, or FILE... -- FLAGS",
    )
}

/// Lists the database of the current folder, and then the nearest one above each file.
fn nearby_databases(files: &[PathBuf], current: &Path) -> Vec<PathBuf> {
    let above = |file: &PathBuf| path::normalize(file).ancestors().skip(1).find_map(database_in);
    let mut seen = BTreeSet::new();
    let all = database_in(current).into_iter().chain(files.iter().filter_map(above));
    all.filter(|database| seen.insert(path::real(database))).collect()
}
