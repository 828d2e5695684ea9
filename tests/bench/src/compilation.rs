//! Times the compilation of SQLite's one source file and of a C++ one, and sizes SQLite's object.
//!
//! An object holds no runtime, so only the checks count.

use std::fs;
use std::num::NonZeroU32;
use std::path::Path;

use anyhow::{Context, Result};
use object::elf::{SHF_ALLOC, SHF_EXECINSTR};
use object::read::elf::{ElfFile64, SectionHeader};
use object::{Endianness, Object, ObjectSection};

use crate::build::Builder;
use crate::comparison::{self, Measure};
use crate::process;
use crate::sources::{Sources, Workspace};
use crate::table::Unit;
use crate::variant::Variant;
use crate::workloads::{JSON, SQLITE};

pub fn compare(
    workspace: &Workspace,
    builder: &Builder,
    variants: &[Variant],
    runs: NonZeroU32,
) -> Result<String> {
    let sources = workspace.sources(&SQLITE)?;
    let file = sources.files.iter().find(|file| file.ends_with("sqlite3.c"));
    let file = file.context("SQLite has no sqlite3.c; update tests/bench/src/compilation.rs")?;
    let scratch = tempfile::tempdir()?;
    let object = scratch.path().join("compiled.o");
    let compile = |sources: &Sources, file: &Path| {
        comparison::least_of(runs, variants, |&variant| {
            eprintln!("Compiling {} ({variant})", sources.workload.name);
            let mut command = builder.compiler(sources, variant);
            let run = process::run(command.arg("-c").arg(file).arg("-o").arg(&object))?;
            let [code, loaded] = sizes(&object)
                .with_context(|| format!("cannot read the object of {}", file.display()))?;
            Ok([run.cost.cpu.as_secs_f64(), code as f64, loaded as f64])
        })
    };
    let [time, code, loaded] = compile(&sources, file)?;
    let json = workspace.sources(&JSON)?;
    let [json_time, ..] = compile(&json, &json.files[0])?;
    let measures = [
        ("SQLite's compile time", Unit::Seconds, time, Some(1.0)),
        ("C++ JSON's compile time", Unit::Seconds, json_time, Some(1.0)),
        ("SQLite's code", Unit::Kibibytes, code, Some(1.0)),
        // Shows whether bytes have only moved from code into tables.
        ("SQLite's code and data", Unit::Kibibytes, loaded, None),
    ];
    let measures = measures.map(|(name, unit, figures, most)| Measure {
        name: name.to_owned(),
        unit,
        figures,
        most,
    });
    Ok(comparison::render(variants, &measures))
}

/// The bytes of machine code, and those of everything that is loaded into memory.
fn sizes(object: &Path) -> Result<[u64; 2]> {
    let bytes = fs::read(object)?;
    let file = ElfFile64::<Endianness>::parse(&*bytes)?;
    Ok([SHF_EXECINSTR, SHF_ALLOC].map(|flag| {
        let sections = file.sections();
        let flagged =
            sections.filter(|s| s.elf_section_header().sh_flags(file.endian()).contains(flag));
        flagged.map(|section| section.size()).sum()
    }))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn code_is_every_executable_section_and_debug_information_is_not_loaded() -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let [source, object] = ["sizes.s", "sizes.o"].map(|name| scratch.path().join(name));
        let sections = [(".text", 1), (".text.cold", 20), (".rodata", 300), (".debug_x", 4000)];
        let text = sections.map(|(name, size)| format!(".section {name}\n.zero {size}\n"));
        fs::write(&source, text.concat())?;
        process::run(Command::new("cc").arg("-c").arg(&source).arg("-o").arg(&object))?;
        let [code, loaded] = sizes(&object)?;
        assert_eq!(code, 21);
        // Some assemblers add a note.
        assert!((321..400).contains(&loaded), "{loaded}");
        Ok(())
    }
}
