//! Mathematics, random numbers, sorting and searching.

use crate::libc_calls::words::*;

const INTEGER: &[Rule] = &[Number(Some(2)), Fixed(Write, 1, Pointer)];

#[rustfmt::skip]
pub const ROWS: &[Function] = &[
    narrow("frexp", "d=dp", &[Object(Write, 1, Int)]),
    narrow("frexpf", "d=dp", &[Object(Write, 1, Int)]),
    narrow("frexpl", "d=dp", &[Object(Write, 1, Int)]),
    narrow("lgamma_r", "d=dp", &[Object(Write, 1, Int)]),
    narrow("lgammaf_r", "d=dp", &[Object(Write, 1, Int)]),
    narrow("lgammal_r", "d=dp", &[Object(Write, 1, Int)]),
    narrow("modf", "d=dp", &[Object(Write, 1, Double)]),
    narrow("modff", "d=dp", &[Object(Write, 1, Float)]),
    narrow("modfl", "d=dp", &[Object(Write, 1, LongDouble)]),
    narrow("remquo", "d=ddp", &[Object(Write, 2, Int)]),
    narrow("remquof", "d=ddp", &[Object(Write, 2, Int)]),
    narrow("remquol", "d=ddp", &[Object(Write, 2, Int)]),
    narrow("sincos", "v=dpp", &[Object(Write, 1, Double), Object(Write, 2, Double)]),
    narrow("sincosf", "v=dpp", &[Object(Write, 1, Float), Object(Write, 2, Float)]),
    narrow("sincosl", "v=dpp", &[Object(Write, 1, LongDouble), Object(Write, 2, LongDouble)]),

    narrow("strtoimax", "l=ppi", INTEGER).strict(),
    narrow("strtoumax", "l=ppi", INTEGER).strict(),
    wide("wcstol", "l=ppi", INTEGER),
    wide("wcstoll", "l=ppi", INTEGER),
    wide("wcstoul", "l=ppi", INTEGER),
    wide("wcstoull", "l=ppi", INTEGER),
    wide("wcstoimax", "l=ppi", INTEGER),
    wide("wcstoumax", "l=ppi", INTEGER),
    narrow("strtol_l", "l=ppip", INTEGER),
    narrow("strtoll_l", "l=ppip", INTEGER),
    narrow("strtoul_l", "l=ppip", INTEGER),
    narrow("strtoull_l", "l=ppip", INTEGER),

    narrow("rand_r", "i=p", &[updates(0, Int)]),
    narrow("random_r", "i=pp", &[updates(0, RandomData), fills(1, Int)]),
    narrow("drand48_r", "i=pp", &[updates(0, Drand48Data), fills(1, Double)]),
    narrow("lrand48_r", "i=pp", &[updates(0, Drand48Data), fills(1, Long)]),
    narrow("getentropy", "i=pl", &[span(Write, 0, Byte, Given(1), Zero)]),
    narrow("arc4random_buf", "v=pl", &[workspace(0, 1)]),

    narrow("qsort_r", "v=pllpp", &[Items(Write, 0, 1, Some(2))]).calls_back(),
    // It reads nothing itself, and its callback sees only a few of the elements.
    narrow("bsearch", "p=ppllp", &[Touches(Footprint::Found(3))]).captures(Unproven).calls_back(),
];
