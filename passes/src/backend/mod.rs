//! How a check becomes code. The transforms decide what to check and where, and hand that to a
//! [`Backend`].
//!
//! Every check has a fast path, which is inline and may fail needlessly, and a slow path in the
//! runtime, which looks again and alone decides to report. So two back ends may differ in how often
//! they take the slow path, but never in what is reported.

mod aarch64;
mod check;
pub mod cold;
mod portable;
mod pushed;
pub mod runtime;
pub mod scalable;
pub mod shadow;
mod x86_64;

use coretrace_abi::options::Switch;
use coretrace_abi::symbols::RareHook;
use coretrace_abi::target::{Architecture, Target};

use crate::ir::{Builder, Value};
use crate::settings::Settings;
pub use check::{Bound, InlineCheck, ShadowBound, SlowPathArguments, Sum, VirtualCallCheck};
use cold::ColdBlocks;
use shadow::Shadow;

/// Emits checks at a builder's position.
///
/// The default methods emit portable IR, and define what each operation means. A target overrides one
/// only to make it faster or smaller. No method may split the builder's block: code that runs only
/// sometimes goes in `cold_blocks`, which the caller connects afterwards.
pub trait Backend {
    fn target(&self) -> &'static Target;

    fn shadow(&self) -> Shadow {
        Shadow::of(self.target())
    }

    /// How to point to a place at some distance from the thread pointer. The result must follow a
    /// fiber from one thread to another, which LLVM's own thread-locals do not, so there is no portable
    /// way. Without one, the runtime is called instead.
    fn thread_data(&self) -> Option<fn(&Builder, Value) -> Value> {
        None
    }

    /// Calls the slow path unless every bound of the check holds. If this loads the shadow byte, it
    /// returns that as a word, for later checks to share.
    fn check_access(
        &self,
        builder: &Builder,
        check: &InlineCheck,
        cold_blocks: &mut ColdBlocks,
    ) -> Option<Value> {
        portable::check_access(self, builder, check, cold_blocks)
    }

    /// Like [`Backend::check_access`], just before a call. Few registers are live there, so the slow
    /// path is cheaper if it follows the C convention than if it keeps them all.
    fn check_beside_call(
        &self,
        builder: &Builder,
        check: &InlineCheck,
        cold_blocks: &mut ColdBlocks,
    ) {
        Portable(self.target()).check_access(builder, check, cold_blocks);
    }

    /// Has the runtime check an access, with no fast path before it.
    fn call_slow_path(&self, builder: &Builder, access: SlowPathArguments) {
        portable::call_slow_path(builder, access);
    }

    /// Calls a hook from a cold block. Its arguments are words or pointers.
    fn call_rarely(&self, builder: &Builder, hook: RareHook, arguments: &[Value]) {
        portable::call_rarely(builder, hook, arguments);
    }

    /// Gives the size of the object that starts at `root`, or the interior limit if none does. This
    /// must not fault, whatever bits `root` holds.
    fn object_limit(&self, builder: &Builder, root: Value) -> Value {
        portable::object_limit(self.shadow(), builder, root)
    }

    /// Gives the greatest offset that passes inline from a root that starts no object.
    fn interior_limit(&self, builder: &Builder) -> Value {
        portable::interior_limit(builder)
    }

    /// Calls the runtime before a virtual call, unless the object is live and the call is cached as
    /// good. A site that traces calls it every time.
    fn check_virtual_call(
        &self,
        builder: &Builder,
        check: &VirtualCallCheck,
        cold_blocks: &mut ColdBlocks,
    ) {
        portable::check_virtual_call(self.shadow(), builder, check, cold_blocks);
    }
}

/// The back end that overrides nothing. A new target starts with it.
struct Portable(&'static Target);

impl Backend for Portable {
    fn target(&self) -> &'static Target {
        self.0
    }
}

pub fn select(target: &'static Target, settings: &Settings) -> Box<dyn Backend> {
    if settings.has(Switch::PortableBackend) {
        return Box::new(Portable(target));
    }
    match target.architecture {
        Architecture::X86_64 => Box::new(x86_64::X86_64(target)),
        Architecture::AArch64 => Box::new(aarch64::AArch64(target)),
    }
}
