//! Csmith's programs, in which each function also takes a lock and a block.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Context, Result};
use coretrace_e2e::run;

use crate::batch::{Batch, Source};

const PROGRAMS: usize = if cfg!(feature = "long") { 30 } else { 2 };

const RELEASE: &str = "free(block); pthread_mutex_unlock(&mutex);";

/// Csmith leaves the addresses of locals where they outlive their frames, though it never follows them.
/// These are the seeds, and the numbers of the functions, in which the rule finds that.
const ESCAPES: &[(usize, &[u32])] = &[
    (3, &[20]),
    (4, &[12, 20]),
    (6, &[23]),
    (7, &[32]),
    (9, &[46]),
    (10, &[28]),
    (11, &[12]),
    (15, &[1, 45]),
    (19, &[20]),
    (20, &[10]),
    (23, &[23, 43, 49]),
    (25, &[10, 17]),
    (26, &[24, 30]),
    (27, &[20]),
    (28, &[6, 16, 20]),
    (29, &[1]),
];

fn escapes(seed: usize) -> impl Iterator<Item = (String, String)> {
    let numbers = ESCAPES.iter().filter(move |it| it.0 == seed).flat_map(|it| it.1);
    numbers.map(|number| ("StackPointerEscape".to_owned(), format!("func_{number}")))
}

fn generate(seed: usize) -> Result<String> {
    // It leaves a file where it runs.
    let folder = tempfile::tempdir()?;
    let mut csmith = Command::new("csmith");
    csmith.current_dir(&folder).args(["--concise", "--no-checksum", "--max-funcs", "5", "--seed"]);
    run::succeed(csmith.arg(seed.to_string())).context("`make test` installs csmith")
}

/// Each function acquires at its start, and runs `release` wherever it returns. Also gives the
/// names of those functions.
fn with_resources(program: &str, release: &str) -> (String, BTreeSet<String>) {
    let mut text = "#include <pthread.h>\n#include <stdlib.h>\n".to_owned();
    let (mut functions, mut is_inside) = (BTreeSet::new(), false);
    for line in program.lines() {
        let name = line.split([' ', '(']).find(|word| word.starts_with("func_"));
        if let Some(name) = name.filter(|_| line.starts_with("static ") && line.ends_with(')')) {
            is_inside = functions.insert(name.to_owned());
        }
        if is_inside && line.starts_with('{') {
            text += "{ static pthread_mutex_t mutex; pthread_mutex_lock(&mutex);\n";
            text += "void *block = malloc(1);\n";
        } else if is_inside && line.trim_start().starts_with("return ") {
            text += &format!("{{ {release} {line} }}\n");
        } else {
            is_inside &= line != "}";
            text.extend([line, "\n"]);
        }
    }
    (text, functions)
}

#[test]
fn a_program_that_releases_is_clean_and_its_twin_leaks_in_each_function() -> Result<()> {
    let (mut sources, mut expected) = (Vec::new(), Vec::new());
    for seed in 1..=PROGRAMS {
        let program = generate(seed)?;
        let flags = vec!["-I/usr/include/csmith".to_owned(), format!("-O{}", seed % 3)];
        for (twin, release) in [("innocent", RELEASE), ("guilty", "pthread_mutex_unlock(&mutex);")]
        {
            let (text, functions) = with_resources(&program, release);
            assert!(functions.contains("func_1"), "Csmith's layout has changed:\n{program}");
            let leak = |function| ("ResourceLifetime.MissingRelease".to_owned(), function);
            let leaks = functions.into_iter().filter(|_| release != RELEASE).map(leak);
            expected.push(BTreeSet::from_iter(leaks.chain(escapes(seed))));
            sources.push(Source { name: format!("{twin}{seed}.c"), text, flags: flags.clone() });
        }
    }
    let batch = Batch::analyze(&sources)?;
    for ((source, judgement), expected) in sources.iter().zip(&batch.judgements).zip(expected) {
        assert!(judgement.failures.is_empty(), "{}: {:?}", source.name, judgement.failures);
        assert_eq!(BTreeSet::from_iter(judgement.findings.clone()), expected, "{}", source.name);
    }
    Ok(())
}
