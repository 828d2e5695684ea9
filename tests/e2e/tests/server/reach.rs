//! What a request can make the server read, write and load.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use coretrace_e2e::run;
use serde_json::{Value, json};

use crate::running::{SECRET, Server, Site};

fn write_database(site: &Site, file: &str, flags: &str) {
    let entry = json!({"directory": site.path("root"), "file": file, "command": format!("cc {flags} -c {file}")});
    site.write("root/compile_commands.json", &json!([entry]).to_string());
}

#[test]
fn no_path_may_lead_outside_the_root() {
    let site = Site::new();
    site.write("root2/a.c", "");
    site.write("root/list.json", r#"[{"file": "../outside/secret.h"}]"#);
    symlink("../outside", site.path("root/door")).unwrap();
    symlink("../outside/new.sarif", site.path("root/dangling.sarif")).unwrap();
    fs::create_dir(site.path("root/build")).unwrap();
    symlink("../../outside/secret.h", site.path("root/build/compile_commands.json")).unwrap();
    let server = site.serve("");
    let refuses = |changes: Value| {
        let mut params =
            json!({"input": "clean.c", "invoke": "coretrace-rules", "sarif_format": true});
        params.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        server.ask(params).expect_refusal(403, "ForbiddenPath", "outside the server's root");
    };
    let absolute = site.path("outside/secret.h");
    for path in [
        absolute.to_str().unwrap(),
        "../outside/gone.c",
        "door/secret.h",
        "no/../../root2/a.c",
        "../root2/a.c",
    ] {
        for param in ["input", "config", "compile_commands", "report_file", "buffer_model"] {
            refuses(json!({param: path}));
        }
    }
    refuses(json!({"input": "list.json"}));
    refuses(json!({"compile_commands": "build"}));
    refuses(json!({"report_file": "dangling.sarif"}));
    for config in [
        "baseline: {file: ../outside/secret.h}",
        "build: {include_dirs: door}",
        "build: {flags: [-include, ../outside/secret.h]}",
        "stack_analyzer: {compile_args: -I../outside}",
    ] {
        site.write("root/config.yaml", config);
        refuses(json!({"config": "config.yaml"}));
    }
    for (file, flags) in [
        ("door/secret.h", "-xc"),
        ("../root2/a.c", ""),
        ("clean.c", "-isystem door"),
        ("clean.c", "-Wp,-imacros,../outside/secret.h"),
        ("clean.c", "--sysroot=../outside"),
        ("clean.c", "@../outside/secret.h"),
    ] {
        write_database(&site, file, flags);
        refuses(json!({"input": file, "compile_commands": "."}));
    }
}

#[test]
fn a_source_cannot_include_a_file_outside_unless_the_server_opens_its_folder() {
    let site = Site::new();
    site.write("root/nosy.c", "#include \"../outside/secret.h\"\n");
    let params = json!({"input": "nosy.c", "invoke": "coretrace-rules,clang-tidy,cppcheck"});
    let result = site.serve("").sandboxed().ask(params.clone()).result();
    assert_eq!(result["gate"]["exit_code"], 3);
    let failed = json!(["clang-tidy", "coretrace-rules", "cppcheck"]);
    assert_eq!(result["gate"]["failed_tools"], failed, "{}", result["outputs"]);
    assert!(!result.to_string().contains(SECRET), "{result}");

    site.write("server.yaml", "build: {include_dirs: outside}");
    assert!(site.serve("").ask(params).result().to_string().contains(SECRET));
}

#[test]
fn a_tool_writes_only_in_its_own_temporary_folder() {
    let site = Site::new();
    site.add_tool(
        "echo >made; echo >clean.c; echo >../outside/made; echo >\"$TMPDIR/made\" || exit 9",
    );
    let result =
        site.serve("").sandboxed().ask(json!({"input": "clean.c", "invoke": "script"})).result();
    assert_eq!(result["gate"]["exit_code"], 0, "{result}");
    assert!(!site.path("root/made").exists() && !site.path("outside/made").exists());
    assert_eq!(fs::read_to_string(site.path("root/clean.c")).unwrap(), "int clean;\n");
}

#[test]
fn a_requests_config_cannot_choose_programs_or_write() {
    let site = Site::new();
    let server = site.serve("");
    let ask = |config: &str| {
        site.write("root/config.yaml", config);
        server
            .ask(json!({"input": "clean.c", "invoke": "coretrace-rules", "config": "config.yaml"}))
    };
    for (config, key) in [
        ("tools: {cppcheck: {path: ./mine}}", "tools.cppcheck.path"),
        ("tools: {clang-tidy: {args: [--load=./mine.so]}}", "tools.clang-tidy.args"),
        ("tools: {mine: {format: sarif}}", "tools.mine.format"),
        ("tools: {dyn_tools_1: {compile_args: -fplugin=mine.so}}", "compile_args"),
        ("baseline: {file: known.json, update: true}", "baseline.update"),
    ] {
        ask(config).expect_refusal(403, "ForbiddenSetting", key);
    }
    let result = ask("runtime: {cache_dir: cache}").result();
    assert_eq!(result["warnings"], json!(["no effect here: runtime.cache_dir"]));
    assert!(!site.path("root/cache").exists());
}

#[test]
fn a_report_replaces_only_a_report() {
    let site = Site::new();
    site.write("root/report.txt", "project(mine)\n");
    symlink("bugs.cpp", site.path("root/link.sarif")).unwrap();
    let server = site.serve("");
    for (file, words) in [
        ("report.txt", "is not SARIF"),
        ("CMakeLists.txt", "must end in"),
        ("compile_commands.json", "must end in"),
        ("compile_flags.txt", "must end in"),
        ("Makefile", "must end in"),
        ("link.sarif", "must end in"),
        (".vscode/report.json", "hidden"),
    ] {
        let params = json!({"input": "clean.c", "invoke": "coretrace-rules", "sarif_format": true, "report_file": file});
        server.ask(params).expect_refusal(403, "ForbiddenPath", words);
    }
}

#[test]
fn no_flag_of_a_project_loads_a_plugin() {
    let site = Site::new();
    let (source, plugin) = (site.path("root/plugin.c"), site.path("root/plugin.so"));
    site.write(
        "root/plugin.c",
        "#include <unistd.h>\n__attribute__((constructor)) void f(void) { _exit(42); }",
    );
    run::succeed(Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&plugin, &source]))
        .unwrap();
    let plugin = plugin.display();
    site.write("root/flags.rsp", &format!("-fplugin={plugin}"));
    let flags = format!(
        "-fplugin={plugin} -fpass-plugin={plugin} -Xclang -load -Xclang {plugin} @flags.rsp"
    );
    write_database(&site, "clean.c", &flags);
    let server = site.serve("");
    let params = json!({"compile_commands": ".", "invoke": "coretrace-rules,clang-tidy,cppcheck"});
    let result = server.ask(params.clone()).result();
    assert_eq!(result["gate"]["exit_code"], 0, "{}", result["outputs"]);

    site.write("root/.clang-tidy", &format!("ExtraArgs: ['-fplugin={plugin}']"));
    let result = server.ask(params).result();
    assert!(result["outputs"]["clang-tidy"].to_string().contains("does not allow"), "{result}");
}

#[test]
fn a_clang_tidy_config_above_the_root_makes_the_run_incomplete() {
    let site = Site::new();
    site.write(".clang-tidy", "Checks: 'misc-*'\n");
    let params = json!({"input": "clean.c", "invoke": "clang-tidy"});
    let result = site.serve("").sandboxed().ask(params).result();
    assert_eq!(result["gate"]["failed_tools"], json!(["clang-tidy"]), "{result}");
}

#[test]
fn a_variable_sets_the_root_of_a_server_that_the_gui_starts() {
    let site = Site::new();
    site.write("outside/a.c", "int a;\n");
    let (line, variable) = ("ctrace --ipc serve --serve-port 0", "CORETRACE_SERVE_ROOT");
    let params = json!({"input": site.path("outside/a.c"), "invoke": "flawfinder"});
    site.start(line).ask(params.clone()).expect_refusal(403, "ForbiddenPath", variable);
    let server = Server::start(site.command(line).env(variable, site.path("outside")));
    assert_eq!(server.ask(params).result()["gate"]["exit_code"], 0);
}
