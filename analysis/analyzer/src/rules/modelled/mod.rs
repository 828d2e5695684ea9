//! The rules that model files drive. They belong to the stack analyzer.

pub(super) mod double_release;
pub(super) mod mismatched_release;
pub(super) mod missing_destructor_release;
pub(super) mod missing_release;
mod misuse;
pub(super) mod stack_pointer_escape;
pub(super) mod use_after_release;
