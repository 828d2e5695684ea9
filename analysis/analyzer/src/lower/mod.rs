//! Turns libclang's cursors into our tree. Every quirk of libclang is dealt with here.
#![allow(non_upper_case_globals, reason = "libclang's constants, as patterns")]

mod call;
mod copying;
mod expression;
mod form;
mod function;
mod head;
mod macros;
mod rewrites;
mod statement;
mod symbols;
mod text;
mod types;
mod warnings;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use clang_sys::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::libclang::{Cursor, File, Position};
use crate::tree::{Callee, Field, Macros, Origin, Overrider, Site, SymbolId, Type, Unit, Variable};
pub use warnings::WARNING_FLAGS;

pub struct Request<'a> {
    pub main_file: &'a Path,
    /// Gives a file, named as clang opened it, the path that findings use.
    pub resolve: &'a dyn Fn(&str) -> PathBuf,
}

pub fn lower(root: Cursor, request: &Request) -> Unit {
    let mut lowering = Lowering {
        request,
        unit: Unit::default(),
        file_numbers: FxHashMap::default(),
        types: FxHashMap::default(),
        copyings: Default::default(),
        callees: FxHashMap::default(),
        fields: FxHashMap::default(),
        variables: FxHashMap::default(),
        lowered: FxHashSet::default(),
        instantiations: Vec::new(),
        next_in_chains: Vec::new(),
        rewritten: Default::default(),
        current: Current::default(),
    };
    lowering.declarations(root);
    while let Some(instantiation) = lowering.instantiations.pop() {
        lowering.function(instantiation, Origin::Instantiation);
    }
    lowering.warnings(root);
    lowering.unit
}

/// The maps are keyed by libclang's address for a type or a declaration.
struct Lowering<'a> {
    request: &'a Request<'a>,
    unit: Unit,
    file_numbers: FxHashMap<File, u32>,
    types: FxHashMap<usize, Rc<Type>>,
    copyings: copying::Copyings,
    callees: FxHashMap<usize, Rc<Callee>>,
    fields: FxHashMap<usize, Rc<Field>>,
    variables: FxHashMap<usize, Rc<Variable>>,
    lowered: FxHashSet<usize>,
    /// The instantiations that are called but not yet lowered. No walk of the declarations reaches
    /// them.
    instantiations: Vec<Cursor>,
    /// The `else if` that comes next in each chain that is being lowered.
    next_in_chains: Vec<Cursor>,
    rewritten: rewrites::Files,
    current: Current,
}

/// The function being lowered.
#[derive(Default)]
struct Current {
    callee: Option<Rc<Callee>>,
    site: Site,
    origin: Option<Origin>,
    is_coroutine: bool,
    has_undecided_branches: bool,
    /// What is declared so far, here or around a lambda.
    visible: Vec<Rc<Variable>>,
    macros: Macros,
}

impl Current {
    fn id(&self) -> Option<SymbolId> {
        self.callee.as_ref().map(|callee| callee.symbol.id)
    }
}

fn is_function(kind: CXCursorKind) -> bool {
    matches!(
        kind,
        CXCursor_FunctionDecl
            | CXCursor_CXXMethod
            | CXCursor_Constructor
            | CXCursor_Destructor
            | CXCursor_ConversionFunction
            | CXCursor_FunctionTemplate
    )
}

fn is_class(kind: CXCursorKind) -> bool {
    matches!(
        kind,
        CXCursor_StructDecl
            | CXCursor_ClassDecl
            | CXCursor_UnionDecl
            | CXCursor_ClassTemplate
            | CXCursor_ClassTemplatePartialSpecialization
    )
}

fn is_from_foreign_macro(declaration: Cursor) -> bool {
    let file = |position: Option<Position>| position.map(|position| position.file);
    declaration.is_in_macro() && file(declaration.spelled_start()) != file(declaration.position())
}

fn is_marked_as_overrider(method: Cursor) -> bool {
    let is_mark =
        |child: &Cursor| matches!(child.kind(), CXCursor_CXXOverrideAttr | CXCursor_CXXFinalAttr);
    method.children().iter().any(is_mark)
}

impl Lowering<'_> {
    fn declarations(&mut self, parent: Cursor) {
        let mut children = parent.children();
        children.retain(|child| !child.is_in_system_header());
        if is_class(parent.kind()) {
            self.rewrite_overriders(&children);
        }
        for child in children {
            match child.kind() {
                CXCursor_Namespace
                | CXCursor_LinkageSpec
                | CXCursor_UnexposedDecl
                | CXCursor_FriendDecl => self.declarations(child),
                kind if is_class(kind) => self.declarations(child),
                kind if is_function(kind) => {
                    if is_class(parent.kind()) && kind != CXCursor_Destructor {
                        self.overrider(child);
                    }
                    let is_dictated = child.template().is_some();
                    self.function(
                        child,
                        if is_dictated { Origin::Instantiation } else { Origin::Written },
                    );
                }
                // For the lambdas in them, and the functions whose address they take.
                CXCursor_VarDecl | CXCursor_FieldDecl => {
                    for value in child.operands() {
                        self.expression(value);
                    }
                }
                _ => {}
            }
        }
    }

    fn overrider(&mut self, method: Cursor) {
        let Some(&base) = method.overridden().first() else { return };
        let is_marked = is_marked_as_overrider(method);
        let overrider = Overrider {
            name: symbols::qualified_name(method).into(),
            site: self.site(method),
            base_name: symbols::qualified_name(base).into(),
            base_site: self.site(base),
            is_marked,
            is_from_foreign_macro: !is_marked && is_from_foreign_macro(method),
        };
        self.unit.overriders.push(overrider);
    }

    /// What the compiler made up has the site of its function.
    fn site(&mut self, cursor: Cursor) -> Site {
        cursor.position().map_or(self.current.site, |position| self.site_of(position))
    }

    fn site_of(&mut self, Position { file, line, column, .. }: Position) -> Site {
        let file = *self.file_numbers.entry(file).or_insert_with(|| {
            self.unit.files.push((self.request.resolve)(&file.name()));
            self.unit.files.len() as u32 - 1
        });
        Site { file, line, column }
    }
}
