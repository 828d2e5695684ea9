//! Reads the files of `/proc`.

use std::os::fd::OwnedFd;

use rustix::buffer::spare_capacity;
use rustix::fs::{Dir, Mode, OFlags};
use rustix::io::Result;

use super::memory::PAGE;

pub fn open(path: &str) -> Result<OwnedFd> {
    rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
}

/// Reads a whole file. It avoids the C library, whose `read` would act on a pending `pthread_cancel`.
pub fn read(path: &str) -> Result<String> {
    let (file, mut bytes) = (open(path)?, Vec::new());
    loop {
        bytes.reserve(PAGE);
        if rustix::io::read(&file, spare_capacity(&mut bytes))? == 0 {
            return Ok(String::from_utf8_lossy(&bytes).into_owned());
        }
    }
}

/// A line of `status`, after its name.
pub fn status_line(thread: i32, name: &str) -> Option<String> {
    let status = read(&format!("/proc/self/task/{thread}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()))
}

pub fn numbers_in(folder: &str) -> Result<Vec<i32>> {
    let names = Dir::new(open(folder)?)?;
    let ids = names.map(|entry| Ok(entry?.file_name().to_string_lossy().parse().ok()));
    ids.filter_map(Result::transpose).collect()
}

/// Chooses between a file's names under `self` and under `thread-self`. An emulator knows only the
/// first, which shows no memory once the main thread has exited.
fn of_process_or_thread<T>(of_process: T, of_thread: T) -> T {
    let link = rustix::fs::readlinkat_raw(rustix::fs::CWD, c"/proc/self/exe", &mut [0u8][..]);
    if link.is_ok() { of_process } else { of_thread }
}

/// This opens the executed file even after it was replaced or removed.
pub fn executable() -> &'static std::ffi::CStr {
    of_process_or_thread(c"/proc/self/exe", c"/proc/thread-self/exe")
}

pub fn read_mappings() -> Result<String> {
    // The main thread may exit at any time, so the choice is made afterwards.
    of_process_or_thread(read("/proc/self/maps").ok(), None)
        .map_or_else(|| read("/proc/thread-self/maps"), Ok)
}
