//! The tables of types and values, to which records refer by number.

use anyhow::{Context, Result, bail};

use super::bitstream::Block;
use super::codes::{block, constant, types};
use super::ir::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Void,
    Integer { bits: u64 },
    Function(Signature),
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Signature {
    pub parameters: usize,
    pub has_result: bool,
}

pub struct Types(Vec<Type>);

impl Types {
    pub fn of(module: &Block) -> Result<Types> {
        let mut table = Types(Vec::new());
        for record in module.records_in(block::TYPE) {
            let entry = match record.code {
                types::NUMENTRY | types::STRUCT_NAME => continue,
                types::VOID => Type::Void,
                types::INTEGER => Type::Integer { bits: record.field(0)? },
                // [is variadic, result, parameters...]
                types::FUNCTION => Type::Function(Signature {
                    has_result: table.get(record.field(1)?) != Type::Void,
                    parameters: record.fields.len() - 2,
                }),
                _ => Type::Other,
            };
            table.0.push(entry);
        }
        Ok(table)
    }

    pub fn get(&self, id: u64) -> Type {
        self.0.get(id as usize).copied().unwrap_or(Type::Other)
    }

    pub fn signature(&self, id: u64) -> Result<Signature> {
        match self.get(id) {
            Type::Function(signature) => Ok(signature),
            _ => bail!("type {id} is not a function's"),
        }
    }
}

/// Appends the constants of `parent`, which is a module or a function, to the table of values.
pub fn add_constants(parent: &Block, types: &Types, values: &mut Vec<Value>) -> Result<()> {
    // The constants are of type `i32` until a record says otherwise.
    let mut is_integer = true;
    for record in parent.records_in(block::CONSTANTS) {
        values.push(match record.code {
            constant::SETTYPE => {
                is_integer = matches!(types.get(record.field(0)?), Type::Integer { .. });
                continue;
            }
            constant::NULL if is_integer => Value::Integer(0),
            constant::INTEGER if is_integer => Value::Integer(signed(record.field(0)?)),
            constant::INLINEASM => Value::InlineAssembly,
            _ => Value::Other,
        });
    }
    Ok(())
}

/// Decodes a signed field, whose lowest bit is the sign. Negative zero stands for the minimum.
pub fn signed(field: u64) -> i64 {
    let magnitude = (field >> 1) as i64;
    match field {
        1 => i64::MIN,
        _ if field & 1 == 1 => -magnitude,
        _ => magnitude,
    }
}

/// Reads the fields of an instruction's record from left to right.
pub struct Operands<'a> {
    pub fields: &'a [u64],
    /// The values that are defined before the instruction.
    pub values: &'a [Value],
}

impl Operands<'_> {
    pub fn field(&mut self) -> Result<u64> {
        self.fields.split_off_first().copied().context("an instruction is too short")
    }

    pub fn skip(&mut self, count: u64) -> Result<()> {
        self.fields = self.fields.get(count as usize..).context("an instruction is too short")?;
        Ok(())
    }

    /// Reads a value whose type the instruction implies.
    pub fn value(&mut self) -> Result<Value> {
        let distance = self.field()?;
        Ok(self.earlier(distance).unwrap_or(Value::Other))
    }

    /// Reads a value that is followed by its type if it is defined further down.
    pub fn typed_value(&mut self) -> Result<Value> {
        let distance = self.field()?;
        let value = self.earlier(distance);
        if value.is_none() {
            self.skip(1)?;
        }
        Ok(value.unwrap_or(Value::Other))
    }

    pub fn remaining_typed_values(&mut self) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        while !self.fields.is_empty() {
            values.push(self.typed_value()?);
        }
        Ok(values)
    }

    /// An operand is given as its distance back from the instruction.
    pub fn earlier(&self, distance: u64) -> Option<Value> {
        self.values.get(self.values.len().checked_sub(distance as usize)?).copied()
    }
}
