use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use coretrace_abi::layout;
use coretrace_abi::stand_in::StandIn;
use coretrace_driver_shim::{Action, Driver, Environment, Error, Invocation, plan};
use tempfile::TempDir;

/// A prefix with a plugin for LLVM 19, and a `clang-19` on the search path.
pub struct Installation {
    root: TempDir,
    pub environment: Environment,
}

impl Installation {
    pub fn new() -> Self {
        let root = TempDir::new().unwrap();
        let environment = Environment {
            prefix: root.path().to_owned(),
            search_path: Some(root.path().join("path").into()),
            ..Environment::default()
        };
        let installation = Installation { root, environment };
        installation.add_clang("path/clang-19", 19);
        installation.write(layout::plugin(19), "");
        for name in [layout::RUNTIME_ARCHIVE, layout::RUNTIME_SHARED, layout::RUNTIME_EXPORTS] {
            installation.write(Path::new(layout::LIB_DIR).join(name), "");
        }
        for dir in StandIn::ALL.map(layout::stand_in_dir) {
            installation
                .write(Path::new(layout::LIB_DIR).join(dir).join(layout::RUNTIME_SHARED), "");
        }
        installation
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.path().join(relative)
    }

    pub fn write(&self, relative: impl AsRef<Path>, contents: &str) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn add_program(&self, relative: &str) -> PathBuf {
        let path = self.write(relative, "");
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// A link to a clang that cannot run, so its version has to come from its resource folder.
    pub fn add_clang(&self, relative: &str, major: u32) -> PathBuf {
        self.write(format!("llvm-{major}/lib/clang/{major}/include/stddef.h"), "");
        self.link(relative, &self.add_program(&format!("llvm-{major}/bin/clang")))
    }

    pub fn link(&self, relative: &str, target: &Path) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, &path).unwrap();
        path
    }

    /// In commands and in results, `ROOT` stands for the prefix.
    pub fn plan(&self, driver: Driver, command: &str) -> Result<Action, Error> {
        let words = command.split_whitespace().map(|word| word.replace("ROOT", self.root_text()));
        plan(driver, words.map(OsString::from), &self.environment)
    }

    pub fn invocation(&self, driver: Driver, command: &str) -> Invocation {
        match self.plan(driver, command) {
            Ok(Action::Run(invocation)) => invocation,
            other => panic!("'{command}' gave {other:?}"),
        }
    }

    pub fn rewrite(&self, driver: Driver, command: &str) -> String {
        let arguments = self.invocation(driver, command).arguments.join(" ".as_ref());
        arguments.to_str().unwrap().replace(self.root_text(), "ROOT")
    }

    pub fn error(&self, command: &str) -> String {
        self.plan(Driver::C, command).unwrap_err().to_string().replace(self.root_text(), "ROOT")
    }

    fn root_text(&self) -> &str {
        self.root.path().to_str().unwrap()
    }
}

pub fn cc(command: &str) -> String {
    Installation::new().rewrite(Driver::C, command)
}

pub fn cxx(command: &str) -> String {
    Installation::new().rewrite(Driver::Cxx, command)
}

pub fn error(command: &str) -> String {
    Installation::new().error(command)
}

/// The encoded options that the plugin gets.
pub fn options(command: &str) -> String {
    cc(command).split(' ').find_map(|word| word.strip_prefix("coretrace=")).unwrap().to_owned()
}
