//! Recognizes the boxes about virtual calls in a program's output.

use anyhow::{Result, ensure};

use crate::directives::Marked;

pub struct Shown {
    /// Each label with its value, unwrapped.
    rows: Vec<(String, String)>,
    is_warning: bool,
}

impl Shown {
    fn values<'a>(&'a self, label: &'a str) -> impl Iterator<Item = &'a str> {
        self.rows.iter().filter(move |row| row.0 == label).map(|row| row.1.trim_end())
    }

    fn is_at(&self, place: &str) -> bool {
        self.values("site").any(|site| site.starts_with(&format!("{place}:")))
    }
}

/// Those before the first error report, which is where all belong.
pub fn parse(stderr: &str) -> Vec<Shown> {
    let mut boxes = Vec::new();
    for line in stderr.lines().take_while(|line| !line.contains("[ERROR]")) {
        let row =
            line.split_once("│ ").and_then(|(_, row)| row.strip_suffix(" │")?.split_once(" : "));
        if line.ends_with("[VTABLE]") || line.ends_with("[VCALL]") {
            boxes.push(Shown { rows: Vec::new(), is_warning: line.contains("[WARN]") });
        } else if let Some(((label, value), Shown { rows, .. })) = row.zip(boxes.last_mut()) {
            match (label.trim_end(), rows.last_mut()) {
                ("", Some(last)) => last.1 += value,
                (label, _) => rows.push((label.to_owned(), value.to_owned())),
            }
        }
    }
    boxes
}

/// `place` turns a line number into a `FILE:LINE`.
pub fn judge(
    stderr: &str,
    warnings: &[Marked],
    rows: &[Marked],
    place: impl Fn(usize) -> String,
) -> Result<()> {
    let boxes = parse(stderr);
    let warnings_as_rows = warnings.iter().map(|warning| (warning.line, "warn", &*warning.text));
    let rows = rows.iter().map(|row| {
        let (label, value) = row.text.split_once(" = ").unwrap_or((&row.text, ""));
        (row.line, label, value)
    });
    for (line, label, value) in warnings_as_rows.chain(rows) {
        let mut here = boxes.iter().filter(|shown| shown.is_at(&place(line)));
        let is_shown = here.any(|shown| shown.values(label).any(|found| found == value));
        ensure!(is_shown, "expected a box for line {line} with '{label} : {value}'");
    }
    let count = |shown: &Shown| shown.values("warn").count();
    let expected = warnings.len();
    ensure!(boxes.iter().map(count).sum::<usize>() == expected, "expected {expected} warnings");
    ensure!(boxes.iter().all(|shown| shown.is_warning == (count(shown) > 0)), "a wrong level");
    Ok(())
}
