//! The model files of the analyzer's rules, and the header that describes OpenMP.
//!
//! A model is its preamble from `analysis/models`, and then the lines that follow from the table of
//! C library functions in `abi`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use coretrace_abi::layout::{FALLBACK_INCLUDE_DIR, MODEL_DIR, MODELS};
use coretrace_abi::libc_calls::{self, BufferWrite, Capture, Function, Ownership};

use crate::{File, Tree};

/// Makes one model's line for a function under one of its names, if that model has anything to say.
type LineOf = fn(&Function, name: &str) -> Option<String>;

pub fn files(tree: &Tree) -> Result<Vec<File>> {
    let [resources, buffers, escapes] = MODELS;
    Ok(vec![
        model(tree, resources, resource_line)?,
        model(tree, buffers, buffer_line)?,
        model(tree, escapes, escape_line)?,
        tree.source("analysis/analyzer/include/omp.h", format!("{FALLBACK_INCLUDE_DIR}/omp.h")),
    ])
}

fn model(tree: &Tree, name: &str, line_of: LineOf) -> Result<File> {
    let preamble = tree.root.join("analysis/models").join(name).with_file_name("preamble.txt");
    let mut text = fs::read_to_string(&preamble)
        .with_context(|| format!("cannot read {}", preamble.display()))?;
    text += "\n# The C library and POSIX\n";
    for function in libc_calls::all().filter(|function| function.is_modelled) {
        for line in function.source_names().filter_map(|name| line_of(function, &name)) {
            text += &line;
            text += "\n";
        }
    }
    tree.generated(Path::new(MODEL_DIR).join(name), text)
}

fn resource_line(function: &Function, name: &str) -> Option<String> {
    Some(match function.ownership? {
        Ownership::Returns(kind) => format!("acquire_ret {name} {}", kind.label()),
        Ownership::Stores(at, kind) => format!("acquire_out {name} {at} {}", kind.label()),
        Ownership::Releases(at, kind) => format!("release_arg {name} {at} {}", kind.label()),
    })
}

fn buffer_line(function: &Function, name: &str) -> Option<String> {
    Some(match function.write? {
        BufferWrite::Bounded { buffer, size } => format!("bounded_write {name} {buffer} {size}"),
        BufferWrite::Unbounded { buffer } => format!("unbounded_write {name} {buffer}"),
    })
}

/// The analyzer assumes by itself that a returned pointer may be one of the arguments.
fn escape_line(function: &Function, name: &str) -> Option<String> {
    match function.capture {
        Capture::Unknown | Capture::Receiver => None,
        Capture::Unproven
        | Capture::Nothing
        | Capture::InResult
        | Capture::InEndPointer
        | Capture::AsText => Some(format!("noescape_arg {name} *")),
    }
}
