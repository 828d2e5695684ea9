//! Applies `only_functions` to findings that name their function, but not its symbol.

use coretrace_findings::{Diagnostic, Location};

use crate::facts::Source;
use crate::link::{Function, Linked};
use crate::name;

pub struct Selection {
    /// The names in `only_functions`. An empty list stands for all.
    given: Vec<String>,
    functions: Vec<Candidate>,
}

struct Candidate {
    /// The qualified name, such as `::ns::Class::method`.
    path: String,
    start: Location,
    is_chosen: bool,
}

impl Selection {
    pub(crate) fn new(given: &[String], program: &Linked<Source>) -> Selection {
        let candidate = |function: &Function<Source>| {
            let symbol = &function.symbol.name;
            Some(Candidate {
                path: format!("::{}", name::plain(&name::short(symbol))),
                start: function.location.clone()?,
                is_chosen: given.iter().any(|it| name::means(it, symbol)),
            })
        };
        let functions = if given.is_empty() { &[][..] } else { &program.functions };
        Selection {
            given: given.to_vec(),
            functions: functions.iter().filter_map(candidate).collect(),
        }
    }

    pub fn contains(&self, found: &Diagnostic) -> bool {
        let (function, at) = (found.function.as_deref().unwrap_or_default(), &found.location);
        // A finding's function is named without namespaces and parameters. Of the functions that
        // fit that name, the one that starts last before the finding holds it.
        let ending = format!("::{}", name::plain(function));
        let earlier = self.functions.iter().filter(|it| {
            it.path.ends_with(&ending) && it.start.file == at.file && it.start.line <= at.line
        });
        match earlier.max_by_key(|it| (it.start.line, it.is_chosen)) {
            Some(compiled) => compiled.is_chosen,
            None => self.given.is_empty() || self.given.iter().any(|it| it == function),
        }
    }
}
