//! UBSan's stand-alone runtime, which libFuzzer also brings. Only this module looks for it or calls it.
//!
//! It starts just before ours, and lies in the executable or in a library of its own. It overrides some
//! of our `__sanitizer_*` functions.

use super::fault::Cause;
use super::native::KernelAction;
use super::{link_map, loader, process, signal};

/// The address of a function that only that runtime has. It is zero if a link has hidden its names.
fn landmark() -> usize {
    weak_address!("__ubsan_handle_add_overflow")
}

fn share_an_image(a: usize, b: usize) -> bool {
    loader::image_without_lock(a).is_some_and(|image| image.range.contains(&b))
}

pub fn is_linked() -> bool {
    landmark() != 0
}

/// Whether it is a library, whose constructor may not have run. In the executable it starts before those.
pub fn may_start_later() -> bool {
    is_linked() && !share_an_image(process::entry_point(), landmark())
}

/// Gives the signal its default action back, if that runtime has caught it. Call it at start-up.
pub fn release_signal(cause: Cause) {
    let handler = signal::exchange_action(cause.signal(), None).handler;
    // While the process starts, nothing else in the executable has run, so no name is needed there.
    let is_in_executable =
        link_map::is_before_c_library() && share_an_image(process::entry_point(), handler);
    if is_in_executable || share_an_image(landmark(), handler) {
        signal::exchange_action(cause.signal(), Some(&KernelAction::default()));
    }
}

/// Calls the function that has replaced ours of this name, if one has.
macro_rules! setters {
    ($($name:ident($ty:ty) = $symbol:literal;)*) => {$(
        /// # Safety
        /// The argument is one that the function of this name in `<sanitizer/*.h>` takes.
        #[cfg(not(test))]
        pub unsafe fn $name(argument: $ty) {
            if let Some(address) = foreign_definition!($symbol) {
                // SAFETY: that is the function's signature.
                unsafe { std::mem::transmute::<usize, extern "C" fn($ty)>(address)(argument) };
            }
        }
    )*};
}

setters! {
    set_death_callback(Option<extern "C" fn()>) = "__sanitizer_set_death_callback";
    set_report_path(*const std::ffi::c_char) = "__sanitizer_set_report_path";
    set_report_fd(usize) = "__sanitizer_set_report_fd";
}
