//! Shows how the analysis slows down when a generated project becomes ten times as large.

mod shape;

use std::num::NonZeroU32;
use std::path::Path;

use anyhow::{Result, ensure};
pub use shape::Shape;

use crate::bars::{self, Bar, Case, Relation};
use crate::comparison::least_of;
use crate::process;
use crate::scaling::{FACTOR, MOST_GROWTH};
use crate::table::{self, Unit, column};
use crate::toolchain::Toolchain;
use crate::variant::Variant::Coretrace;

const ANALYZE: &str = "analyze --invoke coretrace-rules,ctrace_stack_analyzer --cache-dir cache";

struct Step {
    name: &'static str,
    /// Each with the status that it must end with.
    commands: &'static [([&'static str; 2], i32)],
}

/// Each uses what those before it wrote.
const STEPS: [Step; 3] = [
    Step { name: "cold", commands: &[([ANALYZE, "--format sarif -o first.sarif"], 2)] },
    Step {
        name: "warm",
        commands: &[
            ([ANALYZE, "--baseline known.json --update-baseline"], 0),
            ([ANALYZE, "--baseline known.json --format sarif -o second.sarif"], 0),
        ],
    },
    Step {
        name: "merge",
        commands: &[(["merge first.sarif second.sarif", "--format html -o report.html"], 0)],
    },
];

pub fn compare(toolchain: &Toolchain, shapes: &[Shape], runs: NonZeroU32) -> Result<String> {
    let (mut rows, mut cases) = (Vec::new(), STEPS.map(|_| Vec::new()));
    for &shape in shapes {
        let (name, sizes) = (shape.name(), [1, FACTOR].map(|factor| shape.usual_size() * factor));
        eprintln!("Analyzing {name}");
        let times = least_of(runs, &sizes, |&size| {
            let project = tempfile::tempdir()?;
            shape.write(size, project.path())?;
            cpu_seconds(toolchain, project.path())
        })?;
        for (cases, times) in cases.iter_mut().zip(&times) {
            cases.push(Case { name, figure: times[1] / times[0], limit: MOST_GROWTH });
        }
        rows.push((format!("{} and {} {name}", sizes[0], sizes[1]), times));
    }

    let mut columns = vec![column("projects", rows.iter().map(|(name, _)| name))];
    for (at, (step, cases)) in STEPS.iter().zip(&cases).enumerate() {
        let larger = rows.iter().map(|(_, times)| Unit::Seconds.show(times[at][1]));
        columns.push(column(format!("{}, larger", step.name), larger));
        columns.push(column("growth", cases.iter().map(|case| Unit::Ratio.show(case.figure))));
    }
    let bars = STEPS.iter().zip(cases).map(|(step, cases)| Bar {
        variant: Coretrace,
        measure: format!("{} CPU at {FACTOR}x the size", step.name),
        unit: Unit::Ratio,
        relation: Relation::AtMost,
        cases,
    });
    Ok(format!("{}\n\n{}", table::lay_out(&columns), bars::render(&Vec::from_iter(bars))))
}

/// Of each step, with the workers and compilers that it starts.
fn cpu_seconds(toolchain: &Toolchain, project: &Path) -> Result<[f64; STEPS.len()]> {
    let libraries = toolchain.llvm_dir()?.join("lib");
    let mut seconds = [0.0; STEPS.len()];
    for (step, seconds) in STEPS.iter().zip(&mut seconds) {
        for (parts, status) in step.commands {
            let mut command = toolchain.coretrace();
            command.current_dir(project).env("LIBCLANG_PATH", &libraries);
            command.args(parts.iter().flat_map(|part| part.split(' ')));
            let run = process::run_to_any_end(&mut command)?;
            let is_expected = run.status.code() == Some(*status);
            ensure!(is_expected, "{command:?} ended with {}:\n{}", run.status, run.stderr);
            *seconds += run.cost.cpu.as_secs_f64();
        }
    }
    Ok(seconds)
}
