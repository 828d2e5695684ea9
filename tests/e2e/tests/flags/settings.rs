//! Options, the choice of clang, and what is refused.

use std::os::unix::fs::symlink;

use anyhow::{Result, ensure};
use coretrace_abi::layout;
use coretrace_e2e::project::Project;
use coretrace_e2e::run::{self, Outcome};

use crate::project::{FROM_FLAGS, build, moved_to, refusal};

#[test]
fn options_reach_the_program_and_the_last_one_wins() -> Result<()> {
    let project = Project::newest()?;
    let with = |options| {
        let script = format!("$CC $(coretrace flags {options} --cflags --ldflags) main.c");
        run::succeed(&mut project.shell(&script))
    };
    with("--ct-bounds --ct-no-bounds")?;
    ensure!(!project.run_twice()?.stderr.contains("access=main.c:4:"), "the access was checked");
    with("--instrument --ct-modules=alloc --ct-bounds --ct-leaks=off")?;
    project.expect_report()
}

#[test]
fn the_clang_comes_from_the_flag_then_cc_then_ct_clang() -> Result<()> {
    let project = Project::newest()?;
    let own = layout::plugin(project.toolchain.major).display().to_string();
    for script in [
        "REAL=$CC; CC=false CT_CLANG=false coretrace flags --cflags --clang $REAL",
        "CT_CLANG=false coretrace flags --cflags",
        "CT_CLANG=$CC CC=false coretrace flags --cflags",
        "CC=\"ccache $CC -m64\" coretrace flags --cflags",
    ] {
        ensure!(run::succeed(&mut project.shell(script))?.contains(&own), "{script}");
    }
    Ok(())
}

#[test]
fn what_cannot_work_is_refused_with_a_fix() -> Result<()> {
    let project = moved_to("moved")?;
    project.script("old-clang", "echo clang version 11.0.1")?;
    for (script, parts) in [
        ("CC=gcc coretrace flags --cflags", ["CC is 'gcc', which is not a clang", "build with '/"]),
        ("coretrace flags --cflags --clang nowhere", ["--clang is 'nowhere'", "build with '/"]),
        ("CC=./old-clang coretrace flags --cflags", ["no plugin for clang 11", "give that as CC"]),
        ("coretrace flags", ["--cflags", "--ldflags"]),
        ("coretrace flags --cflags --ct-no-stak", ["--ct-no-stak", "--ct-no-stack"]),
        ("coretrace flags --cflags --ct-modules=aloc", ["'aloc'", "'alloc'"]),
        ("coretrace flags --cflags -- -fsanitize=thread", ["=thread", "remove one"]),
        ("CT_RUNTIME_LIB_DIR=. coretrace flags --ldflags", ["is missing", "make install"]),
    ] {
        let message = refusal(&project, script)?;
        ensure!(parts.iter().all(|part| message.contains(part)), "{script}:\n{message}");
    }
    symlink("old-clang", project.path("clang"))?;
    let mut guess = project.shell("CC= PATH=$PWD:$PATH coretrace flags --cflags");
    let Outcome { status, stderr, .. } = run::outcome(&mut guess)?;
    ensure!(status == 0 && stderr.contains("'clang' is clang 11"), "{stderr}");
    Ok(())
}

#[test]
fn an_incompatible_sanitizer_that_the_flags_could_not_see_is_named_at_start_up() -> Result<()> {
    let project = Project::newest()?;
    for sanitizer in ["address", "thread", "memory"] {
        build(
            &project,
            FROM_FLAGS,
            &format!("$CC $CFLAGS -c main.c; $CC main.o $LDFLAGS -fsanitize={sanitizer}"),
        )?;
        let message = refusal(&project, "./a.out")?;
        ensure!(
            message.contains(&format!("-fsanitize={sanitizer} cannot be combined")),
            "{message}"
        );
    }
    Ok(())
}
