//! Turns return addresses into frames that people can read.

use std::collections::BTreeMap;
use std::path::PathBuf;

use coretrace_abi::system_headers::is_system_header;

use super::debug_info::{DebugInfo, Position, Scope};
use crate::base::depot::BacktraceId;
use crate::base::log::printable;
use crate::base::modules;
use crate::sys::loader::Image;

pub struct Frame {
    pub function: Option<String>,
    pub position: Option<Position>,
    pub module: PathBuf,
    /// The address in the module's file.
    pub offset: usize,
    pub is_user_code: bool,
}

impl Frame {
    /// `file:line:column`, or else `module+offset`.
    pub fn place(&self) -> String {
        printable(&match &self.position {
            Some(at) => format!("{}:{}:{}", at.file.display(), at.line, at.column.unwrap_or(0)),
            None => format!("{}+{:#x}", self.module.display(), self.offset),
        })
    }
}

/// Symbolized frames, innermost first, with one for each inlined call.
pub struct Backtrace(pub Vec<Frame>);

impl Backtrace {
    /// The innermost frame outside system headers, or failing that the innermost.
    pub fn site_frame(&self) -> Option<&Frame> {
        let users = || self.0.iter().filter(|frame| frame.is_user_code);
        users().find(|frame| frame.position.is_some()).or(users().next()).or(self.0.first())
    }

    pub fn site(&self) -> String {
        self.site_frame().map_or_else(|| "<unknown>".to_owned(), Frame::place)
    }
}

pub struct Symbolizer {
    files: BTreeMap<PathBuf, Option<DebugInfo>>,
}

impl Symbolizer {
    pub const fn new() -> Symbolizer {
        Symbolizer { files: BTreeMap::new() }
    }

    fn debug_info(&mut self, image: &Image) -> Option<&DebugInfo> {
        let open = |file: &PathBuf| {
            // The system's libraries have debug files too, but those are slow to unpack, and would
            // make their frames look like the user's.
            let is_checked = modules::is_checked(image.range.start);
            DebugInfo::open(file, is_checked.then(|| image.display_path()).as_deref())
        };
        self.files.entry(image.file()).or_insert_with_key(open).as_ref()
    }

    pub fn symbol_at(&mut self, address: usize) -> Option<String> {
        let image = modules::image_at(address, None)?;
        let offset = address.wrapping_sub(image.bias);
        self.debug_info(&image)?.symbol_at(offset as u64).map(str::to_owned)
    }

    /// The frames of a backtrace in the depot.
    pub fn stored(&mut self, backtrace: BacktraceId) -> Backtrace {
        self.symbolize(backtrace.frames(), Some(backtrace))
    }

    /// `backtrace` is where the addresses were recorded, if they are not from the live stack.
    pub fn symbolize(
        &mut self,
        return_addresses: &[usize],
        backtrace: Option<BacktraceId>,
    ) -> Backtrace {
        let system_dirs = modules::system_dirs();
        let mut frames = Vec::new();
        for call in return_addresses.iter().map(|address| address - 1) {
            // Past code without frame pointers, a recorded backtrace may hold any number.
            let Some(image) = modules::image_at(call, backtrace) else { continue };
            let offset = call.wrapping_sub(image.bias);
            let unknown = || vec![Scope { function: None, position: None }];
            let scopes =
                self.debug_info(&image).map_or_else(unknown, |file| file.scopes(offset as u64));
            let function =
                scopes.last().and_then(|scope| scope.function.as_deref()).unwrap_or_default();
            let is_main = function == "main";
            if function.contains(env!("CARGO_CRATE_NAME")) {
                continue;
            }
            frames.extend(scopes.into_iter().map(|Scope { function, position }| Frame {
                is_user_code: position.as_ref().map_or_else(
                    || modules::is_checked(call),
                    |at| !is_system_header(&at.file, &at.compile_dir, &system_dirs),
                ),
                function,
                position,
                module: image.display_path(),
                offset,
            }));
            if is_main {
                break;
            }
        }
        Backtrace(frames)
    }
}
