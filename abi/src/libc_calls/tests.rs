use std::collections::HashSet;

use super::*;
use crate::allocation;
use crate::symbols::Direction::Write;

#[test]
fn glibc_spellings_lead_to_the_same_row() {
    let name = |symbol| find(symbol).map(|(row, is_fortified)| (FUNCTIONS[row].name, is_fortified));
    assert_eq!(name("__fread_unlocked_chk"), Some(("fread", true)));
    assert_eq!(name("__isoc23_sscanf"), Some(("sscanf", false)));
    assert_eq!(name("mmap64"), Some(("mmap", false)));
    assert_eq!(name("__isoc23_strtoimax"), Some(("strtoimax", false)));
    assert_eq!(name("__memset_explicit_chk"), Some(("memset_explicit", true)));
    assert_eq!(name("preadv64v2"), Some(("preadv2", false)));
    assert_eq!(["my_strlen", "write64", "poll_unlocked"].map(name), [None; 3]);
}

#[test]
fn the_index_finds_every_row() {
    for (row, function) in FUNCTIONS.iter().enumerate() {
        assert_eq!(find(function.name), Some((row, false)), "{}", function.name);
    }
}

#[test]
fn a_span_or_an_object_is_at_a_pointer_parameter() {
    for Function { name, signature, rules, .. } in FUNCTIONS {
        let parameters: Vec<char> = signature[2..].chars().filter(|c| !c.is_uppercase()).collect();
        for rule in *rules {
            if let Rule::Object(_, pointer, _)
            | Rule::Touches(Footprint::Span(Span { pointer, .. })) = *rule
            {
                assert_eq!(parameters.get(usize::from(pointer)), Some(&'p'), "{name}");
            }
        }
    }
}

#[test]
fn every_function_is_documented() {
    let manual = include_str!("../../../docs/reference/checked-functions.md");
    for function in FUNCTIONS.iter().filter(|function| !function.name.starts_with("_Z")) {
        assert!(manual.contains(&format!("`{}`", function.name)), "{}", function.name);
    }
}

#[test]
fn each_function_has_one_row_and_only_those_with_rules_have_a_position() {
    let mut names = HashSet::new();
    for Function { name, rules, .. } in all() {
        assert!(names.insert(name), "{name} has two rows");
        assert_eq!(find(name).is_some(), !rules.is_empty(), "{name} is in the wrong table");
    }
}

#[test]
fn the_allocator_has_its_ownership() {
    for name in allocation::c_functions() {
        assert!(describe(name).is_some_and(|function| function.ownership.is_some()), "{name}");
    }
}

#[test]
fn a_modelled_write_is_one_that_the_rules_check() {
    let as_write = |rule: &Rule| match *rule {
        Rule::Bytes(Write, buffer, size)
        | Rule::Fill(buffer, size, None)
        | Rule::Line(buffer, Some(size)) => Some(BufferWrite::Bounded { buffer, size }),
        Rule::Copy(Some(size)) | Rule::Output(Some(size)) => {
            Some(BufferWrite::Bounded { buffer: 0, size })
        }
        Rule::CopyUntil => Some(BufferWrite::Bounded { buffer: 0, size: 3 }),
        Rule::Touches(Footprint::Span(Span {
            pointer: buffer,
            count: Count::Terminated(Some(size)),
            ..
        })) => Some(BufferWrite::Bounded { buffer, size }),
        Rule::Receive => Some(BufferWrite::Bounded { buffer: 1, size: 2 }),
        Rule::Copy(None) | Rule::Append(None) | Rule::Output(None) | Rule::Line(0, None) => {
            Some(BufferWrite::Unbounded { buffer: 0 })
        }
        _ => None,
    };
    for function in FUNCTIONS.iter().filter(|function| function.write.is_some()) {
        // A model counts bytes, so it cannot describe a wide function.
        assert!(!function.is_wide, "{}", function.name);
        assert_eq!(function.write, function.rules.iter().find_map(as_write), "{}", function.name);
    }
}

#[test]
fn each_symbol_to_wrap_leads_back_to_its_row() {
    let mut seen = HashSet::new();
    for_each_symbol(|symbol| {
        let name = String::from_utf8(symbol.spell("", &mut [0; _]).to_vec()).unwrap();
        if FUNCTIONS[symbol.row].is_wrapped() {
            assert_eq!(find(&name), Some((symbol.row, symbol.is_fortified)), "{name}");
            assert!(seen.insert(name));
        }
    });
    for name in ["memcpy", "__fread_unlocked_chk", "__isoc23_strtol", "stat64", "__strdup"] {
        assert!(seen.contains(name), "{name}");
    }
}

#[test]
fn a_wrapper_sees_every_result_that_its_rules_need() {
    for function in FUNCTIONS.iter().filter(|function| function.is_wrapped()) {
        let mut rules = function.rules.iter().filter(|rule| **rule != Rule::Allocates);
        let needs_result = rules.any(|rule| rule.applies_after());
        assert_eq!(function.forwarding() != Forwarding::Jump, needs_result, "{}", function.name);
    }
}
