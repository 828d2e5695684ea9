//! Runs the C and C++ fixtures on the oldest and the newest glibc that we support, with the runtime
//! that was built for this machine's. `ci/with-tools long` fetches them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use coretrace_e2e::directives::Directives;
use coretrace_e2e::fixture::Fixture;
use coretrace_e2e::folders::workspace;
use coretrace_e2e::machine::Machine;
use coretrace_e2e::project::Project;
use coretrace_e2e::toolchain::Toolchain;
use coretrace_e2e::{matrix, run};
use libtest_mimic::{Arguments, Trial};
use walkdir::WalkDir;

/// A Debian release, and the minor versions of glibc 2 that it may have.
struct Release {
    name: &'static str,
    minor_versions: std::ops::RangeInclusive<u32>,
}

static RELEASES: [Release; 2] = [
    Release { name: "bullseye", minor_versions: 31..=31 },
    Release { name: "sid", minor_versions: 43..=u32::MAX },
];

const PRINTS_VERSION: &str = "#include <gnu/libc-version.h>
#include <stdio.h>
int main(void) { puts(gnu_get_libc_version()); }
";

fn main() -> Result<()> {
    let (toolchain, mut trials) = (Toolchain::newest(), Vec::new());
    for release in &RELEASES {
        trials.push(trial(format!("{}:version", release.name), || release.check_version()));
        for source in sources()? {
            let text = std::fs::read_to_string(workspace().join(&source))?;
            let directives = Directives::parse(&text)?;
            let fixture = Arc::new(Fixture { source, directives: release.adapt(directives) });
            let Fixture { source, directives } = &*fixture;
            let runs = fixture.suits(Machine::Host)
                && directives.min_llvm <= toolchain.major
                && directives.min_glibc <= *release.minor_versions.start();
            for level in directives.levels.clone().into_iter().filter(|_| runs) {
                let name = format!("{}:{}{level}", release.name, source.display());
                let (fixture, toolchain) = (fixture.clone(), toolchain.clone());
                trials.push(trial(name, move || fixture.test(&toolchain, &level)));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn sources() -> Result<Vec<PathBuf>> {
    let files = WalkDir::new(workspace().join("fixtures/runtime")).sort_by_file_name();
    let mut sources = Vec::new();
    for file in files.into_iter().filter_entry(|entry| !entry.path().ends_with(matrix::FOLDER)) {
        let path = file?.into_path();
        if path.extension().is_some_and(|extension| extension == "c" || extension == "cpp") {
            sources.push(path.strip_prefix(workspace())?.to_owned());
        }
    }
    Ok(sources)
}

impl Release {
    fn root(&self) -> PathBuf {
        workspace().join(format!("target/tools/glibc-{}", self.name))
    }

    /// Builds with the release's headers and libraries, and runs with its loader.
    fn flags(&self, is_static: bool) -> Vec<String> {
        let root = self.root().display().to_string();
        let [lib, usr] = ["lib", "usr/lib"].map(|name| format!("{root}/{name}/x86_64-linux-gnu"));
        let mut flags = vec![format!("--sysroot={root}")];
        if !is_static {
            // The old sort of run path also serves the libraries' own needs.
            flags.push(format!("-Wl,--disable-new-dtags,-rpath,{lib}:{usr}"));
            flags.push(format!("-Wl,--dynamic-linker={lib}/ld-linux-x86-64.so.2"));
            // Before glibc 2.34, `dlopen` was in a library of its own.
            flags.push("-ldl".to_owned());
        }
        flags.push("-Wno-unused-command-line-argument".to_owned());
        flags
    }

    fn adapt(&self, mut directives: Directives) -> Directives {
        let is_static =
            directives.flags.iter().any(|flag| flag == "-static" || flag == "-static-pie");
        let of_libraries = directives.libraries.iter_mut().map(|library| &mut library.flags);
        for flags in of_libraries.chain([&mut directives.flags]) {
            flags.splice(0..0, self.flags(is_static));
        }
        directives
    }

    /// Shows that the fixtures really run on another glibc, with either form of the runtime.
    fn check_version(&self) -> Result<()> {
        ensure!(self.root().exists(), "{} is missing; run `make test-long`", self.root().display());
        let project = Project::newest()?;
        std::fs::write(project.path("version.c"), PRINTS_VERSION)?;
        for link in ["", "-static", "-Wl,--exclude-libs,ALL"] {
            let shim = project.toolchain.shim_for(Path::new("version.c"));
            let mut shim = project.inside(shim, &format!("--instrument version.c {link}"));
            run::succeed(shim.args(self.flags(link == "-static")))?;
            let version = run::succeed(&mut run::program(&project.path("a.out"), ""))?;
            let minor = version.trim().split('.').nth(1).unwrap_or_default().parse()?;
            ensure!(self.minor_versions.contains(&minor), "'{link}' ran on glibc {version}");
        }
        Ok(())
    }
}

fn trial(name: String, test: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || test().map_err(|error| format!("{error:#}").into()))
}
