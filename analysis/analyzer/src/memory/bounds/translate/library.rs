//! What the C library does to buffers. The buffer model says which functions write; this adds what
//! its lines cannot say.

use super::{Access, Event, Translator};
use crate::memory::bounds::Region;
use crate::memory::bounds::facts::Reason;
use crate::memory::bounds::term::{Key, Term};
use crate::memory::format::{self, Piece};
use crate::models::Effect;
use crate::tree::{Call, Expr};

/// The numbers of the arguments that give a buffer, and of those whose product is a size in bytes.
type Stretch = (usize, &'static [usize]);

fn reads(function: &str) -> &'static [Stretch] {
    match function {
        "memcpy" | "mempcpy" | "memmove" | "write" | "pwrite" | "pwrite64" | "send" | "sendto"
        | "bind" | "connect" => &[(1, &[2])],
        "memcmp" | "bcmp" => &[(0, &[2]), (1, &[2])],
        "bcopy" => &[(0, &[2])],
        "setsockopt" => &[(3, &[4])],
        "fwrite" | "fwrite_unlocked" => &[(0, &[1, 2])],
        _ => &[],
    }
}

fn writes(function: &str) -> &'static [Stretch] {
    match function {
        "fread" | "fread_unlocked" | "qsort" => &[(0, &[1, 2])],
        "getnameinfo" => &[(2, &[3]), (4, &[5])],
        "inet_ntop" | "readlinkat" => &[(2, &[3])],
        "strerror_r" | "ttyname_r" => &[(1, &[2])],
        _ => &[],
    }
}

/// The arguments whose product is the size of the block that a function returns.
fn allocation(function: &str) -> Option<&'static [usize]> {
    Some(match function {
        "malloc" | "valloc" | "alloca" => &[0],
        "calloc" => &[0, 1],
        "realloc" | "aligned_alloc" | "memalign" => &[1],
        "reallocarray" => &[1, 2],
        _ => return None,
    })
}

fn name_of(call: &Call) -> &str {
    call.name.trim_start_matches("__builtin_")
}

impl<'a> Translator<'a> {
    /// Returns whether a model says what the callee writes.
    pub(super) fn modelled_writes(&mut self, at: &'a Expr, call: &'a Call) -> bool {
        let mut is_modelled = false;
        for effect in self.context.effects(call) {
            let Effect::Writes { buffer, size } = *effect else { continue };
            is_modelled = true;
            let Some(base) = call.argument(buffer) else { continue };
            let mut access = self.stretch(at, call, base, true);
            access.bytes = match (size, &call.arguments[buffer + 1..]) {
                (Some(size), _) => Some(self.product(call, &[size])),
                (None, []) => None,
                _ if call.name.contains("printf") => {
                    Some(self.printed(call, buffer + 1).shifted(1))
                }
                (None, [(text, _)]) => Some(self.length(text).shifted(1)),
                _ => continue,
            };
            if name_of(call) == "strcat" {
                access = self.appended(access);
            }
            self.events.push(Event::Access(access));
        }
        is_modelled
    }

