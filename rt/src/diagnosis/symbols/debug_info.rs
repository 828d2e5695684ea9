//! Function names and source positions of one executable or library.

use std::path::{Path, PathBuf};

use addr2line::gimli::{self, Dwarf};
use coretrace_abi::paths::lexically_normal;
use object::{Object, ObjectSymbol, SymbolKind};

use super::debug_file;
use super::elf::{Elf, Reader, build_id, open_elf, section};
use super::split_dwarf::SplitDwarf;
use crate::base::settings;

#[derive(Clone)]
pub struct Position {
    /// The path is relative to `compile_dir`, if the file lies there.
    pub file: PathBuf,
    pub compile_dir: PathBuf,
    pub line: u32,
    pub column: Option<u32>,
}

/// A function, real or inlined, and the place in it.
#[derive(Default)]
pub struct Scope {
    /// The name is mangled.
    pub symbol: Option<String>,
    pub position: Option<Position>,
}

pub struct DebugInfo {
    /// The module, and then its separate debug file if one is used.
    files: Vec<Elf>,
    dwarf: Option<addr2line::Context<Reader>>,
    split: SplitDwarf,
}

impl DebugInfo {
    /// `path` opens the module, and `installed_at` is its real path. A separate debug file is looked
    /// for only if `seeks_file` says so.
    pub fn open(path: &Path, installed_at: &Path, seeks_file: bool) -> Option<DebugInfo> {
        let module = open_elf(path)?;
        let seeks_file = seeks_file && !module.has_debug_symbols();
        let separate = seeks_file.then(|| debug_file::find(&module, installed_at)).flatten();
        let (elf, place) = separate.as_ref().map_or((&module, installed_at), |it| (&it.0, &it.1));
        let load = |elf: &Elf| Dwarf::load(|id| Ok::<_, gimli::Error>(section(elf, id.name())));
        let dwarf = load(elf).and_then(|mut dwarf| {
            if let Some(supplement) = debug_file::supplement(elf, place) {
                dwarf.set_sup(load(&supplement)?);
            }
            addr2line::Context::from_dwarf(dwarf)
        });
        let files = [module].into_iter().chain(separate.map(|(elf, _)| elf)).collect();
        Some(DebugInfo { files, dwarf: dwarf.ok(), split: SplitDwarf::beside(installed_at) })
    }

    pub fn build_id(&self) -> Option<String> {
        build_id(&self.files[0])
    }

    /// The scopes at a file address, innermost first. There is always at least one.
    pub fn scopes(&self, address: u64) -> Vec<Scope> {
        let mut scopes = self.dwarf_scopes(address).unwrap_or_default();
        if scopes.is_empty() {
            scopes.push(Scope::default());
        }
        // Line tables name a function without its class or parameters; its symbol has both.
        if let (Some(outermost), Some(symbol)) = (scopes.last_mut(), self.symbol_at(address)) {
            outermost.symbol = Some(symbol.to_owned());
        }
        scopes
    }

    fn dwarf_scopes(&self, address: u64) -> Option<Vec<Scope>> {
        let dwarf = self.dwarf.as_ref()?;
        let unit = self.split.complete(dwarf.find_dwarf_and_unit(address));
        let compile_dir =
            unit.and_then(|unit| unit.comp_dir.or_else(|| self.split.compile_dir(unit.dwo_id?)));
        let compile_dir = compile_dir.map(|dir| dir.to_string_lossy());
        let compile_dir = PathBuf::from(compile_dir.unwrap_or_default().as_ref());
        let mut frames = self.split.complete(dwarf.find_frames(address)).ok()?;
        let mut scopes = Vec::new();
        while let Ok(Some(frame)) = frames.next() {
            let symbol = frame.function.map(|name| name.name.to_string_lossy().into_owned());
            let position = frame.location.and_then(|location| {
                let file = Path::new(location.file?);
                Some(Position {
                    file: lexically_normal(file.strip_prefix(&compile_dir).unwrap_or(file)),
                    compile_dir: compile_dir.clone(),
                    line: location.line.unwrap_or(0),
                    column: location.column.filter(|&column| column > 0),
                })
            });
            scopes.push(Scope { symbol, position });
        }
        Some(scopes)
    }

    pub fn symbol_at(&self, address: u64) -> Option<&str> {
        let symbols = self.files.iter().flat_map(|elf| elf.symbols().chain(elf.dynamic_symbols()));
        let holds = |start: u64, size| (start..start.saturating_add(size)).contains(&address);
        let mut names = symbols
            .filter(|s| s.kind() == SymbolKind::Text && holds(s.address(), s.size()))
            .filter_map(|symbol| symbol.name().ok());
        let first = names.next()?;
        // The C library has aliases such as `__strdup`, and its callers know it by the plain one.
        let plain = first.strip_prefix("__").filter(|_| settings::get().records_library_frames);
        Some(plain.filter(|&plain| names.any(|name| name == plain)).unwrap_or(first))
    }
}
