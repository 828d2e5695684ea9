//! Lays a report out as AddressSanitizer does. Tools parse all of it but our own paragraph, which comes
//! after the first backtrace because they read up to the blank line that ends that.

pub mod location;
pub mod names;
mod scariness;

use super::contents::Report;
use super::{explanation, text};
use crate::base::log::{Colour, Style, printable, process_prefix};
use crate::base::settings;
use crate::diagnosis::finding::{Action, Finding, Release};
use crate::diagnosis::symbols::demangle;
use crate::diagnosis::symbols::sanitizer_listing::{self, address};
use crate::memory::heap::{Block, Family};
use crate::memory::object::{Object, Storage};
use crate::sys::fault::Touch;
use coretrace_abi::kind::Kind;
use coretrace_abi::variable::Variable;

/// The report up to its `SUMMARY:` line.
pub fn render(report: &Report, style: Style) -> String {
    let (finding, settings) = (report.finding, settings::get());
    let (tool, mut lines) = (settings.layout.tool_name(), Vec::new());
    if let Action::Fault { .. } = finding.action {
        lines.push(format!("{tool}:DEADLYSIGNAL"));
    }
    lines.push("=".repeat(65));
    let title = format!("{}ERROR: {tool}: {}", process_prefix(), title(report));
    lines.push(style.paint(Colour::Red, title));
    lines.extend(details(report));
    lines.extend(settings.prints_scariness.then(|| scariness::line(finding)));
    let stack = sanitizer_listing::stack(&report.access, names::callee(finding));
    lines.push(stack + &own_paragraph(report, style));
    lines.push(String::new());
    let location = finding.object.as_ref().map(|object| {
        let address = location::first_byte_outside(finding);
        location::describe(address, object, &report.origins, style)
    });
    lines.join("\n") + "\n" + &location.unwrap_or_default()
}

/// What follows the tool's name in the `SUMMARY:` line.
pub fn summary(report: &Report) -> String {
    let finding = report.finding;
    if let (Action::Definition { .. }, Some(it)) = (finding.action, finding.global()) {
        let (kind, place) = (names::kind(finding), definition(finding.address, it));
        return format!("{kind}: global '{}' at {place}", name_of(it));
    }
    let frames = sanitizer_listing::shown_frames(&report.access, None);
    let place = frames.first().map(|frame| sanitizer_listing::frame(" %L %F", 0, frame));
    names::kind(report.finding) + place.unwrap_or_default().trim_end()
}

fn own_paragraph(report: &Report, style: Style) -> String {
    let sentence = style.paint(Colour::Bold, explanation::sentence(report.finding));
    let mut lines = vec![format!("CoreTrace made this report. {sentence}")];
    if settings::get().symbolizes {
        lines.extend(text::source_line(&report.access, style));
    }
    lines.extend(text::closing_lines(report, style));
    lines.join("\n")
}

