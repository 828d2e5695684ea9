//! The kinds of run-time error. Their names are output tokens, which other tools parse.

macro_rules! kinds {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $($variant,)*
        }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$variant,)*];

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
}
