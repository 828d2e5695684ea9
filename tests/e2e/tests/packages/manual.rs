//! The man pages and completions of a prefix, as their readers see them.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use coretrace_e2e::run::{self, Outcome};
use coretrace_e2e::toolchain::Toolchain;

/// What is typed, and the word that it must become.
const COMPLETIONS: [(&str, &str); 7] = [
    ("coretrace-cc --instr", "--instrument"),
    ("coretrace-cxx -O2 --ct-no-prov", "--ct-no-provenance"),
    ("coretrace-cc --ct-mod", "--ct-modules="),
    ("coretrace-cc --ct-leaks=lo", "--ct-leaks=lost"),
    ("coretrace --vers", "--version"),
    ("coretrace ana", "analyze"),
    ("cpp-sentinel analyze --upd", "--update-baseline"),
];

fn installed(place: &str) -> PathBuf {
    Toolchain::newest().prefix.join(place)
}

#[test]
fn every_command_has_a_page_that_shows_the_flags_of_its_help() -> Result<()> {
    for command in installed("bin").read_dir()? {
        let command = command?;
        let name = command.file_name().display().to_string();
        let mut groff = Command::new("groff");
        groff.args(["-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n"]);
        let Outcome { status, stdout: page, stderr } =
            run::outcome(groff.arg(installed(&format!("share/man/man1/{name}.1"))))?;
        ensure!(status == 0 && stderr.is_empty(), "{name}: {stderr}");
        // The flags and help of the tools for CMake are LLVM's.
        let is_llvms = |tool: &&str| tool.starts_with("llvm-") || tool.starts_with("clang-");
        if let Some(tool) = name.strip_prefix("coretrace-").filter(is_llvms) {
            ensure!(page.contains(&format!("{tool}(1)")), "{page}");
            continue;
        }
        let help = run::succeed(Command::new(command.path()).arg("--help"))?;
        let flags: Vec<_> = help.split_whitespace().filter(|word| word.starts_with("--")).collect();
        ensure!(flags.len() > 1 && flags.iter().all(|flag| page.contains(flag)), "{page}");
    }
    Ok(())
}

#[test]
fn bash_completes_flags() -> Result<()> {
    // Calls the function as bash does, with only what follows an "=" as the word to replace.
    let script = r#"COMP_LINE=$1 COMP_POINT=${#1} COMP_WORDS=($1) word=${1##* }
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) name=${COMP_WORDS[0]} piece=${word##*=}
        . "./$name" && [[ $(complete -p "$name") =~ -F\ ([^ ]+) ]] || exit
        "${BASH_REMATCH[1]}" "$name" "$piece" "${COMP_WORDS[-2]}"
        echo "${word%"$piece"}${COMPREPLY[*]}""#;
    for (typed, expected) in COMPLETIONS {
        let mut bash = Command::new("bash");
        bash.current_dir(installed("share/bash-completion/completions"));
        let offered = run::succeed(bash.args(["-c", script, "bash", typed]))?;
        ensure!(offered.trim() == expected, "{typed}: {offered}");
    }
    Ok(())
}

#[cfg(feature = "long")]
#[test]
fn fish_completes_flags_and_files() -> Result<()> {
    let script = "set fish_complete_path $PWD; complete --do-complete $argv[1]";
    let file = ("coretrace-cc -c coretrace-cx", "coretrace-cxx.fish");
    for (typed, expected) in COMPLETIONS.into_iter().chain([file]) {
        let mut fish = Command::new("fish");
        // Fish loads completions only for commands that exist.
        let path = std::env::join_paths([installed("bin"), "/usr/bin".into()])?;
        fish.current_dir(installed("share/fish/vendor_completions.d")).env("PATH", path);
        let offered = run::succeed(fish.args(["--no-config", "-c", script, typed]))?;
        ensure!(offered.split_whitespace().next() == Some(expected), "{typed}: {offered}");
    }
    Ok(())
}

#[cfg(feature = "long")]
#[test]
fn zsh_completes_flags_and_files() -> Result<()> {
    // Zsh completes only on a terminal. After the tab, control-A turns the line into an `echo`.
    let script = r#"zmodload zsh/zpty && zpty shell zsh -f
        zpty -w shell 'bindkey -e; fpath=($PWD $fpath); autoload compinit; compinit -uD; echo $((6*7))!'
        zpty -r shell seen '*42!*'
        zpty -w shell "$1"$'\t\C-aecho $((6*8)): \C-e :$((6*9))'
        zpty -r shell seen '*48: * :54*' && print -r -- ${${seen##*48: }%% :54*}"#;
    let file = ("coretrace-cc -c _coretrace-cx", "_coretrace-cxx");
    for (typed, expected) in COMPLETIONS.into_iter().chain([file]) {
        let mut zsh = Command::new("timeout");
        zsh.current_dir(installed("share/zsh/site-functions"));
        let line = run::succeed(zsh.args(["60", "zsh", "-fc", script, "zsh", typed]))?;
        ensure!(line.split_whitespace().last() == Some(expected), "{typed}: {line}");
    }
    Ok(())
}
