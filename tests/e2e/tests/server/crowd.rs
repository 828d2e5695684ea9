//! Fifty requests at once.

use std::sync::{Barrier, mpsc};
use std::thread;

use serde_json::{Value, json};

use crate::running::{HOST, JSON, PATIENCE, Reply, Server, Site};

const CLIENTS: usize = 50;

/// Each client has a file, with a bug on a line and in a function of its own.
fn site() -> Site {
    let site = Site::new();
    for client in 0..CLIENTS {
        let bug = format!("int f{client}(void) {{ return f{client}(); }}\n");
        site.write(&format!("root/{client}.c"), &("\n".repeat(client) + &bug));
    }
    site
}

/// Hands each reply to `collect` as it comes, with the number of its client.
fn ask_at_once(server: &Server, tools: &str, collect: impl FnOnce(&dyn Fn() -> (usize, Reply))) {
    let (start, (sender, replies)) = (Barrier::new(CLIENTS), mpsc::channel());
    thread::scope(|scope| {
        for client in 0..CLIENTS {
            let (start, sender) = (&start, sender.clone());
            scope.spawn(move || {
                let params = json!({"input": format!("{client}.c"), "invoke": tools});
                let call = json!({"id": client, "method": "run_analysis", "params": params});
                start.wait();
                sender.send((
                    client,
                    server.send("POST /api", &[HOST, JSON], &call.to_string()).reply(),
                ))
            });
        }
        collect(&|| replies.recv_timeout(PATIENCE).expect("a reply"));
    });
}

#[track_caller]
fn assert_is_own((client, reply): (usize, Reply)) {
    assert_eq!(reply.body["id"], client);
    let result = reply.result();
    let facts = |it: &Value| json!([it["file"], it["line"], it["function"], it["rule_id"]]);
    let found = Vec::from_iter(result["diagnostics"].as_array().unwrap().iter().map(facts));
    let expected =
        json!([format!("{client}.c"), client + 1, format!("f{client}"), "Recursion.Unconditional"]);
    assert_eq!((found, &result["gate"]["exit_code"]), (vec![expected], &json!(2)));
}

#[test]
fn without_a_limit_each_gets_its_own_findings() {
    let site = site();
    ask_at_once(&site.serve("--max-analyses 0"), "ctrace_stack_analyzer", |next| {
        (0..CLIENTS).for_each(|_| assert_is_own(next()));
    });
}

#[test]
fn those_past_the_limit_are_refused_before_any_analysis_ends() {
    const LIMIT: usize = 4;
    let site = site();
    site.add_tool("until [ -e go ]; do sleep 0.05; done");
    let server = site.serve(&format!("--max-analyses {LIMIT}"));
    ask_at_once(&server, "script,ctrace_stack_analyzer", |next| {
        let early = Vec::from_iter((LIMIT..CLIENTS).map(|_| next()));
        site.write("root/go", "");
        for (client, reply) in early {
            reply.expect_refusal(429, "ServerBusy", "try again");
            assert_eq!(reply.body["id"], client);
        }
        (0..LIMIT).for_each(|_| assert_is_own(next()));
    });
    // The slots are free again.
    server.ask(json!({"input": "clean.c", "invoke": "script"})).result();
}
