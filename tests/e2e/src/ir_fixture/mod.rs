//! Runs the plugin on an IR fixture, and counts what it left in each function.

mod preheader;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use coretrace_abi::symbols;
use coretrace_abi::target::X86_64_LINUX;

use crate::folders::workspace;
use crate::run;
use crate::toolchain::Toolchain;

pub fn test(source: &Path, toolchain: &Toolchain) -> Result<()> {
    let plugin = format!("-fpass-plugin={}", toolchain.plugin().display());
    let output = compile(source, toolchain, &["-O0", &plugin])?;

    let input = std::fs::read_to_string(workspace().join(source))?;
    let expectations = expectations(&input)?;
    ensure!(!expectations.is_empty(), "the fixture expects nothing");
    let (mut preheaders, mut faults) = (Vec::new(), Vec::new());
    for (name, expectation) in expectations {
        if let Some(preheader) = preheader::Expectation::parse(name, expectation) {
            preheaders.push(preheader);
            continue;
        }
        let body = body_of(name, &output)?;
        for (what, expected) in counts(expectation)? {
            let found = count_in(body, what);
            if found != expected {
                faults.push(format!("{name} has {what}={found}, not {expected}:\n{body}"));
            }
        }
    }
    faults.extend(preheader::faults(&preheaders, &output, toolchain)?);
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

/// The oldest clang that can read the fixture.
pub fn min_llvm(input: &str) -> Result<u32> {
    let stated = input.lines().find_map(|line| line.strip_prefix("; min-llvm: "));
    Ok(stated.map(str::parse).transpose()?.unwrap_or(0))
}

fn compile(source: &Path, toolchain: &Toolchain, flags: &[&str]) -> Result<String> {
    let mut clang = Command::new(toolchain.clang());
    clang.current_dir(workspace()).args(flags).args(["-w", "-S", "-emit-llvm", "-o", "-"]);
    run::succeed(clang.arg(source))
}

/// Each directive, after the name of the function that follows it.
fn expectations(input: &str) -> Result<Vec<(&str, &str)>> {
    let (mut found, mut pending) = (Vec::new(), Vec::new());
    for line in input.lines() {
        pending.extend(line.strip_prefix(";@ "));
        if let Some(name) = line.strip_prefix("define ").and_then(name_of) {
            found.extend(pending.drain(..).map(|expectation| (name, expectation)));
        }
    }
    ensure!(pending.is_empty(), "no function follows {pending:?}");
    Ok(found)
}

/// Reads `WHAT=COUNT …`, where a WHAT with spaces is in double quotes.
fn counts(mut rest: &str) -> Result<Vec<(&str, usize)>> {
    let mut counts = Vec::new();
    while !rest.is_empty() {
        let parts = rest.strip_prefix('"').map_or(rest.split_once('='), |t| t.split_once("\"="));
        let (what, after) = parts.with_context(|| format!("expected WHAT=COUNT, not {rest}"))?;
        let count;
        (count, rest) = after.split_once(' ').unwrap_or((after, ""));
        counts.push((what, count.parse()?));
    }
    Ok(counts)
}

fn name_of(definition: &str) -> Option<&str> {
    definition.split(['@', '(']).nth(1)
}

fn body_of<'a>(name: &str, module: &'a str) -> Result<&'a str> {
    let function = module.split("\ndefine ").skip(1).find(|text| name_of(text) == Some(name));
    function.context("a function is gone")?.split("\n}").next().context("a function does not end")
}

fn count_in(body: &str, what: &str) -> usize {
    let count = |text: &str| body.matches(text).count();
    match what {
        "shadow-loads" => count(&X86_64_LINUX.shadow_offset.to_string()),
        "slow-calls" => count(symbols::CHECK) + count(symbols::PORTABLE_CHECK),
        "range-checks" => count(symbols::RANGES_ARE_VALID),
        "frames" => count(symbols::ENTER_FRAME),
        "limits" => count(symbols::INTERIOR_LIMIT),
        "extents" => count(symbols::REMEMBER),
        "size-compares" => count("icmp uge i64"),
        text => count(text),
    }
}
