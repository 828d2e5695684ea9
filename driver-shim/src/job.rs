//! What a command asks clang to do, as far as it affects what the shim adds.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use coretrace_abi::language::Language;

use crate::clang_flags::Meaning;
use crate::sanitizers::Sanitizers;
use crate::{Driver, asan_flags};

const CXX_LIBRARIES: &[&str] = &["stdc++", "c++"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    Executable,
    SharedLibrary,
    RelocatableObject,
}

#[derive(Default)]
pub struct Job {
    /// The flags that are in force. One that a later flag undid is not.
    meanings: Vec<Meaning>,
    inputs: Vec<Language>,
    /// The names given to `-l`.
    pub libraries: Vec<String>,
    /// The inputs that go straight to the linker.
    pub linker_files: Vec<PathBuf>,
    pub library_dirs: Vec<PathBuf>,
    pub sanitizers: Sanitizers,
    pub asan_flags: Vec<asan_flags::Flag>,
    pub ignore_lists: Vec<PathBuf>,
    /// The value of `-print-file-name=`.
    pub file_asked_for: Option<String>,
    /// The language that `-x` names, which applies to the inputs that follow.
    pub forced_language: Option<Language>,
    /// The mode that `--driver-mode=` names.
    pub driver: Option<Driver>,
    /// The value of `--target=`.
    pub triple: Option<String>,
    pub include_dirs: Vec<PathBuf>,
    pub system_dirs: Vec<PathBuf>,
}

impl Job {
    pub fn add_input(&mut self, file: &OsStr) {
        let language = self.forced_language.unwrap_or_else(|| Language::of_file(file));
        self.inputs.push(language);
        if language == Language::LinkerInput {
            self.linker_files.push(file.into());
        }
    }

    pub fn add_flag(&mut self, meaning: Meaning, value: &OsStr) {
        let text = value.to_string_lossy();
        match meaning {
            Meaning::Language | Meaning::LanguageWithEquals => {
                self.forced_language = Language::named(&text);
            }
            Meaning::Preprocess => {
                self.note(meaning);
                self.note(Meaning::StopBeforeLink);
            }
            Meaning::DriverMode if text == "cpp" => self.note(Meaning::StopBeforeLink),
            Meaning::DriverMode if text == "g++" => self.driver = Some(Driver::Cxx),
            Meaning::DriverMode => self.driver = Some(Driver::C),
            Meaning::DebugInfoOff => self.forget(Meaning::DebugInfoOn),
            Meaning::NoMemoryProfile => self.forget(Meaning::MemoryProfile),
            Meaning::NoWholeProgramVtables => self.forget(Meaning::WholeProgramVtables),
            Meaning::Library => {
                self.inputs.push(Language::LinkerInput);
                self.libraries.push(text.into_owned());
            }
            Meaning::LinkerArguments => {
                self.inputs.push(Language::LinkerInput);
                text.split(',').for_each(|argument| self.add_linker_argument(argument));
            }
            Meaning::LinkerKeyword => self.add_linker_argument(&text),
            Meaning::Target => self.triple = Some(text.into_owned()),
            Meaning::LibraryDir => self.library_dirs.push(value.into()),
            Meaning::IncludeDir => self.include_dirs.push(value.into()),
            Meaning::SystemDir => self.system_dirs.push(value.into()),
            Meaning::Sysroot if value.is_empty() => {}
            Meaning::Sysroot => self.system_dirs.push(Path::new(value).join("usr/include")),
            Meaning::Sanitize => {
                self.note(meaning);
                self.sanitizers.enable(&text);
            }
            Meaning::NoSanitize => self.sanitizers.disable(&text),
            Meaning::Recover | Meaning::NoRecover if !asan_flags::covers_address(&text) => {}
            Meaning::NoRecover => self.forget(Meaning::Recover),
            Meaning::NoEmulatedTls => self.forget(Meaning::EmulatedTls),
            Meaning::IgnoreList => self.ignore_lists.push(value.into()),
            Meaning::NoIgnoreList => self.ignore_lists.clear(),
            Meaning::StaticRuntime => self.forget(Meaning::SharedRuntime),
            Meaning::LinkRuntime => self.forget(Meaning::NoLinkRuntime),
            Meaning::PrintFileName => self.file_asked_for = Some(text.into_owned()),
            _ => self.note(meaning),
        }
    }

    /// Some builds choose what to link behind clang's back.
    fn add_linker_argument(&mut self, argument: &str) {
        let name = argument.trim_start_matches('-').split('=').next();
        if argument.starts_with('-') && matches!(name, Some("exclude-libs" | "version-script")) {
            self.note(Meaning::HidesSymbols);
        }
        match argument {
            "force-bti" | "-zforce-bti" => self.note(Meaning::ForcesLandingPads),
            "-r" | "--relocatable" => self.note(Meaning::Relocatable),
            "-shared" | "--shared" | "-Bshareable" => self.note(Meaning::Shared),
            "-Bstatic" | "-dn" | "-non_shared" | "-static" => self.note(Meaning::ArchivesOnly),
            _ if argument.starts_with("-L") => self.library_dirs.push(argument[2..].into()),
            _ if argument.starts_with("-l") => self.libraries.push(argument[2..].into()),
            _ if argument.ends_with(".a") || argument.ends_with(".o") => {
                self.linker_files.push(argument.into())
            }
            _ => {}
        }
    }

    fn note(&mut self, meaning: Meaning) {
        if !self.has(meaning) {
            self.meanings.push(meaning);
        }
    }

    fn forget(&mut self, meaning: Meaning) {
        self.meanings.retain(|&seen| seen != meaning);
    }

    pub fn has(&self, meaning: Meaning) -> bool {
        self.meanings.contains(&meaning)
    }

    pub fn compiles(&self) -> bool {
        self.inputs.iter().any(|&language| language != Language::LinkerInput)
    }

    pub fn compiles_ir(&self) -> bool {
        self.inputs.contains(&Language::Ir)
    }

    pub fn compiles_only_assembly(&self) -> bool {
        let is_other = |input| !matches!(input, Language::Assembly | Language::LinkerInput);
        self.compiles() && !self.inputs.iter().copied().any(is_other)
    }

    /// What the linker makes, if it runs.
    pub fn product(&self) -> Option<Product> {
        let nothing_to_link = self.inputs.iter().all(|&language| language == Language::Header);
        if nothing_to_link || self.has(Meaning::StopBeforeLink) {
            None
        } else if self.has(Meaning::Relocatable) {
            Some(Product::RelocatableObject)
        } else if self.has(Meaning::Shared) {
            Some(Product::SharedLibrary)
        } else {
            Some(Product::Executable)
        }
    }

    /// Whether the product is one that gets the standard libraries.
    pub fn links_image(&self) -> bool {
        matches!(self.product(), Some(Product::Executable | Product::SharedLibrary))
    }

    pub fn links_cxx_sources(&self) -> bool {
        self.inputs.contains(&Language::Cxx) && self.links_image()
    }

    pub fn is_static(&self) -> bool {
        self.has(Meaning::Static) || self.has(Meaning::StaticPie)
    }

    pub fn names_c_library(&self) -> bool {
        self.libraries.iter().any(|library| library == "c")
    }

    pub fn names_cxx_library(&self) -> bool {
        self.libraries.iter().any(|library| CXX_LIBRARIES.contains(&library.as_str()))
    }
}
