# shellcheck shell=bash
# What it takes to build for the other processor, and to run AArch64 programs on x86-64.
# Sourced, after packages.sh, conda.sh and releases.sh.

if [[ $(uname -m) == aarch64 ]]; then
    cross_processor=x86_64 cross_compiler=g++-x86-64-linux-gnu
else
    cross_processor=aarch64 cross_compiler=g++-aarch64-linux-gnu
fi

needs_emulator() { [[ $cross_processor == aarch64 ]]; }

missing_for_cross() { have "$cross_processor-linux-gnu-g++" || echo "$cross_compiler"; }

# Exports CROSS_RUSTC if the usual compiler cannot be given the other processor's library.
require_cross_rust() {
    local triple=$cross_processor-unknown-linux-gnu fetched=${fetched_dir:?}/rust-cross/bin/rustc
    [[ ! -d $(rustc --print target-libdir --target "$triple") ]] || return 0
    if [[ ! -x $fetched ]]; then
        if have rustup && rustup target add "$triple" >&2; then return; fi
        have micromamba || die "Rust's library for $triple is missing; install it, then try again."
        conda_fetch rust-cross rust "rust-std-$triple"
    fi
    export CROSS_RUSTC=$fetched
}

# unpack_packages NAME SUITE ARCHITECTURE PACKAGE...: into a folder of that name, with nothing that they
# depend on. A package that ends in "+" stands for the first one that it depends on.
unpack_packages() {
    local root=${fetched_dir:?}/$1 file package apart
    local work=$root.partial
    [[ ! -d $root ]] || return 0
    say "Fetching from Debian $2 for $3: ${*:4}"
    rm -rf "$work"
    mkdir -p "$work"
    (
        cd "$work" && use_release deb "$2" "$3" || exit
        for package in "${@:4}"; do
            if [[ $package == *[^+]+ ]]; then
                package=$(LC_ALL=C apt-cache "${apart[@]:1}" depends "${package%+}" |
                    sed -n 's/.*Depends: \(linux-image.*\)/\1/p')
            fi
            apt-get "${apart[@]}" download "$package" || exit
        done
    ) >&2 || die "apt-get could not fetch: ${*:4}"
    for file in "$work"/*.deb; do dpkg-deb --extract "$file" "$work/root"; done
    mv "$work/root" "$root"
    rm -rf "$work"
}

# Before version 8, qemu takes seconds and gigabytes to reserve a large address space.
require_qemu_user() {
    [[ ! -x ${fetched_bin:?}/qemu-aarch64-recent ]] || return 0
    unpack_packages qemu-user trixie amd64 qemu-user
    expose_fetched qemu-user/usr/bin/qemu-aarch64 qemu-aarch64-recent
}

# Debian's kernels with pages of 4 and 16 KB, and a shell for them to start.
require_guests() {
    unpack_packages guest-4k trixie arm64 linux-image-arm64+
    unpack_packages guest-16k trixie arm64 linux-image-arm64-16k+
    unpack_packages guest-shell trixie arm64 busybox-static
}

# require_arm64_sanitizer VERSION: for the benchmark.
require_arm64_sanitizer() { unpack_packages "asan-arm64-$1" own arm64 "libclang-rt-$1-dev"; }
