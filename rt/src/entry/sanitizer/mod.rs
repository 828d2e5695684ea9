//! AddressSanitizer's public interface, with one module for each header of `<sanitizer/*.h>`.
//! `docs/guide/replacing-addresssanitizer.md` lists what each call does here.

mod address;
mod allocator;
mod common;
mod containers;
mod coverage;
mod interceptors;
mod reports;
mod results;
mod symbols;
mod system_calls;
pub mod ubsan;
