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
