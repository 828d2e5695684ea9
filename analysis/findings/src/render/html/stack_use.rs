//! The deepest paths of calls, each frame with its share of the path.

use maud::{Markup, html};

use crate::render::lines;
use crate::{DeepPath, Folders, Report, printable};

pub fn section(report: &Report) -> Markup {
    let uses = report.runs.iter().filter_map(|run| run.stack_use.as_ref());
    html! {
        @for stack in uses.filter(|it| !it.paths.is_empty()) {
            section #stack-use {
                h2 { "Deepest stack paths " span { "The limit is " (stack.limit) " bytes." } }
                @for (index, path) in stack.paths.iter().enumerate() {
                    details .error[path.bytes > stack.limit] open[index == 0] {
                        summary { code { (printable(&path.steps[0].function)) } " " (path.figure()) }
                        (frames(path, &report.folders))
                    }
                }
            }
        }
    }
}

fn frames(path: &DeepPath, folders: &Folders) -> Markup {
    html! {
        table {
            @for step in &path.steps {
                tr {
                    td { (step.bytes) }
                    td { meter max=(path.bytes) value=(step.bytes) {} }
                    td { (printable(&step.function)) }
                    td { @if let Some(at) = &step.location { (printable(&lines::place(at, folders))) } }
                }
            }
        }
    }
}
