//! One random function, and the bug in it.

use fastrand::Rng;

use super::object::{Object, Storage};
use super::writer::{Role, Writer, mark_of};
use super::{loops, statements};

pub struct Case {
    pub name: String,
    pub text: String,
    /// What the report must call the bug.
    pub kind: &'static str,
    /// Whether the bug is a far index. One that lands in valid memory could be a stored distance.
    pub may_be_warning: bool,
}

/// Each writes a bug, and returns its kind.
const BUGS: [fn(&mut Writer) -> &'static str; 12] = [
    overflow,
    overflow,
    overflow,
    overflow,
    overflow,
    jump,
    use_after_free,
    use_after_free,
    free_in_loop,
    use_after_realloc,
    use_after_scope,
    use_after_return,
];

/// Each frees `@` if `#` holds.
const RELEASES: [&str; 5] = [
    "if (#) free(@);",
    "if (#) release(@);",
    "release_if(#, @);",
    "relay_release(#, @);",
    "release_later(#, @);",
];

impl Case {
    pub fn random(number: usize, rng: Rng) -> Case {
        let mut writer = Writer::new(format!("case{number}"), rng);
        for _ in 0..writer.rng.usize(1..4) {
            let storage = writer.pick(&Storage::USUAL);
            let object = declare(&mut writer, storage);
            writer.objects.push(object);
        }
        statements::noise(&mut writer);
        let kind = writer.pick(&BUGS)(&mut writer);
        statements::noise(&mut writer);
        for object in writer.objects.clone() {
            object.digest(&mut writer);
            // The rest is left to auto-free.
            if object.storage == Storage::Heap && writer.rng.bool() {
                writer.line(format!("free({});", object.name));
            }
        }
        let Writer { name, helpers, body, has_jumped, .. } = writer;
        let text = format!(
            "{helpers}static unsigned long {name}(long bad) {{\n    unsigned long sum = 0;\n    \
             unsigned salt = opaque(77);\n{body}    return sum;\n}}\n\n"
        );
        Case { name, text, kind, may_be_warning: has_jumped }
    }

    pub fn line_in(&self, source: &str) -> usize {
        let mark = mark_of(&self.name);
        source.lines().position(|line| line.ends_with(&mark)).expect("a marked line") + 1
    }
}

fn declare(writer: &mut Writer, storage: Storage) -> Object {
    let object = Object::random(writer, storage);
    object.declare(writer);
    object
}

fn overflow(writer: &mut Writer) -> &'static str {
    let (target, role) = (writer.any_object(), writer.pick(&[Role::Over, Role::Over, Role::Under]));
    statements::any(writer, &target, role);
    target.digest(writer);
    target.storage.overflow()
}

/// Far past the redzone, where only the base tells that the index is wrong.
fn jump(writer: &mut Writer) -> &'static str {
    let target = writer.any_object();
    let distance = target.length * writer.rng.i64(1..4) + writer.rng.i64(0..target.length);
    writer.access(&target, &target.name, &format!("bad * {distance}"), Role::Over);
    writer.has_jumped = true;
    target.digest(writer);
    target.storage.overflow()
}

/// The same statement comes before the release and after it, which tempts the second to go unchecked.
fn use_after_free(writer: &mut Writer) -> &'static str {
    let victim = declare(writer, Storage::Heap);
    let release = writer.pick(&RELEASES).replace('#', "bad").replace('@', &victim.name);
    let same_choices = writer.rng.clone();
    statements::any(writer, &victim, Role::Innocent);
    writer.line(release);
    if writer.rng.bool() {
        statements::noise(writer);
    }
    writer.rng = same_choices;
    statements::any(writer, &victim, Role::Stale);
    victim.digest(writer);
    "heap-use-after-free"
}

fn free_in_loop(writer: &mut Writer) -> &'static str {
    let victim = declare(writer, Storage::Heap);
    let release = writer.pick(&RELEASES).replace('@', &victim.name);
    loops::releasing(writer, &victim, &release);
    victim.digest(writer);
    "heap-use-after-free"
}

fn use_after_realloc(writer: &mut Writer) -> &'static str {
    let old = declare(writer, Storage::Heap);
    statements::any(writer, &old, Role::Innocent);
    let new = Object { name: writer.fresh("a"), ..old.clone() };
    let Object { name, element, .. } = &new;
    writer.line(format!("{} *{name} = realloc({}, 2 * {});", element.name, old.name, old.size()));
    use_one_of(writer, &old.name, &new);
    "heap-use-after-free"
}

fn use_after_scope(writer: &mut Writer) -> &'static str {
    let (live, kept) = (declare(writer, Storage::Local), writer.fresh("kept"));
    writer.line(format!("void *{kept};"));
    writer.line("{");
    let inner = Object { name: writer.fresh("a"), ..live.clone() };
    inner.declare(writer);
    writer.line(format!("{kept} = hide({});", inner.name));
    statements::any(writer, &inner, Role::Innocent);
    inner.digest(writer);
    writer.line("}");
    use_one_of(writer, &kept, &live);
    "stack-use-after-scope"
}

fn use_after_return(writer: &mut Writer) -> &'static str {
    let (live, helper) = (declare(writer, Storage::Local), writer.fresh_global("escape"));
    writer.helpers += &format!(
        "APART static void *{helper}(void) {{\n    {} local[{}];\n    return hide(local);\n}}\n",
        live.element.name, live.length
    );
    use_one_of(writer, &format!("{helper}()"), &live);
    "stack-use-after-return"
}

fn use_one_of(writer: &mut Writer, dead: &str, live: &Object) {
    let chosen = Object { name: writer.fresh("a"), ..live.clone() };
    let element = live.element.name;
    writer.line(format!("{element} *{} = bad ? {dead} : {};", chosen.name, live.name));
    statements::any(writer, &chosen, Role::Stale);
    live.digest(writer);
}
