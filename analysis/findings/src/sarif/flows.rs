//! A finding's path as a code flow, in both directions.

use super::code_scanning::MAX_FLOW_STEPS_PER_RESULT;
use super::read_places::PlaceReader;
use super::shapes::{self, Message};
use super::write_places::PlaceWriter;
use crate::{Diagnostic, Related};

/// Makes the flow that follows `path` to `end`, the finding itself. Each step needs a line.
pub fn write(path: &[Related], end: Related, places: &mut PlaceWriter) -> Option<shapes::CodeFlow> {
    let steps = within_limit(path.iter().filter(|step| step.location.line > 0).collect());
    if steps.is_empty() {
        return None;
    }
    let locations = steps.into_iter().chain([&end]).map(|step| {
        let mut location = places.location(Some(&step.location), None);
        location.message = Some(Message::plain(&step.message));
        shapes::FlowStep { location, ..Default::default() }
    });
    Some(shapes::CodeFlow {
        message: Message::plain("path"),
        thread_flows: vec![shapes::ThreadFlow { locations: locations.collect() }],
    })
}

/// Reads the path of `found` from the result's first flow. Any others are alternatives to it.
pub fn read(
    result: &shapes::Outcome,
    found: &Diagnostic,
    places: &mut PlaceReader,
) -> Vec<Related> {
    let run = places.run;
    let is_ours = run.properties.coretrace.is_some();
    // Our other flows only repeat the stacks.
    let flow =
        result.code_flows.first().filter(|_| !is_ours || result.properties.coretrace.has_path);
    let threads = flow.into_iter().flat_map(|flow| &flow.thread_flows);
    let mut steps = Vec::from_iter(threads.flat_map(|thread| &thread.locations));
    if steps.iter().all(|step| step.execution_order.is_some_and(|order| order >= 0)) {
        steps.sort_by_key(|step| step.execution_order);
    }
    let related = |step: &shapes::FlowStep| {
        let shared = shapes::at(&run.thread_flow_locations, step.index);
        let mut given = [step].into_iter().chain(shared);
        given.find_map(|step| places.related(&step.location)).filter(|it| it.location.line > 0)
    };
    let mut path = Vec::from_iter(steps.into_iter().filter_map(related));
    let is_finding = |last: &mut Related| {
        last.location == found.location
            && (last.message.is_empty() || last.message == found.message)
    };
    path.pop_if(|last| is_ours || is_finding(last));
    within_limit(path)
}

/// Keeps the last steps, and leaves room for the finding's own.
fn within_limit<T>(mut steps: Vec<T>) -> Vec<T> {
    steps.split_off(steps.len().saturating_sub(MAX_FLOW_STEPS_PER_RESULT - 1))
}
