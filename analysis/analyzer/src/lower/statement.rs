//! Statements.

use clang_sys::*;

use super::head::Head;
use super::{Lowering, is_class};
use crate::libclang::Cursor;
use crate::tree::{Expr, ExprKind, Stmt, Usage};

impl Lowering<'_> {
    pub(super) fn statement(&mut self, cursor: Cursor) -> Stmt {
        self.try_statement(cursor).unwrap_or(Stmt::NOTHING)
    }

    /// `None` for what does nothing.
    fn try_statement(&mut self, cursor: Cursor) -> Option<Stmt> {
        self.statement_by_kind(cursor).inspect(|statement| self.note_assertion(cursor, statement))
    }

    fn statement_by_kind(&mut self, cursor: Cursor) -> Option<Stmt> {
        if cursor.is_expression() {
            return Some(Stmt::Expression(self.expression(cursor)));
        }
        if is_class(cursor.kind()) {
            self.declarations(cursor);
            return None;
        }
        if matches!(cursor.kind(), CXCursor_VarDecl | CXCursor_UnexposedDecl) {
            return Some(self.declaration(cursor));
        }
        if !cursor.is_statement() {
            return None;
        }
        let children = cursor.children();
        Some(match (cursor.kind(), &children[..]) {
            (CXCursor_CompoundStmt | CXCursor_CXXCatchStmt, _) => {
                Stmt::Scope(self.statements(&children))
            }
            (CXCursor_IfStmt, _) => self.if_statement(cursor, &children)?,
            (CXCursor_WhileStmt, [variable @ .., condition, body]) => {
                self.loop_statement(&[], variable, Some(*condition), None, *body)
            }
            (CXCursor_ForStmt, [head @ .., body]) => self.for_statement(cursor, head, *body),
            (CXCursor_CXXForRangeStmt, &[element, range, body]) => {
                self.for_each(cursor, element, range, body)
            }
            (CXCursor_DoStmt, &[body, condition]) => {
                Stmt::DoWhile { body: self.body(body), condition: self.condition(condition) }
            }
            (CXCursor_SwitchStmt, [variable @ .., value, body]) => {
                let mut statements = vec![self.unseen_init(cursor)];
                statements.extend(self.statements(variable));
                statements
                    .push(Stmt::Switch { value: self.condition(*value), body: self.body(*body) });
                Stmt::Scope(statements)
            }
            (CXCursor_CaseStmt, [values @ .., next]) => {
                let value = if let [value] = values { value.integer() } else { None };
                Stmt::Sequence(vec![Stmt::Case(value), self.statement(*next)])
            }
            (CXCursor_DefaultStmt, &[next]) => {
                Stmt::Sequence(vec![Stmt::Default, self.statement(next)])
            }
            (CXCursor_LabelStmt, &[next]) => {
                Stmt::Sequence(vec![Stmt::Label(cursor.name()), self.statement(next)])
            }
            (CXCursor_GotoStmt, &[label]) => Stmt::Goto(self.site(cursor), Some(label.name())),
            (CXCursor_IndirectGotoStmt, _) => Stmt::Goto(self.site(cursor), None),
            (CXCursor_BreakStmt, _) => Stmt::Break(self.site(cursor)),
            (CXCursor_ContinueStmt, _) => Stmt::Continue(self.site(cursor)),
            (CXCursor_ReturnStmt, _) => self.return_statement(cursor, children.first().copied()),
            (CXCursor_UnexposedStmt, _)
                if self.current.is_coroutine && cursor.first_token() == "co_return" =>
            {
                self.return_statement(cursor, children.last().copied())
            }
            (CXCursor_CXXTryStmt, [body, handlers @ ..]) => Stmt::Try {
                body: self.body(*body),
                handlers: self.statements(handlers),
                catches_all: handlers.iter().any(|handler| handler.children().len() == 1),
            },
            (CXCursor_AsmStmt, _) => {
                let operands =
                    cursor.operands().into_iter().map(|operand| self.expression(operand));
                let operands = operands.map(|operand| (operand, Usage::Escaped)).collect();
                Stmt::Expression(self.node(cursor, ExprKind::Other(operands)))
            }
            // Declarations, attributes such as `[[likely]]`, and OpenMP's directives.
            _ => Stmt::Sequence(self.statements(&children)),
        })
    }

    pub(super) fn statements(&mut self, cursors: &[Cursor]) -> Vec<Stmt> {
        cursors.iter().filter_map(|&cursor| self.try_statement(cursor)).collect()
    }

    fn body(&mut self, cursor: Cursor) -> Box<Stmt> {
        Box::new(match self.statement(cursor) {
            scope @ Stmt::Scope(_) => scope,
            single => Stmt::Scope(vec![single]),
        })
    }

    fn declaration(&mut self, cursor: Cursor) -> Stmt {
        let variable = self.declare(cursor);
        let mut statements = self.bindings(cursor);
        let value = cursor.initializer().map(|value| self.expression(value));
        statements.insert(0, Stmt::Declare(variable, value));
        Stmt::Sequence(statements)
    }

    /// The names of a structured binding.
    fn bindings(&mut self, declaration: Cursor) -> Vec<Stmt> {
        if declaration.kind() != CXCursor_UnexposedDecl {
            return Vec::new();
        }
        let names =
            declaration.children().into_iter().filter(|name| name.kind() == CXCursor_UnexposedDecl);
        names.map(|name| Stmt::Declare(self.declare(name), None)).collect()
    }

    fn if_statement(&mut self, cursor: Cursor, children: &[Cursor]) -> Option<Stmt> {
        let first = children.iter().position(|child| child.is_expression());
        // `if consteval` has no condition, and at run time takes the other branch.
        let Some(mut at) = first.filter(|_| children.len() > 1) else {
            self.current.has_undecided_branches = true;
            return None;
        };
        // `if (a; b) c` and `if (a) b; else c` have the same children.
        let could_be_init = at == 0 && children.len() > 2 && !children[1].is_statement();
        if could_be_init && (children.len() > 3 || Head::of(cursor).parts.len() == 2) {
            at = 1 + children[1..].iter().position(|child| child.is_expression())?;
        }
        let mut statements = self.statements(&children[..at]);
        let condition = self.condition(children[at]);
        self.note_chained_test(cursor, *children.last()?, &condition);
        let mut branches = children[at + 1..]
            .iter()
            .map(|&branch| self.body(branch))
            .collect::<Vec<_>>()
            .into_iter();
        let [then, otherwise] =
            [(); 2].map(|()| branches.next().unwrap_or(Box::new(Stmt::NOTHING)));
        if !matches!(&condition.kind, ExprKind::Comma(_, value) if value.constant().is_some())
            && cursor.spelled_start().is_some_and(|start| {
                start.tokens(4).get(1).is_some_and(|token| token == "constexpr")
            })
        {
            self.current.has_undecided_branches = true;
        }
        statements.push(Stmt::If { condition, then, otherwise });
        Some(Stmt::Scope(statements))
    }

    fn for_statement(&mut self, cursor: Cursor, head: &[Cursor], body: Cursor) -> Stmt {
        let (variable, mut parts): (Vec<Cursor>, Vec<Cursor>) = head
            .iter()
            .partition(|part| matches!(part.kind(), CXCursor_VarDecl | CXCursor_UnexposedDecl));
        let mut is_present = [parts.len() == 3; 3];
        if matches!(parts.len(), 1 | 2) {
            if let [init, test, step] = &Head::of(cursor).parts[..] {
                is_present = [init, test, step].map(|tokens| !tokens.is_empty());
            }
            // A macro's argument can be empty. The commonest shapes are the best guess.
            if is_present.iter().filter(|&&present| present).count() != parts.len() {
                let has_init = parts[0].is_statement();
                is_present =
                    [has_init, !has_init || parts.len() == 2, !has_init && parts.len() == 2];
            }
        }
        let [init, condition, step] = is_present.map(|present| present.then(|| parts.remove(0)));
        self.loop_statement(init.as_slice(), &variable, condition, step, body)
    }

    fn loop_statement(
        &mut self,
        init: &[Cursor],
        variable: &[Cursor],
        condition: Option<Cursor>,
        step: Option<Cursor>,
        body: Cursor,
    ) -> Stmt {
        let mut statements = self.statements(init);
        statements.push(Stmt::Loop {
            prologue: Box::new(Stmt::Sequence(self.statements(variable))),
            condition: condition.map(|condition| self.condition(condition)),
            step: step.map(|step| self.expression(step)),
            body: self.body(body),
        });
        Stmt::Scope(statements)
    }

    fn for_each(&mut self, cursor: Cursor, element: Cursor, range: Cursor, body: Cursor) -> Stmt {
        let (init, range) = (self.unseen_init(cursor), self.expression(range));
        let variable = self.declare(element);
        let is_mutable = variable.ty.is_reference() && !variable.ty.referent().is_const;
        let names = self.bindings(element);
        let body = self.body(body);
        let mut can_write = is_mutable && !names.is_empty();
        body.each_expression_with_lambdas(&mut |expression, usage| {
            let is_element = expression.variable().is_some_and(|used| used.id() == variable.id());
            can_write |= is_mutable && is_element && usage.can_change();
        });
        let usage = if can_write { Usage::Modified } else { Usage::Read };
        let declared = [Stmt::Declare(variable, None)].into_iter().chain(names);
        let element = Box::new(Stmt::Sequence(declared.collect()));
        Stmt::Scope(vec![init, Stmt::ForEach { range, usage, element, body }])
    }

    /// Stands in for an init-statement that libclang hides: anything may happen to what it names.
    fn unseen_init(&mut self, cursor: Cursor) -> Stmt {
        let [tokens, _] = &Head::of(cursor).parts[..] else { return Stmt::NOTHING };
        let site = self.site(cursor);
        let named = self
            .current
            .visible
            .iter()
            .filter(|variable| tokens.iter().any(|token| **token == *variable.symbol.name));
        let operands = named.map(|variable| {
            let kind = ExprKind::Variable(variable.clone());
            (Expr::new(kind, variable.ty.clone(), site), Usage::Escaped)
        });
        let kind = ExprKind::Other(operands.collect());
        Stmt::Expression(self.node(cursor, kind))
    }

    fn return_statement(&mut self, cursor: Cursor, value: Option<Cursor>) -> Stmt {
        let value = value.map(|value| self.expression(value));
        value.iter().for_each(|value| self.rewrite_return(cursor, value));
        let value = value.zip(self.current.callee.as_ref()).map(|(value, function)| {
            // In a template, nothing else shows that returning a local moves it.
            let is_implicit_move = value.variable().is_some()
                && !value.ty.is_scalar()
                && !function.result.is_reference();
            let usage = if is_implicit_move {
                Usage::Consumed
            } else {
                Usage::binding(&function.result, &value)
            };
            (value, usage)
        });
        Stmt::Return(self.site(cursor), value)
    }
}
