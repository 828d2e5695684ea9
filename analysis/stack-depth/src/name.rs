//! Symbols as people write them.

use coretrace_findings::names::bare;
use cpp_demangle::{DemangleOptions, Symbol};

/// Demangles `symbol`, with its parameters.
pub fn full(symbol: &str) -> String {
    demangle(symbol, DemangleOptions::new().no_return_type())
}

pub fn short(symbol: &str) -> String {
    demangle(symbol, DemangleOptions::new().no_return_type().no_params())
}

/// Whether a user who wrote `given` meant `symbol`.
pub fn means(given: &str, symbol: &str) -> bool {
    let short = short(symbol);
    given == symbol || given == short || given == plain(&short) || given == full(symbol)
}

/// Drops template arguments, ABI tags and unnamed namespaces, which clang and the demangler spell
/// differently.
pub fn plain(name: &str) -> String {
    let mut name = bare(&name.replace("(anonymous namespace)::", ""));
    while let Some((before, tag)) = name.split_once("[abi:") {
        name = [before, tag.split_once(']').map_or("", |(_, after)| after)].concat();
    }
    name
}

fn demangle(symbol: &str, options: DemangleOptions) -> String {
    // The C function `f` would be read as the type `float`.
    let mangled = symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok()).flatten();
    let demangled = mangled.and_then(|it| it.demangle_with_options(&options).ok());
    demangled.unwrap_or_else(|| symbol.to_owned())
}
