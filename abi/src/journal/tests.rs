use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use coretrace_test_support::mutator;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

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
        offset: 0x1234,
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
    assert_eq!(contents, Contents { records: samples(), ..Contents::default() });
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
        Contents { records: samples(), flaws: vec![Flaw::Damaged], ..Contents::default() }
    );
}

#[test]
fn a_full_journal_says_so_and_keeps_what_fitted() {
    let expected = Contents {
        records: samples()[..1].to_vec(),
        flaws: vec![Flaw::Full],
        ..Contents::default()
    };
    assert_eq!(read(&holding(&samples(), 10)), expected);
}

#[test]
fn an_error_that_was_not_stored_leaves_a_mark() {
    let words = journal(0);
    let meanwhile = Writer::join(&words).unwrap().pending(|| read(&bytes(&words)).flaws);
    assert_eq!((meanwhile, read(&bytes(&words)).flaws), (vec![Flaw::Unfinished], Vec::new()));
}

#[test]
fn every_check_that_stays_due_is_counted_however_many_programs_ran() {
    let words = journal(100_000);
    let of = |program: &str| Writer::join(&words).unwrap().due_checks(program.as_ref());
    ["/killed", "/fine", "/killed"].into_iter().for_each(|program| of(program).add_one());
    of("/fine").remove_one();
    assert_eq!(read(&bytes(&words)).due_checks, [(Some("/killed".into()), 2)]);

    (0..5000).for_each(|number| of(&format!("/{number}")).add_one());
    assert_eq!(read(&bytes(&words)).due_checks.iter().map(|due| due.1).sum::<u64>(), 5002);
}

#[test]
fn a_writer_of_another_version_only_leaves_a_mark() {
    let words = journal(0);
    words[at::VERSION].store(VERSION + 1, Relaxed);
    assert!(Writer::join(&words).is_none());
    words[at::VERSION].store(VERSION, Relaxed);
    assert_eq!(read(&bytes(&words)).flaws, [Flaw::OtherVersion]);
}

#[test]
fn garbage_in_which_every_word_looks_like_a_long_record_is_given_up() {
    let room = 4 << 20;
    let mut file = holding(&samples(), 100);
    let taken = u64::from_le_bytes(file.as_chunks().0[at::WORDS_TAKEN]);
    file.truncate((at::RECORDS + taken as usize) * WORD);
    file.extend(0x100_0001_u64.to_le_bytes().repeat(room));
    file.as_chunks_mut().0[at::WORDS_TAKEN] = (taken + room as u64).to_le_bytes();
    assert_eq!(
        read(&file),
        Contents { records: samples(), flaws: vec![Flaw::Damaged], ..Contents::default() }
    );
}

fn record() -> impl Strategy<Value = Record> {
    let path = || vec(any::<u8>(), 0..12).prop_map(|bytes| OsStr::from_bytes(&bytes).into());
    let position = (path(), any::<[u32; 2]>()).prop_map(|(file, [line, column])| Position {
        file,
        line,
        column,
    });
    let frame = (option::of(".{0,9}"), option::of(position), path(), any::<(u64, bool)>())
        .prop_map(|(function, position, module, (offset, is_user_code))| Frame {
            function,
            position,
            module,
            offset,
            is_user_code,
        })
        .boxed();
    let problem = prop_oneof![
        select(Kind::ALL).prop_map(Problem::Error),
        select(Kind::ALL).prop_map(Problem::Suspected),
        select(CallWarning::ALL).prop_map(Problem::Warning),
        Just(Problem::Reachable),
    ];
    let access = option::of(select(&[Access::Read, Access::Write][..]));
    let stacks = [(); 3].map(|()| vec(frame.clone(), 0..3));
    let event = (problem, access, option::of(".{0,9}"), any::<bool>(), stacks).prop_map(
        |(problem, access, variable, is_fatal, [at, allocation, release])| {
            Record::Found(Event { problem, access, variable, is_fatal, at, allocation, release })
        },
    );
    let gap = prop_oneof![
        Just(Gap::UncheckedHost),
        ".{0,9}".prop_map(|file| Gap::OtherAllocator(file.into())),
        ".{0,9}".prop_map(Gap::NoLeakCheck)
    ];
    prop_oneof![
        path().prop_map(Record::Ran),
        path().prop_map(Record::Started),
        (path(), gap).prop_map(|(program, gap)| Record::Gap(program, gap)),
        event
    ]
}

proptest! {
    #[test]
    fn any_record_comes_back_from_its_bytes(record in record()) {
        prop_assert_eq!(codec::decode(&codec::encode(&record)), Some(record));
    }

    #[test]
    fn damage_invents_no_record_and_loses_none_in_silence(records in vec(record(), 1..5), mutator in mutator()) {
        let words = journal(1000);
        records.iter().for_each(|record| Writer::join(&words).unwrap().append(record));
        let (front, area) = words.split_at(at::RECORDS);
        let taken = words[at::WORDS_TAKEN].load(Relaxed) as usize;
        let mut file = bytes(&front[..at::INDEX]);
        file.resize(at::RECORDS * WORD, 0);
        file.extend(mutator.mutate(bytes(&area[..taken])));
        file.extend([0; 8 * WORD]);

        let Contents { records: found, flaws, .. } = read(&file);
        prop_assert!(found.iter().all(|record| records.contains(record)));
        prop_assert!(!flaws.is_empty() || records.iter().all(|record| found.contains(record)));
    }
}
