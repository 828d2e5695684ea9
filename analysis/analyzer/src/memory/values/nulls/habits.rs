//! How often a unit tests the results of each function. Where most callers do, the one that does
//! not has most likely forgotten.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::super::library::{self, Cause};
use super::super::search::key;
use super::super::syntax::holders;
use super::pointer::{is_pointer, unwrapped};
use crate::tree::{Expr, ExprKind, Site, SymbolId, Unit, Usage};

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Habit {
    pub tested: usize,
    pub untested: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Function(SymbolId),
    /// All of the library's allocators count as one.
    Allocator,
    DynamicCast,
}

/// For each source of pointers, where it is used and whether that place tests the result.
pub struct Habits(FxHashMap<Source, Vec<(Site, bool)>>);

impl Habits {
    pub fn of(unit: &Unit) -> Habits {
        let mut sites = FxHashMap::<_, Vec<_>>::default();
        for function in &unit.functions {
            let (mut tested, mut used) = (FxHashSet::default(), FxHashSet::default());
            let (holders, mut results) = (holders(function), Vec::new());
            function.body.each_expression(&mut |expression, usage| {
                results.extend(source(expression).map(|source| (source, expression, usage)));
                match &expression.kind {
                    ExprKind::Dereference(pointer) | ExprKind::Index(pointer, _) => {
                        used.insert(key(unwrapped(pointer)));
                    }
                    _ if usage == Usage::Tested && is_pointer(&unwrapped(expression).ty) => {
                        tested.extend(unwrapped(expression).spelling())
                    }
                    _ => {}
                }
            });
            for (source, result, usage) in results {
                // A result that is only handed on shows nothing.
                let is_tested = match holders.get(&key(result)) {
                    Some(holder) => tested.contains(holder),
                    None if usage == Usage::Tested => true,
                    None if used.contains(&key(result)) => false,
                    None => continue,
                };
                sites.entry(source).or_default().push((result.site, is_tested));
            }
        }
        // A template's instantiations repeat its sites.
        for list in sites.values_mut() {
            list.sort_unstable();
            list.dedup();
        }
        Habits(sites)
    }

    pub(super) fn of_function(&self, function: SymbolId) -> Habit {
        self.count(Some(Source::Function(function)), None)
    }

    /// What becomes of the other results from the source of this one.
    pub(super) fn of_others(&self, result: &Expr) -> Habit {
        self.count(source(result), Some(result.site))
    }

    fn count(&self, source: Option<Source>, except: Option<Site>) -> Habit {
        let sites = source.and_then(|source| self.0.get(&source)).into_iter().flatten();
        let (tested, untested): (Vec<&_>, Vec<_>) =
            sites.filter(|(site, _)| Some(*site) != except).partition(|(_, is_tested)| *is_tested);
        Habit { tested: tested.len(), untested: untested.len() }
    }
}

fn source(result: &Expr) -> Option<Source> {
    match &result.kind {
        ExprKind::DynamicCast(_) => Some(Source::DynamicCast),
        ExprKind::Call(call) if is_pointer(&result.ty) => match library::null_cause(call) {
            Some(Cause::Memory) => Some(Source::Allocator),
            _ => call.callee.as_ref().map(|callee| Source::Function(callee.symbol.id)),
        },
        _ => None,
    }
}
