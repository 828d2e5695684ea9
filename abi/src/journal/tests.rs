use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::*;
use crate::kind::{CallWarning, Kind};

fn journal(room: usize) -> Vec<AtomicU64> {
    let zeros = std::iter::repeat(0);
    [MAGIC, VERSION].into_iter().chain(zeros).take(at::RECORDS + room).map(AtomicU64::new).collect()
}

fn bytes(words: &[AtomicU64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.load(Relaxed).to_le_bytes()).collect()
}

fn holding(records: &[Record], room: usize) -> Vec<u8> {
    let words = journal(room);
    records.iter().for_each(|record| Writer::join(&words).unwrap().append(record));
    bytes(&words)
}

fn samples() -> Vec<Record> {
    let frame = Frame {
        function: Some("größe()".into()),
        position: Some(Position {
            file: OsStr::from_bytes(b"/a\n\xff.c").into(),
            line: 3,
            column: 9,
        }),
        module: "/bin/app".into(),
        is_user_code: true,
    };
    vec![
        Record::Ran("/bin/app".into()),
        Record::Found(Event {
            access: Some(Access::Write),
            variable: Some("name".into()),
            at: vec![frame.clone()],
            release: vec![Frame { function: None, position: None, ..frame }],
            ..Event::of(Problem::Error(Kind::HeapUseAfterFree))
        }),
        Record::Found(Event::of(Problem::Warning(CallWarning::NoVptr))),
        Record::Gap("/bin/app".into(), Gap::NoLeakCheck("no /proc".into())),
    ]
}

#[test]
fn records_come_back_once_each() {
    let contents = read(&holding(&[samples(), samples()].concat(), 100));
    assert_eq!(contents, Contents { records: samples(), flaws: Vec::new(), processes: 0 });
}

#[test]
fn racing_writers_lose_nothing() {
    let words = journal(100_000);
    let writer = Writer::join(&words).unwrap();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let record = move |number| Record::Ran(format!("{thread}/{number}").into());
            scope.spawn(move || (0..5000).for_each(|number| writer.append(&record(number))));
        }
    });
    let Contents { records, flaws, .. } = read(&bytes(&words));
    assert_eq!((records.len(), flaws), (20_000, Vec::new()));
}

#[test]
fn no_changed_byte_loses_a_record_in_silence() {
    let mut file = holding(&samples(), 100);
    for position in (0..at::INDEX * WORD).chain(at::RECORDS * WORD..file.len()) {
        for byte in [0, 1, 0xff] {
            let old = std::mem::replace(&mut file[position], byte);
            let Contents { records, flaws, .. } = read(&file);
            assert!(records == samples() || !flaws.is_empty(), "{byte} at {position}");
            file[position] = old;
        }
    }
}

#[test]
fn no_truncation_loses_a_record_in_silence() {
    let file = holding(&samples(), 100);
    for length in (0..100).chain(at::RECORDS * WORD - 10..file.len()) {
        let Contents { records, flaws, .. } = read(&file[..length]);
        assert!(records == samples() || !flaws.is_empty(), "{length} bytes");
    }
}

#[test]
fn records_after_that_of_a_killed_writer_are_kept() {
    let words = journal(100);
    words[at::WORDS_TAKEN].store(7, Relaxed);
    samples().iter().for_each(|record| Writer::join(&words).unwrap().append(record));
    assert_eq!(
        read(&bytes(&words)),
        Contents { records: samples(), flaws: vec![Flaw::Damaged], processes: 0 }
    );
}

#[test]
fn a_full_journal_says_so_and_keeps_what_fitted() {
    let expected =
        Contents { records: samples()[..1].to_vec(), flaws: vec![Flaw::Full], processes: 0 };
    assert_eq!(read(&holding(&samples(), 10)), expected);
}

#[test]
fn an_error_that_was_not_stored_leaves_a_mark() {
    let words = journal(0);
    let meanwhile = Writer::join(&words).unwrap().pending(|| read(&bytes(&words)).flaws);
    assert_eq!((meanwhile, read(&bytes(&words)).flaws), (vec![Flaw::Unfinished], Vec::new()));
}

#[test]
fn a_writer_of_another_version_only_leaves_a_mark() {
    let words = journal(0);
    words[at::VERSION].store(VERSION + 1, Relaxed);
    assert!(Writer::join(&words).is_none());
    words[at::VERSION].store(VERSION, Relaxed);
    assert_eq!(read(&bytes(&words)).flaws, [Flaw::OtherVersion]);
}
