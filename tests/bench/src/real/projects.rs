//! The projects, each with the recipe that its own AddressSanitizer job follows.

/// The Debian release that all of them come from.
pub const RELEASE: &str = "trixie";

/// The scripts are for `sh -e`, at the top of the source. They find the compilers in `CC` and
/// `CXX`, and the number of jobs in `JOBS`.
pub struct Project {
    pub name: &'static str,
    pub package: &'static str,
    /// Debian's patches are applied unless they need Debian's own build rules.
    pub patched: bool,
    pub configure: &'static str,
    pub build: &'static str,
    /// A program that the build makes, which shows whose runtime was linked.
    pub program: &'static str,
    /// Runs the project's own harness on its arguments, and prints any report.
    pub test: &'static str,
    /// None of these reaches beyond the loopback interface, or kills a process by name.
    pub tests: &'static str,
    /// Whether a line of the harness's output stands for one passed test.
    pub is_pass: fn(&str) -> bool,
    pub bugs: &'static [Bug],
}

/// A change of one line, which the project's harness must then fail on.
pub struct Bug {
    pub kind: Kind,
    pub file: &'static str,
    pub correct: &'static str,
    pub faulty: &'static str,
    pub tests: &'static str,
    /// The report must have a frame in this function.
    pub function: &'static str,
    /// What the harness itself says of the failure.
    pub verdict: &'static str,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Overflow,
    Leak,
}

pub const PROJECTS: &[Project] = &[FRIBIDI, LIBUV, FMT, REDIS, GIT, GIT_LEAK, MICROPYTHON, CPYTHON];

const FRIBIDI: Project = Project {
    name: "fribidi",
    package: "fribidi",
    patched: true,
    // With clang, Meson asks for `b_lundef=false` beside any sanitizer.
    configure: "meson setup build -Db_sanitize=address,undefined -Db_lundef=false -Ddocs=false",
    build: r#"meson compile -C build -j "$JOBS""#,
    program: "build/bin/fribidi",
    test: r#"meson test -C build --no-rebuild --verbose --num-processes 1 -t 20 "$@""#,
    tests: "CapRTL_explicit CapRTL_implicit CapRTL_isolate ISO8859-8_hebrew UTF-8_persian
            UTF-8_reordernsm BidiTest BidiCharacterTest",
    is_pass: |line| line.contains(" OK ") && line.ends_with('s'),
    bugs: &[
        Bug {
            kind: Kind::Overflow,
            file: "lib/fribidi-bidi.c",
            correct: "fribidi_malloc(sizeof(FriBidiPairingNode));",
            faulty: "fribidi_malloc(sizeof(FriBidiPairingNode) - 1);",
            tests: "BidiCharacterTest",
            function: "pairing_nodes_push",
            verdict: " FAIL ",
        },
        Bug {
            kind: Kind::Leak,
            file: "lib/fribidi-bidi.c",
            correct: "fribidi_free(p);",
            faulty: "",
            tests: "BidiCharacterTest",
            function: "pairing_nodes_push",
            verdict: " FAIL ",
        },
    ],
};

/// FriBidi as a workload of the `time` task: the flags come from `CFLAGS`, and any program to run
/// the tests under from `LAUNCHER`.
pub const TIMED: Project = Project {
    configure: "meson setup build --buildtype=plain -Db_lundef=false -Ddocs=false",
    test: r#"
        meson test -C build --no-rebuild --verbose --num-processes 1 -t 20 \
            ${LAUNCHER:+--wrapper "$LAUNCHER"} "$@""#,
    bugs: &[],
    ..FRIBIDI
};

