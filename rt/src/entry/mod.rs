//! Every symbol that the runtime exports; `coretrace_abi::symbols::exported` must match them.

/// The address of the definition of `$symbol` that ours hides, looked up once.
macro_rules! next_definition {
    ($symbol:expr) => {{
        static NEXT: std::sync::OnceLock<Option<usize>> = std::sync::OnceLock::new();
        let name = std::ffi::CStr::from_bytes_with_nul(concat!($symbol, "\0").as_bytes());
        *NEXT.get_or_init(|| crate::sys::loader::next_definition(name.expect("one NUL")))
    }};
}

mod allocation;
mod api;
mod autofree;
mod deep_bind;
mod heap_checks_off;
mod hooks;
mod leak_sanitizer;
mod malloc;
mod operators;
mod ownership;
mod rivals;
mod sanitizer;
mod seccomp;
mod threads;
mod tracing;
mod virtual_calls;
