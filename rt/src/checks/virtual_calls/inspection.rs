//! What can be learnt of one virtual call, and what is wrong with it.

pub use coretrace_abi::kind::CallWarning as Warning;

use coretrace_abi::virtual_calls::NULL_LIMIT;

use super::memory::Memory;
use super::type_info::{Class, OFFSET_TO_TOP, TYPE_INFO};
use super::{Call, KNOWN};
use crate::base::features::Feature;
use crate::memory::heap::{self, State};
use crate::sys::loader::{self, Image};
use crate::sys::memory_map;

/// What could not be read is `None`.
#[derive(Default)]
pub struct Inspection {
    pub vtable: Option<usize>,
    pub offset_to_top: Option<isize>,
    pub class: Option<Class>,
    pub target: Option<usize>,
    pub vtable_image: Option<Image>,
    pub target_image: Option<Image>,
    pub warnings: Vec<Warning>,
}

impl Inspection {
    /// Finds warnings only if it `diagnoses`.
    pub fn of(call: &Call, diagnoses: bool) -> Inspection {
        let memory = &mut Memory::default();
        let mut found = Inspection { vtable: memory.word(call.this), ..Inspection::default() };
        let mut type_info = None;
        if let Some(vtable @ 1..) = found.vtable {
            found.offset_to_top = memory.field(vtable, OFFSET_TO_TOP).map(|word| word as isize);
            type_info = memory.field(vtable, TYPE_INFO);
            found.class = type_info.and_then(|address| Class::at(address, memory));
            if !call.site.finds_base {
                found.target = memory.word(vtable.wrapping_add(call.slot));
            }
        }
        if call.site.diagnoses {
            found.vtable_image = found.vtable.and_then(image_at);
        }
        if diagnoses {
            found.target_image = found.target.and_then(image_at);
            found.diagnose(call, type_info, memory);
            found.warnings.sort();
        }
        found
    }

    pub fn is_freed(&self) -> bool {
        self.warnings.contains(&Warning::FreedObject)
    }

    fn diagnose(&mut self, call: &Call, type_info: Option<usize>, memory: &mut Memory) {
        if call.this < NULL_LIMIT {
            return self.warnings.push(Warning::NullThis);
        }
        // Whatever else is wrong with a released object follows from that.
        if heap::block_holding(call.this).is_some_and(|block| block.state != State::Live)
            && Feature::Alloc.is_in_effect()
        {
            return self.warnings.push(Warning::FreedObject);
        }
        if self.vtable.is_none_or(|vtable| vtable == 0) {
            return self.warnings.push(Warning::NoVptr);
        }
        let is_built_without_rtti = type_info == Some(0) && self.vtable_image.is_some();
        let lacks_type = self.class.is_none() && !is_built_without_rtti;
        let class = self.class.as_ref().filter(|_| !call.static_type.is_empty());
        let is_unrelated =
            class.and_then(|class| class.derives_from(call.static_type, memory)) == Some(false);
        // A class may inherit a function from any library, so that alone is no fault.
        let images = self.vtable_image.as_ref().zip(self.target_image.as_ref());
        let spans_images = images.is_some_and(|(vtable, target)| vtable.path != target.path);
        let faults = [
            (self.vtable_image.is_none(), Warning::UnresolvedVtable),
            (lacks_type, Warning::MissingTypeInfo),
            (self.target.is_some_and(|target| !may_execute(target)), Warning::TargetNotExecutable),
            (is_unrelated, Warning::TypeMismatch),
            (spans_images && (lacks_type || is_unrelated), Warning::ModuleMismatch),
        ];
        self.warnings
            .extend(faults.into_iter().filter_map(|(holds, fault)| holds.then_some(fault)));
    }
}

/// Whether the first word at `object` could be the vptr of a complete object.
pub fn starts_with_vptr(object: usize) -> bool {
    let memory = &mut Memory::default();
    memory.word(object).is_some_and(|vtable| {
        vtable.is_multiple_of(size_of::<usize>())
            && image_at(vtable).is_some()
            && memory.field(vtable, OFFSET_TO_TOP) == Some(0)
            && memory.word(vtable).is_some_and(|function| image_at(function).is_some())
    })
}

/// The first way takes no lock, but is blind before constructors run.
fn image_at(address: usize) -> Option<Image> {
    loader::image_without_lock(address).or_else(|| loader::image_at(address))
}

/// Whether the address is in executable memory. It is true if the mappings cannot be read.
fn may_execute(address: usize) -> bool {
    KNOWN.with(|known| {
        if !known.code.iter().any(|range| range.contains(&address)) {
            let Ok(code) = memory_map::executable_ranges() else { return true };
            known.code = code;
        }
        known.code.iter().any(|range| range.contains(&address))
    })
}
