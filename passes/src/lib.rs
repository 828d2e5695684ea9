//! The pass plugin. It runs twice on each module: [`prepare`] before the optimizer, to keep what
//! that would erase, and [`instrument`] after it, so that only the accesses that remain are checked.
//! In between, [`follow`] and [`allows_pass`] only look after source lines.
#![deny(unsafe_code)]

mod allocation_calls;
mod autofree;
mod call_trace;
mod checks;
mod constructor;
mod globals;
#[expect(unsafe_code)]
mod ir;
mod libc_calls;
mod lines;
mod loops;
mod members;
mod own_functions;
mod quiet;
mod reach;
mod resolvers;
mod runtime;
mod selection;
mod settings;
mod speculation;
mod stack;
mod stats;
mod variables;
mod virtual_calls;

use std::io::Write;

use coretrace_abi::options::{Switch, UnknownOption};
use coretrace_abi::symbols::ABI_VERSION;
use coretrace_abi::target::Target;

use ir::{Function, Linkage, Module};
use reach::Reaches;
use settings::Settings;
use stack::{Locals, Placement};
use stats::Stats;

/// Link-time optimization and `-emit-llvm` output show us a module a second time.
const INSTRUMENTED: &str = "coretrace.instrumented";

/// So does a command that names the plugin twice, by which time the front end's marks are gone.
const PREPARED: &str = "coretrace.prepared";

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Options(#[from] UnknownOption),
    #[error("cannot check code for '{0}'; build it without CoreTrace, or for x86-64 Linux")]
    Target(String),
    #[error("internal error, please report it with this source file: invalid IR: {0}")]
    InvalidIr(String),
    #[error("internal error, please report it with this source file and the message above")]
    Panicked,
}

fn prepare(module: Module) -> Result<(), Error> {
    if module.note(INSTRUMENTED).is_some() || module.note(PREPARED).is_some() {
        return Ok(());
    }
    let settings = Settings::read(module)?;
    if has_work(&settings) {
        module.add_note(PREPARED, "");
    }
    let eligible = selection::eligible_functions(module, &settings);
    let traceable = selection::traceable_functions(&eligible, &settings);
    selection::mark_checked_functions(module, &eligible, &settings);
    if settings.has(Switch::Optnone) {
        selection::turn_optimization_off(module, &settings);
    }
    if settings.options.follows_allocations() {
        allocation_calls::keep(module);
    }
    if settings.has(Switch::AutoFree) && has_work(&settings) {
        autofree::insert(module, &traceable, &settings);
    }
    if settings.has(Switch::Bounds) {
        speculation::forbid(module);
        if settings.has(Switch::FieldBounds) {
            let library = libc_calls::Library::of(module);
            selection::checked_functions(module).for_each(|f| members::check(f, &library));
        }
    }
    if settings.has(Switch::Trace) {
        let is_traced =
            |f: &Function| traceable.contains(f) && settings.is_user_code(f.file().as_deref());
        module.defined_functions().filter(is_traced).for_each(call_trace::insert);
    }
    if virtual_calls::is_wanted(&settings) {
        virtual_calls::mark(module, &eligible, &traceable, &settings);
    }
    Ok(())
}

fn follow(function: Function) {
    if selection::is_checked(function) {
        lines::keep(function);
    }
}

fn allows_pass(name: &[u8]) -> bool {
    !lines::would_be_lost_in(name)
}

fn instrument(module: Module) -> Result<(), Error> {
    if module.note(INSTRUMENTED).is_some() {
        return Ok(());
    }
    let settings = Settings::read(module)?;
    let checked = selection::take_checked_functions(module);
    lines::finish(&checked);
    if !has_work(&settings) {
        return Ok(());
    }
    let target = module.target();
    // Tracing calls alone assumes nothing of the machine.
    if needs_our_target(&settings) && Target::for_triple(&target).is_none() {
        return Err(Error::Target(target));
    }
    if settings.has(Switch::Bounds) {
        virtual_calls::take_over_bounds_checks(module, &checked);
        check_memory(module, &checked, &settings);
    } else if settings.has(Switch::AllocTrace) {
        let library = libc_calls::Library::of(module);
        module.defined_functions().for_each(|f| libc_calls::insert_mapping_hooks(f, &library));
    }
    if settings.options.follows_allocations() {
        allocation_calls::mark_users(module, &settings);
    }
    if virtual_calls::is_wanted(&settings) {
        virtual_calls::lower(module, &settings);
    }
    checked.iter().for_each(|&function| runtime::admit_calls(function));
    module.defined_functions().for_each(runtime::require_unwind_table);
    own_functions::mark_definitions(module, |function| {
        settings.has(Switch::AutoFree)
            || settings.has(Switch::Bounds) && checked.contains(&function)
    });
    constructor::add(module, &settings);
    module.add_note(INSTRUMENTED, ABI_VERSION);
    module.verify().map_err(Error::InvalidIr)
}

fn has_work(settings: &Settings) -> bool {
    needs_our_target(settings) || settings.has(Switch::Trace)
}

fn needs_our_target(settings: &Settings) -> bool {
    settings.has(Switch::Bounds)
        || settings.options.follows_allocations()
        || virtual_calls::is_wanted(settings)
}

/// Variables move last: until then, their types say how large they are.
fn check_memory(module: Module, checked: &[Function], settings: &Settings) {
    let trusted: Vec<Function> =
        checked.iter().copied().filter(|f| !module.may_replace(**f)).collect();
    let reaches = Reaches::of(module, &trusted);
    let globals = globals::needing_redzones(module, &reaches);
    let sized_globals =
        globals.iter().filter(|g| g.linkage() != Linkage::Replaceable).map(|g| **g).collect();
    let library = libc_calls::Library::of(module);
    quiet::mark(module, &trusted, &library);
    let has_provenance = !settings.has(Switch::NoProvenance);
    let mut stats = Stats::default();
    for &function in checked {
        let locals = if settings.has(Switch::NoStack) {
            Locals::default()
        } else {
            Locals::of(function, &reaches)
        };
        let placement = Placement::of(function, settings);
        let loops = loops::version(function, has_provenance);
        stats.add(checks::insert(
            function,
            &checks::Context {
                library: &library,
                locals: &locals,
                loops: &loops,
                sized_globals: &sized_globals,
                has_provenance,
            },
        ));
        libc_calls::insert_hooks(function, &library);
        stack::move_to_frames(function, &locals, placement);
    }
    globals::add_redzones(module, globals);
    if settings.has(Switch::Stats) {
        // One write, so that the lines of a parallel build stay whole.
        let line = format!("coretrace: {}: {stats}\n", module.source_name());
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}
