//! `<sanitizer/coverage_interface.h>`, and the callbacks of `-fsanitize-coverage=`.
//!
//! Coverage is the business of a fuzzer, or of the runtime that clang adds to a link that has that
//! flag. Their definitions come first. These only let a program link that has neither.

empty_functions! {
    "__sanitizer_dump_coverage" "__sanitizer_dump_trace_pc_guard_coverage"
    "__sanitizer_cov_8bit_counters_init"
}
empty_functions! {
    prefixes "__sanitizer_cov_"; [
        dump reset bool_flag_init pcs_init load1 load2 load4 load8 load16 store1
        store2 store4 store8 store16 trace_cmp trace_cmp1 trace_cmp2 trace_cmp4 trace_cmp8
        trace_const_cmp1 trace_const_cmp2 trace_const_cmp4 trace_const_cmp8 trace_div4 trace_div8
        trace_gep trace_pc_guard trace_pc_guard_init trace_pc_indir trace_switch
    ]
}

weak_thread_local_word!("__sancov_lowest_stack");
