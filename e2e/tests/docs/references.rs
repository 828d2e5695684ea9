//! What a page's prose points at must exist: other pages, figures, files of the tree, and flags.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use coretrace_abi::layout::INCLUDE_DIR;
use coretrace_e2e::project::Project;
use coretrace_e2e::run;
use coretrace_e2e::toolchain::{Toolchain, workspace};
use regex_lite::Regex;

use crate::ensure_none;
use crate::page::Page;

pub fn links_resolve(pages: &[Page]) -> Result<()> {
    let real = |path: &Path| workspace().join(path).canonicalize().ok();
    let resolves = |page: &Page, target: &str| {
        let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
        let own = Path::new(&page.path);
        let path = if file.is_empty() { real(own) } else { real(&own.with_file_name(file)) };
        let has_anchor = |other: &Page| {
            other.anchors.iter().any(|it| it == anchor) && real(other.path.as_ref()) == path
        };
        path.is_some() && (anchor.is_empty() || pages.iter().any(has_anchor))
    };
    ensure_none(pages.iter().flat_map(|page| {
        let relative = page.links.iter().map(|link| &link.target).filter(|it| !it.contains("://"));
        let broken = relative.filter(|target| !resolves(page, target));
        broken.map(|target| format!("{}: the link to {target} leads nowhere", page.path))
    }))
}

pub fn readme_lists_every_page(pages: &[Page]) -> Result<()> {
    let links = &Page::named(pages, "README.md")?.links;
    let is_listed = |path: &str| links.iter().any(|link| link.is_in_table && link.target == path);
    let paths = pages.iter().map(|page| &page.path).filter(|path| path.starts_with("docs/"));
    ensure_none(paths.filter(|path| !is_listed(path)).map(|path| format!("no row for {path}")))
}

/// The headline figures are the only ones that stand in two places.
pub fn readme_quotes_the_means(pages: &[Page]) -> Result<()> {
    let mut rows = Page::named(pages, "docs/performance.md")?.markdown.lines();
    let means = rows.find(|row| row.starts_with("| Geometric mean")).context("no means")?;
    let mut sections = Page::named(pages, "README.md")?.markdown.split("\n## ");
    let cost = sections.find(|section| section.starts_with("Cost")).context("no costs")?;
    let figure = Regex::new(r"\d+\.\d+")?;
    let quoted = Vec::from_iter(figure.find_iter(cost).map(|it| it.as_str()));
    let is_measured = |figure: &&str| means.contains(&format!(" {figure} "));
    ensure!(!quoted.is_empty() && quoted.iter().all(is_measured), "{quoted:?} against {means}");
    Ok(())
}

/// A path is one of ours if it starts with a folder of the workspace. It may also name a header.
pub fn named_files_exist(pages: &[Page]) -> Result<()> {
    let path = Regex::new(r"^([\w-]+)/[\w./-]*$")?;
    let headers = Toolchain::newest().prefix.join(INCLUDE_DIR);
    let is_missing = |code: &&String| {
        let is_source = |folder: &str| folder != "target" && workspace().join(folder).is_dir();
        path.captures(code).is_some_and(|parts| is_source(&parts[1]))
            && ![workspace(), &headers].iter().any(|root| root.join(code).exists())
    };
    ensure_none(pages.iter().flat_map(|page| {
        let missing = page.inline_code.iter().filter(is_missing);
        missing.map(|code| format!("{}: there is no {code}", page.path))
    }))
}

/// For the commands that a sentence or a table only mentions, which cannot be run as they stand.
pub fn named_flags_exist(pages: &[Page]) -> Result<()> {
    let project = Project::newest()?;
    let command = Regex::new(r"^((?:coretrace|cpp-sentinel) [a-z-]+|ctrace)(?: |$)")?;
    let mut problems = Vec::new();
    for page in pages {
        for code in &page.inline_code {
            let (program, arguments) = match command.captures(code) {
                Some(parts) => code.split_at(parts[1].len()),
                None if code.starts_with("--ct-") => ("coretrace-cc", &**code),
                None => continue,
            };
            let help = run::outcome(&mut project.shell(&format!("{program} --help")))?;
            let words = arguments.split_whitespace().take_while(|word| *word != "--");
            let mut flags = words.filter(|word| word.starts_with("--"));
            let is_known =
                |flag: &str| help.stdout.contains(flag.split(['=', '*']).next().unwrap());
            if help.status != 0 || !flags.all(is_known) {
                problems.push(format!("{}: no help shows `{code}`", page.path));
            }
        }
    }
    ensure_none(problems)
}
