//! The results as a Markdown table that also lines up in a terminal.

use crate::measure::Row;
use crate::process::Cost;
use crate::toolchain::Variant;

struct Quantity {
    name: &'static str,
    unit: &'static str,
    decimals: usize,
    read: fn(&Cost) -> f64,
}

const QUANTITIES: [Quantity; 2] = [
    Quantity { name: "CPU", unit: "s", decimals: 3, read: |cost| cost.cpu.as_secs_f64() },
    Quantity {
        name: "memory",
        unit: "MiB",
        decimals: 1,
        read: |cost| cost.peak_bytes as f64 / f64::from(1 << 20),
    },
];

/// A heading, then the cells.
type Column = Vec<String>;

/// Each row has the plain build's cost, then one for each of `checkers`.
pub fn render(checkers: &[Variant], rows: &[Row]) -> String {
    let names = rows.iter().map(|row| row.workload.to_owned());
    let mut columns = vec![column("workload".into(), names, "geomean".into())];
    for Quantity { name, unit, decimals, read } in QUANTITIES {
        let plain = rows.iter().map(|row| format!("{:.decimals$} {unit}", read(&row.costs[0])));
        columns.push(column(format!("plain {name}"), plain, String::new()));
        for (index, checker) in checkers.iter().enumerate() {
            let ratios = rows.iter().map(|row| read(&row.costs[index + 1]) / read(&row.costs[0]));
            let geomean = (ratios.clone().map(f64::ln).sum::<f64>() / rows.len() as f64).exp();
            let cell = |ratio: f64| format!("{ratio:.2}x");
            columns.push(column(checker.to_string(), ratios.map(cell), cell(geomean)));
        }
    }
    lay_out(&columns)
}

fn column(heading: String, cells: impl Iterator<Item = String>, geomean: String) -> Column {
    [heading].into_iter().chain(cells).chain([geomean]).collect()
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
    use std::time::Duration;

    use super::*;

    #[test]
    fn shows_ratios_over_plain_and_their_geometric_mean() {
        let cost = |seconds, mebibytes: u64| Cost {
            cpu: Duration::from_secs(seconds),
            peak_bytes: mebibytes << 20,
        };
        let rows = [
            Row { workload: "lua", costs: vec![cost(1, 10), cost(2, 10)] },
            Row { workload: "zlib", costs: vec![cost(2, 20), cost(16, 180)] },
        ];
        let expected = "\
| workload | plain CPU |  asan | plain memory |  asan |
|---------:|----------:|------:|-------------:|------:|
|      lua |   1.000 s | 2.00x |     10.0 MiB | 1.00x |
|     zlib |   2.000 s | 8.00x |     20.0 MiB | 9.00x |
|  geomean |           | 4.00x |              | 3.00x |";
        assert_eq!(render(&[Variant::Asan], &rows), expected);
    }
}
