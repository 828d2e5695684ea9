//! What an executable or library says of itself, without a separate debug file.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use coretrace_abi::journal::Frame;
use object::{Object, ObjectSymbol, ReadCache, SymbolKind};

/// A cache of binaries, so that each file is read once.
#[derive(Default)]
pub struct Binaries(RefCell<HashMap<PathBuf, Binary>>);

#[derive(Default)]
struct Binary {
    is_stripped: bool,
    functions: Vec<Range<u64>>,
}

impl Binaries {
    /// Whether the frame's module has no debug information inside.
    pub fn is_stripped(&self, frame: &Frame) -> bool {
        self.with(frame, |binary| binary.is_stripped)
    }

    /// Where the symbol that holds the frame starts.
    pub fn function_start(&self, frame: &Frame) -> Option<u64> {
        self.with(frame, |binary| {
            binary.functions.iter().find(|it| it.contains(&frame.offset)).map(|it| it.start)
        })
    }

    /// Names a frame that has no line, as `function+0x1a`, which outlasts edits to other functions,
    /// or else as `module+0x2b1a`.
    pub fn address(&self, frame: &Frame) -> String {
        match frame.function.as_ref().zip(self.function_start(frame)) {
            Some((name, start)) => format!("{name}+{:#x}", frame.offset - start),
            None => {
                let module = frame.module.file_name().unwrap_or_default();
                format!("{}+{:#x}", module.display(), frame.offset)
            }
        }
    }

    /// Looks at the frame's module. One that a test has removed counts as empty.
    fn with<R>(&self, frame: &Frame, ask: impl FnOnce(&Binary) -> R) -> R {
        let mut known = self.0.borrow_mut();
        let entry = known.entry(frame.module.clone());
        ask(entry.or_insert_with_key(|module| read(module).unwrap_or_default()))
    }
}

fn read(module: &Path) -> Result<Binary> {
    let cache = ReadCache::new(File::open(module)?);
    let file = object::File::parse(&cache)?;
    let symbols = file.symbols().chain(file.dynamic_symbols());
    let functions = symbols
        .filter(|symbol| symbol.kind() == SymbolKind::Text)
        .map(|symbol| symbol.address()..symbol.address().saturating_add(symbol.size()));
    Ok(Binary { is_stripped: !file.has_debug_symbols(), functions: functions.collect() })
}
