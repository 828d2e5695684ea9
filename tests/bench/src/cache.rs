//! Skips a build step whose inputs are the same as last time.
//!
//! Contents decide, not times: staging a prefix rewrites every file, changed or not.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process;

/// A digest of a step's inputs. A new Rust release may change it, which costs one rebuild.
#[derive(Clone, Copy, Default, Hash)]
pub struct Key(u64);

impl Key {
    pub fn with(self, input: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        (self, input).hash(&mut hasher);
        Self(hasher.finish())
    }

    pub fn with_files(self, paths: &[PathBuf]) -> Result<Self> {
        paths.iter().try_fold(self, |key, path| {
            key.with_file(path).with_context(|| format!("cannot read {}", path.display()))
        })
    }

    pub fn is_in(self, stamp: &Path) -> bool {
        fs::read_to_string(stamp).is_ok_and(|text| text == self.0.to_string())
    }

    pub fn write_to(self, stamp: &Path) -> Result<()> {
        fs::write(stamp, self.0.to_string())
            .with_context(|| format!("cannot write {}", stamp.display()))
    }

    /// Reads piece by piece, to keep this process small: see `Cost::peak_bytes`.
    fn with_file(mut self, path: &Path) -> io::Result<Self> {
        let mut reader = BufReader::new(File::open(path)?);
        while let piece @ [_, ..] = reader.fill_buf()? {
            let length = piece.len();
            self = self.with(piece);
            reader.consume(length);
        }
        Ok(self)
    }
}

/// Runs `command`, which writes `output`, unless the same command already did so from the same
/// `inputs`. Returns the key that stands for `output` in later steps.
pub fn make(output: &Path, inputs: Key, command: &mut Command) -> Result<Key> {
    let key = inputs.with(command.get_program()).with(command.get_args().collect::<Vec<_>>());
    let stamp = output.with_extension("key");
    if !output.is_file() || !key.is_in(&stamp) {
        // An interrupted step must not leave its output under the previous key.
        Key::default().write_to(&stamp)?;
        process::run(command)?;
        key.write_to(&stamp)?;
    }
    Ok(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_runs_again_only_when_something_changed() -> Result<()> {
        let directory = tempfile::tempdir()?;
        let [input, output] = ["input", "output"].map(|name| directory.path().join(name));
        let step = |contents: &str, script: &str| {
            fs::write(&input, contents)?;
            let inputs = Key::default().with_files(std::slice::from_ref(&input))?;
            make(&output, inputs, Command::new("sh").args(["-c", script]).arg(&output))?;
            anyhow::Ok(fs::read_to_string(&output)?)
        };
        let (append_a, append_b) = (r#"printf a >>"$0""#, r#"printf b >>"$0""#);

        assert_eq!(step("one", append_a)?, "a");
        assert_eq!(step("one", append_a)?, "a");
        assert_eq!(step("two", append_a)?, "aa", "the input changed");
        assert_eq!(step("two", append_b)?, "aab", "the command changed");
        assert!(step("two", "exit 1").is_err());
        assert_eq!(step("two", append_b)?, "aabb", "the last attempt failed");
        fs::remove_file(&output)?;
        assert_eq!(step("two", append_b)?, "b", "the output was gone");
        Ok(())
    }
}
