//! The functions that only static analysis and auto-free know.
//!
//! The plugin emits nothing for their calls and the runtime does not hold this table, so a row costs
//! a checked program nothing. Rows may stand in any order.

use super::effects::Capture::*;
use super::effects::Resource::*;
use super::function::{Function, unchecked};

/// `putenv` is absent because it keeps a pointer, and `mprotect` because its effect
/// outlives the block.
#[rustfmt::skip]
pub static UNCHECKED: &[Function] = &[
    // The heap. `realloc` is no release, since it keeps the old block when it fails.
    unchecked("malloc").returns(Memory),
    unchecked("calloc").returns(Memory),
    unchecked("realloc").returns(Memory),
    unchecked("reallocarray").returns(Memory),
    unchecked("aligned_alloc").returns(Memory),
    unchecked("memalign").returns(Memory),
    unchecked("valloc").returns(Memory),
    unchecked("pvalloc").returns(Memory),
    unchecked("get_current_dir_name").returns(Memory),
    unchecked("malloc_usable_size").captures(Nothing),
    unchecked("free").releases(0, Memory),

    // Strings, numbers and arrays.
    unchecked("atof").captures(Nothing),
    unchecked("strtod").captures(InEndPointer),
    unchecked("strtof").captures(InEndPointer),
    unchecked("strtold").captures(Unproven),
    unchecked("wcscoll").captures(Unproven),

    // Streams.
    unchecked("tmpfile").returns(Stream),
    unchecked("fclose").releases(0, Stream),
    unchecked("pclose").releases(0, Pipe),
    unchecked("fgetc").captures(Unproven),
    unchecked("fputc").captures(Unproven),
    unchecked("getc").captures(Unproven),
    unchecked("putc").captures(Unproven),
    unchecked("ungetc").captures(Unproven),
    unchecked("fflush").captures(Unproven),
    unchecked("feof").captures(Unproven),
    unchecked("ferror").captures(Unproven),
    unchecked("fileno").captures(Unproven),
    unchecked("clearerr").captures(Unproven),
    unchecked("fseek").captures(Unproven),
    unchecked("fseeko").captures(Unproven),
    unchecked("ftell").captures(Unproven),
    unchecked("ftello").captures(Unproven),
    unchecked("rewind").captures(Unproven),

    // Directories and paths.
    unchecked("fdopendir").returns(Directory),
    unchecked("readdir").captures(Unproven),
    unchecked("rewinddir").captures(Unproven),
    unchecked("closedir").releases(0, Directory),
    unchecked("access").captures(Unproven),
    unchecked("unlink").captures(Unproven),
    unchecked("remove").captures(Unproven),
    unchecked("rename").captures(Unproven),
    unchecked("mkdir").captures(Unproven),
    unchecked("rmdir").captures(Unproven),

    // Descriptors.
    unchecked("open").captures(Unproven).returns(Descriptor),
    unchecked("openat").returns(Descriptor),
    unchecked("creat").returns(Descriptor),
    unchecked("mkstemp").returns(Descriptor),
    unchecked("mkostemp").returns(Descriptor),
    unchecked("shm_open").returns(Descriptor),
    unchecked("memfd_create").returns(Descriptor),
    unchecked("eventfd").returns(Descriptor),
    unchecked("epoll_create").returns(Descriptor),
    unchecked("epoll_create1").returns(Descriptor),
    unchecked("inotify_init").returns(Descriptor),
    unchecked("inotify_init1").returns(Descriptor),
    unchecked("timerfd_create").returns(Descriptor),
    unchecked("close").releases(0, Descriptor),
    unchecked("lseek").captures(Unproven),
    unchecked("fsync").captures(Unproven),
    unchecked("fdatasync").captures(Unproven),
    unchecked("ftruncate").captures(Unproven),
    unchecked("fchmod").captures(Unproven),
    unchecked("fchown").captures(Unproven),
    unchecked("flock").captures(Unproven),
    unchecked("isatty").captures(Unproven),

    // Sockets and the network.
    unchecked("socket").returns(Descriptor),
    unchecked("listen").captures(Unproven),
    unchecked("shutdown").captures(Unproven),
    unchecked("freeaddrinfo").releases(0, AddressList),
    unchecked("freeifaddrs").releases(0, InterfaceList),

    // The environment and character sets.
    unchecked("getenv").captures(Unproven),
    unchecked("system").captures(Unproven),
    unchecked("iconv_open").returns(Converter),
    unchecked("iconv_close").releases(0, Converter),
];
