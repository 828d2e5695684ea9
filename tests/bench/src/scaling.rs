//! Shows how compile time grows when one generated function becomes ten times as long, and sets the
//! longer one's beside AddressSanitizer's.

use std::fs;
use std::num::NonZeroU32;
use std::path::Path;

use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::bars::{self, Bar, Case, Relation};
use crate::build::Builder;
use crate::comparison::{self, Measure};
use crate::process;
use crate::table::Unit;
use crate::toolchain::Language;
use crate::variant::Variant;

pub const FACTOR: u32 = 10;

/// Linear work grows a little more than its input does, as it outgrows the processor's caches.
/// Quadratic work would grow a hundredfold.
pub const MOST_GROWTH: f64 = 15.0;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Shape {
    /// Accesses in one basic block
    Straight,
    /// Accesses between calls
    Calls,
    /// Accesses under conditions
    Branches,
    /// Loops, one after another
    Loops,
    /// Arrays whose addresses escape
    Locals,
    /// Accesses, with a conditional call after every third
    Mixed,
    /// A conditional block for each field of a structure, as a generated serializer has
    Fields,
}

impl Shape {
    fn name(self) -> &'static str {
        match self {
            Self::Straight => "straight",
            Self::Calls => "calls",
            Self::Branches => "branches",
            Self::Loops => "loops",
            Self::Locals => "locals",
            Self::Mixed => "mixed",
            Self::Fields => "fields",
        }
    }

    /// Each step goes through pointers that may overlap, so that the optimizer keeps its accesses.
    fn step(self, n: u32) -> String {
        match self {
            Self::Straight => format!("to[order[{n}]] += from[{n}];"),
            Self::Calls => format!("to[count] += from[{n}]; visit(to);"),
            Self::Branches => format!("if (from[{n}] > count) to[order[{n}]] = {n};"),
            Self::Loops => format!("for (long i = 0; i < order[{n}]; i++) to[i] += from[i + {n}];"),
            Self::Locals => format!("int local{n}[4]; visit(local{n}); *to += local{n}[count];"),
            Self::Mixed if n.is_multiple_of(4) => {
                format!("if (to[{n}] > from[{}]) visit(to);", n % 50)
            }
            Self::Mixed => format!("to[order[{n}]] += from[{}];", n * 7 % 1000),
            Self::Fields => format!(
                "if (record->size{n}) {{ int tag = {n}; visit(&tag); \
                 record->text{n}[record->size{n}] = tag; }}"
            ),
        }
    }

    /// A loop makes many times as much code as the other steps do.
    fn steps(self, size: u32) -> u32 {
        if self == Self::Loops { size.div_ceil(10) } else { size }
    }

    fn source(self, steps: u32) -> String {
        let body: String = (0..steps).map(|n| format!("    {}\n", self.step(n))).collect();
        let fields: String = (0..steps).map(|n| format!("char *text{n}; int size{n};\n")).collect();
        let fields = if self == Self::Fields { &fields } else { "int unused;" };
        format!(
            "struct record {{ {fields} }};\n\
             void visit(int *);\n\
             void generated(int *to, const int *from, const int *order, long count,\n\
                            struct record *record) {{\n{body}}}\n"
        )
    }
}

pub fn compare(
    builder: &Builder,
    checkers: &[Variant],
    shapes: &[Shape],
    size: u32,
    runs: NonZeroU32,
) -> Result<String> {
    let scratch = tempfile::tempdir()?;
    let mut measures = Vec::new();
    let mut growths: Vec<Vec<Case>> = checkers.iter().map(|_| Vec::new()).collect();
    for &shape in shapes {
        let name = shape.name();
        eprintln!("Compiling {name}");
        let lengths = [1, FACTOR].map(|factor| shape.steps(size) * factor);
        let subjects: Vec<_> =
            lengths.iter().flat_map(|&steps| checkers.iter().map(move |&c| (steps, c))).collect();
        let [passes, whole] = comparison::least_of(runs, &subjects, |&(steps, checker)| {
            compile(builder, checker, &shape.source(steps), scratch.path())
        })?;

        let (short, long) = passes.split_at(checkers.len());
        for (growths, (short, long)) in growths.iter_mut().zip(short.iter().zip(long)) {
            growths.push(Case { name, figure: long / short, limit: MOST_GROWTH });
        }
        for (part, unit, times) in
            [("own passes", Unit::Milliseconds, passes), ("whole", Unit::Seconds, whole)]
        {
            for (steps, figures) in lengths.iter().zip(times.chunks(checkers.len())) {
                let name = format!("{steps} {name}, {part}");
                let most = (part == "whole" && *steps == lengths[1]).then_some(1.0);
                measures.push(Measure { name, unit, figures: figures.to_vec(), most });
            }
        }
    }
    let ours = checkers.iter().zip(growths).filter(|(checker, _)| checker.is_our_default());
    let bars = ours.flat_map(|(&variant, cases)| {
        cases.into_iter().map(move |case| Bar {
            variant,
            measure: format!("growth of own passes at {FACTOR}x the size"),
            unit: Unit::Ratio,
            relation: Relation::AtMost,
            cases: vec![case],
        })
    });
    let bars = bars::render(&Vec::from_iter(bars.chain(comparison::bars(checkers, &measures))));
    Ok(format!("{}\n\n{bars}", comparison::figures(checkers, &measures)))
}

/// The CPU seconds of the checker's own passes, and of the whole compilation.
fn compile(builder: &Builder, checker: Variant, source: &str, scratch: &Path) -> Result<[f64; 2]> {
    let [file, object] = ["generated.c", "generated.o"].map(|name| scratch.join(name));
    fs::write(&file, source).with_context(|| format!("cannot write {}", file.display()))?;
    let mut command = builder.bare_compiler(checker, Language::C);
    let run = process::run(command.args(["-ftime-report", "-c"]).arg(file).arg("-o").arg(object))?;
    let prefix = if checker.is_ours() { "coretrace-" } else { "AddressSanitizerPass" };
    let passes = pass_seconds(&run.stderr, prefix)
        .with_context(|| format!("clang's time report has no {prefix} line:\n{}", run.stderr))?;
    Ok([passes, run.cost.cpu.as_secs_f64()])
}

/// Sums the passes whose names start with `prefix`. A line of `-ftime-report` has up to four
/// times, of which the last two are user plus system time, and elapsed time.
fn pass_seconds(report: &str, prefix: &str) -> Option<f64> {
    let cpu_time = |line: &str| {
        let (_, name) = line.rsplit_once("%)")?;
        let mut times = line.split_whitespace().filter_map(|word| word.parse::<f64>().ok());
        times.nth_back(1).filter(|_| name.trim_start().starts_with(prefix))
    };
    report.lines().filter_map(cpu_time).reduce(|sum, time| sum + time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_the_cpu_time_of_the_named_passes() {
        let report = "\
   ---User Time---   --System Time--   --User+System--   ---Wall Time---  --- Name ---
   0.3750 ( 12.3%)   0.1250 (100.0%)   0.5000 (  2.1%)   0.9000 (  2.0%)  coretrace-instrument
   4.0000 (  0.9%)   0.0000 (  0.0%)   4.0000 (  0.8%)   5.0000 (  0.8%)  AddressSanitizerPass
   0.2500 (  0.2%)   0.2500 (  0.1%)   0.3000 (100.0%)  coretrace-prepare";
        assert_eq!(pass_seconds(report, "coretrace-"), Some(0.75));
        assert_eq!(pass_seconds(report, "AddressSanitizerPass"), Some(4.0));
        assert_eq!(pass_seconds(report, "GVNPass"), None);
    }
}
