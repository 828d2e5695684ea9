//! Hides `#line` from clang, so that findings are in the files that were read, as for every rule.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::bytes::{Captures, Regex};

static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m-u)^[ \t]*#[ \t]*(?:line\b|[0-9])[^\r\n]*").expect("it is valid")
});

/// Returns the flags that make clang read copies of `files` without directives, if they have any.
pub fn hide(files: &[PathBuf], scratch: &Path) -> Result<Vec<String>> {
    let mut flags = Vec::new();
    for (number, file) in files.iter().enumerate() {
        let Some(text) = fs::read(file).ok().filter(|it| DIRECTIVE.is_match(it)) else { continue };
        // Blanks keep the size of a raw string in which something only looks like a directive.
        let blanked = DIRECTIVE.replace_all(&text, |found: &Captures| vec![b' '; found[0].len()]);
        let copy = scratch.join(format!("copy-{number}"));
        fs::write(&copy, blanked).with_context(|| format!("cannot write '{}'", copy.display()))?;
        let pair = format!("{};{}", file.display(), copy.display());
        flags.extend(["-Xclang", "-remap-file", "-Xclang", &pair].map(String::from));
    }
    Ok(flags)
}
