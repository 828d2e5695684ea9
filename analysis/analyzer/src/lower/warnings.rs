//! The warnings of clang that are nearly always right. Its wording changes between versions, and a
//! baseline must outlast that, so the messages are ours.

use super::Lowering;
use crate::libclang::{self, Cursor};
use crate::tree::Warning;
use crate::tree::WarningKind::{self, *};

/// Turns them on, after `-Wno-everything`.
#[rustfmt::skip]
pub const WARNING_FLAGS: &[&str] = &[
    "-Wformat", "-Wformat-security", "-Wnon-pod-varargs", "-Wno-error=non-pod-varargs",
    "-Wmemset-transposed-args", "-Wmemsize-comparison", "-Wsizeof-array-argument",
    "-Wsizeof-array-decay", "-Wsizeof-pointer-div", "-Wsizeof-pointer-memaccess", "-Wstrncat-size",
];

const TOO_FEW: &str = Warning::TOO_FEW;

/// A warning's flag and a part of its text, then what it becomes.
#[rustfmt::skip]
const WARNINGS: &[(&str, &str, WarningKind, &str)] = &[
    ("-Wformat-security", "", FormatNotLiteral, Warning::NOT_LITERAL),
    ("-Wformat-insufficient-args", "", FormatMismatch, TOO_FEW),
    ("-Wformat", "is missing a matching", FormatMismatch, TOO_FEW),
    ("-Wformat", "exceeds the number of data arguments", FormatMismatch, TOO_FEW),
    ("-Wformat", "incomplete format specifier", FormatMismatch,
        "the format ends inside a conversion"),
    ("-Wformat-extra-args", "", FormatMismatch, "the format has no conversion for this argument"),
    ("-Wformat-invalid-specifier", "", FormatMismatch, "the format has an unknown conversion"),
    ("-Wnon-pod-varargs", "format string", FormatMismatch,
        "this argument is an object of a class, which no conversion of a format takes"),
    ("-Wsizeof-pointer-memaccess", "", WrongSize, Warning::POINTER_SIZE),
    ("-Wsizeof-pointer-div", "", WrongSize,
        "this divides the size of a pointer, and not that of an array"),
    ("-Wsizeof-array-argument", "", WrongSize,
        "this is the size of a pointer, as an array parameter is one"),
    ("-Wsizeof-array-decay", "", WrongSize,
        "this is the size of a pointer, as arithmetic on an array gives one"),
    ("-Wmemsize-comparison", "", WrongSize, "this size is the result of a comparison"),
    ("-Wmemset-transposed-args", "", WrongSize,
        "the value and the size of this 'memset' seem to be swapped"),
    ("-Wstrncat-size", "", WrongSize,
        "the size for 'strncat' must be the room that is left, less one for the terminator"),
];

impl Lowering<'_> {
    pub(super) fn warnings(&mut self, root: Cursor) {
        for warning in root.warnings() {
            if let Some((kind, message)) = translated(&warning, root.pointer_bits()) {
                let site = self.site_of(warning.position);
                self.unit.text.warnings.push(Warning { kind, site, message });
            }
        }
    }
}

fn translated(warning: &libclang::Warning, pointer_bits: i32) -> Option<(WarningKind, String)> {
    let libclang::Warning { flag, text, .. } = warning;
    if let Some(&(_, _, kind, message)) =
        WARNINGS.iter().find(|(known, part, ..)| known == flag && text.contains(part))
    {
        return Some((kind, message.into()));
    }
    let (wanted, given) = text.split_once(" but ").filter(|_| flag == "-Wformat")?;
    let (wanted, given) = (last_type(wanted)?, last_type(given)?);
    let message = format!("the format takes '{wanted}' here, but the argument is '{given}'");
    (layout(&wanted, pointer_bits) != layout(&given, pointer_bits))
        .then_some((FormatMismatch, message))
}

/// The last is the one without typedefs. An unnamed type loses its place, which edits would change.
fn last_type(text: &str) -> Option<String> {
    let name = text.rsplit('\'').nth(1)?;
    Some(name.split_once(" at ").map_or(name.into(), |(start, _)| format!("{start})")))
}

/// Equal for the integer types that are passed alike, so that either conversion prints them.
fn layout(name: &str, pointer_bits: i32) -> String {
    let name = name.replace("unsigned ", "").replace("signed ", "");
    match pointer_bits {
        64 => name.replace("long long", "long"),
        _ if name.contains("long long") || name.contains("double") => name,
        _ => name.replace("long", "int"),
    }
}
