use std::ffi::c_int;

extern "C" {
    fn in_cxx(overflow: c_int);
}

#[no_mangle]
unsafe extern "C" fn in_shared_library(overflow: c_int) {
    in_cxx(overflow);
}
