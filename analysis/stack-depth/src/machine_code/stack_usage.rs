//! Reads the table that `-fstack-usage` makes clang write. Unlike the `.stack_sizes` section, it
//! exists for every object format, and it lists the functions whose frames grow at run time.

pub struct Row<'a> {
    pub symbol: &'a str,
    pub bytes: u64,
    pub is_dynamic: bool,
}

pub fn rows(table: &str) -> impl Iterator<Item = Row<'_>> {
    table.lines().filter_map(row)
}

/// A row is `FILE:SYMBOL`, the size, and `static` or `dynamic`, with tabs between.
fn row(line: &str) -> Option<Row<'_>> {
    let mut fields = line.rsplit('\t');
    let (kind, size, place) = (fields.next()?, fields.next()?, fields.next()?);
    Some(Row {
        symbol: place.rsplit(':').next()?.trim_start_matches('\u{1}'),
        bytes: size.parse().ok()?,
        is_dynamic: kind != "static",
    })
}
