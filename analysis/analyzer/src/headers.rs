//! Which headers findings are reported in.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::globs::{Globs, Matcher};

/// Where CMake puts the projects that it fetches.
pub const FETCHED: &str = "_deps";

/// Where packages install headers. Their flags often name them with `-I`, as if they were ours.
const INSTALLED: [&str; 5] = ["/usr/include", "/usr/lib", "/usr/local", "/opt", "/nix/store"];

#[derive(Clone, Default)]
pub struct Headers {
    /// These count, whoever owns them.
    pub filter: Globs,
    /// `None` if only the filter counts.
    pub own: Option<OwnHeaders>,
}

/// Tells the project's headers from those of its dependencies.
#[derive(Clone)]
pub struct OwnHeaders {
    /// The folder that the user takes for the project's root.
    pub base: PathBuf,
    pub exclude: Globs,
    pub includes_fetched: bool,
}

impl Headers {
    /// Adds these very files to the filter.
    pub fn with(mut self, files: &[PathBuf]) -> Headers {
        let literal = |file: &PathBuf| globset::escape(&file.to_string_lossy());
        self.filter.patterns.extend(files.iter().map(literal));
        self
    }

    /// Fails for a pattern that is no glob.
    pub fn check(&self) -> Result<()> {
        self.filter.compile().map(drop)
    }
}

impl OwnHeaders {
    /// Returns the files in `read` that belong to the project of `sources`. No system header may be
    /// in `read`.
    pub(crate) fn among<'a>(
        &self,
        read: impl Iterator<Item = &'a PathBuf>,
        sources: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<Vec<PathBuf>> {
        let mut folders: Vec<_> = sources.filter_map(|source| source.parent()).collect();
        folders.dedup();
        let (homes, excluded) = (Home::of_each(&folders), self.exclude.compile()?);
        Ok(read.filter(|header| self.owns(header, &homes, &excluded)).cloned().collect())
    }

    fn owns(&self, header: &Path, homes: &[Home], excluded: &Matcher) -> bool {
        let below_base = header.strip_prefix(&self.base).ok();
        let is_fetched = below_base.unwrap_or(header).iter().any(|name| name == FETCHED);
        let is_near = below_base.is_some() && self.base.parent().is_some();
        (self.includes_fetched || !is_fetched)
            && !excluded.matches(header)
            && (is_near || homes.iter().any(|home| home.holds(header)))
    }
}

/// Where the headers of a source's project can be.
#[derive(PartialEq)]
enum Home<'a> {
    WorkTree(&'a Path),
    /// Nothing marks the project's edge, so it may be anywhere but among installed packages. A
    /// project that is itself in one of [`INSTALLED`] has that one here.
    Unbounded(Option<&'static str>),
}

impl<'a> Home<'a> {
    fn of_each(folders: &[&'a Path]) -> Vec<Home<'a>> {
        let mut homes = Vec::new();
        for folder in folders {
            // A submodule belongs to the tree around it.
            let tree = folder.ancestors().filter(|above| above.join(".git").exists()).last();
            let home = tree.map_or_else(|| Home::Unbounded(installation(folder)), Home::WorkTree);
            if !homes.contains(&home) {
                homes.push(home);
            }
        }
        homes
    }

    fn holds(&self, header: &Path) -> bool {
        match *self {
            // The build may reach the tree through a link.
            Home::WorkTree(tree) => {
                header.starts_with(tree)
                    || matches!((header.canonicalize(), tree.canonicalize()),
                        (Ok(header), Ok(tree)) if header.starts_with(&tree))
            }
            Home::Unbounded(own) => installation(header).is_none_or(|found| Some(found) == own),
        }
    }
}

fn installation(path: &Path) -> Option<&'static str> {
    INSTALLED.into_iter().find(|folder| path.starts_with(folder))
}

#[test]
fn without_a_work_tree_only_installed_headers_are_foreign() -> Result<()> {
    let own = OwnHeaders { base: "/".into(), exclude: Globs::default(), includes_fetched: false };
    let read = ["/nowhere/include/a.h", "/opt/app/a.h", "/usr/include/glib/a.h"].map(PathBuf::from);
    for (source, expected) in [("/nowhere/src/a.c", &read[..1]), ("/opt/app/a.c", &read[..2])] {
        assert_eq!(own.among(read.iter(), [source.into()].iter())?, expected);
    }
    Ok(())
}
