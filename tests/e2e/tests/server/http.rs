//! Requests that are malformed, or come from the wrong place.

use coretrace_e2e::run;
use serde_json::json;

use crate::running::{HOST, JSON, Site, TOKEN, call};

#[test]
fn a_malformed_call_is_told_what_is_wrong() {
    let site = Site::new();
    let server = site.serve("");
    for (body, code, words) in [
        ("{", "InvalidRequest", "not a JSON object"),
        ("[]", "InvalidRequest", "not a JSON object"),
        (r#"{"id": 1, "type": "response", "method": "run_analysis"}"#, "InvalidRequest", "type"),
        (r#"{"id": 1, "proto": "coretrace-2.0"}"#, "UnsupportedProtocol", "coretrace-1.0"),
        (r#"{"id": 1, "method": "other"}"#, "UnknownMethod", "run_analysis"),
    ] {
        let reply = server.send("POST /api", &[HOST, JSON], body).reply();
        reply.expect_refusal(400, code, words);
        assert_eq!(reply.body.get("id").is_some(), body.contains("id"));
    }
    site.write("root/not.json", "{}");
    for (params, code, words) in [
        (json!([]), "InvalidParams", "must be an object"),
        (json!({"inptu": "clean.c"}), "InvalidParams", "input"),
        (json!({"static_analysis": 3}), "InvalidParams", "params.static_analysis"),
        (json!({"invoke": "nothing"}), "InvalidParams", "cppcheck"),
        (json!({"config": 3}), "InvalidParams", "params.config"),
        (json!({"config": "gone.yaml"}), "InvalidParams", "cannot read"),
        (json!({"static_analysis": true}), "MissingInput", "params.input"),
        (json!({"input": "clean.c"}), "NoAnalysisSelected", "params.invoke"),
        (json!({"input": "not.json", "static_analysis": true}), "InvalidInput", "compile database"),
    ] {
        server.ask(params).expect_refusal(400, code, words);
    }
    server.send("POST /", &[HOST], "").reply().expect_refusal(404, "NotFound", "/api");
    server.send("GET /shutdown", &[HOST, TOKEN], "").reply().expect_refusal(
        405,
        "MethodNotAllowed",
        "POST",
    );
}

#[test]
fn a_web_page_cannot_call_unless_its_origin_was_chosen() {
    let site = Site::new();
    let (closed, open) = (site.serve(""), site.serve("--cors-origin http://ui.test"));
    let body = call(json!({"input": "clean.c", "invoke": "flawfinder"}));
    for server in [&closed, &open] {
        for (headers, status, code) in [
            (&["Host: site.test", JSON][..], 403, "ForbiddenHost"),
            (&["Host: localhost.site.test", JSON], 403, "ForbiddenHost"),
            (&[JSON], 403, "ForbiddenHost"),
            (&[HOST, JSON, "Origin: http://site.test"], 403, "ForbiddenOrigin"),
            (&[HOST, JSON, "Origin: null"], 403, "ForbiddenOrigin"),
            (&[HOST, "Content-Type: text/plain"], 415, "UnsupportedMediaType"),
            (&[HOST], 415, "UnsupportedMediaType"),
        ] {
            server.send("POST /api", headers, &body).reply().expect_refusal(status, code, "");
        }
    }
    let from_ui = [
        "Host: [::1]:80",
        "Origin: http://ui.test",
        "Content-Type: application/json; charset=utf-8",
    ];
    let refused = closed.send("OPTIONS /api", &from_ui, "").reply();
    assert!(refused.status == 403 && !refused.head.contains("access-control"), "{refused:?}");
    for (request, status) in [("OPTIONS /api", 204), ("OPTIONS /shutdown", 204), ("POST /api", 200)]
    {
        let reply = open.send(request, &from_ui, &body).reply();
        assert_eq!(reply.status, status);
        for header in
            ["origin: http://ui.test\r", "methods: POST, OPTIONS\r", "headers: Content-Type\r"]
        {
            assert!(reply.head.contains(&format!("access-control-allow-{header}")), "{reply:?}");
        }
    }
}

#[test]
fn a_large_body_is_refused_before_it_ends() {
    let site = Site::new();
    let server = site.serve("--max-body-bytes 64");
    let chunk = format!("41\r\n{:65}\r\n", "");
    for (framing, body) in [("Content-Length: 65", ""), ("Transfer-Encoding: chunked", &chunk)] {
        let reply = server.send("POST /api", &[HOST, JSON, framing], body).reply();
        reply.expect_refusal(413, "PayloadTooLarge", "64 bytes");
    }
    let fitting = server.send("POST /api", &[HOST, JSON], &format!("{:64}", "{}")).reply();
    fitting.expect_refusal(400, "UnknownMethod", "");
}

#[test]
fn a_server_that_cannot_start_says_why() {
    let site = Site::new();
    let first = site.serve("");
    for (flags, words) in [
        (format!("--port {}", first.port), "choose another port"),
        ("--port 0 --root gone".into(), "is no folder"),
        ("--port 70000".into(), "--port"),
        ("--prot 0".into(), "--port"),
    ] {
        let outcome = run::outcome(&mut site.command(&format!("coretrace serve {flags}"))).unwrap();
        assert!(outcome.status == 1 && outcome.stderr.contains(words), "{}", outcome.stderr);
    }
}
