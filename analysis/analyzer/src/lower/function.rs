//! Functions and lambdas.

use std::mem;
use std::rc::Rc;

use clang_sys::*;

use super::{Current, Lowering, is_function, symbols};
use crate::libclang::Cursor;
use crate::tree::{ExprKind, Function, Lambda, Origin, Stmt, SymbolId, Usage};

impl Lowering<'_> {
    pub(super) fn function(&mut self, function: Cursor, origin: Origin) {
        if function.is_definition()
            && !function.is_defaulted()
            && !self.lowered.contains(&function.key())
        {
            self.definition(function, &function.children(), origin);
            self.rewrite_parameters(function);
        }
    }

    pub(super) fn lambda(&mut self, lambda: Cursor) -> Option<ExprKind> {
        let members = lambda.ty().declaration()?.children();
        let operator = members.into_iter().find(|member| is_function(member.kind()))?;
        let children = lambda.children();
        let captured = children.iter().take_while(|child| child.kind() != CXCursor_ParmDecl);
        let mut captures = Vec::new();
        for &child in captured {
            if child.is_expression() {
                let value = self.expression(child);
                let usage =
                    if child.ty().is_const() { Usage::Read } else { Usage::unknown(&value) };
                captures.push((value, usage));
            } else if let Some(variable) = child.referenced().filter(|variable| {
                child.kind() == CXCursor_VariableRef && variable.position() == child.position()
            }) {
                self.declare(variable);
            }
        }
        let origin = self.current.origin.unwrap_or(Origin::Written);
        let function = self.definition(operator, &children, origin)?;
        Some(ExprKind::Lambda(Lambda { function, captures }))
    }

    fn definition(
        &mut self,
        function: Cursor,
        children: &[Cursor],
        origin: Origin,
    ) -> Option<Rc<Function>> {
        let mut body = *children.iter().rfind(|child| child.is_statement())?;
        self.lowered.insert(function.key());
        let is_coroutine = body.kind() == CXCursor_UnexposedStmt;
        if is_coroutine {
            body = *body.children().first()?;
        }
        let (declaration, site) = (self.callee(function), self.site(function));
        let inner = Current {
            callee: Some(declaration.clone()),
            site,
            origin: Some(origin),
            is_coroutine,
            has_undecided_branches: false,
            visible: self.current.visible.clone(),
            macros: Default::default(),
        };
        let outer = mem::replace(&mut self.current, inner);
        // Among an instantiation's children, a parameter pack is not expanded.
        let written =
            || children.iter().copied().filter(|child| child.kind() == CXCursor_ParmDecl).collect();
        let parameters = function.arguments().unwrap_or_else(written);
        let parameters = parameters.into_iter().map(|parameter| self.declare(parameter)).collect();
        let mut statements =
            if declaration.is_constructor { self.initializers(children) } else { Vec::new() };
        statements.push(self.statement(body));
        let end = body.end().map_or(site, |mut end| {
            end.column = end.column.saturating_sub(1).max(1);
            self.site_of(end)
        });
        let Current { has_undecided_branches, mut macros, .. } =
            mem::replace(&mut self.current, outer);
        macros.pointers.sort_unstable();
        macros.pointers.dedup();
        let class = function.parent().filter(|_| declaration.is_constructor);
        let mut members = class.into_iter().flat_map(Cursor::children);
        let destructor = members.find(|it| it.kind() == CXCursor_Destructor && !it.is_defaulted());
        let lowered = Rc::new(Function {
            destructor: destructor.map(|it| self.callee(it)),
            declaration,
            site,
            end,
            parameters,
            body: Stmt::Sequence(statements),
            origin,
            is_exported: origin == Origin::Written
                && function.kind() != CXCursor_FunctionTemplate
                && function.linkage() == CXLinkage_External
                && !function.is_inline(),
            is_lambda: function.parent().is_some_and(symbols::is_closure),
            is_coroutine,
            has_undecided_branches,
            overrides: self.overridden(function),
            macros,
        });
        self.unit.functions.push(lowered.clone());
        Some(lowered)
    }

    /// libclang lists them as written, but they run as the members are declared, after the bases.
    fn initializers(&mut self, children: &[Cursor]) -> Vec<Stmt> {
        let mut initializers = Vec::new();
        for pair in children.windows(2).filter(|pair| pair[1].is_expression()) {
            let field = match pair[0].kind() {
                CXCursor_MemberRef => pair[0].referenced(),
                CXCursor_TypeRef | CXCursor_TemplateRef => None,
                _ => continue,
            };
            let order = field.and_then(Cursor::position).map(|position| position.offset);
            let (field, value) = (field.map(|field| self.field(field)), self.expression(pair[1]));
            initializers.push((order, Stmt::Initialize(field, value)));
        }
        initializers.sort_by_key(|(order, _)| *order);
        initializers.into_iter().map(|(_, initializer)| initializer).collect()
    }

    fn overridden(&mut self, method: Cursor) -> Vec<SymbolId> {
        let mut ids = Vec::new();
        for base in method.overridden() {
            ids.push(self.symbol_id(base));
            ids.extend(self.overridden(base));
        }
        ids
    }
}
