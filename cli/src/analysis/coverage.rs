//! Which headers a run over part of a project can vouch for. A finding in a header may need a unit
//! that was left out, so its absence does not show that it is fixed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use coretrace_analyzer::input::{self, path};
use coretrace_findings::ToolRun;

use super::{Sources, includers};
use crate::config::Config;

/// Uncovers the headers that a unit outside the selection may include.
pub fn limit_to_selection(runs: &mut [ToolRun], sources: &Sources, config: &Config) {
    if sources.may_lack_units {
        uncover(runs, sources, |header| !sources.headers.iter().any(|named| named == header));
    }
    if sources.filtered_out.is_empty() {
        return;
    }
    // Asking clang costs a pass over the other units, which only an update is worth.
    let is_update = config.baseline.as_ref().is_some_and(|baseline| baseline.update);
    let shared = is_update.then(|| shared_headers(runs, sources, config)).flatten();
    uncover(runs, sources, |header| {
        shared.as_ref().is_none_or(|it| it.contains(&path::real(header)))
    });
}

/// Uncovers the headers, which other shards may include, and returns them for each tool.
pub fn limit_to_shard(runs: &mut [ToolRun], sources: &Sources) -> Vec<(String, Vec<PathBuf>)> {
    uncover(runs, sources, |_| sources.has_other_shards)
}

/// The covered files that a filtered unit reads, free of links. `None` if clang cannot tell.
fn shared_headers(
    runs: &[ToolRun],
    sources: &Sources,
    config: &Config,
) -> Option<BTreeSet<PathBuf>> {
    let covered = runs.iter().flat_map(|run| &run.covered_files);
    let headers = covered.filter(|file| !input::is_source(file)).map(|file| path::real(file));
    let found = includers::find(&headers.collect(), &sources.filtered_out, config).ok()?;
    Some(found.spellings.iter().map(|header| path::real(header)).collect())
}

fn uncover(
    runs: &mut [ToolRun],
    sources: &Sources,
    may_be_shared: impl Fn(&Path) -> bool,
) -> Vec<(String, Vec<PathBuf>)> {
    let inputs = BTreeSet::from_iter(sources.files());
    let goes = |file: &PathBuf| {
        !input::is_source(file) && !inputs.contains(file.as_path()) && may_be_shared(file)
    };
    let take = |run: &mut ToolRun| {
        let taken = Vec::from_iter(run.covered_files.iter().filter(|file| goes(file)).cloned());
        run.covered_files.retain(|file| taken.binary_search(file).is_err());
        (run.tool.clone(), taken)
    };
    runs.iter_mut().map(take).collect()
}
