//! C++'s own ways to make and end objects: `new`, `delete`, destructors and `unique_ptr`.

use super::Translator;
use crate::memory::resources::contract::{Family, Fate, Operand, Reach};
use crate::memory::resources::event::{Acquisition, Event, Release};
use crate::memory::resources::names::name;
use crate::memory::resources::place::{Place, Source, Step, Tie, Value};
use crate::tree::{Call, Copying, Expr, ExprKind, Form, Site, Stmt, Type, Usage, Variable};

impl Translator<'_> {
    fn form(&self, expression: &Expr) -> Form {
        self.context.unit.text.forms.get(&expression.site).copied().unwrap_or(Form::Unknown)
    }

    pub(super) fn creation(&mut self, expression: &Expr, usage: Usage) {
        let parts = expression.operands(usage);
        let constructor = parts.last().and_then(|(last, _)| last.call());
        let constructor = constructor.filter(|call| call.is(|callee| callee.is_constructor));
        for &(part, usage) in parts.iter().filter(|(part, _)| part.ty.record().is_none()) {
            self.hand_on(part, usage);
        }
        let summary = constructor.and_then(|call| self.context.summary(call));
        let own = summary.iter().flat_map(|summary| &summary.resources.handlings);
        let mut own = own.filter(|it| it.operand == Operand::Receiver && it.steps.is_empty());
        let own = own.next();
        // An unknown constructor may register the object with a parent that it is given.
        let has_parent = summary.is_none()
            && constructor.is_some_and(|call| {
                call.arguments.iter().any(|(argument, usage)| {
                    let is_pointer = argument.ty.is_pointer() && !argument.ty.target().is_const;
                    is_pointer && argument.constant().is_none() || *usage == Usage::Escaped
                })
            });
        let form = self.form(expression);
        if form == Form::Placement
            || usage == Usage::Discarded
            || own.is_some_and(|it| it.may_be(Fate::Kept) || it.may_be(Fate::Released))
            || !self.context.catalog.new_acquires()
        {
            return;
        }
        self.acquire(
            expression,
            Acquisition {
                place: self.names.temporary(expression),
                name: name(expression, &[]),
                maker: if form == Form::Array { "new[]" } else { "new" }.into(),
                family: family(form),
                site: expression.site,
                outcomes: None,
                is_doubtful: has_parent || own.is_some_and(|it| it.may_be(Fate::Lent)),
                is_inferred: false,
                is_regrowth: false,
            },
        );
    }

    pub(super) fn deletion(&mut self, expression: &Expr, pointer: &Expr) {
        let (value, form) = (self.names.value(pointer), self.form(expression));
        if !self.context.catalog.delete_releases() {
            return self.keep(&value);
        }
        let class = pointer.ty.target();
        if !is_plain(class) {
            self.emit(Event::Blur(value.follow(&[Step::Pointee])));
        }
        for source in value.sources {
            self.emit(Event::Release(Release {
                source,
                name: name(pointer, &[]),
                releaser: if form == Form::Array { "delete[]" } else { "delete" }.into(),
                family: family(form),
                site: expression.site,
                outcomes: None,
                result: None,
                is_guess: false,
                is_checked: false,
            }));
        }
        // A destructor may take its object out of whatever points to it.
        if class.record().is_some_and(|record| record.destructor.is_some()) {
            self.emit(Event::Call { reach: Reach::Unknown, has_objects: false });
        }
    }

    /// The end of a local's scope.
    pub(super) fn destruction(&mut self, variable: &Variable) {
        let place = self.names.variable(variable);
        if variable.ty.is_std(&["unique_ptr"]) {
            self.reset(&place, &variable.symbol.name, variable.site);
        }
        if !is_plain(&variable.ty) {
            self.emit(Event::Disturb(place));
        }
    }

    /// A `unique_ptr` that is constructed from a pointer holds that.
    pub(super) fn adoption(&mut self, owner: &Place, ty: &Type, value: &Expr, site: Site) {
        let call = value.without_copies().without_casts().call();
        let call = call.filter(|call| call.is(|callee| callee.is_constructor));
        if let Some([(pointer, _)]) = call.map(|call| &*call.arguments)
            && ty.is_std(&["unique_ptr"])
        {
            self.manage(owner, Some(pointer), site);
        }
    }

    fn manage(&mut self, owner: &Place, pointer: Option<&Expr>, site: Site) {
        let value = pointer.map_or_else(Value::default, |pointer| self.names.value(pointer));
        self.keep(&value);
        let is_constant = pointer.is_none_or(|pointer| pointer.constant().is_some());
        let (target, sources) = (owner.with(Step::Managed), value.sources);
        self.emit(Event::Store { target, sources, is_constant, site });
    }

    /// It is a guess, since a deleter may do anything.
    fn reset(&mut self, owner: &Place, name: &str, site: Site) {
        self.emit(Event::Release(Release {
            source: Source { place: owner.with(Step::Managed), tie: Tie::Same },
            name: name.into(),
            releaser: "unique_ptr".into(),
            family: None,
            site,
            outcomes: None,
            result: None,
            is_guess: true,
            is_checked: false,
        }));
    }

    /// Returns whether the method of a `unique_ptr` is one that is understood.
    pub(super) fn smart_call(&mut self, expression: &Expr, call: &Call, object: &Expr) -> bool {
        let (owner, site) = (self.names.place(object), expression.site);
        let argument = call.argument(0).filter(|argument| argument.ty.is_pointer());
        match &*call.name {
            "get" | "operator->" | "operator*" | "operator bool" => {}
            "reset" => {
                self.reset(&owner, &name(object, &[]), site);
                self.manage(&owner, argument, site);
            }
            "operator=" => {
                self.reset(&owner, &name(object, &[]), site);
                call.arguments.iter().for_each(|(other, _)| self.hand_on(other, Usage::Escaped));
                self.emit(Event::Disturb(owner));
            }
            "release" => {
                let (managed, result) =
                    (owner.with(Step::Managed), self.names.temporary(expression));
                let sources = Value::of(managed).sources;
                self.emit(Event::Store {
                    target: result.clone(),
                    sources,
                    is_constant: false,
                    site,
                });
                self.manage(&owner, None, site);
                if owner.is_known() && !self.is_shared(object) {
                    self.acquire(
                        expression,
                        Acquisition {
                            place: result,
                            name: name(object, &[]),
                            maker: call.name.clone(),
                            family: None,
                            site,
                            outcomes: None,
                            is_doubtful: false,
                            is_inferred: false,
                            is_regrowth: false,
                        },
                    );
                }
            }
            _ => return false,
        }
        true
    }

    /// Whether other code may have taken the object over before the `unique_ptr` lets go of it.
    fn is_shared(&self, owner: &Expr) -> bool {
        let is_owner = |it: &Expr| it.spelling() == owner.spelling();
        let mut is_shared = false;
        self.function.body.each_expression(&mut |expression, _| {
            let Some(call) = expression.call() else { return };
            is_shared |= &*call.name == "get" && call.object().is_some_and(is_owner);
            // A method may register its object somewhere.
            if let Some(ExprKind::Dereference(arrow)) = call.object().map(|object| &object.kind)
                && arrow.call().and_then(Call::object).is_some_and(is_owner)
            {
                is_shared |= self.context.summary(call).is_none_or(|summary| {
                    let mut handlings = summary.resources.handlings.iter();
                    handlings.any(|it| {
                        it.operand == Operand::Receiver && it.steps.is_empty() && !it.leaves_it()
                    })
                });
            }
        });
        // One that starts from a pointer in a variable only guards it.
        self.function.body.each_statement(&mut |statement| {
            if let Stmt::Declare(variable, Some(value)) = statement
                && owner.spelling() == Some(variable.id())
            {
                let first = value.without_copies().call().and_then(|call| call.argument(0));
                is_shared |= first.is_some_and(|it| {
                    it.ty.is_pointer() && it.spelling().is_some() && it.call().is_none()
                });
            }
        });
        is_shared
    }
}

fn family(form: Form) -> Option<Family> {
    match form {
        Form::Single => Some("new".into()),
        Form::Array => Some("new[]".into()),
        Form::Placement | Form::Unknown => None,
    }
}

/// Whether its end releases nothing.
fn is_plain(ty: &Type) -> bool {
    ty.copying() == Copying::Cheap
        && ty.record().is_none_or(|record| record.destructor.is_none() && !record.is_std)
}
