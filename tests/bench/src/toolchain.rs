//! One clang, and how each variant calls it.

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use coretrace_abi::layout;
use coretrace_abi::target::{AARCH64_LINUX, HOST, Target};
use coretrace_driver_shim::llvm;

use crate::cache::Key;
use crate::process;
use crate::variant::Variant;

#[derive(Clone, Copy)]
pub enum Language {
    C,
    Cxx,
}

pub struct Toolchain {
    clang: Clang,
    prefix: PathBuf,
    /// If this builds for another platform: that platform, and clang's resource folder for it.
    cross: Option<(&'static Target, PathBuf)>,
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
        Ok(Self { clang, prefix, cross: None })
    }

    /// `ci/with-tools bench` has fetched AddressSanitizer's runtime for that processor.
    pub fn for_aarch64(&self, target_dir: &Path) -> Self {
        let major = self.clang.major;
        let resources = format!("tools/asan-arm64-{major}/usr/lib/llvm-{major}/lib/clang/{major}");
        let cross = (*HOST != AARCH64_LINUX).then(|| (&AARCH64_LINUX, target_dir.join(resources)));
        Self { clang: self.clang.clone(), prefix: self.prefix.clone(), cross }
    }

    pub fn version(&self) -> &str {
        &self.clang.version
    }

    pub fn llvm_major(&self) -> u32 {
        self.clang.major
    }

    /// The folder that holds this LLVM's `bin` and `lib`.
    pub fn llvm_dir(&self) -> Result<PathBuf> {
        let answer = process::run(Command::new(&self.clang.path).arg("-print-resource-dir"))?;
        Ok(Path::new(answer.stdout.trim_end()).join("../../..").canonicalize()?)
    }

    pub fn coretrace(&self) -> Command {
        process::at_defaults(&self.prefix.join(layout::BIN_DIR).join("coretrace"))
    }

    pub fn compiler(&self, variant: Variant, language: Language) -> Command {
        let target = self.cross.as_ref().map(|(target, _)| format!("--target={}", target.triple));
        if variant.is_ours() {
            let mut command = process::at_defaults(&self.shim(language));
            command.env("CT_CLANG", &self.clang.path).arg("--instrument");
            command.args(variant.own_flag()).args(target);
            return command;
        }
        let mut command = process::at_defaults(&self.clang.path);
        command.args(target);
        if let Language::Cxx = language {
            command.arg("--driver-mode=g++");
        }
        if variant == Variant::Asan {
            command.arg("-fsanitize=address");
        }
        command
    }

    /// The variables that make a project's own build use this variant's compilers.
    pub fn environment(&self, variant: Variant) -> Result<Vec<(&'static str, OsString)>> {
        if variant.is_ours() {
            let command = |language| {
                let mut command = OsString::from(self.shim(language));
                // A build also compiles some files without its sanitizer's flag.
                command.extend(
                    variant.own_flag().map(|flag| OsString::from(format!(" --instrument {flag}"))),
                );
                command
            };
            return Ok(vec![
                ("CC", command(Language::C)),
                ("CXX", command(Language::Cxx)),
                ("CT_CLANG", self.clang.path.clone().into()),
            ]);
        }
        let programs = self.llvm_dir()?.join("bin");
        Ok(vec![("CC", programs.join("clang").into()), ("CXX", programs.join("clang++").into())])
    }

    pub fn linker(&self, variant: Variant, language: Language) -> Result<Command> {
        if variant == Variant::Shared {
            // The shim links the archive; these flags are how a build gets the shared runtime.
            let mut query = self.coretrace();
            query.args(["flags", "--ldflags", "--clang"]).arg(&self.clang.path);
            let mut command = self.compiler(Variant::Plain, language);
            command.args(process::run(&mut query)?.stdout.split_whitespace());
            return Ok(command);
        }
        let mut command = self.compiler(variant, language);
        if let (Variant::Asan, Some((_, resources))) = (variant, &self.cross) {
            command.arg("-resource-dir").arg(resources);
        }
        // Valgrind before 3.20 cannot read the DWARF 5 that clang writes.
        command.args((variant == Variant::Valgrind).then_some("-Wl,--strip-debug"));
        Ok(command)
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
        let runtime = [layout::RUNTIME_ARCHIVE, layout::RUNTIME_SHARED, layout::RUNTIME_EXPORTS];
        let mut folder = self.prefix.join(layout::LIB_DIR);
        folder.extend(self.cross.as_ref().map(|(target, _)| layout::cross_dir(target)));
        Key::default().with_files(&runtime.map(|name| folder.join(name)))
    }

    fn shim(&self, language: Language) -> PathBuf {
        self.prefix.join(layout::BIN_DIR).join(match language {
            Language::C => "coretrace-cc",
            Language::Cxx => "coretrace-cxx",
        })
    }
}

#[derive(Clone)]
struct Clang {
    path: PathBuf,
    version: String,
    major: u32,
}

impl Clang {
    fn installed(major: u32) -> Option<Self> {
        Self::probe(llvm::find_clang(major, [])?).ok()
    }

    fn probe(path: PathBuf) -> Result<Self> {
        let banner = process::run(Command::new(&path).arg("--version"))?.stdout;
        let version = banner.lines().next().unwrap_or_default().to_owned();
        let major = llvm::clang_major(&path)
            .with_context(|| format!("{} is not clang; pass another --clang", path.display()))?;
        Ok(Self { path, version, major })
    }
}
