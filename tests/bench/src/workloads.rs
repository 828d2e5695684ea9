//! The programs to measure. A new one needs a row here and a driver in `tests/bench/workloads/`.
//!
//! A driver takes no input, prints something that depends on all of its work, and exits with 0.

pub struct Workload {
    pub name: &'static str,
    /// The name for readers of the documentation.
    pub title: &'static str,
    /// In `tests/bench/workloads/`. It is C++ if it ends in `.cpp`.
    pub driver: &'static str,
    pub library: Library,
    pub compile_flags: &'static [&'static str],
    pub link_flags: &'static [&'static str],
}

pub enum Library {
    /// C sources inside a locked Cargo package.
    Crate {
        package: &'static str,
        /// It is on the include path. The last component may leave out the end of a version number.
        directory: &'static str,
        files: Files,
    },
    /// Headers on the system's include path. `ci/with-tools` installs the package.
    SystemHeaders { debian_package: &'static str },
}

/// The files of a library's directory that are compiled.
pub enum Files {
    /// Every C file, less these.
    AllBut(&'static [&'static str]),
    /// Their names, without `.c`, by subdirectory.
    Only(&'static [(&'static str, &'static str)]),
}

pub const LUA: Workload = Workload {
    name: "lua",
    title: "Lua",
    driver: "lua.c",
    library: Library::Crate { package: "lua-src", directory: "lua-5.4", files: Files::AllBut(&[]) },
    // Lua seeds its string hashes from addresses and the clock, which varies the work done.
    compile_flags: &["-DLUA_USE_POSIX", "-Dluai_makeseed(L)=0", "-Dl_randomizePivot()=0"],
    link_flags: &["-lm"],
};

pub const SQLITE: Workload = Workload {
    name: "sqlite",
    title: "SQLite",
    driver: "sqlite.c",
    library: Library::Crate {
        package: "libsqlite3-sys",
        directory: "sqlite3",
        files: Files::AllBut(&["wasm32-wasi-vfs.c"]),
    },
    compile_flags: &["-DSQLITE_OMIT_LOAD_EXTENSION"],
    link_flags: &["-lm", "-pthread"],
};

pub const JSON: Workload = Workload {
    name: "json",
    title: "C++ JSON",
    driver: "json.cpp",
    library: Library::SystemHeaders { debian_package: "nlohmann-json3-dev" },
    compile_flags: &["-std=c++17"],
    link_flags: &[],
};

// Each of these serves one task, and may take arguments and print times.
pub const LIVE_BLOCKS: Workload = probe("live_blocks", "live_blocks.c");
pub const LEAKER: Workload = probe("leaker", "leaker.c");
pub const PAIRS: Workload = Workload { link_flags: &["-pthread"], ..probe("pairs", "pairs.c") };
pub const CALLS: Workload = probe("calls", "calls.c");
pub const SMALL: Workload = probe("small", "small.c");
pub const EMPTY: Workload = probe("empty", "empty.c");
pub const VIRTUAL_CALLS: Workload = probe("virtual_calls", "virtual_calls.cpp");

const fn probe(name: &'static str, driver: &'static str) -> Workload {
    let library = Library::SystemHeaders { debian_package: "libc6-dev" };
    Workload { name, title: name, driver, library, compile_flags: &[], link_flags: &[] }
}

pub const WORKLOADS: &[Workload] = &[
    LUA,
    SQLITE,
    Workload {
        name: "zlib",
        title: "zlib",
        driver: "zlib.c",
        library: Library::Crate {
            package: "libz-sys",
            directory: "src/zlib",
            files: Files::AllBut(&["gzclose.c", "gzlib.c", "gzread.c", "gzwrite.c", "infback.c"]),
        },
        compile_flags: &[],
        link_flags: &[],
    },
    Workload {
        name: "bzip2",
        title: "bzip2",
        driver: "bzip2.c",
        library: Library::Crate {
            package: "bzip2-sys",
            directory: "bzip2-1.0",
            files: Files::AllBut(&[
                "bzip2.c",
                "bzip2recover.c",
                "dlltest.c",
                "mk251.c",
                "spewG.c",
                "unzcrash.c",
            ]),
        },
        compile_flags: &[],
        link_flags: &[],
    },
    JSON,
    Workload {
        name: "image",
        title: "PNG and JPEG",
        driver: "image.c",
        library: Library::SystemHeaders { debian_package: "libstb-dev" },
        compile_flags: &[],
        link_flags: &["-lm"],
    },
    Workload {
        name: "dense",
        title: "Dense algebra",
        driver: "dense.cpp",
        library: Library::SystemHeaders { debian_package: "libeigen3-dev" },
        compile_flags: &["-std=c++17", "-DNDEBUG"],
        link_flags: &[],
    },
    Workload {
        name: "sparse",
        title: "Sparse algebra",
        driver: "sparse.cpp",
        library: Library::SystemHeaders { debian_package: "libeigen3-dev" },
        compile_flags: &["-std=c++17", "-DNDEBUG"],
        link_flags: &[],
    },
    Workload {
        name: "containers",
        title: "C++ containers",
        driver: "containers.cpp",
        library: Library::SystemHeaders { debian_package: "g++" },
        compile_flags: &["-std=c++17"],
        link_flags: &[],
    },
    Workload {
        name: "threads",
        title: "Threaded queue",
        driver: "threads.c",
        library: Library::SystemHeaders { debian_package: "libc6-dev" },
        compile_flags: &[],
        link_flags: &["-pthread"],
    },
    Workload {
        name: "quickjs",
        title: "QuickJS",
        driver: "quickjs.c",
        library: Library::Crate {
            package: "rquickjs-sys",
            directory: "quickjs",
            files: Files::Only(&[("", "quickjs dtoa libregexp libunicode")]),
        },
        compile_flags: &["-D_GNU_SOURCE", "-DNDEBUG"],
        link_flags: &["-lm", "-pthread"],
    },
    Workload {
        name: "zstd",
        title: "zstd",
        driver: "zstd.c",
        library: Library::Crate {
            package: "zstd-sys",
            directory: "zstd/lib",
            files: Files::Only(&[
                ("common", "entropy_common error_private fse_decompress xxhash zstd_common"),
                (
                    "compress",
                    "fse_compress hist huf_compress zstd_compress zstd_compress_literals
                     zstd_compress_sequences zstd_compress_superblock zstd_double_fast zstd_fast
                     zstd_lazy zstd_ldm zstd_preSplit",
                ),
                ("decompress", "huf_decompress zstd_ddict zstd_decompress zstd_decompress_block"),
            ]),
        },
        compile_flags: &[
            // No checker sees into assembly.
            "-DZSTD_DISABLE_ASM",
            // These leave out code that the driver does not reach, and second copies of the rest.
            "-DDYNAMIC_BMI2=0",
            "-DZSTD_EXCLUDE_GREEDY_BLOCK_COMPRESSOR",
            "-DZSTD_EXCLUDE_LAZY2_BLOCK_COMPRESSOR",
            "-DZSTD_EXCLUDE_BTLAZY2_BLOCK_COMPRESSOR",
            "-DZSTD_EXCLUDE_BTOPT_BLOCK_COMPRESSOR",
            "-DZSTD_EXCLUDE_BTULTRA_BLOCK_COMPRESSOR",
        ],
        link_flags: &[],
    },
    Workload {
        name: "pcre2",
        title: "PCRE2",
        driver: "pcre2.c",
        library: Library::Crate {
            package: "pcre2-sys",
            directory: "upstream/include",
            files: Files::Only(&[(
                "../src",
                "pcre2_auto_possess pcre2_chartables pcre2_chkdint pcre2_compile
                 pcre2_compile_class pcre2_context pcre2_extuni pcre2_find_bracket pcre2_match
                 pcre2_match_data pcre2_newline pcre2_ord2utf pcre2_script_run pcre2_string_utils
                 pcre2_study pcre2_tables pcre2_ucd pcre2_valid_utf pcre2_xclass",
            )]),
        },
        compile_flags: &[
            "-DHAVE_CONFIG_H",
            "-DPCRE2_CODE_UNIT_WIDTH=8",
            "-DSUPPORT_UNICODE",
            "-DHAVE_MEMMOVE",
        ],
        link_flags: &[],
    },
];
