//! Path arithmetic that never consults the file system.

use std::path::{Component, Path, PathBuf};

/// Removes `.` and `..` by the text alone, because the file may no longer exist or may be on
/// another machine. Unlike the kernel, it takes `link/..` for the folder that holds the link.
pub fn lexically_normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.has_root() || normal.file_name().is_some() => {
                normal.pop();
            }
            _ => normal.push(part),
        }
    }
    normal
}

#[test]
fn only_a_relative_path_keeps_a_leading_parent() {
    for (path, normal) in [("/a/./b/../c", "/a/c"), ("/../a", "/a"), ("./a/../../b", "../b")] {
        assert_eq!(lexically_normal(path.as_ref()), Path::new(normal));
    }
}
