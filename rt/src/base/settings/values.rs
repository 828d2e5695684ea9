//! The types of the settings' values.

/// The most frames that a backtrace has.
pub const MAX_DEPTH: usize = 64;

/// The limits of the quarantine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Budget {
    /// The limit on the sum of sizes. Batches and spare memory are fractions of this.
    pub bytes: usize,
    /// The limit on the memory that is kept.
    pub memory: usize,
}

impl Budget {
    /// Blocks wait as long as under AddressSanitizer, which needs some 500 MB to do that for small
    /// ones. Only the tiniest, for which it needs over a gigabyte, leave earlier.
    pub const DEFAULT: Budget = Budget { bytes: 256 << 20, memory: 480 << 20 };

    /// A figure that the user gives is one that the memory must not pass.
    pub fn strict(bytes: usize) -> Budget {
        Budget { bytes, memory: bytes }
    }
}

/// Which blocks a leak report lists.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Listing {
    Off,
    Lost,
    All,
}

/// How grave a message is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Debug,
    Info,
    Warning,
    Error,
}

impl Level {
    pub const ALL: [Level; 4] = [Level::Debug, Level::Info, Level::Warning, Level::Error];

    pub fn name(self) -> &'static str {
        ["DEBUG", "INFO", "WARN", "ERROR"][self as usize]
    }
}

/// What becomes of an access that leaves its object and lands in valid memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    Off,
    /// It is an error if nothing else can explain it, and otherwise a warning.
    On,
    /// It is always an error.
    Strict,
}

/// Whose reports the runtime's look like.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Original,
    AddressSanitizer,
    LeakSanitizer,
}

impl Layout {
    /// The name that a sanitizer's lines give. Our own layout uses it only where tools look for it.
    pub fn tool_name(self) -> &'static str {
        match self {
            Layout::LeakSanitizer => "LeakSanitizer",
            Layout::AddressSanitizer | Layout::Original => "AddressSanitizer",
        }
    }
}

/// How a process ends after a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// An error aborts, a fault ends by its own signal, and a leak leaves the status alone.
    Natural,
    Status(u8),
    Abort,
}

/// What the runtime does about one fatal signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    /// It leaves the signal alone.
    Never,
    /// The signal has its default action, even if UBSan's runtime has caught it.
    Default,
    /// It reports a signal that an instruction raised, unless anyone has chosen what the signal does.
    IfUnclaimed,
    /// It reports the signal wherever that comes from, until the program installs a handler.
    UntilReplaced,
    /// It reports the signal wherever that comes from, and the program cannot install a handler.
    Exclusive,
}

/// The handling of each fatal signal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Signals {
    pub segv: Handling,
    pub bus: Handling,
    pub fpe: Handling,
    pub ill: Handling,
    pub trap: Handling,
    pub abort: Handling,
}

impl Signals {
    /// `faults` are the signals of bad accesses and bad arithmetic. Programs raise the others on purpose.
    pub const fn new(faults: Handling, others: Handling) -> Signals {
        Signals { segv: faults, bus: faults, fpe: faults, ill: others, trap: others, abort: others }
    }

    pub fn each_mut(&mut self) -> [&mut Handling; 6] {
        let Signals { segv, bus, fpe, ill, trap, abort } = self;
        [segv, bus, fpe, ill, trap, abort]
    }
}
