//! The whole analysis, on generated programs and on clang's output, whole and mutated.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use coretrace_findings::Location;
use coretrace_test_support::mutator;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::compile::{Compiled, dependencies};
use crate::facts::{
    Allocation, AllocationKind, Block, Call, Code, Definition, Facts, Linkage, Source, Transfer,
};
use crate::machine_code::{self, Machine};
use crate::{Analysis, Program, Request, bitcode, rules, source};

/// The bitcode, the object file and the table of frames of `sample.c` in that folder.
const SAMPLE: [&[u8]; 3] = [
    include_bytes!("../../../fixtures/projects/clang-output/sample.bc"),
    include_bytes!("../../../fixtures/projects/clang-output/sample.o"),
    include_bytes!("../../../fixtures/projects/clang-output/sample.su"),
];

#[derive(Clone, Debug)]
struct Function {
    frame: u64,
    alloca: Option<u64>,
    callees: Vec<usize>,
}

/// With `is_acyclic`, each function calls only earlier ones.
fn functions(is_acyclic: bool) -> impl Strategy<Value = Vec<Function>> {
    let one = (1..5000_u64, proptest::option::of(1..4000_u64), vec(0..64_usize, 0..3));
    vec(one, 1..6).prop_map(move |all| {
        let count = all.len();
        let function = |(number, (frame, alloca, callees)): (usize, (_, _, Vec<usize>))| {
            let choices = if is_acyclic { number } else { count };
            let callees = callees.iter().filter_map(|any| any.checked_rem(choices)).collect();
            Function { frame, alloca, callees }
        };
        all.into_iter().enumerate().map(function).collect()
    })
}

fn facts(functions: &[Function]) -> Facts {
    fn definition<Body>(number: usize, function: &Function, body: Body) -> Definition<Body> {
        Definition {
            symbol: format!("f{number}"),
            linkage: Linkage::Strong,
            location: Some(line(number)),
            callees: function.callees.iter().map(|callee| format!("f{callee}")).collect(),
            body,
        }
    }
    fn line(number: usize) -> Location {
        Location { file: "/p/a.c".into(), line: number as u32 + 1, column: 0 }
    }

    let mut facts = Facts { compiled: Vec::new(), written: Vec::new() };
    for (number, function) in functions.iter().enumerate() {
        let callees = 0..function.callees.len();
        let calls = callees.clone().map(|callee| (callee, Transfer::Call)).collect();
        let code = Code { frame: function.frame, calls, ..Code::default() };
        facts.compiled.push(definition(number, function, code));

        let calls = callees.map(|callee| Call { callee: Some(callee), location: None }).collect();
        let entry = Block { calls: Vec::new(), successors: vec![1] };
        let kind = function.alloca.map(|bytes| AllocationKind::Alloca(Some(bytes)));
        let source = Source {
            blocks: vec![entry, Block { calls, successors: Vec::new() }],
            allocations: Vec::from_iter(
                kind.map(|kind| Allocation { kind, location: line(number) }),
            ),
            has_abrupt_exit: false,
        };
        facts.written.push(definition(number, function, source));
    }
    facts
}

fn read([bitcode, object, usage]: [&[u8]; 3]) -> Result<Facts> {
    let (module, usage) = (bitcode::read(bitcode)?, String::from_utf8_lossy(usage));
    let compiled = machine_code::definitions(Machine::X86 { word: 8 }, object, &usage, &module)?;
    Ok(Facts { compiled, written: source::definitions(&module) })
}

fn analyze(facts: Facts, limit: u64) -> Analysis {
    let mut program = Program::default();
    program.add(0, Compiled { facts, own_files: BTreeSet::new(), is_from_cache: false });
    program.analyze(&Request {
        limit,
        entry_points: &[],
        rules: &rules::all(),
        is_file_wanted: &|_| true,
        only_functions: &[],
        lists_functions: true,
    })
}

fn depth(functions: &[Function], function: &Function) -> u64 {
    let deepest = function.callees.iter().map(|&callee| depth(functions, &functions[callee])).max();
    function.frame + deepest.unwrap_or(0)
}

