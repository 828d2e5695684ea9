# shellcheck shell=bash
# The system's package manager. Sourced; all messages go to stderr.

say() { printf '%s\n' "$*" >&2; }
die() { say "error: $*"; exit 1; }
have() { command -v "$1" >/dev/null; }

has_apt() { have apt-get && have apt-cache; }
can_be_root() { ((EUID == 0)) || have sudo; }

apt_get() {
    local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@")
    ((EUID == 0)) || command=(sudo "${command[@]}")
    "${command[@]}" >&2
}

is_packaged() {
    has_apt && [[ $(LC_ALL=C apt-cache policy "$1") == *'Candidate: '[0-9]* ]]
}

update_package_lists() {
    say "Updating the package lists."
    # One unreachable source fails the update, yet the others may have all that is needed.
    apt_get update || say "warning: some package lists could not be updated."
}

# For questions about what is packaged, which absent or old lists would answer wrongly.
update_package_lists_if_stale() {
    has_apt && can_be_root || return 0
    local lists=/var/lib/apt/lists
    if ! compgen -G "$lists/*_Packages*" >/dev/null ||
        [[ -z $(find "$lists" -maxdepth 1 -mtime -1 -print -quit) ]]; then
        update_package_lists
    fi
}

install_packages() {
    has_apt || die "install your system's equivalents of these Debian packages, then try again: $*"
    can_be_root || die "packages are missing and there is no sudo. As root, run: apt-get install $*"
    say "Installing: $*"
    local install=(install -y --no-install-recommends "$@")
    # Old lists name files that the mirrors no longer have, so a failure earns one more try.
    if apt-get --simulate "${install[@]}" &>/dev/null && apt_get "${install[@]}"; then
        return
    fi
    update_package_lists
    apt_get "${install[@]}" || die "apt-get could not install: $*"
}
