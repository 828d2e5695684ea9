//! Scans for lost blocks, and leaves out those that the user need not hear of.

use std::collections::BTreeMap;

use super::roots::{self, Variables};
use super::tally::Tally;
use crate::base::backtrace::Suspended;
use crate::base::depot::BacktraceId;
use crate::base::lock::Lock;
use crate::base::modules;
use crate::base::settings::{self, Layout, Listing};
use crate::diagnosis::suppressions::{self, Suppression};
use crate::diagnosis::symbols::with_symbolizer;
use crate::memory::heap::{self, Block, LeakPolicy, Marks, Reachability};
use crate::sys::{loader, thread_list};
use crate::tools::scan::{self, Failure, Plan, Query, Resumption, Turn};

/// The suppression, if any, of each allocation backtrace that has been looked at.
struct Verdicts(BTreeMap<BacktraceId, Option<&'static Suppression>>);

/// A fuzzer checks again and again. This is taken only in a scan's turn, and so never at a fork.
static VERDICTS: Lock<Verdicts> = Lock::new(Verdicts::NONE);

impl Verdicts {
    const NONE: Verdicts = Verdicts(BTreeMap::new());

    fn known(&self, block: &Block) -> Option<&'static Suppression> {
        self.0.get(&block.request.backtrace).copied().flatten()
    }

    /// Whether the block is suppressed. This reads files, so the threads must be running.
    fn decide(&mut self, block: &Block) -> bool {
        let backtrace = block.request.backtrace;
        let allocator = block.request.family.allocator(backtrace);
        let find = || {
            let find = || with_symbolizer(|it| suppressions::for_leak(allocator, backtrace, it))?;
            suppressions::exist_for_leaks().then(find)?
        };
        self.0.entry(backtrace).or_insert_with(find).is_some()
    }

    /// Whether any of the blocks is suppressed.
    fn decide_all(&mut self, blocks: impl Iterator<Item = Block>) -> bool {
        let mut blocks = blocks.peekable();
        blocks.peek().is_some()
            && suppressions::exist_for_leaks()
            && blocks.filter(|block| self.decide(block)).count() > 0
    }
}

/// Whether a block is no leak of this process's, even if nothing points to it.
fn is_exempt(block: &Block) -> bool {
    // LeakSanitizer holds a child to account for what it inherited. We cannot where the parent had
    // other threads, since their registers are gone.
    let answers_for_parent =
        || settings::get().layout != Layout::Original && !scan::lacks_threads();
    block.request.leak_policy == LeakPolicy::Ignore
        || scan::is_inherited(block) && !answers_for_parent()
}

pub fn has_nothing_to_lose() -> bool {
    heap::live_blocks().all(|block| is_exempt(&block))
}

pub fn find(listing: Listing, caller: Suspended, resumption: Resumption) -> Result<Tally, Failure> {
    let variables = Variables::find();
    scan::in_turn(|turn| {
        if has_nothing_to_lose() {
            return Ok(Tally::default());
        }
        turn.ensure_unconfined()?;
        let plan = roots::plan(variables, caller, resumption);
        let mut verdicts = VERDICTS.with(|kept| std::mem::replace(kept, Verdicts::NONE));
        let marks = mark(turn, &plan, &mut verdicts);
        let tally = marks.map(|marks| count(&marks, listing, &mut verdicts));
        VERDICTS.with(|kept| *kept = verdicts);
        tally
    })
}

/// A suppressed block hides those that it leads to. Symbols are slow to read, so only the
/// backtraces of lost blocks are looked at, and the scan is made again if one is suppressed.
fn mark(turn: &Turn, plan: &Plan, verdicts: &mut Verdicts) -> Result<Marks, Failure> {
    // Threads that are held back until the process ends cannot be stopped a second time.
    let can_repeat = plan.resumption == Resumption::AtOnce || thread_list::count() == Some(1);
    if !can_repeat {
        verdicts.decide_all(heap::live_blocks());
    }
    // The loader keeps some of its blocks only by pointers that it has scrambled or moved.
    let settings = settings::get();
    let spares_loader = settings.lists_unchecked_leaks && settings.roots_in_loader_blocks;
    let loader = spares_loader.then(loader::own_range).flatten().unwrap_or_default();
    let is_loaders = |block: &Block| {
        block.request.backtrace.frames().first().is_some_and(|caller| loader.contains(caller))
    };
    loop {
        let mut is_ignored = |block: &Block| {
            is_exempt(block) || is_loaders(block) || verdicts.known(block).is_some()
        };
        let marks = turn.scan(plan.clone(), Query::Leaks(&mut is_ignored))?.marks;
        let lost = || marks.blocks(|it| it < Reachability::Reachable).map(|(block, _)| block);
        if !can_repeat || !verdicts.decide_all(lost()) {
            return Ok(marks);
        }
    }
}

fn count(marks: &Marks, listing: Listing, verdicts: &mut Verdicts) -> Tally {
    let settings = settings::get();
    let mut answers = BTreeMap::new();
    let mut is_for_checked_code = |backtrace: BacktraceId| {
        // With `CT_STACK_DEPTH=0` there is no telling.
        let frames = backtrace.frames();
        let decide = || frames.is_empty() || frames.iter().any(|&at| modules::is_checked(at));
        *answers.entry(backtrace).or_insert_with(decide)
    };
    let is_listed = |(block, reachability): &(Block, Reachability)| {
        let is_ours = block.request.by_user
            || *reachability != Reachability::Reachable
                && (settings.lists_unchecked_leaks || is_for_checked_code(block.request.backtrace));
        is_ours && !is_exempt(block) && !verdicts.decide(block)
    };
    let is_wanted = |reachability| {
        reachability < Reachability::Reachable
            || reachability == Reachability::Reachable && listing == Listing::All
    };
    let listed = marks.blocks(is_wanted).filter(is_listed);
    let mut tally = Tally::of(listed, settings.lists_leaked_objects);
    for (block, _) in marks.blocks(|reachability| reachability == Reachability::Ignored) {
        let template = verdicts.known(&block).and_then(|it| it.template.as_deref());
        if let Some(template) = template.filter(|_| !is_exempt(&block)) {
            tally.add_suppressed(template, block.request.size);
        }
    }
    tally
}
