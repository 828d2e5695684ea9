//! Keeps what each unit showed, for as long as nothing that it was made from changes.
//!
//! An entry is the file `KEY/CHECKSUM`. The key digests what is known before parsing. The entry
//! lists what only parsing tells, the files read, and is used if they are all as they were. As a
//! name stands for one content, concurrent runs cannot disagree, and caches merge by copying.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, io};

use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use super::file_view::FileView;
use crate::examine::Examined;
use crate::input::path::entries;
use crate::input::{Unit, flags, modules};

const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("SOURCE_DIGEST"));

const INCLUDE_PATH_VARIABLES: [&str; 3] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"];

/// The default folders that people and packages add headers to.
const DEFAULT_HEADERS: [&str; 2] = ["/usr/local/include", "/usr/include"];

/// The folders `/usr/lib*/gcc*/TRIPLE/VERSION`, of which clang takes the newest's C++ library.
fn gcc_installations() -> impl Iterator<Item = PathBuf> {
    let mut folders = vec![PathBuf::from("/usr")];
    for start in ["lib", "gcc", "", ""] {
        folders = folders.iter().flat_map(|folder| entries(folder)).collect();
        folders
            .retain(|it| it.file_name().is_some_and(|it| it.to_string_lossy().starts_with(start)));
    }
    folders.into_iter().filter(|folder| folder.join("crtbegin.o").exists())
}

/// This many entries let a user switch between a few branches without losing the cache.
const ENTRIES_PER_KEY: usize = 4;

/// What `-march=native` depends on: the model and features of the first core.
static PROCESSOR: LazyLock<String> = LazyLock::new(|| {
    const FIELDS: [&str; 4] = ["model", "flags", "CPU part", "Features"];
    let all = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let first = all.lines().take_while(|line| !line.is_empty());
    first.filter(|line| FIELDS.iter().any(|field| line.starts_with(field))).collect()
});

pub struct Cache {
    folder: PathBuf,
    /// The part of the key that all units share.
    setting: blake3::Hasher,
    /// Searched for headers whatever a unit's flags are.
    header_folders: Vec<PathBuf>,
    files: FileView,
}

impl Cache {
    /// `compiler` is the program or library that reads the units.
    pub fn open(folder: &Path, compiler: &Path) -> Result<Cache> {
        let include_paths = INCLUDE_PATH_VARIABLES.map(env::var_os);
        let mut setting = blake3::Hasher::new();
        setting.update(&postcard::to_stdvec(&(
            VERSION,
            identity(compiler)?.as_bytes(),
            &include_paths,
            Vec::from_iter(gcc_installations().map(PathBuf::into_os_string)),
        ))?);
        let listed = include_paths.iter().flatten().flat_map(env::split_paths);
        let header_folders = listed.chain(DEFAULT_HEADERS.map(PathBuf::from)).collect();
        let cache = Cache {
            folder: folder.to_owned(),
            setting,
            header_folders,
            files: FileView::default(),
        };
        // Fails now, and not after the first unit.
        fs::create_dir_all(folder)
            .and_then(|()| cache.draft())
            .map_err(|error| cache.unwritable(error))?;
        Ok(cache)
    }

    pub fn slot<'a>(&'a self, unit: &'a Unit, task: &impl Serialize) -> Result<Slot<'a>> {
        let is_native = unit.flags.iter().any(|flag| flag.ends_with("=native"));
        let processor = is_native.then(|| PROCESSOR.as_str());
        let particulars = postcard::to_stdvec(&(task, &unit.directory, processor))?;
        let key = self.setting.clone().update(&particulars).finalize();
        Ok(Slot { cache: self, unit, key, folder: self.folder.join(key.to_string()) })
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        // The umask decides who shares the cache, as it does for any other file.
        tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(&self.folder)
    }

    fn unwritable(&self, error: io::Error) -> anyhow::Error {
        anyhow!(
            "cannot write to the cache '{}': {error}; pass a writable folder as --cache-dir",
            self.folder.display()
        )
    }
}

