//! Which object files make which programs, when no build system says.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::Result;
use object::{Object, ObjectSymbol};

/// The global symbols of an object file.
#[derive(Default)]
pub struct Symbols {
    defined: HashSet<Vec<u8>>,
    needed: Vec<Vec<u8>>,
}

/// The objects of one program, as positions in a list of object files.
#[derive(Debug, PartialEq, Eq)]
pub struct Program {
    pub main: usize,
    /// All the program's objects, including the one with `main`.
    pub objects: BTreeSet<usize>,
}

impl Symbols {
    pub fn read(object: &Path) -> Result<Symbols> {
        let bytes = std::fs::read(object)?;
        let file = object::File::parse(&*bytes)?;
        let mut symbols = Symbols::default();
        for symbol in file.symbols().filter(ObjectSymbol::is_global) {
            let name = symbol.name_bytes()?.to_vec();
            if symbol.is_undefined() {
                symbols.needed.push(name);
            } else {
                symbols.defined.insert(name);
            }
        }
        Ok(symbols)
    }
}

/// Makes a program for each object that defines `main`. A sole program takes all objects, as some
/// may only register tests. Otherwise each takes those that it needs, as from an archive.
pub fn group(all: &[&Symbols]) -> Vec<Program> {
    let (mains, others): (Vec<_>, Vec<_>) =
        (0..all.len()).partition(|&index| all[index].defined.contains(&b"main"[..]));
    if let [main] = mains[..] {
        return vec![Program { main, objects: (0..all.len()).collect() }];
    }
    let program = |main: usize| {
        let (mut objects, mut unread) = (BTreeSet::from([main]), vec![main]);
        while let Some(next) = unread.pop() {
            for name in &all[next].needed {
                let defines = |&&index: &&usize| all[index].defined.contains(name);
                let definer = objects.iter().chain(&others).find(defines).copied();
                unread.extend(definer.filter(|&index| objects.insert(index)));
            }
        }
        Program { main, objects }
    };
    mains.into_iter().map(program).collect()
}

#[test]
fn each_program_takes_what_it_needs_and_a_sole_one_takes_all() {
    let object = |defined: &str, needed: &str| Symbols {
        defined: defined.split(' ').map(Vec::from).collect(),
        needed: needed.split(' ').map(Vec::from).collect(),
    };
    let [leaf, middle, one, two] =
        [("leaf", "middle"), ("middle", "leaf puts"), ("main", "middle"), ("main leaf", "puts")]
            .map(|(defined, needed)| object(defined, needed));
    let program =
        |main, objects: &[usize]| Program { main, objects: objects.iter().copied().collect() };
    assert_eq!(group(&[&two, &leaf, &middle, &one]), [program(0, &[0]), program(3, &[1, 2, 3])]);
    assert_eq!(group(&[&middle, &two]), [program(1, &[0, 1])]);
    assert_eq!(group(&[&leaf, &middle]), []);
}
