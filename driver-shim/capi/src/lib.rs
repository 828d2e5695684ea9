//! The functions of `coretrace_compiler.h`, which cbindgen writes from this file.

use std::ffi::{CStr, OsStr, OsString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::panic::{self, UnwindSafe};
use std::path::{Path, PathBuf};
use std::{ptr, slice};

use coretrace_driver_shim::embed::{self, Compilation, Mode, Request};

/// Write what the arguments ask for, as clang does.
pub const CORETRACE_TO_FILE: c_int = 0;
/// Return textual LLVM IR.
pub const CORETRACE_TO_IR: c_int = 1;
/// Return LLVM bitcode.
pub const CORETRACE_TO_BITCODE: c_int = 2;

/// Neither pointer is null, and a NUL that its size does not count follows each one's bytes.
#[repr(C)]
pub struct CompileResult {
    pub success: bool,
    /// Errors and warnings, as clang prints them.
    pub diagnostics: *const c_char,
    pub diagnostics_size: usize,
    /// The IR or bitcode. Empty on failure, and for `CORETRACE_TO_FILE`.
    pub output: *const c_char,
    pub output_size: usize,
}

/// Runs clang with the arguments of `coretrace-cc`, and waits for it. `mode` is a `CORETRACE_TO_*`.
/// `prefix` names the CoreTrace installation; null means the one that this library came from.
/// The result is never null; release it with `coretrace_compile_result_free`.
///
/// # Safety
/// `argv` holds `argc` strings, without the program's name. `prefix` is null or a string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn coretrace_compile(
    argc: c_int,
    argv: *const *const c_char,
    mode: c_int,
    instrument: bool,
    prefix: *const c_char,
) -> *mut CompileResult {
    let done = guarded(|| {
        let mode = match mode {
            CORETRACE_TO_FILE => Mode::File,
            CORETRACE_TO_IR => Mode::Ir,
            CORETRACE_TO_BITCODE => Mode::Bitcode,
            _ => return Err("the mode is none of CORETRACE_TO_FILE, _IR and _BITCODE"),
        };
        // SAFETY: as our caller promised.
        let (arguments, prefix) = unsafe { (arguments(argc, argv)?, text(prefix)) };
        Ok(Request { arguments, mode, instrument, prefix: prefix.map(PathBuf::from) })
    });
    let (diagnostics, diagnostics_size) = give(done.diagnostics);
    let (output, output_size) = give(done.output);
    let success = done.success;
    let result = CompileResult { success, diagnostics, diagnostics_size, output, output_size };
    Box::into_raw(Box::new(result))
}

/// Releases a result and the bytes that it points to.
///
/// # Safety
/// `result` is null, or came from `coretrace_compile` and is unchanged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn coretrace_compile_result_free(result: *mut CompileResult) {
    if !result.is_null() {
        // SAFETY: these are the three boxes that `coretrace_compile` gave away.
        unsafe {
            let result = Box::from_raw(result);
            take_back(result.diagnostics, result.diagnostics_size);
            take_back(result.output, result.output_size);
        }
    }
}

/// Compiles as `coretrace-cc` would, and returns 1 for success and 0 for failure. The buffer gets
/// the diagnostics, cut to fit and ended by a NUL. With `--in-mem` the IR is made and dropped.
///
/// # Safety
/// `argv` holds `argc` strings, without the program's name. `output_buffer` is null, or has room
/// for `buffer_size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn compile_c(
    argc: c_int,
    argv: *mut *const c_char,
    output_buffer: *mut c_char,
    buffer_size: c_int,
) -> c_int {
    let done = guarded(|| {
        // SAFETY: as our caller promised.
        Ok(Request { arguments: unsafe { arguments(argc, argv) }?, ..Request::default() })
    });
    if !output_buffer.is_null() && buffer_size > 0 {
        let length = done.diagnostics.len().min(buffer_size as usize - 1);
        // SAFETY: `length` and a NUL fit the buffer, which is not our vector.
        unsafe {
            ptr::copy_nonoverlapping(done.diagnostics.as_ptr().cast(), output_buffer, length);
            output_buffer.add(length).write(0);
        }
    }
    done.success.into()
}

/// Tells the library where this header is installed. The header calls it by itself.
///
/// # Safety
/// `path` is null or a string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn coretrace_compiler_note_header(path: *const c_char) {
    let _ = panic::catch_unwind(|| {
        // SAFETY: as our caller promised.
        let header = Path::new(unsafe { text(path) }?);
        let header = header.is_absolute().then(|| header.canonicalize().ok())??;
        header.ancestors().nth(2).map(embed::suggest_prefix)
    });
}

/// A panic that reached C would abort the program.
fn guarded(request: impl FnOnce() -> Result<Request, &'static str> + UnwindSafe) -> Compilation {
    panic::catch_unwind(|| request().map(|request| embed::compile(&request)))
        .unwrap_or(Err("internal error; please report it with the arguments"))
        .unwrap_or_else(Compilation::failed)
}

unsafe fn text<'a>(string: *const c_char) -> Option<&'a OsStr> {
    // SAFETY: our callers pass null or a string.
    (!string.is_null()).then(|| OsStr::from_bytes(unsafe { CStr::from_ptr(string) }.to_bytes()))
}

unsafe fn arguments(
    argc: c_int,
    argv: *const *const c_char,
) -> Result<Vec<OsString>, &'static str> {
    let strings = match usize::try_from(argc).map_err(|_| "argc is negative")? {
        0 => &[],
        _ if argv.is_null() => return Err("argv is null"),
        // SAFETY: our callers pass `argc` pointers.
        count => unsafe { slice::from_raw_parts(argv, count) },
    };
    // SAFETY: each of them is null or a string.
    let owned = strings.iter().map(|&string| unsafe { text(string) }.map(OsStr::to_owned));
    owned.collect::<Option<_>>().ok_or("one of the first argc entries of argv is null")
}

fn give(mut bytes: Vec<u8>) -> (*const c_char, usize) {
    let size = bytes.len();
    bytes.push(0);
    (Box::into_raw(bytes.into_boxed_slice()).cast(), size)
}

unsafe fn take_back(start: *const c_char, size: usize) {
    // SAFETY: our caller passes what `give` returned.
    drop(unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(start as *mut u8, size + 1)) });
}
