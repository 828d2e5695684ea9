//! `--ct-uninit`: checks for uses of values that were never written; `coretrace_abi::uninit` has the
//! scheme.

mod exempt;
mod fill;
mod probe;
mod stores;
mod uses;
mod writers;

use coretrace_abi::uninit::UNSEEN_WRITER;

use crate::analysis::libc_calls::Library;
use crate::analysis::locals::Locals;
use crate::analysis::uninit::plan::Plan;
use crate::analysis::uninit::scalars::Scalars;
use crate::backend::Backend;
use crate::instrument::constructor::HookCalls;
use crate::ir::{Call, Function, Module, Opcode, Place, Value};
use probe::Probes;

/// Call before the optimizer, which would drop the difference between unwritten and anything.
pub fn prepare(module: Module, checked: &[Function]) {
    let exempt = exempt::take_marked(module);
    for &function in checked {
        if exempt.contains(&function) {
            exempt::hide_loads(function);
        } else {
            exempt::hide_bit_fields(function);
            fill::prepare(function);
            function.calls().for_each(keep_line);
        }
    }
}

/// A call that is merged with another has no line, at which to report its argument.
fn keep_line(call: Call) {
    let may_be_unwritten = |it: Value| !it.is_constant() && it.opcode() != Opcode::Alloca;
    let mut arguments = (0..call.argument_count()).map(|index| call.operand(index));
    if !call.callee().is_some_and(|it| it.is_intrinsic()) && arguments.any(may_be_unwritten) {
        call.attributes(Place::Function).add("nomerge");
    }
}

/// The work on one module after the optimizer.
pub struct Checker {
    filter: Value,
    writers: Vec<u64>,
}

/// A function whose fast paths are in place.
pub struct Unfinished(Probes);

impl Checker {
    /// Call before any other check is inserted.
    pub fn new(module: Module, checked: &[Function], library: &Library) -> Checker {
        checked.iter().copied().for_each(fill::drop_dead);
        fill::define_templates(module);
        Checker {
            writers: writers::list(module, checked, library),
            filter: writers::add_filter(module),
        }
    }

    /// Call before the accesses are checked, so that an unwritten index is reported as that.
    pub fn start(&self, function: Function, library: &Library) -> Unfinished {
        let scalars = &Scalars::of(function);
        let mut probes = Probes::new(function, self.filter);
        let judges_narrow = self.writers != [UNSEEN_WRITER];
        // The checks of uses add stores of their own.
        let writes = stores::find(function, scalars, library, judges_narrow);
        let plan = Plan::of(function, scalars, &writes.carried, judges_narrow);
        let origins = uses::check(function, scalars, &plan, &mut probes);
        stores::check(writes, &origins, &mut probes);
        Unfinished(probes)
    }

    pub fn register(self, checked: &[Function], calls: &mut HookCalls) {
        writers::register(self.filter, self.writers, checked, calls);
    }
}

impl Unfinished {
    /// Call just before the locals move.
    pub fn pad(&self, locals: &Locals) {
        fill::pad(locals);
    }

    /// Call once they have moved. Until then, the other steps see no cold block and no new use of a local.
    pub fn finish(self, backend: &dyn Backend) {
        self.0.finish(backend);
    }
}
