//! What the unit tests share.

mod layers;
pub mod races;
pub mod watched;

use std::env;
use std::ffi::CStr;
use std::process::Command;

use crate::base::settings;
use crate::lifecycle::startup;
use crate::sys::process::Environment;

/// Whether `make test-long` is running the tests.
pub fn is_long() -> bool {
    proptest::test_runner::Config::default().cases > 1000
}

/// Runs the calling test again for each quarantine, in a process whose heap no other test uses.
pub fn alone(megabytes: &[usize], body: impl FnOnce()) {
    alone_with(&[], megabytes, body);
}

/// Like [`alone`], with more variables in the environment.
pub fn alone_with(variables: &[(&CStr, usize)], megabytes: &[usize], body: impl FnOnce()) {
    const MARK: &str = "CORETRACE_TEST_IS_ALONE";
    if env::var_os(MARK).is_some() {
        startup::ensure_memory();
        settings::load(Environment::current().expect("`main` has begun"));
        return body();
    }
    let thread = std::thread::current();
    let name = thread.name().expect("the harness names a thread after its test");
    for quarantine in megabytes {
        let mut test = Command::new(env::current_exe().unwrap());
        test.args([name, "--exact", "--nocapture"]).env(MARK, "1");
        test.envs(
            variables.iter().map(|(name, value)| (name.to_str().unwrap(), value.to_string())),
        );
        let output = test.env("CT_QUARANTINE_MB", quarantine.to_string()).output().unwrap();
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|o| String::from_utf8_lossy(o));
        let has_passed = output.status.success() && stdout.contains(" 1 passed");
        assert!(has_passed, "with {quarantine} MB, {}:\n{stdout}{stderr}", output.status);
        print!("{stderr}");
    }
}
