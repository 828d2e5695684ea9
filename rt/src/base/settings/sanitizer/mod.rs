//! Translates the defaults and options of AddressSanitizer and LeakSanitizer into settings.

mod keys;
mod pairs;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;

use super::{
    Ending, Handling, LARGEST_SANE_ALLOCATION, Layout, Listing, Remarks, Settings, Signals,
    Strictness,
};
use crate::base::mode::Mode;
use crate::sys::file::LONGEST_PATH;
use crate::sys::process;
use keys::{Effect, KEYS, Scope};
use pairs::Pair;
use value::Value;

/// A pattern that names any of AddressSanitizer's 30 frames must find it among ours.
const FULL_DEPTH: usize = 32;

/// Files that include each other would otherwise be read for ever.
const MOST_NESTED_FILES: usize = 16;

/// One string of options.
struct Source<'a> {
    name: &'a str,
    /// The keys that it may hold, besides the common ones.
    scope: Scope,
    text: &'a [u8],
}

/// The text that a hook of this name returns, if the program defines one.
macro_rules! from_hook {
    ($symbol:literal, $scope:ident) => {{
        // SAFETY: that is the hook's signature, and it returns null or a string that stays.
        let text = unsafe {
            optional_function!($symbol => extern "C" fn() -> *const c_char)
                .map(|hook| hook())
                .filter(|text| !text.is_null())
                .map(|text| CStr::from_ptr(text).to_bytes())
        };
        Source { name: $symbol, scope: Scope::$scope, text: text.unwrap_or_default() }
    }};
}

/// Gives `settings` the mode's defaults, and then the options of the program and of its environment.
pub fn apply(
    mode: Mode,
    settings: &mut Settings,
    variable: impl Fn(&str) -> Option<&'static OsStr>,
) -> Remarks {
    let from_variable =
        |name, scope| Source { name, scope, text: variable(name).unwrap_or_default().as_bytes() };
    let (layout, sources) = match mode {
        Mode::Original => return Remarks::default(),
        Mode::Address => (
            Layout::AddressSanitizer,
            vec![
                from_hook!("__asan_default_options", Address),
                from_hook!("__ubsan_default_options", Common),
                from_hook!("__lsan_default_options", Leak),
                from_variable("ASAN_OPTIONS", Scope::Address),
                from_variable("LSAN_OPTIONS", Scope::Leak),
                from_variable("UBSAN_OPTIONS", Scope::Common),
            ],
        ),
        Mode::Leak => (
            Layout::LeakSanitizer,
            vec![
                from_hook!("__lsan_default_options", Leak),
                from_variable("LSAN_OPTIONS", Scope::Leak),
            ],
        ),
    };
    translate(layout, &sources, settings)
}

/// Later sources win.
fn translate(layout: Layout, sources: &[Source], settings: &mut Settings) -> Remarks {
    let mut draft = Draft::new(layout, settings);
    let error = sources.iter().find_map(|source| draft.read(source, 0).err());
    Remarks { error, ..draft.finish() }
}

/// The settings so far, and the keys whose effect depends on other keys.
struct Draft<'a> {
    settings: &'a mut Settings,
    exit_code: i64,
    aborts: bool,
    allows_handlers: bool,
    checks_initialization: bool,
    is_initialization_strict: bool,
    lacks_symbolizer: bool,
    wants_help: bool,
    /// The warning for each key whose last value asks for a check that we lack.
    warnings: BTreeMap<&'static str, String>,
}

