//! Child processes, limits, scheduling, and what the system says of itself.

use crate::libc_calls::words::*;

const STATUS: Rule = fills_if(Positive, 1, Int);
const SPAWN: &[Rule] =
    &[text(1), Touches(Footprint::Strings(4)), Touches(Footprint::Strings(5)), fills(0, ProcessId)];
const REMOTE_VECTORS: Rule = span(Read, 3, Iovec, Given(4), Positive);

#[rustfmt::skip]
pub const ROWS: &[Function] = &[
    narrow("wait", "i=p", &[fills_if(Positive, 0, Int)]),
    narrow("waitpid", "i=ipi", &[STATUS]),
    narrow("wait3", "i=pip", &[fills_if(Positive, 0, Int), fills_if(Positive, 2, Rusage)]),
    narrow("wait4", "i=ipip", &[STATUS, fills_if(Positive, 3, Rusage)]),
    narrow("waitid", "i=iipi", &[fills(2, SignalInfo)]),
    narrow("posix_spawn", "i=pppppp", SPAWN),
    narrow("posix_spawnp", "i=pppppp", SPAWN),
    narrow("pidfd_spawn", "i=pppppp", SPAWN),
    narrow("pidfd_spawnp", "i=pppppp", SPAWN),
    narrow("posix_spawnattr_getcgroup_np", "i=pp", &[fills(1, Int)]),
    narrow("prctl", "i=i.", &[Touches(Footprint::Request(Requests::Prctl, 0, 1))]),
    narrow("ptrace", "l=i.", &[Touches(Footprint::Request(Requests::Ptrace, 0, 3))]),
    narrow("process_vm_readv", "l=iplpll", &[Vectors(Write), REMOTE_VECTORS]),
    narrow("process_vm_writev", "l=iplpll", &[Vectors(Read), REMOTE_VECTORS]),
    narrow("backtrace", "i=pi", &[span(Write, 0, Pointer, Returned, Positive)]),
    narrow("backtrace_symbols", "p=pi", &[span(Read, 0, Pointer, Given(1), Before)]),

    narrow("getrlimit", "i=ip", &[fills(1, Rlimit)]),
    narrow("setrlimit", "i=ip", &[reads(1, Rlimit)]),
    narrow("prlimit", "i=iipp", &[reads(2, Rlimit), fills(3, Rlimit)]),
    narrow("getrusage", "i=ip", &[fills(1, Rusage)]),
    narrow("sched_getaffinity", "i=ilp", &[span(Write, 2, Byte, Given(1), Zero)]),
    narrow("sched_getparam", "i=ip", &[fills(1, SchedParam)]),
    narrow("sched_getattr", "i=ipii", &[span(Write, 1, Byte, Declared, Zero)]),
    narrow("sched_setattr", "i=ipi", &[span(Read, 1, Byte, Declared, Zero)]),
    narrow("getgroups", "i=ipS", &[span(Write, 1, GroupId, ReturnedUpTo(0), Positive)]),
    narrow("getresuid", "i=ppp", &[fills(0, UserId), fills(1, UserId), fills(2, UserId)]),
    narrow("getresgid", "i=ppp", &[fills(0, GroupId), fills(1, GroupId), fills(2, GroupId)]),
    narrow("capget", "i=pp", &[reads(0, CapabilityHeader), span(Write, 1, CapabilityData, CapabilitiesOf(0), Zero)]),
    narrow("capset", "i=pp", &[reads(0, CapabilityHeader), span(Read, 1, CapabilityData, CapabilitiesOf(0), Zero)]),

    narrow("uname", "i=p", &[fills(0, Utsname)]),
    narrow("sysinfo", "i=p", &[fills(0, Sysinfo)]),
    narrow("gethostname", "i=plS", &[text_if(Zero, 0, Some(1))]).writes(0, 1),
    narrow("getloadavg", "i=pi", &[span(Write, 0, Double, Returned, Positive)]),
    narrow("confstr", "l=iplS", &[Fill(1, 2, None)]),
    narrow("mincore", "i=plp", &[span(Write, 2, Byte, Pages(1), Zero)]),
    narrow("msgsnd", "i=ipli", &[span(Read, 1, Long, HeaderAnd(Some(2)), Zero)]),
    narrow("msgrcv", "l=iplli", &[span(Write, 1, Long, HeaderAnd(None), NotNegative)]),
    narrow("shmctl", "i=iip", &[Touches(Footprint::Request(Requests::Shmctl, 1, 2))]),
];
