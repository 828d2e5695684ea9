//! Levels, references and failures in other tools' logs, as SARIF 2.1.0 defines them.

use coretrace_findings::{Severity, ToolRun, sarif};
use serde_json::{Value, json};

const GUID: &str = "1111aaaa-1111-1111-8888-111111111111";

/// `parts` replace those of a run with no results, whose tool has descriptors of each sort.
fn read(parts: Value) -> anyhow::Result<ToolRun> {
    let descriptor = |id, level| json!({"id": id, "defaultConfiguration": {"level": level}});
    let mut with_guid = descriptor("E", "error");
    with_guid["guid"] = GUID.into();
    let mut run = json!({"results": [], "tool": {
        "driver": {
            "name": "lint",
            "rules": [descriptor("N", "note"), with_guid, descriptor("N", "error"), {"id": "W"}],
            "notifications": [descriptor("FATAL", "error"), descriptor("SLOW", "note")],
        },
        "extensions": [{"name": "pack", "guid": GUID, "rules": [descriptor("N", "error")]}],
    }});
    run.as_object_mut().unwrap().extend(parts.as_object().unwrap().clone());
    let log = json!({"version": "2.1.0", "runs": [run]}).to_string();
    Ok(sarif::read(log.as_bytes(), "/".as_ref())?.remove(0))
}

fn severity(result: &Value, invocations: Value) -> Severity {
    let run = read(json!({"results": [result], "invocations": invocations})).unwrap();
    run.findings[0].diagnostic.severity
}

#[test]
fn a_result_takes_the_level_of_the_rule_that_it_refers_to() {
    use Severity::{Error, Info, Warning};
    for (result, expected) in [
        (json!({"ruleId": "N"}), Info),
        (json!({"ruleId": "N", "ruleIndex": 2}), Error),
        (json!({"ruleId": "E", "ruleIndex": -1}), Error),
        (json!({"ruleId": "E/md5"}), Error),
        (json!({"ruleId": "Else"}), Warning),
        (json!({"rule": {"index": 1}}), Error),
        (json!({"rule": {"guid": GUID.to_uppercase()}}), Error),
        (json!({"rule": {"index": 0, "toolComponent": {"index": 0}}}), Error),
        (json!({"rule": {"id": "N", "toolComponent": {"guid": GUID}}}), Error),
        (json!({"ruleId": "W"}), Warning),
        (json!({"ruleId": "E", "kind": "review"}), Info),
        (json!({"ruleId": "E", "ruleIndex": 9, "level": "note"}), Info),
        (
            json!({"ruleId": "E", "suppressions": [{"status": "accepted"}, {"status": "rejected"}]}),
            Error,
        ),
    ] {
        assert_eq!(severity(&result, json!([])), expected, "{result}");
    }
}

#[test]
fn an_override_applies_to_its_rule_in_its_invocation() {
    let raising = |rule| json!({"ruleConfigurationOverrides": [{"descriptor": rule, "configuration": {"level": "error"}}]});
    let of = |index| json!({"ruleId": "W", "provenance": {"invocationIndex": index}});
    for (result, invocations, is_raised) in [
        (json!({"ruleId": "W/sub"}), json!([raising(json!({"index": 3}))]), true),
        (json!({"ruleId": "X"}), json!([raising(json!({"id": "X"}))]), true),
        (json!({"ruleId": "W"}), json!([raising(json!({"index": 0}))]), false),
        (json!({"ruleId": "W", "level": "note"}), json!([raising(json!({"index": 3}))]), false),
        (of(1), json!([{}, raising(json!({"id": "W"}))]), true),
        (of(0), json!([{}, raising(json!({"id": "W"}))]), false),
    ] {
        assert_eq!(severity(&result, invocations) == Severity::Error, is_raised, "{result}");
    }
}

#[test]
fn each_notice_of_a_failure_makes_the_run_incomplete() {
    let noting = |note| json!({"invocations": [{"toolExecutionNotifications": [note]}]});
    let mut raised = noting(json!({"descriptor": {"id": "SLOW"}}));
    raised["invocations"][0]["notificationConfigurationOverrides"] =
        json!([{"descriptor": {"index": 1}, "configuration": {"level": "error"}}]);
    for (parts, has_failed) in [
        (json!({"invocations": [{"toolConfigurationNotifications": [{"level": "error"}]}]}), true),
        (noting(json!({"descriptor": {"index": 0}})), true),
        (raised, true),
        (json!({"externalPropertyFileReferences": {"results": [{"itemCount": 3}]}}), true),
        (json!({"externalPropertyFileReferences": {"invocations": [{}]}}), true),
        (json!({"externalPropertyFileReferences": {"driver": {}}}), true),
        (json!({"externalPropertyFileReferences": {"graphs": [{}]}}), false),
        (noting(json!({"descriptor": {"id": "SLOW"}})), false),
        (noting(json!({})), false),
    ] {
        assert_eq!(!read(parts.clone()).unwrap().failures.is_empty(), has_failed, "{parts}");
    }
}

#[test]
fn a_level_that_cannot_be_known_is_refused() {
    let with = |result| json!({"results": [result]});
    for (parts, expected) in [
        (with(json!({"ruleIndex": 9})), "a descriptor that it does not have"),
        (with(json!({"rule": {"index": 0, "toolComponent": {"index": 1}}})), "a tool component"),
        (with(json!({"ruleId": "E", "ruleIndex": 0})), "a reference to 'E' leads to 'N'"),
        (with(json!({"kind": "failed"})), "none of SARIF's kinds"),
        (json!({"invocations": [{"toolExecutionNotifications": [{"level": "fatal"}]}]}), "levels"),
    ] {
        let error = read(parts).err().expect("an error").to_string();
        assert!(error.contains(expected), "{error}");
    }
}
