//! Lays a leak report out as the original CoreTrace does. The lines that have the prefix are parsed by other tools.

use std::collections::BTreeSet;

use coretrace_abi::journal::{Event, Problem};
use coretrace_abi::kind::Kind;

use super::tally::{Group, Leak, Tally};
use crate::base::log::{self, Colour, Level, Style};
use crate::diagnosis::journal;
use crate::diagnosis::symbols::{Symbolizer, listing, with_symbolizer};
use crate::memory::heap::Reachability;

const KINDS: [(Reachability, &str); 3] = [
    (Reachability::Lost, "lost"),
    (Reachability::IndirectlyLost, "indirectly lost"),
    (Reachability::Reachable, "reachable"),
];

/// Tells `coretrace run`, and prints nothing.
pub fn record(tally: &Tally) {
    if !tally.groups.is_empty() {
        with_symbolizer(|symbolizer| journal::pending(|| note_in_journal(tally, symbolizer)));
    }
}

fn note_in_journal(tally: &Tally, symbolizer: &mut Symbolizer) {
    for Leak { reachability, backtrace, .. } in tally.groups.iter().map(|group| group.largest) {
        let is_lost = reachability != Reachability::Reachable;
        let problem = if is_lost { Problem::Error(Kind::Leak) } else { Problem::Reachable };
        journal::note_finding(|| Event {
            allocation: journal::frames(&symbolizer.stored(backtrace)),
            ..Event::of(problem)
        });
    }
}

pub fn print(tally: &Tally) {
    if !tally.groups.is_empty() {
        let level = if tally.lost_count() > 0 { Level::Error } else { Level::Warning };
        with_symbolizer(|symbolizer| log::write(level, |style| render(tally, symbolizer, style)));
    }
}

fn render(tally: &Tally, symbolizer: &mut Symbolizer, style: Style) -> String {
    let prefix = log::prefix(Level::Warning, style);
    let mut backtraces_shown = BTreeSet::new();
    let mut entry = |fields: String, Leak { reachability, backtrace, .. }| {
        let symbolized = symbolizer.stored(backtrace);
        let kind = KINDS.iter().find(|kind| kind.0 == reachability).map_or("", |kind| kind.1);
        let head = format!("{prefix}ct: leak {fields} alloc_site={} ({kind})", symbolized.site());
        let frames = (reachability != Reachability::Reachable
            && backtraces_shown.insert(backtrace))
        .then(|| listing::recorded_frames(&symbolized, style));
        [head].into_iter().chain(frames.unwrap_or_default())
    };

    let total = tally.total(|_| true).0;
    let title = format!("ct: leaks detected count={total}");
    let mut lines =
        vec![style.paint(if tally.lost_count() > 0 { Colour::Red } else { Colour::Bold }, title)];
    for &leak in &tally.listed {
        lines.extend(entry(format!("ptr={:#x} size={}", leak.start, leak.size.0), leak));
    }
    if tally.listed.len() < total {
        lines.push(format!("{prefix}ct: leak list truncated; the rest by allocation stack:"));
        let (shown, left_out) = tally.groups.split_at(tally.listed.len());
        for &Group { largest, count, bytes, .. } in shown.iter().filter(|group| group.count > 1) {
            let (count, bytes) = (count - 1, bytes - largest.size.0);
            lines.extend(entry(format!("group count={count} bytes={bytes}"), largest));
        }
        if !left_out.is_empty() {
            lines.push(format!(
                "{prefix}ct: not shown: {} from {}; `coretrace run` reports them all",
                counted(left_out.iter().map(|group| group.count).sum(), "block"),
                counted(left_out.len(), "other stack"),
            ));
        }
    }
    lines.push(format!("{prefix}ct: {}", summary(tally)));
    lines.join("\n") + "\n"
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn summary(tally: &Tally) -> String {
    let part = |&(reachability, name): &(Reachability, &str)| {
        let (count, bytes) = tally.total(|other| other == reachability);
        (count > 0)
            .then(|| format!("{} {name} in {}", counted(bytes, "byte"), counted(count, "block")))
    };
    if tally.lost_count() == 0 {
        return "nothing is lost; to hide reachable blocks, run with CT_LEAKS=lost or build with --ct-leaks=lost".to_owned();
    }
    KINDS.iter().filter_map(part).collect::<Vec<_>>().join(", ")
}