    /// Counts the string that is there already among the bytes that are written.
    fn appended(&mut self, access: Access<'a>) -> Access<'a> {
        let before = match self.length(access.base) {
            Term::Unknown => Term::Number(0),
            length => length,
        };
        Access { bytes: access.bytes.map(|bytes| bytes.plus(before)), ..access }
    }

    /// Returns the strings whose lengths the call sets.
    pub(super) fn library(
        &mut self,
        at: &'a Expr,
        call: &'a Call,
        result: Option<Key>,
    ) -> Vec<(Key, Term)> {
        let name = name_of(call);
        for (stretches, is_write) in [(writes(name), true), (reads(name), false)] {
            for &(buffer, size) in stretches {
                let Some(base) = call.argument(buffer) else { continue };
                let bytes = Some(self.product(call, size));
                let access = Access { bytes, ..self.stretch(at, call, base, is_write) };
                self.events.push(Event::Access(access));
            }
        }
        match name {
            "scanf" => self.scan(at, call, 0),
            "fscanf" | "sscanf" => self.scan(at, call, 1),
            _ => {}
        }
        if let Some(result) = result {
            self.library_result(at, call, result);
        }
        Vec::from_iter(self.string(at, call))
    }

    fn string(&mut self, at: &'a Expr, call: &'a Call) -> Option<(Key, Term)> {
        let first = call.argument(0)?;
        let length = match name_of(call) {
            "strdup" => return Some((self.length_key(at)?, self.length(first))),
            "strcpy" | "stpcpy" => self.length(call.argument(1)?),
            "strcat" => self.length(first).plus(self.length(call.argument(1)?)),
            "sprintf" => {
                let pieces = format::printed(call.argument(1)?.string_literal()?.0)?;
                let varies = |it: &Piece| matches!(*it, Piece::Bytes(a, b) if Some(a) != b);
                (!pieces.iter().any(varies)).then(|| self.printed(call, 1))?
            }
            "strncat" => {
                let added = [self.product(call, &[2]), self.length(call.argument(1)?)];
                let bytes = Some(Term::Capped(added.into()).shifted(1));
                let access = Access { bytes, ..self.stretch(at, call, first, true) };
                let access = self.appended(access);
                self.events.push(Event::Access(access));
                return None;
            }
            _ => return None,
        };
        Some((self.length_key(first)?, length))
    }

    /// A line can be as long as the buffer that `fgets` has filled.
    pub(super) fn line_read(&mut self, call: &Call) {
        let line = call.argument(0).filter(|_| name_of(call) == "fgets");
        if let Some(key) = line.and_then(|line| self.length_key(line)) {
            let most = self.product(call, &[1]).shifted(-1);
            self.events.push(Event::Limit(key, [Term::Of(key), most], Reason::Result));
        }
    }

    fn library_result(&mut self, at: &Expr, call: &Call, result: Key) {
        let name = name_of(call);
        if let Some(size) = allocation(name) {
            let bytes = self.product(call, size);
            let region = if name == "alloca" { Region::Stack } else { Region::Heap };
            return self.allocate(at, result, region, bytes);
        }
        let size = match (name, call.argument(0)) {
            ("strdup", Some(string)) => {
                let bytes = self.length(string).shifted(1);
                return self.allocate(at, result, Region::Heap, bytes);
            }
            ("min", Some(_)) if call.is_std(&["min"]) && call.arguments.len() == 2 => {
                for index in 0..2 {
                    let most = self.product(call, &[index]);
                    self.events.push(Event::Limit(
                        result,
                        [Term::Of(result), most],
                        Reason::Result,
                    ));
                }
                return;
            }
            ("accept" | "accept4" | "fgetc" | "getc" | "getchar" | "open" | "socket", _) => {
                return self.can_fail(at, result);
            }
            ("read" | "pread" | "pread64" | "recv" | "recvfrom" | "readlink", _) => {
                self.can_fail(at, result);
                2
            }
            ("fread" | "fread_unlocked", _) => 2,
            ("strnlen", _) => 1,
            // These return the length that they needed, so the size is only the first bad result.
            ("snprintf" | "vsnprintf", _) if can_truncate(call) => 1,
            _ => return,
        };
        let most = self.product(call, &[size]);
        self.at_most(at, result, most);
    }

    fn scan(&mut self, at: &'a Expr, call: &'a Call, format: usize) {
        let literal = call.argument(format).and_then(Expr::string_literal);
        let strings = literal.and_then(|(literal, _)| format::scanned(literal));
        for (index, width) in strings.unwrap_or_default() {
            // The string that `sscanf` reads limits what it stores.
            let is_limited = width.is_none() && name_of(call) == "sscanf";
            if let Some(base) = call.argument(format + 1 + index).filter(|_| !is_limited) {
                let bytes = width.map(|width| Term::Number(width + 1));
                let access = Access { bytes, ..self.stretch(at, call, base, true) };
                self.events.push(Event::Access(access));
            }
        }
    }

    /// The least length that the format in this argument gives.
    fn printed(&mut self, call: &Call, format: usize) -> Term {
        let literal = call.argument(format).and_then(Expr::string_literal);
        let Some(pieces) = literal.and_then(|(literal, _)| format::printed(literal)) else {
            return Term::Unknown;
        };
        let (mut fixed, mut strings) = (0, Term::Number(0));
        for piece in pieces {
            match piece {
                Piece::Bytes(least, _) => fixed += least,
                Piece::String(index) => {
                    let string = call.argument(format + 1 + index);
                    strings = strings.plus(string.map_or(Term::Unknown, |it| self.length(it)));
                }
            }
        }
        strings.shifted(fixed)
    }

    fn product(&mut self, call: &Call, arguments: &[usize]) -> Term {
        arguments.iter().fold(Term::Number(1), |product, &index| {
            product.product(call.argument(index).map_or(Term::Unknown, |it| self.value(it)))
        })
    }
}

/// Whether the text of a call of `snprintf` may be too long for its buffer.
fn can_truncate(call: &Call) -> bool {
    let size = call.argument(1).and_then(Expr::constant);
    let literal = call.argument(2).and_then(Expr::string_literal);
    let most = literal.and_then(|(literal, _)| format::printed(literal)).and_then(|pieces| {
        let most = |piece: &Piece| match *piece {
            Piece::Bytes(_, most) => most,
            Piece::String(index) => Some(call.argument(3 + index)?.string_literal()?.1 as i64),
        };
        pieces.iter().map(most).sum::<Option<i64>>()
    });
    size != Some(0) && most.is_none_or(|most| size.is_some_and(|size| most >= size))
}
