//! What differs for a call that has reached a wrapper, and so had no hooks around it.

use coretrace_abi::libc_calls::Rule;
use coretrace_abi::target::HOST;

use super::Call;
use super::comparison::check_to_difference;
use crate::base::settings;
use crate::checks::bounds::check_disjoint;
use crate::memory::mappings::whole_pages;
use crate::memory::poison;
use crate::sys::memory::PAGE;

impl Call<'_> {
    /// The values of a variadic format are then in a `va_list`, whose address follows the format.
    pub fn in_wrapper(self) -> Self {
        Call { is_wrapped: true, ..self }
    }

    /// Also applies the rules that the plugin checks inline.
    pub fn before_wrapped(&mut self) {
        if !settings::get().strict_memcmp && self.function.rules.contains(&Rule::Difference) {
            let (sides, size) = ([0, 1].map(|side| self.argument(side)), self.argument(2));
            // SAFETY: the call is about to compare these ranges.
            return unsafe { check_to_difference(Some(self.function), sides, size, self.caller) };
        }
        for &rule in self.function.rules {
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
                    let [to, from] = [0, 1].map(|pointer| (self.argument(pointer), size));
                    check_disjoint(self.function.name, to, from, self.caller);
                }
                Rule::Unmap if self.argument(0).is_multiple_of(PAGE) => {
                    return poison::forget(whole_pages(self.argument(0), self.argument(1)));
                }
                Rule::Map | Rule::Remap | Rule::Unmap => return,
                _ => {}
            }
        }
        self.before();
    }

    /// A mapping of unchecked code gets no record, but must not inherit the marks of an earlier one.
    pub fn after_wrapped(&mut self, result: usize) {
        let has_succeeded = result as isize >= 0;
        match self.function.rules {
            [Rule::Map | Rule::Remap] if !has_succeeded => {}
            [Rule::Map] => poison::forget(whole_pages(result, self.argument(1))),
            [Rule::Remap] => {
                let kept = if result == self.argument(0) { self.argument(1) } else { 0 };
                let end = whole_pages(result, self.argument(2)).end;
                poison::forget(whole_pages(result, kept).end.min(end)..end);
            }
            _ => self.after(result),
        }
    }
}
