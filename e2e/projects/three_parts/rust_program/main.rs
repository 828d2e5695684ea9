use std::ffi::{c_char, c_int, CString};

extern "C" {
    fn c_main(count: c_int, arguments: *const *const c_char) -> c_int;
}

fn main() {
    let words: Vec<_> = std::env::args().map(|word| CString::new(word).unwrap()).collect();
    let pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
    assert_eq!(unsafe { c_main(pointers.len() as c_int, pointers.as_ptr()) }, 0);
}
