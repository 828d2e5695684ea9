//! A server that a test started on loopback, and a client for it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use coretrace_e2e::run;
use coretrace_e2e::toolchain::Toolchain;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const HOST: &str = "Host: localhost";
pub const JSON: &str = "Content-Type: application/json";
pub const TOKEN: &str = "Authorization: Bearer sesame";
pub const SECRET: &str = "the_private_word";

/// Turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(300);

/// Our rules warn on line 2, and cppcheck has an error on line 3.
const BUGS: &str = "\
struct Base { virtual void run(); };
struct Derived : Base { void run(); };
int last() { int items[2] = {}; return items[2]; }
";

/// A scratch folder that holds the server's `root`, and `outside` beside it.
pub struct Site(TempDir);

impl Site {
    pub fn new() -> Site {
        let site = Site(tempfile::tempdir().unwrap());
        site.write("root/bugs.cpp", BUGS);
        site.write("root/clean.c", "int clean;\n");
        site.write("root/broken.c", "int broken = ;\n");
        site.write("outside/secret.h", &format!("{SECRET} x;\n"));
        site.write("server.yaml", "");
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, contents: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// Defines the tool `script` in the server's own config. It finds nothing.
    pub fn add_tool(&self, script: &str) {
        let log = json!({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "script"}}, "results": []}]});
        self.write("tool", &format!("#!/bin/sh\n{script}\necho '{log}'\n"));
        fs::set_permissions(self.path("tool"), fs::Permissions::from_mode(0o755)).unwrap();
        self.write("server.yaml", "tools: {script: {path: ./tool, format: sarif}}");
    }

    pub fn command(&self, line: &str) -> Command {
        let (toolchain, mut words) = (Toolchain::newest(), line.split_whitespace());
        let mut command = Command::new(toolchain.prefix.join("bin").join(words.next().unwrap()));
        command.args(words).current_dir(self.path("root")).env("CT_CLANG", toolchain.clang());
        // A killed server leaves its temporary folders.
        command.env("TMPDIR", self.path(""));
        command
    }

    pub fn serve(&self, flags: &str) -> Server {
        self.start(&format!(
            "coretrace serve --port 0 --token sesame --config ../server.yaml {flags}"
        ))
    }

    pub fn start(&self, line: &str) -> Server {
        Server::start(&mut self.command(line))
    }

    /// Makes `script` a tool that runs until the pipe from [`Site::held_tool`] is closed.
    pub fn add_waiting_tool(&self) {
        run::succeed(Command::new("mkfifo").arg(self.path("root/pipe"))).unwrap();
        self.add_tool("read -r word <pipe");
    }

    /// Returns once the tool is running.
    pub fn held_tool(&self) -> File {
        let ((sender, opened), pipe) = (mpsc::channel(), self.path("root/pipe"));
        thread::spawn(move || sender.send(File::options().write(true).open(pipe).unwrap()));
        opened.recv_timeout(PATIENCE).expect("a tool that starts")
    }
}

pub struct Server {
    process: Child,
    log: BufReader<ChildStderr>,
    pub port: u16,
    /// What it logged before it listened.
    pub warnings: String,
}

impl Server {
    pub fn start(command: &mut Command) -> Server {
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let log = BufReader::new(process.stderr.take().unwrap());
        let mut server = Server { process, log, port: 0, warnings: String::new() };
        loop {
            let line = server.wait_for("");
            if let Some(rest) = line.strip_prefix("Listening on http://127.0.0.1:") {
                server.port = rest.split(' ').next().unwrap().parse().unwrap();
                return server;
            }
            server.warnings += &line;
        }
    }

    /// For a test of the sandbox itself.
    #[track_caller]
    pub fn sandboxed(self) -> Server {
        let has_landlock = !self.warnings.contains("no Landlock");
        assert!(has_landlock, "this test needs Linux 5.13 or later, with Landlock turned on");
        self
    }

    /// The rest of the next line of its log that starts so.
    pub fn wait_for(&mut self, start: &str) -> String {
        let lines = self.log.by_ref().lines().map(Result::unwrap);
        let mut lines = lines.inspect(|line| eprintln!("server: {line}"));
        lines.find_map(|line| Some(line.strip_prefix(start)?.to_owned())).expect(start)
    }

    /// Gives the length of `body`, unless `headers` say how it is sent.
    pub fn send(&self, request: &str, headers: &[&str], body: &str) -> Pending {
        let mut text = format!("{request} HTTP/1.1\r\nConnection: close\r\n");
        headers.iter().for_each(|header| text += &format!("{header}\r\n"));
        if !text.contains("Content-Length") && !text.contains("Transfer-Encoding") {
            text += &format!("Content-Length: {}\r\n", body.len());
        }
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(format!("{text}\r\n{body}").as_bytes()).unwrap();
        Pending(stream)
    }

    pub fn begin(&self, params: Value) -> Pending {
        self.send("POST /api", &[HOST, JSON], &call(params))
    }

    pub fn ask(&self, params: Value) -> Reply {
        self.begin(params).reply()
    }

    pub fn shut_down(&self) -> Reply {
        self.send("POST /shutdown", &[HOST, TOKEN], "").reply()
    }

    pub fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.process.id());
        run::succeed(Command::new("sh").args(["-c", &script])).unwrap();
    }

    pub fn exit_status(&mut self) -> Option<i32> {
        self.process.wait().unwrap().code()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

pub fn call(params: Value) -> String {
    json!({"proto": "coretrace-1.0", "id": 7, "type": "request", "method": "run_analysis", "params": params})
        .to_string()
}

pub struct Pending(TcpStream);

impl Pending {
    pub fn reply(mut self) -> Reply {
        let mut text = String::new();
        self.0.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").expect("a reply");
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        Reply {
            status,
            head: head.to_owned(),
            body: serde_json::from_str(body).unwrap_or_default(),
        }
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: Value,
}

impl Reply {
    #[track_caller]
    pub fn result(mut self) -> Value {
        assert!(self.status == 200 && self.body["status"] == "ok", "{self:?}");
        self.body["result"].take()
    }

    #[track_caller]
    pub fn expect_refusal(&self, status: u16, code: &str, words: &str) {
        let error = &self.body["error"];
        let is_explained = error["message"].as_str().is_some_and(|it| it.contains(words));
        assert!(self.status == status && error["code"] == code && is_explained, "{self:?}");
        assert_eq!(self.body["status"], "error");
    }
}
