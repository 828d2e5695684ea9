//! The numbers of blocks and records, named as in LLVM's `LLVMBitCodes.h`. LLVM promises to read
//! old bitcode, so a number never changes its meaning.

pub mod block {
    pub const MODULE: u64 = 8;
    pub const CONSTANTS: u64 = 11;
    pub const FUNCTION: u64 = 12;
    pub const VALUE_SYMTAB: u64 = 14;
    pub const METADATA: u64 = 15;
    pub const METADATA_ATTACHMENT: u64 = 16;
    pub const TYPE: u64 = 17;
    pub const STRTAB: u64 = 23;
}

pub mod module {
    pub const TRIPLE: u64 = 2;
    pub const ASM: u64 = 4;
    pub const GLOBALVAR: u64 = 7;
    pub const FUNCTION: u64 = 8;
    pub const ALIAS: u64 = 14;
    pub const IFUNC: u64 = 18;
}

pub mod types {
    pub const NUMENTRY: u64 = 1;
    pub const VOID: u64 = 2;
    pub const INTEGER: u64 = 7;
    pub const STRUCT_NAME: u64 = 19;
    pub const FUNCTION: u64 = 21;
}

pub mod constant {
    pub const SETTYPE: u64 = 1;
    pub const NULL: u64 = 2;
    pub const INTEGER: u64 = 4;
    pub const INLINEASM: u64 = 30;
}

pub mod metadata {
    pub const NAME: u64 = 4;
    pub const KIND: u64 = 6;
    pub const NAMED_NODE: u64 = 10;
    pub const FILE: u64 = 16;
    pub const SUBPROGRAM: u64 = 21;
    pub const LEXICAL_BLOCK: u64 = 22;
    pub const LEXICAL_BLOCK_FILE: u64 = 23;
    pub const STRINGS: u64 = 35;
    pub const GLOBAL_DECL_ATTACHMENT: u64 = 36;
    pub const INDEX_OFFSET: u64 = 38;
    pub const INDEX: u64 = 39;
}

pub mod symtab {
    pub const ENTRY: u64 = 1;
}

pub mod function {
    pub const DECLAREBLOCKS: u64 = 1;
    pub const BINOP: u64 = 2;
    pub const CAST: u64 = 3;
    pub const EXTRACTELT: u64 = 6;
    pub const INSERTELT: u64 = 7;
    pub const SHUFFLEVEC: u64 = 8;
    pub const RET: u64 = 10;
    pub const BR: u64 = 11;
    pub const SWITCH: u64 = 12;
    pub const INVOKE: u64 = 13;
    pub const UNREACHABLE: u64 = 15;
    pub const PHI: u64 = 16;
    pub const ALLOCA: u64 = 19;
    pub const LOAD: u64 = 20;
    pub const VAARG: u64 = 23;
    pub const EXTRACTVAL: u64 = 26;
    pub const INSERTVAL: u64 = 27;
    pub const CMP2: u64 = 28;
    pub const VSELECT: u64 = 29;
    pub const INDIRECTBR: u64 = 31;
    pub const DEBUG_LOC_AGAIN: u64 = 33;
    pub const CALL: u64 = 34;
    pub const DEBUG_LOC: u64 = 35;
    pub const FENCE: u64 = 36;
    pub const RESUME: u64 = 39;
    pub const LOADATOMIC: u64 = 41;
    pub const GEP: u64 = 43;
    pub const STORE: u64 = 44;
    pub const STOREATOMIC: u64 = 45;
    pub const CMPXCHG: u64 = 46;
    pub const LANDINGPAD: u64 = 47;
    pub const CLEANUPRET: u64 = 48;
    pub const CATCHRET: u64 = 49;
    pub const CATCHPAD: u64 = 50;
    pub const CLEANUPPAD: u64 = 51;
    pub const CATCHSWITCH: u64 = 52;
    pub const OPERAND_BUNDLE: u64 = 55;
    pub const UNOP: u64 = 56;
    pub const CALLBR: u64 = 57;
    pub const FREEZE: u64 = 58;
    pub const ATOMICRMW: u64 = 59;
    pub const BLOCKADDR_USERS: u64 = 60;
    pub const DEBUG_RECORD_VALUE: u64 = 61;
    pub const DEBUG_RECORD_LABEL: u64 = 65;
}
