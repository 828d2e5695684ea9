//! Expressions, reduced to what a size, an index or a pointer can depend on.

/// Names something whose value the analysis can follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub index: u32,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Number,
    Pointer,
    /// The length of a string or of a container.
    Length(Source),
    /// The address of a buffer, which never changes.
    Buffer,
    /// How often a loop has stepped a counter since its first round.
    Rounds,
}

/// Who decides how long a string is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    Program,
    Caller,
    /// It is from the command line or the environment.
    User,
}

#[derive(Clone)]
pub enum Term {
    Unknown,
    Number(i64),
    Of(Key),
    Sum(Box<[Term; 2]>),
    Product(Box<[Term; 2]>),
    /// A division that is known only where it leaves no remainder.
    Quotient(Box<Term>, i64),
    /// A conversion to a type that holds only the values from the first to the second.
    Narrowed(Box<Term>, i64, i64),
    /// The first, unless the second is known to be less.
    Capped(Box<[Term; 2]>),
    Choice(Box<Test>, Box<[Term; 2]>),
}

#[derive(Clone)]
pub struct Test {
    pub left: Term,
    pub relation: Relation,
    pub right: Term,
    pub holds: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Equal,
    Less,
    UnsignedLess,
}

impl Term {
    pub fn plus(self, other: Term) -> Term {
        match (self, other) {
            (Term::Number(first), Term::Number(second)) => {
                first.checked_add(second).map_or(Term::Unknown, Term::Number)
            }
            (term, Term::Number(0)) | (Term::Number(0), term) => term,
            (first, second) => Term::Sum([first, second].into()),
        }
    }

    pub fn shifted(self, amount: i64) -> Term {
        self.plus(Term::Number(amount))
    }

    pub fn product(self, other: Term) -> Term {
        match (self, other) {
            (Term::Number(first), Term::Number(second)) => {
                first.checked_mul(second).map_or(Term::Unknown, Term::Number)
            }
            (term, Term::Number(1)) | (Term::Number(1), term) => term,
            (first, second) => Term::Product([first, second].into()),
        }
    }

    pub fn times(self, factor: i64) -> Term {
        self.product(Term::Number(factor))
    }

    /// What is added to `key`, if the term is such a sum.
    pub fn step_of(&self, key: Key) -> Option<&Term> {
        let Term::Sum(parts) = self else { return None };
        matches!(parts[0], Term::Of(first) if first == key).then_some(&parts[1])
    }

    pub fn keys(&self) -> Vec<Key> {
        match self {
            Term::Unknown | Term::Number(_) => Vec::new(),
            Term::Of(key) => vec![*key],
            Term::Quotient(part, _) | Term::Narrowed(part, ..) => part.keys(),
            Term::Sum(parts) | Term::Product(parts) | Term::Capped(parts) => {
                parts.iter().flat_map(Term::keys).collect()
            }
            Term::Choice(test, arms) => [test.keys(), arms[0].keys(), arms[1].keys()].concat(),
        }
    }

    pub fn has_choice(&self) -> bool {
        match self {
            Term::Sum(parts) | Term::Product(parts) => parts.iter().any(Term::has_choice),
            _ => matches!(self, Term::Choice(..)),
        }
    }

    /// The pointers and buffers that it may be an offset from.
    pub fn bases(&self) -> Vec<Key> {
        match self {
            Term::Of(key) if matches!(key.kind, Kind::Pointer | Kind::Buffer) => vec![*key],
            Term::Sum(parts) | Term::Choice(_, parts) => {
                parts.iter().flat_map(Term::bases).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Test {
    pub fn keys(&self) -> Vec<Key> {
        [self.left.keys(), self.right.keys()].concat()
    }
}
