//! From a run's URIs and regions to files and columns on this machine.

use std::ffi::OsStr;
use std::iter;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use coretrace_abi::paths::lexically_normal;
use percent_encoding::percent_decode_str;

use super::shapes::{self, ArtifactLocation, Run};
use crate::source::Sources;
use crate::{Location, Related};

pub struct PlaceReader<'a> {
    pub run: &'a Run,
    /// Stands for the folder in which the log's author had the project.
    pub folder: &'a Path,
    pub sources: &'a mut Sources,
}

impl PlaceReader<'_> {
    pub fn location(&mut self, given: &shapes::Location) -> Option<Location> {
        let shapes::PhysicalLocation { artifact_location, region } = &given.physical_location;
        Some(self.in_bytes(self.file(artifact_location)?, region.start_line, region.start_column))
    }

    pub fn related(&mut self, given: &shapes::Location) -> Option<Related> {
        Some(Related {
            location: self.location(given)?,
            message: given.message.as_ref().map(|it| it.text.clone()).unwrap_or_default(),
        })
    }

    /// `column` counts what the run says that its columns do.
    pub fn in_bytes(&mut self, file: PathBuf, line: u32, column: u32) -> Location {
        let width = match self.run.column_kind.as_str() {
            "utf16CodeUnits" => char::len_utf16,
            "unicodeCodePoints" => |_| 1,
            _ => char::len_utf8,
        };
        let column = self.sources.get(&file).byte_column(line, column, width).unwrap_or(column);
        Location { file, line, column }
    }

    pub fn file(&self, given: &ArtifactLocation) -> Option<PathBuf> {
        let listed = || Some(&shapes::at(&self.run.artifacts, given.index)?.location);
        let given = if given.uri.is_some() { given } else { listed()? };
        let (below_root, root) = self.split(given);
        let here = lexically_normal(&self.folder.join(&below_root));
        // The root may be another machine's, so it counts only as a part of this project.
        let there = root.map(|root| lexically_normal(&root.join(&below_root)));
        Some(
            there
                .filter(|it| !here.exists() && it.starts_with(self.folder) && it.exists())
                .unwrap_or(here),
        )
    }

    /// The path, and the absolute folder that the log says it starts at.
    fn split(&self, given: &ArtifactLocation) -> (PathBuf, Option<PathBuf>) {
        let bases = &self.run.original_uri_base_ids;
        let base_of = |it: &&ArtifactLocation| bases.get(it.uri_base_id.as_ref()?);
        let mut path = path_of(given);
        // Bases can have bases, and a bad log can make a circle of them.
        for base in iter::successors(base_of(&given), base_of).take(bases.len()).map(path_of) {
            if base.is_absolute() {
                return (path, Some(base));
            }
            path = base.join(path);
        }
        (path, None)
    }
}

fn path_of(location: &ArtifactLocation) -> PathBuf {
    let uri = location.uri.as_deref().unwrap_or_default();
    let schemes = ["file://localhost", "file://", "file:"];
    let path = schemes.iter().find_map(|scheme| uri.strip_prefix(scheme)).unwrap_or(uri);
    OsStr::from_bytes(&Vec::from_iter(percent_decode_str(path))).into()
}