fn reaches_itself(functions: &[Function], start: usize) -> bool {
    let mut reached = BTreeSet::from_iter(&functions[start].callees);
    for _ in functions {
        reached.extend(reached.clone().into_iter().flat_map(|&next| &functions[next].callees));
    }
    reached.contains(&start)
}

proptest! {
    #[test]
    fn figures_are_the_sums_of_frames_on_the_deepest_path(functions in functions(true), limit in 0..8000_u64) {
        let Analysis { functions: rows, diagnostics, .. } = analyze(facts(&functions), limit);
        let expected = Vec::from_iter(functions.iter().map(|it| depth(&functions, it)));
        prop_assert_eq!(&Vec::from_iter(rows.iter().map(|row| row.path.bytes)), &expected);

        let count = |rule| diagnostics.iter().filter(|found| found.rule_id == rule).count();
        prop_assert_eq!(count("StackFrameTooLarge") > 0, expected.iter().any(|&bytes| bytes > limit));
        let too_large = functions.iter().filter(|it| it.alloca.is_some_and(|bytes| bytes > limit));
        prop_assert_eq!(count("AllocaTooLarge"), too_large.count());
    }

    #[test]
    fn recursion_without_branches_is_found_and_never_ends(functions in functions(false)) {
        let rows = analyze(facts(&functions), u64::MAX).functions;
        for (number, row) in rows.iter().enumerate() {
            prop_assert_eq!(row.is_recursive, reaches_itself(&functions, number));
            prop_assert!(row.is_recursive || !row.is_endless);
        }
        prop_assert_eq!(rows.iter().any(|row| row.is_endless), rows.iter().any(|row| row.is_recursive));
    }

    #[test]
    fn mutated_output_is_refused_or_gives_figures_that_hold_together(part in 0..3_usize, mutator in mutator()) {
        let (mut files, mutated) = (SAMPLE, mutator.mutate(SAMPLE[part]));
        files[part] = &mutated;
        if let Ok(facts) = read(files) {
            for row in analyze(facts, 4000).functions {
                prop_assert!(row.path.bytes >= row.frame);
            }
        }
    }

    #[test]
    fn any_names_come_back_from_a_make_rule(names in vec("[a-z #$é.]{1,6}", 0..5), gap in " | \\\\\n  ") {
        let escape = |name: &String| name.replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$");
        let rule = format!("code.s: {}\n", Vec::from_iter(names.iter().map(escape)).join(&gap));
        let expected = Vec::from_iter(names.iter().map(|name| Path::new("/p").join(name)));
        prop_assert_eq!(dependencies::parse(&rule, Path::new("/p")), expected);
    }
}

#[test]
fn the_output_of_clang_gives_places_figures_and_findings() {
    let Analysis { functions, diagnostics, .. } = analyze(read(SAMPLE).unwrap(), 4000);
    assert_eq!(functions[0].location.file, Path::new("/p/é/sample.c"));
    let figures = Vec::from_iter(functions.iter().map(|it| (&*it.name, it.frame, it.path.bytes)));
    assert_eq!(figures[..2], [("leaf", 16, 16), ("caller", 32, 48)]);
    let found = Vec::from_iter(diagnostics.iter().map(|it| (it.location.line, &*it.rule_id)));
    assert_eq!(found, [(17, "AllocaTooLarge"), (20, "VLAUsage"), (22, "Recursion.Unconditional")]);
}

#[test]
fn a_row_names_only_the_start_of_a_long_path() {
    let link = |number: usize| Function {
        frame: 16,
        alloca: None,
        callees: Vec::from_iter(number.checked_sub(1)),
    };
    let rows = analyze(facts(&Vec::from_iter((0..210).map(link))), u64::MAX).functions;
    let listing: serde_json::Value =
        serde_json::from_str(&crate::listing::json(&rows, &[], &[], 0)).unwrap();
    for (number, goes_on) in [(199, false), (209, true)] {
        let row = &listing["functions"][number];
        assert_eq!(
            (row["deepestPath"].as_array().unwrap().len(), &row["deepestPathGoesOn"]),
            (200, &goes_on.into())
        );
    }
}
