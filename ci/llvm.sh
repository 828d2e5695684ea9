# shellcheck shell=bash
# Which LLVM versions this machine has or can get. Sourced, after packages.sh.

# shellcheck source=ci/conda.sh
. "$(dirname "${BASH_SOURCE[0]}")/conda.sh"

# Oldest first. Read from the one place that defines the range.
supported_llvm() {
    local layout range
    layout=$(dirname "${BASH_SOURCE[0]}")/../abi/src/layout.rs
    range=$(sed -n 's/.* SUPPORTED_LLVM: .* = \([0-9]*\)\.\.=\([0-9]*\);/\1 \2/p' "$layout")
    [[ $range ]] || die "cannot read SUPPORTED_LLVM from $layout"
    seq "${range% *}" "${range#* }"
}

# llvm_tool NAME VERSION: prints the path of that version of llvm-config or clang, or fails.
# A fetched one does not count, so that fetching changes no default.
llvm_tool() {
    local name=$1 version=$2 candidate option=--version
    [[ $name == clang* ]] && option=-dumpversion
    for candidate in "/usr/lib/llvm-$version/bin/$name" "$name-$version" "$name"; do
        candidate=$(command -v "$candidate") || continue
        [[ ! ${candidate%/*} -ef $fetched_bin ]] || continue
        if [[ $("$candidate" "$option" 2>/dev/null) == "$version".* ]]; then
            echo "$candidate"
            return
        fi
    done
    return 1
}

is_llvm_installed() { llvm_tool llvm-config "$1" >/dev/null || llvm_tool clang "$1" >/dev/null; }

# Prints those of the given versions that are installed or packaged.
available_llvm() {
    local version lists_checked=
    for version; do
        if ! is_llvm_installed "$version"; then
            [[ $lists_checked ]] || update_package_lists_if_stale
            lists_checked=yes
            is_packaged "llvm-$version-dev" || continue
        fi
        echo "$version"
    done
}

conda_llvm_packages=(clang clangxx llvmdev compiler-rt lld)

# The link is made last, so an interrupted fetch does not count.
is_llvm_fetched() { [[ -x $fetched_bin/clang-$1 ]]; }

# Prints why a version that the system lacks cannot be fetched; nothing if it can.
obstacle_to_fetching() {
    if is_llvm_fetched "$1"; then
        return
    elif ! have micromamba; then
        echo "the system has no package, and micromamba, which could fetch one, is not on PATH"
    elif ! conda_offers "${conda_llvm_packages[@]/%/=$1}"; then
        echo "the system has no package, and conda-forge did not offer all of: ${conda_llvm_packages[*]}"
    fi
}

# Prints those of the given versions that are installed, packaged or can be fetched, and says why
# the others are not.
obtainable_llvm() {
    local version obstacle available
    local -A left_out=()
    available=$(available_llvm "$@" | paste -sd' ')
    for version; do
        obstacle=
        [[ " $available " == *" $version "* ]] || obstacle=$(obstacle_to_fetching "$version")
        if [[ $obstacle ]]; then left_out[$obstacle]+=" $version"; else echo "$version"; fi
    done
    for obstacle in "${!left_out[@]}"; do say "Leaving out LLVM${left_out[$obstacle]}: $obstacle."; done
}

# Prints the llvm-config of a version that the system lacks, after fetching it if need be.
fetched_llvm_config() {
    local version=$1 name=llvm-$1 obstacle
    local home=$fetched_dir/$name
    if ! is_llvm_fetched "$version"; then
        obstacle=$(obstacle_to_fetching "$version")
        [[ -z $obstacle ]] || die "cannot get LLVM $version: $obstacle." \
            "Install its clang, lld and headers; if its llvm-config is not on PATH, name it in LLVM_CONFIG."
        conda_fetch "$name" "${conda_llvm_packages[@]/%/=$version}"
        # This clang comes set up for a glibc, a libstdc++ and a linker of its own, whereas the runtime
        # is built against the system's. Without them it finds the system's, as any other clang does.
        rm -rf "${home:?}"/{bin/*.cfg,bin/{,*-linux-gnu-}{as,ld,ld.bfd,ld.gold},lib/gcc,*-conda-linux-gnu}
        expose_fetched "$name/bin/clang++" "clang++-$version"
        expose_fetched "$name/bin/clang" "clang-$version"
    fi
    echo "$home/bin/llvm-config"
}

# Copies a list of versions, adding the system's newest if the system has none of them.
with_a_system_llvm() {
    local listed supported
    mapfile -t listed
    mapfile -t supported < <(supported_llvm)
    {
        printf '%s\n' "${listed[@]}"
        [[ $(available_llvm "${listed[@]}") ]] || available_llvm "${supported[@]}" | tail -n 1
    } | sort -n
}

# chosen_llvm [all | VERSION...]: prints the versions to build for, oldest first.
# With no argument: the newest one installed, else the newest one packaged.
chosen_llvm() {
    local supported chosen=() version
    mapfile -t supported < <(supported_llvm)
    ((${#supported[@]})) || exit 1
    local range="${supported[0]} to ${supported[-1]}"

    if [[ $* == all ]]; then
        mapfile -t chosen < <(obtainable_llvm "${supported[@]}")
    elif (($#)); then
        for version; do
            [[ " ${supported[*]} " == *" $version "* ]] ||
                die "LLVM_VERSIONS has '$version'; use major versions from $range, or 'all'."
        done
        chosen=("$@")
    else
        for version in "${supported[@]}"; do
            if is_llvm_installed "$version"; then chosen=("$version"); fi
        done
        ((${#chosen[@]})) || mapfile -t chosen < <(available_llvm "${supported[@]}" | tail -n 1)
    fi
    ((${#chosen[@]})) || die "found no LLVM $range, installed or packaged." \
        "Install clang, lld and the LLVM headers of one such version, with gcc and binutils." \
        "If its llvm-config is not on PATH, name it in LLVM_CONFIG."
    printf '%s\n' "${chosen[@]}" | sort -nu
}
