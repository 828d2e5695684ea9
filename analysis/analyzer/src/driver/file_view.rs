//! The file system as one run sees it. Units share most of their headers, so each file is read
//! once and each folder listed once.

use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path};
use std::sync::{Arc, Mutex};

use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct FileView {
    digests: Memo<Option<blake3::Hash>>,
    listings: Memo<Arc<FxHashSet<OsString>>>,
}

impl FileView {
    /// `None` if the file cannot be read.
    pub fn digest(&self, file: &Path) -> Option<blake3::Hash> {
        self.digests.get(file, || fs::read(file).ok().map(|bytes| blake3::hash(&bytes)))
    }

    /// Returns those of the relative paths in `names` that lead from `folder` to a file.
    pub fn present<'a>(
        &self,
        folder: &Path,
        names: &'a [String],
    ) -> impl Iterator<Item = &'a String> {
        let listing = self.listings.get(folder, || {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            Arc::new(entries.map(|entry| entry.file_name()).collect())
        });
        names.iter().filter(move |name| {
            let may_exist = match Path::new(name).components().next() {
                Some(Component::Normal(first)) => listing.contains(first),
                _ => true,
            };
            may_exist && folder.join(name).is_file()
        })
    }
}

#[derive(Default)]
struct Memo<T>(Mutex<FxHashMap<OsString, T>>);

impl<T: Clone> Memo<T> {
    /// Computes outside the lock: two threads may do the same work, but none waits for a disk.
    fn get(&self, path: &Path, compute: impl FnOnce() -> T) -> T {
        let lock = || self.0.lock().expect("nothing panics under this lock");
        if let Some(known) = lock().get(path.as_os_str()) {
            return known.clone();
        }
        let value = compute();
        lock().entry(path.into()).or_insert(value).clone()
    }
}