const LIBUV: Project = Project {
    name: "libuv",
    package: "libuv1",
    patched: true,
    configure: "cmake -B build -G Ninja -DBUILD_TESTING=ON -DASAN=ON -DCMAKE_BUILD_TYPE=Debug",
    build: r#"cmake --build build -j "$JOBS" --target uv_run_tests_a"#,
    program: "build/uv_run_tests_a",
    // The runner takes one test or all of them. Here an argument is the start of tests' names.
    test: r#"
        export UV_RUN_AS_ROOT=1 UV_TEST_TIMEOUT_MULTIPLIER=10
        status=0 skipped=7
        for start; do
            names=$(build/uv_run_tests_a --list | grep -o "^$start[a-z0-9_]*")
            for name in $names; do
                # It expects to be refused a file, which root never is.
                if [ "$name" = fs_copyfile ] && [ "$(id -u)" = 0 ]; then continue; fi
                build/uv_run_tests_a "$name" || [ $? = $skipped ] || status=1
            done
        done
        exit $status"#,
    tests: "active async barrier_ condvar_ cwd_ dlerror eintr_ embed env_vars error_message fork_
            fs_ get_ idle_ idna_ ip4_addr ip6_pton ip_name loop_ metrics_ pipe_ process_title
            queue_ random_ run_ semaphore_ shutdown_ signal_ spawn_ stdio_ strscpy strtok
            tcp_close_reset tcp_open tcp_ping_pong tcp_writealot thread_ threadpool_queue_ timer
            utf8_ walk_ we_get_ wtf8",
    is_pass: is_tap_pass,
    bugs: &[
        Bug {
            kind: Kind::Overflow,
            file: "src/unix/core.c",
            correct: "uv__calloc(i, sizeof(**envitems));",
            faulty: "uv__calloc(i - 1, sizeof(**envitems));",
            tests: "env_vars",
            function: "uv_os_environ",
            verdict: "not ok 1 - env_vars",
        },
        Bug {
            kind: Kind::Leak,
            file: "src/uv-common.c",
            correct: "uv__free(envitems[i].name);",
            faulty: "",
            tests: "env_vars",
            function: "uv_os_environ",
            verdict: "not ok 1 - env_vars",
        },
    ],
};

const FMT: Project = Project {
    name: "fmt",
    package: "fmtlib",
    patched: true,
    // fmt has no switch of its own, and `ctest -T` needs the settings that the CTest module writes.
    configure: r#"
        echo 'include(CTest)' >dashboard.cmake
        cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS=-fsanitize=address \
            -DCMAKE_PROJECT_FMT_INCLUDE="$PWD/dashboard.cmake" -DMEMORYCHECK_TYPE=AddressSanitizer \
            -DFMT_DOC=OFF"#,
    build: r#"cmake --build build -j "$JOBS" --target args-test format-test os-test printf-test"#,
    program: "build/bin/os-test",
    test: r#"
        cd build
        rm -rf Testing
        status=0
        ctest -T memcheck --verbose --no-tests=error -R "^($(echo "$@" | tr ' ' '|'))\$" || status=1
        find Testing -name 'MemoryChecker.*' -exec cat {} +
        exit $status"#,
    tests: "args-test format-test os-test printf-test",
    is_pass: |line| line.contains("[       OK ]"),
    bugs: &[
        Bug {
            kind: Kind::Overflow,
            file: "src/os.cc",
            correct: "new char[params.buffer_size]",
            faulty: "new char[params.buffer_size / 16]",
            tests: "os-test",
            function: "file_buffer",
            verdict: "heap-buffer-overflow - 1",
        },
        Bug {
            kind: Kind::Leak,
            file: "src/os.cc",
            correct: "delete[] data();",
            faulty: "",
            tests: "os-test",
            function: "file_buffer",
            verdict: "Direct leak - ",
        },
    ],
};

const REDIS: Project = Project {
    name: "redis",
    package: "redis",
    patched: true,
    configure: "",
    // The default adds `-flto`, which would compile the whole server again for each planted bug.
    build: r#"make -C src -j "$JOBS" SANITIZER=address OPTIMIZATION=-O2 redis-server redis-cli"#,
    program: "src/redis-server",
    // Its compressor reads an uninitialized hash table on purpose, which its Valgrind job suppresses too.
    test: r#"
        echo uninitialized-value:lzf_compress >suppressions.txt
        export CT_SUPPRESSIONS="$PWD/suppressions.txt"
        ./runtest --clients 1 --no-latency --tags -slow $(printf -- '--single %s ' "$@")"#,
    tests: "unit/type/string unit/type/incr unit/type/hash unit/type/stream-cgroups unit/keyspace
            unit/bitfield unit/functions unit/pubsub",
    is_pass: |line| line.starts_with("[ok]"),
    bugs: &[
        Bug {
            kind: Kind::Overflow,
            file: "src/t_string.c",
            correct: "ztrymalloc(lcsalloc);",
            faulty: "ztrymalloc(lcsalloc - sizeof(uint32_t));",
            tests: "unit/type/string",
            function: "lcsCommand",
            verdict: "Sanitizer error: ",
        },
        Bug {
            kind: Kind::Leak,
            file: "src/t_string.c",
            correct: "zfree(lcs);",
            faulty: "",
            tests: "unit/type/string",
            function: "lcsCommand",
            verdict: "Sanitizer error: ",
        },
    ],
};

