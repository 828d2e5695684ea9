//! Sockets, addresses and interfaces.

use crate::libc_calls::words::*;

const GIVEN_ADDRESS: &[Rule] = &[socket_address(1, 2)];
const STORED_ADDRESS: &[Rule] = &[span(Write, 1, Byte, InOut(2), NotNegative)];

#[rustfmt::skip]
pub const ROWS: &[Function] = &[
    narrow("socketpair", "i=iiip", &[span(Write, 3, Int, Exactly(2), Zero)]),
    narrow("bind", "i=ipi", GIVEN_ADDRESS).captures(Unproven),
    narrow("connect", "i=ipi", GIVEN_ADDRESS).captures(Unproven),
    narrow("accept", "i=ipp", STORED_ADDRESS).captures(Unproven).returns(Resource::Descriptor),
    narrow("accept4", "i=ippi", STORED_ADDRESS).captures(Unproven).returns(Resource::Descriptor),
    narrow("getsockname", "i=ipp", STORED_ADDRESS),
    narrow("getpeername", "i=ipp", STORED_ADDRESS),
    narrow("getsockopt", "i=iiipp", &[span(Write, 3, Byte, InOut(4), Zero)]).captures(Unproven),
    narrow("setsockopt", "i=iiipi", &[span(Read, 3, Int, FirstOf(4), Zero)]).captures(Unproven),
    narrow("recvmmsg", "i=ipiip", &[reads(4, Timespec), Touches(Footprint::Messages(Write))]),
    narrow("sendmmsg", "i=ipii", &[Touches(Footprint::Messages(Read))]),

    narrow("inet_aton", "i=pp", &[text(0), fills_if(Positive, 1, InAddr)]),
    narrow("inet_pton", "i=ippS", &[text(1), span(Write, 2, Byte, AddressOf(0), Positive)]),
    narrow("getaddrinfo", "i=pppp", &[text(0), text(1), reads(2, AddrInfo), fills(3, Pointer)]).stores(3, Resource::AddressList),
    narrow("getnameinfo", "i=pipipii", &[text_if(Zero, 2, Some(3)), text_if(Zero, 4, Some(5))]),
    narrow("getifaddrs", "i=p", &[fills(0, Pointer)]).stores(0, Resource::InterfaceList),
    narrow("if_indextoname", "p=ip", &[text_if(Positive, 1, None)]),
    narrow("if_nametoindex", "i=p", &[text(0)]),

    narrow("ether_aton", "p=p", &[text(0)]),
    narrow("ether_aton_r", "p=pp", &[text(0), fills_if(Positive, 1, EtherAddr)]),
    narrow("ether_ntoa", "p=p", &[reads(0, EtherAddr)]),
    narrow("ether_ntoa_r", "p=pp", &[reads(0, EtherAddr), text_if(Positive, 1, None)]),
    narrow("ether_hostton", "i=pp", &[text(0), fills(1, EtherAddr)]),
    narrow("ether_ntohost", "i=pp", &[reads(1, EtherAddr), text_if(Zero, 0, None)]),
    narrow("ether_line", "i=ppp", &[text(0), fills(1, EtherAddr), text_if(Zero, 2, None)]),

    narrow("dn_comp", "i=ppipp", &[text(0), span(Write, 1, Byte, Returned, Positive)]),
    narrow("dn_expand", "i=ppppi", &[span(Read, 2, Byte, Returned, Positive), text_if(Positive, 3, Some(4))]),
    narrow("__b64_ntop", "i=plpl", &[span(Read, 0, Byte, Given(1), NotNegative), text_if(NotNegative, 2, Some(3))]),
    narrow("__b64_pton", "i=ppl", &[text(0), span(Write, 1, Byte, Returned, Positive)]),
];
