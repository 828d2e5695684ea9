//! `make dist`.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use coretrace_e2e::project::Project;
use coretrace_e2e::run;

use crate::making;

#[test]
fn the_tarball_works_wherever_it_is_unpacked_and_is_the_same_each_time() -> Result<()> {
    let project = Project::newest()?;
    let tarball = making::packages("dist", &project.path("made here"))?.remove(0);
    let again = making::packages("dist", &project.path("and here"))?.remove(0);
    ensure!(fs::read(&tarball)? == fs::read(again)?, "two builds differ");

    let prefix = project.path("some other place");
    fs::create_dir(&prefix)?;
    run::succeed(
        Command::new("tar")
            .current_dir(&prefix)
            .arg("--strip-components=1")
            .arg("-xf")
            .arg(tarball),
    )?;
    ensure!(prefix.join("share/man/man1/coretrace-cc.1").is_file());
    making::expect_licences(&prefix.join("share/doc/coretrace"))?;
    run::succeed(Command::new(prefix.join("bin/cpp-sentinel")).arg("list-rules"))?;
    let shim = prefix.join("bin/coretrace-cc");
    let archive = fs::metadata(prefix.join("lib/libcoretrace_rt.a"))?;
    ensure!(fs::metadata(&shim)?.len() < archive.len(), "the shim seems to carry the runtime");

    let mut compile = project.inside(Command::new(shim), "--instrument -O2 main.c");
    run::succeed(compile.env("XDG_CACHE_HOME", project.path("cache")))?;
    ensure!(!project.path("cache").exists(), "a prefix needs no cache");
    project.expect_report()
}
