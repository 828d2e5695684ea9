//! A scratch project with one known bug, for trying ways to build it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use coretrace_abi::layout;
use tempfile::TempDir;

use crate::folders::workspace;
use crate::report::ABORTED;
use crate::run::{self, Outcome};
use crate::toolchain::Toolchain;

/// The space shows up any path that a script or a flag leaves unquoted.
pub(crate) const MOVED_PREFIX: &str = "moved prefix";

/// Overflows a block on line 4 when it is given an argument.
pub const PROGRAM: &str = "#include <stdlib.h>
int main(int count, char **arguments) {
    char *block = malloc(8);
    block[6 + count] = 1;
    free(block);
    return 0;
}
";

/// Calls `main` of `./checked.so`.
pub const HOST: &str = r#"#include <dlfcn.h>
int main(int count, char **arguments) {
    void *library = dlopen("./checked.so", RTLD_NOW);
    return library ? ((int (*)(int, char **))dlsym(library, "main"))(count, arguments) : 99;
}
"#;

/// A scratch folder that holds [`PROGRAM`] as `main.c`. Commands run in it.
pub struct Project {
    pub folder: TempDir,
    pub toolchain: Toolchain,
}

impl Project {
    pub fn new(toolchain: Toolchain) -> Result<Project> {
        let project = Project { folder: tempfile::tempdir()?, toolchain };
        fs::write(project.path("main.c"), PROGRAM)?;
        Ok(project)
    }

    pub fn newest() -> Result<Project> {
        Project::new(Toolchain::newest())
    }

    /// With a copy of the prefix, at a path that has a space.
    pub fn moved() -> Result<Project> {
        let mut project = Project::newest()?;
        project.move_prefix(MOVED_PREFIX)?;
        Ok(project)
    }

    /// Goes on with a copy of the prefix in the project's folder.
    pub fn move_prefix(&mut self, name: &str) -> Result<()> {
        let moved = self.path(name);
        run::succeed(Command::new("cp").arg("-RH").arg(&self.toolchain.prefix).arg(&moved))?;
        self.toolchain.prefix = moved;
        Ok(())
    }

    /// Adds the contents of a folder of the workspace.
    pub fn copy_in(&self, folder: &str) -> Result<()> {
        let contents = workspace().join(folder).join(".");
        run::succeed(Command::new("cp").arg("-R").arg(contents).arg(self.folder.path())).map(drop)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn lib_dir(&self) -> PathBuf {
        self.toolchain.prefix.join(layout::LIB_DIR)
    }

    pub fn inside(&self, mut command: Command, arguments: &str) -> Command {
        command.current_dir(self.folder.path()).args(arguments.split_whitespace());
        command
    }

    pub fn clang(&self, arguments: &str) -> Command {
        self.inside(self.toolchain.clang_for(Path::new("main.c")), arguments)
    }

    pub fn bare_plugin(&self, arguments: &str) -> Command {
        let mut clang = self.clang(arguments);
        clang.arg(format!("-fpass-plugin={}", self.toolchain.plugin().display()));
        clang
    }

    pub fn shim(&self, arguments: &str) -> Result<String> {
        run::succeed(&mut self.inside(self.toolchain.shim_for(Path::new("main.c")), arguments))
    }

    /// Runs `a.out` without the bug, which must be clean, and then with it.
    pub fn run_twice(&self) -> Result<Outcome> {
        let program = || run::program(&self.path("a.out"), "");
        let Outcome { status, stderr, .. } = run::outcome(&mut program())?;
        ensure!(status == 0 && stderr.is_empty(), "the innocent run gave {status}:\n{stderr}");
        run::outcome(program().arg("bug"))
    }

    pub fn expect_report(&self) -> Result<()> {
        let Outcome { status, stderr, .. } = self.run_twice()?;
        let parts = ["ct: heap-buffer-overflow WRITE", "access=main.c:4:", "alloc_site=main.c:3:"];
        let is_exact = parts.iter().all(|part| stderr.matches(part).count() == 1);
        ensure!(status == ABORTED && is_exact, "status {status}:\n{stderr}");
        Ok(())
    }
}
