//! `--ct-stats`.

use std::fs;

use anyhow::Result;
use coretrace_e2e::project::Project;
use coretrace_e2e::run;
use coretrace_e2e::toolchain::Toolchain;

const EACH_KIND: &str = r#"int table[4];
struct pair { int first; char second; };
int proven(unsigned i) { return table[i % 4] + table[3]; }
int merged(struct pair *p) { return p->first + p->second; }
int left(int **p) { return **p; }
void hoisted(long *p, long n) {
#pragma clang loop unroll(disable) vectorize(disable)
    for (long i = 0; i < n; i++) p[i] = i;
}"#;

#[test]
fn each_file_gets_a_line_that_counts_each_access_once() -> Result<()> {
    for toolchain in Toolchain::all() {
        let project = Project::new(toolchain)?;
        fs::write(project.path("kinds.c"), EACH_KIND)?;
        fs::write(project.path("none.c"), "int none(void) { return 0; }")?;
        let printed = |flags: &str| {
            let arguments = format!("--instrument {flags} -O2 -c kinds.c none.c");
            let outcome = run::outcome(
                &mut project.inside(project.toolchain.shim_for("kinds.c".as_ref()), &arguments),
            );
            outcome.map(|outcome| (outcome.status, outcome.stderr))
        };
        let expected = "coretrace: kinds.c: accesses=7 proven=2 merged=1 hoisted=1 left=3\n\
                        coretrace: none.c: accesses=0 proven=0 merged=0 hoisted=0 left=0\n";
        assert_eq!(printed("--ct-stats")?, (0, expected.into()));
        assert_eq!(printed("")?, (0, String::new()));
    }
    Ok(())
}
