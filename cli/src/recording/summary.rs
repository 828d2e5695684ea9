//! The tables of functions and allocation sites.

use std::cmp::Reverse;
use std::fmt::Write;
use std::io;
use std::time::Duration;

use indicatif::{HumanBytes, HumanCount};
use rustc_hash::FxHashMap;

use super::{EventKind, Name, Order, Recording, TraceEvent, replay};

#[derive(Clone, Copy, Default)]
struct Function {
    is_seen: bool,
    calls: u64,
    total_time: u64,
    self_time: u64,
}

#[derive(Clone, Copy, Default)]
struct Site {
    count: u64,
    bytes: u64,
    peak: u64,
}

pub struct Summary<'a> {
    recording: &'a Recording,
    events: u64,
    duration: u64,
    /// The functions and the sites are both indexed by name.
    functions: Vec<Function>,
    sites: Vec<Site>,
    /// The live allocations, by process and site.
    live: FxHashMap<(u32, Name), u64>,
}

impl<'a> Summary<'a> {
    pub fn new(recording: &'a Recording) -> Self {
        let count = recording.names.len();
        let (functions, sites) = (vec![Function::default(); count], vec![Site::default(); count]);
        Summary { recording, events: 0, duration: 0, functions, sites, live: FxHashMap::default() }
    }

    pub fn add_all(&mut self, after_chunk: &dyn Fn()) -> io::Result<()> {
        replay(
            self.recording,
            Order::Blocks,
            after_chunk,
            #[inline(always)]
            |event| {
                self.add(event);
                Ok(())
            },
        )
    }

    #[inline(always)]
    pub fn add(&mut self, event: &TraceEvent) {
        let add = |sum: &mut u64, more: u64| *sum = sum.saturating_add(more);
        let is_made_up = matches!(
            event.kind,
            EventKind::Enter { is_new: false, .. } | EventKind::Exit { returned: None, .. }
        );
        self.events += u64::from(!is_made_up);
        // An exit always follows an entry.
        if !matches!(event.kind, EventKind::Enter { .. }) {
            self.duration = self.duration.max(event.time);
        }
        match event.kind {
            EventKind::Enter { function, is_new } => {
                self.functions[function].is_seen = true;
                self.functions[function].calls += u64::from(is_new);
            }
            EventKind::Exit { function, total_time, self_time, .. } => {
                add(&mut self.functions[function].total_time, total_time);
                add(&mut self.functions[function].self_time, self_time);
            }
            EventKind::Allocate(block) => {
                let live = self.live.entry((event.thread.process, block.site)).or_default();
                let site = &mut self.sites[block.site];
                add(live, block.size);
                add(&mut site.bytes, block.size);
                (site.count, site.peak) = (site.count + 1, site.peak.max(*live));
            }
            // The allocation may precede a fork, or the oldest event.
            EventKind::Release(block) => {
                let live = self.live.entry((event.thread.process, block.site)).or_default();
                *live = live.saturating_sub(block.size);
            }
        }
    }

    pub fn render(&self, rows: usize) -> String {
        let (threads, time) = (self.recording.threads.len(), |time| Duration::from_nanos(time));
        let plural = if threads == 1 { "" } else { "s" };
        let (events, duration) = (HumanCount(self.events), time(self.duration));
        let mut text =
            format!("{events} events from {threads} thread{plural}, over {duration:.1?}\n");
        if self.recording.is_cut_short {
            text += "The file is cut short, so events are missing; copy it again.\n";
        }
        if self.recording.has_unreadable_parts.get() {
            text += "Some events cannot be read: the file is damaged, or a process stopped as it wrote.\n";
        }
        if self.recording.has_lost_oldest {
            text += "Older events were replaced; a larger --max-size keeps more.\n";
        }
        let functions = self.functions.iter().enumerate().filter(|(_, row)| row.is_seen);
        let functions = functions.map(|(name, row)| {
            let [total, own] = [row.total_time, row.self_time].map(|n| format!("{:.1?}", time(n)));
            (row.self_time, name, [HumanCount(row.calls).to_string(), total, own])
        });
        if !self.table(&mut text, ["calls", "total", "self", "function"], functions, rows)
            && !self.recording.is_cut_short
        {
            text += "No calls were recorded; build with --instrument --ct-trace, and check the filters and CT_DISABLE_TRACE.\n";
        }
        let sites = self.sites.iter().enumerate().filter(|(_, row)| row.count > 0);
        let sites = sites.map(|(name, row)| {
            let [bytes, peak] = [row.bytes, row.peak].map(|n| HumanBytes(n).to_string());
            (row.bytes, name, [HumanCount(row.count).to_string(), bytes, peak])
        });
        self.table(&mut text, ["allocations", "bytes", "peak", "site"], sites, rows);
        text
    }

    /// Writes a table with the heaviest rows first, and says whether it had any.
    fn table(
        &self,
        text: &mut String,
        [first, second, third, last]: [&str; 4],
        rows: impl Iterator<Item = (u64, Name, [String; 3])>,
        most: usize,
    ) -> bool {
        let mut rows: Vec<_> = rows.collect();
        if rows.is_empty() {
            return false;
        }
        rows.sort_by_key(|&(weight, ..)| Reverse(weight));
        let _ = writeln!(text, "\n{first:>13} {second:>11} {third:>11}  {last}");
        for (_, name, [first, second, third]) in rows.iter().take(most) {
            let name = &self.recording.names[*name];
            let _ = writeln!(text, "{first:>13} {second:>11} {third:>11}  {name}");
        }
        if rows.len() > most {
            let _ = writeln!(text, "{:39}and {} more; see --top", "", rows.len() - most);
        }
        true
    }
}
