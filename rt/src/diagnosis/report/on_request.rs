//! What the program can have printed when there is no error.

use super::contents::Origins;
use super::explanation;
use super::sanitizer_text::location;
use crate::base::log::{self, Level};
use crate::base::settings::{self, Layout};
use crate::diagnosis::symbols::{self, listing, sanitizer_listing};
use crate::memory::lookup;
use crate::sys::cpu::Caller;

pub extern "C" fn print_backtrace(caller: Caller) {
    let text = symbols::with_live_backtrace(caller, |symbolizer, return_addresses| {
        let frames = symbolizer.symbolize_if_wanted(return_addresses, None);
        if settings::get().layout != Layout::Original {
            return Some(sanitizer_listing::stack(&frames, Some("__sanitizer_print_stack_trace")));
        }
        log::write(Level::Info, |style| {
            format!("ct: stack\n{}\n", listing::frames(&frames, style).join("\n"))
        });
        None
    });
    if let Some(text) = text.flatten() {
        log::write_report(|_| text);
    }
}

pub extern "C" fn describe_address(address: usize) {
    match lookup::object_near(address).filter(|_| settings::get().layout != Layout::Original) {
        None => log::info(explanation::of_address(address)),
        Some(object) => log::write_report(|style| {
            let text = symbols::with_symbolizer(|symbolizer| {
                location::describe(address, &object, &Origins::of(Some(&object), symbolizer), style)
            });
            text.unwrap_or_default()
        }),
    }
}
