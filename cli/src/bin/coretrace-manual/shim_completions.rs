//! Completions for a shim: its own flags, and otherwise files.
//!
//! clap cannot describe a command whose unknown flags belong to another program.

use coretrace_driver_shim::help;

/// Each flag as it is typed, with its help. One that takes a value ends in `=`.
fn flags() -> impl Iterator<Item = (&'static str, &'static str)> {
    let typed = |flag: &'static str| flag.trim_end_matches(char::is_uppercase);
    help::flags().into_iter().map(move |(flag, help)| (typed(flag), help))
}

pub fn bash(name: &str) -> String {
    let words: Vec<_> = flags().map(|(flag, _)| flag).collect();
    let (words, function) = (words.join(" "), name.replace('-', "_"));
    format!(
        r#"_{function}() {{
    # Bash breaks words at "=", and replaces only the last piece, which is $2.
    local line=${{COMP_LINE:0:COMP_POINT}} flag
    local word=${{line##*[[:space:]]}}
    COMPREPLY=()
    [[ $word == -* ]] || return 0
    for flag in {words}; do
        [[ $flag == "$word"* ]] && COMPREPLY+=("${{flag:${{#word}}-${{#2}}}}")
    done
    [[ ${{COMPREPLY[*]}} != *= ]] || compopt -o nospace
}}
complete -o default -F _{function} {name}
"#
    )
}

pub fn zsh(name: &str) -> String {
    let rows = |with_value: bool| -> String {
        let chosen = flags().filter(|(flag, _)| flag.ends_with('=') == with_value);
        chosen
            .map(|(flag, help)| format!("    '{flag}:{}'\n", help.replace('\'', r"'\''")))
            .collect()
    };
    format!(
        "#compdef {name}\n\nlocal -a whole=(\n{})\nlocal -a with_value=(\n{})\n\
         [[ $PREFIX == -* ]] && _describe flag whole -- with_value -S '' || _files\n",
        rows(false),
        rows(true)
    )
}

pub fn fish(name: &str) -> String {
    let row = |(flag, help): (&str, &str)| {
        let help = help.replace('\\', r"\\").replace('\'', r"\'");
        format!(
            "complete -c {name} -n 'string match -q -- \"-*\" (commandline -ct)' -a '{flag}' -d '{help}'\n"
        )
    };
    flags().map(row).collect()
}
