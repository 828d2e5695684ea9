//! CoreTrace's own flags. `--help` is made from the table, and a test holds the manual to it.

use coretrace_abi::options::{Options, Switch};
use coretrace_abi::stand_in::StandIn;

use crate::Error;
use crate::clang_flags::Meaning;
use crate::job::Job;

pub const INSTRUMENT: &str = "--instrument";

#[derive(Clone, Copy, Debug)]
enum Effect {
    Instrument,
    Modules,
    On(Switch),
    Off(Switch),
    Leaks(Option<Switch>),
    Accepted,
    InMemory,
    Help,
}

use Effect::*;

/// Name, effect and help. In a flag that takes a value, capitals stand for it.
#[rustfmt::skip]
const FLAGS: &[(&str, Effect, &str)] = &[
    (INSTRUMENT, Instrument, "Check the program, and link the runtime"),
    ("--ct-modules=LIST", Modules, "Use only these modules: trace, alloc, bounds, vtable or all, with commas between"),
    ("--ct-alloc", On(Switch::Alloc), "Keep every allocation call, and mark the user's own (default)"),
    ("--ct-no-alloc", Off(Switch::Alloc), "Let the optimizer remove allocation calls"),
    ("--ct-bounds", On(Switch::Bounds), "Check memory accesses (default)"),
    ("--ct-no-bounds", Off(Switch::Bounds), "Do not check memory accesses"),
    ("--ct-bounds-no-abort", On(Switch::NoAbort), "Go on after a report"),
    ("--ct-trace", On(Switch::Trace), "Log each call of your own functions, and its result"),
    ("--ct-no-trace", Off(Switch::Trace), "Undo --ct-trace (default)"),
    ("--ct-alloc-trace", On(Switch::AllocTrace), "Log each allocation and release, with its site"),
    ("--ct-no-alloc-trace", Off(Switch::AllocTrace), "Undo --ct-alloc-trace (default)"),
    ("--ct-leaks=all", Leaks(None), "At exit, report lost and reachable blocks (default); CT_LEAKS overrides these"),
    ("--ct-leaks=lost", Leaks(Some(Switch::LeaksLost)), "Report only lost blocks"),
    ("--ct-leaks=off", Leaks(Some(Switch::LeaksOff)), "Report no leaks"),
    ("--ct-stack", Off(Switch::NoStack), "Check local variables (default)"),
    ("--ct-no-stack", On(Switch::NoStack), "Leave local variables on the real stack, unchecked"),
    ("--ct-use-after-return", Off(Switch::NoUseAfterReturn), "Move checked locals to a fake stack, to catch their use after return (default)"),
    ("--ct-no-use-after-return", On(Switch::NoUseAfterReturn), "Keep checked locals on the real stack"),
    ("--ct-provenance", Off(Switch::NoProvenance), "Catch an index that lands in another object (default)"),
    ("--ct-no-provenance", On(Switch::NoProvenance), "Check only the address of each access"),
    ("--ct-shadow", Accepted, "No effect: the shadow is always on"),
    ("--ct-shadow-aggressive", On(Switch::Aggressive), "Also follow pointers into the middle of objects, and mappings"),
    ("--ct-shadow=aggressive", On(Switch::Aggressive), "The same as --ct-shadow-aggressive"),
    ("--ct-field-bounds", On(Switch::FieldBounds), "Catch an overflow from an array member into the next member"),
    ("--ct-no-field-bounds", Off(Switch::FieldBounds), "Undo --ct-field-bounds (default)"),
    ("--ct-uninit", On(Switch::Uninit), "Catch the use of a value that was never written"),
    ("--ct-no-uninit", Off(Switch::Uninit), "Undo --ct-uninit (default)"),
    ("--ct-container-overflow", On(Switch::ContainerOverflow), "Catch an access between a container's size and its capacity; needs all code checked"),
    ("--ct-no-container-overflow", Off(Switch::ContainerOverflow), "Undo --ct-container-overflow (default)"),
    ("--ct-autofree", On(Switch::AutoFree), "Release allocations that never leave their function"),
    ("--ct-no-autofree", Off(Switch::AutoFree), "Undo --ct-autofree (default)"),
    ("--ct-vcall-trace", On(Switch::VcallTrace), "Show the target of every virtual call"),
    ("--ct-no-vcall-trace", Off(Switch::VcallTrace), "Undo --ct-vcall-trace (default)"),
    ("--ct-vtable-diag", On(Switch::VtableDiag), "Warn of a virtual call on a null, freed, corrupt or unrelated object"),
    ("--ct-no-vtable-diag", Off(Switch::VtableDiag), "Undo --ct-vtable-diag (default)"),
    ("--ct-asan-compat", Off(Switch::NoAsanCompat), "Turn on the program's own code for AddressSanitizer (default)"),
    ("--ct-no-asan-compat", On(Switch::NoAsanCompat), "Leave that code off"),
    ("--ct-optnone", On(Switch::Optnone), "Keep the optimizer off every function; needs no --instrument"),
    ("--ct-no-optnone", Off(Switch::Optnone), "Undo --ct-optnone (default)"),
    ("--ct-stats", On(Switch::Stats), "Print for each file how many accesses were proven, merged, hoisted and left"),
    ("--in-mem", InMemory, "With -S -emit-llvm, write the IR to standard output"),
    ("--in-memory", InMemory, "The same as --in-mem"),
    ("--help", Help, "Show this help; -help shows clang's"),
    ("-h", Help, "The same as --help"),
];

/// Flags for CoreTrace's own tests and ports, which neither the help nor a suggestion names.
const HIDDEN_FLAGS: &[(&str, Effect, &str)] =
    &[("--ct-backend=ir", On(Switch::PortableBackend), "Emit the checks as portable IR")];

