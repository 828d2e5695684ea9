//! Gives the runtime's allocator to programs that were linked without it.

use std::env;
use std::ffi::OsStr;
use std::process::Command;

use anyhow::{Result, ensure};
use coretrace_abi::layout::RUNTIME_SHARED;

use crate::embedded_assets;

pub fn preload(command: &mut Command) -> Result<()> {
    let runtime = embedded_assets::environment()?.runtime_file(RUNTIME_SHARED)?;
    let holds = |byte| runtime.as_os_str().as_encoded_bytes().contains(&byte);
    ensure!(
        !holds(b':'),
        "cannot preload {}, as the loader splits paths at ':'; move CoreTrace",
        runtime.display()
    );
    match runtime.parent() {
        // The loader splits `LD_PRELOAD` at spaces too, but not its search path.
        Some(folder) if holds(b' ') => {
            prepend(command, "LD_LIBRARY_PATH", folder.as_os_str());
            prepend(command, "LD_PRELOAD", RUNTIME_SHARED.as_ref());
        }
        _ => prepend(command, "LD_PRELOAD", runtime.as_os_str()),
    }
    Ok(())
}

fn prepend(command: &mut Command, variable: &str, first: &OsStr) {
    let mut list = first.to_owned();
    if let Some(rest) = env::var_os(variable).filter(|rest| !rest.is_empty()) {
        list.extend([":".into(), rest]);
    }
    command.env(variable, list);
}
