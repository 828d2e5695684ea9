//! Reads the conversions of `printf` and `scanf` formats. One that is not glibc's ends the list, as
//! nothing is known of the arguments from there on.

use std::iter::Peekable;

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

struct Reader<I: Iterator> {
    characters: Peekable<I>,
    next_argument: usize,
}

/// A length modifier, as the size of the integer that it means, and its last letter.
struct Length(usize, char);

impl<I: Iterator<Item = char> + Clone> Reader<I> {
    fn eat(&mut self, any_of: &str) -> Option<char> {
        self.characters.next_if(|&c| any_of.contains(c))
    }

    fn number(&mut self) -> Option<usize> {
        let digits = std::iter::from_fn(|| self.eat("0123456789")?.to_digit(10));
        digits
            .map(|digit| digit as usize)
            .reduce(|n, digit| n.saturating_mul(10).saturating_add(digit))
    }

    /// An `N$`, if one is next.
    fn position(&mut self) -> Option<usize> {
        let start = self.characters.clone();
        let position = self.number().filter(|_| self.eat("$").is_some());
        if position.is_none() {
            self.characters = start;
        }
        position?.checked_sub(1)
    }

    fn argument(&mut self, position: Option<usize>) -> usize {
        position.unwrap_or_else(|| {
            self.next_argument += 1;
            self.next_argument - 1
        })
    }

    fn starred(&mut self) -> Option<usize> {
        self.eat("*")?;
        let position = self.position();
        Some(self.argument(position))
    }

    fn length(&mut self) -> Length {
        match self.eat("hlLqjztZ") {
            None => Length(4, ' '),
            Some('h') => Length(if self.eat("h").is_some() { 1 } else { 2 }, 'h'),
            Some('l') if self.eat("l").is_some() => Length(8, 'L'),
            Some('q') => Length(8, 'L'),
            Some(letter) => Length(8, letter),
        }
    }

    fn printed(&mut self) -> Option<Conversion> {
        loop {
            self.characters.find(|&c| c == '%')?;
            let position = self.position();
            while self.eat("-+ #0'I").is_some() {}
            self.starred().or_else(|| self.number());
            let precision = if self.eat(".").is_none() {
                Precision::None
            } else if let Some(argument) = self.starred() {
                Precision::InArgument(argument)
            } else {
                Precision::Given(self.number().unwrap_or(0))
            };
            let Length(size, letter) = self.length();
            let usage = match self.characters.next()? {
                '%' | 'm' => continue,
                c if "diouxXbBcCp".contains(c) => Use::Integer,
                c if "aAeEfFgG".contains(c) => {
                    if letter == 'L' {
                        Use::LongDouble
                    } else {
                        Use::Double
                    }
                }
                c @ ('s' | 'S') => Use::Text { is_wide: c == 'S' || letter == 'l' },
                'n' => Use::Counts(size),
                _ => return None,
            };
            return Some(Conversion { argument: self.argument(position), usage, precision });
        }
    }

    fn scanned(&mut self) -> Option<Conversion> {
        loop {
            self.characters.find(|&c| c == '%')?;
            let position = self.position();
            let is_skipped =
                std::iter::from_fn(|| self.eat("*'I")).filter(|&flag| flag == '*').count() > 0;
            let width = self.number().filter(|&width| width > 0);
            let allocates = self.eat("m").is_some();
            let Length(size, letter) = self.length();
            let conversion = self.characters.next()?;
            if conversion == '[' {
                self.eat("^");
                self.eat("]");
                self.characters.find(|&c| c == ']')?;
            }
            let is_wide = letter == 'l' || "SC".contains(conversion);
            let usage = match conversion {
                '%' => continue,
                // In old programs this is `%ms`, in new ones a float before a letter.
                'a' if self.eat("sS[").is_some() => return None,
                c if allocates || c == 'p' => Use::Stores(size_of::<usize>()),
                c if "diouxXb".contains(c) => Use::Stores(size),
                // Of a `long double`, only ten bytes are certain to be stored.
                c if "aAeEfFgG".contains(c) => Use::Stores(if letter == 'L' { 10 } else { size }),
                'c' | 'C' => {
                    Use::Stores(width.unwrap_or(1).saturating_mul(if is_wide { 4 } else { 1 }))
                }
                's' | 'S' | '[' => Use::Text { is_wide },
                'n' => Use::Counts(size),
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

fn reader(format: impl Iterator<Item = u32> + Clone) -> Reader<impl Iterator<Item = char> + Clone> {
    let characters = format.map(|c| char::from_u32(c).unwrap_or('?')).peekable();
    Reader { characters, next_argument: 0 }
}

pub fn printed(format: impl Iterator<Item = u32> + Clone) -> impl Iterator<Item = Conversion> {
    let mut reader = reader(format);
    std::iter::from_fn(move || reader.printed()).fuse()
}

pub fn scanned(format: impl Iterator<Item = u32> + Clone) -> impl Iterator<Item = Conversion> {
    let mut reader = reader(format);
    std::iter::from_fn(move || reader.scanned()).fuse()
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

    fn print(format: &str) -> Vec<(usize, Use, Precision)> {
        printed(format.chars().map(u32::from)).map(|c| (c.argument, c.usage, c.precision)).collect()
    }

    fn scan(format: &str) -> Vec<(usize, Use)> {
        scanned(format.chars().map(u32::from)).map(|c| (c.argument, c.usage)).collect()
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
