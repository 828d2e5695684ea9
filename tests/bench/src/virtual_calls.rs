//! Times what `--ct-vtable-diag` adds to checked programs that do little but make virtual calls.

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::bars::{self, Bar, Case, Relation};
use crate::build::Builder;
use crate::comparison::{self, Measure};
use crate::process;
use crate::sources::Sources;
use crate::table::Unit;
use crate::variant::Variant;
use crate::workloads::VIRTUAL_CALLS;

const VARIANTS: [Variant; 3] = [Variant::Plain, Variant::Coretrace, Variant::VtableDiag];

const PROGRAMS: [&str; 3] = ["interpreter", "four-classes", "one-class"];
const MOST_OVER_DEFAULT: f64 = 1.15;

pub fn compare(builder: &Builder, runs: NonZeroU32) -> Result<String> {
    let built = builder.build(&[Sources::new(&VIRTUAL_CALLS, None)?], &VARIANTS)?;
    let (mut measures, mut cases) = (Vec::new(), Vec::new());
    for name in PROGRAMS {
        let [figures] =
            comparison::least_of(runs, &built[0].executables, |build| time(build, name))?;
        cases.push(Case { name, figure: figures[2] / figures[1], limit: MOST_OVER_DEFAULT });
        measures.push(Measure { name: name.into(), unit: Unit::Milliseconds, figures, most: None });
    }
    let bar = Bar {
        variant: Variant::VtableDiag,
        measure: "each program's CPU over coretrace's".to_owned(),
        unit: Unit::Ratio,
        relation: Relation::Below,
        cases,
    };
    Ok(format!("{}\n\n{}", comparison::figures(&VARIANTS, &measures), bars::render(&[bar])))
}

fn time((variant, executable): &(Variant, PathBuf), program: &str) -> Result<[f64; 1]> {
    let run = process::run(variant.command(executable).env("CT_LOG_LEVEL", "warn").arg(program))?;
    ensure!(run.stderr.is_empty(), "{variant} reported on a correct program:\n{}", run.stderr);
    Ok([run.cost.cpu.as_secs_f64()])
}
