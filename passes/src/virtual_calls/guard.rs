//! The machine code before a virtual call. As in `checks::guard`, it is one statement with a cold
//! stub, and only a filter.

use coretrace_abi::shadow::{GRANULE_SHIFT, MAX_SPAN, OFFSET};
use coretrace_abi::slow_path::IS_IN_STUB;
use coretrace_abi::symbols::{GOOD_VIRTUAL_CALLS, VIRTUAL_CALL};
use coretrace_abi::virtual_calls::{
    JUMP_BEFORE_READ, LANDING, NULL_LIMIT, SET_MASK, SLOT_FACTOR, Site, key,
};

use crate::ir::{Builder, Value};

const RETRY: &str = ".Lcoretrace_retry${:uid}";
const ASK: &str = ".Lcoretrace_ask${:uid}";
const DONE: &str = ".Lcoretrace_done${:uid}";

/// The operands.
const THIS: &str = "${0}";
const SLOT: &str = "${1}";
const STATIC_TYPE: &str = "${2:c}";
/// Neither register holds an argument, so both are free before a call.
const CLOBBERS: &str = "~{r10},~{r11},~{flags}";

pub struct Guard {
    pub site: Site,
    pub this: Value,
    pub slot: Value,
    /// A string constant.
    pub static_type: Value,
    pub salt: u64,
}

impl Guard {
    pub fn emit(&self, builder: &Builder) {
        let text = if self.site.traces() {
            self.ask(0)
        } else if builder.block().function().has("optnone") {
            // A debugger that steps into a stub finds no line there, and stops.
            format!("{}\nje {DONE}\n{}\n{}\n{DONE}:", self.filter(), retry(), self.ask(0))
        } else {
            // The jump is spelt out, since the runtime reads the site from it.
            let back = format!(".byte 0xe9\n.long {DONE} - . - 4");
            let stub = format!("{RETRY}:\n{}\n{}\n{back}", retry(), self.ask(IS_IN_STUB));
            format!("{}\njne {RETRY}\n{DONE}:\n.subsection 1\n{stub}\n.previous", self.filter())
        };
        let slot = if self.fixed_slot().is_some() { 'i' } else { 'r' };
        let (constraints, void) = (format!("r,{slot},i,{CLOBBERS}"), builder.module.void_type());
        builder.assembly(&text, &constraints, void, &[self.this, self.slot, self.static_type]);
    }

    fn fixed_slot(&self) -> Option<u64> {
        i32::try_from(self.slot.as_constant()?).ok().map(|slot| slot as u64)
    }

    /// Asks about a null or dead object. Otherwise compares the call's key, left in `r11`, with the
    /// first of its set, whose address is left in `r10`.
    fn filter(&self) -> String {
        let fixed_part = key(self.salt, 0, self.fixed_slot().unwrap_or(0)) as i64;
        let varying_part = match self.fixed_slot() {
            Some(_) => String::new(),
            None => format!("imulq $${SLOT_FACTOR}, {SLOT}, %r10\naddq %r10, %r11"),
        };
        [
            format!("movabsq $${fixed_part}, %r11"),
            varying_part,
            format!("cmpq $${}, {THIS}", NULL_LIMIT - 1),
            format!("{}\n.long {ASK} - . - 4", bytes(&JUMP_BEFORE_READ)),
            format!("addq ({THIS}), %r11"),
            format!("movq {THIS}, %r10\nshrq $${GRANULE_SHIFT}, %r10"),
            format!("cmpb $${MAX_SPAN}, {OFFSET}(%r10)\nja {ASK}"),
            format!("movl %r11d, %r10d\nandl $${SET_MASK}, %r10d"),
            format!("addq {GOOD_VIRTUAL_CALLS}@GOTPCREL(%rip), %r10"),
            "cmpq %r11, (%r10)".to_owned(),
        ]
        .join("\n")
    }

    fn ask(&self, flags: i32) -> String {
        [
            format!("movabsq $${}, %r11\npushq %r11", self.salt as i64),
            format!("leaq {STATIC_TYPE}(%rip), %r11\npushq %r11"),
            format!("pushq {SLOT}\npushq {THIS}\npushq $${}", self.site.encode() | flags),
            format!("callq *{VIRTUAL_CALL}@GOTPCREL(%rip)"),
        ]
        .join("\n")
    }
}

/// Tries the second key of the set.
fn retry() -> String {
    format!("cmpq %r11, 8(%r10)\nje {DONE}\n{ASK}:\n{}", bytes(&LANDING))
}

fn bytes(code: &[u8]) -> String {
    format!(".byte {}", code.iter().map(u8::to_string).collect::<Vec<_>>().join(", "))
}
