//! Which tools run, on which of the sources.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use coretrace_analyzer::input::path;
use coretrace_findings::{Diagnostic, Failure, Suppressions, ToolRun};

use super::{Sources, full_disk};
use crate::config::{Config, Group, Language, ToolConfig};
use crate::tools::{self, Job, Parse, Tally, Tool};

#[derive(Default)]
pub struct Plan<'a> {
    pub steps: Vec<Step<'a>>,
    /// The failures of tools that are needed and not installed.
    pub runs: Vec<ToolRun>,
    pub skipped: Vec<String>,
}

pub struct Step<'a> {
    tool: Box<dyn Tool + 'a>,
    job: Job<'a>,
    /// The inputs that the tool would have read, had they been usable.
    failures: Vec<Failure>,
    /// How many of its units are only [context](Sources::context).
    context: usize,
}

impl<'a> Plan<'a> {
    pub fn new(
        config: &'a Config,
        sources: &Sources,
        tally: &'a Tally<'a>,
        rules_in_baseline: &BTreeSet<String>,
    ) -> Result<Plan<'a>> {
        let mut plan = Plan::default();
        let mut absent = Vec::new();
        for (name, settings) in &config.tools.by_name {
            let is_invoked = config.tools.invoked.contains(name);
            let Some(tool) = tools::instantiate(name, config) else {
                if is_invoked {
                    let advice = "this CoreTrace does not have that tool; leave it out";
                    plan.runs.push(not_found(name, advice.to_owned()));
                }
                continue;
            };
            let is_chosen = is_in_chosen_group(settings, config) && tool.runs_with_group();
            if !is_invoked && !is_chosen {
                continue;
            }
            let program = if settings.is_built_in {
                Some(PathBuf::new())
            } else {
                tools::locate(name, &*tool, settings.path.as_deref())
            };
            let mut step = Step::new(name, tool, config, sources, tally);
            match program {
                None if is_invoked => plan.runs.push(not_installed(name, settings)),
                _ if step.inputs().next().is_none() && !sources.is_empty() => {}
                // A user who gave the tool's path expects it to run, so it is not skipped.
                None if settings.path.is_some() => plan.runs.push(not_installed(name, settings)),
                None => absent.push(step),
                Some(program) => {
                    step.job.program = program;
                    step.job.rules_in_baseline.clone_from(rules_in_baseline);
                    plan.steps.push(step);
                }
            }
        }
        plan.account_for_every_input(absent, sources)?;
        plan.share_parses()?;
        Ok(plan)
    }

    /// Lets the tools parse each unit once. Only tools with the same time limit can, since the
    /// limit decides which units fail.
    fn share_parses(&mut self) -> Result<()> {
        let mut by_timeout = BTreeMap::<_, Vec<_>>::new();
        for step in &mut self.steps {
            by_timeout.entry(step.job.settings.timeout).or_default().push(step);
        }
        for steps in by_timeout.into_values() {
            let mut parse = Parse::default();
            steps.iter().try_for_each(|step| step.tool.join(&mut parse))?;
            let parse = Arc::new(parse);
            steps.into_iter().for_each(|step| step.job.parse = Arc::clone(&parse));
        }
        Ok(())
    }

    /// An input that no tool looked at must not pass for a clean one.
    fn account_for_every_input(&mut self, absent: Vec<Step>, sources: &Sources) -> Result<()> {
        let read: HashSet<_> = self.steps.iter().flat_map(Step::inputs).collect();
        for step in absent {
            let name = step.job.name;
            if step.inputs().all(|file| read.contains(file)) {
                self.skipped.push(name.to_owned());
            } else {
                self.runs.push(not_installed(name, step.job.settings));
            }
        }
        match sources.files().find(|file| !read.contains(file)) {
            Some(file) if self.runs.is_empty() => bail!(
                "none of the selected tools reads {}; leave it out, or add --static",
                file.display()
            ),
            _ => Ok(()),
        }
    }
}

fn is_in_chosen_group(tool: &ToolConfig, config: &Config) -> bool {
    if config.tools.is_nothing_selected() {
        tool.is_built_in && tool.group == Group::Static
    } else {
        config.tools.groups.contains(&tool.group)
    }
}

