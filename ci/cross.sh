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
# depend on. A package that ends in "+" stands for the one of a like name that it depends on.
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
                    sed -n "s/.*Depends: \(${package%%[-+]*}.*\)/\1/p" | grep . || echo "${package%+}")
            fi
            apt-get "${apart[@]}" download "$package" || exit
        done
    ) >&2 || die "apt-get could not fetch: ${*:4}"
    for file in "$work"/*.deb; do dpkg-deb --extract "$file" "$work/root"; done
    mv "$work/root" "$root"
    rm -rf "$work"
}

# Before version 10.1, qemu lacks SVE2.1 and SME2. The root has the C and C++ libraries that programs
# were linked with, and what else the fixtures use.
require_emulator() {
    local root=$fetched_dir/arm64-root extras=$fetched_dir/arm64-extras/usr tool
    unpack_packages qemu-backport trixie-backports amd64 qemu-user
    expose_fetched qemu-backport/usr/bin/qemu-aarch64 qemu-aarch64-recent
    [[ ! -d $root ]] || return 0
    unpack_packages arm64-extras own arm64 libgc1 libomp5+ binutils-aarch64-linux-gnu libbinutils \
        libctf-nobfd0 zlib1g libzstd1 busybox-static
    mkdir -p "$root.partial"/{bin,lib}
    cp -P /usr/aarch64-linux-gnu/lib/*.so.* "$root.partial/lib"
    find "$extras/.." -path '*/aarch64-linux-gnu/*' -name '*.so*' -exec cp -L -t "$root.partial/lib" {} +
    find "$extras/.." -name busybox -type f -perm -u+x -exec cp -t "$root.partial/bin" {} +
    for tool in objcopy readelf strip; do cp "$extras/bin/aarch64-linux-gnu-$tool" "$root.partial/bin/$tool"; done
    mv "$root.partial" "$root"
}

# Debian's recent qemu-user is linked statically, and so takes no plugin.
require_counting_emulator() {
    [[ ! -x ${fetched_bin:?}/qemu-aarch64-counting ]] || return 0
    have micromamba || die "micromamba is missing; install it to fetch an emulator, then try again."
    conda_fetch qemu-counting qemu-execve-aarch64=10.2
    expose_fetched qemu-counting/bin/qemu-execve-aarch64 qemu-aarch64-counting
}

# Debian's kernels with pages of 4 and 16 KB.
require_guests() {
    unpack_packages guest-4k trixie arm64 linux-image-arm64+
    unpack_packages guest-16k trixie arm64 linux-image-arm64-16k+
}

# require_arm64_sanitizers VERSION: a resource folder for clang, with the sanitizers' runtimes.
require_arm64_sanitizers() {
    local resources=usr/lib/llvm-$1/lib/clang/$1
    unpack_packages "asan-arm64-$1" own arm64 "libclang-rt-$1-dev"
    cp -ru "/$resources/include" "$fetched_dir/asan-arm64-$1/$resources"
}
