//! Flags for a build that runs stock clang itself. The shim fits what it adds to each command; one
//! set of these has to suit every command of a build, wherever in it they are put.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use coretrace_abi::layout::{self, RUNTIME_SHARED};
use coretrace_abi::options::Options;
use coretrace_abi::stand_in::StandIn;
use coretrace_abi::symbols::ABI_VERSION;

use crate::clang_flags::{EVEN_IF_UNUSED, Meaning};
use crate::command_line::CommandLine;
use crate::compile_flags::{self, joined};
use crate::job::Job;
use crate::own_flags::{self, INSTRUMENT, Treatment};
use crate::plain_abi::{self, Library};
use crate::response_file::Expansion;
use crate::{Environment, Error, link_flags};

const ENTRY_MARKS: &str = "-finstrument-function-entry-bare";

/// A configuration file in the prefix, and its text. clang reads one before its command line, so a
/// build's own flag overrides it from any place.
pub const DEFAULTS: (&str, &str) = ("lib/coretrace/defaults.cfg", compile_flags::FRAME_POINTERS);

/// `std::__throw_bad_cast` and `std::nothrow`. In libstdc++ and libc++ they share an archive member
/// with `std::__throw_bad_alloc`, which the runtime references weakly. Asking for that symbol itself
/// would make the reference strong, and fail a C link.
const BESIDE_BAD_ALLOC: [&str; 2] = ["_ZSt16__throw_bad_castv", "_ZSt7nothrow"];

/// The name and help of each `--ct-*` flag. Capitals in a name stand for a value.
pub fn options() -> impl Iterator<Item = (&'static str, &'static str)> {
    own_flags::descriptions().filter(|(name, _)| name.starts_with("--ct-"))
}

pub struct Build {
    job: Job,
    options: Options,
    stand_in: Option<StandIn>,
    needs_debug_info: bool,
    wrapped_libraries: Vec<&'static Library>,
}

impl Build {
    /// `arguments` are `--ct-*` flags, and any of clang's that the build is known to use.
    pub fn new(arguments: impl IntoIterator<Item = OsString>) -> Result<Build, Error> {
        let arguments = [INSTRUMENT.into()].into_iter().chain(arguments);
        let CommandLine { request, mut job, .. } = CommandLine::parse(&Expansion::of(arguments))?;
        if let Some(sanitizer) = job.sanitizers.incompatible() {
            return Err(Error::IncompatibleSanitizer { sanitizer, ours: INSTRUMENT.to_owned() });
        }
        if let Some(sanitizer) = job.sanitizers.stand_in() {
            return Err(Error::StockClangLinksSanitizer(sanitizer.name()));
        }
        let Treatment::Instrumented(options) = request.treatment(&job)? else {
            unreachable!("--instrument was given");
        };
        // The build chooses a relocation model for each product.
        job.add_flag(Meaning::RelocationModel, OsStr::new(""));
        // Frame pointers come from the file of defaults.
        job.add_flag(Meaning::FramePointers, OsStr::new(""));
        // Asking for line tables, as the shim does, would cut down a `-g` that came earlier.
        let needs_debug_info = !job.has(Meaning::DebugInfoOn);
        job.add_flag(Meaning::DebugInfoOn, OsStr::new(""));
        let wrapped_libraries = plain_abi::LIBRARIES.iter().collect();
        Ok(Build { job, options, stand_in: None, needs_debug_info, wrapped_libraries })
    }

    /// Makes the flags mean what `-fsanitize=` with this sanitizer means to the shim.
    pub fn standing_in_for(self, stand_in: Option<StandIn>) -> Build {
        Build { stand_in, ..self }
    }

    /// Leaves out what serves only libraries that this machine lacks.
    pub fn on_this_machine(self, environment: &Environment) -> Build {
        Build { wrapped_libraries: plain_abi::within_reach(&self.job, environment), ..self }
    }

