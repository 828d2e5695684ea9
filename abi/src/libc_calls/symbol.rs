//! From the symbols that glibc's headers turn a call into, to the function's row.

use super::function::Function;
use super::table::{self, FUNCTIONS};
use super::unchecked::UNCHECKED;

/// The functions that glibc also has under a longer name. A `write64` is the program's own.
#[rustfmt::skip]
const SUFFIXES: [(&str, &[&str]); 2] = [
    ("_unlocked", &["fread", "fwrite", "fgets", "fgetws", "fputs", "fputws"]),
    ("64", &[
        "pread", "preadv", "pwrite", "pwritev", "mmap", "fopen", "stat", "lstat", "fstat",
        "__xstat", "__lxstat", "__fxstat", "open", "openat", "creat", "tmpfile", "freopen",
        "fgetpos", "fsetpos", "scandir", "glob", "fstatat", "statfs", "fstatfs", "statvfs",
        "fstatvfs", "getrlimit", "setrlimit", "prlimit", "sendfile", "fcntl",
    ]),
];

/// The other names that follow no pattern, each with the name of its row.
const ALIASES: [(&str, &str); 11] = [
    ("__bzero", "bzero"),
    ("__dn_comp", "dn_comp"),
    ("__dn_expand", "dn_expand"),
    ("__strdup", "strdup"),
    ("__strndup", "strndup"),
    ("__strxfrm_l", "strxfrm_l"),
    ("__wcsxfrm_l", "wcsxfrm_l"),
    ("preadv64v2", "preadv2"),
    ("pthread_mutexattr_getrobust_np", "pthread_mutexattr_getrobust"),
    ("pwritev64v2", "pwritev2"),
    ("readdir64_r", "readdir_r"),
];

/// The position in [`FUNCTIONS`] of the function that a symbol stands for, and whether the symbol is
/// its fortified variant, `__NAME_chk`.
pub fn find(symbol: &str) -> Option<(usize, bool)> {
    let fortified = symbol.strip_prefix("__").and_then(|name| name.strip_suffix("_chk"));
    let name = plain_name(fortified.unwrap_or(symbol));
    Some((table::position(name)?, fortified.is_some()))
}

/// The row that a symbol stands for, in either table.
pub fn describe(symbol: &str) -> Option<&'static Function> {
    if let Some((row, _)) = find(symbol) {
        return Some(&FUNCTIONS[row]);
    }
    let name = plain_name(symbol);
    UNCHECKED.iter().find(|function| function.name == name)
}

fn plain_name(name: &str) -> &str {
    let name = ["__isoc99_", "__isoc23_"].iter().find_map(|p| name.strip_prefix(p)).unwrap_or(name);
    let without_suffix = |(suffix, names): (&str, &[&str])| {
        name.strip_suffix(suffix).filter(|it| names.contains(it))
    };
    let alias = || ALIASES.iter().find(|(alias, _)| *alias == name).map(|&(_, plain)| plain);
    SUFFIXES.into_iter().find_map(without_suffix).or_else(alias).unwrap_or(name)
}

impl Function {
    /// The names by which source code may call it, such as `fopen` and `fopen64`.
    pub fn source_names(&self) -> impl Iterator<Item = String> {
        let suffixes = SUFFIXES.iter().filter(|(_, names)| names.contains(&self.name));
        let suffixes = [""].into_iter().chain(suffixes.map(|&(suffix, _)| suffix));
        suffixes.map(|suffix| format!("{}{suffix}", self.name))
    }
}

/// One of the names under which the C library may have a function.
#[derive(Clone, Copy)]
pub struct Symbol {
    pub row: usize,
    pub is_fortified: bool,
    /// A prefix, the function's name and two suffixes.
    parts: [&'static str; 4],
}

impl Symbol {
    /// Spells the symbol, with `infix` before the function's name.
    #[inline]
    pub fn spell<'a>(self, infix: &str, buffer: &'a mut [u8; 64]) -> &'a [u8] {
        let [prefix, name, suffix, last] = self.parts;
        if prefix.len() + infix.len() + suffix.len() + last.len() == 0 {
            return name.as_bytes();
        }
        let mut length = 0;
        for part in [prefix, infix, name, suffix, last] {
            buffer[length..length + part.len()].copy_from_slice(part.as_bytes());
            length += part.len();
        }
        &buffer[..length]
    }
}

/// Visits the symbols that [`find`] knows and that glibc may have. Every checked program does this as
/// it starts, so it neither allocates nor searches.
#[inline]
pub fn for_each_symbol(mut visit: impl FnMut(Symbol)) {
    let mut visit_variants = |row: usize, name: &'static str, suffix| {
        visit(Symbol { row, is_fortified: false, parts: ["", name, suffix, ""] });
        if name.ends_with("scanf") || name.get(3..5) == Some("to") {
            for prefix in ["__isoc99_", "__isoc23_"] {
                visit(Symbol { row, is_fortified: false, parts: [prefix, name, suffix, ""] });
            }
        }
        if FUNCTIONS[row].signature.bytes().any(|letter| letter.is_ascii_uppercase()) {
            visit(Symbol { row, is_fortified: true, parts: ["__", name, suffix, "_chk"] });
        }
    };
    for (row, function) in FUNCTIONS.iter().enumerate() {
        visit_variants(row, function.name, "");
    }
    for (suffix, names) in SUFFIXES {
        for name in names {
            table::position(name).inspect(|&row| visit_variants(row, name, suffix));
        }
    }
    for (alias, name) in ALIASES {
        table::position(name).inspect(|&row| visit_variants(row, alias, ""));
    }
}
