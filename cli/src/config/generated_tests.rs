//! Generated and damaged config files.

use std::fs;

use coretrace_test_support::mutator;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::keys::Kind;
use super::*;

/// Its section and name, with dots between, and its kind.
fn key() -> impl Strategy<Value = (String, Kind)> {
    let tools = ["cppcheck", "dyn_tools_1", "own"];
    let of_tools = keys::OF_EACH_TOOL.iter().flat_map(|key| tools.map(|tool| key.of_tool(tool)));
    select(Vec::from_iter(
        keys::fixed().cloned().chain(of_tools).map(|key| (key.dotted(), key.kind)),
    ))
}

/// In the form that the validator gives.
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

fn fitting() -> impl Strategy<Value = Vec<(String, Value)>> {
    let setting = key().prop_flat_map(|(dotted, kind)| (Just(dotted), fitting_value(kind)));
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
    let outcome = read(contents).and_then(|document| Config::new(&[document], Path::new("/")));
    if let Err(error) = outcome {
        prop_assert!(format!("{error:#}").contains("-config.yaml"), "{:#}", error);
    }
    Ok(())
}

proptest! {
    #[test]
    fn fitting_values_arrive_unchanged_from_yaml_and_json(settings in fitting()) {
        let json = nested(&settings);
        for text in [json.to_string(), yaml(&json, "")] {
            let found = validate::validate(&read(&text).unwrap()).unwrap();
            let (dotted, value) = settings.last().unwrap();
            let arrived = found.iter().find(|setting| setting.spelling == *dotted);
            prop_assert_eq!(arrived.map_or(&Value::Null, |setting| &setting.value), value);
        }
        accept_or_blame(json.to_string())?;
    }

    #[test]
    fn any_value_for_any_key_is_accepted_or_blamed(settings in vec((key().prop_map(|(dotted, _)| dotted), any_value()), 1..3)) {
        accept_or_blame(nested(&settings).to_string())?;
    }

    #[test]
    fn a_damaged_file_is_accepted_or_blamed(settings in fitting(), mutator in mutator()) {
        accept_or_blame(mutator.mutate(yaml(&nested(&settings), "")))?;
    }
}
