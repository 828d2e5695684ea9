//! The one table that maps the sanitizers' keys onto the settings. A key with no row is unknown, or asks
//! for nothing that would change what a run finds.

use super::Draft;
use super::value::{Result, Value};
use crate::base::settings::{Budget, Listing, MAX_DEPTH, Strictness};

/// Which options a key may stand in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// The options of any sanitizer.
    Common,
    Address,
    Leak,
}

pub struct Key {
    pub name: &'static str,
    pub scope: Scope,
    pub effect: Effect,
}

pub enum Effect {
    Sets(fn(&mut Draft, Value) -> Result<()>),
    /// We cannot honour the key. The function says whether this value would have made a run stricter.
    Lacks(fn(Value) -> Result<bool>),
}

macro_rules! keys {
    (
        |$draft:ident, $value:ident|
        honoured { $($scope:ident $name:literal => $effect:expr;)* }
        lacking { $($lacking_scope:ident $lacking:literal if $is_stricter:expr;)* }
    ) => {
        pub const KEYS: &[Key] = &[
            $(Key {
                name: $name,
                scope: Scope::$scope,
                effect: Effect::Sets(|$draft, $value| {
                    $effect;
                    Ok(())
                }),
            },)*
            $(Key {
                name: $lacking,
                scope: Scope::$lacking_scope,
                effect: Effect::Lacks(|$value| Ok($is_stricter)),
            },)*
        ];
    };
}

keys! {
    |draft, value|
    honoured {
        Common "help" => draft.wants_help = value.switch()?;

        Common "exitcode" => draft.exit_code = value.number()?;
        Common "abort_on_error" => draft.aborts = value.switch()?;
        Address "halt_on_error" => draft.settings.halts_on_error = value.switch()?;
        Address "protect_shadow_gap" => draft.settings.closes_gap = value.switch()?;
        Common "disable_coredump" => draft.settings.dumps_core = !value.switch()?;

        Common "handle_segv" => draft.settings.signals.segv = value.handling()?;
        Common "handle_sigbus" => draft.settings.signals.bus = value.handling()?;
        Common "handle_sigfpe" => draft.settings.signals.fpe = value.handling()?;
        Common "handle_sigill" => draft.settings.signals.ill = value.handling()?;
        Common "handle_sigtrap" => draft.settings.signals.trap = value.handling()?;
        Common "handle_abort" => draft.settings.signals.abort = value.handling()?;
        Common "allow_user_segv_handler" => draft.allows_handlers = value.switch()?;
        Common "use_sigaltstack" => draft.settings.uses_signal_stack = value.switch()?;

        Address "alloc_dealloc_mismatch" => draft.settings.checks_release_family = value.switch()?;
        Address "new_delete_type_mismatch" => draft.settings.checks_deleted_type = value.switch()?;
        Address "check_initialization_order" => draft.checks_initialization = value.switch()?;
        Address "strict_init_order" => draft.is_initialization_strict = value.switch()?;
        Address "detect_odr_violation" => draft.settings.one_definition_rule = match value.number()? {
            0 => Strictness::Off,
            ..2 => Strictness::On,
            _ => Strictness::Strict,
        };
        Address "detect_stack_use_after_return" => draft.settings.uses_fake_stack = value.switch()?;
        Address "allow_user_poisoning" => draft.settings.allows_poisoning = value.switch()?;
        Address "detect_container_overflow" => draft.settings.checks_containers = Some(value.switch()?);
        Address "check_malloc_usable_size" => draft.settings.checks_usable_size = value.switch()?;
        Common "check_printf" => draft.settings.checks_printf = value.switch()?;
        Common "strict_string_checks" => draft.settings.strict_strings = value.switch()?;
        Common "strict_memcmp" => draft.settings.strict_memcmp = value.switch()?;

        Address "quarantine_size_mb" => draft.settings.quarantine = match value.number()? {
            ..0 => Budget::DEFAULT,
            _ => Budget::strict(value.megabytes()?),
        };
        Common "allocator_may_return_null" => draft.settings.allocator_may_return_null = value.switch()?;
        Common "max_allocation_size_mb" => draft.settings.largest_allocation = value.limit()?.unwrap_or(usize::MAX);
        Common "hard_rss_limit_mb" => draft.settings.hard_memory_limit = value.limit()?;
        Common "soft_rss_limit_mb" => draft.settings.soft_memory_limit = value.limit()?;
        Common "malloc_context_size" => draft.settings.stack_depth = Some(value.count()?.min(MAX_DEPTH));
        Common "fast_unwind_on_malloc" => draft.settings.unwinds_by_tables = !value.switch()?;

        Common "log_path" => draft.settings.log_path = value.path();
        Common "log_exe_name" => draft.settings.log_names_executable = value.switch()?;
        Common "log_suffix" => draft.settings.log_suffix = value.text();
        Common "color" => draft.settings.colour = (value.0 != b"auto").then_some(value.0 == b"always");
        Common "symbolize" => draft.settings.symbolizes = value.switch()?;
        Common "external_symbolizer_path" => draft.lacks_symbolizer = value.0.is_empty();
        Common "symbolize_inline_frames" => draft.settings.shows_inlined_frames = value.switch()?;
        Common "demangle" => draft.settings.demangles = value.switch()?;
        Common "strip_path_prefix" => draft.settings.path_prefix = value.text();
        Common "stack_trace_format" => draft.settings.frame_format = (value.0 != b"DEFAULT").then(|| value.text());
        Common "dedup_token_length" => draft.settings.dedup_frames = value.count()?;
        Common "print_summary" => draft.settings.prints_summary = value.switch()?;
        Address "print_scariness" => draft.settings.prints_scariness = value.switch()?;

        Address "suppressions" => draft.settings.asan_suppressions = value.path();
        Leak "suppressions" => draft.settings.lsan_suppressions = value.path();
        Common "print_suppressions" => draft.settings.prints_suppressions = value.switch()?;

        Common "detect_leaks" => draft.settings.leaks = Some(if value.switch()? { Listing::Lost } else { Listing::Off });
        Common "leak_check_at_exit" => draft.settings.checks_leaks_at_exit = value.switch()?;
        Leak "report_objects" => draft.settings.lists_leaked_objects = value.switch()?;
        Leak "max_leaks" => draft.settings.most_leaks = value.count()?;
        Leak "use_globals" => draft.settings.roots_in_globals = value.switch()?;
        Leak "use_stacks" => draft.settings.roots_in_stacks = value.switch()?;
        Leak "use_registers" => draft.settings.roots_in_registers = value.switch()?;
        Leak "use_tls" => draft.settings.roots_in_tls = value.switch()?;
        Leak "use_root_regions" => draft.settings.roots_in_regions = value.switch()?;
        Leak "use_ld_allocations" => draft.settings.roots_in_loader_blocks = value.switch()?;
        Leak "use_poisoned" => draft.settings.roots_in_poison = value.switch()?;
        Leak "use_unaligned" => draft.settings.unaligned_roots = value.switch()?;
    }
    lacking {
        Address "redzone" if value.number()? > 16;
        Address "detect_invalid_pointer_pairs" if value.number()? > 0;
        Address "max_malloc_fill_size" if value.number()? > 0;
        Address "max_free_fill_size" if value.number()? > 0;
        Common "handle_ioctl" if value.switch()?;
        Common "detect_write_exec" if value.switch()?;
        Common "detect_invalid_join" if value.switch()?;
        Common "mmap_limit_mb" if value.number()? > 0;
    }
}
