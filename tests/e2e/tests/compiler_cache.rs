//! ccache, on either side of the shim, and sccache in front of it, must never hand back an object that is out of date.

use std::net::TcpListener;

use anyhow::{Result, ensure};
use coretrace_e2e::terminal::Terminal;

const IN_FRONT: &str = "compile() { ccache coretrace-cc \"$@\"; }";
const BEHIND: &str = r#"mkdir -p links; ln -sf "$(command -v ccache)" links/clang
    export CCACHE_COMPILER="$CT_CLANG" CT_CLANG="$PWD/links/clang"
    compile() { coretrace-cc "$@"; }"#;

struct Cache {
    terminal: Terminal,
    setup: String,
}

impl Cache {
    fn new(setup: &str) -> Result<Cache> {
        Ok(Cache { terminal: Terminal::newest()?, setup: setup.to_owned() })
    }

    fn hits(&self, flags: &str) -> Result<bool> {
        self.terminal.succeed_silently(&format!(
            r#"export CCACHE_DIR="$PWD/cache" CCACHE_STATSLOG="$PWD/log"; rm -f log main.o
               {}
               compile {flags} -Werror -MD -c main.c"#,
            self.setup
        ))?;
        let log = self.terminal.read("log")?;
        let (hit, missed) = (log.contains("_cache_hit\n"), log.contains("\ncache_miss\n"));
        ensure!(hit != missed, "ccache did not take the command:\n{log}");
        Ok(hit)
    }

    fn misses_once(&self, flags: &str) -> Result<()> {
        ensure!(!self.hits(flags)?, "a stale object was used for '{flags}'");
        ensure!(self.hits(flags)?, "an unchanged build missed with '{flags}'");
        Ok(())
    }

    fn notices_options_and_the_plugin(&self) -> Result<()> {
        for flags in ["", "--instrument", "--instrument --ct-no-bounds"] {
            self.misses_once(flags)?;
        }
        ensure!(self.hits("--instrument")?, "the earlier object was forgotten");
        self.terminal.succeed(r#"echo >> "$PLUGIN""#)?;
        self.misses_once("--instrument")?;
        self.terminal.succeed("coretrace-cc --instrument main.o")?;
        self.terminal.project.expect_report()
    }
}

#[test]
fn in_front_of_the_shim() -> Result<()> {
    Cache::new(IN_FRONT)?.notices_options_and_the_plugin()
}

#[test]
fn in_front_of_the_shim_in_depend_mode() -> Result<()> {
    Cache::new(&format!("export CCACHE_DEPEND=1; {IN_FRONT}"))?.notices_options_and_the_plugin()
}

#[test]
fn in_front_of_the_shim_with_time_macros_ignored() -> Result<()> {
    let setup = format!("export CCACHE_SLOPPINESS=time_macros; {IN_FRONT}");
    Cache::new(&setup)?.notices_options_and_the_plugin()
}

#[test]
fn behind_the_shim() -> Result<()> {
    Cache::new(BEHIND)?.notices_options_and_the_plugin()
}

#[test]
fn in_front_of_the_shim_it_notices_another_clang() -> Result<()> {
    let mut cache = Cache::new(IN_FRONT)?;
    cache.misses_once("--instrument")?;
    cache.terminal.succeed(
        r#"printf '#!/bin/sh\nexec "%s" "$@"' "$CT_CLANG" > other-clang; chmod +x other-clang"#,
    )?;
    cache.setup += "; export CT_CLANG=./other-clang";
    cache.misses_once("--instrument")
}

/// The server is this test's own, on a free port of the loopback interface.
#[test]
fn sccache_notices_the_plugin_and_another_clang() -> Result<()> {
    let terminal = Terminal::newest()?;
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let counts = terminal.succeed(&format!(
        r#"export SCCACHE_DIR="$PWD/cache" SCCACHE_CONF="$PWD/none.toml" SCCACHE_SERVER_PORT={port}
           : > none.toml; sccache --start-server > server.log 2>&1
           trap 'sccache --stop-server > server.log' EXIT
           printf '#!/bin/sh\nexec "%s" "$@"' "$CT_CLANG" > other-clang; chmod +x other-clang
           twice() {{
               for _ in 1 2; do sccache coretrace-cc --instrument -Werror -MD -c main.c -o main.o; done
               sccache --show-stats | awk '/^Cache (hits|misses) +[0-9]/ {{ printf "%s ", $3 }}'
           }}
           twice; echo >> "$PLUGIN"; twice; export CT_CLANG="$PWD/other-clang"; twice"#
    ))?;
    assert_eq!(counts, "1 1 2 2 3 3 ");
    terminal.succeed("coretrace-cc --instrument main.o")?;
    terminal.project.expect_report()
}

#[test]
fn preprocessing_for_the_user_shows_nothing_of_this() -> Result<()> {
    let terminal = Terminal::newest()?;
    let preprocess = "coretrace-cc --instrument -E main.c";
    let cached = terminal.succeed(&format!(r#"CCACHE_DIR="$PWD/cache" ccache {preprocess}"#))?;
    assert_eq!(cached, terminal.succeed(preprocess)?);
    Ok(())
}
