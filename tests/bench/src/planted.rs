//! Plants an off-by-one in a scratch copy of Lua, and expects a report at its line.
//!
//! The bug is the classic one: a string's block has no room for the terminating zero.
//! AddressSanitizer, when it is among the variants, confirms the expected line independently.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::build::{Builder, OptLevel};
use crate::process;
use crate::sources::{self, Sources, Workspace};
use crate::toolchain::Toolchain;
use crate::variant::Variant;
use crate::workloads::LUA;

const FILE: &str = "lstring.c";
const CORRECT_SIZE: &str = "totalsize = sizelstring(l);";
const SHORT_SIZE: &str = "totalsize = sizelstring(l) - 1;";
const OVERFLOWING_WRITE: &str = "[l] = '\\0';";

pub fn check(
    workspace: &Workspace,
    toolchain: &Toolchain,
    opt: OptLevel,
    checkers: &[Variant],
) -> Result<()> {
    ensure!(
        !checkers.contains(&Variant::Valgrind),
        "Valgrind's build has no source lines to report; pass other --variants"
    );
    let scratch = tempfile::tempdir()?;
    let original = workspace.sources(&LUA)?.library_dir.context("Lua has no sources to copy")?;
    for file in sources::entries(&original)? {
        fs::write(scratch.path().join(file.strip_prefix(&original)?), fs::read(&file)?)?;
    }
    let line = plant(&scratch.path().join(FILE)).with_context(|| {
        format!("cannot plant a bug in Lua's {FILE}; update tests/bench/src/planted.rs")
    })?;
    let site = format!("{FILE}:{line}");

    let sources = Sources::new(&LUA, Some(scratch.path().to_owned()))?;
    let builder = Builder { toolchain, opt, directory: scratch.path() };
    for (checker, executable) in &builder.build(&[sources], checkers)?[0].executables {
        let run = process::run_to_any_end(&mut checker.command(executable))?;
        ensure!(
            !run.status.success() && reports_overflow(*checker, &run.stderr, &site),
            "{checker} {opt} did not stop at the overflow in {site} ({}):\n{}",
            run.status,
            run.stderr
        );
        println!("{checker} {opt}: reported the planted overflow at {site}");
    }
    Ok(())
}

/// Returns the number of the line that now overflows.
fn plant(file: &Path) -> Result<usize> {
    let text = fs::read_to_string(file)?;
    only_line_with(&text, CORRECT_SIZE)?;
    fs::write(file, text.replace(CORRECT_SIZE, SHORT_SIZE))?;
    only_line_with(&text, OVERFLOWING_WRITE)
}

pub fn only_line_with(text: &str, wanted: &str) -> Result<usize> {
    let found: Vec<_> = (1..).zip(text.lines()).filter(|(_, line)| line.contains(wanted)).collect();
    let [(number, _)] = found[..] else {
        bail!("`{wanted}` is on {} lines instead of one", found.len());
    };
    Ok(number)
}

fn reports_overflow(checker: Variant, stderr: &str, site: &str) -> bool {
    let (kind, site_label) = match checker {
        Variant::Plain | Variant::Valgrind => return false,
        Variant::Asan => ("AddressSanitizer: heap-buffer-overflow", "SUMMARY:"),
        _ => ("ct: heap-buffer-overflow", "access="),
    };
    let site = format!("{site}:");
    stderr.contains(kind) && stderr.lines().any(|l| l.contains(site_label) && l.contains(&site))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_to_replace_must_be_on_exactly_one_line() {
        assert_eq!(only_line_with("a\nb\nc", "b").unwrap(), 2);
        assert!(only_line_with("a\nc", "b").is_err());
        assert!(only_line_with("b\nb", "b").is_err());
    }

    #[test]
    fn only_the_access_site_counts() {
        let report = "[ERROR] ct: heap-buffer-overflow WRITE of size 1\n\
                      access=/tmp/lstring.c:152:20 ptr=0x10\n\
                      alloc_size=8 alloc_site=/tmp/lauxlib.c:9:1";
        assert!(reports_overflow(Variant::Coretrace, report, "lstring.c:152"));
        assert!(!reports_overflow(Variant::Coretrace, report, "lstring.c:15"));
        assert!(!reports_overflow(Variant::Coretrace, report, "lauxlib.c:9"));
    }
}
