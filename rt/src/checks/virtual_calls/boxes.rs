//! The `[VTABLE]` and `[VCALL]` boxes, whose rows and wording other tools parse.

use super::Call;
use super::inspection::{Inspection, Warning};
use crate::base::log::{self, Level, Output, printable};
use crate::diagnosis::symbols::demangle;
use crate::sys::loader::Image;

const LONGEST_VALUE: usize = 40;
const UNKNOWN: &str = "<unknown>";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Vtable,
    Call,
}

type Row = (&'static str, String);

pub struct Subject<'a> {
    pub call: &'a Call<'a>,
    pub found: &'a Inspection,
    pub site: &'a str,
    /// The target's.
    pub symbol: Option<&'a str>,
}

impl Subject<'_> {
    pub fn print(&self, shape: Shape, diagnoses: bool) {
        let mut rows = self.facts(shape);
        if diagnoses {
            rows.extend(self.diagnosis(shape));
        }
        let warns = rows.iter().any(|&(label, _)| label == "warn");
        let level = if warns { Level::Warning } else { Level::Info };
        if let Some(output) = Output::open(level) {
            let prefix = log::prefix(level, output.style);
            let lines = frame(if shape == Shape::Call { "vcall" } else { "vtable" }, &rows);
            output.write(&lines.iter().flat_map(|line| [&prefix, line, "\n"]).collect::<String>());
        }
    }

    fn facts(&self, shape: Shape) -> Vec<Row> {
        let found = self.found;
        let class = found.class.as_ref().map(|class| type_name(&class.name));
        let mut rows =
            vec![("site", self.site.to_owned()), ("this", pointer(Some(self.call.this)))];
        match (shape, found.offset_to_top) {
            (Shape::Call, _) => rows.push(("vtable", pointer(found.vtable))),
            (Shape::Vtable, Some(offset)) => {
                rows.extend([("vtable", pointer(found.vtable)), ("off_top", offset.to_string())]);
            }
            (Shape::Vtable, None) => {}
        }
        rows.push(("type", class.unwrap_or(UNKNOWN.into())));
        if shape == Shape::Call {
            rows.extend([
                ("target", pointer(found.target)),
                ("symbol", self.symbol.unwrap_or(UNKNOWN).to_owned()),
                ("demangled", self.symbol.map_or(UNKNOWN.into(), function_name)),
            ]);
        }
        rows
    }

    fn diagnosis(&self, shape: Shape) -> Vec<Row> {
        let Inspection { vtable_image, target_image, warnings, .. } = self.found;
        let static_type = Some(self.call.static_type).filter(|name| !name.is_empty());
        let mut rows = vec![
            ("static", static_type.map_or(UNKNOWN.into(), type_name)),
            ("vmod", module_name(vtable_image)),
        ];
        if shape == Shape::Call {
            rows.push(("tmod", module_name(target_image)));
            let note = match (vtable_image, target_image) {
                (None, None) => Some("modules unresolved"),
                (None, Some(_)) => Some("vtable module unresolved"),
                (Some(_), None) => Some("target module unresolved"),
                (Some(_), Some(_)) => None,
            };
            rows.extend(note.map(|note| ("note", note.to_owned())));
        }
        let shown = warnings.iter().filter(|w| shape == Shape::Call || !w.is_about_target());
        rows.extend(shown.map(|&warning| ("warn", self.wording(warning))));
        rows
    }

    fn wording(&self, warning: Warning) -> String {
        match warning {
            Warning::NullThis => "null this pointer".into(),
            Warning::FreedObject => "vptr on freed object".into(),
            Warning::UnresolvedVtable => "vtable resolve failed".into(),
            Warning::NoVptr => "no vptr".into(),
            Warning::MissingTypeInfo => "missing typeinfo".into(),
            Warning::TargetNotExecutable => "target in non-exec memory".into(),
            Warning::TypeMismatch => "static!=dynamic type".into(),
            Warning::ModuleMismatch => format!(
                "module mismatch: vtable={} target={}",
                module_name(&self.found.vtable_image),
                module_name(&self.found.target_image)
            ),
        }
    }
}

fn pointer(value: Option<usize>) -> String {
    match value {
        None => UNKNOWN.into(),
        Some(0) => "<null>".into(),
        Some(address) => format!("{address:#x}"),
    }
}

fn module_name(image: &Option<Image>) -> String {
    let Some(image) = image else { return UNKNOWN.into() };
    let file = image.path.as_deref().and_then(|path| path.file_name());
    file.map_or("main".into(), |name| name.to_string_lossy().into_owned())
}

fn type_name(mangled: &[u8]) -> String {
    let name = cpp_demangle::Symbol::new(mangled).ok().and_then(|symbol| symbol.demangle().ok());
    name.unwrap_or_else(|| String::from_utf8_lossy(mangled).into_owned())
}

/// Names a thunk as `c++filt` does. Its symbol has numbers before its function's, each ended by `_`.
fn function_name(symbol: &str) -> String {
    let skip = |offsets: &'_ str| {
        let numbers = if offsets.starts_with('v') { 2 } else { 1 };
        offsets.splitn(numbers + 1, '_').nth(numbers).map(str::to_owned)
    };
    let thunk = symbol.strip_prefix("_ZT").and_then(|rest| match rest.bytes().next()? {
        b'h' => Some(("non-virtual", skip(rest)?)),
        b'v' => Some(("virtual", skip(rest)?)),
        b'c' => Some(("covariant return", skip(&skip(&rest[1..])?)?)),
        _ => None,
    });
    match thunk {
        Some((kind, function)) => format!("{kind} thunk to {}", demangle(&format!("_Z{function}"))),
        None => demangle(symbol),
    }
}

/// A long value goes on in rows with no label.
fn frame(title: &str, rows: &[Row]) -> Vec<String> {
    let mut cells = Vec::new();
    for (label, value) in rows {
        let value: Vec<char> = printable(value).chars().collect();
        let labels = [*label].into_iter().chain(std::iter::repeat(""));
        cells.extend(labels.zip(value.chunks(LONGEST_VALUE).map(String::from_iter)));
    }
    let labels = cells.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
    let values = cells.iter().map(|(_, value)| value.chars().count()).max().unwrap_or(0);
    let inside = labels + values + "  :  ".len();
    let top = format!("┌{:─<inside$}┐", format!("─ {title} "));
    let body = cells.iter().map(|(label, value)| format!("│ {label:labels$} : {value:values$} │"));
    let head = [format!("[{}]", title.to_uppercase()), top];
    head.into_iter().chain(body).chain([format!("└{}┘", "─".repeat(inside))]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_value_wraps_under_a_blank_label() {
        let rows = [("site", "é.cpp:1:2".to_owned()), ("off_top", "1234567890".repeat(4) + "\n")];
        let expected = [
            "[VTABLE]",
            "┌─ vtable ───────────────────────────────────────────┐",
            "│ site    : é.cpp:1:2                                │",
            "│ off_top : 1234567890123456789012345678901234567890 │",
            "│         : \u{fffd}                                        │",
            "└────────────────────────────────────────────────────┘",
        ];
        assert_eq!(frame("vtable", &rows), expected);
    }

    #[test]
    fn thunks_are_named_for_their_functions() {
        assert_eq!(function_name("_ZThn16_N1D3f_gEv"), "non-virtual thunk to D::f_g()");
        assert_eq!(function_name("_ZTv0_n24_N1D1fEv"), "virtual thunk to D::f()");
        assert_eq!(function_name("_ZTchn8_v0_n24_N1D1fEv"), "covariant return thunk to D::f()");
    }
}
