//! Decodes LLVM's bitstream container into a tree of blocks and records.
//!
//! The container is specified at <https://llvm.org/docs/BitCodeFormat.html>. The `llvm-bitcode`
//! crate cannot stand in: it rejects fields of width zero, which clang writes for a unit whose
//! variables are all pointers.

use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashMap;

const MAGIC: &[u8] = b"BC\xC0\xDE";

/// Apple's targets wrap the stream in a header, which gives its offset and size.
const WRAPPER_MAGIC: u64 = 0x0B17_C0DE;

const END_BLOCK: u64 = 0;
const ENTER_SUBBLOCK: u64 = 1;
const DEFINE_ABBREV: u64 = 2;
const UNABBREV_RECORD: u64 = 3;
const FIRST_ABBREV: u64 = 4;

/// The block that defines abbreviations for other blocks, each of which a `SETBID` record names.
const BLOCKINFO: u64 = 0;
const SETBID: u64 = 1;

/// A module nests blocks three deep, so more than this is corrupt.
const MAX_NESTING: usize = 8;

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

#[derive(Default)]
pub struct Block<'a> {
    id: u64,
    pub records: Vec<Record<'a>>,
    children: Vec<Block<'a>>,
}

pub struct Record<'a> {
    pub code: u64,
    pub fields: Vec<u64>,
    pub blob: &'a [u8],
}

impl<'a> Block<'a> {
    pub fn children(&self, id: u64) -> impl Iterator<Item = &Block<'a>> {
        self.children.iter().filter(move |child| child.id == id)
    }

    /// The records of all the child blocks that have this `id`.
    pub fn records_in(&self, id: u64) -> impl Iterator<Item = &Record<'a>> {
        self.children(id).flat_map(|child| &child.records)
    }
}

impl Record<'_> {
    pub fn field(&self, index: usize) -> Result<u64> {
        let field = self.fields.get(index).copied();
        field.with_context(|| format!("a record with code {} is too short", self.code))
    }

    /// The text that the fields from `start` on spell, at one byte each.
    pub fn text(&self, start: usize) -> String {
        let bytes = Vec::from_iter(self.fields.iter().skip(start).map(|&field| field as u8));
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

/// Returns a block whose children are the file's top-level blocks.
pub fn parse(file: &[u8]) -> Result<Block<'_>> {
    let stream = without_wrapper(file)?.strip_prefix(MAGIC).context("it is not bitcode")?;
    let mut parser = Parser { bits: Bits::new(stream), shared: FxHashMap::default() };
    let mut root = Block::default();
    while parser.bits.remaining() > 0 {
        ensure!(parser.bits.fixed(2)? == ENTER_SUBBLOCK, "a record is outside every block");
        root.children.push(parser.block(0)?);
    }
    Ok(root)
}

fn without_wrapper(file: &[u8]) -> Result<&[u8]> {
    let mut header = Bits::new(file);
    if header.fixed(32)? != WRAPPER_MAGIC {
        return Ok(file);
    }
    let (_version, offset, size) = (header.fixed(32)?, header.fixed(32)?, header.fixed(32)?);
    file.get(offset as usize..(offset + size) as usize).context("the wrapper is cut short")
}

/// How one operand of an abbreviated record is encoded.
#[derive(Clone, Copy)]
enum Encoding {
    Literal(u64),
    Fixed(u64),
    Vbr(u64),
    Char6,
    /// The next encoding in the abbreviation is that of the elements.
    Array,
    Blob,
}

type Abbreviation = Rc<[Encoding]>;

struct Parser<'a> {
    bits: Bits<'a>,
    /// The abbreviations that every block with a given id starts with.
    shared: FxHashMap<u64, Vec<Abbreviation>>,
}

impl<'a> Parser<'a> {
    fn block(&mut self, nesting: usize) -> Result<Block<'a>> {
        ensure!(nesting < MAX_NESTING, "blocks are nested too deeply");
        let (id, width) = (self.bits.vbr(8)?, self.bits.vbr(4)?);
        self.bits.align();
        let _length = self.bits.fixed(32)?;

