//! Decodes the instructions of one function. The layouts are those of LLVM's `BitcodeWriter.cpp`.

use anyhow::{Result, bail};

use super::bitstream::{Block, Record};
use super::codes::function::*;
use super::codes::{block, symtab};
use super::debug_info::DebugInfo;
use super::ir::{Instruction, Opcode, Value};
use super::values::{Operands, Type, Types, signed};

const BINOP_ADD: u64 = 0;
const BINOP_MUL: u64 = 2;
const CAST_ZEXT: u64 = 1;
const CAST_SEXT: u64 = 2;

/// This bit of a call's calling convention says that fast-math flags follow.
const CALL_FMF: u64 = 1 << 17;

/// `values` has all that precede the function's first instruction, and gains their results.
pub fn instructions(
    body: &Block,
    types: &Types,
    debug_info: &DebugInfo,
    values: &mut Vec<Value>,
) -> Result<Vec<Instruction>> {
    let mut instructions = Vec::<Instruction>::new();
    let mut last_location = &[][..];
    for record in &body.records {
        match record.code {
            DECLAREBLOCKS | OPERAND_BUNDLE | BLOCKADDR_USERS => {}
            DEBUG_RECORD_VALUE..=DEBUG_RECORD_LABEL => {}
            DEBUG_LOC | DEBUG_LOC_AGAIN => {
                if record.code == DEBUG_LOC {
                    last_location = &record.fields;
                }
                if let Some(last) = instructions.last_mut()
                    && matches!(last.opcode, Opcode::Call | Opcode::Array { .. })
                    && let [line, column, scope, ..] = *last_location
                {
                    last.location = debug_info.location(scope, line, column);
                }
            }
            _ => {
                let decoded = decode(record, types, values)?;
                if decoded.has_result {
                    values.push(Value::Result(instructions.len()));
                }
                let Decoded { opcode, operands, successors, .. } = decoded;
                let (location, name) = (None, String::new());
                instructions.push(Instruction { opcode, operands, successors, location, name });
            }
        }
    }
    // [value, name...]
    for entry in body.records_in(block::VALUE_SYMTAB).filter(|it| it.code == symtab::ENTRY) {
        if let Some(&Value::Result(index)) = values.get(entry.field(0)? as usize)
            && matches!(instructions[index].opcode, Opcode::Array { .. })
        {
            instructions[index].name = entry.text(1);
        }
    }
    Ok(instructions)
}

struct Decoded {
    opcode: Opcode,
    operands: Vec<Value>,
    successors: Option<Vec<usize>>,
    has_result: bool,
}

impl Decoded {
    fn value(opcode: Opcode, operands: Vec<Value>) -> Decoded {
        Decoded { opcode, operands, successors: None, has_result: true }
    }

    fn effect(opcode: Opcode, operands: Vec<Value>) -> Decoded {
        Decoded { opcode, operands, successors: None, has_result: false }
    }

    fn then<'a>(self, successors: impl IntoIterator<Item = &'a u64>) -> Decoded {
        let successors = successors.into_iter().map(|&block| block as usize).collect();
        Decoded { successors: Some(successors), ..self }
    }
}

