//! Lays a report out. The lines before the first blank one are parsed by other tools.

use coretrace_abi::symbols::Direction;

use super::log::{Colour, Style, printable};
use super::symbolizer::Stack;
use super::{Action, Report, excerpt, explanation};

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
        lines.extend(frames(stack, style));
    }
    lines.join("\n") + "\n"
}

fn head(report: &Report, style: Style) -> Vec<String> {
    let finding = &report.finding;
    let action = match finding.action {
        Action::Access { direction: Direction::Read, size } => format!("READ of size {size}"),
        Action::Access { direction: Direction::Write, size } => format!("WRITE of size {size}"),
        Action::Release(release) => format!("in {}", release.function),
    };
    let title = style.paint(Colour::Red, format_args!("ct: {} {action}", finding.kind.name()));
    let access = format!("  access={} ptr={:#x}", report.access.site(), finding.address);
    let Some(block) = finding.block else { return vec![title, access] };
    let offset = finding.address.wrapping_sub(block.start) as isize;
    let (size, site) = (block.request.size, report.allocation.site());
    vec![
        title,
        format!("{access} offset={offset}"),
        format!("  alloc_size={size} alloc_site={site} base={:#x}", block.start),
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

fn frames(stack: &Stack, style: Style) -> impl Iterator<Item = String> {
    stack.0.iter().enumerate().map(move |(number, frame)| {
        let function = printable(frame.function.as_deref().unwrap_or("<unknown>"));
        let colour = if frame.is_user_code { Colour::Cyan } else { Colour::Faint };
        format!("    #{number} {function} {}", style.paint(colour, frame.place()))
    })
}
