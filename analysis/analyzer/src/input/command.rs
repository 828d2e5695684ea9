//! Reduces a compiler's arguments to those that parse one file.

use std::mem;
use std::path::Path;

use coretrace_driver_shim::Language;
use coretrace_driver_shim::recorded::{self, Argument};

use super::compiler::Compiler;
use super::dialect::Dialect;
use super::flags::{self, Role, WithValue};
use super::{Unit, forced_include, modules, path};

pub struct Command<'a> {
    compiler: Compiler,
    file: &'a Path,
    directory: &'a Path,
    kept: Vec<String>,
    code_flags: Vec<String>,
    /// The words of `-Xclang`, `-Xpreprocessor` and `-Wp,`, which make flags of their own.
    forwarded: Vec<String>,
    /// The language that the last `-x` before the file names.
    forced_language: Option<String>,
    has_openmp: bool,
    /// It has `-fmodules`, under which clang builds modules of headers. We read those as text.
    has_header_modules: bool,
    is_past_file: bool,
    is_front_end_job: bool,
}

impl<'a> Command<'a> {
    pub fn read(compiler: Compiler, words: &[String], file: &'a Path, directory: &'a Path) -> Self {
        let mut command = Command {
            // It comes first, so that the command's own choice overrides it.
            kept: compiler.target.iter().map(|target| format!("--target={target}")).collect(),
            compiler,
            file,
            directory,
            code_flags: Vec::new(),
            forwarded: Vec::new(),
            forced_language: None,
            has_openmp: false,
            has_header_modules: false,
            is_past_file: false,
            is_front_end_job: words.first().is_some_and(|word| word == "-cc1"),
        };
        command.add_words(words);
        let forwarded = mem::take(&mut command.forwarded);
        command.add_words(&forwarded);
        command
    }

    /// Whether the command only serves other entries: it precompiles a header, or clang started it.
    pub fn is_auxiliary(&self) -> bool {
        let language = match &self.forced_language {
            Some(name) => Language::named(name),
            None => Some(Language::of_file(self.file.as_os_str())),
        };
        self.is_front_end_job || language == Some(Language::Header)
    }

    /// `None` if the file is neither C nor C++.
    pub fn into_unit(mut self) -> Option<Unit> {
        let dialect = self.dialect()?;
        // GCC ignores the other language's standard, where clang stops.
        let fits = |flag: &String| Dialect::of_standard(flag).is_none_or(|of| of == dialect);
        self.kept.retain(|flag| !(self.has_header_modules && modules::is_import(flag)));
        if self.kept.iter().any(|flag| modules::is_import(flag)) {
            // Clang refuses a module that was built with other options than the unit's.
            self.kept.append(&mut self.code_flags);
        }
        let is_interface = self.forced_language.as_deref() == Some("c++-module")
            || dialect == Dialect::Cxx && modules::is_named_as_interface(self.file);
        let implied = [dialect.flag()]
            .into_iter()
            .chain(is_interface.then_some(modules::INTERFACE))
            .chain(self.has_openmp.then_some(flags::OPENMP));
        let flags = implied.map(str::to_owned).chain(self.kept.into_iter().filter(fits));
        Some(Unit {
            file: self.file.to_owned(),
            directory: self.directory.to_owned(),
            flags: flags.collect(),
            code_flags: self.code_flags,
        })
    }

    fn dialect(&self) -> Option<Dialect> {
        if let Some(name) = &self.forced_language {
            return Dialect::named(name);
        }
        let is_cxx_header = self.file.extension().is_some_and(|extension| extension == "h")
            && self.kept.iter().any(|flag| Dialect::of_standard(flag) == Some(Dialect::Cxx));
        let is_cxx = self.compiler.is_cxx || is_cxx_header;
        Dialect::of_file(self.file, if is_cxx { Dialect::Cxx } else { Dialect::C })
    }

    fn add_words(&mut self, words: &[String]) {
        for argument in recorded::arguments(words, self.directory) {
            match argument {
                Argument::Input(name) => self.add_input(name),
                Argument::Flag(word, next) => match flags::with_value(&word, next.as_deref()) {
                    Some(flag) => self.add_flag(&flag),
                    None if next.is_none() && flags::is_kept_as_written(&word) => {
                        self.kept.push(word)
                    }
                    None if next.is_none() && flags::shapes_code(&word) => {
                        self.code_flags.push(word)
                    }
                    None if word == "-fmodules" => self.has_header_modules = true,
                    None => {
                        self.has_openmp = flags::enables_openmp(&word).unwrap_or(self.has_openmp)
                    }
                },
            }
        }
    }

    fn add_input(&mut self, name: String) {
        if !name.starts_with('@') {
            self.is_past_file |= path::resolve(self.directory, name) == self.file;
        } else if !name.ends_with(".modmap") {
            // An unreadable response file stays, to fail this unit alone. CMake's maps of modules
            // are absent until the build, and only a unit that imports a module misses its own.
            self.kept.push(name);
        }
    }

    fn add_flag(&mut self, &WithValue { role, spelling, value }: &WithValue) {
        let starts_at_sysroot = value.starts_with('=') || value.starts_with("$SYSROOT");
        match role {
            Role::Path | Role::HeaderFolder if !starts_at_sysroot => self
                .kept
                .push(format!("{spelling}{}", path::resolve(self.directory, value).display())),
            Role::Text | Role::Path | Role::HeaderFolder => {
                self.kept.push(format!("{spelling}{value}"))
            }
            Role::ForcedInclude => self.include(forced_include::headers(value, self.directory)),
            Role::PrecompiledHeader => {
                self.include(forced_include::source_of_precompiled(value, self.directory))
            }
            Role::ModuleFile => {
                let (name, file) = modules::name_and_file(value);
                let file = path::resolve(self.directory, file);
                self.kept.push(format!("{spelling}{name}{}", file.display()))
            }
            Role::Language if self.is_past_file => {}
            Role::Language => self.forced_language = (value != "none").then(|| value.to_owned()),
            Role::DriverMode => self.compiler.is_cxx = value == "g++",
            Role::Forwarded => self.forwarded.push(value.to_owned()),
            Role::ForwardedList => self.forwarded.extend(value.split(',').map(str::to_owned)),
        }
    }

    /// A header is often named twice: as text, and precompiled.
    fn include(&mut self, headers: Vec<String>) {
        for header in headers {
            let flag = format!("{}{header}", flags::FORCED_INCLUDE);
            if !self.kept.contains(&flag) {
                self.kept.push(flag);
            }
        }
    }
}