fn decode(record: &Record, types: &Types, values: &[Value]) -> Result<Decoded> {
    let fields = &record.fields[..];
    let mut rest = Operands { fields, values };
    let plain_branch = || Decoded::effect(Opcode::Other, Vec::new());
    Ok(match record.code {
        // [attributes, calling convention, fast-math flags?, call...]
        CALL => {
            rest.skip(if record.field(1)? & CALL_FMF == 0 { 2 } else { 3 })?;
            call(rest, types)?
        }
        // [attributes, calling convention, normal block, unwind block, call...]
        INVOKE => {
            rest.skip(4)?;
            call(rest, types)?.then([&fields[2]])
        }
        // [attributes, calling convention, default block, count, other blocks..., call...]
        CALLBR => {
            let count = record.field(3)?;
            rest.skip(count.saturating_add(4))?;
            call(rest, types)?.then(fields[4..][..count as usize].iter().chain([&fields[2]]))
        }
        // [element type, type of the count, count by its absolute number]
        ALLOCA => {
            let count = values.get(record.field(2)? as usize).copied().unwrap_or(Value::Other);
            let is_single = count == Value::Integer(1)
                && types.get(record.field(1)?) == Type::Integer { bits: 32 };
            let is_of_bytes = types.get(record.field(0)?) == Type::Integer { bits: 8 };
            let opcode = if is_single { Opcode::Variable } else { Opcode::Array { is_of_bytes } };
            Decoded::value(opcode, vec![count])
        }
        // [address, type, alignment, is volatile]
        LOAD | LOADATOMIC => {
            let address = rest.typed_value()?;
            let is_plain = matches!(rest.fields, [_, _, 0]);
            Decoded::value(if is_plain { Opcode::Load } else { Opcode::Other }, vec![address])
        }
        // [address, value, alignment, is volatile]
        STORE | STOREATOMIC => {
            let operands = vec![rest.typed_value()?, rest.typed_value()?];
            let is_plain = matches!(rest.fields, [_, 0]);
            Decoded::effect(if is_plain { Opcode::Store } else { Opcode::Other }, operands)
        }
        // [left, right, operator]
        BINOP => {
            let operands = vec![rest.typed_value()?, rest.value()?];
            match rest.field()? {
                BINOP_ADD => Decoded::value(Opcode::Add, operands),
                BINOP_MUL => Decoded::value(Opcode::Multiply, operands),
                _ => Decoded::value(Opcode::Other, operands),
            }
        }
        // [value, type, kind]
        CAST => {
            let operand = rest.typed_value()?;
            let extends = matches!(rest.fields, [_, CAST_ZEXT | CAST_SEXT, ..]);
            Decoded::value(if extends { Opcode::Extend } else { Opcode::Other }, vec![operand])
        }
        // [flags, element type, operands...]
        GEP => {
            rest.skip(2)?;
            Decoded::value(Opcode::Other, rest.remaining_typed_values()?)
        }
        // [type, pairs of signed value and block...]
        PHI => {
            let distances = fields.iter().skip(1).step_by(2).map(|&field| signed(field) as u64);
            Decoded::value(Opcode::Other, distances.filter_map(|it| rest.earlier(it)).collect())
        }
        CMP2 | VSELECT | INSERTELT => {
            Decoded::value(Opcode::Other, vec![rest.typed_value()?, rest.value()?])
        }
        INSERTVAL | ATOMICRMW => {
            Decoded::value(Opcode::Other, vec![rest.typed_value()?, rest.typed_value()?])
        }
        CMPXCHG => {
            let operands = vec![rest.typed_value()?, rest.typed_value()?, rest.value()?];
            Decoded::value(Opcode::Other, operands)
        }
        EXTRACTELT | SHUFFLEVEC | VAARG | EXTRACTVAL | UNOP | FREEZE | LANDINGPAD | CATCHPAD
        | CLEANUPPAD => Decoded::value(Opcode::Other, Vec::new()),
        FENCE => Decoded::effect(Opcode::Other, Vec::new()),

        RET => Decoded::effect(Opcode::Other, rest.remaining_typed_values()?).then([]),
        // [block, other block?, condition?]
        BR => plain_branch().then(fields.iter().take(2)),
        // [type, value, default block, pairs of case and block...]
        SWITCH => plain_branch().then(fields.iter().skip(2).step_by(2)),
        // [type, address, blocks...]
        INDIRECTBR => {
            Decoded::effect(Opcode::IndirectBranch, Vec::new()).then(fields.iter().skip(2))
        }
        UNREACHABLE => Decoded::effect(Opcode::Unreachable, Vec::new()).then([]),
        RESUME | CLEANUPRET | CATCHRET => plain_branch().then([]),
        CATCHSWITCH => Decoded::value(Opcode::Other, Vec::new()).then([]),
        unknown => bail!("instruction {unknown} is newer than this version of CoreTrace"),
    })
}

/// Decodes the end of a call's record: [function type, callee, arguments...].
fn call(mut rest: Operands, types: &Types) -> Result<Decoded> {
    let signature = types.signature(rest.field()?)?;
    let mut operands = vec![rest.typed_value()?];
    for _ in 0..signature.parameters {
        operands.push(rest.value()?);
    }
    operands.extend(rest.remaining_typed_values()?);
    Ok(Decoded { has_result: signature.has_result, ..Decoded::value(Opcode::Call, operands) })
}
