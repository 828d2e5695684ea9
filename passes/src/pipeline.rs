//! The order of the steps. The plugin runs twice on each module: [`prepare`] before the optimizer, to
//! keep what that would erase, and [`instrument`] after it, so that only the accesses that remain are
//! checked. In between, [`follow`] and [`allows_pass`] only look after source lines.

use std::io::Write;

use coretrace_abi::options::{Switch, UnknownOption};
use coretrace_abi::symbols::ABI_VERSION;
use coretrace_abi::target::Target;

use crate::analysis::libc_calls::Library;
use crate::analysis::locals::Locals;
use crate::analysis::nofree;
use crate::analysis::poisonable::Poisonable;
use crate::analysis::stack_safety::StackSafety;
use crate::analysis::uninit::locals::may_be_judged;
use crate::analysis::uninit::scalars::Scalars;
use crate::backend::{self, Backend, runtime};
use crate::instrument::constructor::HookCalls;
use crate::instrument::globals::{common, initialization};
use crate::instrument::locals::{self, Placement};
use crate::instrument::member_records::MemberRecords;
use crate::instrument::stats::Stats;
use crate::instrument::{
    allocation_calls, autofree, call_trace, checks, constructor, direct_calls, globals, libc_calls,
    lines, loops, members, overflows, own_functions, selection, speculation, unaligned_calls,
    uninit, virtual_calls,
};
use crate::ir::{Function, Inst, Linkage, Module};
use crate::settings::Settings;

/// Marks a finished module, which link-time optimization or `-emit-llvm` output may show us again.
const INSTRUMENTED: &str = "coretrace.instrumented";

/// Marks a prepared module. A command that names the plugin twice would prepare it again, when the
/// front end's marks are already gone.
const PREPARED: &str = "coretrace.prepared";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Options(#[from] UnknownOption),
    #[error("cannot check code for '{0}'; build it without CoreTrace, or for {all}", all = targets())]
    Target(String),
    #[error("internal error, please report it with this source file: invalid IR: {0}")]
    InvalidIr(String),
    #[error("internal error, please report it with this source file and the message above")]
    Panicked,
}

fn targets() -> String {
    Target::ALL.iter().map(|target| target.name).collect::<Vec<_>>().join(" or ")
}

