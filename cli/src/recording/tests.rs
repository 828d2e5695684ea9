//! Generated recordings, whole and damaged, through the reader and every export.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use coretrace_abi::recording::{
    self as layout, CHUNK_BYTES, CHUNK_WORDS, Kind, chunk, file, names,
};
use coretrace_abi::tracing::Outcome;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::Value;

use super::flame::{Flame, Weight};
use super::summary::Summary;
use super::timeline::Timeline;
use super::*;

/// The number that the recording gives to the first name.
const FIRST_NAME: u32 = names::UNKNOWN + 1;
const FIRST_THREAD_CHUNK: usize = 2;

/// A kind, a position among the names, a delay, and a size or a result.
type Step = (Kind, u32, u64, u64);
type Chunks = Vec<Vec<u64>>;

fn threads() -> impl Strategy<Value = Vec<Vec<Step>>> {
    let kind = select(&[Kind::Enter, Kind::Enter, Kind::Exit, Kind::Allocate, Kind::Release][..]);
    vec(vec((kind, 0..3_u32, 0..1000_u64, 1..1000_u64), 1..12), 1..3)
}

fn name_texts() -> impl Strategy<Value = [String; 3]> {
    ["f", "g", "h"]
        .map(|own| "[ #;<&\"\\\\é]{0,2}( 1)?".prop_map(move |odd| format!("{odd}{own}{odd}")))
}

/// The words in use of each chunk. Each thread takes one.
fn written(texts: &[String], threads: &[Vec<Step>]) -> Chunks {
    let count = FIRST_THREAD_CHUNK + threads.len();
    let mut header = vec![0; file::WORDS];
    (header[file::MAGIC], header[file::VERSION]) = (layout::MAGIC, layout::VERSION);
    (header[file::FINAL_LENGTH], header[file::TICKS_PER_SECOND]) =
        ((count * CHUNK_BYTES) as u64, 1_000_000_000);

    let mut named = vec![names::MARK, 0];
    for (number, text) in (u64::from(FIRST_NAME)..).zip(texts) {
        named.push(number << 32 | text.len() as u64);
        let padded = [text.as_bytes(), &[0; 7]].concat();
        named.extend(padded.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)));
    }

    let events = threads.iter().zip(1..).map(|(steps, id)| {
        let mut words = vec![0; chunk::FIRST_EVENT];
        for &(kind, name, delay, value) in steps {
            let subject =
                if kind == Kind::Exit { Outcome::Integer as u32 } else { FIRST_NAME + name };
            words.push(layout::Event { kind, subject, delay }.encode());
            words.extend((kind != Kind::Enter).then_some(value));
        }
        (words[chunk::SEQUENCE], words[chunk::THREAD]) = (id, id);
        words[chunk::PROGRESS] = layout::progress(id, words.len());
        words
    });
    [header, named].into_iter().chain(events).collect()
}

struct Exported {
    names: Vec<String>,
    events: Vec<TraceEvent>,
    summary: String,
}

/// Checks what must hold of any file that is accepted.
fn export(chunks: &Chunks, missing_bytes: usize, weight: Weight) -> Result<Exported> {
    let mut file = tempfile::tempfile()?;
    for words in chunks {
        let mut bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
        bytes.resize(8 * CHUNK_WORDS, 0);
        file.write_all(&bytes)?;
    }
    file.set_len((chunks.len() * CHUNK_BYTES).saturating_sub(missing_bytes) as u64)?;
    let recording = Recording::read(file)?;

    let (mut json, mut events) = (Vec::new(), Vec::new());
    let mut timeline = Timeline::start(&mut json, &recording)?;
    let (mut summary, mut flame) = (Summary::new(&recording), Flame::new(weight));
    let (mut open, mut total) = (BTreeMap::<_, Vec<_>>::new(), 0_u64);
    replay(&recording, Order::All, &|| {}, |&event| {
        let calls = open.entry(event.thread).or_default();
        match event.kind {
            EventKind::Enter { function, .. } => calls.push(function),
            EventKind::Exit { function, self_time, .. } => {
                assert_eq!(calls.pop(), Some(function));
                total |= if weight == Weight::Time { self_time } else { 0 };
            }
            EventKind::Allocate(block) if weight == Weight::Bytes => total |= block.size,
            _ => {}
        }
        events.push(event);
        assert!(events.len() < 1000, "a few words gave a flood of events");
        summary.add(&event);
        flame.add(&event);
        timeline.add(&event)
    })?;
    assert!(open.values().all(Vec::is_empty) && events.is_sorted_by_key(|event| event.time));
    expect_same_when_only_blocks_are_in_order(&recording, &events)?;

    let mut alone = Summary::new(&recording);
    alone.add_all(&|| {})?;
    assert_eq!(alone.render(9), summary.render(9));

    timeline.finish()?;
    let listed =
        serde_json::from_slice::<Value>(&json).unwrap()["traceEvents"].as_array().unwrap().len();
    assert_eq!(listed, events.len() + 2 * recording.threads.len());
    let mut svg = Vec::new();
    assert_eq!(flame.write(&mut svg, &recording).is_ok(), total > 0);
    Ok(Exported { events, summary: summary.render(9), names: recording.names.clone() })
}

fn expect_same_when_only_blocks_are_in_order(
    recording: &Recording,
    all: &[TraceEvent],
) -> Result<()> {
    let mut events = Vec::new();
    replay(recording, Order::Blocks, &|| {}, |&event| {
        events.push(event);
        Ok(())
    })?;
    let is_block =
        |it: &&TraceEvent| matches!(it.kind, EventKind::Allocate(_) | EventKind::Release(_));
    assert!(events.iter().filter(is_block).is_sorted_by_key(|event| event.time));
    let [found, expected] = [events, all.to_vec()].map(|mut events| {
        events.sort_by_key(|event| event.thread);
        format!("{events:?}")
    });
    assert_eq!(found, expected);
    Ok(())
}

