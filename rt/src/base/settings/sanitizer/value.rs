//! How the value of a sanitizer option is written. Each error says what the option takes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::base::settings::Handling;

#[derive(Clone, Copy)]
pub struct Value<'a>(pub &'a [u8]);

pub type Result<T> = std::result::Result<T, &'static str>;

impl Value<'_> {
    pub fn switch(self) -> Result<bool> {
        match self.0 {
            b"1" | b"true" | b"yes" => Ok(true),
            b"0" | b"false" | b"no" => Ok(false),
            _ => Err("1 or 0"),
        }
    }

    /// An empty value is zero, as it is to AddressSanitizer.
    pub fn number(self) -> Result<i64> {
        if self.0.is_empty() { Ok(0) } else { self.text().parse().or(Err("a whole number")) }
    }

    /// A negative number is zero.
    pub fn count(self) -> Result<usize> {
        Ok(self.number()?.try_into().unwrap_or(0))
    }

    /// Megabytes, as bytes.
    pub fn megabytes(self) -> Result<usize> {
        Ok(self.count()?.saturating_mul(1 << 20))
    }

    /// Megabytes, as bytes, where zero stands for no limit.
    pub fn limit(self) -> Result<Option<usize>> {
        Ok(Some(self.megabytes()?).filter(|&bytes| bytes > 0))
    }

    pub fn handling(self) -> Result<Handling> {
        match (self.0, self.switch()) {
            (b"2" | b"exclusive", _) => Ok(Handling::Exclusive),
            (_, Ok(true)) => Ok(Handling::UntilReplaced),
            (_, Ok(false)) => Ok(Handling::Default),
            (_, Err(_)) => Err("0, 1 or 2"),
        }
    }

    pub fn text(self) -> String {
        String::from_utf8_lossy(self.0).into_owned()
    }

    pub fn path(self) -> Option<PathBuf> {
        (!self.0.is_empty()).then(|| OsStr::from_bytes(self.0).into())
    }
}
