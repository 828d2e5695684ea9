//! The file system as one run sees it. Units share most of their headers, so each file is read
//! once and each folder listed once.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use memchr::memmem;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct FileView {
    files: Memo<Option<Contents>>,
    listings: Memo<Arc<FxHashSet<OsString>>>,
}

#[derive(Clone)]
struct Contents {
    digest: blake3::Hash,
    probed: Arc<[String]>,
}

impl FileView {
    /// `None` if the file cannot be read.
    pub fn digest(&self, file: &Path) -> Option<blake3::Hash> {
        Some(self.contents(file)?.digest)
    }

    /// The operands of the file's `__has_include`s and `#embed`s, which clang does not report.
    pub fn probed(&self, file: &Path) -> Option<Arc<[String]>> {
        Some(self.contents(file)?.probed)
    }

    /// Returns the files that the relative paths in `names` lead to from `folder`, with their
    /// digests.
    pub fn present(
        &self,
        folder: &Path,
        names: &BTreeSet<&str>,
    ) -> impl Iterator<Item = (PathBuf, blake3::Hash)> {
        let listing = self.listings.get(folder, || {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            Arc::new(entries.map(|entry| entry.file_name()).collect())
        });
        let may_exist = move |name: &&&str| match Path::new(name).components().next() {
            Some(Component::Normal(first)) => listing.contains(first),
            _ => true,
        };
        let files = names.iter().filter(may_exist).map(|name| folder.join(name));
        files.filter_map(|file| self.digest(&file).map(|digest| (file, digest)))
    }

    fn contents(&self, file: &Path) -> Option<Contents> {
        self.files.get(file, || {
            // Reading a pipe or a device might never end.
            let bytes = file.is_file().then(|| fs::read(file))?.ok()?;
            Some(Contents { digest: blake3::hash(&bytes), probed: probed_headers(&bytes) })
        })
    }
}

fn probed_headers(source: &[u8]) -> Arc<[String]> {
    let starts =
        ["__has_include", "embed"].into_iter().flat_map(|word| memmem::find_iter(source, word));
    let operands = starts.filter_map(|at| source[at..].split(|byte| b")\n".contains(byte)).next());
    let names = operands.filter_map(|operand| operand.split(|byte| b"\"<>".contains(byte)).nth(1));
    names.map(|name| String::from_utf8_lossy(name).into_owned()).collect()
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
