//! Names as the source spells them, which all of a template's instantiations share.

/// This name is kept whole, since its brackets hold no arguments.
const ANONYMOUS: &str = "(anonymous namespace)";
/// The operators whose names hold brackets. Longer ones come first, so that `<<` is not read as `<`.
const BRACKET_OPERATORS: [&str; 12] =
    ["<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "<", ">"];
const QUALIFIERS: [&str; 4] = [" const", " volatile", " &&", " &"];

/// A demangled name without its template arguments and parameters.
pub fn bare(name: &str) -> String {
    let (mut bare, mut rest) = (String::new(), name);
    while let Some(first) = rest.chars().next() {
        let operator = BRACKET_OPERATORS.into_iter().filter(|_| ends_with_operator(&bare));
        let whole = operator.chain([ANONYMOUS]).find(|it| rest.starts_with(it));
        if whole.is_none() && matches!(first, '<' | '(') {
            bare.truncate(bare.trim_end().len());
            let skip = |rest, word| str::strip_prefix(rest, word).unwrap_or(rest);
            rest = QUALIFIERS.into_iter().fold(after_brackets(rest), skip);
        } else {
            let (kept, after) = rest.split_at(whole.map_or(first.len_utf8(), str::len));
            bare.push_str(kept);
            rest = after;
        }
    }
    bare
}

fn ends_with_operator(text: &str) -> bool {
    text == "operator" || text.ends_with(":operator")
}

/// Skips the bracket that `text` starts with, up to its partner. Angle brackets do not count inside
/// round ones, where they may be comparisons.
fn after_brackets(text: &str) -> &str {
    let (mut round, mut angle) = (0, 0);
    let is_last = |c| {
        match c {
            '(' => round += 1,
            ')' => round -= 1,
            '<' if round == 0 => angle += 1,
            '>' if round == 0 => angle -= 1,
            _ => {}
        }
        round == 0 && angle == 0
    };
    text.split_once(is_last).map_or("", |(_, after)| after)
}

#[test]
fn arguments_go_and_operators_stay() {
    for (name, expected) in [
        ("größe", "größe"),
        ("at<int>(int*, int)", "at"),
        ("Box<std::pair<int, void (*)(int)> >::get() const &", "Box::get"),
        ("(anonymous namespace)::f<((1)>(2))>()", "(anonymous namespace)::f"),
        ("f<char>(char)::{lambda(char)#1}::operator()(char) const", "f::{lambda#1}::operator()"),
        ("operator<< <int>(Box<int>&)", "operator<<"),
        ("Box<int>::operator->()", "Box::operator->"),
        ("apply_operator()", "apply_operator"),
    ] {
        assert_eq!(bare(name), expected);
    }
}
