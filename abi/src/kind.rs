//! The kinds of run-time error and warning. Their names are output tokens, which other tools parse.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A row is `Variant = NAME, CWE | CWE OF A READ, SUMMARY;`, where the second CWE may be left out.
macro_rules! kinds {
    (
        $(#[$doc:meta])*
        $table:ident { $($variant:ident = $name:literal, $cwe:literal $(| $read:literal)?, $summary:literal;)* }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $table {
            $($variant,)*
        }

        impl $table {
            pub const ALL: &[$table] = &[$($table::$variant,)*];

            /// All the names, each after a comma. It is a constant because LLVM takes minutes to
            /// optimize code that joins them.
            pub const LISTED: &str = concat!($(", ", $name,)*);

            pub fn name(self) -> &'static str {
                match self {
                    $($table::$variant => $name,)*
                }
            }

            pub fn named(name: &str) -> Option<$table> {
                $table::ALL.iter().copied().find(|kind| kind.name() == name)
            }

            /// The weakness's number. Overflows have one for reads, and another for writes.
            pub fn cwe(self, is_read: bool) -> u32 {
                let (usual, of_read): (u32, &[u32]) = match self {
                    $($table::$variant => ($cwe, &[$($read)?]),)*
                };
                of_read.first().copied().filter(|_| is_read).unwrap_or(usual)
            }

            /// Baselines hold these words, so a change to them makes known findings new.
            pub fn summary(self) -> &'static str {
                match self {
                    $($table::$variant => $summary,)*
                }
            }
        }

        /// A kind is stored by its name, so that a new row may go anywhere in its table.
        impl Serialize for $table {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }

        impl<'de> Deserialize<'de> for $table {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let name = String::deserialize(deserializer)?;
                $table::named(&name).ok_or_else(|| de::Error::custom("unknown kind"))
            }
        }
    };
}

kinds! {
    Kind {
        HeapBufferOverflow = "heap-buffer-overflow", 122 | 125, "access outside a heap block";
        HeapUseAfterFree = "heap-use-after-free", 416, "access to a heap block that was released";
        DoubleFree = "double-free", 415, "release of a block that was already released";
        InvalidFree = "invalid-free", 763, "release of a pointer that is not the start of a heap block";
        AllocDeallocMismatch = "alloc-dealloc-mismatch", 762, "release that does not match the block's allocation";
        NewDeleteTypeMismatch = "new-delete-type-mismatch", 762, "deletion as a type of another size or alignment";
        StackBufferOverflow = "stack-buffer-overflow", 121 | 125, "access outside a local variable";
        StackUseAfterScope = "stack-use-after-scope", 825, "access to a local variable whose scope has ended";
        StackUseAfterReturn = "stack-use-after-return", 562, "access to a local variable whose function has returned";
        GlobalBufferOverflow = "global-buffer-overflow", 787 | 125, "access outside a global variable";
        InitializationOrderFiasco = "initialization-order-fiasco", 665, "access to a global that another file may not have initialized yet";
        OdrViolation = "odr-violation", 694, "global variable that two executables or libraries define";
        IntraObjectOverflow = "intra-object-overflow", 787 | 125, "access outside an array member";
        UseAfterPoison = "use-after-poison", 119, "access to memory that the program poisoned";
        ContainerOverflow = "container-overflow", 787 | 125, "access to a container's storage outside its elements";
        UninitializedValue = "uninitialized-value", 457, "use of a value that was never written";
        InvalidContainerAnnotation = "invalid-container-annotation", 687, "annotation of a container whose bounds are out of order";
        AllocationSizeTooBig = "allocation-size-too-big", 789, "request for a block that is larger than any may be";
        AllocationSizeOverflow = "allocation-size-overflow", 190, "request for a block whose size overflows";
        InvalidAllocationAlignment = "invalid-allocation-alignment", 687, "request for a block with an alignment that is not allowed";
        OutOfMemory = "out-of-memory", 770, "request for a block when no memory is left";
        InvalidSizeQuery = "invalid-size-query", 687, "`malloc_usable_size` of a pointer that is not the start of a live block";
        MemcpyParamOverlap = "memcpy-param-overlap", 475, "copy between ranges that overlap";
        NullDereference = "null-dereference", 476, "access through a null pointer";
        StackOverflow = "stack-overflow", 674, "thread that ran out of stack";
        WildAccess = "wild-access", 119, "access to memory that does not allow it";
        ArithmeticFault = "arithmetic-fault", 369, "arithmetic that trapped, such as a division by zero";
        IllegalInstruction = "illegal-instruction", 617, "instruction that is illegal, such as that of `__builtin_trap`";
        Trap = "trap", 617, "breakpoint instruction outside a debugger";
        Abort = "abort", 617, "call of `abort`, as by an assertion that failed";
        Leak = "leak", 401, "heap block that is lost without being released";
    }
}

kinds! {
    /// What can be wrong with a virtual call, gravest first.
    CallWarning {
        NullThis = "vcall-null-this", 476, "virtual call through a null pointer";
        FreedObject = "vcall-freed-object", 416, "virtual call on an object that was released";
        UnresolvedVtable = "vcall-unresolved-vtable", 843, "virtual call whose vtable is in no executable or library";
        NoVptr = "vcall-no-vptr", 665, "virtual call on an object that has no vtable pointer";
        MissingTypeInfo = "vcall-missing-typeinfo", 843, "virtual call whose vtable has no type information";
        TargetNotExecutable = "vcall-target-not-executable", 843, "virtual call to memory that holds no code";
        TypeMismatch = "vcall-type-mismatch", 843, "virtual call on an object of an unrelated class";
        ModuleMismatch = "vcall-module-mismatch", 843, "virtual call whose vtable and target are in different modules";
    }
}

impl CallWarning {
    pub fn is_about_target(self) -> bool {
        matches!(self, CallWarning::TargetNotExecutable | CallWarning::ModuleMismatch)
    }
}
