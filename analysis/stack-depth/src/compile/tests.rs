//! The readers of clang's output, on generated programs and on damaged text.

use std::collections::BTreeSet;
use std::fmt::Write;

use coretrace_test_support::mutator;
use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::{Analysis, Program, Request, rules};

const WORD: u64 = 8;

#[derive(Clone, Debug)]
struct Function {
    reserved: u64,
    /// Bytes of arguments that it puts on the stack, and takes off again.
    pushed: u64,
    alloca: Option<u64>,
    callees: Vec<usize>,
}

/// With `is_acyclic`, each function calls only earlier ones.
fn functions(is_acyclic: bool) -> impl Strategy<Value = Vec<Function>> {
    let one = (1..5000_u64, 0..64_u64, proptest::option::of(1..2000_u64), vec(0..64_usize, 0..3));
    vec(one, 1..6).prop_map(move |all| {
        let count = all.len();
        let function =
            |(number, (reserved, pushed, alloca, callees)): (usize, (_, _, _, Vec<usize>))| {
                let choices = if is_acyclic { number } else { count };
                let callees = callees.iter().filter_map(|any| any.checked_rem(choices)).collect();
                Function { reserved, pushed, alloca, callees }
            };
        all.into_iter().enumerate().map(function).collect()
    })
}

/// The IR, the assembly and the table of frames, as clang prints them.
fn printed(functions: &[Function]) -> [String; 3] {
    let [mut ir, mut assembly, mut usage] = [(); 3].map(|()| String::new());
    ir += "!0 = !DIFile(filename: \"a\\C3\\A9.c\", directory: \"/p\")\n";
    for (n, Function { reserved, pushed, alloca, callees }) in (0..).zip(functions) {
        let line = n + 1;
        _ = writeln!(ir, "!1{n} = distinct !DISubprogram(scope: !0, file: !0, line: {line})");
        _ = writeln!(ir, "!2{n} = !DILocation(line: {line}, column: 5, scope: !1{n})");
        _ = writeln!(ir, "define dso_local void @f{n}() #0 !dbg !1{n} {{\nentry:");
        if let Some(count) = alloca {
            _ = writeln!(ir, "  %n = alloca i64, align 8\n  store i64 {count}, ptr %n, align 8");
            _ = writeln!(ir, "  %0 = load i64, ptr %n, align 8\n  %mul = mul i64 %0, 2");
            _ = writeln!(ir, "  %1 = alloca i8, i64 %mul, align 16, !dbg !2{n}");
        }
        ir += "  br label %next\n\nnext:  ; preds = %entry\n";
        _ = writeln!(assembly, "\t.globl\tf{n}\n\t.type\tf{n},@function\nf{n}:");
        _ = writeln!(assembly, "\tsubq\t${reserved}, %rsp\n\tsubq\t${pushed}, %rsp");
        for callee in callees {
            _ = writeln!(ir, "  call void @f{callee}(), !dbg !2{n}");
            _ = writeln!(assembly, "\tcallq\tf{callee}@PLT");
        }
        ir += "  ret void\n}\n";
        _ = writeln!(assembly, "\taddq\t${pushed}, %rsp\n\tretq\n\t.size\tf{n}, .Lend-f{n}");
        _ = writeln!(usage, "a.c:{line}:f{n}\t{reserved}\tstatic");
    }
    [ir, assembly, usage]
}

fn analyze([ir, assembly, usage]: &[String; 3], limit: u64) -> Analysis {
    let written = ir::definitions(ir);
    let compiled = assembly::definitions(assembly, usage, Machine::of("x86_64"), &written);
    let mut program = Program::default();
    program.add(
        0,
        Compiled {
            facts: Facts { compiled, written },
            own_files: BTreeSet::new(),
            is_from_cache: false,
        },
    );
    program.analyze(&Request {
        limit,
        entry_points: &[],
        rules: rules::ALL,
        is_file_wanted: &|_| true,
        only_functions: &[],
        lists_functions: true,
    })
}

fn depth(functions: &[Function], function: &Function) -> u64 {
    let deepest = function.callees.iter().map(|&callee| depth(functions, &functions[callee])).max();
    WORD + function.reserved + function.pushed + deepest.unwrap_or(0)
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
        let Analysis { functions: rows, diagnostics, .. } = analyze(&printed(&functions), limit);
        let expected = Vec::from_iter(functions.iter().map(|it| depth(&functions, it)));
        prop_assert_eq!(&Vec::from_iter(rows.iter().map(|row| row.path.bytes)), &expected);
        prop_assert_eq!(&rows[0].location.file, Path::new("/p/aé.c"));

        let count = |rule| diagnostics.iter().filter(|found| found.rule_id == rule).count();
        prop_assert_eq!(count("StackFrameTooLarge") > 0, expected.iter().any(|&bytes| bytes > limit));
        let too_large = functions.iter().filter(|it| it.alloca.is_some_and(|half| 2 * half > limit));
        prop_assert_eq!(count("AllocaTooLarge"), too_large.count());
    }

    #[test]
    fn recursion_without_branches_is_found_and_never_ends(functions in functions(false)) {
        let rows = analyze(&printed(&functions), u64::MAX).functions;
        for (number, row) in rows.iter().enumerate() {
            prop_assert_eq!(row.is_recursive, reaches_itself(&functions, number));
            prop_assert!(row.is_recursive || !row.is_endless);
        }
        prop_assert_eq!(rows.iter().any(|row| row.is_endless), rows.iter().any(|row| row.is_recursive));
    }

    #[test]
    fn damaged_output_gives_figures_that_hold_together(functions in functions(false), part in 0..3_usize, mutator in mutator()) {
        let mut texts = printed(&functions);
        texts[part] = mutator.mutate_text(&texts[part]);
        for row in analyze(&texts, 4000).functions {
            prop_assert!(row.path.bytes >= row.frame);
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
fn a_frame_past_all_bounds_does_not_wrap_to_a_small_one() {
    let function =
        Function { reserved: u64::MAX - 3, pushed: 0, alloca: None, callees: Vec::new() };
    assert_eq!(analyze(&printed(&[function]), 100).functions[0].frame, u64::MAX);
}

#[test]
fn a_row_names_only_the_start_of_a_long_path() {
    let link = |number: usize| Function {
        reserved: 8,
        pushed: 0,
        alloca: None,
        callees: Vec::from_iter(number.checked_sub(1)),
    };
    let rows = analyze(&printed(&Vec::from_iter((0..210).map(link))), u64::MAX).functions;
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
