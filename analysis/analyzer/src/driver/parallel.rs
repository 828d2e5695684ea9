//! Works through a list on several threads, and collects on the calling one.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use anyhow::Result;

/// Items start in their order, which a work-stealing pool would not keep. `jobs` is 0 for one per
/// core. Once `collect` fails, the threads stop after the items in hand.
pub fn for_each<T: Sync, R: Send>(
    items: &[T],
    jobs: usize,
    work: impl Fn(&T) -> R + Sync,
    mut collect: impl FnMut(&T, R) -> Result<()>,
) -> Result<()> {
    let jobs = NonZero::new(jobs).or_else(|| thread::available_parallelism().ok());
    let jobs = jobs.map_or(1, NonZero::get).min(items.len());
    let next = AtomicUsize::new(0);
    thread::scope(|scope| {
        // Bounded, so that results cannot pile up in memory.
        let (sender, results) = mpsc::sync_channel(jobs);
        for _ in 0..jobs {
            let (sender, next, work) = (sender.clone(), &next, &work);
            scope.spawn(move || {
                while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
                    if sender.send((item, work(item))).is_err() {
                        break;
                    }
                }
            });
        }
        drop(sender);
        results.into_iter().try_for_each(|(item, result)| collect(item, result))
    })
}
