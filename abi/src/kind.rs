//! The kinds of run-time error. Their names are output tokens, which other tools parse.

macro_rules! kinds {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $($variant,)*
        }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$variant,)*];

            /// Each name follows a comma. Joining them at run time takes LLVM minutes to optimize.
            pub const LISTED: &str = concat!($(", ", $name,)*);

            pub fn name(self) -> &'static str {
                match self {
                    $(Kind::$variant => $name,)*
                }
            }
        }
    };
}

kinds! {
    HeapBufferOverflow = "heap-buffer-overflow",
    HeapUseAfterFree = "heap-use-after-free",
    DoubleFree = "double-free",
    InvalidFree = "invalid-free",
    AllocDeallocMismatch = "alloc-dealloc-mismatch",
    NewDeleteTypeMismatch = "new-delete-type-mismatch",
    StackBufferOverflow = "stack-buffer-overflow",
    StackUseAfterScope = "stack-use-after-scope",
    StackUseAfterReturn = "stack-use-after-return",
    GlobalBufferOverflow = "global-buffer-overflow",
    IntraObjectOverflow = "intra-object-overflow",
    UseAfterPoison = "use-after-poison",
    MemcpyParamOverlap = "memcpy-param-overlap",
    NullDereference = "null-dereference",
    StackOverflow = "stack-overflow",
    WildAccess = "wild-access",
    ArithmeticFault = "arithmetic-fault",
    Leak = "leak",
}
