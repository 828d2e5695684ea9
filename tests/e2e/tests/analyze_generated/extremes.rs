//! Code that is far longer, deeper or larger than people write, as generators make it.

use anyhow::Result;

use crate::batch::{Batch, Source};

const LENGTH: usize = if cfg!(feature = "long") { 2000 } else { 200 };
/// Clang refuses more than 256 nested brackets.
const DEPTH: usize = 60;

const DECLARATIONS: &str = "\
typedef struct { long state; } pthread_mutex_t;
int pthread_mutex_lock(pthread_mutex_t *), pthread_mutex_unlock(pthread_mutex_t *), chance(void);
void *malloc(unsigned long), free(void *), *memset(void *, int, unsigned long);
struct node { struct node *next; pthread_mutex_t mutex; };
static pthread_mutex_t mutex;
";

/// `#` counts up.
fn many(count: usize, piece: &str) -> String {
    (0..count).map(|number| piece.replace('#', &number.to_string())).collect()
}

/// Each is correct code.
fn bodies() -> Vec<(&'static str, String)> {
    let [lock, unlock] = ["lock", "unlock"].map(|verb| format!("pthread_mutex_{verb}"));
    let far = format!("&node{}->mutex", many(LENGTH, "->next"));
    let (least, most) = ("(-9223372036854775807L - 1)", "9223372036854775807L");
    vec![
        ("sum", format!("key = key{};", many(LENGTH, " + key"))),
        ("conjunction", format!("if (key{}) chance();", many(LENGTH, " && key != #"))),
        ("choices", format!("key = {} 0;", many(LENGTH, "key == # ? chance() : "))),
        ("else_if", format!("{};", many(LENGTH, "if (key == #) chance(); else "))),
        ("cases", format!("switch (key) {{ {} }}", many(LENGTH, "case #: chance();\n"))),
        ("labels", many(LENGTH, "at#: if (chance()) goto at0; if (key == #) goto at#;\n")),
        ("loops", many(DEPTH, "for (int i# = 0; i# < 2; i#++) {") + &many(DEPTH, "}")),
        ("members", format!("{lock}({far}); {unlock}({far});")),
        (
            "optional_blocks",
            many(DEPTH, "void *b# = 0; if (chance()) b# = malloc(1);\n")
                + &many(DEPTH, "free(b#);"),
        ),
        (
            "optional_locks",
            many(DEPTH, &format!("static pthread_mutex_t m#; if (key & #) {lock}(&m#);\n"))
                + &many(DEPTH, &format!("if (key & #) {unlock}(&m#);\n")),
        ),
        (
            "numbers",
            format!(
                "char small[4]; if (key == {least} || key >= {most} || key <= {least}) chance();
                 for (long i = {least}; i < {most}; i++) if (i >= 0 && i < 4) small[i] = 0;
                 for (unsigned long i = -1; i > 0; i--) small[i % 4] = small[i & 3];
                 for (__int128 i = 0; i < (__int128)1 << 100; i += {most}) small[i > 0] = 0;"
            ),
        ),
    ]
}

#[test]
fn a_leak_after_extreme_code_is_the_only_finding() -> Result<()> {
    let source = |(name, body)| Source {
        name: format!("{name}.c"),
        text: format!(
            "{DECLARATIONS}void {name}(long key, struct node *node) {{
                pthread_mutex_lock(&mutex);
                void *block = malloc(1);
                {body}
                pthread_mutex_unlock(&mutex);
            }}"
        ),
        flags: Vec::new(),
    };
    let sources = Vec::from_iter(bodies().into_iter().map(source));
    let batch = Batch::analyze(&sources)?;
    for (Source { name, .. }, judgement) in sources.iter().zip(&batch.judgements) {
        assert!(judgement.failures.is_empty(), "{name}: {:?}", judgement.failures);
        let rules = Vec::from_iter(judgement.findings.iter().map(|(rule, _)| rule));
        assert_eq!(rules, ["ResourceLifetime.MissingRelease"], "{name}");
    }
    Ok(())
}