        let mut block = Block { id, ..Block::default() };
        let mut abbreviations = self.shared.get(&id).cloned().unwrap_or_default();
        loop {
            match self.bits.fixed(width)? {
                END_BLOCK => break,
                ENTER_SUBBLOCK => block.children.push(self.block(nesting + 1)?),
                DEFINE_ABBREV if id == BLOCKINFO => {
                    let choice = block.records.iter().rfind(|record| record.code == SETBID);
                    let user = choice.context("an abbreviation is for no block")?.field(0)?;
                    let abbreviation = self.abbreviation()?;
                    self.shared.entry(user).or_default().push(abbreviation);
                }
                DEFINE_ABBREV => abbreviations.push(self.abbreviation()?),
                UNABBREV_RECORD => {
                    let (code, mut fields) = (self.bits.vbr(6)?, Vec::new());
                    self.array(Encoding::Vbr(6), &mut fields)?;
                    block.records.push(Record { code, fields, blob: &[] });
                }
                number => {
                    let abbreviation = abbreviations.get((number - FIRST_ABBREV) as usize);
                    block.records.push(self.record(abbreviation.context("no such abbreviation")?)?);
                }
            }
        }
        self.bits.align();
        Ok(block)
    }

    fn abbreviation(&mut self) -> Result<Abbreviation> {
        (0..self.bits.vbr(5)?).map(|_| self.encoding()).collect::<Result<Vec<_>>>().map(Rc::from)
    }

    fn encoding(&mut self) -> Result<Encoding> {
        if self.bits.fixed(1)? == 1 {
            return Ok(Encoding::Literal(self.bits.vbr(8)?));
        }
        Ok(match self.bits.fixed(3)? {
            1 => Encoding::Fixed(self.bits.vbr(5)?),
            2 => Encoding::Vbr(self.bits.vbr(5)?),
            3 => Encoding::Array,
            4 => Encoding::Char6,
            5 => Encoding::Blob,
            other => bail!("encoding {other} is unknown"),
        })
    }

    fn record(&mut self, abbreviation: &[Encoding]) -> Result<Record<'a>> {
        let mut encodings = abbreviation.iter().copied();
        let code = self.scalar(encodings.next().context("an abbreviation is empty")?)?;
        let mut record = Record { code, fields: Vec::with_capacity(encodings.len()), blob: &[] };
        while let Some(encoding) = encodings.next() {
            match encoding {
                Encoding::Array => {
                    let element = encodings.next().context("an array has no element type")?;
                    self.array(element, &mut record.fields)?;
                }
                Encoding::Blob => record.blob = self.bits.blob()?,
                scalar => record.fields.push(self.scalar(scalar)?),
            }
        }
        Ok(record)
    }

    fn array(&mut self, element: Encoding, fields: &mut Vec<u64>) -> Result<()> {
        let length = self.bits.vbr(6)?;
        ensure!(length <= self.bits.remaining(), "an array is longer than the file");
        for _ in 0..length {
            fields.push(self.scalar(element)?);
        }
        Ok(())
    }

    fn scalar(&mut self, encoding: Encoding) -> Result<u64> {
        match encoding {
            Encoding::Literal(value) => Ok(value),
            Encoding::Fixed(width) => self.bits.fixed(width),
            Encoding::Vbr(width) => self.bits.vbr(width),
            Encoding::Char6 => Ok(CHAR6[self.bits.fixed(6)? as usize].into()),
            Encoding::Array | Encoding::Blob => bail!("a list stands where a number must"),
        }
    }
}

/// Reads numbers from a sequence of bits, with the least significant bit first.
pub struct Bits<'a> {
    bytes: &'a [u8],
    position: u64,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Bits<'a> {
        Bits { bytes, position: 0 }
    }

    /// Reads a number in chunks of `width` bits, each with a top bit that says whether more follow.
    pub fn vbr(&mut self, width: u64) -> Result<u64> {
        let Some(payload_bits) = width.checked_sub(1) else { return Ok(0) };
        let (mut value, mut shift) = (0, 0);
        loop {
            let chunk = self.fixed(width)?;
            ensure!(shift < 64, "a number has more than 64 bits");
            value |= (chunk & !(1 << payload_bits)) << shift;
            if chunk >> payload_bits == 0 {
                return Ok(value);
            }
            shift += payload_bits;
        }
    }

    fn fixed(&mut self, width: u64) -> Result<u64> {
        ensure!(width <= 32 && width <= self.remaining(), "a field is too wide, or cut short");
        let rest = self.bytes.get((self.position / 8) as usize..).unwrap_or_default();
        let window = match rest.first_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None => rest.iter().rev().fold(0, |window, &byte| window << 8 | u64::from(byte)),
        };
        let value = window >> (self.position % 8) & ((1 << width) - 1);
        self.position += width;
        Ok(value)
    }

    fn blob(&mut self) -> Result<&'a [u8]> {
        let length = self.vbr(6)?;
        self.align();
        let rest = self.bytes.get((self.position / 8) as usize..).unwrap_or_default();
        let blob = rest.get(..length as usize).context("a blob is cut short")?;
        self.position += length * 8;
        self.align();
        Ok(blob)
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }

    fn remaining(&self) -> u64 {
        (self.bytes.len() as u64 * 8).saturating_sub(self.position)
    }
}
