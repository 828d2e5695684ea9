//! Character sets, locales, patterns, and the newer functions for strings and memory.

use crate::libc_calls::words::*;

const fn converts(limit: Option<u8>) -> Rule {
    Touches(Footprint::Conversion { limit })
}

#[rustfmt::skip]
pub const ROWS: &[Function] = &[
    narrow("memset_explicit", "p=pilS", &[Bytes(Write, 0, 2)]),
    wide("wcslcpy", "l=pplS", &[text(1), Output(Some(2))]).captures(Unproven),
    wide("wcslcat", "l=pplS", &[text(1), Output(Some(2))]).captures(Unproven),
    narrow("strxfrm_l", "l=pplp", &[text(1), Output(Some(2))]),
    wide("wcsxfrm_l", "l=pplp", &[text(1), Output(Some(2))]),
    // The GNU version leaves the buffer alone when it has a constant message to return.
    narrow("strerror_r", "p=ipl", &[text_if(ReturnsIt, 1, Some(2))]),
    narrow("__xpg_strerror_r", "i=ipl", &[text_if(Always, 1, Some(2))]),

    narrow("mbsrtowcs", "l=pplpS", &[updates(3, ShiftState), converts(None)]),
    wide("wcsrtombs", "l=pplpS", &[updates(3, ShiftState), converts(None)]),
    narrow("mbsnrtowcs", "l=ppllpS", &[updates(4, ShiftState), converts(Some(2))]),
    wide("wcsnrtombs", "l=ppllpS", &[updates(4, ShiftState), converts(Some(2))]),
    narrow("wcrtomb", "l=pipS", &[updates(2, ShiftState), span(Write, 0, Byte, Returned, Positive)]),
    narrow("wctomb", "i=piS", &[span(Write, 0, Byte, Returned, Positive)]),
    narrow("iconv", "l=ppppp", &[updates(2, Size), updates(4, Size), Touches(Footprint::Cursor(Read, 1)), Touches(Footprint::Cursor(Write, 3))]),
    narrow("setlocale", "p=ip", &[text(1)]),
    narrow("textdomain", "p=p", &[text(0)]),

    narrow("regcomp", "i=ppi", &[text(1), updates(0, Regex)]),
    narrow("regexec", "i=pplpi", &[reads(0, Regex), Touches(Footprint::Matches)]),
    narrow("regerror", "l=ippl", &[Fill(2, 3, None)]),
    narrow("regfree", "v=p", &[updates(0, Regex)]),
    narrow("wordexp", "i=ppi", &[text(0), fills(1, WordList)]),
    narrow("argp_parse", "i=pipipp", &[span(Read, 2, Pointer, Given(1), Before), fills(4, Int)]).calls_back(),

    narrow("posix_memalign", "i=pll", &[fills(0, Pointer)]).stores(0, Resource::Memory),
    narrow("_obstack_begin", "i=piipp", &[updates(0, Obstack)]),
    narrow("_obstack_begin_1", "i=piippp", &[updates(0, Obstack)]).calls_back(),
    narrow("_obstack_newchunk", "v=pi", &[updates(0, Obstack)]),
];
