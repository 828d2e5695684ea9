//! Tells the user of a checked library in a plain program what is missing, and how to get it.

use std::path::Path;

use coretrace_abi::journal::Gap;

use crate::os::loader::image_at;
use crate::report::{journal, log};

/// `own_code` is any address in the shared runtime.
pub fn warn(own_code: usize) {
    journal::note_gap(|| Gap::UncheckedHost);
    let runtime = image_at(own_code).map(|image| image.display_path()).unwrap_or_default();
    log::warning(format_args!(
        "heap checks are off, and so are leak reports, as the program was linked without CoreTrace; to get them, run it with {}",
        preloading(&runtime)
    ));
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
