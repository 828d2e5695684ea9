//! The code that gets a function its frame, from the fake stack or the real one.

use coretrace_abi::options::Switch;
use coretrace_abi::shadow::Mark;
use coretrace_abi::symbols::{ENTER_FRAME, ENTER_REAL_FRAME};

use super::paint::Painter;
use crate::backend::runtime;
use crate::backend::shadow::Shadow;
use crate::ir::{Builder, Function, Inst, Predicate, Type, Value};
use crate::settings::Settings;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    RealStack,
    /// The runtime chooses. Space on the real stack is taken only if it is needed.
    Either,
    /// The runtime chooses, and the space on the real stack is always there. Taking it at run time
    /// would need a frame pointer and perhaps a base pointer, which inline assembly may use itself.
    EitherWithFixedSpace,
}

pub struct Shape {
    pub description: Value,
    pub class: usize,
    pub extent: u64,
    pub alignment: u64,
    /// The space to keep on the real stack, untouched, while the frame is on the fake stack.
    pub reserve: Option<u64>,
}

pub struct Entered {
    pub frame: Value,
    /// A word of the real stack that holds `frame`.
    pub owner: Inst,
    /// What the frame's shadow is filled with when the function ends.
    pub final_shadow: Value,
}

impl Placement {
    /// Call this before the checks add assembly of their own.
    pub fn of(function: Function, settings: &Settings) -> Placement {
        let is_mere_barrier = |[text, constraints]: [&[u8]; 2]| {
            let names_register = |name: &[u8]| name == b"bp}" || name == b"bx}";
            text.is_empty() && !constraints.windows(3).any(names_register)
        };
        if settings.has(Switch::NoUseAfterReturn) {
            Placement::RealStack
        } else if runtime::keeps_frame_pointer(function)
            && function.calls().filter_map(|call| call.assembly()).all(is_mere_barrier)
        {
            Placement::Either
        } else {
            Placement::EitherWithFixedSpace
        }
    }

    /// Inserts the code before `position`, the first instruction after the fixed `alloca`s.
    pub fn enter(self, position: Inst, shape: &Shape, shadow: Shadow) -> Entered {
        let function = position.block().function();
        let start = Builder::at_start(function);
        let owner = start.alloca(start.word(8), 8);
        let fixed_space = || *start.alloca(start.word(shape.extent), shape.alignment);
        let builder = prologue_before(position);
        if self == Placement::RealStack {
            let frame = fixed_space();
            enter_real_frame(&builder, frame, owner, shape, shadow);
            return Entered { frame, owner, final_shadow: builder.word(0) };
        }

        let pointer = builder.module.pointer_type();
        let arguments = [shape.description, *owner, builder.word(shape.class as u64)];
        let fake_frame = **runtime::call(&builder, ENTER_FRAME, pointer, &arguments);
        let is_real = builder.compare(fake_frame, Predicate::Equal, pointer.zero());
        let space = match (self, shape.reserve) {
            (Placement::EitherWithFixedSpace, _) => Some(fixed_space()),
            (_, Some(reserve)) => {
                let size =
                    builder.select(is_real, builder.word(shape.extent), builder.word(reserve));
                Some(*builder.alloca(size, shape.alignment))
            }
            (_, None) => None,
        };

        let (entry, cold) = (position.block(), function.append_block());
        let body = position.split_block_before();
        entry.terminator().erase();
        Builder::at_end(entry).branch_rarely(is_real, cold, body);
        let builder = Builder::at_end(cold);
        let real_frame =
            space.unwrap_or_else(|| *builder.alloca(builder.word(shape.extent), shape.alignment));
        enter_real_frame(&builder, real_frame, owner, shape, shadow);
        builder.jump(body);

        let builder = prologue_before(position);
        let returned = builder.word(u64::from_ne_bytes([Mark::Returned as u8; 8]));
        Entered {
            frame: builder.phi([(fake_frame, entry), (real_frame, cold)]),
            owner,
            final_shadow: builder.phi([(returned, entry), (builder.word(0), cold)]),
        }
    }
}

/// With no line, the set-up counts as prologue, which a debugger's breakpoint skips.
pub fn prologue_before(position: Inst) -> Builder {
    let builder = Builder::before(position);
    builder.set_location(None);
    builder
}

fn enter_real_frame(builder: &Builder, frame: Value, owner: Inst, shape: &Shape, shadow: Shadow) {
    builder.store(frame, *owner);
    Painter::new(builder, shadow, frame).mark(0, shape.extent, Mark::StackRedzone);
    let arguments = [frame, shape.description, return_slot(builder)];
    runtime::call(builder, ENTER_REAL_FRAME, builder.module.void_type(), &arguments);
}

/// The address of the function's return address.
pub fn return_slot(builder: &Builder) -> Value {
    let signature = Type::function(builder.module.pointer_type(), &[]);
    **builder.call(builder.module.function("llvm.addressofreturnaddress.p0", signature), &[])
}
