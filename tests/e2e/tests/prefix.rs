//! The installed files: they can be moved, and they show a program only our interface.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use coretrace_abi::target::{self, Target};
use coretrace_abi::{exports, layout, symbols};
use coretrace_e2e::project::{HOST, Project};
use coretrace_e2e::run;
use coretrace_e2e::toolchain::Toolchain;

#[test]
fn a_prefix_works_after_moving_to_a_path_with_a_space() -> Result<()> {
    let project = Project::moved()?;
    fs::write(project.path("host.c"), HOST)?;
    project.shim("--instrument -shared -fPIC main.c -o checked.so")?;
    project.shim("--instrument host.c")?;
    let needed = run::succeed(&mut project.inside(Command::new("ldd"), "checked.so"))?;
    ensure!(needed.contains("moved prefix/"), "{needed}");
    project.expect_report()
}

#[test]
fn the_header_serves_strict_c_and_cxx() -> Result<()> {
    let project = Project::newest()?;
    let source = "#include <coretrace.h>\nint main(void) { return !*coretrace_version(); }\n";
    for (name, standard) in [("user.c", "c99"), ("user.cpp", "c++98")] {
        fs::write(project.path(name), source)?;
        project.shim(&format!("--instrument -std={standard} -Wall -pedantic -Werror {name}"))?;
        run::succeed(&mut run::program(&project.path("a.out"), ""))?;
    }
    Ok(())
}

#[test]
fn the_runtimes_export_only_the_listed_symbols() -> Result<()> {
    let lib_dir = Toolchain::newest().prefix.join(layout::LIB_DIR);
    // The shell matches globs as the linker does.
    let globs = exports::globs().collect::<Vec<_>>().join("|");
    let unlisted = format!("for name; do case $name in {globs}) ;; *) echo $name; esac; done");
    for (file, table) in [(layout::RUNTIME_ARCHIVE, "-g"), (layout::RUNTIME_SHARED, "-D")] {
        let mut nm = Command::new("nm");
        let listing = run::succeed(nm.args([table, "--defined-only"]).arg(lib_dir.join(file)))?;
        let names: Vec<_> =
            listing.lines().filter_map(|line| line.split_whitespace().nth(2)).collect();
        ensure!(names.contains(&symbols::ABI_VERSION) && names.contains(&"malloc"), "{listing}");
        let extra = run::succeed(Command::new("sh").args(["-c", &unlisted, "sh"]).args(names))?;
        ensure!(extra.is_empty(), "{file} also exports:\n{extra}");
    }
    Ok(())
}

#[test]
fn a_missing_runtime_for_another_processor_names_the_command_that_builds_it() -> Result<()> {
    let project = Project::moved()?;
    let other = Target::ALL.iter().find(|&it| it != target::HOST).expect("two platforms");
    let folder = project.lib_dir().join(layout::cross_dir(other));
    run::succeed(Command::new("rm").arg("-rf").arg(folder))?;
    let error = project.shim(&format!("--instrument -target {} main.c", other.triple)).unwrap_err();
    let error = error.to_string();
    ensure!(error.contains(other.name) && error.contains("'make cross install'"), "{error}");
    Ok(())
}
