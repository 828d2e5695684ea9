//! Reads at addresses that may be anything.

use crate::sys::memory::{PAGE, is_readable};

/// This is longer than the names of deeply nested templates.
const LONGEST_TEXT: usize = 1 << 20;

/// Asks the kernel once for each page, and so must not outlive one inspection.
#[derive(Default)]
pub struct Memory {
    readable_pages: Vec<usize>,
}

impl Memory {
    fn byte(&mut self, address: usize) -> Option<u8> {
        let page = address / PAGE;
        if !self.readable_pages.contains(&page) {
            is_readable(address).then(|| self.readable_pages.push(page))?;
        }
        // SAFETY: the kernel could read this page. Only a race in the program can have unmapped it.
        Some(unsafe { (address as *const u8).read_volatile() })
    }

    pub fn word(&mut self, address: usize) -> Option<usize> {
        let mut bytes = [0; size_of::<usize>()];
        for (index, byte) in bytes.iter_mut().enumerate() {
            *byte = self.byte(address.checked_add(index)?)?;
        }
        Some(usize::from_ne_bytes(bytes))
    }

    /// The word that is `index` words from `address`.
    pub fn field(&mut self, address: usize, index: isize) -> Option<usize> {
        self.word(address.checked_add_signed(index * size_of::<usize>() as isize)?)
    }

    /// A C string.
    pub fn text(&mut self, address: usize) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        for at in address..address.checked_add(LONGEST_TEXT)? {
            match self.byte(at)? {
                0 => return Some(text),
                byte => text.push(byte),
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::memory::Pages;

    #[test]
    fn a_read_that_runs_into_an_inaccessible_page_fails() {
        let (open, closed) = Pages::new(2 * PAGE).unwrap().split_at(PAGE);
        closed.make_inaccessible().unwrap();
        let (end, mut memory) = (open.range().end, Memory::default());
        assert_eq!(memory.word(end - 8), Some(0));
        assert_eq!([end - 7, 0, 1 << 63, usize::MAX].map(|at| memory.word(at)), [None; 4]);
    }
}
