//! The project's targets for speed and size, and whether a measurement meets them.
//!
//! A missed bar is printed, and is not an error: timings on a busy machine must fail no build.

use crate::build::OptLevel;
use crate::results::{Quantity, Results};
use crate::table::{self, Unit, column};
use crate::variant::Variant::{self, Asan, NoQuarantine, Plain};

#[derive(Clone, Copy)]
pub enum Relation {
    AtMost,
    Below,
    AtLeast,
}

/// Holds if all of its cases do.
pub struct Bar {
    pub variant: Variant,
    pub measure: String,
    pub unit: Unit,
    pub relation: Relation,
    pub cases: Vec<Case>,
}

pub struct Case {
    pub name: &'static str,
    pub figure: f64,
    pub limit: f64,
}

impl Bar {
    pub fn ratio_at_most(variant: Variant, measure: String, figure: f64, limit: f64) -> Self {
        let cases = vec![Case { name: "", figure, limit }];
        Self { variant, measure, unit: Unit::Ratio, relation: Relation::AtMost, cases }
    }

    pub fn ratio_at_least(variant: Variant, measure: String, figure: f64, limit: f64) -> Self {
        Self { relation: Relation::AtLeast, ..Self::ratio_at_most(variant, measure, figure, limit) }
    }

    fn worst(&self) -> &Case {
        let share = |case: &Case| match self.relation {
            Relation::AtMost | Relation::Below => case.figure / case.limit,
            Relation::AtLeast => case.limit / case.figure,
        };
        let worst = self.cases.iter().max_by(|a, b| share(a).total_cmp(&share(b)));
        worst.expect("a bar has a case")
    }

    fn figure(&self) -> String {
        format!("{} {}", self.worst().name, self.unit.show(self.worst().figure))
    }

    fn limit(&self) -> String {
        let relation = match self.relation {
            Relation::AtMost => "at most",
            Relation::Below => "below",
            Relation::AtLeast => "at least",
        };
        format!("{relation} {}", self.unit.show(self.worst().limit))
    }

    fn verdict(&self) -> String {
        let holds = |case: &Case| match self.relation {
            Relation::AtMost => case.figure <= case.limit,
            Relation::Below => case.figure < case.limit,
            Relation::AtLeast => case.figure >= case.limit,
        };
        let missed: Vec<_> = self.cases.iter().filter(|c| !holds(c)).map(|c| c.name).collect();
        match missed[..] {
            [] => "held".to_owned(),
            [""] => "missed".to_owned(),
            _ => format!("missed: {}", missed.join(", ")),
        }
    }
}

/// A bar with several cases shows its worst.
pub fn render(bars: &[Bar]) -> String {
    if bars.is_empty() {
        return "No bar applies to these variants and this optimization level.".to_owned();
    }
    table::lay_out(&[
        column("variant", bars.iter().map(|bar| bar.variant)),
        column("measure", bars.iter().map(|bar| &bar.measure)),
        column("figure", bars.iter().map(|bar| bar.figure().trim_start().to_owned())),
        column("bar", bars.iter().map(Bar::limit)),
        column("verdict", bars.iter().map(Bar::verdict)),
    ])
}

/// Those that the measured variants allow. Unoptimized code only has to be faster.
pub fn of_workloads(results: &Results, opt: OptLevel) -> Vec<Bar> {
    let optimized = |bar: Option<Bar>| bar.filter(|_| opt == OptLevel::O2);
    let defaults = results.variants.iter().filter(|variant| variant.is_our_default());
    let bars = defaults.flat_map(|&ours| {
        [
            optimized(half_the_added_time(results, ours)),
            each_below_asan(results, ours, Quantity::Cpu, "CPU over asan's"),
            optimized(each_below_asan(results, ours, Quantity::Memory, "memory over asan's")),
        ]
    });
    bars.chain([optimized(memory_near_plain(results))]).flatten().collect()
}

fn half_the_added_time(results: &Results, ours: Variant) -> Option<Bar> {
    let mean = |variant| results.over_plain(variant, Quantity::Cpu)?.pop();
    let measure = "CPU geomean, adding half of what asan adds".to_owned();
    Some(Bar::ratio_at_most(ours, measure, mean(ours)?, 1.0 + (mean(Asan)? - 1.0) / 2.0))
}

fn each_below_asan(results: &Results, ours: Variant, of: Quantity, measure: &str) -> Option<Bar> {
    let ratios = results.ratios(ours, Asan, of)?;
    Some(Bar {
        variant: ours,
        measure: format!("each workload's {measure}"),
        unit: Unit::Ratio,
        relation: Relation::Below,
        cases: cases(results, ratios.into_iter().map(|ratio| (ratio, 1.0))),
    })
}

fn memory_near_plain(results: &Results) -> Option<Bar> {
    let peaks = |variant| results.figures(variant, Quantity::Memory);
    let limits = peaks(Plain)?.into_iter().map(|plain| 1.5 * plain + 4e6);
    Some(Bar {
        variant: NoQuarantine,
        measure: "each workload's memory, to 1.5x plain + 4 MB".to_owned(),
        unit: Unit::Mebibytes,
        relation: Relation::AtMost,
        cases: cases(results, peaks(NoQuarantine)?.into_iter().zip(limits)),
    })
}

fn cases(results: &Results, figures_and_limits: impl Iterator<Item = (f64, f64)>) -> Vec<Case> {
    let named = results.rows.iter().zip(figures_and_limits);
    named.map(|(row, (figure, limit))| Case { name: row.workload.name, figure, limit }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::variant::Variant::Coretrace;

    fn judged(rows: &[[(f64, u64); 4]], opt: OptLevel) -> Vec<String> {
        let results = Results::made_up([Plain, Asan, Coretrace, NoQuarantine], rows);
        let line = |bar: &Bar| [bar.figure(), bar.limit(), bar.verdict()].join("; ");
        of_workloads(&results, opt).iter().map(|bar| line(bar).trim().to_owned()).collect()
    }

    #[test]
    fn figures_just_inside_hold() {
        let rows = [[(1.0, 10), (3.0, 100), (1.98, 99), (1.0, 18)]];
        let expected = [
            "1.98x; at most 2.00x; held",
            "lua 0.66x; below 1.00x; held",
            "lua 0.99x; below 1.00x; held",
            "lua 18.0 MiB; at most 18.8 MiB; held",
        ];
        assert_eq!(judged(&rows, OptLevel::O2), expected);
    }

    #[test]
    fn a_speed_up_must_reach_its_bar() {
        let verdict = |figure| Bar::ratio_at_least(Coretrace, String::new(), figure, 2.0).verdict();
        assert_eq!([verdict(1.99), verdict(2.0)], ["missed", "held"]);
    }

    #[test]
    fn one_workload_misses_a_bar_for_all() {
        let rows = [
            [(1.0, 10), (2.0, 100), (2.0, 50), (1.0, 19)],
            [(1.0, 100), (8.0, 200), (4.5, 300), (1.0, 150)],
        ];
        let expected = [
            "3.00x; at most 2.50x; missed",
            "lua 1.00x; below 1.00x; missed: lua",
            "sqlite 1.50x; below 1.00x; missed: sqlite",
            "lua 19.0 MiB; at most 18.8 MiB; missed: lua",
        ];
        assert_eq!(judged(&rows, OptLevel::O2), expected);
        assert_eq!(judged(&rows, OptLevel::O0), expected[1..2]);
    }
}
