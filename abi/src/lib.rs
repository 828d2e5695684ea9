//! What the plugin, the runtime and the tools must agree on.
#![forbid(unsafe_code)]

pub mod allocation;
pub mod debug_file;
pub mod exports;
pub mod journal;
pub mod kind;
pub mod language;
pub mod layout;
pub mod libc_calls;
pub mod memo;
pub mod options;
pub mod outlined;
pub mod paths;
pub mod recording;
pub mod shadow;
pub mod slow_path;
pub mod stand_in;
pub mod strided_range;
pub mod symbols;
pub mod system_headers;
pub mod target;
pub mod tracing;
pub mod uninit;
pub mod variable;
pub mod virtual_calls;