fn title(report: &Report) -> String {
    let (finding, kind) = (report.finding, names::kind(report.finding));
    let at = address(location::reported_address(finding));
    let [pc, bp, sp] = report.registers.in_order().map(address);
    let thread = report.thread;
    match finding.action {
        Action::Access { size, .. } if size.cast_signed() < 0 => {
            format!("{kind}: (size={})", size.cast_signed())
        }
        Action::Access { .. } | Action::Use(_) => {
            format!("{kind} on address {at} at pc {pc} bp {bp} sp {sp}")
        }
        Action::Definition { .. } => format!("{kind} ({at}):"),
        Action::Copy { source, size } => {
            let ends = [finding.address, source].map(|start| address(start.wrapping_add(size)));
            let ([end, source_end], source) = (ends, address(source));
            format!("{kind}: memory ranges [{at},{end}) and [{source}, {source_end}) overlap")
        }
        Action::Call(refusal) => super::refusal::sanitizer_title(finding, refusal, thread),
        Action::Release(release) => match (finding.kind, block_of(finding)) {
            (Kind::DoubleFree, _) => format!("attempting {kind} on {at} in thread T{thread}:"),
            (Kind::NewDeleteTypeMismatch, _) => format!("{kind} on {at} in thread T{thread}:"),
            (Kind::AllocDeallocMismatch, Some(block)) => {
                let (maker, releaser) = (block.request.family, release.family);
                format!("{kind} ({} vs {}) on {at}", maker_name(maker), releaser_name(releaser))
            }
            _ => format!(
                "attempting free on address which was not malloc()-ed: {at} in thread T{thread}"
            ),
        },
        Action::Fault { touch, .. } => {
            let place = match (finding.kind, touch) {
                (Kind::StackOverflow, _) => format!("address {at}"),
                (Kind::ArithmeticFault | Kind::IllegalInstruction, _) => {
                    format!("unknown address {pc}")
                }
                _ => format!("unknown address {at}"),
            };
            format!("{kind} on {place} (pc {pc} bp {bp} sp {sp} T{thread})")
        }
    }
}

/// The lines between the title and the backtrace.
fn details(report: &Report) -> Vec<String> {
    let finding = report.finding;
    let verb = if finding.is_write() { "WRITE" } else { "READ" };
    match finding.action {
        Action::Access { size, .. } if size.cast_signed() >= 0 => {
            let at = address(location::reported_address(finding));
            vec![format!("{verb} of size {size} at {at} thread T{}", report.thread)]
        }
        Action::Definition { other, variable } => {
            let both = finding.global().map(|it| (finding.address, it)).into_iter();
            let line = |(number, (at, it)): (u8, (usize, Variable<&str>))| {
                format!("  [{number}] size={} '{}' {}", it.size, name_of(it), definition(at, it))
            };
            (1..).zip(both.chain([(other, variable)])).map(line).collect()
        }
        Action::Release(release) if finding.kind == Kind::NewDeleteTypeMismatch => {
            block_of(finding).map(|block| both_types(block, release)).unwrap_or_default()
        }
        Action::Fault { touch, .. }
            if !matches!(
                finding.kind,
                Kind::StackOverflow
                    | Kind::ArithmeticFault
                    | Kind::IllegalInstruction
                    | Kind::Trap
                    | Kind::Abort
            ) =>
        {
            let verb = if matches!(touch, Some(Touch::Unknown)) { "UNKNOWN" } else { verb };
            vec![format!("{}The signal is caused by a {verb} memory access.", process_prefix())]
        }
        _ => Vec::new(),
    }
}

fn name_of(variable: Variable<&str>) -> String {
    printable(&demangle(variable.name))
}

fn definition(address: usize, variable: Variable<&str>) -> String {
    let site = sanitizer_listing::stripped(variable.site.as_ref());
    format!("{site} in {}", explanation::image_name(address))
}

fn both_types(block: &Block, release: Release) -> Vec<String> {
    let request = block.request;
    let aligned = |it: Option<usize>| it.map_or("default".to_owned(), |n| format!("{n} bytes"));
    let (property, made, deleted) = match release.size.filter(|&size| size != request.size) {
        Some(size) => ("size", format!("{} bytes", request.size), format!("{size} bytes")),
        None => ("alignment", aligned(request.alignment), aligned(release.alignment)),
    };
    vec![
        format!("  {property} of the allocated type:   {made};"),
        format!("  {property} of the deallocated type: {deleted}."),
    ]
}

fn block_of(finding: &Finding) -> Option<&Block> {
    match &finding.object {
        Some(Object { storage: Storage::Heap(block), .. }) => Some(block),
        _ => None,
    }
}

fn maker_name(family: Family) -> &'static str {
    ["malloc", "operator new", "operator new []"][family as usize]
}

fn releaser_name(family: Family) -> &'static str {
    ["free", "operator delete", "operator delete []"][family as usize]
}
