//! Cache entries hold this crate's facts and diagnostics, so their key covers the code of both.

fn main() -> std::io::Result<()> {
    coretrace_source_digest::export(&["src", "../findings/src"])
}
