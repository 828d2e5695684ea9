//! A record's bytes: fields in order, a tag before a variant, and a count before a list or text.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use super::record::{Access, Event, Frame, Gap, Position, Problem, Record};
use crate::kind::{CallWarning, Kind};

pub trait Coded: Sized {
    fn encode(&self, output: &mut Vec<u8>);
    /// Advances `input`.
    fn decode(input: &mut &[u8]) -> Option<Self>;
}

impl Coded for u8 {
    fn encode(&self, output: &mut Vec<u8>) {
        output.push(*self);
    }

    fn decode(input: &mut &[u8]) -> Option<u8> {
        input.split_off_first().copied()
    }
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl Coded for $ty {
            fn encode(&self, output: &mut Vec<u8>) {
                output.extend(self.to_le_bytes());
            }

            fn decode(input: &mut &[u8]) -> Option<$ty> {
                input.split_off(..size_of::<$ty>())?.try_into().ok().map(<$ty>::from_le_bytes)
            }
        }
    )*};
}

numbers!(u32, u64);

fn encode_list<T: Coded>(items: &[T], output: &mut Vec<u8>) {
    (items.len() as u32).encode(output);
    items.iter().for_each(|item| item.encode(output));
}

impl<T: Coded> Coded for Vec<T> {
    fn encode(&self, output: &mut Vec<u8>) {
        encode_list(self, output);
    }

    fn decode(input: &mut &[u8]) -> Option<Vec<T>> {
        let count = u32::decode(input).filter(|&count| count as usize <= input.len())?;
        (0..count).map(|_| T::decode(input)).collect()
    }
}

impl<T: Coded> Coded for Option<T> {
    fn encode(&self, output: &mut Vec<u8>) {
        self.is_some().encode(output);
        self.iter().for_each(|value| value.encode(output));
    }

    fn decode(input: &mut &[u8]) -> Option<Option<T>> {
        if bool::decode(input)? { T::decode(input).map(Some) } else { Some(None) }
    }
}

impl Coded for bool {
    fn encode(&self, output: &mut Vec<u8>) {
        output.push((*self).into());
    }

    fn decode(input: &mut &[u8]) -> Option<bool> {
        u8::decode(input).map(|byte| byte != 0)
    }
}

/// For types that are stored as a list of bytes.
macro_rules! texts {
    ($($ty:ty: |$value:ident| $to_bytes:expr, |$bytes:ident| $from_bytes:expr;)*) => {$(
        impl Coded for $ty {
            fn encode(&self, output: &mut Vec<u8>) {
                let $value = self;
                encode_list($to_bytes, output);
            }

            fn decode(input: &mut &[u8]) -> Option<$ty> {
                let $bytes = Vec::<u8>::decode(input)?;
                $from_bytes
            }
        }
    )*};
}

texts! {
    String: |text| text.as_bytes(), |bytes| String::from_utf8(bytes).ok();
    PathBuf: |path| path.as_os_str().as_bytes(), |bytes| Some(OsString::from_vec(bytes).into());
    Kind: |kind| kind.name().as_bytes(), |bytes| Kind::named(str::from_utf8(&bytes).ok()?);
    CallWarning: |it| it.name().as_bytes(), |bytes| CallWarning::named(str::from_utf8(&bytes).ok()?);
}

macro_rules! structs {
    ($($ty:ident { $($field:ident),* })*) => {$(
        impl Coded for $ty {
            fn encode(&self, output: &mut Vec<u8>) {
                $(self.$field.encode(output);)*
            }

            fn decode(input: &mut &[u8]) -> Option<$ty> {
                Some($ty { $($field: Coded::decode(input)?,)* })
            }
        }
    )*};
}

structs! {
    Event { problem, access, variable, is_fatal, at, allocation, release }
    Frame { function, position, module, offset, is_user_code }
    Position { file, line, column }
}

macro_rules! enums {
    ($($ty:ident { $($tag:literal = $variant:ident $(($($field:ident),*))?),* })*) => {$(
        impl Coded for $ty {
            fn encode(&self, output: &mut Vec<u8>) {
                match self {
                    $($ty::$variant $(($($field),*))? => {
                        output.push($tag);
                        $($($field.encode(output);)*)?
                    })*
                }
            }

            fn decode(input: &mut &[u8]) -> Option<$ty> {
                match u8::decode(input)? {
                    $($tag => {
                        $($(let $field = Coded::decode(input)?;)*)?
                        Some($ty::$variant $(($($field),*))?)
                    })*
                    _ => None,
                }
            }
        }
    )*};
}

enums! {
    Record { 1 = Ran(module), 2 = Gap(program, gap), 3 = Found(event), 4 = Started(program) }
    Gap { 1 = UncheckedHost, 2 = NoLeakCheck(reason), 3 = OtherAllocator(file) }
    Problem { 1 = Error(kind), 2 = Warning(warning), 3 = Reachable, 4 = Suspected(kind) }
    Access { 1 = Read, 2 = Write }
}
