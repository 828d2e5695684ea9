//! Runs the matrix of uninitialized values: storage, by width, by how the value travels, by use.
//!
//! No twin may be reported, and of the bugs that Valgrind finds in unoptimized code, nine in ten must be
//! reported at their line. The quick suite runs a spread of the cases.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use coretrace_e2e::folders::workspace;
use coretrace_e2e::matrix::FOLDER;
use coretrace_e2e::matrix::table::{self, Row};
use coretrace_e2e::project::Project;
use coretrace_e2e::{report, run};

const SPREAD: usize = if cfg!(feature = "long") { 1 } else { 11 };

/// The storage, the width, the travel and the use.
type Case = [Row; 4];

/// The uses take turns, and so each meets every row of the other tables.
fn cases() -> Result<Vec<Case>> {
    let [storages, widths, travels, uses] =
        ["storage", "width", "travel", "use"].map(|name| table::read(&format!("unwritten/{name}")));
    let (storages, widths, travels, uses) = (storages?, widths?, travels?, uses?);
    let mut cases = Vec::new();
    for (round, storage) in storages.iter().enumerate() {
        for width in &widths {
            let suits =
                |row: &&Row| ["number", "pointer"].iter().all(|it| !row.is(it) || width.is(it));
            let uses = uses.iter().filter(suits).cycle().skip(round);
            let pairs = travels.iter().filter(suits).zip(uses).filter(|_| suits(&storage));
            cases.extend(
                pairs.map(|(travel, using)| [storage, width, travel, using].map(Row::clone)),
            );
        }
    }
    Ok(cases.into_iter().step_by(SPREAD).collect())
}

/// The source, and the line of each case's use.
fn source(cases: &[&Case]) -> Result<(String, Vec<usize>)> {
    let (mut text, mut lines) = ("#include \"driver.h\"\n".to_owned(), Vec::new());
    for (number, [storage, width, travel, using]) in cases.iter().enumerate() {
        let place = format!("({})", storage.text("place")?);
        let expand = |code: &str| {
            code.replace("$set", "if (!bug) $place = ONE;")
                .replace("$place", &place)
                .replace("ONE", width.optional("one").unwrap_or("1"))
                .replace("FORMAT", &format!("{:?}", width.optional("format").unwrap_or_default()))
        };
        writeln!(text, "static void case_{number}(int bug) {{ typedef {} T;", width.text("type")?)?;
        writeln!(text, "{}", expand(storage.text("code")?))?;
        writeln!(text, "{}", expand(travel.optional("code").unwrap_or_default()))?;
        writeln!(
            text,
            "{}",
            expand(&using.text("code")?.replace("$value", travel.text("value")?))
        )?;
        lines.push(text.lines().count());
        writeln!(text, "{} }}", storage.optional("end").unwrap_or_default())?;
    }
    let names = String::from_iter((0..cases.len()).map(|number| format!("case_{number},")));
    writeln!(text, "static void (*const cases[])(int) = {{{names}}};")?;
    writeln!(text, "int main(void) {{ return run_all(cases, {}); }}", cases.len())?;
    Ok((text, lines))
}

/// What each case's bug prints, once its twin has been found silent.
fn outputs(project: &Project, cases: &[&Case], command: &str) -> Result<Vec<String>> {
    let stderr = run::outcome(&mut run::script(&project.path("a.out"), "", command))?.stderr;
    let runs = Vec::from_iter(stderr.split_terminator("@@\n"));
    ensure!(runs.len() == 2 * cases.len(), "not every case ran:\n{stderr}");
    for (case, pair) in cases.iter().zip(runs.chunks(2)) {
        ensure!(pair[0].is_empty(), "the twin of {} gave:\n{}", name(case), pair[0]);
    }
    Ok(runs.chunks(2).map(|pair| pair[1].to_owned()).collect())
}

fn name(case: &Case) -> String {
    case.each_ref().map(|row| row.name.as_str()).join(" / ")
}

#[test]
fn nine_in_ten_of_valgrinds_bugs_are_found_and_no_twin_is_flagged() -> Result<()> {
    let (all, mut bugs, mut missed) = (cases()?, 0, BTreeMap::<_, Vec<_>>::new());
    for (file, is_cxx) in [("cases.c", false), ("cases.cpp", true)] {
        let cases = Vec::from_iter(all.iter().filter(|case| case[0].is("c++") == is_cxx));
        let (project, (text, lines)) = (Project::newest()?, source(&cases)?);
        fs::write(project.path(file), text)?;
        let build = |mut compiler: std::process::Command, flags: &str| {
            compiler.arg("-I").arg(workspace().join("fixtures/runtime"));
            compiler.arg("-I").arg(workspace().join(FOLDER).join("unwritten"));
            run::succeed(&mut project.inside(compiler, &format!("-w {flags} {file}")))
        };
        build(project.toolchain.clang_for(Path::new(file)), "-O0")?;
        let theirs = outputs(&project, &cases, r#"valgrind -q "$0""#)?;
        let is_bug = Vec::from_iter(theirs.iter().map(|it| it.contains("uninitialised")));
        bugs += is_bug.iter().filter(|&&it| it).count();
        for level in ["-O0", "-O2"] {
            build(
                project.toolchain.shim_for(Path::new(file)),
                &format!("--instrument --ct-uninit {level}"),
            )?;
            let ours = outputs(&project, &cases, r#""$0""#)?;
            for (at, output) in ours.iter().enumerate() {
                let place = format!("{file}:{}", lines[at]);
                let is_found = |it: &&str| report::is(it, "uninitialized-value", &place);
                let entry = missed.entry(level).or_default();
                if !report::split(output).first().is_some_and(is_found) {
                    entry.push((is_bug[at], name(cases[at])));
                }
            }
        }
    }
    let mut most_missed = 0;
    println!("Of {} cases, Valgrind finds {bugs}.", all.len());
    for (level, misses) in &missed {
        let of_valgrinds = misses.iter().filter(|it| it.0).count();
        let (found, shared) = (all.len() - misses.len(), bugs - of_valgrinds);
        println!("At {level} CoreTrace finds {found}, with {shared} of Valgrind's.");
        misses.iter().for_each(|(_, name)| println!("  missed {name}"));
        most_missed = most_missed.max(of_valgrinds);
    }
    let possible = all.iter().filter(|case| !case[3].is("beyond-valgrind")).count();
    ensure!(bugs * 10 >= possible * 8, "Valgrind finds too few for the cases to be right");
    ensure!(most_missed * 10 <= bugs, "too many were missed");
    Ok(())
}
