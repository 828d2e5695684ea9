//! Runs the tool, and reads its JSON.

use anyhow::Result;
use coretrace_e2e::terminal::{Terminal, expect};
use serde_json::Value;

pub const ANALYZE: &str = "coretrace analyze --invoke ctrace_stack_analyzer";

pub const AS_JSON: &str = "--config json.yaml";

pub fn project() -> Result<Terminal> {
    let terminal = Terminal::with_sources("stack-use")?;
    terminal.write("json.yaml", "stack_analyzer: {output_format: json}")?;
    Ok(terminal)
}

pub fn listing(terminal: &Terminal, arguments: &str) -> Result<Value> {
    let script = format!("{ANALYZE} {AS_JSON} --fail-on none {arguments}");
    Ok(serde_json::from_str(&expect(terminal, &script, 0).stdout)?)
}

#[track_caller]
pub fn function<'a>(listing: &'a Value, name: &str) -> &'a Value {
    let mut functions = listing["functions"].as_array().into_iter().flatten();
    functions.find(|it| it["name"] == name).unwrap_or_else(|| panic!("no {name} in {listing:#}"))
}

pub fn places(listing: &Value) -> Vec<String> {
    let place = |found: &Value| {
        let (at, rule) = (&found["location"], found["ruleId"].as_str().expect("an id"));
        let file = at["file"].as_str().and_then(|file| file.rsplit('/').next()).expect("a path");
        format!("{file}:{} {rule}", at["startLine"])
    };
    listing["diagnostics"].as_array().into_iter().flatten().map(place).collect()
}
