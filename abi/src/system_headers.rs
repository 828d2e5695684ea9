//! Tells the user's source files from system headers. Debug information has only paths to go by.

use std::path::{Path, PathBuf};

use crate::language::is_c_or_cxx_source;
use crate::paths::lexically_normal;
use crate::target::Target;

const USUAL_ROOTS: [&str; 4] =
    ["/usr/include", "/usr/local/include", "/usr/lib/gcc", "/usr/lib/gcc-cross"];

/// Consecutive folders that give away a toolchain's own headers, wherever it is installed.
const TOOLCHAIN_FOLDERS: [[&str; 2]; 3] =
    [["include", "c++"], ["lib", "clang"], ["sysroot", "usr"]];

/// Relative paths, in `file` and in `system_dirs`, start from `compile_dir`.
pub fn is_system_header(file: &Path, compile_dir: &Path, system_dirs: &[PathBuf]) -> bool {
    let file = lexically_normal(&compile_dir.join(file));
    let parts: Vec<_> = file.iter().collect();
    let is_toolchain = |pair: &[_]| TOOLCHAIN_FOLDERS.iter().any(|folders| pair == folders);
    // `-isystem .` must not turn the translation units beside the headers into system code.
    let is_unit = is_c_or_cxx_source(&file);
    let is_below = |dir| file.starts_with(lexically_normal(&compile_dir.join(dir)));
    let is_cross_root = |target: &Target| file.starts_with(Path::new("/usr").join(target.triple));
    USUAL_ROOTS.iter().any(|root| file.starts_with(root))
        || Target::ALL.iter().any(is_cross_root)
        || !is_unit && (parts.windows(2).any(is_toolchain) || system_dirs.iter().any(is_below))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_system(file: &str, dirs: &[&str]) -> bool {
        let dirs: Vec<PathBuf> = dirs.iter().map(PathBuf::from).collect();
        is_system_header(Path::new(file), Path::new("/home/me/app"), &dirs)
    }

    #[test]
    fn toolchain_headers_are_recognised_however_they_are_spelt() {
        assert!(is_system("/usr/aarch64-linux-gnu/include/stdlib.h", &[]));
        assert!(is_system("/usr/bin/../lib/gcc/x86_64-linux-gnu/12/../../../../include/a.h", &[]));
        assert!(is_system("/opt/llvm/include/c++/v1/vector", &[]));
        assert!(is_system("/opt/llvm/lib/clang/22/include/avxintrin.h", &[]));
    }

    #[test]
    fn user_files_are_not() {
        assert!(!is_system("src/grid.c", &[]));
        assert!(!is_system("/usr/src/app/include/grid.h", &[]));
        assert!(!is_system("vendored/a.h", &["vendor"]));
        for unit in ["main.c", "main.cpp", "main.c++", "main.C"] {
            assert!(!is_system(unit, &["."]), "{unit}");
        }
    }

    #[test]
    fn extra_folders_may_be_relative() {
        assert!(is_system("/home/me/vendor/a.h", &["../vendor"]));
        assert!(is_system("./vendor/a.h", &["/home/me/app/vendor"]));
    }
}
