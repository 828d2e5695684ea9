//! Lays a report out. The lines before the first blank one are parsed by other tools.

use coretrace_abi::symbols::Direction;

use super::contents::Report;
use super::{excerpt, explanation};
use crate::base::log::{Colour, Style, printable};
use crate::diagnosis::finding::Action;
use crate::diagnosis::symbols::Backtrace;
use crate::diagnosis::symbols::listing::{frames, recorded_frames};
use crate::memory::object::{Object, Storage};
use crate::sys::fault::Touch;

pub fn render(report: &Report, style: Style) -> String {
    let mut lines = head(report, style);
    lines.push(String::new());
    lines.push(format!("  {}", style.paint(Colour::Bold, explanation::sentence(report.finding))));
    lines.extend(source_line(&report.access, style));
    let mut add_backtrace =
        |title: &str, backtrace: &Backtrace, list: fn(&Backtrace, Style) -> Vec<String>| {
            if !backtrace.0.is_empty() {
                lines.push(format!("\n  {}", style.paint(Colour::Bold, format_args!("{title}:"))));
                lines.extend(list(backtrace, style));
            }
        };
    add_backtrace("At", &report.access, frames);
    add_backtrace("Allocated at", &report.origins.allocation, recorded_frames);
    add_backtrace("Released at", &report.origins.release, recorded_frames);
    lines.extend(closing_lines(report, style));
    lines.join("\n") + "\n"
}

/// Any advice, and the thread's latest calls if those are traced.
pub fn closing_lines(report: &Report, style: Style) -> impl Iterator<Item = String> {
    let advice = explanation::advice(report.finding).map(|advice| format!("\n{advice}"));
    advice.into_iter().chain(latest_calls(report.latest_calls, style))
}

fn latest_calls(calls: &[(u32, String)], style: Style) -> Vec<String> {
    let Some(least) = calls.iter().map(|&(depth, _)| depth).min() else { return Vec::new() };
    let title = format!("\n  {}", style.paint(Colour::Bold, "Last calls, oldest first:"));
    let line = |(depth, name): &(u32, String)| {
        format!("    {}{name}", "  ".repeat(calls.len().min((depth - least) as usize)))
    };
    std::iter::once(title).chain(calls.iter().map(line)).collect()
}

fn head(report: &Report, style: Style) -> Vec<String> {
    let finding = report.finding;
    let action = match finding.action {
        Action::Access { direction: Direction::Read, size, .. } => format!("READ of size {size}"),
        Action::Access { direction: Direction::Write, size, .. } => format!("WRITE of size {size}"),
        Action::Copy { size, .. } => format!("WRITE of size {size}"),
        Action::Use(purpose) => format!("in {}", explanation::user(finding, purpose)),
        Action::Definition { .. } => "at load".to_owned(),
        Action::Release(release) => format!("in {}", release.function),
        Action::Call(_) => format!("in {}", finding.library_function.unwrap_or_default()),
        Action::Fault { signal, touch: Some(Touch::Read) } => format!("READ (signal {signal})"),
        Action::Fault { signal, touch: Some(Touch::Write) } => format!("WRITE (signal {signal})"),
        Action::Fault { signal, .. } => format!("(signal {signal})"),
    };
    let title = style.paint(Colour::Red, format_args!("ct: {} {action}", finding.kind.name()));
    let mut access = format!("  access={}", report.access.site());
    let has_address = match finding.action {
        Action::Fault { touch, .. } => touch.is_some(),
        Action::Call(_) | Action::Use(_) => finding.address != 0,
        _ => true,
    };
    if has_address {
        access += &format!(" ptr={:#x}", finding.address);
    }
    let Some(Object { range, storage }) = &finding.object else { return vec![title, access] };
    let site = match storage {
        Storage::Local { variable, .. } | Storage::Global(variable)
            if !variable.site.is_empty() =>
        {
            printable(variable.site)
        }
        _ => report.origins.allocation.site(),
    };
    vec![
        title,
        format!("{access} offset={}", finding.address.wrapping_sub(range.start) as isize),
        format!("  alloc_size={} alloc_site={site} base={:#x}", range.len(), range.start),
    ]
}

pub fn source_line(backtrace: &Backtrace, style: Style) -> Vec<String> {
    let position = backtrace.site_frame().and_then(|frame| frame.position.as_ref());
    let Some((position, excerpt)) = position.and_then(|at| Some((at, excerpt::read(at)?))) else {
        return Vec::new();
    };
    let gutter = |label: &str| style.paint(Colour::Faint, format_args!("{label:>7} |"));
    let caret = |indent| format!("{} {indent}{}", gutter(""), style.paint(Colour::Red, '^'));
    let line = format!("{} {}", gutter(&position.line.to_string()), excerpt.text);
    [String::new(), line].into_iter().chain(excerpt.indent.map(caret)).collect()
}
