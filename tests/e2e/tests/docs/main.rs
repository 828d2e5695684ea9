//! Holds the manual to the product. A new code block in a page needs a row in `plan.rs`.

mod commands;
mod imports;
mod page;
mod plan;
mod references;

use anyhow::Result;
use libtest_mimic::{Arguments, Trial};

use page::Page;

type Check = fn(&[Page]) -> Result<()>;

const CHECKS: [(&str, Check); 7] = [
    ("links_and_anchors_resolve", references::links_resolve),
    ("the_readme_lists_every_page", references::readme_lists_every_page),
    ("the_readme_quotes_the_measured_means", references::readme_quotes_the_means),
    ("named_files_exist", references::named_files_exist),
    ("named_subcommands_and_flags_exist", references::named_flags_exist),
    ("the_crates_import_what_the_diagram_says", imports::follow_the_diagram),
    ("the_plan_has_no_stale_row", commands::plan_has_no_stale_row),
];

fn main() -> Result<()> {
    let pages: &[Page] = Page::all()?.leak();
    let mut trials =
        Vec::from(CHECKS.map(|(name, check)| trial(name.into(), move || check(pages))));
    for page in pages.iter().filter(|page| !page.blocks.is_empty()) {
        trials.push(trial(format!("commands/{}", page.path), || commands::follow(page)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn trial(name: String, test: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || test().map_err(|error| format!("{error:#}").into()))
}

/// Lists every problem, so that one run shows all that a change has broken.
fn ensure_none(problems: impl IntoIterator<Item = String>) -> Result<()> {
    let problems = Vec::from_iter(problems);
    anyhow::ensure!(problems.is_empty(), "{}", problems.join("\n"));
    Ok(())
}
