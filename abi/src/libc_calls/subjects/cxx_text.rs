//! The compiled part of libstdc++'s strings and streams. It reads characters through the C library, so
//! these rows serve only a process that has no wrappers, such as a static link.

use crate::libc_calls::words::*;

const RANGE: Rule = Items(Read, 1, 2, None);
const STRING: Rule = Text(1, None);

const fn string(name: &'static str, signature: &'static str, rules: &'static [Rule]) -> Function {
    narrow(name, signature, rules).fallback()
}

/// A stream's buffer may be of the program's own class.
const fn stream(name: &'static str, signature: &'static str, rules: &'static [Rule]) -> Function {
    string(name, signature, rules).calls_back()
}

#[rustfmt::skip]
pub const ROWS: &[Function] = &[
    string("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE9_M_appendEPKcm", "p=ppl", &[RANGE]),
    string("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6appendEPKcm", "p=ppl", &[RANGE]),
    string("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6assignEPKcm", "p=ppl", &[RANGE]),
    string("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE10_M_replaceEmmPKcm", "p=pllpl", &[Items(Read, 3, 4, None)]),
    string("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6appendEPKc", "p=pp", &[STRING]),
    string("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6assignEPKc", "p=pp", &[STRING]),
    string("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEaSEPKc", "p=pp", &[STRING]),
    string("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEpLEPKc", "p=pp", &[STRING]),
    string("_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7compareEPKc", "i=pp", &[STRING]),

    stream("_ZSt16__ostream_insertIcSt11char_traitsIcEERSt13basic_ostreamIT_T0_ES6_PKS3_l", "p=ppl", &[Insert]).captures(Receiver),
    stream("_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc", "p=pp", &[STRING]).captures(Receiver),
    stream("_ZNSo5writeEPKcl", "p=ppl", &[Insert]).captures(Receiver),

    // A stream buffer of the program's own may pass the characters on to one of the library's.
    stream("_ZNSt15basic_streambufIcSt11char_traitsIcEE6xsputnEPKcl", "l=ppl", &[Drain]),
    stream("_ZNSt13basic_filebufIcSt11char_traitsIcEE6xsputnEPKcl", "l=ppl", &[Drain]),
];
