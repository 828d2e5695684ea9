//! Generated and damaged config files.

use std::fs;

use coretrace_test_support::mutator;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::*;
use crate::compat::ignored;
use crate::config::{Key, Kind, keys, validate};

/// Yields the dotted name and the kind of one of `fixed`, or of one of `of_each_tool` for some
/// tool.
fn key_among(fixed: Vec<&Key>, of_each_tool: Vec<&Key>) -> BoxedStrategy<(String, Kind)> {
    let tools = ["cppcheck", "dyn_tools_1", "own"];
    let of_tools = of_each_tool.iter().flat_map(|key| tools.map(|tool| key.of_tool(tool)));
    let all = fixed.into_iter().cloned().chain(of_tools);
    select(Vec::from_iter(all.map(|key| (key.dotted(), key.kind)))).boxed()
}

fn native_key() -> BoxedStrategy<(String, Kind)> {
    key_among(keys::ALL.to_vec(), keys::OF_EACH_TOOL.to_vec())
}

fn key() -> impl Strategy<Value = (String, Kind)> {
    let old = ignored::KEYS.iter().chain([compat::SARIF_FORMAT, compat::IPC, compat::IPC_PATH]);
    prop_oneof![2 => native_key(), 1 => key_among(old.collect(), ignored::OF_EACH_TOOL.iter().collect())]
}

/// Yields a valid value of `kind`, in the canonical form that the validator returns.
fn fitting_value(kind: Kind) -> BoxedStrategy<Value> {
    let text = "[a-z][ -~é]{0,6}";
    match kind {
        Kind::Switch => any::<bool>().prop_map_into().boxed(),
        Kind::Number { max, .. } => prop_oneof![0..=max, Just(max)].prop_map_into().boxed(),
        Kind::Choice(choices) => select(choices).prop_map_into().boxed(),
        Kind::Path(_) | Kind::Text(_) => text.prop_map_into().boxed(),
        Kind::Shard => Just(Value::Null).boxed(),
        Kind::Paths | Kind::Globs | Kind::Arguments => vec(text, 0..3).prop_map_into().boxed(),
        Kind::Names => vec("[a-z]{1,4}", 0..3).prop_map_into().boxed(),
        Kind::Rules => vec("use-after-move|VLAUsage", 0..3).prop_map_into().boxed(),
    }
}

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        select(&[0, 1, 255, 65536, u64::MAX][..]).prop_map(Value::from),
        select(&[-1.0, 0.5, 1e300][..]).prop_map(Value::from),
        "|-|/|sarif|serve|true|1|1/2|4294967296/4294967296|cppcheck|own|c|\\PC{0,4}"
            .prop_map(Value::from),
    ];
    leaf.prop_recursive(2, 6, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            inner.prop_map(|it| json!({"path": it}))
        ]
    })
}

fn fitting(
    key: impl Strategy<Value = (String, Kind)>,
) -> impl Strategy<Value = Vec<(String, Value)>> {
    let setting = key.prop_flat_map(|(dotted, kind)| (Just(dotted), fitting_value(kind)));
    vec(setting, 1..5)
}

fn nested(settings: &[(String, Value)]) -> Value {
    let mut json = Value::Null;
    for (dotted, value) in settings {
        *dotted.split('.').fold(&mut json, |outer, name| &mut outer[name]) = value.clone();
    }
    json
}

fn yaml(json: &Value, indent: &str) -> String {
    let Some(members) = json.as_object() else { return format!(" {json}") };
    let member =
        |(name, value)| format!("\n{indent}{name}:{}", yaml(value, &format!("{indent}  ")));
    members.iter().map(member).collect()
}

fn read(contents: impl AsRef<[u8]>) -> Result<Document> {
    let file = NamedTempFile::with_suffix("-config.yaml")?;
    fs::write(&file, contents)?;
    Document::read(file.path())
}

/// A refusal must say where to look.
fn accept_or_blame(contents: impl AsRef<[u8]>) -> Result<(), TestCaseError> {
    let outcome = read(contents)
        .and_then(|document| Loaded::new(vec![document], Path::new("/"), Policy::User));
    if let Err(error) = outcome {
        prop_assert!(format!("{error:#}").contains("-config.yaml"), "{:#}", error);
    }
    Ok(())
}

proptest! {
    #[test]
    fn fitting_values_arrive_unchanged_from_yaml_and_json(settings in fitting(native_key())) {
        let json = nested(&settings);
        for text in [json.to_string(), yaml(&json, "")] {
            let found = validate::validate(&read(&text).unwrap()).unwrap();
            let (dotted, value) = settings.last().unwrap();
            let arrived = found.iter().find(|(key, _)| key.dotted() == *dotted);
            prop_assert_eq!(arrived.map_or(&Value::Null, |(_, value)| value), value);
        }
        accept_or_blame(json.to_string())?;
    }

    #[test]
    fn fitting_values_leave_only_native_keys_after_translation(settings in fitting(key())) {
        let mut documents = [read(nested(&settings).to_string()).unwrap()];
        compat::translate(&mut documents).unwrap();
        validate::validate(&documents[0]).unwrap();
    }

    #[test]
    fn any_value_for_any_key_is_accepted_or_blamed(settings in vec((key().prop_map(|(dotted, _)| dotted), any_value()), 1..3)) {
        accept_or_blame(nested(&settings).to_string())?;
    }

    #[test]
    fn a_damaged_file_is_accepted_or_blamed(settings in fitting(key()), mutator in mutator()) {
        accept_or_blame(mutator.mutate(yaml(&nested(&settings), "")))?;
    }
}
