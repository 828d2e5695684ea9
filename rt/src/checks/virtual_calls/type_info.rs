//! The classes' run-time type information, as section 2.9.5 of the Itanium C++ ABI lays it out.
//!
//! Classes are compared by name, since each library may have its own copy of a `type_info`. Nothing
//! here links to a C++ library or calls through the program's pointers.

use super::memory::Memory;

/// Fields, in words from a vtable's address point.
pub const OFFSET_TO_TOP: isize = -2;
pub const TYPE_INFO: isize = -1;

/// Fields, in words from the start of a `type_info`.
const NAME: isize = 1;
const ONLY_BASE: isize = 2;
/// The flags are the low half of this word, and the count is the high one.
const BASE_COUNT: isize = 2;
/// Each base is a `type_info` and a word of offset and flags.
const FIRST_BASE: isize = 3;

/// Ends the walk of a hierarchy that is garbage.
const MOST_CLASSES: usize = 4096;

#[derive(Clone, Copy)]
enum Bases {
    None,
    One,
    Listed,
}

pub struct Class {
    address: usize,
    bases: Bases,
    /// The name is mangled.
    pub name: Vec<u8>,
}

impl Class {
    /// Reads the class whose `type_info` is at this address, if one is.
    pub fn at(address: usize, memory: &mut Memory) -> Option<Class> {
        let vtable = memory.word(address)?;
        let own_type = memory.field(vtable, TYPE_INFO)?;
        // libstdc++ describes its stream failures with a private subclass of one of the kinds.
        let bases = kind(own_type, memory).or_else(|| {
            let mut parents = [ONLY_BASE, FIRST_BASE].into_iter();
            parents.find_map(|field| kind(memory.field(own_type, field)?, memory))
        })?;
        Some(Class { address, bases, name: name(address, memory)? })
    }

    /// Whether this is the class of that mangled type, or derives from it. The type is a class, or a
    /// pointer to one's member function. `None` if a base cannot be read.
    pub fn derives_from(&self, static_type: &[u8], memory: &mut Memory) -> Option<bool> {
        let mut found = vec![self.address];
        for next in 0..MOST_CLASSES {
            let Some(&address) = found.get(next) else { return Some(false) };
            let class = Class::at(address, memory)?;
            if is_class_of(&class.name, static_type) {
                return Some(true);
            }
            for base in class.direct_bases(memory)? {
                if !found.contains(&base) {
                    found.push(base);
                }
            }
        }
        None
    }

    fn direct_bases(&self, memory: &mut Memory) -> Option<Vec<usize>> {
        let (first, count) = match self.bases {
            Bases::None => (0, 0),
            Bases::One => (ONLY_BASE, 1),
            Bases::Listed => (FIRST_BASE, memory.field(self.address, BASE_COUNT)? >> 32),
        };
        if count > MOST_CLASSES {
            return None;
        }
        (0..count as isize).map(|index| memory.field(self.address, first + 2 * index)).collect()
    }
}

fn name(type_info: usize, memory: &mut Memory) -> Option<Vec<u8>> {
    let address = memory.field(type_info, NAME)?;
    let text = memory.text(address)?;
    // GCC stars the name of a class that is local to its file.
    Some(text.strip_prefix(b"*").unwrap_or(&text).to_vec())
}

/// Which sort of `type_info` an object is, given the `type_info` of its own class.
fn kind(own_type: usize, memory: &mut Memory) -> Option<Bases> {
    match &name(own_type, memory)?[..] {
        b"N10__cxxabiv117__class_type_infoE" => Some(Bases::None),
        b"N10__cxxabiv120__si_class_type_infoE" => Some(Bases::One),
        b"N10__cxxabiv121__vmi_class_type_infoE" => Some(Bases::Listed),
        _ => None,
    }
}

/// A member pointer is `M`, its class, and a function type that may start with qualifiers.
fn is_class_of(class: &[u8], static_type: &[u8]) -> bool {
    let function = static_type.strip_prefix(b"M").and_then(|rest| rest.strip_prefix(class));
    class == static_type || matches!(function, Some([b'F' | b'K' | b'V' | b'r' | b'D' | b'U', ..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_pointer_names_its_whole_class() {
        assert!(is_class_of(b"1A", b"M1AFivE") && is_class_of(b"N1n1AE", b"MN1n1AEKDoFivE"));
        assert!(!is_class_of(b"1A", b"M1AIiEFivE") && !is_class_of(b"1A", b"1AIiE"));
    }
}
