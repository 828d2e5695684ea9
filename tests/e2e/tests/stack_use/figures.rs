//! The worst cases, against real stacks.

use anyhow::{Context, Result};
use coretrace_e2e::terminal::expect;
use serde_json::json;

use crate::project::{ANALYZE, function, listing, project};

#[test]
fn the_worst_case_is_just_above_the_high_water_mark() -> Result<()> {
    let terminal = project()?;
    terminal.succeed("$CT_CLANG -c measure.c")?;
    for sources in ["work.c parts.c", "work.cpp shapes.cpp"] {
        for level in ["-O0", "-O2", "-O2 -fPIC -fno-omit-frame-pointer -fno-inline"] {
            // The unwinder is outside the inputs, and so is the binding of a symbol on first use.
            let flags = format!("{level} -fno-exceptions -fno-stack-protector");
            let script = format!("$CT_CLANG {flags} {sources} measure.o && ./a.out");
            let measured: u64 = terminal.succeed(&script)?.parse()?;
            let listing = listing(&terminal, &format!("{sources} -- {flags}"))?;
            let work = function(&listing, "work");
            let worst = work["maxStack"].as_u64().with_context(|| format!("a bound: {work}"))?;
            assert!(
                (measured..=measured + measured / 10).contains(&worst),
                "{measured} with {level}: {work:#}"
            );
        }
    }
    Ok(())
}

#[test]
fn what_cannot_be_known_makes_a_marked_lower_bound() -> Result<()> {
    let terminal = project()?;
    let source = "\
struct Big { char bytes[4096]; };
volatile int sink;
int count(int n) { if (n) sink = count(n - 1); return sink; }
int pointer(int (*f)(void)) { return f(); }
void copy(struct Big *to, struct Big *from) { *to = *from; }
int dynamic(int n) { volatile char bytes[n]; return bytes[0] = 1; }
int caller(int n) { return count(n) + 1; }
int table(int n) {
    switch (n) { case 0: sink = 3; case 1: sink = 1; case 2: sink = 4; case 3: sink = 2; case 4: sink = 7; }
    return 0;
}
__attribute__((weak)) void hook(void) {}
void hooked(void) { hook(); }
void by_hand(void) { __asm__(\"nop; call hook\"); }
void down(int n);
void up(int n) { if (sink) down(n); }
void down(int n) { sink = n; up(n - 1); }
";
    terminal.write("gaps.c", source)?;
    let optimized = listing(&terminal, "gaps.c -- -O2 -fno-inline")?;
    for (name, reason) in [
        ("count", "recursion"),
        ("caller", "recursion"),
        ("pointer", "indirect calls"),
        ("copy", "calls outside the inputs"),
        ("hooked", "calls of weak functions"),
        ("by_hand", "inline assembly"),
        ("dynamic", "dynamic allocation"),
    ] {
        let it = function(&optimized, name);
        assert_eq!(it["maxStackUnknownReasons"], json!([reason]), "{name}");
        assert_eq!([&it["maxStack"], &it["maxStackUnknown"]], [&json!(null), &json!(true)]);
        assert!(it["maxStackLowerBound"].is_u64(), "{name}");
    }
    for name in ["table", "up"] {
        assert_eq!(function(&optimized, name)["maxStackUnknown"], false, "{name}");
    }
    let protected = listing(&terminal, "gaps.c -- -O2 -fstack-protector-all -mno-such-gcc-flag")?;
    assert_eq!(function(&protected, "table")["maxStackUnknown"], true);

    let text = terminal.succeed(&format!("{ANALYZE} gaps.c"))?;
    assert!(text.contains(" bytes or more (indirect calls)\n"), "{text}");
    Ok(())
}

#[test]
fn the_cache_and_the_job_count_change_nothing() -> Result<()> {
    let terminal = project()?;
    let run = |options: &str| expect(&terminal, &format!("{ANALYZE} work.c parts.c {options}"), 0);
    let first = run("-j 1").stdout;
    assert_eq!(run("-j 4 --cache-dir cache").stdout, first);
    let warm = run("--cache-dir cache");
    assert!(warm.stdout == first && warm.stderr.contains("2 from the cache"), "{}", warm.stderr);

    assert_ne!(run("--cache-dir cache -- -fomit-frame-pointer").stdout, first);
    terminal.succeed("sed -i 's/name.size./name[2 * size]/' fill.h")?;
    let edited = run("--cache-dir cache").stdout;
    assert!(edited != first && edited == run("").stdout);

    terminal.succeed("mkdir early late; cp fill.h old.h; mv fill.h late")?;
    assert_eq!(run("--cache-dir cache -- -Iearly -Ilate").stdout, edited);
    terminal.succeed("sed 's/2 . size/size/' old.h >early/fill.h")?;
    assert_eq!(run("--cache-dir cache -- -Iearly -Ilate").stdout, first);
    Ok(())
}
