//! The findings and leaks that the user does not want to hear of.
//!
//! Two formats are read, `own_format` and `sanitizer_format`, and both become the same [`Suppression`].

mod own_format;
mod sanitizer_format;
mod unshown_frames;

use std::path::Path;
use std::sync::OnceLock;

use coretrace_abi::kind::Kind;
use wildmatch::WildMatchPattern;

use super::finding::Finding;
use super::symbols::{Backtrace, Frame, Symbolizer, demangle, matches_function};
use crate::base::depot::BacktraceId;
use crate::base::modules;
use crate::base::settings::{self, Layout};

/// This is far above any list that people keep; it stops a mistaken `/dev/zero` or core file.
const LARGEST_FILE: u64 = 16 << 20;

/// Stands for any one character. No name holds it, so that a format can take `?` literally.
const ANY_CHARACTER: char = '\0';

type Glob = WildMatchPattern<'*', ANY_CHARACTER>;

pub struct Suppression {
    subject: Subject,
    names: Names,
    glob: Glob,
    /// The pattern as it was written, if it is in the sanitizers' format.
    pub template: Option<String>,
}

/// What a suppression applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Subject {
    Everything,
    Kind(Kind),
    /// A bad access that a function of the C library makes for its caller.
    LibraryCall,
}

/// The names that a suppression's glob is tried on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Names {
    /// Each frame's function with or without parameters, and its file and module from any folder on.
    FramesOrParts,
    /// Each frame's function, file and module.
    Frames,
    Functions,
    Modules,
    /// The library function or the global that the finding is about.
    Subject,
}

static FROM_START: OnceLock<Vec<Suppression>> = OnceLock::new();
static FOR_LEAKS: OnceLock<sanitizer_format::List> = OnceLock::new();

/// Reads the lists that apply to errors. If this fails, the program must not start.
pub fn load() -> Result<(), String> {
    let settings = settings::get();
    let mut all = settings.suppressions.as_deref().map(own_format::load).unwrap_or_default();
    if settings.layout == Layout::AddressSanitizer {
        let list = sanitizer_format::for_errors(settings.asan_suppressions.as_deref());
        list.problem.map_or(Ok(()), Err)?;
        all.extend(list.suppressions);
    }
    FROM_START.get_or_init(|| all);
    Ok(())
}

fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    use std::io::{Error, Read};
    let mut bytes = Vec::new();
    let length = std::fs::File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    if length as u64 > LARGEST_FILE {
        Err(Error::other("it is over the limit of 16 MB"))
    } else {
        Ok(bytes)
    }
}

/// LeakSanitizer reads its lists only once it has found a leak, so jobs exist whose path is right
/// only at that time, or never.
fn leak_list() -> &'static sanitizer_format::List {
    FOR_LEAKS
        .get_or_init(|| sanitizer_format::for_leaks(settings::get().lsan_suppressions.as_deref()))
}

/// Why LeakSanitizer's lists could not be read in full.
pub fn problem_with_leak_list() -> Option<&'static str> {
    leak_list().problem.as_deref()
}

fn of_kind(kind: Kind) -> impl Iterator<Item = &'static Suppression> {
    let for_leaks = (kind == Kind::Leak).then(|| &leak_list().suppressions);
    let all = FROM_START.get().into_iter().chain(for_leaks).flatten();
    all.filter(move |it| [Subject::Everything, Subject::Kind(kind)].contains(&it.subject))
}

pub fn exist_for_leaks() -> bool {
    of_kind(Kind::Leak).next().is_some()
}

/// The suppression that matches the innermost frame of an allocation that any does. To
/// LeakSanitizer, the allocating function is a frame too.
pub fn for_leak(
    allocator: &str,
    allocation: BacktraceId,
    symbolizer: &mut Symbolizer,
) -> Option<&'static Suppression> {
    let all = || of_kind(Kind::Leak);
    let theirs = || all().filter(|it| it.names == Names::Frames);
    let shown = without_thread_start(symbolizer.stored(allocation));
    let found = theirs()
        .find(|it| it.glob.matches(allocator))
        .or_else(|| shown.0.iter().find_map(|frame| all().find(|it| it.matches(frame))));
    if found.is_some() || settings::get().layout == Layout::Original || theirs().next().is_none() {
        return found;
    }
    let among =
        |frames: Vec<Frame>| frames.iter().find_map(|frame| theirs().find(|it| it.matches(frame)));
    // The debug files of the system's libraries are slow to read, so they come last.
    among(unshown_frames::of(allocator, allocation, &shown))
        .or_else(|| among(without_thread_start(symbolizer.stored_in_full(allocation)).0))
}

/// LeakSanitizer does not see the C library's frames below a thread's routine, so `leak:libc.so` must
/// not hide all that threads lose.
fn without_thread_start(mut backtrace: Backtrace) -> Backtrace {
    let library = modules::shared_c_library().unwrap_or_default();
    let frames = &mut backtrace.0;
    if settings::get().layout != Layout::Original
        && frames.iter().all(|frame| frame.function.as_deref() != Some("main"))
        && let Some(last) = frames.iter().rposition(|frame| !library.contains(&frame.address))
    {
        frames.truncate(last + 1);
    }
    backtrace
}

pub fn is_suppressed(finding: &Finding, backtrace: &Backtrace) -> bool {
    let matches_a_frame = |it: &Suppression| backtrace.0.iter().any(|frame| it.matches(frame));
    let hides_call = |function| {
        let all = FROM_START.get().into_iter().flatten();
        all.filter(|it| it.subject == Subject::LibraryCall).any(|it| match it.names {
            Names::Subject => it.glob.matches(function),
            _ => matches_a_frame(it),
        })
    };
    // No line of the program's makes a definition, so patterns name the variable.
    let defined = finding.global().filter(|_| finding.kind == Kind::OdrViolation);
    let defined = defined.map(|variable| demangle(variable.name));
    let names_it = |it: &Suppression| defined.as_ref().is_some_and(|name| it.glob.matches(name));
    of_kind(finding.kind).any(|it| matches_a_frame(it) || names_it(it))
        || finding.library_function.is_some_and(hides_call)
}

impl Suppression {
    fn matches(&self, frame: &Frame) -> bool {
        let function = || {
            frame.function.as_deref().is_some_and(|name| match self.names {
                Names::FramesOrParts => matches_function(&self.glob, name),
                _ => self.glob.matches(name),
            })
        };
        let file = || {
            let position = frame.position.as_ref();
            position.is_some_and(|at| self.matches_path(&at.compile_dir.join(&at.file)))
        };
        let module = || self.matches_path(&frame.module);
        match self.names {
            Names::FramesOrParts | Names::Frames => function() || file() || module(),
            Names::Functions => function(),
            Names::Modules => module(),
            Names::Subject => false,
        }
    }

    fn matches_path(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        let mut tails = path.match_indices('/').map(|(at, _)| &path[at + 1..]);
        self.glob.matches(&path)
            || self.names == Names::FramesOrParts && tails.any(|tail| self.glob.matches(tail))
    }
}
