//! The files that a unit's `#include`s, `__has_include`s and `import`s could mean. A new header can
//! hide one that was used, or change an answer, though no file that was read has changed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::file_view::FileView;
use crate::examine::Examined;
use crate::input::{Unit, flags, modules};

/// The default folders that people and packages add headers to, from the root or a sysroot.
const DEFAULT_FOLDERS: [&str; 2] = ["usr/local/include", "usr/include"];

/// Digests the names and contents of all those files. `listed` are further folders to search.
pub fn digest<F>(
    unit: &Unit,
    examined: &Examined<F>,
    listed: &[PathBuf],
    files: &FileView,
) -> [u8; 32] {
    let probed =
        Vec::from_iter(examined.inputs.iter().filter_map(|input| files.probed(&input.path)));
    let names = examined.include_names.iter().chain(probed.iter().flat_map(|names| names.iter()));
    let names = BTreeSet::from_iter(names.map(String::as_str));
    // A name that climbs out of its folder costs a system call to look up, and is the project's.
    let descending = BTreeSet::from_iter(names.iter().copied().filter(|it| !it.starts_with("..")));

    let given = given_folders(unit, examined, listed);
    let defaults = default_folders(examined, &descending);
    let searches = given.iter().map(|folder| (folder, &names));
    let mut digest = blake3::Hasher::new();
    for module in modules::files(&unit.flags) {
        digest.update(files.digest(&module).unwrap_or([0; 32].into()).as_bytes());
    }
    for (folder, names) in searches.chain(defaults.difference(&given).map(|it| (it, &descending))) {
        for (file, contents) in files.present(folder, names) {
            digest.update(file.as_os_str().as_encoded_bytes()).update(b"\0");
            // Clang lists only one of the names of a file that it reached by two.
            digest.update(contents.as_bytes());
        }
    }
    digest.finalize().into()
}

fn given_folders<F>(unit: &Unit, examined: &Examined<F>, listed: &[PathBuf]) -> BTreeSet<PathBuf> {
    let of_flags = unit.flags.iter().filter_map(|flag| flags::header_folder(flag)).map(Path::new);
    let own_inputs = examined.inputs.iter().filter(|input| !input.is_system);
    let sysroots = (unit.flags.iter())
        .filter_map(|flag| flag.strip_prefix("--sysroot=").or(flag.strip_prefix("-isysroot")));
    let roots = sysroots.chain(["/"]).map(|root| unit.directory.join(root));
    of_flags
        .chain(listed.iter().map(PathBuf::as_path))
        .chain(own_inputs.filter_map(|input| input.path.parent()))
        .map(|folder| unit.directory.join(folder))
        .chain(roots.flat_map(|root| DEFAULT_FOLDERS.map(|folder| root.join(folder))))
        .collect()
}

/// libclang does not tell its search path, but each system header's path is a folder on it,
/// followed by the name that the header was included by.
fn default_folders<F>(examined: &Examined<F>, names: &BTreeSet<&str>) -> BTreeSet<PathBuf> {
    let headers = examined.inputs.iter().filter(|input| input.is_system);
    let mut folders = BTreeSet::new();
    for path in headers.filter_map(|header| header.path.to_str()) {
        let splits = path.match_indices('/').map(|(at, _)| path.split_at(at + 1));
        folders.extend(splits.filter(|(_, name)| names.contains(name)).map(|(folder, _)| folder));
    }
    folders.into_iter().map(PathBuf::from).collect()
}
