//! The things that a function's terms name: its variables, members, lengths and buffers.

use std::ptr;

use rustc_hash::FxHashMap;

use super::term::{Key, Kind, Term};
use super::{Buffer, Region};
use crate::memory::Context;
use crate::tree::{
    Expr, ExprKind, Function, Site, Storage, SymbolId, Type, TypeKind, Usage, Variable,
};

/// A trailing array of bytes that is no longer than this may stand for a flexible one.
const MAX_PLACEHOLDER_BYTES: u64 = 14;

#[derive(Default)]
pub struct Place {
    /// The [spellings](Expr::spelling) of its expression and of all the parts of that.
    parts: Vec<u64>,
    /// The spelling of the expression whose value it is. A length has none.
    own: Option<u64>,
    field: Option<SymbolId>,
    exposure: Exposure,
    /// It is a call's result, which is used once.
    pub is_temporary: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Exposure {
    #[default]
    Private,
    BehindPointer,
    /// It is a static variable, or a local that has a second name.
    Shared,
}

/// What an action may have changed.
#[derive(Clone, Copy)]
pub enum Damage {
    /// The object with this spelling, and all that is reached through it.
    Whole(u64),
    /// The same, less the object's own value.
    Behind(u64),
    /// The same, by a callee that has no reason to change most of it.
    Lent(u64),
    /// This member of any object.
    Field(SymbolId),
    /// Anything that other code can reach.
    Exposed,
}

#[derive(PartialEq, Eq)]
pub enum Harm {
    None,
    Possible,
    Certain,
}

pub struct Places<'a> {
    context: &'a Context<'a>,
    function: &'a Function,
    keys: FxHashMap<(Identity, Kind), Key>,
    places: Vec<Place>,
    /// Each buffer, with its size in bytes.
    pub buffers: FxHashMap<Key, (Buffer, Term)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity {
    Spelt(u64),
    At(*const Expr),
}

impl<'a> Places<'a> {
    pub fn new(context: &'a Context<'a>, function: &'a Function) -> Places<'a> {
        let (keys, places, buffers) = Default::default();
        Places { context, function, keys, places, buffers }
    }

    pub fn get(&self, key: Key) -> &Place {
        &self.places[key.index as usize]
    }

    pub fn count(&self) -> u32 {
        self.places.len() as u32
    }

    pub fn fresh(&mut self, kind: Kind) -> Key {
        self.places.push(Place::default());
        Key { index: self.count() - 1, kind }
    }

    fn intern(&mut self, identity: Identity, kind: Kind, make: impl Fn(&Self) -> Place) -> Key {
        if let Some(&known) = self.keys.get(&(identity, kind)) {
            return known;
        }
        let key = Key { index: self.count(), kind };
        self.places.push(make(self));
        self.keys.insert((identity, kind), key);
        key
    }

    /// The key of a call's result, or of the length of that.
    pub fn result(&mut self, call: &Expr, kind: Kind) -> Key {
        let make = |_: &Self| Place { is_temporary: true, ..Place::default() };
        self.intern(Identity::At(ptr::from_ref(call)), kind, make)
    }

    pub fn variable(&mut self, variable: &Variable, kind: Kind) -> Key {
        let id = variable.id();
        self.intern(Identity::Spelt(id), kind, |this| Place {
            parts: vec![id],
            own: (!matches!(kind, Kind::Length(_))).then_some(id),
            exposure: this.exposure(variable),
            ..Place::default()
        })
    }

    /// The key of an expression that has one value as long as its parts do.
    pub fn spelt(&mut self, expression: &Expr, kind: Kind) -> Option<Key> {
        let spelling = expression.spelling()?;
        Some(self.intern(Identity::Spelt(spelling), kind, |this| {
            let mut place = Place::default();
            if !matches!(kind, Kind::Length(_)) {
                place.own = Some(spelling);
            }
            if let ExprKind::Member(_, field) = &expression.kind {
                place.field = Some(field.symbol.id);
            }
            expression.each_part(Usage::Read, &mut |part, _| {
                place.parts.extend(part.spelling());
                place.exposure = place.exposure.max(match &part.kind {
                    ExprKind::Variable(variable) => this.exposure(variable),
                    ExprKind::Dereference(_) | ExprKind::Call(_) => Exposure::BehindPointer,
                    _ => Exposure::Private,
                });
            });
            place
        }))
    }

    fn exposure(&self, variable: &Variable) -> Exposure {
        if variable.ty.is_reference() {
            Exposure::BehindPointer
        } else if !self.function.declares(variable)
            || !matches!(variable.ty.kind, TypeKind::Array(_))
                && self.context.has_second_name(self.function, variable.id())
        {
            Exposure::Shared
        } else {
            Exposure::Private
        }
    }

    pub fn harm(&self, key: Key, damage: Damage) -> Harm {
        let place = self.get(key);
        let is_behind = |spelling| place.own != Some(spelling) && place.parts.contains(&spelling);
        match damage {
            Damage::Whole(spelling) if place.parts.contains(&spelling) => Harm::Certain,
            Damage::Lent(spelling) if is_behind(spelling) && key.kind == Kind::Number => {
                Harm::Possible
            }
            Damage::Behind(spelling) | Damage::Lent(spelling) if is_behind(spelling) => {
                Harm::Certain
            }
            Damage::Field(field) if place.field == Some(field) => Harm::Possible,
            Damage::Exposed => match (place.exposure, key.kind) {
                (Exposure::Private, _) | (Exposure::BehindPointer, Kind::Pointer) => Harm::None,
                _ => Harm::Possible,
            },
            _ => Harm::None,
        }
    }

    pub fn add_buffer(&mut self, buffer: Buffer, bytes: Term) -> Key {
        let key = self.fresh(Kind::Buffer);
        self.buffers.insert(key, (buffer, bytes));
        key
    }

    /// The buffer that an object is, or that a container holds.
    pub fn buffer(&mut self, object: &Expr, region: Region, bytes: Term) -> Key {
        let identity = object.spelling().map_or(Identity::At(object), Identity::Spelt);
        let key = self.intern(identity, Kind::Buffer, |_| Place::default());
        self.buffers.entry(key).or_insert_with(|| {
            let declared = object.variables().first().map(|variable| variable.site);
            let is_shown = |site: &Site| {
                region != Region::Member && (site.file as usize) < self.context.unit.files.len()
            };
            let declared = declared.filter(is_shown).map(|site| self.context.unit.location(site));
            (Buffer { name: name_of(object), region, declared }, bytes)
        });
        key
    }
}

/// Where an object lies.
pub fn region_of(object: &Expr) -> Region {
    match &object.kind {
        ExprKind::String(_) => Region::Static,
        ExprKind::Variable(variable) if !variable.ty.is_reference() => match variable.storage {
            Storage::Static { .. } => Region::Static,
            Storage::Automatic | Storage::Parameter => Region::Stack,
            Storage::Binding => Region::Member,
        },
        ExprKind::Member(whole, field) if !field.ty.is_reference() => region_of(whole),
        ExprKind::Index(base, _) => match &base.kind {
            ExprKind::Address(array) if is_array(array) => region_of(array),
            _ => Region::Member,
        },
        _ => Region::Member,
    }
}

/// libclang gives a parameter the array type that it is written with, though it is a pointer.
pub fn is_array(object: &Expr) -> bool {
    matches!(object.ty.kind, TypeKind::Array(_))
        && !matches!(object.kind, ExprKind::Arithmetic(..) | ExprKind::Update(..))
        && object.variable().is_none_or(|variable| variable.storage != Storage::Parameter)
}

/// What a pointer points to, or an array holds.
pub fn element_of(ty: &Type) -> Option<&Type> {
    match &ty.referent().kind {
        TypeKind::Pointer(element) | TypeKind::Array(element) => Some(element),
        _ => None,
    }
}

/// Whether an array is a member that stands for a flexible one, with room behind it.
pub fn is_placeholder(array: &Expr) -> bool {
    let ExprKind::Member(_, field) = &array.kind else { return false };
    let (bytes, element) = (array.ty.size, element_of(&array.ty).and_then(|it| it.size));
    bytes <= element
        || field.is_trailing_array
            && region_of(array) == Region::Member
            && element == Some(1)
            && bytes <= Some(MAX_PLACEHOLDER_BYTES)
}

/// What a message calls an object, or the buffer that a pointer leads into.
pub fn name_of(expression: &Expr) -> String {
    match &expression.kind {
        ExprKind::Variable(variable) => variable.symbol.name.to_string(),
        ExprKind::String(text) => text.chars().take(40).collect(),
        ExprKind::Member(whole, field) => {
            let member = field.symbol.short_name();
            match &whole.kind {
                ExprKind::Dereference(it) if matches!(it.kind, ExprKind::This) => member.into(),
                ExprKind::Dereference(pointer) => format!("{}->{member}", name_of(pointer)),
                ExprKind::Index(base, _) => format!("{}[].{member}", name_of(base)),
                _ => format!("{}.{member}", name_of(whole)),
            }
        }
        ExprKind::Assign(target, _) | ExprKind::Update(target, ..) => name_of(target),
        ExprKind::Call(call) if call.receiver.is_none() => format!("{}()", call.name),
        _ => expression.operands(Usage::Read).first().map_or("?".into(), |it| name_of(it.0)),
    }
}