fn not_installed(name: &str, settings: &ToolConfig) -> ToolRun {
    let advice = match &settings.path {
        Some(path) => format!("no program is at {}; correct tools.{name}.path", path.display()),
        None => format!("install it, or set tools.{name}.path"),
    };
    not_found(name, advice)
}

fn not_found(name: &str, advice: String) -> ToolRun {
    // The VS Code extension looks for these words.
    let reason = format!("Command not found in PATH: {name}");
    let failures = vec![Failure { file: None, reason, details: vec![advice] }];
    ToolRun { tool: name.to_owned(), failures, ..ToolRun::default() }
}

impl<'a> Step<'a> {
    fn new(
        name: &'a str,
        tool: Box<dyn Tool + 'a>,
        config: &'a Config,
        sources: &Sources,
        tally: &'a Tally<'a>,
    ) -> Step<'a> {
        let settings = &config.tools.by_name[name];
        let reads = |language| tool.languages().contains(&language);
        let would_read = |file: &Path| {
            if Language::is_python(file) {
                reads(Language::Python)
            } else {
                reads(Language::C) || reads(Language::Cxx)
            }
        };
        // Our own rules follow calls across units.
        let is_linked = settings.is_built_in && settings.group == Group::Static;
        let context = if is_linked { &sources.context[..] } else { &[] };
        let units =
            sources.units.iter().chain(context).filter(|unit| reads(Language::of_unit(unit)));
        let scripts = sources.scripts.iter().filter(|script| would_read(script));
        let (mut units, scripts): (Vec<_>, _) =
            (units.cloned().collect(), scripts.cloned().collect());
        let unusable = sources.unusable.iter();
        let failures = unusable.filter(|failure| failure.file.as_deref().is_some_and(would_read));
        let mut failures: Vec<_> = failures.cloned().collect();
        // A stale database lists files that are gone, and some tools would pass them in silence.
        if !settings.is_built_in {
            let gone = units.extract_if(.., |unit| !unit.file.exists());
            failures.extend(gone.map(|unit| Failure {
                file: Some(unit.file),
                reason: "does not exist".into(),
                details: Vec::new(),
            }));
        }
        let job = Job {
            name,
            folders: &config.folders,
            policy: &config.policy,
            settings,
            units,
            scripts,
            headers: config.headers.clone().with(&sources.headers),
            program: PathBuf::new(),
            tally,
            parse: Arc::default(),
            rules_in_baseline: BTreeSet::new(),
        };
        Step { tool, job, failures, context: context.len() }
    }

    pub fn is_built_in(&self) -> bool {
        self.job.settings.is_built_in
    }

    fn inputs(&self) -> impl Iterator<Item = &Path> {
        let unusable = self.failures.iter().filter_map(|failure| failure.file.as_deref());
        self.job.files().into_iter().chain(unusable)
    }

    pub fn run(&self) -> Result<ToolRun> {
        let has_work = self.failures.is_empty() || !self.job.files().is_empty();
        let outcome = if has_work { self.tool.run(&self.job) } else { Ok(ToolRun::default()) };
        let mut run = full_disk::explain(outcome, self.job.name)?;
        run.tool = self.job.name.to_owned();
        run.units = run.units.saturating_sub(self.context) + self.failures.len();
        run.cached_units = run.cached_units.filter(|_| self.context == 0);
        run.failures.extend(self.failures.iter().cloned());
        if !self.is_built_in() {
            tidy(&mut run);
        }
        if self.job.settings.group == Group::Static {
            drop_repeats(&mut run);
        }
        Ok(run)
    }
}

/// Sets an external tool's name on its findings, and applies our suppression comments to them.
fn tidy(run: &mut ToolRun) {
    for finding in &mut run.findings {
        finding.diagnostic.tool.clone_from(&run.tool);
    }
    let suppressions = Suppressions::default();
    run.findings.retain(|finding| {
        let found = &finding.diagnostic;
        !suppressions.covers(&found.rule_id, &found.location)
    });
}

/// Drops repeated findings. A header may be reported for each unit, and through different links.
fn drop_repeats(run: &mut ToolRun) {
    let mut seen = HashSet::new();
    run.findings.retain(|finding| {
        let Diagnostic { location: at, rule_id, message, .. } = &finding.diagnostic;
        seen.insert((path::real(&at.file), at.line, at.column, rule_id.clone(), message.clone()))
    });
}
