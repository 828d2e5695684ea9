# shellcheck shell=bash
# The C, C++, OpenMP and Boehm libraries of other Debian releases, unpacked into the build folder.
# Sourced, after packages.sh and conda.sh.

# Prints the address that this system gets Debian's packages from.
debian_archive() {
    update_package_lists_if_stale
    # shellcheck disable=SC2016  # The variable is apt's own.
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# download_libraries SUITE: into the current folder, with package lists apart from the system's.
download_libraries() {
    local archive gcc openmp
    archive=$(debian_archive)
    [[ $archive ]] || die "apt knows no Debian archive to get $1's C library from; run this on Debian."
    mkdir -p lists/partial cache/archives/partial sources
    : >status
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $archive $1 main" >sources.list
    local apart=(-qq -o "Dir::Etc::sourcelist=$PWD/sources.list" -o "Dir::Etc::sourceparts=$PWD/sources"
        -o "Dir::State::lists=$PWD/lists" -o "Dir::State::status=$PWD/status" -o "Dir::Cache=$PWD/cache"
        -o "APT::Sandbox::User=$(id -un)")
    apt-get "${apart[@]}" update &&
        gcc=$(LC_ALL=C apt-cache "${apart[@]:1}" depends g++ | sed -n 's/.*Depends: g++-\([0-9]*\)$/\1/p') &&
        openmp=$(LC_ALL=C apt-cache "${apart[@]:1}" depends libomp5 | sed -n 's/.*Depends: \(libomp5-.*\)/\1/p') &&
        apt-get "${apart[@]}" download libc6 libc6-dev linux-libc-dev libgcc-s1 libstdc++6 libgc1 \
            "libgcc-$gcc-dev" "libstdc++-$gcc-dev" "${openmp:-libomp5}"
}

# require_glibc SUITE: makes a sysroot, glibc-SUITE, in the folder of all that was fetched.
require_glibc() {
    local root=${fetched_dir:?}/glibc-$1 file
    local work=$root.partial
    [[ ! -d $root ]] || return 0
    has_apt || die "apt-get is needed to fetch the C library of Debian $1."
    say "Fetching from Debian $1: its C and C++ libraries"
    rm -rf "$work"
    mkdir -p "$work"
    (cd "$work" && download_libraries "$1") >&2 || die "apt-get could not fetch the libraries of Debian $1."
    for file in "$work"/*.deb; do dpkg-deb --extract "$file" "$work/root"; done
    # Newer releases keep everything under usr, but their linker scripts still name these.
    for file in lib lib64; do [[ -e $work/root/$file ]] || ln -s "usr/$file" "$work/root/$file"; done
    # An absolute link would lead to this system's own library.
    find "$work/root" -type l -lname '/*' | while read -r file; do
        ln -sfnr "$work/root$(readlink "$file")" "$file"
    done
    mv "$work/root" "$root"
    rm -rf "$work"
}
