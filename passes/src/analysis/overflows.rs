//! Finds the accesses of an unoptimized function that are certain to leave their object if they are
//! reached, or if the loops around them reach their last round.

use std::cell::RefCell;
use std::rc::Rc;

use coretrace_abi::allocation::size_factors;
use coretrace_abi::libc_calls::Rule;
use rustc_hash::FxHashMap;

use super::access::{self, Extent};
use super::address::Address;
use super::counters::{self, Counter};
use super::known_values::{DEEPEST, KnownValues, loaded_variable};
use super::libc_calls::Library;
use super::proven;
use crate::ir::{Function, Inst, Linkage, Module, Opcode, Value};

pub struct Overflow {
    pub inst: Inst,
    pub pointer: Value,
    /// The same pointer, from the start of its object.
    pub address: Address,
}

pub fn find(function: Function, library: &Library) -> Vec<Overflow> {
    let known = KnownValues::new(function);
    let finder = Finder { module: function.module(), known, counters: RefCell::default() };
    let mut found = Vec::new();
    for inst in function.instructions() {
        let accesses = access::of(inst).into_iter().chain(library.accesses(inst));
        let ranges = accesses.filter_map(|it| Some((it.pointer, finder.length(it.extent)?)));
        for (pointer, length) in ranges.chain(finder.string_copy(inst, library)) {
            let address = finder.address(pointer);
            if length > 0
                && address.base.root.ty().is_flat_pointer()
                && finder.leaves_object(inst, &address, length) == Some(true)
            {
                found.push(Overflow { inst, pointer, address });
            }
        }
    }
    found
}

/// An integer: its value in the first round of every loop, and how far each counter then moves it.
#[derive(Default)]
struct Linear {
    first: i128,
    moves: FxHashMap<Value, i128>,
}

impl Linear {
    fn of(first: i128) -> Linear {
        Linear { first, ..Linear::default() }
    }

    fn constant(&self) -> Option<i128> {
        self.moves.is_empty().then_some(self.first)
    }

    fn plus(mut self, other: Linear, scale: i128) -> Option<Linear> {
        // Sums of numbers that fit in 64 bits cannot overflow here.
        let scaled = |n: i128| i64::try_from(n.checked_mul(scale)?).ok().map(i128::from);
        self.first += scaled(other.first)?;
        for (counter, distance) in other.moves {
            *self.moves.entry(counter).or_default() += scaled(distance)?;
        }
        Some(self)
    }

    fn extremes(&self) -> (i128, i128) {
        let widen = |(low, high), &it: &i128| (low + it.min(0), high + it.max(0));
        self.moves.values().fold((self.first, self.first), widen)
    }
}

struct Finder {
    module: Module,
    known: KnownValues,
    counters: RefCell<FxHashMap<Value, Rc<[Counter]>>>,
}

impl Finder {
    fn leaves_object(&self, inst: Inst, address: &Address, length: i128) -> Option<bool> {
        let size = self.object_size(address.base.root).filter(|&size| size >= 0)?;
        let mut offset = Linear::of(address.offset.into());
        for &(index, scale) in &address.base.terms {
            offset = offset.plus(self.linear(index, Some(inst), DEEPEST)?, scale.into())?;
        }
        let (low, high) = offset.extremes();
        Some(low < 0 || high + length > size)
    }

    /// Follows the pointer through the variables that are set once.
    fn address(&self, pointer: Value) -> Address {
        let mut address = Address::of(pointer, self.module);
        for _ in 0..DEEPEST {
            let original = self.known.original(address.base.root);
            if original == address.base.root {
                break;
            }
            let Address { base, offset, .. } = Address::of(original, self.module);
            address.base.root = base.root;
            address.base.terms.extend(base.terms);
            address.offset = address.offset.wrapping_add(offset);
        }
        address
    }

