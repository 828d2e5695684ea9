//! Holds the order of the layers, and keeps the platform inside `sys`.

use std::fs;
use std::path::{Path, PathBuf};

/// From the bottom up.
const LAYERS: [&str; 8] =
    ["sys", "base", "memory", "diagnosis", "tools", "checks", "lifecycle", "entry"];

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if !path.is_dir() {
            files.push(path);
        } else if !path.ends_with("tests") {
            files.extend(files_under(&path));
        }
    }
    assert!(!files.is_empty(), "{folder:?}");
    files
}

/// Fails if the layer's code, apart from its tests and comments, has one of these words.
fn assert_lacks(layer: &str, words: &[String]) {
    for file in files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer)) {
        let text = fs::read_to_string(&file).unwrap();
        let code = text.lines().take_while(|&line| line != "mod tests {");
        for line in code.filter(|line| !line.trim_start().starts_with("//")) {
            assert!(!words.iter().any(|word| line.contains(word)), "{file:?} has: {line}");
        }
    }
}

#[test]
fn no_layer_imports_a_higher_one() {
    for (position, layer) in LAYERS.iter().enumerate() {
        let higher = LAYERS[position + 1..].iter().map(|higher| format!("crate::{higher}"));
        assert_lacks(layer, &Vec::from_iter(higher));
    }
}

#[test]
fn only_sys_names_the_platform() {
    let words = ["libc::", "rustix::", "weak_address!", "asm!", "std::arch"].map(str::to_owned);
    for layer in &LAYERS[1..] {
        assert_lacks(layer, &words);
    }
}
