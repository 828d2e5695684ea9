//! What a page's prose points at must exist: other pages, figures, files of the tree, and flags.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use coretrace_abi::layout::{INCLUDE_DIR, MODEL_DIR};
use coretrace_e2e::folders::workspace;
use coretrace_e2e::project::Project;
use coretrace_e2e::run;
use coretrace_e2e::toolchain::Toolchain;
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
    let table = &Page::named(pages, "docs/reference/limits.md")?.markdown;
    let cells = |start: &str| {
        let row = table.lines().find(|row| row.starts_with(start)).context("no table of means")?;
        anyhow::Ok(Vec::from_iter(row.split('|').map(str::trim)))
    };
    // Time comes before memory, and CoreTrace before AddressSanitizer, in the table as in the README.
    let columns = cells("| Workload")?.into_iter().zip(cells("| Geometric mean")?);
    let headline = columns.filter(|(title, _)| ["CoreTrace", "AddressSanitizer"].contains(title));
    let means = Vec::from_iter(headline.map(|(_, mean)| mean));
    let mut sections = Page::named(pages, "README.md")?.markdown.split("\n## ");
    let cost = sections.find(|section| section.starts_with("Cost")).context("no costs")?;
    let quoted = Vec::from_iter(Regex::new(r"\d+\.\d+")?.find_iter(cost).map(|it| it.as_str()));
    ensure!(means.len() == 4 && quoted == means, "the README has {quoted:?} for {means:?}");
    Ok(())
}

/// These start like paths, but name nothing in the sources or in a prefix.
const NOT_OUR_FILES: [&str; 5] =
    ["application/json", "coretrace/flags", "coretrace/v", "coretraceBaseline/v", "target/"];

/// Every relative path must lead to a file from the workspace, the page's folder or an installed folder.
/// One with a word in capitals is a pattern.
pub fn named_files_exist(pages: &[Page]) -> Result<()> {
    let path = Regex::new(r"^[\w.-]+/[\w./-]*$")?;
    let placeholder = Regex::new(r"\b(DIR|NAME|PREFIX|VERSION|N)\b")?;
    let prefix = Toolchain::newest().prefix;
    let installed = ["", INCLUDE_DIR, MODEL_DIR].map(|folder| prefix.join(folder));
    let mut problems = Vec::new();
    for page in pages {
        let own = [workspace().to_owned(), workspace().join(&page.path).with_file_name("")];
        let is_missing = |code: &&String| {
            path.is_match(code)
                && !placeholder.is_match(code)
                && !NOT_OUR_FILES.iter().any(|start| code.starts_with(start))
                && !own.iter().chain(&installed).any(|root| root.join(code).exists())
        };
        let missing = page.inline_code.iter().filter(is_missing);
        problems.extend(missing.map(|code| format!("{}: there is no {code}", page.path)));
    }
    ensure_none(problems)
}

/// No help shows this flag. The architecture page has a command that runs with it instead.
const HIDDEN_FLAG: &str = "--ct-backend=ir";

/// Checks the commands that a sentence or a table only mentions, which cannot be run as they stand.
pub fn named_flags_exist(pages: &[Page]) -> Result<()> {
    let project = Project::newest()?;
    let command = Regex::new(r"^((?:coretrace|cpp-sentinel) [a-z-]+|ctrace)(?: |$)")?;
    let any_flag = Regex::new(r"--[\w-]+")?;
    let mut problems = Vec::new();
    for page in pages {
        for code in page.inline_code.iter().filter(|code| *code != HIDDEN_FLAG) {
            let (program, arguments) = match command.captures(code) {
                Some(parts) => code.split_at(parts[1].len()),
                None if code.starts_with("--ct-") => ("coretrace-cc", &**code),
                None => continue,
            };
            let help = run::outcome(&mut project.shell(&format!("{program} --help")))?;
            let words = arguments.split_whitespace().take_while(|word| *word != "--");
            let mut flags = words.filter(|word| word.starts_with("--"));
            let is_known = |flag: &str| {
                let name = flag.split('=').next().unwrap_or(flag);
                let mut shown = any_flag.find_iter(&help.stdout).map(|it| it.as_str());
                match name.strip_suffix('*') {
                    Some(start) => shown.any(|shown| shown.starts_with(start)),
                    None => shown.any(|shown| shown == name),
                }
            };
            if help.status != 0 || !flags.all(is_known) {
                problems.push(format!("{}: no help shows `{code}`", page.path));
            }
        }
    }
    ensure_none(problems)
}
