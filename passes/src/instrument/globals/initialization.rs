//! Lets the runtime see an initializer use a global that another file has yet to initialize.

use coretrace_abi::slow_path::Provenance;
use coretrace_abi::symbols::{
    CHECKS_INITIALIZATION, DECLARE_UNIT, ENTER_INITIALIZER, FINISH_UNIT, LEAVE_INITIALIZER,
};
use rustc_hash::FxHashSet;

use crate::analysis::access::{self, Access};
use crate::analysis::address::Address;
use crate::analysis::libc_calls::Library;
use crate::analysis::{proven, site};
use crate::backend::cold::ColdBlocks;
use crate::backend::{Backend, SlowPathArguments, Sum, runtime};
use crate::instrument::constructor::{self, HookCalls};
use crate::ir::{Builder, Flow, Function, Global, Linkage, Module, Opcode, Predicate};

/// That of the initializers that ask for none. Among those, a file's run in the order of its list.
const LAST_PRIORITY: i32 = 65535;

/// Starts the name of the initializer of the variables that have an `init_priority`.
const EARLY_INITIALIZER: &str = "_GLOBAL__I_";

/// Holds how many of those there were before the optimizer ran.
const EARLY_COUNT: &str = "coretrace.early_initializers";

/// A variable that several files may define is initialized by whichever comes first, so it is left out.
pub fn is_watched(global: Global) -> bool {
    global.is_dynamically_initialized()
        && !global.is_constant()
        && !global.is_thread_local()
        && (global.is_strong() || global.linkage() == Linkage::Local)
}

fn count_early(functions: impl IntoIterator<Item = Function>) -> usize {
    functions.into_iter().filter(|it| it.name().starts_with(EARLY_INITIALIZER)).count()
}

/// Call before the optimizer, which may run an initializer itself and delete it.
pub fn note_initializers(module: Module) {
    let count = count_early(module.defined_functions());
    if count > 0 {
        module.add_note(EARLY_COUNT, &count.to_string());
    }
}

/// The globals whose accesses need [`check_accesses`]. C has no dynamic initializers, so its files are
/// spared the cost.
pub fn suspects(module: Module) -> FxHashSet<Global> {
    let mut names =
        module.functions().map(|it| it.name()).chain(module.globals().map(|it| it.name()));
    let is_cxx =
        names.any(|name| ["_Z", "_GLOBAL__", "__cxx_"].iter().any(|it| name.starts_with(it)));
    let is_foreign = |global: Global| {
        global.initializer().is_none()
            && !global.is_thread_local()
            && !global.name().starts_with("__coretrace")
    };
    module.globals().filter(|&it| is_cxx && (is_watched(it) || is_foreign(it))).collect()
}

/// Covers the accesses that are proven in bounds, and so have no check. A variable stays as it is for
/// the whole of a call, so only its first access on each path tests the runtime's flag.
pub fn check_accesses(
    function: Function,
    suspects: &FxHashSet<Global>,
    library: &Library,
    backend: &dyn Backend,
) {
    if suspects.is_empty() {
        return;
    }
    let module = function.module();
    let mut cold_blocks = ColdBlocks::new(function);
    let (mut tested, mut by_depth) = (FxHashSet::default(), Vec::<(usize, Global)>::new());
    for (block, depth) in Flow::new(function).dominator_preorder() {
        while let Some((_, global)) = by_depth.pop_if(|&mut (at, _)| at >= depth) {
            tested.remove(&global);
        }
        for inst in block.instructions().collect::<Vec<_>>() {
            for access in access::of(inst).into_iter().chain(library.accesses(inst)) {
                let address = Address::of(access.pointer, module);
                if let Some(global) = address.base.root.as_global()
                    && let Some(size) = access.extent.fixed_size()
                    && suspects.contains(&global)
                    && proven::in_bounds(&address, access.extent, module)
                    && tested.insert(global)
                {
                    by_depth.push((depth, global));
                    check(&access, size, backend, &mut cold_blocks);
                }
            }
        }
    }
    cold_blocks.connect();
}

fn check(access: &Access, size: u64, backend: &dyn Backend, cold_blocks: &mut ColdBlocks) {
    let builder = Builder::before(access.inst);
    builder.set_location(site::of(access));
    let byte = builder.module.int_type(8);
    let flag = builder.module.declare_global(CHECKS_INITIALIZATION, byte);
    let flag = builder.load_unchecked(byte, *flag);
    let cold = cold_blocks.add(builder.compare(flag, Predicate::Unequal, byte.zero())).builder;
    let arguments = SlowPathArguments {
        address: Sum { base: access.pointer, index: None, offset: 0 },
        size: cold.word(size),
        direction: access.direction,
        provenance: Provenance::Unknown,
    };
    backend.call_slow_path(&cold, arguments);
}

/// Tells the runtime of the variables that have these `records`, and of when the initializers run.
pub fn announce(module: Module, records: &[Global], checked: &[Function], calls: &mut HookCalls) {
    let can_be_followed = |function: &Function| {
        checked.contains(function) && !function.calls().any(|call| call.is_must_tail())
    };
    let mut seen = FxHashSet::default();
    let mut initializers = module.constructors();
    initializers.retain(|function| can_be_followed(function) && seen.insert(*function));
    // Without its early initializer, a variable would seem to be ready later than it is.
    let early = module.note(EARLY_COUNT).and_then(|count| count.parse().ok()).unwrap_or(0);
    let mut unit = module.pointer_type().zero();
    if !records.is_empty() && count_early(initializers.iter().copied()) == early {
        unit = *add_unit_record(module, records);
        calls.at_load(DECLARE_UNIT, move |_| vec![unit]);
        let finish = constructor::add_function(module, "coretrace.initialized", |builder| {
            runtime::call(builder, FINISH_UNIT, module.void_type(), &[unit]);
        });
        module.add_constructor(finish, LAST_PRIORITY);
    }
    for function in initializers {
        let first = Builder::before(function.gather_static_allocas());
        runtime::call(&first, ENTER_INITIALIZER, module.void_type(), &[unit]);
        let ends = function.blocks().map(|block| block.terminator());
        for end in ends.filter(|end| matches!(end.opcode(), Opcode::Return | Opcode::Resume)) {
            runtime::call(&Builder::before(end), LEAVE_INITIALIZER, module.void_type(), &[unit]);
        }
    }
}

fn add_unit_record(module: Module, records: &[Global]) -> Global {
    let word = module.int_type(64);
    let ty = module.constant_struct(&vec![word.zero(); 1 + records.len()]).ty();
    let unit = module.add_constant("coretrace.unit", ty).with_alignment(8);
    let mut words = vec![word.constant(records.len() as u64)];
    words.extend(records.iter().map(|&record| module.constant_distance(unit, record, 0)));
    unit.with_contents(module.constant_struct(&words))
}
