//! A prefix as one file, to unpack anywhere.

use std::env::consts::OS;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{PREFIX, Tree, VERSION, build, tool};

/// Writes the tarball into `folder`, and returns its path.
pub fn pack(tree: &Tree, folder: &Path) -> Result<PathBuf> {
    let [processor, _] = tree.platform.architecture.names();
    let name = format!("coretrace-{VERSION}-{processor}-{OS}");
    let stage = tree.empty_folder("tarball")?;
    build(tree, PREFIX)?.iter().try_for_each(|file| file.install(&stage.join(&name)))?;

    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let tarball = folder.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--force-local", "--no-unquote", "--file"]).arg(&tarball);
    // Nothing of the builder's account, umask or clock goes in.
    tar.args(["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mode=u=rwX,go=rX"]);
    tar.arg(format!("--mtime=@{}", tree.source_date()?));
    tool::run(tar.arg("--directory").arg(stage).arg(name))?;
    Ok(tarball)
}
