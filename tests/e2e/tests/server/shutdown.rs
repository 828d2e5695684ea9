//! Analyses that are in progress. A tool that waits on a pipe keeps them so.

use std::fs::File;
use std::io::Write;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::running::{HOST, PATIENCE, Pending, Server, Site};

fn busy_server(flags: &str) -> (Site, Server, Pending, File) {
    let site = Site::new();
    site.add_waiting_tool();
    let server = site.serve(flags);
    let pending = server.begin(json!({"input": "clean.c", "invoke": "script"}));
    let pipe = site.held_tool();
    (site, server, pending, pipe)
}

fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE);
        thread::sleep(Duration::from_millis(20));
    }
}

fn expect_tool_to_end(mut pipe: File) {
    eventually(|| pipe.write_all(b"x").is_err());
}

#[test]
fn a_shutdown_needs_the_token() {
    let site = Site::new();
    let mut server = site.serve("");
    for header in ["Accept: */*", "Authorization: Bearer sesam", "X-Admin-Token: Sesame"] {
        let reply = server.send("POST /shutdown", &[HOST, header], "").reply();
        reply.expect_refusal(403, "Unauthorized", "token");
    }
    server.ask(json!({})).expect_refusal(400, "MissingInput", "");
    let tokenless = site.start("coretrace serve --port 0");
    let reply = tokenless.send("POST /shutdown", &[HOST, "X-Admin-Token: "], "").reply();
    reply.expect_refusal(403, "Unauthorized", "has no token");

    for header in ["Authorization: sesame", "X-Admin-Token: sesame"] {
        let reply = server.send("POST /shutdown", &[HOST, header], "").reply();
        assert_eq!((reply.status, &reply.body["status"]), (202, &json!("accepted")));
        assert_eq!(server.exit_status(), Some(0));
        server = site.serve("");
    }
}

#[test]
fn a_shutdown_finishes_what_runs_and_refuses_the_rest() {
    let ways: [fn(&Server); 3] = [
        |it| assert_eq!(it.shut_down().status, 202),
        |it| it.signal("TERM"),
        |it| it.signal("INT"),
    ];
    for stop in ways {
        let (_site, mut server, pending, pipe) = busy_server("");
        stop(&server);
        assert_eq!(server.wait_for("Shutting down"), "; analyses still running: 1");
        server.ask(json!({})).expect_refusal(503, "ServerShuttingDown", "");
        drop(pipe);
        assert_eq!(pending.reply().result()["gate"]["exit_code"], 0);
        assert_eq!(server.exit_status(), Some(0));
    }
}

#[test]
fn a_shutdown_that_stops_waiting_leaves_no_tool_behind() {
    let (_site, mut server, pending, pipe) = busy_server("--shutdown-timeout-ms 1");
    assert_eq!(server.shut_down().body["timeout_ms"], 1);
    pending.reply().expect_refusal(503, "ServerShuttingDown", "stopped the analysis");
    assert_eq!(server.exit_status(), Some(0));
    expect_tool_to_end(pipe);

    let (_site, mut server, pending, pipe) = busy_server("");
    server.signal("INT");
    server.wait_for("Shutting down");
    server.signal("INT");
    pending.reply().expect_refusal(503, "ServerShuttingDown", "stopped the analysis");
    expect_tool_to_end(pipe);
}

#[test]
fn a_killed_server_leaves_no_tool_behind() {
    let (_site, server, _pending, pipe) = busy_server("");
    drop(server);
    expect_tool_to_end(pipe);
}

#[test]
fn a_full_server_refuses_until_a_client_hangs_up() {
    let (_site, server, pending, pipe) = busy_server("--max-analyses 1");
    let reply = server.ask(json!({}));
    reply.expect_refusal(429, "ServerBusy", "server.max_analyses is 1");
    assert!(reply.head.contains("retry-after: 1"));
    drop(pending);
    expect_tool_to_end(pipe);
    eventually(|| server.ask(json!({})).status == 400);
}
