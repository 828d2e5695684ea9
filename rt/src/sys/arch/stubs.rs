//! Macros that define many small symbols at once, all of which the program may override.

/// The assembly that starts a function.
macro_rules! weak_function {
    ($($part:expr),*) => {
        concat!(".weak ", $($part,)* "\n.type ", $($part,)* ", @function\n", $($part,)* ":\n")
    };
}

/// Defines functions that return zero, and share their code.
macro_rules! empty_functions {
    (prefixes $($prefix:literal)*; $names:tt) => { $(empty_functions!(@ $prefix $names);)* };
    (@ $prefix:literal [$($name:tt)*]) => {
        empty_functions!($(concat!($prefix, stringify!($name)))*);
    };
    ($($symbol:expr)*) => {
        std::arch::global_asm!(
            ".pushsection .text.coretrace, \"ax\"",
            ".p2align 2",
            concat!($(weak_function!($symbol)),*),
            ".cfi_startproc", return_zero!(), ".cfi_endproc",
            ".popsection",
        );
    };
}

/// Defines a thread-local word that starts as zero.
macro_rules! weak_thread_local_word {
    ($symbol:literal) => {
        std::arch::global_asm!(
            ".pushsection .tbss, \"awT\", @nobits",
            ".p2align 3",
            concat!(".weak ", $symbol),
            concat!(".type ", $symbol, ", @object"),
            concat!(".size ", $symbol, ", 8"),
            concat!($symbol, ": .zero 8"),
            ".popsection",
        );
    };
}
