//! Backtraces in the layout of AddressSanitizer's reports, and the formats that its users write.

use std::path::Path;

use coretrace_abi::paths::lexically_normal;

use super::symbolizer::{Backtrace, Frame};
use crate::base::log::printable;
use crate::base::settings;

const USUAL_FORMAT: &str = "    #%n %p %F %L";
const UNKNOWN: &str = "<null>";

/// The lines of a backtrace, the blank line that ends it, and its `DEDUP_TOKEN` if one is wanted.
/// `callee` is the function of the runtime or the C library that the innermost frame called.
pub fn stack(backtrace: &Backtrace, callee: Option<&str>) -> String {
    let settings = settings::get();
    let frames = shown_frames(backtrace, callee);
    let format = settings.frame_format.as_deref().unwrap_or(USUAL_FORMAT);
    let line = |(number, it)| frame(format, number, it) + "\n";
    let mut text: String = frames.iter().enumerate().map(line).collect();
    text += if frames.is_empty() { "    <empty stack>\n\n" } else { "\n" };
    if settings.dedup_frames > 0 {
        let names =
            frames.iter().take(settings.dedup_frames).map(|it| name(it).unwrap_or_default());
        text += &format!("DEDUP_TOKEN: {}\n", names.collect::<Vec<_>>().join("--"));
    }
    text
}

/// The frames as the settings want them shown. The callee has no frame of its own in a backtrace,
/// so it appears as if it were inlined into its caller.
pub fn shown_frames(backtrace: &Backtrace, callee: Option<&str>) -> Vec<Frame> {
    let settings = settings::get();
    let real_frames = backtrace.0.split_inclusive(|frame| !frame.is_inlined);
    if !settings.symbolizes {
        return real_frames.map(|scopes| scopes[0].bare()).collect();
    }
    let named =
        |(name, caller): (&str, &Frame)| Frame { function: Some(name.to_owned()), ..caller.bare() };
    let first = callee.zip(backtrace.0.first()).map(named).into_iter();
    if settings.shows_inlined_frames {
        return first.chain(backtrace.0.iter().cloned()).collect();
    }
    let merged = |scopes: &[Frame]| Frame {
        position: scopes[0].position.clone(),
        ..scopes[scopes.len() - 1].clone()
    };
    first.chain(real_frames.map(merged)).collect()
}

/// A frame in a format such as that of `stack_trace_format`.
pub fn frame(format: &str, number: usize, frame: &Frame) -> String {
    let at = frame.position.as_ref();
    let file = at.map(|at| stripped(&lexically_normal(&at.compile_dir.join(&at.file))));
    let (line, column) = at.map_or((0, 0), |at| (at.line, at.column.unwrap_or(0)));
    let source = file.as_ref().map(|file| match (line, column) {
        (0, _) => file.clone(),
        (_, 0) => format!("{file}:{line}"),
        _ => format!("{file}:{line}:{column}"),
    });
    let build_id = frame.build_id.as_ref().map(|id| format!("(BuildId: {id})"));
    let in_module = |module: &Path| {
        let place = format!("({}+{:#x})", stripped(module), frame.offset);
        build_id.iter().fold(place, |place, id| format!("{place} {id}"))
    };
    let or_unknown = |text: Option<String>| text.unwrap_or_else(|| UNKNOWN.to_owned());
    expand(if format == "DEFAULT" { USUAL_FORMAT } else { format }, |letter| {
        Some(match letter {
            'n' => number.to_string(),
            'p' => address(frame.address),
            'm' => stripped(&frame.module),
            'o' => format!("{:#x}", frame.offset),
            'b' => build_id.clone().unwrap_or_default(),
            'f' => or_unknown(name(frame)),
            // AddressSanitizer's own symbolizer gives no offset in the function either.
            'q' => "0x0".to_owned(),
            's' => or_unknown(file.clone()),
            'l' => line.to_string(),
            'c' => column.to_string(),
            'F' => name(frame).map(|name| format!("in {name}")).unwrap_or_default(),
            'S' => or_unknown(source.clone()),
            'L' => source.clone().unwrap_or_else(|| in_module(&frame.module)),
            'M' => in_module(frame.module.file_name().unwrap_or_default().as_ref()),
            _ => return None,
        })
    })
}

/// A global variable in a format of `__sanitizer_symbolize_global`.
pub fn global(format: &str, name: &str, file: Option<&Path>, line: u32) -> String {
    expand(format, |letter| match letter {
        'g' => Some(printable(name)),
        's' => Some(file.map_or_else(|| UNKNOWN.to_owned(), stripped)),
        'l' => Some(line.to_string()),
        _ => None,
    })
}

pub fn address(address: usize) -> String {
    format!("{address:#014x}")
}

/// The path without all that leads up to `strip_path_prefix`, and without that.
pub fn stripped(path: &Path) -> String {
    let path = path.to_string_lossy();
    let rest = path.split_once(&settings::get().path_prefix).map_or(&*path, |(_, rest)| rest);
    printable(rest.strip_prefix("./").unwrap_or(rest))
}

fn name(frame: &Frame) -> Option<String> {
    let symbol = frame.symbol.as_deref().filter(|_| !settings::get().demangles);
    symbol.or(frame.function.as_deref()).map(printable)
}

/// Replaces each `%` and its letter. One that `field` does not know stays as it is written.
fn expand(format: &str, field: impl Fn(char) -> Option<String>) -> String {
    let (mut text, mut characters) = (String::new(), format.chars());
    while let Some(character) = characters.next() {
        match (character == '%').then(|| characters.next()).flatten() {
            None | Some('%') => text.push(character),
            Some(letter) => text += &field(letter).unwrap_or_else(|| format!("%{letter}")),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_keeps_what_is_no_field() {
        let text = global("%g at %s:%l, 100%% %z %", "table%l", Some("./a.c".as_ref()), 7);
        assert_eq!(text, "table%l at a.c:7, 100% %z %");
    }
}
