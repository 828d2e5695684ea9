//! Runs the plugin on an IR fixture, and counts what it left in each function.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use coretrace_abi::{shadow, symbols};

use crate::run;
use crate::toolchain::{Toolchain, workspace};

pub fn test(source: &Path, toolchain: &Toolchain) -> Result<()> {
    let mut clang = Command::new(toolchain.clang());
    clang.current_dir(workspace()).arg(format!("-fpass-plugin={}", toolchain.plugin().display()));
    let output =
        run::succeed(clang.args(["-O0", "-w", "-S", "-emit-llvm", "-o", "-"]).arg(source))?;

    let input = std::fs::read_to_string(workspace().join(source))?;
    let expectations: Vec<&str> = input.split(";@ ").skip(1).collect();
    ensure!(!expectations.is_empty(), "the fixture expects nothing");
    for expectation in expectations {
        let (counts, rest) = expectation.split_once('\n').context("no function follows")?;
        let name = rest.split(['@', '(']).nth(1).context("no function follows")?;
        let body = body_of(name, &output)?;
        for count in counts.split_whitespace() {
            let (what, expected) = count.split_once('=').context("expected WHAT=COUNT")?;
            let found = count_in(body, what);
            ensure!(
                found == expected.parse()?,
                "{name} has {what}={found}, not {expected}:\n{body}"
            );
        }
    }
    Ok(())
}

fn body_of<'a>(name: &str, module: &'a str) -> Result<&'a str> {
    let is_it = |text: &&str| text.split(['@', '(']).nth(1) == Some(name);
    let function = module.split("\ndefine ").skip(1).find(is_it).context("a function is gone")?;
    function.split("\n}").next().context("a function does not end")
}

fn count_in(body: &str, what: &str) -> usize {
    let count = |text: &str| body.matches(text).count();
    match what {
        "shadow-loads" => count(&shadow::OFFSET.to_string()),
        "slow-calls" => count(symbols::CHECK),
        "sweeps" => count(symbols::SWEEPS_ARE_GOOD),
        "memos" => count(symbols::REMEMBER),
        "frames" => count(symbols::ENTER_FRAME),
        "size-compares" => count("icmp uge i64"),
        text => count(text),
    }
}
