//! Has the compiler specialize the rules for the functions that programs call most.
//!
//! The code that applies rules is generic over a `ROW`. Where that is a row of the table, its rules are
//! constants, and only their own tests are left of that code. The other rows share the instance for
//! [`ANY_ROW`], which interprets them. Both come from one source, so they find the same errors.

use coretrace_abi::libc_calls::{FUNCTIONS, Function, Rule};

pub const ANY_ROW: usize = usize::MAX;

/// Calls the instance of a generic function that serves this row.
macro_rules! for_row {
    ($row:expr, $function:ident $arguments:tt) => {
        for_row!(@ $row, $function $arguments,
            memcpy memmove memset memcmp memchr
            strlen strnlen strcmp strncmp strcasecmp strncasecmp strchr strrchr strpbrk strstr
            strspn strcspn strcpy stpcpy strncpy strcat strdup strndup
            atoi atol strtol strtoll strtoul strtoull
            fputs fwrite fread fgets getline __getdelim clock_gettime)
    };
    (@ $row:expr, $function:ident $arguments:tt, $($name:ident)*) => {{
        use coretrace_abi::libc_calls::row_of;
        match $row {
            $(row if row == const { row_of(stringify!($name)) } => {
                $function::<{ row_of(stringify!($name)) }> $arguments
            })*
            _ => $function::<{ $crate::checks::libc_calls::ANY_ROW }> $arguments,
        }
    }};
}
pub(crate) use for_row;

/// The function in `row`, which is `ROW` unless that is [`ANY_ROW`].
#[inline(always)]
pub fn function_in<const ROW: usize>(row: usize) -> Option<&'static Function> {
    FUNCTIONS.get(if ROW == ANY_ROW { row } else { ROW })
}

/// Runs the body for each of a call's rules. The optimizer would not unroll a loop of this size.
macro_rules! for_each_rule {
    ($row:ident, $call:expr, |$rule:ident| $body:expr) => {
        if const { $row == $crate::checks::libc_calls::ANY_ROW } {
            for &$rule in $call.function.rules {
                $body;
            }
        } else {
            for_each_rule!(@ $row, $rule, $body, 0 1 2);
        }
    };
    (@ $row:ident, $rule:ident, $body:expr, $($index:literal)*) => {
        use $crate::checks::libc_calls::rows::rule_at;
        const { assert!(rule_at($row, [$($index),*].len()).is_none(), "too many rules") };
        $(if const { rule_at($row, $index).is_some() } && let Some($rule) = const { rule_at($row, $index) } {
            $body;
        })*
    };
}
pub(super) use for_each_rule;

pub const fn rule_at(row: usize, index: usize) -> Option<Rule> {
    let exists = row != ANY_ROW && index < FUNCTIONS[row].rules.len();
    if exists { Some(FUNCTIONS[row].rules[index]) } else { None }
}