impl<'a> Draft<'a> {
    fn new(layout: Layout, settings: &'a mut Settings) -> Draft<'a> {
        settings.layout = layout;
        settings.leaks = Some(Listing::Lost);
        settings.lists_unchecked_leaks = true;
        settings.records_library_frames = true;
        settings.prints_suppressions = true;
        settings.dumps_core = false;
        settings.checks_containers = Some(layout == Layout::AddressSanitizer);
        settings.checks_usable_size = layout == Layout::AddressSanitizer;
        settings.allocator_may_return_null = false;
        settings.allocates_as_sanitizer = true;
        settings.one_definition_rule = Strictness::Strict;
        settings.signals = Signals::new(Handling::UntilReplaced, Handling::Default);
        settings.wraps_calls &= layout != Layout::LeakSanitizer;
        Draft {
            settings,
            exit_code: if layout == Layout::LeakSanitizer { 23 } else { 1 },
            aborts: false,
            allows_handlers: true,
            checks_initialization: false,
            is_initialization_strict: false,
            lacks_symbolizer: false,
            wants_help: false,
            warnings: BTreeMap::new(),
        }
    }

    fn read(&mut self, source: &Source, nesting: usize) -> Result<(), String> {
        let in_source = |cause| format!("cannot use {}: {cause}", source.name.escape_debug());
        for Pair { key, value } in pairs::split(source.text).map_err(in_source)? {
            match key {
                b"include" | b"include_if_exists" => {
                    self.include(value, key == b"include", source.scope, nesting)?;
                }
                _ => self.set(key, Value(value), source.scope).map_err(in_source)?,
            }
        }
        Ok(())
    }

    fn set(&mut self, name: &[u8], value: Value, scope: Scope) -> Result<(), String> {
        let mut in_scope = KEYS.iter().filter(|key| [Scope::Common, scope].contains(&key.scope));
        let Some(key) = in_scope.find(|key| key.name.as_bytes() == name) else { return Ok(()) };
        let outcome = match key.effect {
            Effect::Sets(set) => set(self, value),
            Effect::Lacks(is_stricter) => is_stricter(value).map(|is_stricter| {
                self.warnings.remove(key.name);
                if is_stricter {
                    let given = format!("{}={}", key.name, value.text());
                    let warning = format!("ignoring {given}: CoreTrace has no such check");
                    self.warnings.insert(key.name, warning);
                }
            }),
        };
        outcome.map_err(|takes| format!("{} takes {takes}, not {:?}", key.name, value.text()))
    }

    fn include(
        &mut self,
        pattern: &[u8],
        is_required: bool,
        scope: Scope,
        nesting: usize,
    ) -> Result<(), String> {
        let path = expand(pattern);
        let name = String::from_utf8_lossy(&path);
        if nesting == MOST_NESTED_FILES {
            return Err(format!("files of options include each other, at {name:?}"));
        }
        match std::fs::read(OsStr::from_bytes(&path)) {
            Ok(text) => self.read(&Source { name: &name, scope, text: &text }, nesting + 1),
            Err(error) if is_required => {
                Err(format!("cannot read the options in {name:?}: {}", error.kind()))
            }
            Err(_) => Ok(()),
        }
    }

    fn finish(self) -> Remarks {
        let settings = self.settings;
        // The kernel keeps only a status's low byte.
        let status = Ending::Status(self.exit_code as u8);
        settings.error_ending = if self.aborts { Ending::Abort } else { status };
        if self.exit_code != 0 && settings.halts_on_error {
            settings.leak_ending = settings.error_ending;
        }
        for handling in settings.signals.each_mut() {
            if *handling == Handling::UntilReplaced && !self.allows_handlers {
                *handling = Handling::Exclusive;
            }
        }
        if self.is_initialization_strict {
            settings.initialization_order = Strictness::Strict;
        } else if self.checks_initialization {
            settings.initialization_order = Strictness::On;
        }
        settings.symbolizes &= !self.lacks_symbolizer;
        settings.largest_allocation = settings.largest_allocation.min(LARGEST_SANE_ALLOCATION);
        let has_leak_suppressions = settings.leaks != Some(Listing::Off)
            && (settings.lsan_suppressions.is_some() || is_defined!("__lsan_default_suppressions"));
        if has_leak_suppressions || settings.unwinds_by_tables {
            settings.stack_depth.get_or_insert(FULL_DEPTH);
        }
        let help = self.wants_help.then(|| help(settings.layout));
        Remarks { warnings: self.warnings.into_values().collect(), help, error: None }
    }
}

/// Replaces `%b` with the executable's name, `%d` with its folder, and `%p` with the process's id.
fn expand(mut pattern: &[u8]) -> Vec<u8> {
    let mut buffer = [0; LONGEST_PATH];
    let executable = process::executable_path(&mut buffer);
    let name = executable.file_name().unwrap_or_default();
    let folder = executable.parent().map(|folder| folder.as_os_str()).unwrap_or_default();
    let id = process::id().to_string();
    let mut path = Vec::new();
    loop {
        let part;
        (part, pattern) = match pattern {
            [] => return path,
            [b'%', b'b', rest @ ..] => (name.as_bytes(), rest),
            [b'%', b'd', rest @ ..] => (folder.as_bytes(), rest),
            [b'%', b'p', rest @ ..] => (id.as_bytes(), rest),
            _ => pattern.split_at(1),
        };
        path.extend(part);
    }
}

/// Scripts look for the first line to learn whether a program has a sanitizer.
fn help(layout: Layout) -> String {
    let scope = if layout == Layout::LeakSanitizer { Scope::Leak } else { Scope::Address };
    let tool = layout.tool_name();
    let honoured = KEYS.iter().filter(|key| {
        matches!(key.effect, Effect::Sets(_)) && [Scope::Common, scope].contains(&key.scope)
    });
    let lines: String = honoured.map(|key| format!("\t{}\n", key.name)).collect();
    format!(
        "Available flags for {tool}:\n{lines}CoreTrace checks this program, and honours these keys.\n"
    )
}
