# shellcheck shell=bash
# Programs that the system does not package, fetched from conda-forge into the build folder.
# Sourced, after packages.sh.

fetched_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/target/tools
# Holds links to the few programs that are meant to be found. The Makefile puts it last on PATH.
fetched_bin=$fetched_dir/bin

# conda_create NAME ARGUMENT...
conda_create() {
    micromamba create --quiet --yes --override-channels --channel conda-forge \
        --prefix "$fetched_dir/$1" "${@:2}"
}

# conda_offers PACKAGE...: whether these can be installed together.
conda_offers() { conda_create trial --dry-run "$@" &>/dev/null; }

# conda_fetch NAME PACKAGE...: installs into a folder of that name, in place of any earlier attempt.
conda_fetch() {
    say "Fetching from conda-forge: ${*:2}"
    rm -rf "${fetched_dir:?}/$1"
    conda_create "$@" >&2 || die "micromamba could not install: ${*:2}"
}

# expose_fetched PROGRAM NAME: PROGRAM is relative to the folder of all that was fetched.
expose_fetched() { mkdir -p "$fetched_bin" && ln -sfn "../$1" "$fetched_bin/$2"; }

# require_from_conda NAME: for a program whose package has the same name.
require_from_conda() {
    have "$1" || [[ -x $fetched_bin/$1 ]] && return
    have micromamba || die "$1 is missing; install it, or micromamba to fetch it, then try again."
    conda_fetch "$1" "$1"
    expose_fetched "$1/bin/$1" "$1"
}
