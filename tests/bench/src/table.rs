//! Markdown tables that also line up in a terminal.

use crate::results::{Quantity, Results};
use crate::variant::Variant::{self, *};

/// A heading, then the cells.
pub type Column = Vec<String>;

#[derive(Clone, Copy)]
pub enum Unit {
    Ratio,
    Seconds,
    Milliseconds,
    Nanoseconds,
    Kibibytes,
    Mebibytes,
}

impl Unit {
    pub fn of(quantity: Quantity) -> Self {
        match quantity {
            Quantity::Cpu => Self::Seconds,
            Quantity::Memory => Self::Mebibytes,
        }
    }

    /// Times are given in seconds, and sizes in bytes.
    pub fn show(self, figure: f64) -> String {
        match self {
            Self::Ratio => format!("{figure:.2}x"),
            Self::Seconds => format!("{figure:.3} s"),
            Self::Milliseconds => format!("{:.2} ms", figure * 1e3),
            Self::Nanoseconds => format!("{:.1} ns", figure * 1e9),
            Self::Kibibytes => format!("{:.0} KiB", figure / f64::from(1 << 10)),
            Self::Mebibytes => format!("{:.1} MiB", figure / f64::from(1 << 20)),
        }
    }
}

/// Every variant that was measured, by its name on the command line.
pub fn of_everything(results: &Results) -> String {
    let names = results.rows.iter().map(|row| row.name).chain(["geomean"]);
    let mut columns = vec![column("workload", names)];
    let (checkers, name) = (&results.variants[1..], |variant: Variant| variant.to_string());
    columns.extend(group(results, Quantity::Cpu, "plain CPU", checkers, name));
    columns.extend(group(results, Quantity::Memory, "plain memory", checkers, name));
    lay_out(&columns)
}

/// The table of `docs/reference/limits.md`, less the variants that were not measured.
pub fn for_docs(results: &Results) -> String {
    let mut columns = vec![column("Workload", results.titles())];
    let title = |variant: Variant| variant.title().to_owned();
    let by_time = [Coretrace, Shared, RealStack, Aggressive, Uninit, Asan, Valgrind];
    let by_memory = [Coretrace, NoQuarantine, Asan];
    columns.extend(group(results, Quantity::Cpu, "Plain time", &by_time, title));
    columns.extend(group(results, Quantity::Memory, "Plain memory", &by_memory, title));
    lay_out(&columns)
}

/// The plain build's figures, then each checker's ratios to them.
fn group(
    results: &Results,
    quantity: Quantity,
    heading: &str,
    checkers: &[Variant],
    name: fn(Variant) -> String,
) -> Vec<Column> {
    let unit = Unit::of(quantity);
    let plain = results.figures(Plain, quantity).into_iter().flatten();
    let plain = column(heading, plain.map(|figure| unit.show(figure)).chain([String::new()]));
    let ratios = checkers.iter().filter_map(|&checker| {
        let ratios = results.over_plain(checker, quantity)?;
        Some(column(name(checker), ratios.into_iter().map(|ratio| Unit::Ratio.show(ratio))))
    });
    [plain].into_iter().chain(ratios).collect()
}

pub fn column(heading: impl ToString, cells: impl Iterator<Item = impl ToString>) -> Column {
    [heading.to_string()].into_iter().chain(cells.map(|cell| cell.to_string())).collect()
}

pub fn lay_out(columns: &[Column]) -> String {
    let mut lines = vec![String::from("|"); columns[0].len()];
    let mut rule = String::from("|");
    for column in columns {
        let width = column.iter().map(String::len).max().unwrap_or(0);
        rule += &format!("-{}:|", "-".repeat(width));
        for (line, cell) in lines.iter_mut().zip(column) {
            *line += &format!(" {cell:>width$} |");
        }
    }
    lines.insert(1, rule);
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_ratios_over_plain_and_their_geometric_mean() {
        let rows = [[(1.0, 10), (2.0, 10)], [(2.0, 20), (16.0, 180)]];
        let expected = "\
| workload | plain CPU |  asan | plain memory |  asan |
|---------:|----------:|------:|-------------:|------:|
|      lua |   1.000 s | 2.00x |     10.0 MiB | 1.00x |
|   sqlite |   2.000 s | 8.00x |     20.0 MiB | 9.00x |
|  geomean |           | 4.00x |              | 3.00x |";
        assert_eq!(of_everything(&Results::made_up([Plain, Asan], &rows)), expected);
    }

    #[test]
    fn the_docs_show_each_variant_where_it_matters() {
        let rows = [[(1.0, 10), (1.5, 12), (20.0, 90)]];
        let expected = "\
|       Workload | Plain time | Valgrind | Plain memory | No quarantine |
|---------------:|-----------:|---------:|-------------:|--------------:|
|            Lua |    1.000 s |   20.00x |     10.0 MiB |         1.20x |
| Geometric mean |            |   20.00x |              |         1.20x |";
        assert_eq!(for_docs(&Results::made_up([Plain, NoQuarantine, Valgrind], &rows)), expected);
    }
}
