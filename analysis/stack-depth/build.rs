//! Cache entries hold this crate's facts. The analyzer's cache adds the digest of the code below.

fn main() -> std::io::Result<()> {
    coretrace_source_digest::export(&["src"])
}
