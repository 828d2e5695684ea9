//! Reads a fixture's expectations from its comments; `fixtures/README.md` describes them.

use anyhow::{Result, bail};
use coretrace_abi::target::Target;

/// Text on a line of the fixture.
#[derive(Clone)]
pub struct Marked {
    pub line: usize,
    pub text: String,
}

#[derive(Clone, Default)]
pub struct Directives {
    pub errors: Vec<Marked>,
    pub suspects: Vec<Marked>,
    pub leaks: Vec<Marked>,
    pub warnings: Vec<Marked>,
    pub rows: Vec<Marked>,
    pub allocated: Option<usize>,
    pub released: Option<usize>,
    pub flags: Vec<String>,
    pub libraries: Vec<Library>,
    pub levels: Vec<String>,
    pub setup: Vec<String>,
    pub stderr: Vec<String>,
    pub not_stderr: Vec<String>,
    pub status: Option<i32>,
    pub min_llvm: u32,
    /// The minor version of glibc 2.
    pub min_glibc: u32,
    pub needs_fake_stack: bool,
    pub needs_assembly_backend: bool,
    pub needs_kernel: bool,
    pub needs_emulator: bool,
    /// The only processor that it is about, as the first component of a triple.
    pub processor: Option<String>,
    /// Whether the fixture explains why AddressSanitizer reports a run in which we are silent.
    pub expects_asan_report: bool,
}

/// Another build of the same file, with `-DLIBRARY`.
#[derive(Clone)]
pub struct Library {
    pub name: String,
    pub joins: Joining,
    pub flags: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Joining {
    LinkedFirst,
    LinkedLast,
    Loaded,
}

impl Directives {
    pub fn parse(source: &str) -> Result<Directives> {
        let mut found = Directives::default();
        for (index, text) in source.lines().enumerate() {
            for directive in text.split("//@ ").skip(1) {
                let (key, value) = directive.split_once(':').unwrap_or((directive, ""));
                found.add(key.trim(), value.trim(), index + 1)?;
            }
        }
        if found.levels.is_empty() {
            found.levels = words("-O0 -O2");
        }
        Ok(found)
    }

    /// Whether the program is run twice: as its innocent twin, and with `BUG` set.
    pub fn has_twin(&self) -> bool {
        [&self.errors, &self.suspects, &self.warnings].iter().any(|marked| !marked.is_empty())
    }

    fn add(&mut self, key: &str, value: &str, line: usize) -> Result<()> {
        match key {
            "error" => self.errors.push(Marked { line, text: value.to_owned() }),
            "suspect" => self.suspects.push(Marked { line, text: value.to_owned() }),
            "leak" => self.leaks.push(Marked { line, text: value.to_owned() }),
            "warn" => self.warnings.push(Marked { line, text: value.to_owned() }),
            "row" => self.rows.push(Marked { line, text: value.to_owned() }),
            "allocated" => self.allocated = Some(line),
            "released" => self.released = Some(line),
            "flags" => self.flags.extend(words(value)),
            "link-first" | "link" | "load" => {
                let (name, flags) = value.split_once(' ').unwrap_or((value, ""));
                let joins = match key {
                    "link-first" => Joining::LinkedFirst,
                    "link" => Joining::LinkedLast,
                    _ => Joining::Loaded,
                };
                self.libraries.push(Library { name: name.to_owned(), joins, flags: words(flags) });
            }
            "levels" => self.levels = words(value),
            "setup" => self.setup.push(value.to_owned()),
            "stderr" => self.stderr.push(value.to_owned()),
            "not-stderr" => self.not_stderr.push(value.to_owned()),
            "status" => self.status = Some(value.parse()?),
            "fake-stack" => self.needs_fake_stack = true,
            "assembly-backend" | "real-kernel" | "asan-false-alarm" | "hidden-error"
                if value.is_empty() =>
            {
                bail!("line {line}: '{key}' needs a reason")
            }
            "asan-false-alarm" | "hidden-error" => self.expects_asan_report = true,
            "assembly-backend" => self.needs_assembly_backend = true,
            "real-kernel" => self.needs_kernel = true,
            "emulator" => self.needs_emulator = true,
            "processor" if Target::for_triple(&format!("{value}-linux")).is_some() => {
                self.processor = Some(value.to_owned())
            }
            "min-llvm" => self.min_llvm = value.parse()?,
            "min-glibc" => self.min_glibc = value.parse()?,
            _ => bail!("line {line}: unknown directive '{key}'"),
        }
        Ok(())
    }
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}
