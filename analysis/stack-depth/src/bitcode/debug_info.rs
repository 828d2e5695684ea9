//! Finds places in the source from a module's debug metadata.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use coretrace_analyzer::input::path;
use coretrace_findings::Location;

use super::bitstream::{Bits, Block, Record};
use super::codes::{block, metadata};

/// The kind of attachment that is written `!dbg`.
const DBG: u64 = 0;

/// The table of metadata. Records refer to a node by its index plus one, with zero for none.
#[derive(Default)]
pub struct DebugInfo<'a> {
    pub nodes: Vec<Node<'a>>,
}

pub enum Node<'a> {
    String(&'a [u8]),
    File(PathBuf),
    Subprogram { file: u64, line: u64 },
    LexicalBlock { file: u64 },
    Other,
}

impl<'a> DebugInfo<'a> {
    /// Appends the nodes of `parent`, which is a module or a function.
    pub fn add(&mut self, parent: &Block<'a>) -> Result<()> {
        for record in parent.records_in(block::METADATA) {
            let node = match record.code {
                metadata::STRINGS => {
                    self.add_strings(record)?;
                    continue;
                }
                metadata::NAME
                | metadata::KIND
                | metadata::NAMED_NODE
                | metadata::GLOBAL_DECL_ATTACHMENT
                | metadata::INDEX_OFFSET
                | metadata::INDEX => continue,
                // [is distinct, name, directory]
                metadata::FILE => Node::File(path::resolve(
                    self.path(record.field(2)?),
                    self.path(record.field(1)?),
                )),
                // [flags, scope, name, linkage name, file, line]
                metadata::SUBPROGRAM => {
                    Node::Subprogram { file: record.field(4)?, line: record.field(5)? }
                }
                // [is distinct, scope, file]
                metadata::LEXICAL_BLOCK | metadata::LEXICAL_BLOCK_FILE => {
                    Node::LexicalBlock { file: record.field(2)? }
                }
                _ => Node::Other,
            };
            self.nodes.push(node);
        }
        Ok(())
    }

    /// Returns `None` for line 0, which marks code that the compiler made up.
    pub fn location(&self, scope: u64, line: u64, column: u64) -> Option<Location> {
        let (Node::Subprogram { file, .. } | Node::LexicalBlock { file }) = self.node(scope)?
        else {
            return None;
        };
        let Node::File(file) = self.node(*file)? else { return None };
        let line = line.try_into().ok().filter(|&line| line > 0)?;
        Some(Location { file: file.clone(), line, column: column.try_into().ok()? })
    }

    pub fn location_of_function(&self, function: &Block) -> Option<Location> {
        // The function's own record is pairs of kind and index. An instruction's has a field more.
        let mut attachments = function.records_in(block::METADATA_ATTACHMENT);
        let own = attachments.find(|record| record.fields.len() % 2 == 0)?;
        let scope = own.fields.chunks(2).find(|pair| pair[0] == DBG)?[1].checked_add(1)?;
        let Node::Subprogram { line, .. } = self.node(scope)? else { return None };
        self.location(scope, *line, 0)
    }

    /// The record is [count, offset]. Its blob has the lengths, and from that offset the bytes.
    fn add_strings(&mut self, record: &Record<'a>) -> Result<()> {
        let parts = record.blob.split_at_checked(record.field(1)? as usize);
        let (lengths, mut bytes) = parts.context("the metadata's strings are missing")?;
        let mut lengths = Bits::new(lengths);
        for _ in 0..record.field(0)? {
            let string = bytes.split_off(..lengths.vbr(6)? as usize);
            self.nodes.push(Node::String(string.context("a string is cut short")?));
        }
        Ok(())
    }

    fn node(&self, reference: u64) -> Option<&Node<'a>> {
        self.nodes.get(reference.checked_sub(1)? as usize)
    }

    fn path(&self, reference: u64) -> &'a Path {
        match self.node(reference) {
            Some(&Node::String(bytes)) => Path::new(OsStr::from_bytes(bytes)),
            _ => Path::new(""),
        }
    }
}
