//! Names and identities of functions, fields and variables.

use std::hash::{Hash, Hasher};
use std::iter;
use std::rc::Rc;

use clang_sys::*;
use rustc_hash::FxHasher;

use super::{Lowering, is_class, is_from_foreign_macro, is_function};
use crate::libclang::Cursor;
use crate::tree::{Callee, Field, Storage, Symbol, SymbolId, Variable};

const LOCKING_ATTRIBUTES: &[&str] = &["acquire_", "lock_function", "lock_returned"];

/// With its classes, and without namespaces or template arguments. A lambda has the name of the
/// function around it, since clang's name for it holds a line number.
pub fn qualified_name(declaration: Cursor) -> String {
    let mut parts = vec![plain_name(declaration)];
    for class in iter::successors(declaration.parent(), |class| class.parent()) {
        if !is_class(class.kind()) {
            break;
        }
        if is_closure(class) {
            let around = class.parent().filter(|parent| is_function(parent.kind()));
            return around.map_or("lambda".into(), qualified_name);
        }
        parts.push(plain_name(class));
    }
    parts.retain(|part| !part.is_empty());
    parts.reverse();
    parts.join("::")
}

fn full_name(function: Cursor) -> String {
    let scopes = iter::successors(function.parent(), |scope| scope.parent());
    let namespaces = scopes.filter(|scope| scope.kind() == CXCursor_Namespace).map(Cursor::name);
    let named = namespaces
        .filter(|name| !name.is_empty() && name != "std" && !name.starts_with(['(', '_']));
    named.fold(qualified_name(function), |inner, outer| format!("{outer}::{inner}"))
}

pub fn is_closure(class: Cursor) -> bool {
    class.kind() == CXCursor_ClassDecl && class.ty().spelling().starts_with("(lambda")
}

pub fn plain_name(declaration: Cursor) -> String {
    let mut name = declaration.name();
    if !name.starts_with("operator") {
        name.truncate(name.find(['<', '(']).unwrap_or(name.len()));
    }
    name
}

pub fn is_std(declaration: Cursor) -> bool {
    let scopes = iter::successors(declaration.parent(), |scope| scope.parent());
    let outermost = scopes.filter(|scope| scope.kind() == CXCursor_Namespace).last();
    outermost.is_some_and(|namespace| matches!(&*namespace.name(), "std" | "__gnu_cxx"))
}

