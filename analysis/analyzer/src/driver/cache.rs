//! Keeps what each unit showed, for as long as nothing that it was made from changes.
//!
//! An entry is the file `KEY/CHECKSUM`. The key digests what is known before parsing. The entry
//! lists what only parsing tells, the files read, and is used if they are all as they were. As a
//! name stands for one content, concurrent runs cannot disagree, and caches merge by copying.

use std::cmp::Reverse;
use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, io};

use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use super::file_view::FileView;
use super::{candidates, eviction};
use crate::examine::Examined;
use crate::input::Unit;
use crate::input::path::entries;

const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("SOURCE_DIGEST"));

const INCLUDE_PATH_VARIABLES: [&str; 3] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"];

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

#[derive(Clone)]
pub struct CacheOptions {
    pub folder: PathBuf,
    /// Without a cap, only a unit's older versions are ever removed.
    pub max_bytes: Option<u64>,
    /// The user named the folder, so a failure to write to it is an error.
    pub is_required: bool,
}

pub struct Cache {
    options: CacheOptions,
    is_sweep_due: AtomicBool,
    /// The part of the key that all units share.
    setting: blake3::Hasher,
    /// The header folders that the environment adds.
    listed_folders: Vec<PathBuf>,
    files: FileView,
}

impl Cache {
    /// `compiler` is the program or library that reads the units.
    pub fn open(options: &CacheOptions, compiler: &Path) -> Result<Cache> {
        let include_paths = INCLUDE_PATH_VARIABLES.map(env::var_os);
        let mut setting = blake3::Hasher::new();
        setting.update(&postcard::to_stdvec(&(
            VERSION,
            identity(compiler)?.as_bytes(),
            &include_paths,
            Vec::from_iter(gcc_installations().map(PathBuf::into_os_string)),
        ))?);
        let listed_folders = include_paths.iter().flatten().flat_map(env::split_paths).collect();
        let cache = Cache {
            options: options.clone(),
            is_sweep_due: AtomicBool::new(false),
            setting,
            listed_folders,
            files: FileView::default(),
        };
        // Fails now, and not after the first unit.
        cache.check(fs::create_dir_all(&options.folder).and_then(|()| cache.draft().map(drop)))?;
        Ok(cache)
    }

    pub fn slot<'a>(&'a self, unit: &'a Unit, task: &impl Serialize) -> Result<Slot<'a>> {
        let is_native = unit.flags.iter().any(|flag| flag.ends_with("=native"));
        let processor = is_native.then(|| PROCESSOR.as_str());
        let particulars = postcard::to_stdvec(&(task, &unit.directory, processor))?;
        let key = self.setting.clone().update(&particulars).finalize();
        Ok(Slot { cache: self, unit, key, folder: self.options.folder.join(key.to_string()) })
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        // The umask decides who shares the cache, as it does for any other file.
        tempfile::Builder::new()
            .prefix(eviction::DRAFT_PREFIX)
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(&self.options.folder)
    }

    /// Returns whether the writing succeeded, unless its failure ends the run.
    fn check(&self, writing: io::Result<()>) -> Result<bool> {
        match writing {
            Err(error) if self.options.is_required => Err(anyhow!(
                "cannot write to the cache '{}': {error}; pass a writable folder as --cache-dir",
                self.options.folder.display()
            )),
            _ => Ok(writing.is_ok()),
        }
    }
}

impl Drop for Cache {
    /// A sweep comes last, so that it knows which entries this run has used.
    fn drop(&mut self) {
        if let Some(cap) = self.options.max_bytes.filter(|_| *self.is_sweep_due.get_mut()) {
            eviction::sweep(&self.options.folder, cap);
        }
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
        let examined = self.newest_first().iter().find_map(|entry| self.load_if_current(entry))?;
        eviction::touch(&self.folder);
        Some(examined)
    }

    /// Returns whether the entry was written.
    pub fn store(&self, examined: &Examined<impl Serialize>) -> Result<bool> {
        let bytes = postcard::to_stdvec(&(self.candidate_headers(examined), examined))?;
        let is_written = self.cache.check(self.write(&bytes))?;
        for old in self.newest_first().iter().skip(ENTRIES_PER_KEY) {
            // Another run may have removed it first.
            _ = fs::remove_file(old);
        }
        Ok(is_written)
    }

    /// Nothing is synced: an entry that a power cut tears fails its checksum.
    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut draft = self.cache.draft()?;
        draft.write_all(bytes)?;
        let checksum = self.checksum(bytes);
        if self
            .cache
            .options
            .max_bytes
            .is_some_and(|cap| eviction::is_due(&checksum, bytes.len(), cap))
        {
            self.cache.is_sweep_due.store(true, Ordering::Relaxed);
        }
        match draft.persist(self.folder.join(checksum.to_string())) {
            // Another run has just evicted the key.
            Err(failure) if failure.error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => Ok(outcome.map(drop)?),
        }
    }

    /// It covers the key, or a clean unit's entry would pass for current in any other's folder.
    fn checksum(&self, bytes: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.key.as_bytes(), bytes)
    }

    fn load_if_current<F: DeserializeOwned>(&self, entry: &Path) -> Option<Examined<F>> {
        let bytes = fs::read(entry)
            .ok()
            .filter(|bytes| entry.ends_with(self.checksum(bytes).to_string()))?;
        let (candidates, examined): ([u8; 32], Examined<F>) = postcard::from_bytes(&bytes).ok()?;
        let files = &self.cache.files;
        let is_unchanged = examined
            .inputs
            .iter()
            .all(|input| files.digest(&input.path) == Some(input.digest.into()));
        (is_unchanged && candidates == self.candidate_headers(&examined)).then_some(examined)
    }

    fn candidate_headers<F>(&self, examined: &Examined<F>) -> [u8; 32] {
        candidates::digest(self.unit, examined, &self.cache.listed_folders, &self.cache.files)
    }

    fn newest_first(&self) -> Vec<PathBuf> {
        let mut entries = Vec::from_iter(eviction::entries(&self.folder).map(|(entry, _)| entry));
        entries.sort_by_cached_key(|entry| {
            Reverse(entry.metadata().and_then(|file| file.modified()).ok())
        });
        entries
    }
}
