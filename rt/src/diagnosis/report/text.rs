//! Lays a report out. The lines before the first blank one are parsed by other tools.

use coretrace_abi::symbols::Direction;

use super::symbolizer::{Frame, Stack};
use super::{Action, Report, excerpt, explanation};
use crate::base::log::{Colour, Style, printable};
use crate::memory::object::{Object, Storage};
use crate::sys::cpu::Touch;

pub fn render(report: &Report, style: Style) -> String {
    let mut lines = head(report, style);
    lines.push(String::new());
    lines.push(format!("  {}", style.paint(Colour::Bold, explanation::sentence(&report.finding))));
    lines.extend(source_line(&report.access, style));
    let stacks = [
        ("At", &report.access),
        ("Allocated at", &report.allocation),
        ("Released at", &report.release),
    ];
    for (title, stack) in stacks.into_iter().filter(|(_, stack)| !stack.0.is_empty()) {
        lines.push(format!("\n  {}", style.paint(Colour::Bold, format_args!("{title}:"))));
        lines.extend(if title == "At" {
            frames(stack, style)
        } else {
            recorded_frames(stack, style)
        });
    }
    lines.extend(explanation::advice(&report.finding).map(|advice| format!("\n{advice}")));
    lines.extend(latest_calls(&report.latest_calls, style));
    lines.join("\n") + "\n"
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
    let finding = &report.finding;
    let action = match finding.action {
        Action::Access { direction: Direction::Read, size, .. } => format!("READ of size {size}"),
        Action::Access { direction: Direction::Write, size, .. } => format!("WRITE of size {size}"),
        Action::Copy { size, .. } => format!("WRITE of size {size}"),
        Action::Release(release) => format!("in {}", release.function),
        Action::Fault { signal, touch: Some(Touch::Read) } => format!("READ (signal {signal})"),
        Action::Fault { signal, touch: Some(Touch::Write) } => format!("WRITE (signal {signal})"),
        Action::Fault { signal, .. } => format!("(signal {signal})"),
    };
    let title = style.paint(Colour::Red, format_args!("ct: {} {action}", finding.kind.name()));
    let mut access = format!("  access={}", report.access.site());
    if !matches!(finding.action, Action::Fault { touch: None, .. }) {
        access += &format!(" ptr={:#x}", finding.address);
    }
    let Some(Object { range, storage }) = &finding.object else { return vec![title, access] };
    let site = match storage {
        Storage::Local { variable, .. } | Storage::Global(variable)
            if !variable.site.is_empty() =>
        {
            printable(variable.site)
        }
        _ => report.allocation.site(),
    };
    vec![
        title,
        format!("{access} offset={}", finding.address.wrapping_sub(range.start) as isize),
        format!("  alloc_size={} alloc_site={site} base={:#x}", range.len(), range.start),
    ]
}

fn source_line(stack: &Stack, style: Style) -> Vec<String> {
    let position = stack.site_frame().and_then(|frame| frame.position.as_ref());
    let Some((position, excerpt)) = position.and_then(|at| Some((at, excerpt::read(at)?))) else {
        return Vec::new();
    };
    let gutter = |label: &str| style.paint(Colour::Faint, format_args!("{label:>7} |"));
    let caret = |indent| format!("{} {indent}{}", gutter(""), style.paint(Colour::Red, '^'));
    let line = format!("{} {}", gutter(&position.line.to_string()), excerpt.text);
    [String::new(), line].into_iter().chain(excerpt.indent.map(caret)).collect()
}

pub fn recorded_frames(stack: &Stack, style: Style) -> Vec<String> {
    let mut lines = frames(stack, style);
    if !stack.0.iter().any(|frame| frame.is_user_code) {
        lines.push(
            "    (none of these is your code; a larger CT_STACK_DEPTH records more frames)"
                .to_owned(),
        );
    }
    lines
}

/// A frame that repeats, as in a runaway recursion, is shown once with its count.
pub fn frames(stack: &Stack, style: Style) -> Vec<String> {
    let mut number = 0;
    let line = |run: &[Frame]| {
        let function = printable(run[0].function.as_deref().unwrap_or("<unknown>"));
        let colour = if run[0].is_user_code { Colour::Cyan } else { Colour::Faint };
        let count = if run.len() > 1 { format!(" ({} times)", run.len()) } else { String::new() };
        number += run.len();
        format!(
            "    #{} {function} {}{count}",
            number - run.len(),
            style.paint(colour, run[0].place())
        )
    };
    stack.0.chunk_by(|a, b| a.function == b.function && a.place() == b.place()).map(line).collect()
}
