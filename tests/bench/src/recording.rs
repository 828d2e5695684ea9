//! Times `coretrace trace` beside `uftrace record`: the whole command, and one recorded event.

use std::num::NonZeroU32;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};

use crate::bars::{self, Bar, Case, Relation};
use crate::build::Builder;
use crate::comparison::least_of;
use crate::process;
use crate::sources::Sources;
use crate::table::{self, Unit, column};
use crate::toolchain::Language;
use crate::variant::Variant;
use crate::workloads::CALLS;

const SHARE_OF_UFTRACE: f64 = 0.4;

struct Way {
    name: &'static str,
    variant: Variant,
    flags: &'static [&'static str],
    /// The words before the program.
    launcher: &'static [&'static str],
}

const fn way(
    name: &'static str,
    variant: Variant,
    flags: &'static [&'static str],
    launcher: &'static [&'static str],
) -> Way {
    Way { name, variant, flags, launcher }
}

const WAYS: [Way; 4] = [
    way("plain", Variant::Plain, &[], &["env"]),
    way("switched off", Variant::Coretrace, &["--ct-trace"], &["env", "CT_DISABLE_TRACE=1"]),
    way("uftrace record", Variant::Plain, &["-pg"], &["uftrace", "record", "--no-event"]),
    way("coretrace trace", Variant::Coretrace, &["--ct-trace"], &["coretrace", "trace", "--"]),
];

pub fn compare(builder: &Builder, prefix: &Path, runs: NonZeroU32) -> Result<String> {
    let (sources, scratch) = (Sources::new(&CALLS, None)?, tempfile::tempdir()?);
    for way in &WAYS {
        let mut compiler = builder.bare_compiler(way.variant, Language::C);
        compiler.args(way.flags).args(&sources.files).arg("-o").arg(scratch.path().join(way.name));
        process::run(&mut compiler)?;
    }
    let ours = std::path::absolute(prefix.join("bin/coretrace"))?;
    let [event, cpu, elapsed] = least_of(runs, &WAYS, |way| {
        let launcher =
            if way.launcher[0] == "coretrace" { &ours } else { Path::new(way.launcher[0]) };
        let mut command = process::at_defaults(launcher);
        // In a used folder, each tool would spend time on removing its last recording.
        let folder = tempfile::tempdir()?;
        command.current_dir(&folder).args(&way.launcher[1..]).arg(scratch.path().join(way.name));
        let start = Instant::now();
        let run = process::run(&mut command)
            .with_context(|| format!("cannot run {}; `make bench` installs it", way.name))?;
        let elapsed = start.elapsed().as_secs_f64();
        Ok([run.stdout.trim().parse()?, run.cost.cpu.as_secs_f64(), elapsed])
    })?;
    let figures = table::lay_out(&[
        column("way", WAYS.iter().map(|way| way.name)),
        column("each entry or exit", event.iter().map(|&time| Unit::Nanoseconds.show(time))),
        column("whole command, CPU", cpu.iter().map(|&time| Unit::Seconds.show(time))),
        column("elapsed", elapsed.iter().map(|&time| Unit::Seconds.show(time))),
    ]);
    let case = |(name, times): (_, Vec<f64>)| Case {
        name,
        figure: times[3] / times[2],
        limit: SHARE_OF_UFTRACE,
    };
    let bar = Bar {
        variant: Variant::Coretrace,
        measure: "the whole command with its summary, over uftrace's".to_owned(),
        unit: Unit::Ratio,
        relation: Relation::AtMost,
        cases: [("CPU", cpu), ("elapsed", elapsed)].map(case).into(),
    };
    Ok(format!("{figures}\n\n{}", bars::render(&[bar])))
}
