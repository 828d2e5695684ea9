//! ccache, on either side of the shim, must never hand back an object that is out of date.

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

#[test]
fn preprocessing_for_the_user_shows_nothing_of_this() -> Result<()> {
    let terminal = Terminal::newest()?;
    let preprocess = "coretrace-cc --instrument -E main.c";
    let cached = terminal.succeed(&format!(r#"CCACHE_DIR="$PWD/cache" ccache {preprocess}"#))?;
    assert_eq!(cached, terminal.succeed(preprocess)?);
    Ok(())
}
