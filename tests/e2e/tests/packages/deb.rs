//! `make deb`. The packages are really installed, which takes root or sudo.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use coretrace_e2e::project::Project;
use coretrace_e2e::run::{self, Outcome};

use crate::making;

/// Waits for other users of the package database, which `dpkg` itself does not.
fn apt_get(arguments: &str) -> Command {
    let is_root = run::succeed(Command::new("id").arg("-u")).is_ok_and(|id| id.trim() == "0");
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args(["apt-get", "-qy", "-o", "DPkg::Lock::Timeout=300"]).args(arguments.split(' '));
    command
}

/// Purges these packages when dropped, so also when a test fails.
struct Installed(Vec<String>);

impl Drop for Installed {
    fn drop(&mut self) {
        if let Err(error) = run::succeed(apt_get("purge").args(&self.0)) {
            eprintln!("{error}");
        }
    }
}

fn field(package: &Path, name: &str) -> Result<String> {
    let value = run::succeed(Command::new("dpkg-deb").arg("--field").arg(package).arg(name))?;
    Ok(value.trim().to_owned())
}

fn is_installed(name: &str) -> Result<bool> {
    Ok(run::outcome(Command::new("dpkg-query").args(["--status", name]))?.status == 0)
}

#[test]
fn the_packages_pass_lintian_and_serve_each_stock_clang() -> Result<()> {
    let project = Project::newest()?;
    let packages = making::packages("deb", &project.path("made here"))?;
    run::succeed(Command::new("lintian").args(["--fail-on", "error"]).args(&packages))?;

    let [tools, plugins @ ..] = packages.as_slice() else { anyhow::bail!("no packages") };
    ensure!(!plugins.is_empty() && field(tools, "Depends")?.contains("libc6 (>= "));
    ensure!(field(tools, "Maintainer")? == format!("CoreTrace <{}>", making::ADDRESS));
    let names = packages.iter().map(|file| field(file, "Package")).collect::<Result<Vec<_>>>()?;
    for name in &names {
        ensure!(!is_installed(name)?, "this test would replace your {name}; remove it first");
    }

    // Unpacked, since a container's dpkg may be told to install no documents.
    for (package, name) in packages.iter().zip(&names) {
        let root = project.path(name);
        run::succeed(Command::new("dpkg-deb").arg("--extract").arg(package).arg(&root))?;
        making::expect_licences(&root.join("usr/share/doc").join(name))?;
    }

    let installed = Installed(names.clone());
    run::succeed(apt_get("install --no-remove --no-install-recommends").args(&packages))?;
    for (plugin, name) in plugins.iter().zip(&names[1..]) {
        let major = name.strip_prefix("coretrace-llvm-").context("a plugin's package")?;
        let (clang, depends) = (format!("clang-{major}"), field(plugin, "Depends")?);
        ensure!(depends.contains(&clang) && depends.contains("coretrace (= "), "{depends}");

        let literal = "-fpass-plugin=libcoretrace.so -g main.c -lcoretrace_rt";
        run::succeed(&mut project.inside(Command::new(&clang), literal))?;
        project.expect_report().context(clang.clone())?;
        let mut shim = project.inside(Command::new("/usr/bin/coretrace-cc"), "--instrument main.c");
        run::succeed(shim.env("CT_CLANG", &clang))?;
        project.expect_report().context(clang)?;
    }
    drop(installed);
    for name in &names {
        ensure!(!is_installed(name)?, "{name} is still installed");
    }
    Ok(())
}

#[cfg(not(target_arch = "aarch64"))]
#[test]
fn packages_can_be_made_for_arm64() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for package in making::packages("deb TARGET=aarch64-linux-gnu", folder.path())? {
        ensure!(field(&package, "Architecture")? == "arm64");
        ensure!(field(&package, "Depends")?.contains("libc6"));
        // It fails a package whose programs are for another processor.
        run::succeed(Command::new("lintian").args(["--fail-on", "error"]).arg(&package))?;
    }
    Ok(())
}

#[test]
fn a_missing_or_broken_address_is_an_error_that_names_the_fix() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for address in ["", "a@b.example>\nEssential: yes"] {
        let Outcome { status, stderr, .. } = making::attempt("deb", folder.path(), address)?;
        ensure!(status != 0 && stderr.contains("git config user.email ADDRESS"), "{stderr}");
    }
    Ok(())
}