    pub fn compile_flags(&self, plugin: &Path, prefix: &Path) -> Vec<OsString> {
        let mut flags = vec![EVEN_IF_UNUSED[0].into()];
        if self.needs_debug_info {
            flags.push("-g".into());
        }
        if self.stand_in == Some(StandIn::Leak) {
            flags.extend(unsplittable(compile_flags::for_leaks(&self.job)));
        } else {
            let checks = compile_flags::instrument(&self.job, plugin, self.options.clone());
            flags.extend(unsplittable(checks));
            if compile_flags::poses_as_asan(&self.options) {
                flags.extend(plain_abi::wrap_installed(&self.wrapped_libraries, prefix));
            }
        }
        flags.push(joined("--config=", &prefix.join(DEFAULTS.0)));
        flags.push(joined("-idirafter", &prefix.join(layout::INCLUDE_DIR)));
        flags.push(EVEN_IF_UNUSED[1].into());
        flags
    }

    /// Fails if the runtime is not there.
    pub fn link_flags(&self, environment: &Environment) -> Result<Vec<OsString>, Error> {
        let environment = &environment.building_for(self.job.triple.as_deref());
        let is_static = self.job.is_static();
        if self.stand_in.is_some() && !is_static {
            let runtime = link_flags::shared_runtime(self.stand_in, environment)?;
            return Ok(self.link_flags_for(runtime.parent().unwrap_or(&runtime)));
        }
        let name = if is_static { layout::RUNTIME_ARCHIVE } else { RUNTIME_SHARED };
        environment.runtime_file(name)?;
        // These folders are searched before the build's own, so they should hold nothing else.
        let lib_dir = environment.lib_dir();
        let private = lib_dir.join(Path::new(layout::PLUGINS_DIR).file_name().unwrap_or_default());
        Ok(self.link_flags_for(if private.join(name).is_file() { &private } else { &lib_dir }))
    }

    /// The linker takes the shared runtime, or under `-static` the archive.
    pub fn link_flags_for(&self, lib_dir: &Path) -> Vec<OsString> {
        // These may come before the objects, when nothing has asked for the runtime yet.
        let signature = self.stand_in.map(StandIn::signature);
        let wanted = [ABI_VERSION].into_iter().chain(BESIDE_BAD_ALLOC).chain(signature);
        let mut flags: Vec<OsString> =
            wanted.map(|symbol| format!("-Wl,--undefined={symbol}").into()).collect();
        // The archive serves every mode, whereas each has a shared runtime of its own.
        if let Some(sanitizer) = self.stand_in.filter(|_| self.job.is_static()) {
            flags.push(format!("-Wl,{}", sanitizer.definitions().join(",")).into());
        }
        let libraries = "--no-as-needed,-lcoretrace_rt,--as-needed,-lpthread,-ldl";
        flags.push(format!("-Wl,--push-state,{libraries},--pop-state").into());
        // pkgconf leaves a space unescaped in a `-Wl,` that has another `-Wl,` beside it.
        flags.push(joined("-L", lib_dir));
        if self.job.is_static() {
            // glibc's start-up code for `-static-pie` crashes on a run path.
        } else if lib_dir.as_os_str().as_bytes().contains(&b',') {
            flags.extend(["-Xlinker".into(), joined("-rpath=", lib_dir)]);
        } else {
            // CMake drops the plain `-L` from a target that it imports from pkg-config.
            let parts = [joined("-Wl,-rpath,", lib_dir), joined(",-L,", lib_dir)];
            flags.push(parts.join(OsStr::new("")));
        }
        flags
    }
}

/// Makes each flag for the front end one word. libtool links with only the words of `CFLAGS` that it
/// knows, and of `-Xclang -fsanitize=address` it would keep the half that links AddressSanitizer.
fn unsplittable(flags: Vec<OsString>) -> Vec<OsString> {
    let for_front_end = |flag: OsString| joined("-Xclang=", flag.as_ref());
    let (mut flags, mut words) = (flags.into_iter(), Vec::new());
    while let Some(flag) = flags.next() {
        match flag.to_str() {
            Some("-Xclang") => words.extend(flags.next().map(for_front_end)),
            Some("-mllvm") => {
                words.extend([flag].into_iter().chain(flags.next()).map(for_front_end))
            }
            // The driver would drop an earlier `-finstrument-functions`; the front end keeps both.
            Some(ENTRY_MARKS) => words.push(for_front_end(flag)),
            _ => words.push(flag),
        }
    }
    words
}
