//! Follows `#if` and its kin, as far as they can be judged without knowing any macro.

#[derive(Default)]
pub struct Conditionals {
    /// The conditionals that are still open, the outermost first.
    open: Vec<Conditional>,
}

#[derive(Clone, Copy)]
struct Conditional {
    is_dead: bool,
    /// An earlier branch is always taken, or the whole is in a dead one.
    is_rest_dead: bool,
}

impl Conditionals {
    /// Takes each line in turn, with what follows its `#`, and says whether any build can see it.
    pub fn admit(&mut self, directive: Option<&str>) -> bool {
        let was_live = self.is_live();
        let text = directive.unwrap_or_default();
        let (name, condition) =
            text.split_at(text.find(|it: char| !it.is_alphanumeric()).unwrap_or(text.len()));
        // What follows `#ifdef` and its kin is a macro's name.
        let condition = if matches!(name, "if" | "elif") { condition } else { "" };
        match name {
            "if" | "ifdef" | "ifndef" => self.branch(!was_live, condition),
            "elif" | "elifdef" | "elifndef" | "else" => {
                if let Some(earlier) = self.open.pop() {
                    self.branch(earlier.is_rest_dead, condition);
                }
            }
            "endif" => _ = self.open.pop(),
            _ => {}
        }
        was_live || self.is_live()
    }

    fn branch(&mut self, is_ruled_out: bool, condition: &str) {
        // In C before 23, `true` is a macro that may be undefined, and so only `false` is sure.
        let condition = condition.trim_matches([' ', '(', ')']);
        self.open.push(Conditional {
            is_dead: is_ruled_out || matches!(condition, "0" | "false"),
            is_rest_dead: is_ruled_out || condition == "1",
        });
    }

    fn is_live(&self) -> bool {
        self.open.last().is_none_or(|innermost| !innermost.is_dead)
    }
}

#[test]
fn a_macros_name_is_no_condition() {
    let is_live_after = |directives: &[&str]| {
        let mut conditionals = Conditionals::default();
        directives.iter().for_each(|directive| _ = conditionals.admit(Some(directive)));
        conditionals.admit(None)
    };
    assert!(is_live_after(&["ifndef false"]) && is_live_after(&["if 0", "elifdef false"]));
    assert!(!is_live_after(&["if false"]) && !is_live_after(&["ifdef A", "elif 0"]));
}
