//! One clang, and how each variant calls it.

use std::fmt;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use coretrace_abi::layout;

use crate::cache::Key;
use crate::process;

/// `Plain` sorts first: the others are compared with it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Variant {
    /// No checks; always built, as the baseline
    Plain,
    /// AddressSanitizer at its defaults
    Asan,
    /// CoreTrace at its defaults
    Coretrace,
    /// CoreTrace with auto-free; `check` makes it scan every 10 ms
    Autofree,
}

impl Variant {
    fn is_ours(self) -> bool {
        matches!(self, Self::Coretrace | Self::Autofree)
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Plain => "plain",
            Self::Asan => "asan",
            Self::Coretrace => "coretrace",
            Self::Autofree => "autofree",
        })
    }
}

#[derive(Clone, Copy)]
pub enum Language {
    C,
    Cxx,
}

pub struct Toolchain {
    clang: Clang,
    prefix: PathBuf,
}

impl Toolchain {
    /// The prefix need not exist unless `variants` has CoreTrace.
    pub fn find(clang: Option<PathBuf>, prefix: &Path, variants: &[Variant]) -> Result<Self> {
        let prefix = path::absolute(prefix).context("--prefix needs a directory")?;
        let usable = |major: &u32| {
            !variants.iter().any(|variant| variant.is_ours())
                || prefix.join(layout::plugin(*major)).is_file()
        };
        let majors: Vec<u32> = layout::SUPPORTED_LLVM.rev().filter(usable).collect();
        ensure!(
            !majors.is_empty(),
            "{} has no CoreTrace plugin; run `make build`, or pass another --prefix",
            prefix.display()
        );
        let clang = match clang {
            Some(path) => Clang::probe(path)?,
            None => majors.iter().copied().find_map(Clang::installed).with_context(|| {
                format!("found no clang of versions {majors:?}; install one, or pass --clang")
            })?,
        };
        ensure!(
            majors.contains(&clang.major),
            "{} is clang {}; pass a --clang of versions {majors:?}",
            clang.path.display(),
            clang.major
        );
        Ok(Self { clang, prefix })
    }

    pub fn version(&self) -> &str {
        &self.clang.version
    }

    pub fn llvm_major(&self) -> u32 {
        self.clang.major
    }

    pub fn compiler(&self, variant: Variant, language: Language) -> Command {
        if variant.is_ours() {
            let mut command = process::at_defaults(&self.shim(language));
            command.env("CT_CLANG", &self.clang.path).arg("--instrument");
            command.args((variant == Variant::Autofree).then_some("--ct-autofree"));
            return command;
        }
        let mut command = process::at_defaults(&self.clang.path);
        if let Language::Cxx = language {
            command.arg("--driver-mode=g++");
        }
        if variant == Variant::Asan {
            command.arg("-fsanitize=address");
        }
        command
    }

    /// Changes when the variant's objects must be compiled again.
    pub fn compile_key(&self, variant: Variant) -> Result<Key> {
        let key = Key::default().with(&self.clang.version);
        if !variant.is_ours() {
            return Ok(key);
        }
        let plugin = self.prefix.join(layout::plugin(self.clang.major));
        key.with_files(&[plugin, self.shim(Language::C), self.shim(Language::Cxx)])
    }

    /// Changes when the same objects must be linked again.
    pub fn link_key(&self, variant: Variant) -> Result<Key> {
        if !variant.is_ours() {
            return Ok(Key::default());
        }
        let runtime = [layout::RUNTIME_ARCHIVE, layout::RUNTIME_EXPORTS];
        Key::default().with_files(&runtime.map(|name| self.prefix.join(layout::LIB_DIR).join(name)))
    }

    fn shim(&self, language: Language) -> PathBuf {
        self.prefix.join(layout::BIN_DIR).join(match language {
            Language::C => "coretrace-cc",
            Language::Cxx => "coretrace-cxx",
        })
    }
}

struct Clang {
    path: PathBuf,
    version: String,
    major: u32,
}

impl Clang {
    fn installed(major: u32) -> Option<Self> {
        [format!("/usr/lib/llvm-{major}/bin/clang"), format!("clang-{major}"), "clang".to_owned()]
            .into_iter()
            .filter_map(|path| Self::probe(path.into()).ok())
            .find(|clang| clang.major == major)
    }

    fn probe(path: PathBuf) -> Result<Self> {
        let banner = process::run(Command::new(&path).arg("--version"))?.stdout;
        let version = banner.lines().next().unwrap_or_default().to_owned();
        let major = version
            .split_once("clang version ")
            .and_then(|(_, number)| number.split('.').next()?.parse().ok())
            .with_context(|| format!("{} is not clang; pass another --clang", path.display()))?;
        Ok(Self { path, version, major })
    }
}
