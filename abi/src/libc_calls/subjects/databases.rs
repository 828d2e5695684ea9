//! Users, groups, hosts, protocols and services.
//!
//! The reentrant functions parse each line of a database into the entry, and mark the last byte of the
//! buffer to detect a long line. So they write to both even when they find nothing.

use crate::libc_calls::words::*;

#[rustfmt::skip]
pub const ROWS: &[Function] = &[
    narrow("getpwnam", "p=p", &[text(0)]),
    narrow("getgrnam", "p=p", &[text(0)]),
    narrow("getpwnam_r", "i=ppplp", &[text(0), updates(1, UserEntry), workspace(2, 3), updates(4, Pointer)]),
    narrow("getpwuid_r", "i=ipplp", &[updates(1, UserEntry), workspace(2, 3), updates(4, Pointer)]),
    narrow("getpwent_r", "i=pplp", &[updates(0, UserEntry), workspace(1, 2), updates(3, Pointer)]),
    narrow("fgetpwent_r", "i=ppplp", &[updates(1, UserEntry), workspace(2, 3), updates(4, Pointer)]),
    narrow("getgrnam_r", "i=ppplp", &[text(0), updates(1, GroupEntry), workspace(2, 3), updates(4, Pointer)]),
    narrow("getgrgid_r", "i=ipplp", &[updates(1, GroupEntry), workspace(2, 3), updates(4, Pointer)]),
    narrow("getgrent_r", "i=pplp", &[updates(0, GroupEntry), workspace(1, 2), updates(3, Pointer)]),
    narrow("fgetgrent_r", "i=ppplp", &[updates(1, GroupEntry), workspace(2, 3), updates(4, Pointer)]),
    narrow("getgrouplist", "i=pipp", &[text(0), span(Write, 2, GroupId, InOut(3), Always)]),
    narrow("initgroups", "i=pi", &[text(0)]),
    narrow("pututxline", "p=p", &[reads(0, LoginEntry)]),

    narrow("gethostbyname", "p=p", &[text(0)]),
    narrow("getnetbyname", "p=p", &[text(0)]),
    narrow("getprotobyname", "p=p", &[text(0)]),
    narrow("gethostbyname2", "p=pi", &[text(0)]),
    narrow("gethostbyaddr", "p=pii", &[span(Read, 0, Byte, Given(1), Before)]),
    narrow("gethostbyname_r", "i=ppplpp", &[text(0), updates(1, HostEntry), workspace(2, 3), updates(4, Pointer), fills_if(Always, 5, Int)]),
    narrow("gethostbyname2_r", "i=pipplpp", &[text(0), updates(2, HostEntry), workspace(3, 4), updates(5, Pointer), fills_if(Always, 6, Int)]),
    narrow("gethostbyaddr_r", "i=piipplpp", &[span(Read, 0, Byte, Given(1), Before), updates(3, HostEntry), workspace(4, 5), updates(6, Pointer), fills_if(Always, 7, Int)]),
    narrow("gethostent_r", "i=pplpp", &[updates(0, HostEntry), workspace(1, 2), updates(3, Pointer), fills_if(Always, 4, Int)]),
    narrow("getprotobyname_r", "i=ppplp", &[text(0), updates(1, ProtocolEntry), workspace(2, 3), updates(4, Pointer)]),
    narrow("getprotobynumber_r", "i=ipplp", &[updates(1, ProtocolEntry), workspace(2, 3), updates(4, Pointer)]),
    narrow("getprotoent_r", "i=pplp", &[updates(0, ProtocolEntry), workspace(1, 2), updates(3, Pointer)]),
    narrow("getservbyname_r", "i=pppplp", &[text(0), text(1), updates(2, ServiceEntry), workspace(3, 4), updates(5, Pointer)]),
    narrow("getservbyport_r", "i=ippplp", &[text(1), updates(2, ServiceEntry), workspace(3, 4), updates(5, Pointer)]),
    narrow("getservent_r", "i=pplp", &[updates(0, ServiceEntry), workspace(1, 2), updates(3, Pointer)]),
];