fn weight() -> impl Strategy<Value = Weight> {
    select(&[Weight::Time, Weight::Bytes][..])
}

proptest! {
    #[test]
    fn calls_and_blocks_come_back_with_their_names_and_times(texts in name_texts(), threads in threads(), weight in weight()) {
        let Exported { names, events, summary } = export(&written(&texts, &threads), 0, weight).unwrap();
        for (steps, id) in threads.iter().zip(1..) {
            let timed = steps.iter().scan(0, |time, &(kind, name, delay, _)| {
                *time += delay;
                Some((*time, kind, &texts[name as usize]))
            });
            let found = events.iter().filter(|event| event.thread.id == id).filter_map(|event| match event.kind {
                EventKind::Enter { function, .. } => Some((event.time, Kind::Enter, &names[function])),
                EventKind::Allocate(block) => Some((event.time, Kind::Allocate, &names[block.site])),
                EventKind::Release(block) => Some((event.time, Kind::Release, &names[block.site])),
                EventKind::Exit { .. } => None,
            });
            prop_assert!(found.eq(timed.filter(|step| step.1 != Kind::Exit)));
        }
        prop_assert!(!summary.contains("damaged") && !summary.contains("cut short"));
    }

    #[test]
    fn any_changed_words_give_balanced_exports(
        texts in name_texts(), threads in threads(), weight in weight(),
        changes in vec((any::<[Index; 2]>(), prop_oneof![any::<u64>(), Just(u64::MAX), (0..64).prop_map(|bit| 1_u64 << bit)], any::<bool>()), 1..6),
    ) {
        let mut chunks = written(&texts, &threads);
        for ([chunk, word], bits, replaces) in changes {
            let word = word.get_mut(&mut chunk.get_mut(&mut chunks[..])[..]);
            *word = if replaces { bits } else { *word ^ bits };
        }
        let is_ours = chunks[0].starts_with(&[layout::MAGIC, layout::VERSION]);
        prop_assert_eq!(export(&chunks, 0, weight).is_ok(), is_ours);
    }

    #[test]
    fn a_file_that_is_cut_short_says_so(threads in threads(), missing in 1..3 * CHUNK_BYTES) {
        match export(&written(&[], &threads), missing, Weight::Time) {
            Ok(Exported { summary, .. }) => prop_assert!(summary.contains("cut short")),
            Err(error) => prop_assert!(error.to_string().contains("no recording")),
        }
    }
}

#[test]
fn a_chunk_or_an_event_that_cannot_be_read_is_mentioned() {
    for word in [chunk::SEQUENCE, chunk::PROGRESS, chunk::FIRST_EVENT] {
        let mut chunks = written(&[], &[vec![(Kind::Enter, 0, 1, 0)]]);
        chunks[FIRST_THREAD_CHUNK][word] ^= 0x10007;
        assert!(export(&chunks, 0, Weight::Time).unwrap().summary.contains("damaged"));
    }
}

#[test]
fn at_equal_times_the_lower_thread_goes_first() {
    let first = vec![(Kind::Enter, 0, 1, 0), (Kind::Allocate, 0, 1, 1)];
    let second = vec![(Kind::Enter, 0, 1, 0), (Kind::Allocate, 0, 1, 2)];
    let Exported { events, .. } = export(&written(&[], &[first, second]), 0, Weight::Time).unwrap();
    assert!(events.is_sorted_by_key(|event| (event.time, event.thread)), "{events:?}");
}

#[test]
fn words_that_were_never_written_are_no_calls() {
    let mut chunks = written(&[], &[vec![(Kind::Enter, 0, 1, 0)]]);
    chunks[FIRST_THREAD_CHUNK][chunk::PROGRESS] += 512;
    let Exported { events, summary, .. } = export(&chunks, 0, Weight::Time).unwrap();
    assert!(events.len() == 2 && summary.contains("damaged"));
}

#[test]
fn a_call_whose_name_is_blank_or_a_comment_sign_is_still_drawn() {
    let calls = [vec![(Kind::Enter, 0, 0, 0), (Kind::Exit, 0, 1, 0)]];
    for (name, read) in [(" ", "<unknown>"), ("#", "#"), (" #", " #")] {
        let exported = export(&written(&[name.into()], &calls), 0, Weight::Time).unwrap();
        assert_eq!(exported.names.last().unwrap(), read);
    }
}

#[test]
fn sizes_whose_sum_overflows_are_still_drawn() {
    let blocks = vec![(Kind::Allocate, 0, 0, u64::MAX), (Kind::Allocate, 1, 0, 1)];
    let chunks = written(&["f".into(), "g".into()], &[blocks]);
    assert_eq!(export(&chunks, 0, Weight::Bytes).unwrap().events.len(), 2);
}

#[test]
fn calls_that_began_before_the_oldest_event_end_one_by_one() {
    let mut chunks = written(&[], &[vec![(Kind::Exit, 0, 1, 0); 5]]);
    for (depth, returns) in [(3, 3), (u64::MAX, 5)] {
        chunks[FIRST_THREAD_CHUNK][chunk::DEPTH] = depth;
        let events = export(&chunks, 0, Weight::Time).unwrap().events;
        let returned =
            events.iter().filter(|it| matches!(it.kind, EventKind::Exit { returned: Some(_), .. }));
        assert_eq!(returned.count(), returns);
    }
}
