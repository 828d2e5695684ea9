fn main() {
    cc::Build::new().file("../program.c").define("main", "c_main").compile("program");
    cc::Build::new().file("../static.c").compile("static");

    let out_dir = std::path::PathBuf::from(std::env::var_os("OUT_DIR").unwrap());
    let products = out_dir.ancestors().nth(3).unwrap();
    println!("cargo:rustc-link-search={}", products.display());
    println!("cargo:rustc-link-lib=dylib=shared");
    println!("cargo:rustc-link-arg=-Wl,-rpath,$ORIGIN");
}
