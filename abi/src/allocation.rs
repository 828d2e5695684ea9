//! The functions that make and release heap blocks.

/// Hands `$apply!` the names of the C allocators, and then any others, as the literals that assembly
/// templates take.
#[macro_export]
macro_rules! with_c_allocators {
    ($apply:ident $(, $other:literal)*) => {
        $apply!(
            "malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "posix_memalign",
            "memalign", "valloc", "pvalloc" $(, $other)*
        )
    };
}

macro_rules! array {
    ($($name:literal),*) => { [$($name),*] };
}

pub const C_ALLOCATORS: [&str; 9] = with_c_allocators!(array);

/// Functions whose result is a heap block, though the C library counts as its allocator.
const DUPLICATORS: [&str; 2] = ["strdup", "strndup"];

/// The C functions whose calls the compiler must neither remove nor merge.
pub fn c_functions() -> impl Iterator<Item = &'static str> {
    C_ALLOCATORS.into_iter().chain(DUPLICATORS).chain(["free"])
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Allocates,
    Duplicates,
    Releases,
}

/// What the function with this symbol does to the heap, if it is one of the standard ones.
pub fn role(symbol: &str) -> Option<Role> {
    let after = |prefixes: [&str; 2]| prefixes.iter().find_map(|p| symbol.strip_prefix(p));
    let is_standard_tail = |tail: &str| {
        matches!(tail.strip_prefix("St11align_val_t").unwrap_or(tail), "" | "RKSt9nothrow_t")
    };
    if C_ALLOCATORS.contains(&symbol) || after(["_Znwm", "_Znam"]).is_some_and(is_standard_tail) {
        Some(Role::Allocates)
    } else if DUPLICATORS.contains(&symbol) {
        Some(Role::Duplicates)
    } else if symbol == "free"
        || after(["_ZdlPv", "_ZdaPv"])
            .is_some_and(|tail| is_standard_tail(tail.strip_prefix('m').unwrap_or(tail)))
    {
        Some(Role::Releases)
    } else {
        None
    }
}

/// The positions of the arguments whose product is the size of the block that this function returns.
pub fn size_factors(symbol: &str) -> Option<std::ops::Range<u32>> {
    match symbol {
        "malloc" | "valloc" => Some(0..1),
        "calloc" => Some(0..2),
        "realloc" | "aligned_alloc" | "memalign" => Some(1..2),
        "reallocarray" => Some(1..3),
        _ => (symbol.starts_with("_Zn") && role(symbol).is_some()).then_some(0..1),
    }
}

/// Set for the length of a `delete` whose size and alignment may be those of a base class.
pub const DELETES_ANY_TYPE: u8 = 0xfe;
/// Set for the length of any other `delete` expression that passes a size, which must be right.
pub const DELETES_EXACT_TYPE: u8 = 0xfc;

/// An allocation call that the user wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UserCall {
    /// A position in [`C_ALLOCATORS`], or past them for `new`.
    function: u8,
    pub is_result_unused: bool,
}

impl UserCall {
    pub fn to(symbol: &str, is_result_unused: bool) -> UserCall {
        let function = C_ALLOCATORS.iter().take_while(|&&name| name != symbol).count() as u8;
        UserCall { function, is_result_unused }
    }

    pub fn c_function(self) -> Option<&'static str> {
        C_ALLOCATORS.get(usize::from(self.function)).copied()
    }

    /// Always odd, which tells it from no mark and from the marks of a `delete`.
    pub fn encode(self) -> u8 {
        self.function << 2 | u8::from(self.is_result_unused) << 1 | 1
    }

    pub fn decode(byte: u8) -> Option<UserCall> {
        let call = UserCall { function: byte >> 2, is_result_unused: byte & 2 != 0 };
        (byte & 1 != 0).then_some(call)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn standard_operators_have_a_role_and_placement_forms_do_not() {
        assert_eq!(role("_Znwm"), Some(Role::Allocates));
        assert_eq!(role("_ZnamSt11align_val_tRKSt9nothrow_t"), Some(Role::Allocates));
        assert_eq!(role("_ZdlPvmSt11align_val_t"), Some(Role::Releases));
        assert_eq!(role("strdup"), Some(Role::Duplicates));
        assert_eq!(role("_ZnwmPv"), None);
        assert_eq!(role("_ZdlPvS_"), None);
        assert_eq!(role("xmalloc"), None);
    }
}
