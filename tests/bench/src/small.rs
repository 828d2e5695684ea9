//! Sets small workloads of one feature each beside AddressSanitizer, to show where we lose to it.

use std::num::NonZeroU32;

use anyhow::{Result, ensure};

use crate::bars::{self, Relation};
use crate::build::Builder;
use crate::measure::{self, Purpose};
use crate::process;
use crate::results::{Quantity, Results, Row};
use crate::sources::Sources;
use crate::table::{self, Unit, column};
use crate::variant::Variant::{self, Asan};
use crate::workloads::SMALL;

const MOST_OVER_ASAN: f64 = 1.1;
const QUANTITIES: [Quantity; 2] = [Quantity::Cpu, Quantity::Memory];

/// Runs the cases whose names start with one of `only`, or all if it is empty.
pub fn compare(
    builder: &Builder,
    variants: &[Variant],
    only: &[String],
    runs: NonZeroU32,
) -> Result<String> {
    ensure!(
        variants.contains(&Asan) && variants.iter().any(|variant| variant.is_ours()),
        "this task sets CoreTrace beside AddressSanitizer; pass --variants that name both"
    );
    let programs = builder.build(&[Sources::new(&SMALL, None)?], variants)?.remove(0);
    let (plain, executable) = &programs.executables[0];
    // The rows keep these names until the process ends.
    let listing: &str = process::run(&mut plain.command(executable))?.stdout.leak();
    let rows = chosen(listing, only)?.into_iter().map(|name| {
        eprintln!("Running {name}");
        let costs = measure::with_arguments(runs, &programs, &[name], Purpose::Time)?;
        Ok(Row { name, title: name, costs })
    });
    Ok(render(Results { variants: variants.into(), rows: rows.collect::<Result<_>>()? }))
}

fn chosen<'a>(listing: &'a str, only: &[String]) -> Result<Vec<&'a str>> {
    let names: Vec<_> = listing.lines().collect();
    for start in only {
        let is_known = names.iter().any(|name| name.starts_with(start));
        ensure!(is_known, "no case starts with `{start}`; the cases are {}", names.join(", "));
    }
    let is_chosen = |name: &&str| only.is_empty() || only.iter().any(|s| name.starts_with(s));
    Ok(names.into_iter().filter(is_chosen).collect())
}

fn render(mut results: Results) -> String {
    let ours: Vec<_> = results.variants.iter().copied().filter(|v| v.is_ours()).collect();
    sort_worst_first(&mut results, &ours);
    let mut columns = vec![column("case", results.rows.iter().map(|row| row.name))];
    let mut bars = Vec::new();
    for quantity in QUANTITIES {
        let asan = results.figures(Asan, quantity).into_iter().flatten();
        let heading = format!("asan {}", quantity.name());
        columns.push(column(heading, asan.map(|figure| Unit::of(quantity).show(figure))));
        for &variant in &ours {
            let ratios = results.ratios(variant, Asan, quantity).into_iter().flatten();
            columns.push(column(variant, ratios.map(|ratio| Unit::Ratio.show(ratio))));
            let bar =
                bars::each_over_asan(&results, variant, quantity, Relation::AtMost, MOST_OVER_ASAN);
            bars.extend(bar.filter(|_| variant.is_our_default()));
        }
    }
    format!("{}\n\n{}", table::lay_out(&columns), bars::render(&bars))
}

/// By the highest ratio of each row, whether of time or of memory.
fn sort_worst_first(results: &mut Results, ours: &[Variant]) {
    let all = ours.iter().flat_map(|&v| QUANTITIES.map(|of| results.ratios(v, Asan, of)));
    let all: Vec<_> = all.flatten().collect();
    let worst = (0..results.rows.len()).map(|at| all.iter().map(|r| r[at]).fold(0.0, f64::max));
    let mut ranked: Vec<_> = worst.zip(results.rows.drain(..)).collect();
    ranked.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    results.rows = ranked.into_iter().map(|(_, row)| row).collect();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_ratio_of_either_kind_comes_first() {
        let rows = [[(1.0, 100), (1.09, 50)], [(2.0, 100), (1.0, 150)], [(1.0, 10), (1.11, 10)]];
        let expected = "\
|   case | asan CPU | coretrace | asan memory | coretrace |
|-------:|---------:|----------:|------------:|----------:|
| sqlite |  2.000 s |     0.50x |   100.0 MiB |     1.50x |
|   zlib |  1.000 s |     1.11x |    10.0 MiB |     1.00x |
|    lua |  1.000 s |     1.09x |   100.0 MiB |     0.50x |

|   variant |                            measure |       figure |           bar |        verdict |
|----------:|-----------------------------------:|-------------:|--------------:|---------------:|
| coretrace |    each workload's CPU over asan's |   zlib 1.11x | at most 1.10x |   missed: zlib |
| coretrace | each workload's memory over asan's | sqlite 1.50x | at most 1.10x | missed: sqlite |";
        assert_eq!(render(Results::made_up([Asan, Variant::Coretrace], &rows)), expected);
    }

    #[test]
    fn cases_are_chosen_by_the_start_of_their_names() -> Result<()> {
        let listing = "vla-1\nvla-2\nscan\n";
        assert_eq!(chosen(listing, &[])?, ["vla-1", "vla-2", "scan"]);
        assert_eq!(chosen(listing, &["vla".to_owned()])?, ["vla-1", "vla-2"]);
        let error = chosen(listing, &["la".to_owned()]).unwrap_err().to_string();
        assert_eq!(error, "no case starts with `la`; the cases are vla-1, vla-2, scan");
        Ok(())
    }
}
