//! The executables and libraries that hold checked code, past and present, and how they were built.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::path::PathBuf;

use coretrace_abi::options::{Options, Switch};

use crate::base::depot::{self, BacktraceId};
use crate::base::lock::{Lock, RawLock};
use crate::sys::cpu::wrappers;
use crate::sys::loader::{self, Image};

enum Life {
    Loaded,
    Unloaded,
    /// Another image took its addresses before this backtrace was recorded.
    ReplacedBefore(BacktraceId),
}

struct Module {
    image: Image,
    life: Life,
    first_backtrace: BacktraceId,
}

struct Registry {
    /// The oldest module comes first.
    modules: Vec<Module>,
    /// A digest of the images that were in place when one last took over another's addresses.
    digest: usize,
    /// Each distinct set of switches that an object file was built with.
    builds: BTreeSet<Vec<Switch>>,
    system_dirs: BTreeSet<PathBuf>,
}

static REGISTRY: Lock<Registry> = Lock::new(Registry {
    modules: Vec::new(),
    digest: 0,
    builds: BTreeSet::new(),
    system_dirs: BTreeSet::new(),
});

pub fn lock() -> &'static RawLock {
    REGISTRY.raw()
}

impl Registry {
    fn loaded_at(&mut self, address: usize) -> Option<&mut Module> {
        let mut newest_first = self.modules.iter_mut().rev();
        newest_first.find(|m| matches!(m.life, Life::Loaded) && m.image.range.contains(&address))
    }

    fn add(&mut self, image: Image) {
        let is_unloaded = |module: &Module| matches!(module.life, Life::Unloaded);
        if let Some(same) = self.modules.iter_mut().find(|m| is_unloaded(m) && m.image == image) {
            same.life = Life::Loaded;
            return;
        }
        let Range { start, end } = image.range;
        let overlaps = |m: &Module| m.image.range.start < end && start < m.image.range.end;
        let (takes_over, now) = (self.modules.iter().any(overlaps), depot::next_id());
        // A module in whose time no backtrace was stored explains none.
        self.modules.retain(|m| !(is_unloaded(m) && overlaps(m) && m.first_backtrace == now));
        for module in self.modules.iter_mut().filter(|m| is_unloaded(m) && overlaps(m)) {
            module.life = Life::ReplacedBefore(now);
        }
        self.modules.push(Module { image, life: Life::Loaded, first_backtrace: now });
        if takes_over {
            self.change_generation();
        }
    }

    /// Libraries that take turns at one address come back to their own backtraces, and so add none.
    fn change_generation(&mut self) {
        let in_place = self.modules.iter().filter(|m| !matches!(m.life, Life::ReplacedBefore(_)));
        let digests = in_place.map(|module| {
            let mut hasher = DefaultHasher::new();
            module.image.hash(&mut hasher);
            hasher.finish() as usize
        });
        let digest = digests.fold(0, usize::wrapping_add);
        depot::change_generation(digest.wrapping_sub(std::mem::replace(&mut self.digest, digest)));
    }
}

/// Notes one object file of the image at `address`, and says whether it is the image's first.
pub fn load(address: usize, options: Options) -> bool {
    let is_known = REGISTRY.with(|registry| {
        registry.builds.insert(options.switches().collect());
        registry.system_dirs.extend(options.system_dirs);
        registry.loaded_at(address).is_some()
    });
    if !is_known && let Some(image) = loader::image_at(address) {
        REGISTRY.with(|registry| registry.add(image));
    }
    !is_known
}

pub fn unload(address: usize) {
    REGISTRY.with(|registry| {
        if let Some(module) = registry.loaded_at(address) {
            module.life = Life::Unloaded;
        }
    });
}

/// Whether any object file was built with this switch.
pub fn any_built_with(switch: Switch) -> bool {
    REGISTRY.with(|registry| registry.builds.iter().any(|build| build.contains(&switch)))
}

pub fn all_built_with(switch: Switch) -> bool {
    REGISTRY.with(|registry| registry.builds.iter().all(|build| build.contains(&switch)))
}

pub fn system_dirs() -> Vec<PathBuf> {
    REGISTRY.with(|registry| registry.system_dirs.iter().cloned().collect())
}

pub fn is_checked(address: usize) -> bool {
    !wrappers::is_in_shared_code(address)
        && REGISTRY
            .with(|registry| registry.modules.iter().any(|m| m.image.range.contains(&address)))
}

/// The C library's addresses, unless it is linked into checked code.
pub fn shared_c_library() -> Option<Range<usize>> {
    loader::c_library_without_lock()
        .map(|image| image.range)
        .filter(|range| !is_checked(range.start))
}

/// The image that held `address` when `backtrace` was recorded; with no backtrace, the one that
/// does now.
pub fn image_at(address: usize, backtrace: Option<BacktraceId>) -> Option<Image> {
    let current = loader::image_without_lock(address);
    let remembered = REGISTRY.with(|registry| {
        let mut holders = registry.modules.iter().filter(|m| m.image.range.contains(&address));
        let holder = holders.find(|module| match module.life {
            Life::Loaded => true,
            Life::Unloaded => current
                .as_ref()
                .is_none_or(|now| (&now.path, now.bias) == (&module.image.path, module.image.bias)),
            Life::ReplacedBefore(first_later) => {
                backtrace.is_some_and(|backtrace| backtrace < first_later)
            }
        });
        holder.map(|module| module.image.clone())
    });
    remembered.or(current)
}
