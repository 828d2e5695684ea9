# shellcheck shell=bash
# The C, C++, OpenMP and Boehm libraries of other Debian releases, unpacked into the build folder.
# Sourced, after packages.sh, conda.sh and releases.sh.

# download_libraries SUITE: into the current folder.
download_libraries() {
    local gcc openmp apart
    use_release deb "$1" &&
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
