fn main() {
    let mut build = cc::Build::new();
    build.cpp(true).file("../shared.cpp").define("in_shared_library", "in_cxx").compile("cxx");
}
