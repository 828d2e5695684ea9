//! The names of functions as people write them.

use cpp_demangle::DemangleOptions;
use wildmatch::WildMatchPattern;

pub fn demangle(symbol: &str) -> String {
    // Without the prefix, a C function called `f` would be read as the type `float`.
    let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    let options = DemangleOptions::new().no_return_type();
    parsed
        .and_then(|name| name.demangle_with_options(&options).ok())
        .unwrap_or_else(|| symbol.to_owned())
}

/// Whether the glob matches a function's name, with its parameters or without.
pub fn matches_function<const ANY: char>(glob: &WildMatchPattern<'*', ANY>, name: &str) -> bool {
    let ends = name.match_indices('(').map(|(at, _)| at).chain([name.len()]);
    ends.into_iter().any(|end| glob.matches(&name[..end]))
}
