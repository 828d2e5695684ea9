//! The code that gets a function its frame, from the fake stack or the real one.

use coretrace_abi::options::Switch;
use coretrace_abi::shadow::Mark;
use coretrace_abi::symbols::ENTER_REAL_FRAME;

use super::paint::Painter;
use super::request::Request;
use crate::backend::{Backend, runtime};
use crate::ir::{Builder, Function, Inst, Type, Value};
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

/// Where one function gets its frame, and what it keeps on the real stack to give it back.
pub struct Source<'a> {
    shape: Shape,
    placement: Placement,
    backend: &'a dyn Backend,
    /// A word that holds the frame's address. In the next word is what the frame's shadow is filled
    /// with when the function ends.
    pub owner: Inst,
    fixed_space: Option<Value>,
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
}

impl<'a> Source<'a> {
    pub fn new(
        function: Function,
        shape: Shape,
        placement: Placement,
        backend: &'a dyn Backend,
    ) -> Self {
        let start = Builder::at_start(function);
        let owner = start.alloca(start.word(16), 8);
        let fixed_space = (placement != Placement::Either)
            .then(|| *start.alloca(start.word(shape.extent), shape.alignment));
        Source { shape, placement, backend, owner, fixed_space }
    }

    /// Makes [`Source::current`] null until the frame is entered.
    pub fn note_absence(&self, builder: &Builder) {
        builder.store(builder.module.pointer_type().zero(), *self.owner);
    }

    pub fn current(&self, builder: &Builder) -> Value {
        builder.load(builder.module.pointer_type(), *self.owner)
    }

    /// Inserts the code before `position`, and returns the frame's address.
    pub fn enter(&self, position: Inst, is_inline: bool) -> Value {
        if self.placement == Placement::RealStack {
            return self.enter_real(&prologue_before(position));
        }
        let head = position.block();
        let rest = position.split_block_before();
        head.terminator().erase();
        let real = Builder::at_end(head.function().append_block());
        let request = Request {
            description: self.shape.description,
            owner: *self.owner,
            class: self.shape.class,
            refused: real.block(),
        };
        let (fake, fake_frame) = request.emit(head, is_inline.then_some(self.backend));
        if let (Some(reserve), None) = (self.shape.reserve, self.fixed_space) {
            // The store only keeps the space from being optimized away.
            let space = *fake.alloca(fake.word(reserve), 1);
            fake.store(space, self.final_shadow(&fake)).make_volatile();
        }
        let returned = fake.word(u64::from_ne_bytes([Mark::Returned as u8; 8]));
        fake.store(returned, self.final_shadow(&fake));
        fake.jump(rest);

        let real_frame = self.enter_real(&real);
        real.store(real.word(0), self.final_shadow(&real));
        real.jump(rest);
        prologue_before(position).phi([(fake_frame, fake.block()), (real_frame, real.block())])
    }

    fn enter_real(&self, builder: &Builder) -> Value {
        let Shape { description, extent, alignment, .. } = self.shape;
        let frame =
            self.fixed_space.unwrap_or_else(|| *builder.alloca(builder.word(extent), alignment));
        builder.store(frame, *self.owner);
        Painter::new(builder, self.backend.shadow(), frame).mark(0, extent, Mark::StackRedzone);
        let arguments = [frame, description, return_slot(builder)];
        runtime::call(builder, ENTER_REAL_FRAME, builder.module.void_type(), &arguments);
        frame
    }

    pub fn leave(&self, builder: &Builder, frame: Value) {
        let word = match self.placement {
            Placement::RealStack => builder.word(0),
            _ => builder.load(builder.module.int_type(64), self.final_shadow(builder)),
        };
        Painter::new(builder, self.backend.shadow(), frame).repeat(word, self.shape.extent);
        builder.store(builder.word(0), frame).make_release();
    }

    fn final_shadow(&self, builder: &Builder) -> Value {
        builder.advance(*self.owner, builder.word(8))
    }
}

/// With no line, the set-up counts as prologue, which a debugger's breakpoint skips.
pub fn prologue_before(position: Inst) -> Builder {
    let builder = Builder::before(position);
    builder.set_location(None);
    builder
}

/// The address of the function's return address.
pub fn return_slot(builder: &Builder) -> Value {
    let signature = Type::function(builder.module.pointer_type(), &[]);
    **builder.call(builder.module.function("llvm.addressofreturnaddress.p0", signature), &[])
}
