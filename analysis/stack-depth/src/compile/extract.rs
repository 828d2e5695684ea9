//! Compiles a unit to bitcode and maybe to machine code, and takes its facts from what clang wrote.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::clang::{Clang, Fault};
use super::dependencies;
use crate::bitcode::{self, Module};
use crate::facts::{Code, Definition, Facts};
use crate::machine_code::{self, Machine, inline_assembly};
use crate::source;

pub struct Extracted {
    pub facts: Facts,
    /// The unit's flags, without those that clang rejected.
    pub flags: Vec<String>,
    /// The source and every header.
    pub all_files: Vec<PathBuf>,
    /// The source and the headers that are not the system's.
    pub own_files: Vec<PathBuf>,
}

pub enum Error {
    /// This unit cannot be analyzed, but others can.
    Unit(Fault),
    /// The scratch folder does not work, which ends the run.
    Run(anyhow::Error),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Error {
        Error::Unit(fault)
    }
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Error {
        Error::Run(error)
    }
}

pub fn extract(
    clang: &Clang,
    flags: Vec<String>,
    makes_code: bool,
    scratch: &Path,
) -> Result<Extracted, Error> {
    let (bitcode, link) = (scratch.join("module.bc"), scratch.join("source.bc"));
    if !link.is_symlink() {
        symlink("module.bc", &link)
            .with_context(|| format!("cannot write '{}'", link.display()))?;
    }
    let flags = clang.emit_bitcode(flags, &link)?;
    let module = bitcode::read(&read(&bitcode)?).map_err(|error| unreadable("bitcode", error))?;
    let compiled = if makes_code {
        compile(clang, &flags, &module, scratch)?
    } else {
        clang.list_own_files(&flags, &scratch.join("code.d"))?;
        Vec::new()
    };
    let listed = |name| {
        anyhow::Ok(dependencies::parse(&read_text(&scratch.join(name))?, &clang.unit.directory))
    };
    Ok(Extracted {
        facts: Facts { compiled, written: source::definitions(&module) },
        flags,
        all_files: listed("source.d")?,
        own_files: listed("code.d")?,
    })
}

fn compile(
    clang: &Clang,
    flags: &[String],
    module: &Module,
    scratch: &Path,
) -> Result<Vec<Definition<Code>>, Error> {
    let [assembly, object, usage] = ["code.s", "code.o", "code.su"].map(|name| scratch.join(name));
    // Clang writes no table for a unit without functions.
    let read_usage = || if usage.exists() { read_text(&usage) } else { Ok(String::new()) };
    let Some(machine) = Machine::of(&module.triple) else {
        clang.emit_frames(flags, &assembly)?;
        return Ok(machine_code::frames_only(&read_usage()?, module));
    };
    if module.has_inline_assembly {
        clang.emit_assembly(flags, machine.syntax_flags(), &assembly)?;
        fs::write(&assembly, inline_assembly::remove(&read_text(&assembly)?))
            .with_context(|| format!("cannot write '{}'", assembly.display()))?;
        if clang.assemble(flags, machine.syntax_flags(), &assembly, &object).is_err() {
            // The compiler's code may need the assembly that was removed, such as a label in it.
            return Ok(machine_code::frames_only(&read_usage()?, module));
        }
    } else {
        clang.emit_object(flags, &object)?;
    }
    machine_code::definitions(machine, &read(&object)?, &read_usage()?, module)
        .map_err(|error| unreadable("object file", error))
}

fn unreadable(what: &str, error: anyhow::Error) -> Error {
    let reason = format!("could not be analyzed, because clang's {what} cannot be read");
    Error::Unit(Fault { reason, details: vec![format!("{error:#}")] })
}

fn read(output: &Path) -> anyhow::Result<Vec<u8>> {
    fs::read(output).with_context(|| format!("cannot read clang's output '{}'", output.display()))
}

fn read_text(output: &Path) -> anyhow::Result<String> {
    Ok(String::from_utf8_lossy(&read(output)?).into_owned())
}
