//! The options of this compilation, as the shim left them in the module.

use std::path::{Path, PathBuf};

use coretrace_abi::options::{ATTRIBUTE, Options, Switch, UnknownOption};
use coretrace_abi::system_headers::is_system_header;

use crate::ir::{Module, Place};

/// Repeats the attribute, for when the optimizer deletes every function that had it.
const KEPT_OPTIONS: &str = "coretrace.options";

pub struct Settings {
    pub options: Options,
    compile_dir: PathBuf,
}

impl Settings {
    pub fn read(module: Module) -> Result<Settings, UnknownOption> {
        let mut text = module.note(KEPT_OPTIONS);
        if text.is_none() {
            text = module.functions().find_map(|f| f.attributes(Place::Function).text(ATTRIBUTE));
            text.inspect(|text| module.add_note(KEPT_OPTIONS, text));
        }
        let options = text.map_or_else(|| Ok(Options::default()), str::parse)?;
        Ok(Settings { options, compile_dir: std::env::current_dir().unwrap_or_default() })
    }

    pub fn has(&self, switch: Switch) -> bool {
        self.options.has(switch)
    }

    /// Code with no debug information counts as the user's.
    pub fn is_user_code(&self, file: Option<&Path>) -> bool {
        !file.is_some_and(|f| is_system_header(f, &self.compile_dir, &self.options.system_dirs))
    }
}
