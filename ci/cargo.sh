# shellcheck shell=bash
# Programs that Cargo builds. Sourced.

# executables ARGUMENT...: runs Cargo, and prints the path of each program that it built.
executables() {
    cargo "$1" --locked --message-format=json-render-diagnostics "${@:2}" |
        sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
}
