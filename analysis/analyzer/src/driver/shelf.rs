//! Holds the units' modules between parsing and linking, in a bounded amount of memory.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Mutex;
use std::{env, io};

use anyhow::{Context, Result};

/// Enough for the modules of several hundred units.
pub const MEMORY_BYTES: usize = 64 << 20;

pub struct Shelf {
    scratch_root: fn() -> io::Result<PathBuf>,
    state: Mutex<State>,
}

struct State {
    room: usize,
    /// It has no name, so it goes when the process does.
    overflow: Option<File>,
    overflow_length: u64,
}

pub enum Shelved {
    InMemory(Vec<u8>),
    InFile {
        offset: u64,
        length: usize,
    },
    /// There was no room, and the cache has a copy.
    Dropped,
}

impl Shelf {
    pub fn new(room: usize, scratch_root: fn() -> io::Result<PathBuf>) -> Shelf {
        Shelf { scratch_root, state: State { room, overflow: None, overflow_length: 0 }.into() }
    }

    pub fn put(&self, bytes: Vec<u8>, is_cached: bool) -> Result<Shelved> {
        let mut state = self.state.lock().expect("nothing panics under this lock");
        if let Some(room) = state.room.checked_sub(bytes.len()) {
            state.room = room;
            return Ok(Shelved::InMemory(bytes));
        }
        if is_cached {
            return Ok(Shelved::Dropped);
        }
        let offset = state.overflow_length;
        state.overflow_length += bytes.len() as u64;
        let mut write = || {
            let file = match &mut state.overflow {
                Some(file) => file,
                none => none.insert(tempfile::tempfile_in((self.scratch_root)()?)?),
            };
            file.write_all_at(&bytes, offset)
        };
        write().with_context(|| {
            let folder = env::temp_dir();
            format!("cannot keep the units in '{}'; set TMPDIR or use a cache", folder.display())
        })?;
        Ok(Shelved::InFile { offset, length: bytes.len() })
    }

    pub fn get(&self, shelved: &Shelved) -> Result<Option<Vec<u8>>> {
        match *shelved {
            Shelved::InMemory(ref bytes) => Ok(Some(bytes.clone())),
            Shelved::InFile { offset, length } => {
                let state = self.state.lock().expect("nothing panics under this lock");
                let file = state.overflow.as_ref().expect("it was put in the file");
                let mut bytes = vec![0; length];
                file.read_exact_at(&mut bytes, offset).context("cannot read a temporary file")?;
                Ok(Some(bytes))
            }
            Shelved::Dropped => Ok(None),
        }
    }
}

#[test]
fn what_memory_has_no_room_for_goes_to_a_file_unless_it_is_cached() -> Result<()> {
    let shelf = Shelf::new(4, || Ok(env::temp_dir()));
    let puts = [("abc", true), ("de", false), ("fg", true), ("hij", false)];
    let shelved = puts.map(|(text, is_cached)| shelf.put(text.into(), is_cached).unwrap());
    assert!(matches!(shelved[1], Shelved::InFile { .. }));
    let back = shelved.map(|it| shelf.get(&it).unwrap());
    assert_eq!(back, [Some("abc"), Some("de"), None, Some("hij")].map(|it| it.map(Vec::from)));
    Ok(())
}
