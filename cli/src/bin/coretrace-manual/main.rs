//! Writes the man pages and shell completions into a prefix, from the definitions that the commands
//! parse with. `dist` runs this program, and does not install it.

mod shim_completions;
mod shim_page;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use clap_complete::Shell;
use coretrace_driver_shim::Driver;

const PAGE_SOURCE: &str = concat!("CoreTrace ", env!("CARGO_PKG_VERSION"));

fn main() -> Result<()> {
    let prefix = &PathBuf::from(env::args_os().nth(1).context("usage: coretrace-manual PREFIX")?);
    for command in coretrace::command::definitions() {
        let mut command = command.disable_help_subcommand(true);
        for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
            let script = completions(shell, &command)?;
            write(prefix, completion_place(shell, command.get_name()), script)?;
        }
        command.build();
        write_pages(prefix, &command)?;
    }
    for driver in [Driver::C, Driver::Cxx] {
        let name = driver.command_name();
        write(prefix, page_place(name), shim_page::text(driver, PAGE_SOURCE))?;
        for (shell, script) in [
            (Shell::Bash, shim_completions::bash(name)),
            (Shell::Zsh, shim_completions::zsh(name)),
            (Shell::Fish, shim_completions::fish(name)),
        ] {
            write(prefix, completion_place(shell, name), script)?;
        }
    }
    Ok(())
}

fn write(prefix: &Path, place: String, contents: impl AsRef<[u8]>) -> Result<()> {
    let path = prefix.join(place);
    fs::create_dir_all(path.parent().context("no folder")?)?;
    fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))
}

fn completions(shell: Shell, command: &clap::Command) -> Result<String> {
    // The generator's bash script completes no subcommand's flags if the name has a hyphen.
    let name = command.get_name();
    let stand_in = if shell == Shell::Bash { name.replace('-', "_") } else { name.to_owned() };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command.clone(), &stand_in, &mut script);
    Ok(String::from_utf8(script)?.replace(&format!(" {stand_in}\n"), &format!(" {name}\n")))
}

/// Writes a page for `command`, and one for each subcommand.
fn write_pages(prefix: &Path, command: &clap::Command) -> Result<()> {
    let mut text = Vec::new();
    clap_mangen::Man::new(command.clone()).source(PAGE_SOURCE).render(&mut text)?;
    let name = command.get_display_name().unwrap_or(command.get_name());
    write(prefix, page_place(name), text)?;
    let mut shown = command.get_subcommands().filter(|inner| !inner.is_hide_set());
    shown.try_for_each(|inner| write_pages(prefix, inner))
}

fn page_place(name: &str) -> String {
    format!("share/man/man1/{name}.1")
}

fn completion_place(shell: Shell, name: &str) -> String {
    match shell {
        Shell::Zsh => format!("share/zsh/site-functions/_{name}"),
        Shell::Fish => format!("share/fish/vendor_completions.d/{name}.fish"),
        _ => format!("share/bash-completion/completions/{name}"),
    }
}
