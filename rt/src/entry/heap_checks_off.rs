//! Tells the user when the process's `malloc` is not ours, and how to get the heap checked.

use std::path::Path;
use std::sync::Once;

use coretrace_abi::journal::Gap;

use super::ownership::{Provider, owns_malloc, provider};
use crate::base::features::Feature;
use crate::base::log;
use crate::diagnosis::journal;
use crate::sys::loader::image_at;

/// Call for each object file, once it is registered. Code that is only traced misses no check.
pub fn announce() {
    static DONE: Once = Once::new();
    if !owns_malloc() && [Feature::Bounds, Feature::Alloc].into_iter().any(Feature::is_in_effect) {
        DONE.call_once(|| explain(provider()));
    }
}

fn explain(provider: Provider) {
    let path_at = |address| image_at(address).map(|image| image.display_path()).unwrap_or_default();
    let (gap, cause) = match provider {
        Provider::Runtime => return,
        Provider::CLibrary => {
            let advice = preloading(&path_at(own_address!("malloc")));
            let cause = "the program was linked without CoreTrace; to get them, run it with";
            (Gap::UncheckedHost, format!("{cause} {advice}"))
        }
        Provider::Other(address) => {
            let file = path_at(address);
            let name = log::printable(&file.to_string_lossy());
            let cause = format!("{name} has its own malloc; to get them, leave that allocator out");
            (Gap::OtherAllocator(file), cause)
        }
    };
    journal::note_gap(|| gap);
    log::warning(format_args!("heap checks are off, and so are leak reports, as {cause}"));
}

/// As assignments for a shell.
fn preloading(runtime: &Path) -> String {
    match (runtime.parent(), runtime.file_name()) {
        // The loader splits `LD_PRELOAD` at spaces, however they are quoted.
        (Some(folder), Some(name)) if folder.to_string_lossy().contains(' ') => {
            format!("LD_LIBRARY_PATH={} LD_PRELOAD={}", quoted(folder), quoted(name.as_ref()))
        }
        _ => format!("LD_PRELOAD={}", quoted(runtime)),
    }
}

fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.chars().all(|c| c.is_alphanumeric() || "/._-+".contains(c)) {
        return text.into_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
