# shellcheck shell=bash
# Packages of any Debian release, reached without changing the system's apt set-up.
# Sourced, after packages.sh.

# Prints the address that this system gets Debian's packages from.
debian_archive() {
    update_package_lists_if_stale
    # shellcheck disable=SC2016  # The variable is apt's own.
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# use_release deb|deb-src SUITE [ARCHITECTURE]: fetches that release's package lists into the current folder, and
# sets the array `apart` to the options that make apt use them in place of the system's. The suite
# "own" stands for those that the system uses.
use_release() {
    local archive
    has_apt || die "apt-get is needed to fetch packages of Debian $2."
    archive=$(debian_archive)
    [[ $archive ]] || die "apt knows no Debian archive to get $2's packages from; run this on Debian."
    mkdir -p lists/partial cache/archives/partial sources
    : >status
    local start="$1 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
    if [[ $2 == own ]]; then
        apt-get indextargets --format "$start \$(REPO_URI) \$(RELEASE) main" 'Origin: Debian' | sort -u
    else
        echo "$start $archive $2 main"
    fi >sources.list
    apart=(-qq -o "Dir::Etc::sourcelist=$PWD/sources.list" -o "Dir::Etc::sourceparts=$PWD/sources"
        -o "Dir::State::lists=$PWD/lists" -o "Dir::State::status=$PWD/status" -o "Dir::Cache=$PWD/cache"
        -o "APT::Sandbox::User=$(id -un)" ${3:+-o "APT::Architecture=$3" -o "APT::Architectures=$3"})
    apt-get "${apart[@]}" update
}
