//! The project's targets for speed and size, and whether a measurement meets them.
//!
//! A missed bar is printed, and is not an error: timings on a busy machine must fail no build.

use crate::build::OptLevel;
use crate::results::{Quantity, Results};
use crate::table::{self, Unit, column};
use crate::variant::Variant::{
    self, Aggressive, Asan, Coretrace, Plain, RealStack, Shared, Uninit,
};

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
            // A longer list would stretch every line of the table.
            _ if missed.len() > 6 => format!("missed: {} of {}", missed.len(), self.cases.len()),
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

/// Those that the measured variants allow. Below `-O2` there is only each workload's time.
pub fn of_workloads(results: &Results, opt: OptLevel) -> Vec<Bar> {
    use Quantity::{Cpu, Memory};
    let optimized = |bar: Option<Bar>| bar.filter(|_| opt == OptLevel::O2);
    let bars = [
        optimized(mean_added_time(results)),
        each_added_time(results),
        optimized(mean_at_most(results, Aggressive, Coretrace, Cpu, 1.15)),
        optimized(mean_at_most(results, Shared, Coretrace, Cpu, 1.05)),
        optimized(mean_at_most(results, RealStack, Coretrace, Cpu, 1.05)),
        optimized(mean_at_most(results, Uninit, Coretrace, Cpu, 1.15)),
        optimized(each_over_asan(results, Uninit, Cpu, Relation::Below, 1.0)),
        optimized(each_over_asan(results, Coretrace, Memory, Relation::Below, 1.0)),
        optimized(mean_at_most(results, Coretrace, Asan, Memory, 0.4)),
    ];
    bars.into_iter().flatten().collect()
}

/// The ratio to the plain build at which we would add `share` of what AddressSanitizer adds.
fn adding(share: f64, asan_over_plain: f64) -> f64 {
    1.0 + share * (asan_over_plain - 1.0)
}

fn mean_added_time(results: &Results) -> Option<Bar> {
    let mean = |variant| results.mean(variant, Plain, Quantity::Cpu);
    let measure = "CPU geomean, adding a fifth of what asan adds".to_owned();
    Some(Bar::ratio_at_most(Coretrace, measure, mean(Coretrace)?, adding(0.2, mean(Asan)?)))
}

fn each_added_time(results: &Results) -> Option<Bar> {
    let ratios = |variant| results.ratios(variant, Plain, Quantity::Cpu);
    let limits = ratios(Asan)?.into_iter().map(|asan| adding(0.6, asan));
    Some(Bar {
        variant: Coretrace,
        measure: "each workload's CPU, adding 60% of what asan adds".to_owned(),
        unit: Unit::Ratio,
        relation: Relation::AtMost,
        cases: cases(results, ratios(Coretrace)?.into_iter().zip(limits)),
    })
}

fn mean_at_most(
    results: &Results,
    variant: Variant,
    base: Variant,
    of: Quantity,
    limit: f64,
) -> Option<Bar> {
    let measure = format!("{} geomean over {base}'s", of.name());
    Some(Bar::ratio_at_most(variant, measure, results.mean(variant, base, of)?, limit))
}

pub fn each_over_asan(
    results: &Results,
    variant: Variant,
    of: Quantity,
    relation: Relation,
    limit: f64,
) -> Option<Bar> {
    let ratios = results.ratios(variant, Asan, of)?;
    Some(Bar {
        variant,
        measure: format!("each workload's {} over asan's", of.name()),
        unit: Unit::Ratio,
        relation,
        cases: cases(results, ratios.into_iter().map(|ratio| (ratio, limit))),
    })
}

fn cases(results: &Results, figures_and_limits: impl Iterator<Item = (f64, f64)>) -> Vec<Case> {
    let named = results.rows.iter().zip(figures_and_limits);
    named.map(|(row, (figure, limit))| Case { name: row.name, figure, limit }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const VARIANTS: [Variant; 6] = [Plain, Asan, Coretrace, Shared, RealStack, Aggressive];

    fn judged(results: &Results, opt: OptLevel) -> Vec<String> {
        let line = |bar: &Bar| {
            format!("{}: {}; {}; {}", bar.variant, bar.figure().trim(), bar.limit(), bar.verdict())
        };
        of_workloads(results, opt).iter().map(line).collect()
    }

    #[test]
    fn figures_just_inside_hold() {
        let rows = [
            [(1.0, 10), (2.0, 100), (1.59, 99), (1.59, 1), (1.59, 1), (1.59, 1)],
            [(1.0, 10), (18.0, 100), (2.49, 16), (2.72, 1), (2.7, 1), (3.26, 1)],
        ];
        let expected = [
            "coretrace: 1.99x; at most 2.00x; held",
            "coretrace: lua 1.59x; at most 1.60x; held",
            "aggressive: 1.14x; at most 1.15x; held",
            "shared: 1.05x; at most 1.05x; held",
            "real-stack: 1.04x; at most 1.05x; held",
            "coretrace: lua 0.99x; below 1.00x; held",
            "coretrace: 0.40x; at most 0.40x; held",
        ];
        assert_eq!(judged(&Results::made_up(VARIANTS, &rows), OptLevel::O2), expected);
    }

    #[test]
    fn figures_just_outside_miss() {
        let rows = [
            [(1.0, 10), (2.0, 100), (1.61, 17), (1.61, 1), (1.61, 1), (1.61, 1)],
            [(1.0, 10), (18.0, 100), (2.51, 100), (2.8, 1), (2.82, 1), (3.36, 1)],
        ];
        let expected = [
            "coretrace: 2.01x; at most 2.00x; missed",
            "coretrace: lua 1.61x; at most 1.60x; missed: lua",
            "aggressive: 1.16x; at most 1.15x; missed",
            "shared: 1.06x; at most 1.05x; missed",
            "real-stack: 1.06x; at most 1.05x; missed",
            "coretrace: sqlite 1.00x; below 1.00x; missed: sqlite",
            "coretrace: 0.41x; at most 0.40x; missed",
        ];
        let results = Results::made_up(VARIANTS, &rows);
        assert_eq!(judged(&results, OptLevel::O2), expected);
        assert_eq!(judged(&results, OptLevel::O1), expected[1..2]);
        assert_eq!(judged(&results, OptLevel::O0), expected[1..2]);
    }

    #[test]
    fn a_bar_needs_both_of_its_variants() {
        let results =
            Results::made_up([Plain, Coretrace, Shared], &[[(1.0, 1), (2.0, 1), (2.0, 1)]]);
        assert_eq!(judged(&results, OptLevel::O2), ["shared: 1.00x; at most 1.05x; held"]);
    }

    #[test]
    fn a_speed_up_must_reach_its_bar() {
        let verdict = |figure| Bar::ratio_at_least(Coretrace, String::new(), figure, 2.0).verdict();
        assert_eq!([verdict(1.99), verdict(2.0)], ["missed", "held"]);
    }
}
