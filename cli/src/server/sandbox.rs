//! Has the kernel confine a worker, and every tool that it starts, to the path policy. No check
//! of ours could follow all that a compiler opens.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
use coretrace_driver_shim::CLANG_VARIABLE;
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    path_beneath_rules,
};

use super::path_policy::PathPolicy;
use crate::config::{Config, Descriptor};
use crate::{embedded_assets, tools};

/// This is the first Landlock version that covers truncating. An older kernel enforces what it
/// knows.
const LANDLOCK: ABI = ABI::V3;

#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/bin", "/lib", "/lib32", "/lib64", "/nix/store", "/opt", "/sbin", "/usr",
    "/dev/random", "/dev/urandom", "/dev/zero",
    "/etc/clang", "/etc/debian_version", "/etc/ld.so.cache", "/etc/localtime", "/etc/lsb-release",
    "/etc/os-release", "/etc/python3", "/etc/redhat-release",
];

/// The parts of a prefix that its programs need. The whole prefix could be somebody's home folder.
#[rustfmt::skip]
const OF_A_PREFIX: &[&str] = &[
    "bin", "include", "lib", "lib64", "libexec", "pyvenv.cfg", "share/Cppcheck", "share/coretrace",
    "share/cppcheck",
];

/// The environment variables that list folders of programs, libraries or headers.
#[rustfmt::skip]
const SEARCH_PATHS: &[&str] = &[
    "PATH", "LD_LIBRARY_PATH", "LIBCLANG_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH",
];

/// Returns a warning if this kernel's Landlock cannot fully confine a request.
pub fn shortfall() -> Option<&'static str> {
    if !enforces(ABI::V1) {
        Some("this kernel has no Landlock, so a request can read and write any file that you can")
    } else if !enforces(LANDLOCK) {
        Some(
            "this kernel's Landlock is older than that of Linux 6.2, so a program that a request \
             runs can truncate any file that you can write",
        )
    } else {
        None
    }
}

fn enforces(version: ABI) -> bool {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    ruleset.handle_access(AccessFs::from_all(version)).and_then(Ruleset::create).is_ok()
}

/// Confines this thread and all that it starts. The temporary folder must be the worker's own.
pub fn enter(paths: &PathPolicy) -> Result<()> {
    let (all, read_and_run) = (AccessFs::from_all(LANDLOCK), AccessFs::from_read(LANDLOCK));
    let mut ruleset = Ruleset::default()
        .handle_access(all)?
        .create()?
        .add_rules(path_beneath_rules(&paths.installed, read_and_run))?
        .add_rules(path_beneath_rules([&paths.root], read_and_run & !AccessFs::Execute))?
        .add_rules(path_beneath_rules(
            [env::temp_dir(), "/dev/null".into()],
            all & !AccessFs::Execute,
        ))?;
    if paths.allows_dynamic {
        // A checked program reads its own maps.
        let needed = [env::temp_dir(), "/proc".into()];
        ruleset = ruleset.add_rules(path_beneath_rules(needed, read_and_run))?;
    }
    ruleset.restrict_self()?;
    Ok(())
}

/// The system's files, and those of the tools that the server's config and environment choose.
pub fn installed(config: &Config) -> Vec<PathBuf> {
    let lists = SEARCH_PATHS.iter().filter_map(env::var_os);
    let searched = lists.flat_map(|list| Vec::from_iter(env::split_paths(&list)));
    let mut chosen: Vec<_> = searched.filter(|path| path.is_absolute()).collect();
    chosen.extend(env::current_exe());
    chosen.extend(env::var_os(CLANG_VARIABLE).and_then(|clang| which::which(clang).ok()));
    chosen.extend(embedded_assets::environment().map(|environment| environment.prefix.join("lib")));
    chosen.extend(tools::descriptors().filter_map(|Descriptor { name, .. }| {
        tools::locate(name, &*tools::instantiate(name, config)?, None)
    }));
    let configured = config.tools.by_name.values().filter_map(|tool| tool.path.as_ref());
    chosen.extend(configured.filter_map(|path| which::which(path).ok()));

    let mut all = BTreeSet::from_iter(SYSTEM.iter().map(PathBuf::from));
    all.extend(config.inputs.include_dirs.iter().cloned());
    for path in chosen {
        let real = path.canonicalize().ok();
        for prefix in [Some(&path), real.as_ref()].into_iter().flatten().filter_map(|it| prefix(it))
        {
            // A virtual environment's interpreter is a link into another prefix.
            let python = prefix.join("bin/python3").canonicalize().ok();
            let prefixes = [Some(prefix), python.as_deref().and_then(self::prefix)];
            let parts = |prefix| OF_A_PREFIX.iter().map(move |part| Path::join(prefix, part));
            all.extend(prefixes.into_iter().flatten().flat_map(parts));
        }
        all.insert(path);
    }
    Vec::from_iter(BTreeSet::from_iter(all.iter().filter_map(|path| path.canonicalize().ok())))
}

/// Returns the installation prefix of a `bin` or `lib` folder, or of a file in one.
fn prefix(path: &Path) -> Option<&Path> {
    let is_part = |folder: &&Path| ["bin", "lib", "lib64"].iter().any(|it| folder.ends_with(it));
    path.ancestors().take(2).find(is_part)?.parent()
}