/// Its harness turns leak checks off in this build; `GIT_LEAK` is its job for those.
const GIT: Project = Project {
    name: "git",
    package: "git",
    patched: true,
    configure: r#"printf '%s\n' "CC = $CC" NO_CURL=1 NO_EXPAT=1 NO_GETTEXT=1 NO_TCLTK=1 >config.mak"#,
    build: r#"make -j "$JOBS" SANITIZE=address"#,
    program: "git",
    test: r#"
        cd t
        status=0
        for number; do sh "$number"-*.sh --verbose || status=1; done
        exit $status"#,
    tests: "t0001 t0030 t0040 t1007 t1450 t3700 t4015 t5302 t6402",
    is_pass: is_tap_pass,
    bugs: &[Bug {
        kind: Kind::Overflow,
        file: "builtin/stripspace.c",
        correct: "write_or_die(1, buf.buf, buf.len);",
        faulty: "buf.buf[buf.alloc] = 0; write_or_die(1, buf.buf, buf.len);",
        tests: "t0030",
        function: "cmd_stripspace",
        verdict: "not ok ",
    }],
};

const GIT_LEAK: Project = Project {
    name: "git-leak",
    build: r#"make -j "$JOBS" SANITIZE=leak"#,
    bugs: &[Bug {
        kind: Kind::Leak,
        file: "builtin/stripspace.c",
        correct: "strbuf_release(&buf);",
        faulty: "",
        tests: "t0030",
        function: "cmd_stripspace",
        verdict: "our logs show we're leaking",
    }],
    ..GIT
};

const MICROPYTHON: Project = Project {
    name: "micropython",
    package: "micropython",
    patched: true,
    // The source exempts this function, which reads the whole stack, only for GCC 4.8 and later.
    configure: "echo fun:gc_get_ptr >ignorelist.txt",
    // Its collector scans the real stack, so its job turns off the check for use after return.
    // Debian's source lacks the submodules for what is left out, and it is older than this clang's
    // warnings.
    build: r#"
        flags='-fsanitize=address -fsanitize-address-use-after-return=never'
        flags="$flags -fsanitize-ignorelist=$PWD/ignorelist.txt"
        make -C ports/unix -j "$JOBS" CC="$CC" CFLAGS_EXTRA="$flags -Wno-error" \
            LDFLAGS_EXTRA="$flags" STRIP= FROZEN_MANIFEST= MICROPY_PY_BTREE=0 MICROPY_PY_SSL=0 \
            MICROPY_SSL_MBEDTLS=0 MICROPY_VFS_LFS1=0 MICROPY_VFS_LFS2=0"#,
    program: "ports/unix/build-standard/micropython",
    test: r#"
        cd tests
        rm -rf results
        status=0
        python3 run-tests.py -j 1 -d "$@" || status=1
        python3 run-tests.py --print-failures
        exit $status"#,
    tests: "basics float import micropython misc stress unicode",
    is_pass: |line| line.starts_with("pass "),
    bugs: &[],
};

const CPYTHON: Project = Project {
    name: "cpython",
    package: "python3.13",
    patched: false,
    configure: "./configure --with-address-sanitizer --without-pymalloc --with-pydebug",
    // The build runs the interpreter, so it needs the options that CPython's job sets throughout.
    build: r#"
        export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:handle_segv=0
        make -j "$JOBS""#,
    program: "python",
    test: r#"
        export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:handle_segv=0
        ./python -m test --verbose "$@""#,
    tests: "test_array test_dict test_exceptions test_generators test_list test_re test_struct",
    is_pass: |line| line.ends_with(" ... ok"),
    bugs: &[],
};

fn is_tap_pass(line: &str) -> bool {
    line.starts_with("ok ") && !line.to_lowercase().contains("# skip")
}
