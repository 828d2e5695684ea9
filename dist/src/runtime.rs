//! Makes the installed runtime and its headers.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use coretrace_abi::exports::{self, EARLY_START, FORWARDED, TOGGLES};
use coretrace_abi::layout::{
    HEADER, LIB_DIR, PLUGINS_DIR, RUNTIME_ARCHIVE, RUNTIME_EXPORTS, RUNTIME_SHARED, cross_dir,
    stand_in_dir,
};
use coretrace_abi::stand_in::StandIn;
use coretrace_abi::symbols::ABI_VERSION;
use coretrace_abi::target::Target;
use coretrace_driver_shim::standalone::DEFAULTS;
use coretrace_driver_shim::{compiler_cache, plain_abi};

use crate::{File, Tree, c_library, tool};

/// A section goes to the first of these that its name starts with.
const DATA_SECTIONS: [&str; 5] = [".rodata", ".gcc_except_table", ".data.rel.ro", ".data", ".bss"];

const CARGO_ARCHIVE: &str = "libcoretrace_rt.a";

pub fn files(tree: &Tree) -> Result<Vec<File>> {
    let mut files = libraries(tree, &tree.embedded_archive(CARGO_ARCHIVE)?)?;
    files.push(tree.generated(HEADER, c_library::header(tree, "rt", "src/entry/api.rs")?)?);
    files.push(tree.generated(DEFAULTS.0, format!("{}\n", DEFAULTS.1))?);
    files.push(tree.source("driver-shim/compiler-cache.h", compiler_cache::HEADER));
    Ok(files.into_iter().chain(wrapper_headers(tree)).collect())
}

/// The libraries of each other platform that this machine can build for.
pub fn cross_files(tree: &Tree) -> Result<Vec<File>> {
    let others = Target::ALL.iter().filter(|&other| other != tree.platform);
    let mut files = Vec::new();
    for other in others.map(|other| tree.for_platform(other)).filter(Tree::can_build) {
        let built = other.cargo_build("embedded", &["coretrace-rt"])?.join(CARGO_ARCHIVE);
        let folder = Path::new(LIB_DIR).join(cross_dir(other.platform));
        for file in libraries(&other, &built)? {
            files.push(file.at(folder.join(file.place.strip_prefix(LIB_DIR)?)));
        }
    }
    Ok(files)
}

fn libraries(tree: &Tree, cargo_archive: &Path) -> Result<Vec<File>> {
    let [archive, shared, exports] =
        [RUNTIME_ARCHIVE, RUNTIME_SHARED, RUNTIME_EXPORTS].map(|name| tree.scratch(name));
    let (archive, shared, exports) = (archive?, shared?, exports?);
    if tool::is_stale(&archive, [cargo_archive, &std::env::current_exe()?])? {
        let list: String = exports::globs().map(|glob| format!("  {glob};\n")).collect();
        fs::write(&exports, format!("{{\n{list}}};\n"))?;
        let object = tree.scratch("coretrace_rt.o")?;
        let kept = exports::globs().filter(|glob| !FORWARDED.contains(glob)).chain(["exported.*"]);
        let reduced = tree.scratch("coretrace_rt_reduced.o")?;
        c_library::reduce(tree, cargo_archive, &[ABI_VERSION], kept, &reduced)?;
        join_sections(tree, &reduced, &object)?;
        edit(
            tree,
            &object,
            FORWARDED.map(|name| format!("--redefine-sym=exported.{name}={name}")),
        )?;
        edit(tree, &object, TOGGLES.map(|name| format!("--weaken-symbol={name}")))?;
        restore_linked_names(tree, &object)?;
        c_library::link_shared_for_any_glibc(tree, &object, RUNTIME_SHARED, &[], &shared)?;
        for sanitizer in StandIn::ALL {
            let (markers, built) = (sanitizer.definitions(), stand_in(tree, sanitizer)?.0);
            c_library::link_shared_for_any_glibc(tree, &object, RUNTIME_SHARED, &markers, &built)?;
        }
        // Only an executable may have this section, which runs before every library's constructors.
        edit(tree, &object, ["--rename-section=.init_array.00000=.preinit_array"])?;
        edit(tree, &object, [format!("--localize-symbol={EARLY_START}")])?;
        c_library::pack(tree, &object, &archive)?;
    }
    let in_lib = |built, name| File::new(built, Path::new(LIB_DIR).join(name));
    let mut own = vec![
        in_lib(archive, RUNTIME_ARCHIVE),
        in_lib(shared, RUNTIME_SHARED),
        in_lib(exports, RUNTIME_EXPORTS),
    ];
    for sanitizer in StandIn::ALL {
        let (built, place) = stand_in(tree, sanitizer)?;
        own.push(File::new(built, place));
    }
    Ok(own)
}

/// Where the shared runtime that stands in for `sanitizer` is built, and its place in the prefix. It
/// is a whole copy: a preloaded library's dependencies would come after the C library and its `malloc`.
fn stand_in(tree: &Tree, sanitizer: StandIn) -> Result<(PathBuf, PathBuf)> {
    let name = stand_in_dir(sanitizer).join(RUNTIME_SHARED);
    Ok((tree.scratch(&name)?, Path::new(LIB_DIR).join(name)))
}

fn wrapper_headers(tree: &Tree) -> impl Iterator<Item = File> {
    plain_abi::LIBRARIES.iter().flat_map(move |library| {
        library.headers.iter().map(move |header| {
            let source = format!("driver-shim/plain-abi/{}/{header}", library.name);
            tree.source(&source, library.folder().join(header))
        })
    })
}

/// For `-L` and run paths. `lib` itself may hold an installed copy of the user's own library.
pub fn links(_: &Tree) -> Result<Vec<File>> {
    let link = |name| File::link(Path::new("..").join(name), Path::new(PLUGINS_DIR).join(name));
    Ok([RUNTIME_ARCHIVE, RUNTIME_SHARED].map(link).into())
}

/// The runtime has its own definition of each C library name that it uses, which is local by now.
/// It calls the process's function of such a name `linked.NAME`.
fn restore_linked_names(tree: &Tree, object: &Path) -> Result<()> {
    let imports = tool::run(tree.tool("nm").arg("--undefined-only").arg(object))?;
    let names = imports.split_whitespace().filter_map(|word| word.strip_prefix("linked."));
    edit(tree, object, names.map(|name| format!("--redefine-sym=linked.{name}={name}")))
}

/// Puts the code between two local symbols, so that the runtime can name it to a seccomp filter.
///
/// It joins the data too. Rust gives each constant a section, and those thousands would take a fifth
/// of the time of a small program's link. With the code in one piece, the linker could drop few.
fn join_sections(tree: &Tree, object: &Path, joined: &Path) -> Result<()> {
    let [start, end] = ["coretrace.code_start", "coretrace.code_end"];
    let script = tree.scratch("join_sections.ld")?;
    let code = format!("{start} = .; *(.text .text.*) {end} = .;");
    let data = DATA_SECTIONS.map(|name| format!("{name} 0 : {{ *({name} {name}.*) }}")).join(" ");
    fs::write(&script, format!("SECTIONS {{ .text : {{ {code} }} {data} }}\n"))?;
    tool::run(tree.tool("ld").args(["-r", "-T"]).arg(script).arg(object).arg("-o").arg(joined))?;
    edit(tree, joined, [start, end].map(|name| format!("--localize-symbol={name}")))
}

fn edit(
    tree: &Tree,
    object: &Path,
    changes: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> Result<()> {
    tool::run(tree.tool("objcopy").args(changes).arg(object)).map(drop)
}
