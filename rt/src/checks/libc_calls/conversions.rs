//! Reads the conversions of `printf` and `scanf` formats. One that is not glibc's ends the list, as
//! nothing is known of the arguments from there on.

use super::text::Text;

/// What a conversion does with its argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Integer,
    Double,
    LongDouble,
    Text {
        is_wide: bool,
    },
    /// Stores this many bytes through it.
    Stores(usize),
    /// `%n` stores this many bytes through it, and `scanf` does not count that as an assignment.
    Counts(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    None,
    Given(usize),
    InArgument(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conversion {
    /// The position among the values after the format, from zero.
    pub argument: usize,
    pub usage: Use,
    pub precision: Precision,
}

/// A position in a format. It never moves past the terminator.
struct Reader {
    format: Text,
    index: usize,
    next_argument: usize,
}

/// A length modifier, as the size of the integer that it means, and its last letter.
struct Length(usize, u8);

impl Reader {
    #[inline(always)]
    fn next_if(&mut self, is_wanted: impl FnOnce(u8) -> bool) -> Option<u8> {
        let character = self.format.ascii_at(self.index);
        (character != 0 && is_wanted(character)).then(|| {
            self.index += 1;
            character
        })
    }

    #[inline(always)]
    fn eat<const N: usize>(&mut self, any_of: &[u8; N]) -> Option<u8> {
        self.next_if(|character| is_any(character, any_of))
    }

    #[inline(always)]
    fn skip_past(&mut self, wanted: u8) -> Option<()> {
        self.index = self.format.find(self.index, wanted);
        self.next_if(|_| true).map(drop)
    }

    #[inline(always)]
    fn number(&mut self) -> Option<usize> {
        let digits = std::iter::from_fn(|| self.next_if(|c| c.is_ascii_digit()));
        digits
            .map(|digit| usize::from(digit - b'0'))
            .reduce(|n, digit| n.saturating_mul(10).saturating_add(digit))
    }

    /// An `N$`, if one is next.
    #[inline(always)]
    fn position(&mut self) -> Option<usize> {
        let start = self.index;
        let position = self.number().filter(|_| self.eat(b"$").is_some());
        if position.is_none() {
            self.index = start;
        }
        position?.checked_sub(1)
    }

    #[inline(always)]
    fn argument(&mut self, position: Option<usize>) -> usize {
        position.unwrap_or_else(|| {
            self.next_argument += 1;
            self.next_argument - 1
        })
    }

    #[inline(always)]
    fn starred(&mut self) -> Option<usize> {
        self.eat(b"*")?;
        let position = self.position();
        Some(self.argument(position))
    }

    #[inline(always)]
    fn length(&mut self) -> Length {
        match self.eat(b"hlLqjztZ") {
            None => Length(4, b' '),
            Some(b'h') => Length(if self.eat(b"h").is_some() { 1 } else { 2 }, b'h'),
            Some(b'l') if self.eat(b"l").is_some() => Length(8, b'L'),
            Some(b'q') => Length(8, b'L'),
            Some(letter) => Length(8, letter),
        }
    }

    #[inline(always)]
    fn printed(&mut self) -> Option<Conversion> {
        loop {
            self.skip_past(b'%')?;
            let position = self.position();
            while self.eat(b"-+ #0'I").is_some() {}
            self.starred().or_else(|| self.number());
            let precision = if self.eat(b".").is_none() {
                Precision::None
            } else if let Some(argument) = self.starred() {
                Precision::InArgument(argument)
            } else {
                Precision::Given(self.number().unwrap_or(0))
            };
            let Length(size, letter) = self.length();
            let usage = match self.next_if(|_| true)? {
                b'%' | b'm' => continue,
                c if is_any(c, b"diouxXbBcCp") => Use::Integer,
                c if is_any(c, FLOATING) && letter == b'L' => Use::LongDouble,
                c if is_any(c, FLOATING) => Use::Double,
                c @ (b's' | b'S') => Use::Text { is_wide: c == b'S' || letter == b'l' },
                b'n' => Use::Counts(size),
                _ => return None,
            };
            return Some(Conversion { argument: self.argument(position), usage, precision });
        }
    }

    #[inline(always)]
    fn scanned(&mut self) -> Option<Conversion> {
        loop {
            self.skip_past(b'%')?;
            let position = self.position();
            let is_skipped =
                std::iter::from_fn(|| self.eat(b"*'I")).filter(|&flag| flag == b'*').count() > 0;
            let width = self.number().filter(|&width| width > 0);
            let allocates = self.eat(b"m").is_some();
            let Length(size, letter) = self.length();
            let conversion = self.next_if(|_| true)?;
            if conversion == b'[' {
                self.eat(b"^");
                self.eat(b"]");
                self.skip_past(b']')?;
            }
            let is_wide = letter == b'l' || is_any(conversion, b"SC");
            let usage = match conversion {
                b'%' => continue,
                // In old programs this is `%ms`, in new ones a float before a letter.
                b'a' if self.eat(b"sS[").is_some() => return None,
                c if allocates || c == b'p' => Use::Stores(size_of::<usize>()),
                c if is_any(c, b"diouxXb") => Use::Stores(size),
                // Of a `long double`, only ten bytes are certain to be stored.
                c if is_any(c, FLOATING) => Use::Stores(if letter == b'L' { 10 } else { size }),
                b'c' | b'C' => {
                    Use::Stores(width.unwrap_or(1).saturating_mul(if is_wide { 4 } else { 1 }))
                }
                b's' | b'S' | b'[' => Use::Text { is_wide },
                b'n' => Use::Counts(size),
                _ => return None,
            };
            if !is_skipped {
                return Some(Conversion {
                    argument: self.argument(position),
                    usage,
                    precision: Precision::None,
                });
            }
        }
    }
}

const FLOATING: &[u8; 8] = b"aAeEfFgG";

/// With constant letters, this compiles to a test of one bit.
#[inline(always)]
fn is_any<const N: usize>(character: u8, letters: &[u8; N]) -> bool {
    let set = letters.iter().fold(0u128, |set, letter| set | 1 << letter);
    set.checked_shr(character.into()).is_some_and(|bits| bits & 1 != 0)
}

/// The conversions of a format of `scanf` if `IS_SCAN`, and else of `printf`. Stop at the first `None`.
pub struct Conversions<const IS_SCAN: bool>(Reader);

impl<const IS_SCAN: bool> Iterator for Conversions<IS_SCAN> {
    type Item = Conversion;

    #[inline(always)]
    fn next(&mut self) -> Option<Conversion> {
        match self.0.format.address() {
            0 => None,
            _ if IS_SCAN => self.0.scanned(),
            _ => self.0.printed(),
        }
    }
}

pub fn printed(format: Text) -> Conversions<false> {
    Conversions(Reader { format, index: 0, next_argument: 0 })
}

pub fn scanned(format: Text) -> Conversions<true> {
    Conversions(Reader { format, index: 0, next_argument: 0 })
}

#[cfg(test)]
mod tests {
    use std::ffi::{CString, c_char, c_int};

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::sys::c_strings::WIDE_CHARACTER_SIZE;

    const TEXT: Use = Use::Text { is_wide: false };

    /// What `read` makes of the format, which must be the same for narrow and wide characters.
    fn with_text<T: PartialEq + std::fmt::Debug>(format: &str, read: impl Fn(Text) -> T) -> T {
        let narrow = CString::new(format).unwrap();
        let wide = Vec::from_iter(format.chars().map(u32::from).chain([0]));
        // SAFETY: both strings are terminated.
        let (narrow, wide) = unsafe {
            (Text::new(narrow.as_ptr() as _, false), Text::new(wide.as_ptr() as _, true))
        };
        assert_eq!(read(narrow), read(wide));
        read(narrow)
    }

    fn print(format: &str) -> Vec<(usize, Use, Precision)> {
        with_text(format, |text| {
            printed(text).map(|c| (c.argument, c.usage, c.precision)).collect()
        })
    }

    fn scan(format: &str) -> Vec<(usize, Use)> {
        with_text(format, |text| scanned(text).map(|c| (c.argument, c.usage)).collect())
    }

    #[test]
    fn stars_take_arguments_before_their_conversion() {
        let expected =
            [(2, TEXT, Precision::InArgument(1)), (3, Use::LongDouble, Precision::Given(0))];
        assert_eq!(print("100%% %-*.*s %m %08.Lf"), expected);
    }

    #[test]
    fn positions_are_not_widths() {
        let expected = [(1, TEXT, Precision::InArgument(0)), (2, Use::Counts(1), Precision::None)];
        assert_eq!(print("%2$12.*1$s%3$hhn"), expected);
    }

    #[test]
    fn an_unknown_conversion_ends_the_list() {
        assert_eq!(print("%d %W %s"), [(0, Use::Integer, Precision::None)]);
        assert_eq!(print("%"), []);
    }

    #[test]
    fn scanning_knows_each_targets_size() {
        let stores =
            [(0, 2), (1, 8), (2, 4), (3, 5), (4, 8)].map(|(n, size)| (n, Use::Stores(size)));
        assert_eq!(scan("%hd %*s %lf %f %5c %ms"), stores);
        assert_eq!(scan("%[^]%d]%n"), [(0, TEXT), (1, Use::Counts(4))]);
    }

    /// All that matters in order to fetch an argument and check it.
    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Sort {
        Word,
        Double,
        LongDouble,
        Text,
        Counter,
    }

    fn sorts_by_glibc(format: &str) -> Vec<Sort> {
        unsafe extern "C" {
            fn parse_printf_format(format: *const c_char, room: usize, types: *mut c_int) -> usize;
        }
        let (format, mut types) = (CString::new(format).unwrap(), [0; 64]);
        // SAFETY: the call writes no more types than the array holds.
        let count = unsafe { parse_printf_format(format.as_ptr(), 64, types.as_mut_ptr()) };
        // The numbers are the `PA_` constants of `printf.h`.
        let sort = |&bits: &c_int| match bits & 0xff {
            _ if bits & 0x800 != 0 => Sort::Counter,
            3 | 4 => Sort::Text,
            7 if bits & 0x100 != 0 => Sort::LongDouble,
            7 => Sort::Double,
            _ => Sort::Word,
        };
        types[..count].iter().map(sort).collect()
    }

    fn sorts(format: &str) -> Vec<Sort> {
        let mut sorts = Vec::new();
        for (argument, usage, _) in print(format) {
            sorts.resize(sorts.len().max(argument + 1), Sort::Word);
            sorts[argument] = match usage {
                Use::Double => Sort::Double,
                Use::LongDouble => Sort::LongDouble,
                Use::Text { .. } => Sort::Text,
                Use::Counts(_) => Sort::Counter,
                Use::Integer | Use::Stores(_) => Sort::Word,
            };
        }
        sorts
    }

    const PRINTED: &str = "([a-z0-9 $*]|%%|%m){0,3}%[-+ #0']{0,2}([1-9][0-9]?|\\*)?(\\.([0-9]{0,2}|\\*))?\
                           ((hh|h|l|ll|j|z|t)?[diouxXn]|[lL]?[aAeEfFgG]|l?[cs]|[CSp])";

    fn scanned_types() -> Vec<(&'static str, Use)> {
        let stores = [
            ("hhd", size_of::<i8>()),
            ("3hx", size_of::<std::ffi::c_short>()),
            ("i", size_of::<c_int>()),
            ("lu", size_of::<std::ffi::c_long>()),
            ("zu", size_of::<usize>()),
            ("8g", size_of::<f32>()),
            ("le", size_of::<f64>()),
            ("7c", 7),
            ("2lc", 2 * WIDE_CHARACTER_SIZE),
            ("m[%s]", size_of::<usize>()),
        ];
        let others = [("9s", TEXT), ("[]%n]", TEXT), ("ls", Use::Text { is_wide: true })];
        stores.map(|(text, size)| (text, Use::Stores(size))).into_iter().chain(others).collect()
    }

    proptest! {
        #[test]
        fn printed_arguments_are_those_that_glibc_takes(
            parts in vec(PRINTED, 0..8),
            first_position in 1..8usize,
        ) {
            let format = parts.concat();
            prop_assert_eq!(sorts(&format), sorts_by_glibc(&format));

            let without_stars = parts.iter().map(|part| part.rsplit('%').next().unwrap().replace('*', ""));
            let numbered = (first_position..).zip(without_stars).map(|(n, part)| format!("%{n}${part}"));
            let format: String = Vec::from_iter(numbered).into_iter().rev().collect();
            prop_assert_eq!(sorts(&format), sorts_by_glibc(&format));
        }

        #[test]
        fn scanned_targets_have_their_types_sizes(
            parts in vec(("([ ,x]|%%){0,2}%\\*?", select(scanned_types())), 0..8),
        ) {
            let format: String = parts.iter().flat_map(|(start, (rest, _))| [&**start, rest]).collect();
            let stored = parts.iter().filter(|(start, _)| !start.ends_with('*'));
            prop_assert_eq!(scan(&format), Vec::from_iter(stored.map(|(_, (_, usage))| *usage).enumerate()));
        }

        #[test]
        fn junk_loses_no_conversion_before_it(junk in "([%%*$.hlLmasnc^é\\[\\]0-9]|9{20}){0,20}") {
            let format = format!("%s{junk}");
            let (printed, scanned) = (print(&format), scan(&format));
            prop_assert!(printed[0] == (0, TEXT, Precision::None) && scanned[0] == (0, TEXT));
            prop_assert!(printed.len().max(scanned.len()) <= format.matches('%').count());
        }
    }
}
