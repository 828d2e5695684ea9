//! The source line of a report.

use crate::base::log::printable;
use crate::diagnosis::symbols::Position;

/// Generated sources can have lines of any length; this much is shown on each side of the column.
const CONTEXT: usize = 100;

pub struct Excerpt {
    pub text: String,
    /// Blanks as wide as the text before the column.
    pub indent: Option<String>,
}

pub fn read(position: &Position) -> Option<Excerpt> {
    let path = position.compile_dir.join(&position.file);
    // Reading `/dev/stdin` or a pipe could hang.
    if !path.is_file() {
        return None;
    }
    let source = std::fs::read(path).ok()?;
    cut(&source, position.line, position.column)
}

fn cut(source: &[u8], line: u32, column: Option<u32>) -> Option<Excerpt> {
    let line =
        source.split(|&byte| byte == b'\n').nth(line.checked_sub(1)? as usize)?.trim_ascii_end();
    let (before, after) = line.split_at_checked(column.map_or(0, |column| column as usize - 1))?;
    let before = String::from_utf8_lossy(&before[before.len().saturating_sub(CONTEXT)..]);
    let before = printable(before.trim_start_matches('\u{feff}'));
    let after = printable(&String::from_utf8_lossy(&after[..after.len().min(CONTEXT)]));
    let blanks = || before.chars().map(|c| if c == '\t' { c } else { ' ' }).collect();
    Some(Excerpt { indent: column.map(|_| blanks()), text: before + &after })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn shown(source: &str, line: u32, column: u32) -> Option<(String, String)> {
        cut(source.as_bytes(), line, Some(column)).map(|e| (e.text, e.indent.unwrap()))
    }

    #[test]
    fn a_windows_file_looks_like_a_clean_one() {
        assert_eq!(shown("\u{feff}a = *p;\r\n", 1, 8), shown("a = *p;\n", 1, 5));
    }

    #[test]
    fn the_caret_lines_up_after_tabs_and_accents() {
        assert_eq!(shown("\n\té = *p;", 2, 7), Some(("\té = *p;".into(), "\t    ".into())));
    }

    #[test]
    fn escape_sequences_stay_text() {
        assert_eq!(shown("x\x1b[2J", 1, 1).unwrap().0, "x\u{fffd}[2J");
    }

    #[test]
    fn a_file_edited_since_shows_nothing() {
        assert_eq!(shown("short\n", 9, 1), None);
        assert_eq!(shown("short\n", 1, 40), None);
    }

    proptest! {
        #[test]
        fn any_bytes_give_one_short_printable_line(
            source in prop::collection::vec(any::<u8>(), 0..600),
            line in 0..4u32,
            column in prop::option::of(1..300u32),
        ) {
            if let Some(Excerpt { text, indent }) = cut(&source, line, column) {
                prop_assert!(text.chars().all(|c| c == '\t' || !c.is_control()));
                let widths = [&indent.unwrap_or_default(), &text].map(|text| text.chars().count());
                prop_assert!(widths[0] <= widths[1] && widths[1] <= 2 * CONTEXT);
            }
        }
    }
}