impl Lowering<'_> {
    pub(super) fn symbol_id(&mut self, declaration: Cursor) -> SymbolId {
        let mut hasher = FxHasher::default();
        let usr = declaration.usr();
        usr.hash(&mut hasher);
        // Two lambdas of one function have one USR, and so has all that is instantiated for them.
        let involves_lambda = usr.contains("@Sa");
        if involves_lambda {
            for cursor in iter::once(declaration).chain(declaration.parent()) {
                cursor.ty().canonical().spelling().hash(&mut hasher);
            }
        }
        // A USR has only the last part of a file's path. C's fields have no linkage, yet are shared.
        let is_private = !matches!(declaration.linkage(), CXLinkage_External);
        if involves_lambda || is_private && declaration.kind() != CXCursor_FieldDecl {
            let site = self.site(declaration.first_declaration());
            (self.unit.files.get(site.file as usize), site.line, site.column).hash(&mut hasher);
        }
        // Each unit has its own copy of what a header declares `static`.
        let is_internal = |scope: Cursor| {
            scope.kind() != CXCursor_Namespace && scope.linkage() == CXLinkage_Internal
        };
        if is_private
            && iter::successors(Some(declaration), |scope| scope.parent()).any(is_internal)
        {
            self.request.main_file.hash(&mut hasher);
        }
        hasher.finish()
    }

    fn symbol(&mut self, declaration: Cursor) -> Symbol {
        Symbol { id: self.symbol_id(declaration), name: qualified_name(declaration).into() }
    }

    pub(super) fn callee(&mut self, function: Cursor) -> Rc<Callee> {
        if let Some(known) = self.callees.get(&function.key()) {
            return known.clone();
        }
        // An attribute is printed only on the declaration that spells it.
        let attributes = match function.has_attributes() {
            true => function.printed() + &function.first_declaration().printed(),
            false => String::new(),
        };
        let signature = function.ty().spelling();
        let is_system = function.is_in_system_header();
        let name = plain_name(function);
        let is_noreturn = signature.ends_with("((noreturn))")
            || signature.contains("((noreturn)) noexcept")
            || ["noreturn]]", "noreturn))", "_Noreturn"]
                .iter()
                .any(|mark| has_own(&attributes, mark))
            || matches!(&*name, "__builtin_unreachable" | "__builtin_trap");
        let callee = Rc::new(Callee {
            symbol: self.symbol(function),
            full_name: full_name(function),
            first_declared: self.site(function.first_declaration()),
            result: self.ty(function.result_type()),
            parameters: function.ty().parameters().into_iter().map(|it| self.ty(it)).collect(),
            is_method: function.kind() == CXCursor_CXXMethod && !function.is_static_method(),
            is_constructor: [function.kind(), function.templated_kind()]
                .contains(&CXCursor_Constructor),
            is_copy_or_move_constructor: function.is_copy_constructor()
                || function.is_move_constructor(),
            is_virtual: function.is_virtual(),
            is_std: is_system && is_std(function),
            is_system,
            is_noreturn: is_noreturn.into(),
            can_throw: can_throw(function),
            is_declared_to_format: attributes.contains("format("),
            is_declared_to_lock: LOCKING_ATTRIBUTES.iter().any(|mark| {
                attributes
                    .split(['(', ':'])
                    .skip(1)
                    .any(|word| word.contains(mark) && !word.contains("unlock"))
            }),
            is_beside_mutex: name.to_ascii_lowercase().contains("lock")
                && has_mutex_member(function),
            name: name.into(),
        });
        self.callees.insert(function.key(), callee.clone());
        let is_instantiated = !is_system && function.template().is_some();
        self.instantiations.extend(is_instantiated.then(|| function.definition()).flatten());
        callee
    }

    pub(super) fn field(&mut self, declaration: Cursor) -> Rc<Field> {
        if let Some(known) = self.fields.get(&declaration.key()) {
            return known.clone();
        }
        let is_last = |class: Cursor| {
            class.kind() == CXCursor_UnionDecl
                || class.ty().fields().last().is_some_and(|last| last.key() == declaration.key())
        };
        let field = Rc::new(Field {
            is_trailing_array: declaration.ty().canonical().kind() == CXType_ConstantArray
                && declaration.parent().is_some_and(is_last),
            symbol: self.symbol(declaration),
            ty: self.ty(declaration.ty()),
            class: declaration.parent().map(plain_name).unwrap_or_default(),
            is_in_union: declaration.parent().is_some_and(|it| it.kind() == CXCursor_UnionDecl),
        });
        self.fields.insert(declaration.key(), field.clone());
        field
    }

    /// Returns the variable that a use refers to.
    pub(super) fn variable(&mut self, declaration: Cursor) -> Rc<Variable> {
        match self.variables.get(&declaration.key()) {
            Some(known) => known.clone(),
            None => self.new_variable(declaration, None),
        }
    }

    /// Makes the variable for a declaration in the current function.
    pub(super) fn declare(&mut self, declaration: Cursor) -> Rc<Variable> {
        let variable = self.new_variable(declaration, self.current.id());
        self.current.visible.push(variable.clone());
        variable
    }

    fn new_variable(&mut self, declaration: Cursor, function: Option<SymbolId>) -> Rc<Variable> {
        let site = self.site(declaration);
        let storage = match declaration.kind() {
            CXCursor_ParmDecl => Storage::Parameter,
            CXCursor_UnexposedDecl => Storage::Binding,
            _ if declaration.has_static_storage() => {
                let is_external = declaration.linkage() == CXLinkage_External;
                Storage::Static { is_exported: self.is_exported(declaration), is_external }
            }
            _ => Storage::Automatic,
        };
        let (symbol, function) = match storage {
            Storage::Static { .. } => (self.symbol(declaration), None),
            _ => {
                // One macro or parameter pack can declare several at one site.
                let mut hasher = FxHasher::default();
                (self.current.id(), site.line, site.column, self.current.visible.len())
                    .hash(&mut hasher);
                (Symbol { id: hasher.finish(), name: declaration.name().into() }, function)
            }
        };
        let ty = self.ty(declaration.ty());
        let is_from_foreign_macro = storage == Storage::Parameter
            && ty.record().is_some()
            && is_from_foreign_macro(declaration);
        let has_cleanup =
            declaration.has_attributes() && declaration.printed().contains("cleanup(");
        let variable = Rc::new(Variable {
            symbol,
            ty,
            storage,
            site,
            function,
            has_cleanup,
            is_recursive_mutex: is_recursive_mutex(declaration),
            is_from_foreign_macro,
        });
        self.variables.insert(declaration.key(), variable.clone());
        variable
    }

    fn is_exported(&mut self, variable: Cursor) -> bool {
        // C's tentative definitions do not count as definitions.
        let definition = variable.definition().unwrap_or(variable);
        let file = self.site(definition).file;
        variable.linkage() == CXLinkage_External
            && self.unit.files.get(file as usize).is_some_and(|path| path == self.request.main_file)
            && (definition.is_definition() || definition.first_token() != "extern")
    }
}

fn is_recursive_mutex(variable: Cursor) -> Option<bool> {
    let is_mutex = variable.has_static_storage()
        && variable.ty().canonical().spelling().starts_with("pthread_mutex_t");
    let definition = is_mutex.then(|| variable.definition().unwrap_or(variable).printed())?;
    (!definition.starts_with("extern")).then(|| definition.contains("RECURSIVE"))
}

fn has_mutex_member(method: Cursor) -> bool {
    let fields =
        method.parent().filter(|class| is_class(class.kind())).map(|class| class.ty().fields());
    let mut types =
        fields.into_iter().flatten().map(|field| field.ty().spelling().to_ascii_lowercase());
    types.any(|name| name.contains("mutex") || name.contains("lock"))
}

/// Whether `mark` stands outside the parameter list of a printed declaration.
fn has_own(printed: &str, mark: &str) -> bool {
    printed.match_indices(mark).any(|(at, _)| {
        let before = &printed[..at];
        let depth = before.matches('(').count().saturating_sub(before.matches(')').count());
        depth <= mark.matches(')').count()
    })
}

fn can_throw(function: Cursor) -> bool {
    let is_c = function.parent().is_some_and(|parent| parent.kind() == CXCursor_LinkageSpec);
    let is_noexcept = matches!(
        function.exception_specification(),
        CXCursor_ExceptionSpecificationKind_DynamicNone
            | CXCursor_ExceptionSpecificationKind_BasicNoexcept
            | CXCursor_ExceptionSpecificationKind_ComputedNoexcept
            | CXCursor_ExceptionSpecificationKind_NoThrow
    );
    let is_declared_throwing = is_noexcept && function.ty().canonical().spelling().ends_with(')');
    !is_c && (!is_noexcept || is_declared_throwing)
}
