//! Streams, paths, directories and descriptors.

use crate::libc_calls::words::*;

const EVENTS: Rule = span(Write, 1, EpollEvent, Returned, Positive);
const DESCRIPTOR_PAIR: &[Rule] = &[span(Write, 0, Int, Exactly(2), Zero)];

/// The kernel stops at the end of its table of descriptors, however many the call names.
const fn descriptor_set(pointer: u8) -> Rule {
    span(Write, pointer, Long, FirstOf(0), Before)
}

#[rustfmt::skip]
pub const ROWS: &[Function] = &[
    narrow("fdopen", "p=ip", &[text(1)]).returns(Resource::Stream),
    narrow("freopen", "p=ppp", &[Path(0), text(1)]),
    narrow("popen", "p=pp", &[text(0), text(1)]).returns(Resource::Pipe),
    narrow("fmemopen", "p=plp", &[span(Read, 0, Byte, FirstOf(1), Before), text(2)]).returns(Resource::Stream),
    narrow("open_memstream", "p=pp", &[updates(0, Pointer), updates(1, Size)]).returns(Resource::Stream),
    narrow("open_wmemstream", "p=pp", &[updates(0, Pointer), updates(1, Size)]),
    narrow("setbuf", "v=pp", &[updates(1, StreamBuffer)]),
    narrow("setbuffer", "v=ppl", &[workspace(1, 2)]),
    narrow("setvbuf", "i=ppil", &[span(Write, 1, Byte, Given(3), Buffering(2))]),
    narrow("fgetpos", "i=pp", &[fills(1, FilePosition)]).captures(Unproven),
    narrow("fsetpos", "i=pp", &[reads(1, FilePosition)]).captures(Unproven),
    narrow("getmntent_r", "p=pppi", &[fills_if(Positive, 1, MountEntry), text_if(Positive, 2, Some(3))]),

    narrow("tmpnam", "p=p", &[text_if(Positive, 0, None)]),
    narrow("tmpnam_r", "p=p", &[text_if(Positive, 0, None)]),
    narrow("ctermid", "p=p", &[text_if(Positive, 0, None)]),
    narrow("tempnam", "p=pp", &[text(0), text(1), Allocates]),
    narrow("canonicalize_file_name", "p=p", &[text(0), Allocates]).returns(Resource::Memory),
    narrow("readlinkat", "l=ipplS", &[Path(1), Fill(2, 3, None)]),
    narrow("opendir", "p=p", &[Path(0)]).captures(Unproven).returns(Resource::Directory),
    narrow("readdir_r", "i=ppp", &[fills(2, Pointer), Touches(Footprint::DirectoryEntry)]),
    narrow("scandir", "i=pppp", &[text(0), fills_if(NotNegative, 1, Pointer)]),
    narrow("glob", "i=pipp", &[text(0), fills(3, Glob)]),
    narrow("openat2", "i=ippl", &[Path(1), span(Read, 2, Byte, Given(3), NotNegative)]),
    narrow("name_to_handle_at", "i=ipppi", &[Path(1), reads(2, FileHandle), span(Write, 2, FileHandle, HeaderAndDeclared, Zero), fills(3, Int)]),
    narrow("open_by_handle_at", "i=ipi", &[span(Read, 1, FileHandle, HeaderAndDeclared, NotNegative)]),

    narrow("fstatat", "i=ippi", &[Path(1), fills(2, Stat)]),
    narrow("statx", "i=ipiip", &[Path(1), fills(4, Statx)]),
    narrow("statfs", "i=pp", &[Path(0), fills(1, Statfs)]),
    narrow("fstatfs", "i=ip", &[fills(1, Statfs)]),
    narrow("statvfs", "i=pp", &[Path(0), fills(1, Statvfs)]),
    narrow("fstatvfs", "i=ip", &[fills(1, Statvfs)]),
    narrow("getxattr", "l=pppl", &[Path(0), Path(1), Fill(2, 3, None)]),
    narrow("lgetxattr", "l=pppl", &[Path(0), Path(1), Fill(2, 3, None)]),
    narrow("fgetxattr", "l=ippl", &[Path(1), Fill(2, 3, None)]),
    narrow("listxattr", "l=ppl", &[Path(0), Fill(1, 2, None)]),
    narrow("llistxattr", "l=ppl", &[Path(0), Fill(1, 2, None)]),
    narrow("flistxattr", "l=ipl", &[Fill(1, 2, None)]),

    narrow("pipe", "i=p", DESCRIPTOR_PAIR),
    narrow("pipe2", "i=pi", DESCRIPTOR_PAIR),
    narrow("preadv2", "l=ipili", &[Vectors(Write)]),
    narrow("pwritev2", "l=ipili", &[Vectors(Read)]),
    narrow("sendfile", "l=iipl", &[fills_if(NotNegative, 2, Offset)]),
    narrow("eventfd_read", "i=ip", &[fills(1, EventCount)]),
    narrow("fcntl", "i=ii.", &[Touches(Footprint::Request(Requests::Fcntl, 1, 2))]),
    narrow("ioctl", "i=il.", &[Touches(Footprint::Request(Requests::Ioctl, 1, 2))]),
    narrow("ppoll", "i=plppS", &[Descriptors, reads(2, Timespec), reads(3, SignalSet)]),
    narrow("select", "i=ipppp", &[descriptor_set(1), descriptor_set(2), descriptor_set(3), updates(4, Timeval)]),
    narrow("pselect", "i=ippppp", &[descriptor_set(1), descriptor_set(2), descriptor_set(3), reads(4, Timespec), reads(5, KernelSignalSet)]),
    narrow("epoll_wait", "i=ipii", &[EVENTS]),
    narrow("epoll_pwait", "i=ipiip", &[reads(4, KernelSignalSet), EVENTS]),
    narrow("epoll_pwait2", "i=ipipp", &[reads(3, Timespec), reads(4, KernelSignalSet), EVENTS]),

    narrow("tcgetattr", "i=ip", &[fills(1, Termios)]),
    narrow("ttyname_r", "i=iplS", &[text_if(Zero, 1, Some(2))]),
    narrow("ptsname_r", "i=iplS", &[text_if(Zero, 1, Some(2))]),
    narrow("getpass", "p=p", &[text(0)]),
];