pub fn prepare(module: Module) -> Result<(), Error> {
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
        initialization::note_initializers(module);
        let library = Library::of(module);
        let mut records = settings.has(Switch::FieldBounds).then(|| MemberRecords::new(module));
        for function in selection::checked_functions(module) {
            if let Some(records) = &mut records {
                members::check(function, &library, records);
            }
            overflows::hide(function, &library);
        }
    }
    if settings.has(Switch::Uninit) {
        let checked = selection::checked_functions(module).filter(|_| settings.has(Switch::Bounds));
        uninit::prepare(module, &Vec::from_iter(checked));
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

pub fn follow(function: Function) {
    if selection::is_checked(function) {
        lines::keep(function);
    }
}

pub fn allows_pass(name: &[u8]) -> bool {
    !lines::would_be_lost_in(name)
}

pub fn instrument(module: Module) -> Result<(), Error> {
    if module.note(INSTRUMENTED).is_some() {
        return Ok(());
    }
    let settings = Settings::read(module)?;
    let checked = selection::take_checked_functions(module);
    lines::finish(&checked);
    overflows::reveal(module);
    if !has_work(&settings) {
        return Ok(());
    }
    let mut calls = HookCalls::default();
    if needs_known_target(&settings) {
        let triple = module.triple();
        let target = Target::for_triple(&triple).ok_or(Error::Target(triple))?;
        calls = insert_checks(module, &checked, &settings, &*backend::select(target, &settings));
    }
    checked.iter().for_each(|&function| runtime::admit_calls(function));
    module.defined_functions().for_each(runtime::require_unwind_table);
    own_functions::mark_definitions(module, |function| {
        settings.has(Switch::AutoFree)
            || settings.has(Switch::Bounds) && checked.contains(&function)
    });
    constructor::add(module, &settings, calls);
    module.add_note(INSTRUMENTED, ABI_VERSION);
    module.verify().map_err(Error::InvalidIr)
}

fn has_work(settings: &Settings) -> bool {
    needs_known_target(settings) || settings.has(Switch::Trace)
}

/// Tracing calls is the only work that assumes nothing of the machine.
fn needs_known_target(settings: &Settings) -> bool {
    settings.has(Switch::Bounds)
        || settings.options.follows_allocations()
        || virtual_calls::is_wanted(settings)
}

fn insert_checks(
    module: Module,
    checked: &[Function],
    settings: &Settings,
    backend: &dyn Backend,
) -> HookCalls {
    let mut calls = HookCalls::default();
    if settings.has(Switch::Bounds) {
        checked.iter().copied().for_each(unaligned_calls::lower);
        virtual_calls::take_over_bounds_checks(module, checked);
        calls = check_memory(module, checked, settings, backend);
    } else if settings.has(Switch::AllocTrace) {
        let library = Library::of(module);
        module.defined_functions().for_each(|f| libc_calls::insert_mapping_hooks(f, &library));
    }
    if settings.options.follows_allocations() {
        allocation_calls::mark_users(module, settings);
    }
    if virtual_calls::is_wanted(settings) {
        virtual_calls::lower(module, settings, backend);
    }
    if settings.has(Switch::Bounds) {
        direct_calls::insert(checked, &Library::of(module));
        checked.iter().copied().for_each(checks::outlined::use_results);
    }
    calls
}

/// Variables move last: until then, their types say how large they are.
fn check_memory(
    module: Module,
    checked: &[Function],
    settings: &Settings,
    backend: &dyn Backend,
) -> HookCalls {
    let library = Library::of(module);
    let values =
        settings.has(Switch::Uninit).then(|| uninit::Checker::new(module, checked, &library));
    let trusted: Vec<Function> =
        checked.iter().copied().filter(|f| !module.may_replace(**f)).collect();
    let safety = StackSafety::of(module, &trusted);
    let poisonable = Poisonable::of(module, &safety);
    let globals = if settings.has(Switch::NoGlobals) {
        Vec::new()
    } else {
        globals::needing_redzones(module, &safety, settings.has(Switch::EmulatedTls))
    };
    let sized_globals =
        globals.iter().filter(|g| g.linkage() != Linkage::Replaceable).map(|g| **g).collect();
    if !settings.has(Switch::NoGlobals) {
        common::check(module, checked, &globals, &library);
    }
    nofree::infer(module, &trusted, &library);
    let has_provenance = !settings.has(Switch::NoProvenance);
    let suspects = initialization::suspects(module);
    let mut stats = Stats::default();
    for &function in checked {
        let scalars = values.is_some().then(|| Scalars::of(function));
        let needs_name = |local: Inst| {
            scalars.as_ref().is_some_and(|it| !it.contains(*local) && may_be_judged(local))
        };
        let locals = if settings.has(Switch::NoStack) {
            Locals::default()
        } else {
            locals::choose(function, &safety, !settings.has(Switch::NoUseAfterScope), &needs_name)
        };
        let placement = Placement::of(function, settings);
        let loops = loops::version(function, has_provenance, backend.shadow());
        let unfinished = values.as_ref().map(|it| it.start(function, &library));
        // Their values are checked all the same, so they are exempted only now.
        loops.hoisted.iter().for_each(|access| access.mark_unchecked());
        stats.add(checks::insert(
            function,
            &checks::Context {
                backend,
                library: &library,
                locals: &locals,
                loops: &loops,
                poisonable: &poisonable,
                sized_globals: &sized_globals,
                has_provenance,
            },
        ));
        initialization::check_accesses(function, &suspects, &library, backend);
        libc_calls::insert_hooks(function, &library, backend.shadow(), values.is_some());
        unfinished.iter().for_each(|it| it.pad(&locals));
        locals::move_to_frames(function, &locals, placement, backend);
        unfinished.into_iter().for_each(|it| it.finish(backend));
    }
    if settings.has(Switch::Stats) {
        // One write, so that the lines of a parallel build stay whole.
        let line = format!("coretrace: {}: {stats}\n", module.source_name());
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
    let mut calls = globals::add_redzones(module, globals, checked, backend.shadow());
    values.into_iter().for_each(|it| it.register(checked, &mut calls));
    calls
}
