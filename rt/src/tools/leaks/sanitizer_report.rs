//! Lays a leak report out as LeakSanitizer does, for the tools that parse its reports.

use std::fmt::Write;

use super::tally::{Group, Leak, Tally};
use crate::base::log::{self, Colour, Style, printable};
use crate::base::settings;
use crate::diagnosis::report::write_summary;
use crate::diagnosis::symbols::{Symbolizer, sanitizer_listing, with_symbolizer};
use crate::memory::heap::Reachability;

pub fn print(tally: &Tally) {
    let has_table = settings::get().prints_suppressions && !tally.suppressed.is_empty();
    if tally.groups.is_empty() && !has_table {
        return;
    }
    log::write_report(|style| {
        let groups = with_symbolizer(|symbolizer| groups(tally, symbolizer, style));
        let table = if has_table { suppressions_used(tally) } else { String::new() };
        head(tally, style) + &groups.unwrap_or_default() + &table
    });
    if let (count @ 1.., bytes) = tally.total(|it| it != Reachability::Reachable) {
        write_summary(&format!("{bytes} byte(s) leaked in {count} allocation(s)."));
    }
}

fn head(tally: &Tally, style: Style) -> String {
    if tally.lost_count() == 0 {
        return String::new();
    }
    let title = format!("{}ERROR: LeakSanitizer: detected memory leaks", log::process_prefix());
    format!(
        "\n{}\n{}\nCoreTrace made this report. The program can no longer reach these blocks.\n\n",
        "=".repeat(65),
        style.paint(Colour::Red, title)
    )
}

fn groups(tally: &Tally, symbolizer: &mut Symbolizer, style: Style) -> String {
    let most = settings::get().most_leaks;
    let is_cut = (1..tally.groups.len()).contains(&most);
    let shown = if is_cut { &tally.groups[..most] } else { &tally.groups };
    let text = String::from_iter(shown.iter().map(|it| group(it, symbolizer, style)));
    if is_cut {
        let rest = tally.groups.len() - most;
        format!("The {most} top leak(s):\n{text}Omitting {rest} more leak(s).\n")
    } else {
        text
    }
}

fn group(group: &Group, symbolizer: &mut Symbolizer, style: Style) -> String {
    let Group { largest: Leak { reachability, backtrace, .. }, family, count, bytes, .. } = *group;
    let kind = match reachability {
        Reachability::Lost => "Direct leak",
        Reachability::IndirectlyLost => "Indirect leak",
        _ => "Reachable memory",
    };
    let title = format!("{kind} of {bytes} byte(s) in {count} object(s) allocated from:");
    let frames = symbolizer.symbolize_if_wanted(backtrace.frames(), Some(backtrace));
    let mut text = style.paint(Colour::Cyan, title) + "\n";
    text += &sanitizer_listing::stack(&frames, Some(family.allocator(backtrace)));
    if !group.blocks.is_empty() {
        text += "Objects leaked above:\n";
        for (start, size) in &group.blocks {
            _ = writeln!(text, "{start:#x} ({size} bytes)");
        }
        text += "\n";
    }
    text
}

fn suppressions_used(tally: &Tally) -> String {
    let rule = "-".repeat(53);
    let mut text = format!("{rule}\nSuppressions used:\n  count      bytes template\n");
    for (template, (count, bytes)) in &tally.suppressed {
        _ = writeln!(text, "{count:7} {bytes:10} {}", printable(template));
    }
    format!("{text}{rule}\n\n")
}