    fn object_size(&self, root: Value) -> Option<i128> {
        if root.opcode() == Opcode::Alloca {
            let ty = Some(root.as_inst()?.allocated_type()).filter(|ty| !ty.is_scalable())?;
            let element = self.module.size_of(ty);
            return self.constant(root.operand(0))?.checked_mul(element.into());
        }
        if let Some(call) = root.as_call()
            && let Some(mut factors) = size_factors(call.callee_name())
        {
            let is_standard = call.callee()?.is_imported() && factors.end <= call.argument_count();
            let times = |size: i128, n| size.checked_mul(self.constant(call.operand(n))?);
            return factors.try_fold(is_standard.then_some(1)?, times);
        }
        // The program's definition may be larger than a declaration or a weak one says.
        let linkage = root.as_global().map(|global| global.linkage());
        let is_final = matches!(linkage, None | Some(Linkage::Local | Linkage::Exported));
        proven::variable_size(root, self.module).filter(|&it| is_final && it > 0).map(i128::from)
    }

    fn length(&self, extent: Extent) -> Option<i128> {
        match extent {
            Extent::Short(size) => Some(size.into()),
            Extent::Long(length) => Some((self.constant(length)? as u64).into()),
            Extent::Lanes(_) => None,
        }
    }

    /// The target of `strcpy` or its kin, and the least that the call writes there.
    fn string_copy(&self, inst: Inst, library: &Library) -> Option<(Value, i128)> {
        let call = library.recognize(inst).filter(|call| !call.is_wide())?;
        let length = call.rules().iter().find_map(|rule| match *rule {
            Rule::Copy(Some(limit)) => self.length(Extent::Long(call.argument(limit))),
            Rule::Copy(None) | Rule::Append(None) => {
                let Address { base, offset, .. } = self.address(call.argument(1));
                let text = base.root.as_global().filter(|_| base.terms.is_empty())?;
                let text = text.constant_text()?.get(usize::try_from(offset).ok()?..)?;
                Some(text.iter().position(|&byte| byte == 0)? as i128 + 1)
            }
            _ => None,
        })?;
        Some((call.argument(0), length))
    }

    fn constant(&self, value: Value) -> Option<i128> {
        self.linear(value, None, DEEPEST)?.constant()
    }

    /// The values that `user` sees. With no user, counters are unknown.
    fn linear(&self, value: Value, user: Option<Inst>, depth: usize) -> Option<Linear> {
        let value = self.known.original(value);
        if let Some(constant) = value.as_constant() {
            return Some(Linear::of(constant.into()));
        }
        let depth = depth.checked_sub(1)?;
        let operand = |n| self.linear(value.operand(n), user, depth);
        let bits = |value: Value| value.ty().integer_bits().filter(|&bits| bits <= 64);
        let result = match value.opcode() {
            Opcode::Add => operand(0)?.plus(operand(1)?, 1)?,
            Opcode::Sub => operand(0)?.plus(operand(1)?, -1)?,
            Opcode::Mul => {
                let (left, right) = (operand(0)?, operand(1)?);
                match left.constant() {
                    Some(scale) => Linear::default().plus(right, scale)?,
                    None => Linear::default().plus(left, right.constant()?)?,
                }
            }
            Opcode::SignExtend | Opcode::Truncate => operand(0)?,
            Opcode::ZeroExtend => match operand(0)? {
                narrow if narrow.extremes().0 >= 0 => narrow,
                narrow => Linear::of(narrow.constant()? + (1 << bits(value.operand(0))?)),
            },
            Opcode::Load => self.counted(value.as_inst()?, user?)?,
            _ => return None,
        };
        // What wraps around is no longer linear.
        let ((low, high), limit) = (result.extremes(), 1 << (bits(value)? - 1));
        (-limit <= low && high < limit).then_some(result)
    }

    fn counted(&self, load: Inst, user: Inst) -> Option<Linear> {
        let variable = loaded_variable(*load)?;
        let find = || counters::of(variable, &self.known, &|it| self.constant(it)).into();
        let counters = self.counters.borrow_mut().entry(variable).or_insert_with(find).clone();
        let counter = counters.iter().find(|counter| counter.is_counting_at(load))?;
        let distance = counter.step * counter.last_round(user, &self.known)?;
        let moves = [(variable, distance)].into_iter().collect();
        Some(Linear { first: counter.first_value(load, &self.known), moves })
    }
}
