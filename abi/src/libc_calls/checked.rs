//! The functions whose calls are checked at run time.
//!
//! New rows go at the end, for the reason that `table.rs` gives.

use super::effects::Capture::*;
use super::effects::Resource::*;
use super::footprint::socket_address;
use super::function::{Function, narrow, wide};
use super::rule::Rule::*;
use super::rule::{Argument, Rule};
use crate::symbols::Direction::{Read, Write};
use crate::target::LibcStruct::*;

const fn compare(limit: Option<Argument>, folds_case: bool) -> Rule {
    Compare { limit, folds_case }
}

const TEXT_0: Rule = Text(0, None);
const TEXT_1: Rule = Text(1, None);
/// A node of libstdc++'s trees starts with a colour and three links, and one of its lists with two links.
const TREE_NODE: u8 = 4;
const LIST_NODE: u8 = 2;
const WIDE_COPY: &[Rule] = &[Items(Read, 1, 2, None), Items(Write, 0, 2, None)];

#[rustfmt::skip]
pub static FUNCTIONS: &[Function] = &[
    narrow("memcpy", "p=pplS", &[Bytes(Read, 1, 2), Bytes(Write, 0, 2), Disjoint]).captures(InResult).writes(0, 2),
    narrow("mempcpy", "p=pplS", &[Bytes(Read, 1, 2), Bytes(Write, 0, 2), Disjoint]).captures(InResult).writes(0, 2),
    narrow("memmove", "p=pplS", &[Bytes(Read, 1, 2), Bytes(Write, 0, 2)]).captures(InResult).writes(0, 2),
    narrow("memset", "p=pilS", &[Bytes(Write, 0, 2)]).captures(InResult).writes(0, 2),
    narrow("memcmp", "i=ppl", &[Bytes(Read, 0, 2), Bytes(Read, 1, 2), Difference]).captures(Nothing),
    narrow("bcmp", "i=ppl", &[Bytes(Read, 0, 2), Bytes(Read, 1, 2), Difference]).captures(Nothing),
    narrow("bcopy", "v=ppl", &[Bytes(Read, 0, 2), Bytes(Write, 1, 2)]).captures(Nothing).writes(1, 2),
    narrow("bzero", "v=pl", &[Bytes(Write, 0, 1)]).captures(Nothing).writes(0, 1),
    narrow("explicit_bzero", "v=plS", &[Bytes(Write, 0, 1)]).captures(Nothing).writes(0, 1),
    narrow("memchr", "p=pil", &[Search(Some(2))]).captures(InResult),
    narrow("rawmemchr", "p=pi", &[Search(None)]).captures(InResult),
    narrow("memrchr", "p=pil", &[Bytes(Read, 0, 2)]).captures(InResult),
    narrow("memmem", "p=plpl", &[Bytes(Read, 0, 1), Bytes(Read, 2, 3)]).captures(InResult),
    narrow("memccpy", "p=ppil", &[CopyUntil]).captures(InResult).writes(0, 3),

    narrow("strlen", "l=p", &[Measure(None)]).captures(Nothing),
    narrow("strnlen", "l=pl", &[Measure(Some(1))]).captures(Nothing),
    narrow("strcpy", "p=ppS", &[Copy(None)]).captures(InResult).writes_unbounded(0),
    narrow("stpcpy", "p=ppS", &[Copy(None)]).captures(InResult).writes_unbounded(0),
    narrow("strncpy", "p=pplS", &[Copy(Some(2))]).captures(InResult).writes(0, 2),
    narrow("stpncpy", "p=pplS", &[Copy(Some(2))]).captures(InResult).writes(0, 2),
    narrow("strcat", "p=ppS", &[Append(None)]).captures(InResult).writes_unbounded(0),
    narrow("strncat", "p=pplS", &[Append(Some(2))]).captures(InResult),
    narrow("strlcpy", "l=pplS", &[TEXT_1, Output(Some(2))]).captures(Nothing).writes(0, 2),
    narrow("strlcat", "l=pplS", &[TEXT_1, Output(Some(2))]).captures(Nothing).writes(0, 2),
    narrow("strxfrm", "l=ppl", &[TEXT_1, Output(Some(2))]).captures(Nothing),
    narrow("strftime", "l=plpp", &[Text(2, None), Output(Some(1)), Unfinished(Some(1))]).captures(Nothing).writes(0, 1),
    narrow("strcmp", "i=pp", &[compare(None, false)]).strict().captures(Nothing),
    narrow("strncmp", "i=ppl", &[compare(Some(2), false)]).strict().captures(Nothing),
    narrow("strcasecmp", "i=pp", &[compare(None, true)]).strict().captures(Nothing),
    narrow("strncasecmp", "i=ppl", &[compare(Some(2), true)]).strict().captures(Nothing),
    narrow("strcoll", "i=pp", &[TEXT_0, TEXT_1]).captures(Nothing),
    narrow("strchr", "p=pi", &[Search(None)]).strict().captures(InResult),
    narrow("index", "p=pi", &[Search(None)]).strict(),
    narrow("strchrnul", "p=pi", &[Search(None)]).strict().captures(InResult),
    narrow("strrchr", "p=pi", &[TEXT_0]).captures(InResult),
    narrow("rindex", "p=pi", &[TEXT_0]),
    narrow("strpbrk", "p=pp", &[TEXT_1, Search(None)]).strict().captures(InResult),
    narrow("strstr", "p=pp", &[TEXT_1, SearchText]).strict().captures(InResult),
    narrow("strcasestr", "p=pp", &[TEXT_1, SearchText]).strict().captures(InResult),
    narrow("strspn", "l=pp", &[TEXT_1, Measure(None)]).strict().captures(Nothing),
    narrow("strcspn", "l=pp", &[TEXT_1, Measure(None)]).strict().captures(Nothing),
    // `strtok` and `strtok_r` keep their string between calls.
    narrow("strtok", "p=pp", &[TEXT_1, Token]).strict(),
    narrow("strtok_r", "p=ppp", &[TEXT_1, Token, Fixed(Write, 2, Pointer)]),
    narrow("strdup", "p=p", &[TEXT_0, Allocates]).captures(Nothing).returns(Memory),
    narrow("strndup", "p=pl", &[Text(0, Some(1)), Allocates]).strict().captures(Nothing).returns(Memory),
    narrow("atoi", "i=p", &[Number(None)]).strict().captures(Nothing),
    narrow("atol", "l=p", &[Number(None)]).strict().captures(Nothing),
    narrow("atoll", "l=p", &[Number(None)]).strict().captures(Nothing),
    narrow("strtol", "l=ppi", &[Number(Some(2)), Fixed(Write, 1, Pointer)]).strict().captures(InEndPointer),
    narrow("strtoll", "l=ppi", &[Number(Some(2)), Fixed(Write, 1, Pointer)]).strict().captures(InEndPointer),
    narrow("strtoul", "l=ppi", &[Number(Some(2)), Fixed(Write, 1, Pointer)]).captures(InEndPointer),
    narrow("strtoull", "l=ppi", &[Number(Some(2)), Fixed(Write, 1, Pointer)]).captures(InEndPointer),

    wide("wmemcpy", "p=pplS", WIDE_COPY).captures(InResult),
    wide("wmempcpy", "p=pplS", WIDE_COPY),
    wide("wmemmove", "p=pplS", WIDE_COPY).captures(InResult),
    wide("wmemset", "p=pilS", &[Items(Write, 0, 2, None)]).captures(InResult),
    wide("wmemcmp", "i=ppl", &[Items(Read, 0, 2, None), Items(Read, 1, 2, None)]).captures(Nothing),
    wide("wmemchr", "p=pil", &[Search(Some(2))]).captures(InResult),
    wide("wcslen", "l=p", &[Measure(None)]).captures(Nothing),
    wide("wcsnlen", "l=pl", &[Measure(Some(1))]).captures(Nothing),
    wide("wcscpy", "p=ppS", &[Copy(None)]).captures(InResult),
    wide("wcpcpy", "p=ppS", &[Copy(None)]),
    wide("wcsncpy", "p=pplS", &[Copy(Some(2))]).captures(InResult),
    wide("wcpncpy", "p=pplS", &[Copy(Some(2))]),
    wide("wcscat", "p=ppS", &[Append(None)]).captures(InResult),
    wide("wcsncat", "p=pplS", &[Append(Some(2))]).captures(InResult),
    wide("wcsxfrm", "l=ppl", &[TEXT_1, Output(Some(2))]),
    wide("wcscmp", "i=pp", &[compare(None, false)]).captures(Nothing),
    wide("wcsncmp", "i=ppl", &[compare(Some(2), false)]).captures(Nothing),
    wide("wcscasecmp", "i=pp", &[compare(None, true)]).captures(Nothing),
    wide("wcsncasecmp", "i=ppl", &[compare(Some(2), true)]).captures(Nothing),
    wide("wcschr", "p=pi", &[Search(None)]).captures(InResult),
    wide("wcsrchr", "p=pi", &[TEXT_0]).captures(InResult),
    wide("wcspbrk", "p=pp", &[TEXT_1, Search(None)]).captures(InResult),
    wide("wcsstr", "p=pp", &[TEXT_1, SearchText]).captures(InResult),
    wide("wcsspn", "l=pp", &[TEXT_1, Measure(None)]).captures(Nothing),
    wide("wcscspn", "l=pp", &[TEXT_1, Measure(None)]).captures(Nothing),
    wide("wcsdup", "p=p", &[TEXT_0, Allocates]).captures(Nothing).returns(Memory),
    wide("mbstowcs", "l=pplS", &[Output(Some(2)), Convert]).captures(Nothing),
    narrow("wcstombs", "l=pplS", &[Output(Some(2)), Convert]).captures(Nothing),

    narrow("printf", "i=Fp.", &[Print(0)]).captures(AsText),
    narrow("vprintf", "i=Fpp", &[Print(0)]).captures(Nothing),
    narrow("fprintf", "i=pFp.", &[Print(1)]).captures(AsText),
    narrow("vfprintf", "i=pFpp", &[Print(1)]).captures(Nothing),
    narrow("dprintf", "i=iFp.", &[Print(1)]).captures(AsText),
    narrow("vdprintf", "i=iFpp", &[Print(1)]).captures(Unproven),
    narrow("asprintf", "i=pFp.", &[Print(1), Fixed(Write, 0, Pointer), Allocates]).captures(AsText).stores(0, Memory),
    narrow("vasprintf", "i=pFpp", &[Print(1), Fixed(Write, 0, Pointer), Allocates]).captures(Unproven).stores(0, Memory),
    narrow("syslog", "v=iFp.", &[Print(1)]),
    narrow("vsyslog", "v=iFpp", &[Print(1)]),
    narrow("sprintf", "i=pFSp.", &[Print(1), Output(None), Unfinished(None)]).captures(AsText).writes_unbounded(0),
    narrow("vsprintf", "i=pFSpp", &[Print(1), Output(None), Unfinished(None)]).captures(Nothing),
    narrow("snprintf", "i=plFSp.", &[Print(2), Output(Some(1)), Unfinished(Some(1))]).captures(AsText).writes(0, 1),
    narrow("vsnprintf", "i=plFSpp", &[Print(2), Output(Some(1)), Unfinished(Some(1))]).captures(Nothing).writes(0, 1),
    wide("wprintf", "i=Fp.", &[Print(0)]),
    wide("vwprintf", "i=Fpp", &[Print(0)]),
    wide("fwprintf", "i=pFp.", &[Print(1)]),
    wide("vfwprintf", "i=pFpp", &[Print(1)]),
    wide("swprintf", "i=plFSp.", &[Print(2), Output(Some(1)), Unfinished(Some(1))]),
    wide("vswprintf", "i=plFSpp", &[Print(2), Output(Some(1)), Unfinished(Some(1))]),
    narrow("puts", "i=p", &[TEXT_0]).captures(Nothing),
    narrow("fputs", "i=pp", &[TEXT_0]).captures(Nothing),
    wide("fputws", "i=pp", &[TEXT_0]).captures(Nothing),
    narrow("perror", "v=p", &[TEXT_0]).captures(Nothing),

    narrow("scanf", "i=p.", &[Scan(0)]).captures(Nothing),
    narrow("vscanf", "i=pp", &[Scan(0)]).captures(Unproven),
    narrow("fscanf", "i=pp.", &[Scan(1)]).captures(Nothing),
    narrow("vfscanf", "i=ppp", &[Scan(1)]).captures(Unproven),
    narrow("sscanf", "i=pp.", &[TEXT_0, Scan(1)]).captures(Nothing),
    narrow("vsscanf", "i=ppp", &[TEXT_0, Scan(1)]).captures(Unproven),
    wide("wscanf", "i=p.", &[Scan(0)]),
    wide("vwscanf", "i=pp", &[Scan(0)]),
    wide("fwscanf", "i=pp.", &[Scan(1)]),
    wide("vfwscanf", "i=ppp", &[Scan(1)]),
    wide("swscanf", "i=pp.", &[TEXT_0, Scan(1)]),
    wide("vswscanf", "i=ppp", &[TEXT_0, Scan(1)]),

    narrow("read", "l=iplS", &[Fill(1, 2, None)]).captures(Nothing).writes(1, 2),
    narrow("pread", "l=ipllS", &[Fill(1, 2, None)]).captures(Nothing).writes(1, 2),
    narrow("readv", "l=ipi", &[Vectors(Write)]).captures(Unproven),
    narrow("preadv", "l=ipil", &[Vectors(Write)]).captures(Unproven),
    narrow("write", "l=ipl", &[Drain]).captures(Nothing),
    narrow("pwrite", "l=ipll", &[Drain]).captures(Nothing),
    narrow("writev", "l=ipi", &[Vectors(Read)]).captures(Unproven),
    narrow("pwritev", "l=ipil", &[Vectors(Read)]).captures(Unproven),
    narrow("fread", "l=pSllp", &[Fill(0, 2, Some(1)), Take(3, 2, Some(1))]).captures(Nothing),
    narrow("fwrite", "l=pllp", &[Items(Read, 0, 2, Some(1))]).captures(Nothing),
    narrow("fgets", "p=pSip", &[Line(0, Some(1)), Take(2, 1, None)]).captures(InResult).writes(0, 1),
    wide("fgetws", "p=pSip", &[Line(0, Some(1))]).captures(InResult),
    narrow("gets", "p=pS", &[Line(0, None)]).writes_unbounded(0),
    // These two allocate only when they are given no buffer, so they have no ownership.
    narrow("getcwd", "p=plS", &[Line(0, Some(1)), Allocates]).captures(InResult).writes(0, 1),
    narrow("realpath", "p=ppS", &[TEXT_0, Line(1, None), Allocates, ResolvedPart]),
    narrow("readlink", "l=pplS", &[Path(0), Fill(1, 2, None)]).captures(Nothing).writes(1, 2),
    narrow("getrandom", "l=pli", &[Fill(0, 1, None)]).captures(Nothing).writes(0, 1),
    narrow("fopen", "p=pp", &[Path(0), TEXT_1, Allocates]).captures(Nothing).returns(Stream),
    // These allocate only when the old buffer is too small, so they have no ownership.
    narrow("getline", "l=ppp", &[Allocates, GrownLine]).captures(Unproven),
    narrow("getdelim", "l=ppip", &[Allocates, GrownLine]).captures(Unproven),
    narrow("__getdelim", "l=ppip", &[Allocates, GrownLine]),
    narrow("recv", "l=iplSi", &[Receive]).captures(Nothing).writes(1, 2),
    narrow("recvfrom", "l=iplSipp", &[Receive, Sender]).captures(Unproven).writes(1, 2),
    narrow("recvmsg", "l=ipi", &[Message(Write)]).captures(Unproven),
    narrow("send", "l=ipli", &[Drain]).captures(Nothing),
    narrow("sendto", "l=iplipi", &[Drain, socket_address(4, 5)]).captures(Unproven),
    narrow("sendmsg", "l=ipi", &[Message(Read)]).captures(Unproven),

    narrow("mmap", "p=pliiil", &[Map]),
    narrow("munmap", "i=pl", &[Unmap]),
    narrow("mremap", "p=plli.", &[Remap]),
    narrow("shmat", "p=ipi", &[Attach]),
    narrow("sbrk", "p=l", &[MoveBreak]),
    narrow("brk", "i=p", &[SetBreak]),

    narrow("stat", "i=pp", &[Path(0), Fixed(Write, 1, Stat)]).captures(Nothing),
    narrow("lstat", "i=pp", &[Path(0), Fixed(Write, 1, Stat)]).captures(Nothing),
    narrow("fstat", "i=ip", &[Fixed(Write, 1, Stat)]).captures(Nothing),
    narrow("localtime_r", "p=pp", &[Fixed(Read, 0, Time), Fixed(Write, 1, Tm)]),
    narrow("gmtime_r", "p=pp", &[Fixed(Read, 0, Time), Fixed(Write, 1, Tm)]),
    narrow("clock_gettime", "i=ip", &[Fixed(Write, 1, Timespec)]).captures(Nothing),
    narrow("inet_ntop", "p=ippiS", &[Line(2, Some(3))]),
    // `qsort` hands pointers into its array to a callback, which may keep them.
    narrow("qsort", "v=pllp", &[Items(Write, 0, 1, Some(2))]).captures(Unproven),
    // The analyzer could not tell a program's own `poll`, which may keep its argument, from this one.
    narrow("poll", "i=pliS", &[Descriptors]).captures(Nothing).unmodelled(),

    // libstdc++ hashes a string with a loop of its own, which no wrapper sees.
    narrow("_ZSt11_Hash_bytesPKvmm", "l=pll", &[Bytes(Read, 0, 1)]),

    narrow("execl", "i=pp.", &[Execute]),
    narrow("execle", "i=pp.", &[Execute]),
    narrow("execlp", "i=pp.", &[Execute]),
    narrow("execv", "i=pp", &[Execute]),
    narrow("execve", "i=ppp", &[Execute]),
    narrow("execveat", "i=ipppi", &[Execute]),
    narrow("execvp", "i=pp", &[Execute]),
    narrow("execvpe", "i=ppp", &[Execute]),
    narrow("fexecve", "i=ipp", &[Execute]),

    narrow("_exit", "v=i", &[Exit]),
    narrow("_Exit", "v=i", &[Exit]),
    narrow("quick_exit", "v=i", &[Exit]),

    narrow("dlopen", "p=pi", &[LoadLibrary]),
    narrow("clone", "i=ppip.", &[StartChild]).calls_back(),

    // Before glibc 2.33, its headers turn `stat` and its relatives into these.
    narrow("__xstat", "i=ipp", &[Path(1), Fixed(Write, 2, Stat)]),
    narrow("__lxstat", "i=ipp", &[Path(1), Fixed(Write, 2, Stat)]),
    narrow("__fxstat", "i=iip", &[Fixed(Write, 2, Stat)]),

    // Maps, sets and lists walk and relink their nodes in the compiled part of libstdc++.
    narrow("_ZSt18_Rb_tree_incrementPSt18_Rb_tree_node_base", "p=p", &[Links(Read, 0, TREE_NODE)]),
    narrow("_ZSt18_Rb_tree_incrementPKSt18_Rb_tree_node_base", "p=p", &[Links(Read, 0, TREE_NODE)]),
    narrow("_ZSt18_Rb_tree_decrementPSt18_Rb_tree_node_base", "p=p", &[Links(Read, 0, TREE_NODE)]),
    narrow("_ZSt18_Rb_tree_decrementPKSt18_Rb_tree_node_base", "p=p", &[Links(Read, 0, TREE_NODE)]),
    narrow("_ZSt28_Rb_tree_rebalance_for_erasePSt18_Rb_tree_node_baseRS_", "p=pp", &[Links(Read, 0, TREE_NODE)]),
    narrow("_ZNSt8__detail15_List_node_base7_M_hookEPS0_", "v=pp", &[Links(Write, 1, LIST_NODE)]),
    narrow("_ZNSt8__detail15_List_node_base9_M_unhookEv", "v=p", &[Links(Read, 0, LIST_NODE)]),
    narrow("_ZNSt8__detail15_List_node_base10_M_reverseEv", "v=p", &[Links(Write, 0, LIST_NODE)]),
    narrow("_ZNSt8__detail15_List_node_base4swapERS0_S1_", "v=pp", &[Links(Write, 0, LIST_NODE), Links(Write, 1, LIST_NODE)]),
    narrow("_ZNSt8__detail15_List_node_base11_M_transferEPS0_S1_", "v=ppp", &[Links(Write, 0, LIST_NODE), Links(Write, 1, LIST_NODE), Links(Write, 2, LIST_NODE)]),

    // New rows go here.
];
