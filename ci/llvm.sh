# shellcheck shell=bash
# Which LLVM versions this machine has or can get. Sourced, after packages.sh.

# Oldest first. Read from the one place that defines the range.
supported_llvm() {
    local layout range
    layout=$(dirname "${BASH_SOURCE[0]}")/../abi/src/layout.rs
    range=$(sed -n 's/.* SUPPORTED_LLVM: .* = \([0-9]*\)\.\.=\([0-9]*\);/\1 \2/p' "$layout")
    [[ $range ]] || die "cannot read SUPPORTED_LLVM from $layout"
    seq "${range% *}" "${range#* }"
}

# llvm_tool NAME VERSION: prints the path of that version of llvm-config or clang, or fails.
llvm_tool() {
    local name=$1 version=$2 candidate option=--version
    [[ $name == clang* ]] && option=-dumpversion
    for candidate in "/usr/lib/llvm-$version/bin/$name" "$name-$version" "$name"; do
        if [[ $("$candidate" "$option" 2>/dev/null) == "$version".* ]]; then
            command -v "$candidate"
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

# chosen_llvm [all | VERSION...]: prints the versions to build for, oldest first.
# With no argument: the newest one installed, else the newest one packaged.
chosen_llvm() {
    local supported chosen=() version
    mapfile -t supported < <(supported_llvm)
    ((${#supported[@]})) || exit 1
    local range="${supported[0]} to ${supported[-1]}"

    if [[ $* == all ]]; then
        mapfile -t chosen < <(available_llvm "${supported[@]}")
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
