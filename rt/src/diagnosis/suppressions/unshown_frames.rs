//! The frames that LeakSanitizer tries its patterns on, and that our reports do not show.

use std::path::PathBuf;

use crate::base::depot::BacktraceId;
use crate::base::modules;
use crate::diagnosis::symbols::{Backtrace, Frame};
use crate::sys::{loader, process};

/// Those that take no debug information. `shown` has the frames of `backtrace`.
pub fn of(allocator: &str, backtrace: BacktraceId, shown: &Backtrace) -> Vec<Frame> {
    // LeakSanitizer has its own versions of the allocator and of functions such as `strdup`. They lie
    // in the executable, and patterns see their names with a prefix.
    let library = modules::shared_c_library().unwrap_or_default();
    let in_library = shown.0.iter().take_while(|frame| library.contains(&frame.address));
    let library_function = in_library.last().and_then(|frame| frame.function.as_deref());
    let executable = process::executable_path(&mut [0; _]).to_owned();
    let interceptor = |name| Frame {
        function: Some(format!("__interceptor_{name}")),
        module: executable.clone(),
        ..Frame::default()
    };
    let mut frames =
        Vec::from_iter([allocator].into_iter().chain(library_function).map(interceptor));
    // It forgets a library that has been unloaded.
    let is_unloaded = |&at: &usize| loader::image_without_lock(at.wrapping_sub(1)).is_none();
    if backtrace.frames().iter().any(is_unloaded) {
        frames.push(Frame { module: PathBuf::from("<unknown module>"), ..Frame::default() });
    }
    frames
}
