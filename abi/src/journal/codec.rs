//! The bytes of a record, which are those of `postcard`.

use super::record::Record;

pub fn encode(record: &Record) -> Vec<u8> {
    postcard::to_allocvec(record).expect("every list in a record knows its length")
}

/// Returns `None` unless `bytes` are exactly one record.
pub fn decode(bytes: &[u8]) -> Option<Record> {
    let (record, rest) = postcard::take_from_bytes(bytes).ok()?;
    rest.is_empty().then_some(record)
}
