//! Requests that are served.

use std::fs;

use coretrace_e2e::run;
use serde_json::{Value, json};

use crate::running::{HOST, Site, TOKEN};

#[test]
fn the_server_and_the_command_line_agree() {
    let site = Site::new();
    site.write(
        "root/copy.c",
        "#include <string.h>\nvoid f(char *a) { int *p = 0; strcpy(a, a); *p = 1; }\n",
    );
    let server = site.serve("");
    for (input, tools, fail_on, status) in [
        ("clean.c", "cppcheck", "error", 0),
        ("bugs.cpp", "coretrace-rules", "error", 0),
        ("bugs.cpp", "coretrace-rules", "warning", 2),
        ("bugs.cpp,copy.c", "coretrace-rules,cppcheck,flawfinder,clang-tidy", "error", 2),
        ("bugs.cpp,broken.c", "coretrace-rules", "none", 3),
    ] {
        let files = input.replace(',', " ");
        let [document, log] = ["json", "sarif"].map(|format| {
            let line = format!(
                "coretrace analyze {files} --invoke {tools} --fail-on {fail_on} --format {format}"
            );
            let outcome = run::outcome(&mut site.command(&line)).unwrap();
            assert_eq!(outcome.status, status, "{line}: {}", outcome.stderr);
            serde_json::from_str::<Value>(&outcome.stdout).unwrap()
        });
        let params =
            json!({"input": input, "invoke": tools, "fail_on": fail_on, "sarif_format": true});
        let result = server.ask(params).result();
        assert_eq!(result["gate"]["exit_code"], status, "{}", result["outputs"]);
        assert_eq!(result["gate"]["failed_tools"] != json!([]), status == 3);
        assert_eq!(result["diagnostics"] != json!([]), input != "clean.c");
        assert_eq!(result["diagnostics"], document["diagnostics"]);
        assert_eq!(result["diagnostics_summary_total"], document["summary"]);
        assert_eq!(result["sarif"], log);
    }
}

#[test]
fn a_tool_that_is_installed_outside_the_system_runs_in_the_sandbox() {
    let site = Site::new();
    site.write("root/app.py", "import os\nos.system(input())\n");
    let params = json!({"input": "app.py", "invoke": "coretrace-python-analyzer"});
    let result = site.serve("").ask(params).result();
    assert_eq!(result["gate"]["failed_tools"], json!([]), "{}", result["outputs"]);
    assert_eq!(result["diagnostics"][0]["rule_id"], "command-injection");
}

#[test]
fn the_guis_calls_work() {
    let site = Site::new();
    let mut server = site
        .start("ctrace --ipc serve --serve-host 127.0.0.1 --serve-port 0 --shutdown-token sesame");
    // It polls the port.
    drop(std::net::TcpStream::connect(("127.0.0.1", server.port)).unwrap());
    let reply = server.ask(json!({
        "input": [site.path("root/bugs.cpp")],
        "ipc": "serve", "ipc_path": site.path("coretrace_ipc"),
        "static_analysis": true, "dynamic_analysis": false, "async": false,
        "analysis_profile": "full",
        // What the user typed, as strings.
        "entry_points": "main,last", "stack_limit": "1048576", "verbose": "true", "config": null,
    }));
    assert_eq!((&reply.body["id"], &reply.body["proto"]), (&json!(7), &json!("coretrace-1.0")));
    let outputs = reply.result()["outputs"].take();
    let messages = outputs.as_object().unwrap().values().flat_map(|it| it.as_array().unwrap());
    let runs = messages.filter_map(|it| it["message"]["runs"].as_array()).flatten();
    let results = runs.filter_map(|run| run["results"].as_array()).flatten();
    let rules = Vec::from_iter(results.map(|result| result["ruleId"].as_str().unwrap()));
    for rule in ["missing-override", "arrayIndexOutOfBounds"] {
        assert!(rules.contains(&rule), "{rules:?}");
    }
    let stack = &outputs["ctrace_stack_analyzer"][0]["message"];
    let functions = stack["functions"].as_array().unwrap_or_else(|| panic!("{stack}"));
    let is_last = |it: &Value| it["name"].as_str().is_some_and(|name| name.contains("last"));
    assert!(functions.iter().any(is_last) && stack["diagnostics"].is_array(), "{stack}");
    assert_eq!(outputs["cppcheck"][0]["stream"], "stderr");
    assert!(outputs["cppcheck"][0]["message"].as_str().unwrap().contains("items[2]"));

    let missing = server.ask(json!({"input": "gone.c", "invoke": "cppcheck"})).result();
    assert_eq!(missing["gate"]["exit_code"], 3);
    let complaint = missing["outputs"]["cppcheck"][0]["message"].as_str().unwrap();
    assert!(complaint.ends_with("gone.c does not exist"), "{complaint}");

    assert_eq!(server.send("POST /shutdown", &[HOST, TOKEN], "").reply().status, 202);
    server.signal("TERM");
    assert_eq!(server.exit_status(), Some(0));
}

