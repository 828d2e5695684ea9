//! The records that tell the runtime an array member's size and name.

use rustc_hash::FxHashMap;

use crate::ir::{DebugMember, Module, Type, Value};

/// A struct type, and the number of one of its fields.
pub type Field = (Type, u32);

pub struct MemberRecords {
    module: Module,
    /// What debug information says, by each member's offset and size.
    declared: FxHashMap<(u64, u64), Vec<DebugMember>>,
    records: FxHashMap<Field, Value>,
}

impl MemberRecords {
    pub fn new(module: Module) -> MemberRecords {
        let mut declared: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for member in module.debug_members() {
            declared.entry((member.offset, member.size)).or_default().push(member);
        }
        MemberRecords { module, declared, records: FxHashMap::default() }
    }

    /// The record that [`coretrace_abi::symbols::member_overflow`] takes.
    pub fn of(&mut self, field: Field) -> Value {
        if let Some(&record) = self.records.get(&field) {
            return record;
        }
        let (module, size) = (self.module, self.module.size_of(field.0.field(field.1)));
        let text = module.constant_bytes((self.describe(field, size) + "\0").as_bytes());
        let contents = module.constant_struct(&[module.int_type(64).constant(size), text]);
        let record = module.add_constant("coretrace.member", contents.ty());
        *self.records.entry(field).or_insert(*record.with_contents(contents).with_alignment(8))
    }

    /// Line tables have no member names, so without full debug information the offset stands in.
    fn describe(&self, (parent, field): Field, size: u64) -> String {
        let offset = self.module.field_offset(parent, field);
        // Clang names a type like `struct.space::Name.3`, with no template arguments.
        let written = parent.struct_name().and_then(|name| name.split('.').nth(1));
        let is_parent = |it: &&DebugMember| match written.and_then(|it| it.rsplit("::").next()) {
            None | Some("anon") => it.parent_size == self.module.size_of(parent),
            name => it.parent.split('<').next() == name,
        };
        let found: Vec<_> =
            self.declared.get(&(offset, size)).into_iter().flatten().filter(is_parent).collect();
        let agreed = |part: fn(&DebugMember) -> &str| {
            let first = part(found.first()?);
            (!first.is_empty() && found.iter().all(|it| part(it) == first)).then_some(first)
        };
        let member = agreed(|it| &it.name)
            .map_or_else(|| format!("at offset {offset}"), |name| format!("'{name}'"));
        match written.filter(|&name| name != "anon").or_else(|| agreed(|it| &it.parent)) {
            Some(parent) => format!("{member} of '{parent}'"),
            None => format!("{member} of a struct"),
        }
    }
}
