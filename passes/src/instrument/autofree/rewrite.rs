//! Inserts the hooks that fill and empty each group's set of blocks.

use coretrace_abi::symbols::{AUTO_FREE, DISOWN, OWN_BREAK, OWN_MALLOC, OWN_MAPPING, OWN_NEW};

use super::unwinding::{self, Personality};
use crate::analysis::escape::plan::Group;
use crate::analysis::escape::site::{self, Site, Source};
use crate::backend::runtime;
use crate::ir::{Builder, Call, Function, Inst, Opcode, Predicate, Value};

/// The calls that abandon the frame without unwinding it. `abort` is absent: a core dump should show
/// the blocks.
const LEAVING: [&str; 6] =
    ["exit", "pthread_exit", "longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"];

/// The variable that holds the runtime's handle for one group's blocks. Its address goes nowhere, so
/// it needs no checks and can live in a register.
#[derive(Clone, Copy)]
struct Set(Value);

pub fn apply(
    function: Function,
    groups: &[Group],
    personality: Personality,
    own_marks: [Value; 2],
) {
    let pad = unwinding::add_pad(function, personality);
    let exits = exits(function, groups.len());
    for group in groups {
        let set = Set::new(function);
        // Each later step goes closer to its call than the steps before it.
        group.deaths.iter().chain(&exits).for_each(|&point| set.release_before(point, own_marks));
        group.sites.iter().for_each(|site| set.add_after(site));
        group.disposals.iter().for_each(|&call| set.remove_at(call));
    }
    function.gather_static_allocas();
    if let Some(pad) = pad {
        unwinding::connect(pad);
    }
}

/// The instructions before which the function is done with its blocks.
fn exits(function: Function, groups: usize) -> Vec<Inst> {
    let last = function.blocks().map(|block| block.terminator());
    let last = last.filter(|last| matches!(last.opcode(), Opcode::Return | Opcode::Resume));
    let tail_call = |last: Inst| last.previous()?.as_call().filter(|call| call.is_must_tail());
    let mut exits: Vec<Inst> =
        last.map(|last| tail_call(last).map_or(last, |call| *call)).collect();
    // An `invoke` has cleanups still to run, which may use a block.
    let leaves =
        |call: &Call| call.opcode() == Opcode::Call && LEAVING.contains(&call.callee_name());
    let leaving: Vec<Call> =
        function.calls().filter(leaves).filter(|c| c.has("noreturn")).collect();
    // Every group is released at every exit, which must not make the code grow quadratically.
    if leaving.len() * groups <= function.instructions().count() {
        exits.extend(leaving.into_iter().map(|call| *call));
    }
    exits
}

impl Set {
    fn new(function: Function) -> Set {
        let builder = Builder::at_start(function);
        let set = Set(*builder.alloca(builder.word(8), 8));
        set.clear(&builder);
        set
    }

    fn clear(self, builder: &Builder) {
        builder.store(builder.module.pointer_type().zero(), self.0);
    }

    fn handle(self, builder: &Builder) -> Value {
        builder.load(builder.module.pointer_type(), self.0)
    }

    fn release_before(self, point: Inst, [marks, count]: [Value; 2]) {
        let builder = Builder::before(point);
        let void = builder.module.void_type();
        runtime::call(&builder, AUTO_FREE, void, &[self.handle(&builder), marks, count])
            .keep_caller_frame();
        self.clear(&builder);
    }

    fn add_after(self, &Site { call, source, .. }: &Site) {
        let builder = after(call);
        let (pointer, result) = (builder.module.pointer_type(), **call);
        let (hook, details) = match source {
            Source::Malloc => (OWN_MALLOC, vec![result]),
            Source::New => (OWN_NEW, vec![result]),
            Source::PosixMemalign => {
                let block = builder.load(pointer, call.operand(0));
                (OWN_MALLOC, vec![builder.select(is_zero(&builder, result), block, pointer.zero())])
            }
            Source::Mmap => (OWN_MAPPING, vec![result, call.operand(1), call.operand(3)]),
            Source::Sbrk => (OWN_BREAK, vec![result, call.operand(0)]),
        };
        let arguments = [vec![self.handle(&builder)], details].concat();
        builder.store(**runtime::call(&builder, hook, pointer, &arguments), self.0);
    }

    fn remove_at(self, call: Call) {
        let mut block = call.operand(0);
        let builder = if site::is_realloc(call) {
            let builder = after(call);
            // A null result leaves the old block alive, unless the size was zero.
            let is_emptied = is_zero(&builder, call.operand(1));
            let if_null = builder.select(is_emptied, block, block.ty().zero());
            block = builder.select(is_zero(&builder, **call), if_null, block);
            builder
        } else {
            Builder::before(*call)
        };
        runtime::call(
            &builder,
            DISOWN,
            builder.module.void_type(),
            &[self.handle(&builder), block],
        );
    }
}

fn after(call: Call) -> Builder {
    let builder = Builder::before(call.continuation().expect("neither a tail call nor assembly"));
    builder.set_location(call.location());
    builder
}

fn is_zero(builder: &Builder, value: Value) -> Value {
    builder.compare(value, Predicate::Equal, value.ty().zero())
}