#[test]
fn a_request_takes_its_config_database_and_baseline_and_writes_its_report() {
    let site = Site::new();
    let entry = json!({"directory": site.path("root"), "file": "bugs.cpp", "command": "c++ -I/usr/include -c bugs.cpp"});
    site.write("root/build/compile_commands.json", &json!([entry]).to_string());
    site.write(
        "root/project.yaml",
        "\u{feff}analysis: {invoke: coretrace-rules, fail_on: warning}\r\nbaseline: {file: known.json}\r\n\
         tools: {cppcheck: {path: '', args: []}}\r\n",
    );
    run::succeed(&mut site.command("coretrace analyze --config project.yaml --update-baseline"))
        .unwrap();
    let server = site.serve("");
    let params = json!({"config": "project.yaml", "compile_commands": "build", "sarif_format": true, "report_file": "out.sarif"});
    // The second replaces the first one's report.
    for _ in 0..2 {
        let result = server.ask(params.clone()).result();
        assert_eq!(
            (&result["gate"]["exit_code"], &result["baseline"]["known"]),
            (&json!(0), &json!(1))
        );
        let saved = fs::read(site.path("root/out.sarif")).unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&saved).unwrap(), result["sarif"]);
    }
    let params = json!({"input": "clean.c", "invoke": "coretrace-rules", "sarif_format": true, "report_file": "no/out.sarif"});
    let warnings = server.ask(params).result()["warnings"].to_string();
    assert!(warnings.contains("cannot write"), "{warnings}");
}

#[test]
fn code_runs_only_on_a_server_that_allows_it() {
    let site = Site::new();
    site.write(
        "root/main.c",
        coretrace_e2e::project::PROGRAM.replace("6 + count", "7 + count").as_str(),
    );
    site.write(
        "root/allow.yaml",
        "{server: {allow_dynamic_analysis: true}, analysis: {dynamic: true}}",
    );
    let (strict, lenient) = (site.serve(""), site.serve("--allow-dynamic"));
    for params in [
        json!({"input": "main.c", "dynamic_analysis": true}),
        json!({"input": "main.c", "invoke": "dyn_tools_1"}),
        json!({"input": "main.c", "config": "allow.yaml"}),
    ] {
        strict.ask(params).expect_refusal(403, "DynamicAnalysisDisabled", "would run code");
    }
    let result = lenient.ask(json!({"input": "main.c", "dynamic_analysis": true})).result();
    let found = &result["diagnostics"][0];
    assert_eq!(
        (&found["rule_id"], &found["line"]),
        (&json!("heap-buffer-overflow"), &json!(4)),
        "{result}"
    );
}

#[test]
fn a_worker_that_dies_fails_only_its_own_request() {
    let site = Site::new();
    site.add_tool("kill -KILL $PPID");
    let mut server = site.serve("");
    let reply = server.ask(json!({"input": "clean.c", "invoke": "script"}));
    reply.expect_refusal(500, "InternalError", "log");
    assert!(server.wait_for("error: a worker ended").contains("SIGKILL"));
    server.ask(json!({"input": "clean.c", "invoke": "flawfinder"})).result();
}
