//! What differs for a call that has reached a wrapper, and so had no hooks around it.

use coretrace_abi::libc_calls::Rule;
use coretrace_abi::target::HOST;

use super::Call;
use super::comparison::check_to_difference;
use super::rows::for_each_rule;
use crate::base::settings;
use crate::checks::bounds::check_disjoint;
use crate::memory::mappings::{self, whole_pages};
use crate::memory::poison;
use crate::sys::memory::page_size;

impl Call<'_> {
    /// The values of a variadic format are then in a `va_list`, whose address follows the format.
    #[inline(always)]
    pub fn in_wrapper(self) -> Self {
        Call { is_wrapped: true, ..self }
    }

    /// Also applies the rules that the plugin checks inline.
    #[inline(always)]
    pub fn before_wrapped<const ROW: usize>(&mut self) {
        if !settings::get().strict_memcmp && self.function.rules.contains(&Rule::Difference) {
            let (sides, size) = ([0, 1].map(|side| self.argument(side)), self.argument(2));
            // SAFETY: the call is about to compare these ranges.
            return unsafe { check_to_difference(Some(self.function), sides, size, self.caller) };
        }
        for_each_rule!(ROW, self, |rule| self.apply_before_wrapped(rule));
    }

    #[inline(always)]
    fn apply_before_wrapped(&mut self, rule: Rule) {
        match rule {
            Rule::Bytes(direction, pointer, length) => {
                self.check(direction, self.argument(pointer), self.argument(length));
            }
            Rule::Object(direction, pointer, ty) => {
                self.check(direction, self.argument(pointer), HOST.size_of(ty));
            }
            // Compilers turn the assignment of a struct to itself into a copy.
            Rule::Disjoint if self.argument(0) != self.argument(1) => {
                let size = self.argument(2).saturating_mul(self.character_size());
                let (to, from) = ((self.argument(0), size), (self.argument(1), size));
                check_disjoint(self.function.name, to, from, self.caller);
            }
            Rule::Unmap if self.argument(0).is_multiple_of(page_size()) => {
                poison::forget(whole_pages(self.argument(0), self.argument(1)));
            }
            Rule::Map | Rule::Remap | Rule::Unmap => {}
            _ => self.apply_before(rule),
        }
    }

    #[inline(always)]
    pub fn after_wrapped<const ROW: usize>(&mut self, result: usize) {
        for_each_rule!(ROW, self, |rule| self.apply_after_wrapped(rule, result));
    }

    /// A mapping of unchecked code gets no record, but must not inherit the marks of an earlier one.
    #[inline(always)]
    fn apply_after_wrapped(&mut self, rule: Rule, result: usize) {
        let has_succeeded = result as isize >= 0;
        match rule {
            Rule::Map | Rule::Remap if !has_succeeded => {}
            Rule::Map => poison::forget(whole_pages(result, self.argument(1))),
            Rule::Remap => mappings::moved_unrecorded(
                whole_pages(self.argument(0), self.argument(1)),
                whole_pages(result, self.argument(2)),
            ),
            _ => self.apply_after(rule, result),
        }
    }
}