/// The switches that mean something in a program that is not checked.
const STANDALONE: &[Switch] = &[Switch::Optnone];

const ALL_MODULES: &str = "all";

/// Further than this many edits, a suggestion is more likely to mislead than to help.
const MOST_EDITS: usize = 2;

/// What the plugin has to do.
pub enum Treatment {
    Plain,
    /// The plugin is loaded for these options alone: no checks and no runtime.
    PluginOnly(Options),
    Instrumented(Options),
}

/// The sum of the flags seen so far.
#[derive(Default)]
pub struct Request {
    pub help: bool,
    pub in_memory: bool,
    instrument: bool,
    options: Options,
    first_needing_instrument: Option<String>,
}

impl Request {
    /// Applies `word` if it is one of our flags, and says whether it was.
    pub fn take(&mut self, word: &str) -> Result<bool, Error> {
        let (name, value) = split_value(word);
        let is_it = |flag: &str, effect| match effect {
            Modules => split_value(flag).0 == name,
            _ => flag == word,
        };
        let Some(&(_, effect, _)) =
            FLAGS.iter().chain(HIDDEN_FLAGS).find(|row| is_it(row.0, row.1))
        else {
            return reject_misspelling(word).map(|()| false);
        };
        match effect {
            Instrument => self.instrument = true,
            Modules => self.choose_modules(value)?,
            On(switch) => self.options.set(switch, true),
            Off(switch) => self.options.set(switch, false),
            Leaks(chosen) => {
                for switch in [Switch::LeaksLost, Switch::LeaksOff] {
                    self.options.set(switch, chosen == Some(switch));
                }
            }
            Accepted => {}
            InMemory => self.in_memory = true,
            Help => self.help = true,
        }
        if effect.needs_instrument() {
            self.first_needing_instrument.get_or_insert_with(|| word.to_owned());
        }
        Ok(true)
    }

    /// Applies one of clang's flags that means the same as one of ours.
    pub fn set(&mut self, switch: Switch, on: bool) {
        self.options.set(switch, on);
    }

    pub fn is_checked(&self, job: &Job) -> bool {
        self.instrument || job.sanitizers.has(StandIn::Address)
    }

    pub fn treatment(&self, job: &Job) -> Result<Treatment, Error> {
        if self.is_checked(job) {
            let mut options = self.options.clone();
            if job.has(Meaning::Recover) {
                options.set(Switch::Recover, true);
            }
            options.set(Switch::EmulatedTls, job.has(Meaning::EmulatedTls));
            if job.sanitizers.opts_out() {
                options.set(Switch::Bounds, false);
            }
            return Ok(Treatment::Instrumented(options));
        }
        // A file that is opted out still gets the flags that its build gives to every file.
        let is_opted_out = job.sanitizers.ever_had_address;
        if let Some(flag) = self.first_needing_instrument.clone().filter(|_| !is_opted_out) {
            return Err(Error::NeedsInstrument { flag });
        }
        let wanted = STANDALONE.iter().filter(|&&switch| self.options.has(switch));
        let words: Vec<_> = wanted.map(|switch| switch.word()).collect();
        if words.is_empty() {
            return Ok(Treatment::Plain);
        }
        Ok(Treatment::PluginOnly(words.join(",").parse().expect("a switch's own word parses")))
    }

    fn choose_modules(&mut self, list: &str) -> Result<(), Error> {
        let named: Vec<_> =
            list.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
        let known: Vec<_> = Switch::MODULES.iter().map(|m| m.word()).chain([ALL_MODULES]).collect();
        if let Some(&module) = named.iter().find(|name| !known.contains(name)) {
            let closest = closest(module, known.iter().copied());
            return Err(Error::UnknownModule { module: module.to_owned(), closest, known });
        }
        for &module in Switch::MODULES {
            self.options
                .set(module, named.contains(&module.word()) || named.contains(&ALL_MODULES));
        }
        Ok(())
    }
}

impl Effect {
    fn needs_instrument(self) -> bool {
        match self {
            Modules | Leaks(_) | Accepted => true,
            On(switch) | Off(switch) => !STANDALONE.contains(&switch),
            Instrument | InMemory | Help => false,
        }
    }
}

/// Each flag's name and help.
pub fn descriptions() -> impl Iterator<Item = (&'static str, &'static str)> {
    FLAGS.iter().map(|&(name, _, help)| (name, help))
}

/// Splits after the `=`, if there is one.
fn split_value(word: &str) -> (&str, &str) {
    word.split_at(word.find('=').map_or(word.len(), |at| at + 1))
}

/// Fails for a word that was meant for us. clang has no flag that looks like these.
fn reject_misspelling(word: &str) -> Result<(), Error> {
    let name = split_value(word).0;
    let stem = name.trim_start_matches('-');
    // After one dash, another first letter is a flag of clang's with its value: `-linstrument`.
    let is_near = (name.starts_with("--") || stem.starts_with('i'))
        && closest(stem, ["instrument"]).is_some();
    if stem.starts_with("ct-") || stem.starts_with("ct_") || is_near {
        let spellings = || FLAGS.iter().map(|row| row.0.trim_end_matches(char::is_uppercase));
        let closest = closest(name, spellings()).or_else(|| closest(word, spellings()));
        return Err(Error::UnknownFlag { flag: word.to_owned(), closest });
    }
    Ok(())
}

fn closest(word: &str, known: impl IntoIterator<Item = &'static str>) -> Option<&'static str> {
    let scored = known.into_iter().map(|name| (strsim::osa_distance(word, name), name));
    scored.min().filter(|&(edits, _)| edits <= MOST_EDITS).map(|(_, name)| name)
}
