//! Shell scripts in a [`Project`], for the routes whose users type commands.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use coretrace_abi::layout::BIN_DIR;

use crate::project::Project;

impl Project {
    /// Stops at the first failure. The prefix is on the search paths, `CC` and `CXX` are stock clang,
    /// and the project's folder is the home and the temporary one.
    pub fn shell(&self, script: &str) -> Command {
        let usual = env::var_os("PATH").unwrap_or_default();
        let path = [self.toolchain.prefix.join(BIN_DIR).into_os_string(), usual].join(":".as_ref());
        let clang = self.toolchain.clang();
        let mut shell = self.inside(Command::new("/bin/sh"), "-ec");
        shell.arg(script).env_clear().env("PATH", path);
        shell.env("HOME", self.folder.path()).env("TMPDIR", self.folder.path());
        shell.env("PKG_CONFIG_PATH", self.lib_dir().join("pkgconfig"));
        shell.env("CXX", format!("{} --driver-mode=g++", clang.display())).env("CC", clang);
        shell
    }

    /// Writes a shell script that can be run.
    pub fn script(&self, name: &str, body: &str) -> Result<()> {
        fs::write(self.path(name), format!("#!/bin/sh\n{body}\n"))?;
        Ok(fs::set_permissions(self.path(name), PermissionsExt::from_mode(0o755))?)
    }
}
