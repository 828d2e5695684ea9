//! Our own small syntax tree. Rules see this, and nothing of libclang.

mod encoding;
mod expression;
mod macros;
mod statement;
mod text;
mod types;
mod usage;

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use coretrace_findings::Location;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use encoding::shared;
pub use encoding::{decode, encode};
pub use expression::{Call, Callee, Comparison, Expr, ExprKind, Field, Lambda, Operator};
pub use macros::{Assertion, Macros};
pub use statement::Stmt;
pub use text::{Form, Rewrite, Text, Warning, WarningKind};
pub use types::{Copying, Record, Type, TypeKind};
pub use usage::Usage;

/// What one translation unit has outside system headers.
#[derive(Default, Serialize, Deserialize)]
pub struct Unit {
    pub files: Vec<PathBuf>,
    /// The functions, including lambdas and the template instantiations that the unit's own code
    /// calls.
    #[serde(with = "shared")]
    pub functions: Vec<Rc<Function>>,
    pub overriders: Vec<Overrider>,
    /// The functions that are used other than by calling them.
    pub address_taken: FxHashSet<SymbolId>,
    pub predates_cxx11: bool,
    pub text: Text,
}

impl Unit {
    /// The body that the call is sure to reach, if the unit has it. It searches them all.
    pub fn body_of(&self, call: &Call) -> Option<&Function> {
        let callee =
            call.callee.as_ref().filter(|callee| !callee.is_virtual && !callee.is_system)?;
        self.functions.iter().map(|it| &**it).find(|it| it.symbol().id == callee.symbol.id)
    }

    pub fn location(&self, site: Site) -> Location {
        Location {
            file: self.files[site.file as usize].clone(),
            line: site.line,
            column: site.column,
        }
    }
}

/// Where the user wrote something: in a macro's argument, or else where the macro is used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site {
    /// An index into [`Unit::files`].
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

/// Equal in every unit for one function, field or static variable.
pub type SymbolId = u64;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Symbol {
    pub id: SymbolId,
    /// The name with its classes, and without namespaces or template arguments.
    pub name: Arc<str>,
}

impl Symbol {
    pub fn short_name(&self) -> &str {
        self.name.rsplit_once("::").map_or(&self.name, |(_, name)| name)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Function {
    #[serde(with = "shared")]
    pub declaration: Rc<Callee>,
    pub site: Site,
    /// The closing brace.
    pub end: Site,
    #[serde(with = "shared")]
    pub parameters: Vec<Rc<Variable>>,
    /// A constructor's begins with its initializers, in the order that they run.
    pub body: Stmt,
    pub origin: Origin,
    /// Other units can call this definition without having it: it is neither `static`, `inline` nor
    /// from a template.
    pub is_exported: bool,
    pub is_lambda: bool,
    pub is_coroutine: bool,
    /// It has an `if constexpr` that only an instantiation decides, so its paths are not real ones.
    pub has_undecided_branches: bool,
    /// The base methods that it implements, however far up.
    pub overrides: Vec<SymbolId>,
    pub macros: Macros,
    /// For a constructor, the destructor that its class declares, unless that is defaulted.
    #[serde(with = "shared")]
    pub destructor: Option<Rc<Callee>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    /// An ordinary function, or a template as it is written.
    Written,
    /// An instantiation or an explicit specialization, whose template dictates its signature.
    Instantiation,
}

impl Function {
    pub fn symbol(&self) -> &Symbol {
        &self.declaration.symbol
    }

    /// False for what a lambda captures.
    pub fn declares(&self, variable: &Variable) -> bool {
        variable.function == Some(self.symbol().id)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Variable {
    pub symbol: Symbol,
    #[serde(with = "shared")]
    pub ty: Rc<Type>,
    pub storage: Storage,
    pub site: Site,
    /// `None` for a static variable, and for one whose declaration libclang does not show.
    pub function: Option<SymbolId>,
    /// It has GNU's `cleanup` attribute.
    pub has_cleanup: bool,
    /// What its definition says, if it is a static `pthread_mutex_t` that the unit defines.
    pub is_recursive_mutex: Option<bool>,
    /// A macro of another file spells the declaration, so it cannot be changed in place.
    pub is_from_foreign_macro: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Storage {
    Parameter,
    Automatic,
    /// A name in a structured binding, or the object behind such names.
    Binding,
    Static {
        /// It has external linkage, and the unit's own file defines it.
        is_exported: bool,
        /// Other units can name it.
        is_external: bool,
    },
}

impl Variable {
    pub fn id(&self) -> SymbolId {
        self.symbol.id
    }

    pub fn is_external(&self) -> bool {
        matches!(self.storage, Storage::Static { is_external: true, .. })
    }

    pub fn is_static(&self) -> bool {
        matches!(self.storage, Storage::Static { .. })
    }
}

/// A method's declaration in its class, where it overrides another.
#[derive(Serialize, Deserialize)]
pub struct Overrider {
    pub name: Arc<str>,
    pub site: Site,
    pub base_name: Arc<str>,
    pub base_site: Site,
    /// The declaration has `override` or `final`.
    pub is_marked: bool,
    pub is_from_foreign_macro: bool,
}
