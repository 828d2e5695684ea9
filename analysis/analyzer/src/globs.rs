//! Patterns for paths.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use globset::{Glob, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

/// Patterns for paths, as the user gave them. `*` also matches `/`, and a pattern without
/// wildcards names a file or a whole folder.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Globs {
    pub patterns: Vec<String>,
    /// Where relative patterns start.
    pub base: PathBuf,
}

impl Globs {
    pub fn compile(&self) -> Result<Matcher> {
        let mut set = GlobSetBuilder::new();
        for pattern in &self.patterns {
            check_size(pattern)?;
            for spelling in self.spellings(pattern) {
                set.add(Glob::new(&spelling).map_err(|error| {
                    anyhow!(
                        "'{pattern}' is not a glob: {}; put a backslash before a character that \
                         stands for itself",
                        error.kind()
                    )
                })?);
            }
        }
        Ok(Matcher(set.build()?))
    }

    /// Globs for the absolute paths that `pattern` stands for.
    fn spellings(&self, pattern: &str) -> Vec<String> {
        let mut spellings = vec![pattern.to_owned(), self.anchored(pattern)];
        if !pattern.contains(['*', '?']) {
            spellings.push(format!("{}/*", self.anchored(pattern).trim_end_matches('/')));
        }
        spellings
    }

    fn anchored(&self, pattern: &str) -> String {
        let mut glob = PathBuf::from(globset::escape(&self.base.to_string_lossy()));
        for component in Path::new(pattern).components() {
            match component.as_os_str().to_str() {
                Some(".") => {}
                Some("..") => _ = glob.pop(),
                _ => glob.push(component),
            }
        }
        glob.to_string_lossy().into_owned()
    }
}

/// `globset` recurses for each level of braces, and its regular expressions have limits of their own.
pub(crate) fn check_size(pattern: &str) -> Result<()> {
    const MOST_BYTES: usize = 4096;
    const MOST_BRACES: usize = 32;
    ensure!(
        pattern.len() <= MOST_BYTES && pattern.matches('{').count() <= MOST_BRACES,
        "the pattern '{pattern:.40}...' has more than {MOST_BYTES} bytes or {MOST_BRACES} pairs of \
         braces; split it"
    );
    Ok(())
}

/// Compiled [`Globs`]. With no pattern, it matches nothing.
pub struct Matcher(GlobSet);

impl Matcher {
    /// `file` is absolute, without `.` or `..`.
    pub fn matches(&self, file: &Path) -> bool {
        self.0.is_match(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compile(pattern: &str) -> Result<Matcher> {
        Globs { patterns: vec![pattern.to_owned()], base: "/p [1]/app".into() }.compile()
    }

    #[test]
    fn a_pattern_is_absolute_or_starts_at_the_base() -> Result<()> {
        let file = Path::new("/p [1]/app/src/net/socket.cpp");
        for pattern in [
            "*",
            "*.cpp",
            "src/*",
            "src/**/*.cpp",
            "./src/*.{c,cpp}",
            "*/net/*",
            "/p*/socket.cpp",
            "../app/src/*",
            "src",
            "src/net/",
            "src/net/socket.cpp",
            ".",
            "**/socket.cpp",
        ] {
            assert!(compile(pattern)?.matches(file), "{pattern}");
        }
        for pattern in ["*.c", "net/*", "sr", "socket.cpp", "/src/*", "../src/*"] {
            assert!(!compile(pattern)?.matches(file), "{pattern}");
        }
        Ok(())
    }

    #[test]
    fn a_bad_glob_is_quoted_as_it_was_given() {
        let error = compile("src/[a").err().expect("an error").to_string();
        assert!(error.starts_with("'src/[a' is not a glob: unclosed character class"), "{error}");
    }
}
