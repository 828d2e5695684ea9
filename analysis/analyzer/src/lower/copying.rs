//! What copying a class involves. libclang cannot be asked, so this reads the class's parts.

use clang_sys::*;
use rustc_hash::FxHashMap;

use super::symbols;
use crate::libclang::{Cursor, Type};
use crate::tree::Copying;

/// The standard library's classes hide their special members in bases that libclang does not show.
#[rustfmt::skip]
const STD_OWNERS: &[&str] = &[
    "any", "basic_regex", "basic_string", "function", "locale", "match_results", "path",
    "shared_future", "shared_ptr", "weak_ptr",
];
#[rustfmt::skip]
const STD_CONTAINERS: &[&str] = &[
    "deque", "forward_list", "list", "map", "multimap", "multiset", "priority_queue", "queue", "set",
    "stack", "unordered_map", "unordered_multimap", "unordered_multiset", "unordered_set",
    "valarray", "vector",
];
const STD_AGGREGATES: &[&str] = &["array", "expected", "optional", "pair", "tuple", "variant"];
const STD_VIEWS: &[&str] = &["allocator", "basic_string_view", "reference_wrapper", "span"];
/// What containers take as template arguments, beside their elements.
const STD_POLICIES: &[&str] = &["allocator", "char_traits", "equal_to", "greater", "hash", "less"];

/// Two registers' worth. A class this small that only copies its members is cheap, as iterators are.
const SMALL: i64 = 16;

#[derive(Default)]
pub struct Copyings {
    known: FxHashMap<usize, Copying>,
    /// The keys of `known`, oldest first.
    history: Vec<usize>,
}

impl Copyings {
    pub fn of(&mut self, ty: Type) -> Copying {
        let ty = ty.canonical().unqualified();
        let class = match (ty.kind(), ty.declaration()) {
            (CXType_Record, Some(class)) => class,
            (CXType_ConstantArray, _) => return self.of(ty.element()),
            (CXType_Unexposed | CXType_Dependent, _) => return Copying::Unknown,
            _ => return Copying::Cheap,
        };
        if let Some(&known) = self.known.get(&ty.key()) {
            return known;
        }
        // A class can be among its own parts, but only through a container.
        self.known.insert(ty.key(), Copying::Costly);
        self.history.push(ty.key());
        let parts_start = self.history.len();
        let name = if symbols::is_std(class) { symbols::plain_name(class) } else { String::new() };
        let copying = match &*name {
            name if STD_OWNERS.contains(&name) => Copying::Costly,
            name if STD_VIEWS.contains(&name) => Copying::Cheap,
            name if STD_AGGREGATES.contains(&name) => self.greatest(ty.template_arguments()),
            name if STD_CONTAINERS.contains(&name) => {
                match self.greatest(ty.template_arguments()) {
                    Copying::Forbidden => Copying::Forbidden,
                    _ => Copying::Costly,
                }
            }
            _ => self.by_members(ty, class),
        };
        // The classes judged meanwhile assumed that this one can be copied.
        if copying == Copying::Forbidden {
            let hasty = self.history.split_off(parts_start);
            self.known.retain(|key, known| *known != Copying::Costly || !hasty.contains(key));
        }
        self.known.insert(ty.key(), copying);
        copying
    }

    fn greatest(&mut self, types: impl IntoIterator<Item = Type>) -> Copying {
        types.into_iter().map(|ty| self.of(ty)).max().unwrap_or(Copying::Cheap)
    }

    fn by_members(&mut self, ty: Type, class: Cursor) -> Copying {
        let Some(members) = members(class) else { return Copying::Unknown };
        let copier = members.iter().find(|member| member.is_copy_constructor());
        let has_mover = members
            .iter()
            .any(|member| member.is_move_constructor() || member.is_move_assignment());
        if copier
            .map_or(has_mover, |copier| copier.is_deleted() || copier.access() == CX_CXXPrivate)
        {
            return Copying::Forbidden;
        }
        let is_provided = |member: &Cursor| !member.is_defaulted();
        let bases = members.iter().filter(|member| member.kind() == CXCursor_CXXBaseSpecifier);
        let parts = self.greatest(bases.chain(&ty.fields()).map(|part| part.ty()));
        let destructor = members.iter().find(|member| member.kind() == CXCursor_Destructor);
        let is_big = ty.size() > SMALL;
        let does_work =
            copier.is_some_and(|&copier| !class.is_in_system_header() && !has_empty_body(copier));
        match (copier.is_some_and(is_provided), destructor.is_some_and(is_provided)) {
            (true, cleans_up)
                if does_work || cleans_up || is_big || has_mover || parts != Copying::Cheap =>
            {
                Copying::Costly
            }
            (false, true) if is_big => parts.max(Copying::Costly),
            _ if members
                .iter()
                .any(|member| member.is_move_constructor() && is_provided(member)) =>
            {
                parts.max(Copying::Costly)
            }
            _ => parts,
        }
    }
}

/// Whether no program can tell a constant copy from its original, or notice that one was made.
pub fn is_plain_value(ty: Type) -> bool {
    /// It also ends the walk of a class that contains itself.
    const MAX_DEPTH: u32 = 6;
    is_plain_within(ty, MAX_DEPTH)
}

fn is_plain_within(ty: Type, depth: u32) -> bool {
    let ty = ty.canonical();
    let is_plain = |part: Type| depth > 0 && is_plain_within(part, depth - 1);
    match (ty.kind(), ty.declaration()) {
        (CXType_Record, Some(class)) if symbols::is_std(class) => {
            let name = &&*symbols::plain_name(class);
            let is_collection = STD_CONTAINERS.contains(name) || STD_AGGREGATES.contains(name);
            *name == "basic_string"
                || STD_POLICIES.contains(name)
                || STD_VIEWS.contains(name)
                || is_collection && ty.template_arguments().into_iter().all(is_plain)
        }
        (CXType_Record, Some(class)) => {
            let is_inert = |member: &Cursor| match member.kind() {
                CXCursor_CXXBaseSpecifier => is_plain(member.ty()),
                CXCursor_FunctionTemplate => member.templated_kind() != CXCursor_Constructor,
                _ if member.is_virtual() => false,
                CXCursor_Destructor => member.is_defaulted(),
                _ => {
                    member.is_defaulted()
                        || !member.is_copy_constructor() && !member.is_move_constructor()
                }
            };
            members(class).is_some_and(|members| members.iter().all(is_inert))
                && ty.fields().iter().all(|field| !field.is_mutable_field() && is_plain(field.ty()))
        }
        (CXType_ConstantArray, _) => is_plain(ty.element()),
        (kind, _) => matches!(kind, CXType_Bool..=CXType_NullPtr | CXType_Pointer | CXType_Enum),
    }
}

fn has_empty_body(function: Cursor) -> bool {
    let body = function.children().pop().filter(|last| last.kind() == CXCursor_CompoundStmt);
    body.is_some_and(|body| body.children().is_empty())
}

/// An instantiated class shows no members; its template's stand in.
pub fn members(class: Cursor) -> Option<Vec<Cursor>> {
    let own = class.definition()?.children();
    let is_member = |child: &Cursor| child.kind() < CXCursor_ObjCSuperClassRef;
    match class.template() {
        Some(template) if !own.iter().any(is_member) => match template.definition() {
            Some(definition) => Some(definition.children()),
            None => members(template.template()?),
        },
        _ => Some(own),
    }
}
