//! Tells a program's own `stat` or `send` from the C library's, when another file defines it.
//!
//! The defining file adds a mark: a symbol that is as visible as the function. Callers refer to the
//! mark weakly, so the linker and the loader give it to those whom they give the function.

use coretrace_abi::libc_calls::{self, FUNCTIONS};
use coretrace_abi::symbols::OWN_FUNCTION;

use crate::ir::{Function, Global, Module, Value};

/// Marks the module's own versions of library functions. `has_checks` is true of a body that can be
/// left to report its own errors.
pub fn mark_definitions(module: Module, has_checks: impl Fn(Function) -> bool) {
    let aliases =
        module.aliases().filter_map(|alias| Some((alias, alias.operand(0).as_function()?)));
    for (symbol, body) in module.defined_functions().map(|it| (*it, it)).chain(aliases) {
        if module.exports(symbol) && may_be_own(symbol) && has_checks(body) {
            declare(module, symbol).define_beside(symbol);
        }
    }
}

/// An address that is null if calls to this declaration reach the library.
pub fn mark_of(function: Function) -> Option<Value> {
    may_be_own(*function).then(|| *declare(function.module(), *function).optional())
}

/// The runtime must follow an `mmap` or an `exec` even through the program's own wrapper.
fn may_be_own(symbol: Value) -> bool {
    libc_calls::find(symbol.name())
        .is_some_and(|(row, _)| !FUNCTIONS[row].rules.iter().any(|rule| rule.changes_process()))
}

fn declare(module: Module, symbol: Value) -> Global {
    module.declare_global(&format!("{OWN_FUNCTION}{}", symbol.name()), module.int_type(8))
}
