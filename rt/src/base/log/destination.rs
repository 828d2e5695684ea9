//! Where the runtime's messages go.

use std::ffi::{OsStr, OsString};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::base::settings;
use crate::sys::process;

const STDOUT: RawFd = 1;
const STDERR: RawFd = 2;

#[derive(Clone)]
pub enum Destination {
    Stderr,
    Descriptor(RawFd),
    /// The file of `CT_LOG_FILE`.
    LogFile(PathBuf),
    /// The file of one process under a sanitizer's `log_path`. Its folders may not exist yet.
    ProcessFile(PathBuf),
}

enum Choice {
    Path(PathBuf),
    Descriptor(RawFd),
}

/// What the program chose last. A choice is never released, so that reading one takes no lock.
static CHOSEN: AtomicPtr<Choice> = AtomicPtr::new(std::ptr::null_mut());

fn choose(choice: Choice) {
    CHOSEN.store(Box::into_raw(Box::new(choice)), Release);
}

/// Replaces `log_path`, and takes the same values. No path means stderr.
pub fn set_path(path: Option<&Path>) {
    choose(path.map_or(Choice::Descriptor(STDERR), |path| Choice::Path(path.to_owned())));
}

pub fn set_descriptor(descriptor: RawFd) {
    choose(Choice::Descriptor(descriptor));
}

/// Goes back to `log_path`.
pub fn forget_choice() {
    CHOSEN.store(std::ptr::null_mut(), Release);
}

impl Destination {
    /// The destination of the calling process, which differs from its parent's if it names one.
    pub fn current() -> Destination {
        let settings = settings::get();
        // SAFETY: the pointer is null, or is one that `choose` leaked.
        let chosen = unsafe { CHOSEN.load(Acquire).as_ref() };
        match (&settings.log_file, chosen, &settings.log_path) {
            (Some(pattern), ..) => Destination::LogFile(path_for(pattern, process::id())),
            (_, Some(&Choice::Descriptor(STDERR | ..0)), _) | (_, None, None) => {
                Destination::Stderr
            }
            (_, Some(&Choice::Descriptor(descriptor)), _) => Destination::Descriptor(descriptor),
            (_, Some(Choice::Path(path)), _) | (_, None, Some(path)) => Destination::under(path),
        }
    }

    fn under(log_path: &Path) -> Destination {
        match log_path.as_os_str().as_bytes() {
            b"" | b"stderr" => Destination::Stderr,
            b"stdout" => Destination::Descriptor(STDOUT),
            _ => Destination::ProcessFile(process_file(log_path)),
        }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Destination::Stderr | Destination::Descriptor(_) => None,
            Destination::LogFile(path) | Destination::ProcessFile(path) => Some(path),
        }
    }
}

fn process_file(log_path: &Path) -> PathBuf {
    let settings = settings::get();
    let mut path = OsString::from(log_path);
    if settings.log_names_executable {
        path.push(".");
        path.push(std::env::current_exe().unwrap_or_default().file_name().unwrap_or_default());
    }
    path.push(format!(".{}{}", process::id(), settings.log_suffix));
    path.into()
}

fn path_for(pattern: &Path, process: i32) -> PathBuf {
    let id = process.to_string();
    let mut parts = pattern.as_os_str().as_bytes().split(|&byte| byte == b'%');
    let mut path = parts.next().unwrap_or_default().to_vec();
    for part in parts {
        path.extend(
            part.strip_prefix(b"p").map_or([b"%", part], |rest| [id.as_bytes(), rest]).concat(),
        );
    }
    OsStr::from_bytes(&path).into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn only_the_process_id_changes_in_a_path(pattern in "[%pP/é .]{0,12}") {
            let path = path_for(pattern.as_ref(), 42);
            prop_assert_eq!(path.as_os_str(), &*pattern.replace("%p", "42"));
        }
    }
}
