//! The mangled name of the type that a virtual call is made through.
//!
//! A type test holds that name, unless the class is local to its file. The test then holds an unnamed
//! node, which is also listed by the vtable of that class and of each class derived from it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::type_test::VirtualCall;
use crate::ir::{Global, Linkage, Module, Value};

pub struct StaticTypes {
    /// For each unnamed node, the class whose vtable lists it among the fewest others.
    most_basic: FxHashMap<Value, (usize, &'static str)>,
    type_infos: FxHashMap<&'static str, Global>,
    with_vtable: FxHashSet<&'static str>,
}

impl StaticTypes {
    pub fn of(module: Module) -> StaticTypes {
        let named = |prefix: &'static str| {
            module.globals().filter_map(move |g| Some((g.name().strip_prefix(prefix)?, g)))
        };
        let mut most_basic = FxHashMap::default();
        for (class, vtable) in named("_ZTV") {
            let ids = vtable.type_ids();
            let candidate = (ids.len(), class);
            for id in ids.into_iter().filter(|id| id.metadata_text().is_none()) {
                let best = most_basic.entry(id).or_insert(candidate);
                *best = candidate.min(*best);
            }
        }
        let with_vtable = named("_ZTV").map(|(class, _)| class).collect();
        StaticTypes { most_basic, type_infos: named("_ZTI").collect(), with_vtable }
    }

    /// The type's name as `type_info::name` gives it. For a member pointer it is the pointer's own
    /// type.
    pub fn name(&self, call: &VirtualCall) -> Option<&'static str> {
        if let Some(id) = call.type_id.metadata_text() {
            // Any other suffix means another mangling.
            let name = id.strip_prefix("_ZTS")?.trim_end_matches(".virtual");
            return Some(name).filter(|name| !name.contains('.'));
        }
        let &(_, class) = self.most_basic.get(&call.type_id)?;
        (!call.is_through_member_pointer && self.shows_all_bases(class)).then_some(class)
    }

    /// A local base whose vtable was never emitted may be the class that the node stands for.
    fn shows_all_bases(&self, class: &str) -> bool {
        let Some(fields) = self.type_infos.get(class).and_then(|info| info.initializer()) else {
            return false;
        };
        // A class that is not local may still derive from one that is.
        fields.operands().filter_map(Value::as_global).all(|global| {
            let Some(base) = global.name().strip_prefix("_ZTI") else { return true };
            match global.linkage() {
                Linkage::Local => self.with_vtable.contains(base) && self.shows_all_bases(base),
                _ => global.initializer().is_none() || self.shows_all_bases(base),
            }
        })
    }
}
