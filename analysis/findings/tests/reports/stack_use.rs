//! The deepest paths in the page.

use coretrace_findings::render::Format;
use coretrace_findings::{DeepPath, Listing, PathStep, StackUse};

use crate::project::{Project, full_report, text};

#[test]
fn the_page_has_each_frame_as_text_and_marks_a_lower_bound() {
    let project = Project::new();
    let mut report = full_report(&project);
    assert!(!text(&report, Format::Html).contains("Deepest stack paths"));

    let step = |name: &str, bytes| PathStep { function: name.into(), location: None, bytes };
    let steps = vec![step("main", 16), step("fill<b>", 104)];
    let paths = vec![DeepPath { bytes: 120, gaps: vec!["recursion"], steps }];
    report.runs[0].stack_use = Some(StackUse { limit: 100, paths, listing: Listing::Omitted });
    let page = text(&report, Format::Html);
    for part in ["<code>main</code> 120 bytes or more (recursion)", "<td>104</td>", "fill&lt;b&gt;"]
    {
        assert!(page.contains(part), "{part}");
    }
}
