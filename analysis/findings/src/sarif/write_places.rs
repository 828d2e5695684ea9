//! From files, columns and backtraces on this machine to a log's locations.

use std::collections::HashMap;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::BASE_ID;
use super::code_scanning::MAX_FLOW_STEPS_PER_RESULT;
use super::shapes::{self, ArtifactLocation, Message};
use crate::source::Sources;
use crate::{Finding, Folders, Frame, Location, Stack};

const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct PlaceWriter<'a> {
    pub folders: &'a Folders,
    pub sources: Sources,
}

impl PlaceWriter<'_> {
    pub fn location(
        &mut self,
        place: Option<&Location>,
        function: Option<&str>,
    ) -> shapes::Location {
        let logical = |name: &str| shapes::LogicalLocation {
            fully_qualified_name: Some(name.into()),
            kind: "function".into(),
            ..Default::default()
        };
        shapes::Location {
            physical_location: place.map(|it| self.physical_location(it)).unwrap_or_default(),
            logical_locations: Vec::from_iter(function.map(logical)),
            ..Default::default()
        }
    }

    /// Makes a location with all that a baseline needs of it, for a merge that has no sources.
    pub fn baseline_place(
        &mut self,
        finding: &Finding,
        place: &Location,
        function: Option<&str>,
    ) -> shapes::BaselinePlace {
        shapes::BaselinePlace {
            location: self.location(place.is_known().then_some(place), function),
            context: Some(finding.context_at(place, &mut self.sources)),
            ..Default::default()
        }
    }

    pub fn stack(&mut self, stack: &Stack) -> shapes::Stack {
        let frame = |frame: &Frame| {
            let function = (!frame.function.is_empty()).then_some(frame.function.as_str());
            shapes::Frame { location: self.location(frame.location.as_ref(), function) }
        };
        shapes::Stack {
            message: Message::plain(&stack.label),
            frames: stack.frames.iter().map(frame).collect(),
        }
    }

    /// Repeats the stacks as further flows, since code scanning shows only those. A flow runs from
    /// the outermost call inwards, and each of its steps needs a line.
    pub fn add_flows(&mut self, stacks: &[&Stack], flows: &mut Vec<shapes::CodeFlow>) {
        let has_line = |frame: &&Frame| frame.location.as_ref().is_some_and(|it| it.line > 0);
        let threads = flows.iter().flat_map(|flow| &flow.thread_flows);
        let used: usize = threads.map(|thread| thread.locations.len()).sum();
        let mut steps_left = MAX_FLOW_STEPS_PER_RESULT - used;
        for stack in stacks {
            let frames = Vec::from_iter(stack.frames.iter().filter(has_line).take(steps_left));
            if frames.is_empty() {
                continue;
            }
            steps_left -= frames.len();
            let steps = frames.iter().rev().enumerate().map(|(depth, frame)| {
                let mut location = self.location(frame.location.as_ref(), None);
                location.message = Some(Message::plain(if depth + 1 == frames.len() {
                    format!("{}: {}", stack.label, frame.function)
                } else {
                    format!("call in {}", frame.function)
                }));
                shapes::FlowStep { location, nesting_level: depth, ..Default::default() }
            });
            flows.push(shapes::CodeFlow {
                message: Message::plain(&stack.label),
                thread_flows: vec![shapes::ThreadFlow { locations: steps.collect() }],
            });
        }
    }

    pub fn artifact(&self, file: &Path) -> ArtifactLocation {
        let path = self.folders.in_project(file);
        let path = if path.as_os_str().is_empty() { ".".into() } else { path };
        let uri_base_id = path.is_relative().then(|| BASE_ID.into());
        ArtifactLocation { uri: Some(uri(&path)), uri_base_id, index: None }
    }

    /// Says where the relative URIs of [`Self::artifact`] start.
    pub fn bases(&self) -> HashMap<String, ArtifactLocation> {
        // A base's URI must end with a slash.
        let uri = Some(uri(&self.folders.base.join("")));
        HashMap::from([(BASE_ID.into(), ArtifactLocation { uri, ..Default::default() })])
    }

    fn physical_location(&mut self, location: &Location) -> shapes::PhysicalLocation {
        let mut region = shapes::Region { start_line: location.line, start_column: 0 };
        if location.line > 0 && location.column > 0 {
            region.start_column = self.column(location);
        }
        shapes::PhysicalLocation { artifact_location: self.artifact(&location.file), region }
    }

    /// Counts the column in UTF-16 code units. Without the line's text, bytes are the best guess.
    pub fn column(&mut self, location: &Location) -> u32 {
        let line = self.sources.get(&location.file).split_at(location);
        line.map_or(location.column, |(before, _)| before.encode_utf16().count() as u32 + 1)
    }
}

fn uri(path: &Path) -> String {
    let scheme = if path.is_absolute() { "file://" } else { "" };
    format!("{scheme}{}", percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED_IN_PATHS))
}
