//! Turns return addresses into frames that people can read.

use std::collections::BTreeMap;
use std::path::PathBuf;

use coretrace_abi::system_headers::is_system_header;

use super::debug_info::{DebugInfo, Position, Scope};
use super::elf::{build_id, open_elf};
use super::names::demangle;
use crate::base::depot::BacktraceId;
use crate::base::log::printable;
use crate::base::{modules, settings};
use crate::sys::loader::Image;

#[derive(Clone, Default)]
pub struct Frame {
    pub function: Option<String>,
    /// The function's name as the linker knows it.
    pub symbol: Option<String>,
    pub position: Option<Position>,
    /// An address in the instruction that made the call.
    pub address: usize,
    pub module: PathBuf,
    pub build_id: Option<String>,
    /// The address in the module's file.
    pub offset: usize,
    pub is_user_code: bool,
    /// Whether the function was inlined into that of the next frame.
    pub is_inlined: bool,
}

impl Frame {
    /// The frame of a call, with nothing that takes debug information to know.
    pub fn at(address: usize, image: &Image, build_id: Option<String>) -> Frame {
        Frame {
            address,
            module: image.display_path(),
            build_id,
            offset: address.wrapping_sub(image.bias),
            is_user_code: modules::is_checked(address),
            ..Frame::default()
        }
    }

    /// The same frame with no function and no position.
    pub fn bare(&self) -> Frame {
        Frame { function: None, symbol: None, position: None, ..self.clone() }
    }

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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    Usual,
    Full,
}

pub struct Symbolizer {
    /// The key says whether a separate debug file was looked for.
    files: BTreeMap<(PathBuf, bool), Option<DebugInfo>>,
    build_ids: BTreeMap<PathBuf, Option<String>>,
}

impl Symbolizer {
    pub const fn new() -> Symbolizer {
        Symbolizer { files: BTreeMap::new(), build_ids: BTreeMap::new() }
    }

    fn debug_info(&mut self, image: &Image, detail: Detail) -> Option<&DebugInfo> {
        // The system's libraries have debug files too, but those are slow to unpack, and would
        // make their frames look like the user's.
        let seeks_file = detail == Detail::Full || modules::is_checked(image.range.start);
        let open =
            |(file, _): &(PathBuf, _)| DebugInfo::open(file, &image.display_path(), seeks_file);
        self.files.entry((image.file(), seeks_file)).or_insert_with_key(open).as_ref()
    }

    pub fn symbol_at(&mut self, address: usize) -> Option<String> {
        let image = modules::image_at(address, None)?;
        let offset = address.wrapping_sub(image.bias);
        self.debug_info(&image, Detail::Usual)?.symbol_at(offset as u64).map(str::to_owned)
    }

    /// The frames of a backtrace in the depot.
    pub fn stored(&mut self, backtrace: BacktraceId) -> Backtrace {
        self.symbolize(backtrace.frames(), Some(backtrace))
    }

    /// Like [`Symbolizer::stored`], with the frames beyond `main` and all that the debug files of
    /// unchecked libraries say.
    pub fn stored_in_full(&mut self, backtrace: BacktraceId) -> Backtrace {
        self.frames(backtrace.frames(), Some(backtrace), Detail::Full)
    }

    /// Like [`Symbolizer::symbolize`], but under `symbolize=0` it reads no debug information.
    pub fn symbolize_if_wanted(
        &mut self,
        return_addresses: &[usize],
        backtrace: Option<BacktraceId>,
    ) -> Backtrace {
        if settings::get().symbolizes {
            return self.symbolize(return_addresses, backtrace);
        }
        let frame = |(call, image): (usize, Image)| {
            let read = |file: &PathBuf| build_id(&open_elf(file)?);
            Frame::at(
                call,
                &image,
                self.build_ids.entry(image.file()).or_insert_with_key(read).clone(),
            )
        };
        Backtrace(calls(return_addresses, backtrace).map(frame).collect())
    }

    /// `backtrace` is where the addresses were recorded, if they are not from the live stack.
    pub fn symbolize(
        &mut self,
        return_addresses: &[usize],
        backtrace: Option<BacktraceId>,
    ) -> Backtrace {
        self.frames(return_addresses, backtrace, Detail::Usual)
    }

    fn frames(
        &mut self,
        return_addresses: &[usize],
        backtrace: Option<BacktraceId>,
        detail: Detail,
    ) -> Backtrace {
        let system_dirs = modules::system_dirs();
        let mut frames = Vec::new();
        for (call, image) in calls(return_addresses, backtrace) {
            let file = self.debug_info(&image, detail);
            let bare = Frame::at(call, &image, file.and_then(DebugInfo::build_id));
            let scopes =
                file.map_or_else(|| vec![Scope::default()], |file| file.scopes(bare.offset as u64));
            let outermost = scopes.len() - 1;
            let function = scopes[outermost].symbol.as_deref().unwrap_or_default();
            let is_main = function == "main";
            if function.contains(env!("CARGO_CRATE_NAME")) {
                continue;
            }
            let frame = |(depth, Scope { symbol, position })| Frame {
                is_user_code: position.as_ref().map_or(bare.is_user_code, |at| {
                    !is_system_header(&at.file, &at.compile_dir, &system_dirs)
                }),
                function: symbol.as_deref().map(demangle),
                symbol,
                position,
                is_inlined: depth < outermost,
                ..bare.clone()
            };
            frames.extend(scopes.into_iter().enumerate().map(frame));
            if is_main && detail == Detail::Usual {
                break;
            }
        }
        Backtrace(frames)
    }
}

/// The call before each return address, and its image. Past code without frame pointers, a recorded
/// backtrace may hold any number, and those that are in no image are left out.
fn calls(
    return_addresses: &[usize],
    backtrace: Option<BacktraceId>,
) -> impl Iterator<Item = (usize, Image)> {
    let calls = return_addresses.iter().map(|address| address.wrapping_sub(1));
    calls.filter_map(move |call| Some((call, modules::image_at(call, backtrace)?)))
}