/// Returns a digest that is equal for one build of the compiler on any machine. It reads only the
/// start of the file, which has the build id and the address of each function.
fn identity(compiler: &Path) -> Result<blake3::Hash> {
    const START_BYTES: u64 = 64 << 10;
    let file =
        File::open(compiler).with_context(|| format!("cannot read '{}'", compiler.display()))?;
    let mut digest = blake3::Hasher::new();
    digest.update(&file.metadata()?.len().to_le_bytes());
    Ok(digest.update_reader(file.take(START_BYTES))?.finalize())
}

/// The entries of one key.
pub struct Slot<'a> {
    cache: &'a Cache,
    unit: &'a Unit,
    key: blake3::Hash,
    folder: PathBuf,
}

impl Slot<'_> {
    pub fn load<F: DeserializeOwned>(&self) -> Option<Examined<F>> {
        self.newest_first().iter().find_map(|entry| self.load_if_current(entry))
    }

    pub fn store(&self, examined: &Examined<impl Serialize>) -> Result<()> {
        let bytes = postcard::to_stdvec(&(self.candidate_headers(examined), examined))?;
        self.write(&bytes).map_err(|error| self.cache.unwritable(error))?;
        for old in self.newest_first().iter().skip(ENTRIES_PER_KEY) {
            // Another run may have removed it first.
            _ = fs::remove_file(old);
        }
        Ok(())
    }

    /// Nothing is synced: an entry that a power cut tears fails its checksum.
    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut draft = self.cache.draft()?;
        draft.write_all(bytes)?;
        draft.persist(self.folder.join(self.checksum(bytes)))?;
        Ok(())
    }

    /// It covers the key, or a clean unit's entry would pass for current in any other's folder.
    fn checksum(&self, bytes: &[u8]) -> String {
        blake3::keyed_hash(self.key.as_bytes(), bytes).to_string()
    }

    fn load_if_current<F: DeserializeOwned>(&self, entry: &Path) -> Option<Examined<F>> {
        let bytes = fs::read(entry).ok().filter(|bytes| entry.ends_with(self.checksum(bytes)))?;
        let (candidates, examined): ([u8; 32], Examined<F>) = postcard::from_bytes(&bytes).ok()?;
        let files = &self.cache.files;
        let is_unchanged = examined
            .inputs
            .iter()
            .all(|input| files.digest(&input.path) == Some(input.digest.into()));
        (is_unchanged && candidates == self.candidate_headers(&examined)).then_some(examined)
    }

    /// A digest of every file that one of the unit's `#include`s or `import`s could mean. A new
    /// header can hide one that was used, though no file that was read has changed.
    fn candidate_headers<F>(&self, examined: &Examined<F>) -> [u8; 32] {
        let of_flags =
            self.unit.flags.iter().filter_map(|flag| flags::header_folder(flag)).map(Path::new);
        let own_inputs = examined.inputs.iter().filter(|input| !input.is_system);
        let folders: BTreeSet<_> = of_flags
            .chain(self.cache.header_folders.iter().map(PathBuf::as_path))
            .chain(own_inputs.filter_map(|input| input.path.parent()))
            .map(|folder| self.unit.directory.join(folder))
            .collect();
        let mut digest = blake3::Hasher::new();
        for module in modules::files(&self.unit.flags) {
            digest.update(self.cache.files.digest(&module).unwrap_or([0; 32].into()).as_bytes());
        }
        for folder in &folders {
            for name in self.cache.files.present(folder, &examined.include_names) {
                let file = folder.join(name);
                digest.update(file.as_os_str().as_encoded_bytes()).update(b"\0");
                // Clang lists only one of the names of a file that it reached by two.
                self.cache
                    .files
                    .digest(&file)
                    .inspect(|contents| _ = digest.update(contents.as_bytes()));
            }
        }
        digest.finalize().into()
    }

    fn newest_first(&self) -> Vec<PathBuf> {
        let listing = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut entries: Vec<_> = listing.map(|entry| entry.path()).collect();
        entries.sort_by_cached_key(|entry| {
            Reverse(entry.metadata().and_then(|file| file.modified()).ok())
        });
        entries
    }
}
