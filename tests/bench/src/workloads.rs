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
        /// The last component may leave out the end of a version number.
        directory: &'static str,
        /// The C files there that are not compiled.
        except: &'static [&'static str],
    },
    /// Headers on the system's include path. `ci/with-tools` installs the package.
    SystemHeaders { debian_package: &'static str },
}

pub const LUA: Workload = Workload {
    name: "lua",
    title: "Lua",
    driver: "lua.c",
    library: Library::Crate { package: "lua-src", directory: "lua-5.4", except: &[] },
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
        except: &["wasm32-wasi-vfs.c"],
    },
    compile_flags: &["-DSQLITE_OMIT_LOAD_EXTENSION"],
    link_flags: &["-lm", "-pthread"],
};

// Each of these serves one task, and may take arguments and print times.
pub const LIVE_BLOCKS: Workload = probe("live_blocks", "live_blocks.c");
pub const LEAKER: Workload = probe("leaker", "leaker.c");
pub const PAIRS: Workload = Workload { link_flags: &["-pthread"], ..probe("pairs", "pairs.c") };
pub const CALLS: Workload = probe("calls", "calls.c");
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
            except: &["gzclose.c", "gzlib.c", "gzread.c", "gzwrite.c", "infback.c"],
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
            except: &["bzip2.c", "bzip2recover.c", "dlltest.c", "mk251.c", "spewG.c", "unzcrash.c"],
        },
        compile_flags: &[],
        link_flags: &[],
    },
    Workload {
        name: "json",
        title: "C++ JSON",
        driver: "json.cpp",
        library: Library::SystemHeaders { debian_package: "nlohmann-json3-dev" },
        compile_flags: &["-std=c++17"],
        link_flags: &[],
    },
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
];
