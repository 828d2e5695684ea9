//! Macros that define and find symbols in ways that stable Rust cannot express.

/// Defines `$symbol`, which the program may override, to call `$target` with the [`Caller`] after
/// its `$arity` integer arguments; `with_stack` passes a [`LiveCall`] instead. There are always
/// registers left for it, so `with_caller` changes nothing.
///
/// [`Caller`]: super::Caller [`LiveCall`]: super::LiveCall
macro_rules! entry_point {
    ($symbol:expr, $arity:tt, $target:path $(, with_caller)?) => {
        entry_code!($symbol, $target,
            concat!("mov x", $arity, ", x30"),
            concat!("mov ", entry_point!(@after $arity), ", x29"),
            "b {target}"
        );
    };
    // A live call is known by the address of its return address, so that goes on the stack.
    ($symbol:expr, $arity:tt, $target:path, with_stack) => {
        entry_code!($symbol, $target,
            push_record!(),
            concat!("add x", $arity, ", sp, #8"),
            concat!("mov ", entry_point!(@after $arity), ", x29"),
            "bl {target}",
            pop_record!(),
            "ret"
        );
    };
    (@after 0) => { "x1" };
    (@after 1) => { "x2" };
    (@after 2) => { "x3" };
    (@after 3) => { "x4" };
    (@after 4) => { "x5" };
    (@after 5) => { "x6" };
    (@after 6) => { "x7" };
}

/// The address that the process gives `$symbol`, or zero if nothing defines it.
macro_rules! weak_address {
    ($symbol:expr) => {{
        let address: usize;
        // SAFETY: this only reads an entry of the global offset table.
        #[allow(unused_unsafe, reason = "a caller may be in an unsafe block of its own")]
        unsafe {
            std::arch::asm!(
                concat!(".weak ", $symbol),
                load_address!("{0}", $symbol),
                out(reg) address,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        address
    }};
}

/// The address of a symbol that is local to the runtime.
macro_rules! local_address {
    ($symbol:expr) => {{
        let address: usize;
        // SAFETY: this only computes an address.
        unsafe {
            std::arch::asm!(
                concat!("adrp {0}, ", $symbol),
                concat!("add {0}, {0}, :lo12:", $symbol),
                out(reg) address,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        address
    }};
}

/// Defines each name, with the prefix, as a jump to the address that `$resolve` gives for the plain
/// name at the first call. The arguments pass through, whatever they are.
macro_rules! lazy_jumps {
    ($prefix:literal, $resolve:path, [$($name:ident)*]) => {
        std::arch::global_asm!(
            ".pushsection .text.coretrace, \"ax\"",
            ".p2align 2",
            ".cfi_startproc",
            $(
                // The record of a function is its address, once that is known, and then its name.
                ".pushsection .data.coretrace, \"aw\"",
                ".p2align 3", "2: .quad 0", concat!(".asciz \"", stringify!($name), "\""),
                ".popsection",
                weak_function!($prefix, stringify!($name)),
                "adrp x17, 2b", "add x17, x17, :lo12:2b", "b 3f",
            )*
            "3: ldr x16, [x17]", "cbnz x16, 4f",
            enter!(),
            "sub sp, sp, #208",
            ".irp n, 0,1,2,3,4,5,6,7", "str q\\n, [sp, #16 * \\n]", ".endr",
            ".irp n, 0,1,2,3,4,5,6,7,8", "str x\\n, [sp, #128 + 8 * \\n]", ".endr",
            "str x17, [sp, #200]",
            "add x0, x17, #8", "bl {resolve}", "mov x16, x0",
            "ldr x17, [sp, #200]", "str x16, [x17]",
            ".irp n, 0,1,2,3,4,5,6,7", "ldr q\\n, [sp, #16 * \\n]", ".endr",
            ".irp n, 0,1,2,3,4,5,6,7,8", "ldr x\\n, [sp, #128 + 8 * \\n]", ".endr",
            leave!(),
            "4: br x16",
            ".cfi_endproc",
            ".popsection",
            resolve = sym $resolve,
        );
    };
}
