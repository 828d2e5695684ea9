//! Macros that define symbols in ways that stable Rust cannot express.

/// Defines the symbol of an `entry_point!`, with these lines for its code.
macro_rules! entry_code {
    ($symbol:expr, $target:path, $($line:expr),*) => {
        std::arch::global_asm!(
            ".pushsection .text.coretrace, \"ax\"",
            ".p2align 4",
            concat!(".weak ", $symbol),
            concat!(".type ", $symbol, ", @function"),
            concat!(".globl own.", $symbol),
            concat!(".hidden own.", $symbol),
            concat!("own.", $symbol, ":"),
            concat!($symbol, ":"),
            ".cfi_startproc",
            $($line,)*
            ".cfi_endproc",
            concat!(".size ", $symbol, ", . - ", $symbol),
            ".popsection",
            target = sym $target,
        );
    };
}

/// The address of our own `entry_point!` of this name, whether or not it was overridden.
macro_rules! own_address {
    ($symbol:expr) => {
        local_address!(concat!("own.", $symbol))
    };
}

/// Makes the function that `$resolver` returns a constructor. The loader calls `$resolver` itself
/// while it relocates, before any code of the program can run.
macro_rules! resolved_constructor {
    ($resolver:path) => {
        std::arch::global_asm!(
            ".pushsection .text.coretrace, \"ax\"",
            ".p2align 2",
            ".type coretrace.constructor, @gnu_indirect_function",
            "coretrace.constructor:",
            jump!("{resolver}"),
            "coretrace.call_constructor:",
            jump!(by_linkage_table "coretrace.constructor"),
            ".popsection",
            // In the archive, `dist` renames this section so that it runs before every library's
            // constructors, which may call checked code.
            ".pushsection .init_array.00000, \"aw\", @init_array",
            ".p2align 3",
            ".quad coretrace.call_constructor",
            ".popsection",
            resolver = sym $resolver,
        );
    };
}

/// Defines `$name` for the runtime alone. It is weak, because Rust's library declares some of these
/// names weak, and the two must agree.
macro_rules! private_function {
    ($name:expr, [$($instruction:expr),*] $($operands:tt)*) => {
        std::arch::global_asm!(
            ".pushsection .text.coretrace, \"ax\"",
            ".p2align 3",
            concat!(".weak ", $name),
            concat!(".hidden ", $name),
            concat!(".type ", $name, ", @function"),
            concat!($name, ":"),
            ".cfi_startproc", $($instruction,)* ".cfi_endproc",
            concat!(".size ", $name, ", . - ", $name),
            ".popsection"
            $($operands)*
        );
    };
}

/// Defines `$name` as a jump to a function, or through a static that holds a function's address.
macro_rules! private_jump {
    ($name:expr, to $function:path) => { private_function!($name, [jump!("{}")], sym $function); };
    ($name:expr, through $slot:path) => { private_function!($name, [jump!(through "{0}")], sym $slot); };
}

/// Defines the function that the program knows as `$name`, and may override. The runtime has a private
/// `syscall`, so `dist` takes the prefix off once that one is local.
macro_rules! exported_function {
    ($name:literal, [$($instruction:expr),*], $($operands:tt)*) => {
        std::arch::global_asm!(
            ".pushsection .text.coretrace, \"ax\"",
            ".p2align 4",
            concat!(".weak exported.", $name),
            concat!(".type exported.", $name, ", @function"),
            concat!("exported.", $name, ":"),
            ".cfi_startproc", $($instruction,)* ".cfi_endproc",
            concat!(".size exported.", $name, ", . - exported.", $name),
            ".popsection",
            $($operands)*
        );
    };
}

/// Exports a function as `$name`, in the way of `exported_function`.
macro_rules! exported_jump {
    ($name:literal, $function:path) => { exported_function!($name, [jump!("{}")], sym $function); };
}

/// Defines the runtime's block of thread-locals with `$size` bytes of zeroes. Checked code writes its first byte by its symbol.
macro_rules! define_tls_block {
    ($size:expr) => {
        std::arch::global_asm!(
            ".pushsection .tbss, \"awT\", @nobits",
            ".p2align 4",
            concat!(".globl ", coretrace_abi::hook!(user_allocation)),
            concat!(".type ", coretrace_abi::hook!(user_allocation), ", @object"),
            concat!(".size ", coretrace_abi::hook!(user_allocation), ", {size}"),
            concat!(coretrace_abi::hook!(user_allocation), ":"),
            ".zero {size}",
            ".popsection",
            size = const $size,
        );
    };
}
