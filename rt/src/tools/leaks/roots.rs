//! Turns the settings, and what the program has said of its memory, into the plan of a leak scan.

use std::ops::Range;
use std::time::Duration;

use crate::base::backtrace::{self, Suspended};
use crate::base::settings;
use crate::memory::ranges::overlap;
use crate::memory::{real_stack, root_regions};
use crate::sys::{loader, process};
use crate::tools::scan::{Plan, Regions, Resumption, Roots};

/// This is long enough for a loaded machine to schedule every thread.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

/// Where the modules keep their variables. Both lists are empty unless a plan needs them.
#[derive(Default)]
pub struct Variables {
    globals: Vec<Range<usize>>,
    thread_locals: Vec<Range<usize>>,
}

impl Variables {
    /// Call outside a turn, as this may take the loader's lock.
    pub fn find() -> Variables {
        let settings = settings::get();
        if settings.roots_in_globals && settings.roots_in_tls && !root_regions::is_in_use() {
            return Variables::default();
        }
        Variables { globals: loader::data_segments(), thread_locals: loader::own_static_tls() }
    }
}

pub fn plan(variables: Variables, mut caller: Suspended, resumption: Resumption) -> Plan {
    let settings = settings::get();
    let (mut added, mut withdrawn) = (root_regions::registered(), root_regions::withdrawn());
    if !settings.roots_in_regions {
        withdrawn.append(&mut added);
    }
    withdrawn.retain(|region| !variables.globals.iter().any(|globals| overlap(globals, region)));

    let mut left_out = if settings.roots_in_globals { Vec::new() } else { variables.globals };
    if !settings.roots_in_poison {
        left_out.extend(real_stack::dead_parts_above(caller.stack_pointer));
    }
    if resumption == Resumption::AtOnce {
        left_out.extend(frames_of_exit(&mut caller));
    }
    Plan {
        roots: Roots {
            stacks: settings.roots_in_stacks,
            registers: settings.roots_in_registers,
            joined_threads: false,
            thread_locals: settings.roots_in_tls,
            poison: settings.roots_in_poison,
            unaligned: settings.unaligned_roots,
        },
        caller,
        left_out,
        regions: Regions { added, withdrawn, thread_locals: variables.thread_locals },
        follows_interior_pointers: true,
        stop_timeout: STOP_TIMEOUT,
        is_last_chance: true,
        budget: None,
        resumption,
    }
}

/// The frames of `exit`, if one of its handlers asked for the check. They lie where `main`'s did,
/// and their gaps keep its pointers. The registers that they saved go to `caller`.
fn frames_of_exit(caller: &mut Suspended) -> Option<Range<usize>> {
    let beside_exit = |step: isize| {
        let mut chosen = None;
        let state = backtrace::suspended_at(|calls| {
            let exit = calls.iter().position(|call| call.function == process::exit_function())?;
            chosen = exit.checked_add_signed(step).filter(|&at| at < calls.len());
            chosen
        });
        chosen.map(|_| state)
    };
    let (inner, outer) = (beside_exit(-1)?, beside_exit(1)?);
    caller.registers.extend(outer.registers);
    Some(inner.stack_pointer..outer.stack_pointer)
}
