//! A finding with its backtraces, which is all that a report shows.

use coretrace_abi::variable::Variable;

use crate::base::depot::BacktraceId;
use crate::base::{modules, settings};
use crate::diagnosis::finding::{Action, Finding};
use crate::diagnosis::journal;
use crate::diagnosis::symbols::{Backtrace, Frame, Position, Symbolizer, demangle};
use crate::memory::heap::{Block, State};
use crate::memory::object::{Object, Storage};
use crate::sys::cpu::Caller;
use crate::sys::{process, thread};

/// The state of the thread where it made the faulty operation.
#[derive(Clone, Copy)]
pub struct Registers {
    pub caller: Caller,
    pub stack_pointer: usize,
}

impl Registers {
    /// The program counter as the first frame shows it, the frame pointer and the stack pointer.
    pub fn in_order(self) -> [usize; 3] {
        [self.caller.return_address.wrapping_sub(1), self.caller.frame_pointer, self.stack_pointer]
    }
}

/// Where an object was made and released. What is not known has no frames.
pub struct Origins {
    pub allocation: Backtrace,
    pub release: Backtrace,
}

impl Origins {
    pub fn of(object: Option<&Object>, symbolizer: &mut Symbolizer) -> Origins {
        let (made, released) = match object.map(|object| &object.storage) {
            Some(Storage::Heap(Block { request, state: State::Released(at), .. })) => {
                (request.backtrace, *at)
            }
            Some(Storage::Heap(block)) => (block.request.backtrace, BacktraceId::EMPTY),
            Some(Storage::Mapping(backtrace)) => (*backtrace, BacktraceId::EMPTY),
            _ => (BacktraceId::EMPTY, BacktraceId::EMPTY),
        };
        let [allocation, release] =
            [made, released].map(|stored| frames(symbolizer, stored.frames(), Some(stored)));
        Origins { allocation, release }
    }
}

pub struct Report<'a> {
    pub finding: &'a Finding,
    pub registers: Registers,
    /// Zero for the main thread, and the kernel's number for any other.
    pub thread: i32,
    pub access: Backtrace,
    pub origins: Origins,
    /// The depth and name of each of the thread's latest calls, if those are traced.
    pub latest_calls: &'a [(u32, String)],
}

impl<'a> Report<'a> {
    /// `return_addresses` lead from the faulty operation outwards.
    pub fn new(
        finding: &'a Finding,
        registers: Registers,
        return_addresses: &[usize],
        latest_calls: &'a [(u32, String)],
        symbolizer: &mut Symbolizer,
    ) -> Report<'a> {
        let origins = Origins::of(finding.object.as_ref(), symbolizer);
        let mut access = frames(symbolizer, return_addresses, None);
        if let (Action::Definition { .. }, Some(variable)) = (finding.action, finding.global()) {
            access.0.insert(0, definition_frame(finding.address, variable));
        }
        let thread = if thread::id() == process::id() { 0 } else { thread::id() };
        Report { finding, registers, thread, access, origins, latest_calls }
    }
}

/// No statement makes a definition, so the variable itself stands in for one.
fn definition_frame(address: usize, variable: Variable<&str>) -> Frame {
    let position = variable.site.rsplit_once(':').and_then(|(file, line)| {
        let compile_dir = std::env::current_dir().unwrap_or_default();
        Some(Position { file: file.into(), compile_dir, line: line.parse().ok()?, column: None })
    });
    let bare = modules::image_at(address, None).map(|image| Frame::at(address, &image, None));
    Frame { function: Some(demangle(variable.name)), position, ..bare.unwrap_or_default() }
}

/// The journal and our own suppressions need names even if the text is to have none.
fn frames(
    symbolizer: &mut Symbolizer,
    addresses: &[usize],
    stored: Option<BacktraceId>,
) -> Backtrace {
    if journal::is_open() || settings::get().suppressions.is_some() {
        symbolizer.symbolize(addresses, stored)
    } else {
        symbolizer.symbolize_if_wanted(addresses, stored)
    }
}
