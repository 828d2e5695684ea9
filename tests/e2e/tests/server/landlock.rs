//! What the server says of a kernel whose Landlock gives less than the manual promises.

use std::process::Command;

use coretrace_e2e::run;
use coretrace_e2e::toolchain::Toolchain;
use serde_json::json;

use crate::running::{Server, Site};

/// Answers the question for Landlock's version as a kernel with that `VERSION` would.
const OLDER_KERNEL: &str = r#"#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>
long syscall(long number, long a, long b, long c, long d, long e, long f) {
    if (number == SYS_landlock_create_ruleset && !a) return VERSION ? VERSION : (errno = ENOSYS, -1);
    return ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(number, a, b, c, d, e, f);
}
"#;

#[test]
fn the_log_and_each_reply_say_what_is_not_confined() {
    let site = Site::new();
    site.write("root/kernel.c", OLDER_KERNEL);
    for (version, expected) in [(0, Some("no Landlock")), (2, Some("truncate")), (3, None)] {
        let library = site.path(&format!("root/kernel{version}.so"));
        let mut clang = Command::new(Toolchain::newest().clang());
        clang.args(["-shared", "-fPIC", &format!("-DVERSION={version}"), "-o"]).arg(&library);
        run::succeed(clang.arg(site.path("root/kernel.c"))).unwrap();

        let server =
            Server::start(site.command("coretrace serve --port 0").env("LD_PRELOAD", library));
        let result = server.ask(json!({"input": "clean.c", "invoke": "coretrace-rules"})).result();
        for said in [&server.warnings, &result["warnings"].to_string()] {
            let is_right = expected.map_or(!said.contains("Landlock"), |it| said.contains(it));
            assert!(is_right, "version {version}: {said}");
        }
    }
}
