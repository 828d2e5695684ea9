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
