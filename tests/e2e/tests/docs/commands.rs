//! Follows a page's code blocks from top to bottom in a scratch project, as `plan.rs` says.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use coretrace_e2e::folders::workspace;
use coretrace_e2e::project::Project;
use coretrace_e2e::run::{self, Outcome};
use coretrace_e2e::toolchain::Toolchain;
use regex_lite::Regex;

use crate::ensure_none;
use crate::page::{Block, Page};
use crate::plan::{self, Fate};

/// Pages use this port and this LLVM. The test puts its own in their place.
const PAGES_PORT: &str = "8080";
const PAGES_LLVM: &str = "-22";

/// Where output names the working folder, pages show this one.
const PAGES_FOLDER: &str = "/home/you/coretrace/examples";

/// Makes `clang` the one under test.
const PRELUDE: &str = "exec 2>&1; ulimit -c 0; PATH=${CC%/*}:$PATH; export CT_CLANG=$CC\n";

/// Stand-ins that build nothing, and fail unless the workspace has the target, package or test.
const DRY_RUN: &str = r#"make() { command make --dry-run -C "$WORKSPACE" "$@"; }
cargo() {
    for word; do
        case $previous in
            -p) grep -x "name = \"$word\"" "$WORKSPACE"/*/Cargo.toml "$WORKSPACE"/*/*/Cargo.toml || return ;;
            --test) ls "$WORKSPACE"/*/tests "$WORKSPACE"/*/*/tests | grep -Ex "$word(\.rs)?" || return ;;
        esac
        previous=$word
    done
}
"#;

/// One command, or a whole block that holds none.
struct Step<'a> {
    text: &'a str,
    /// The lines that follow a `$ ` prompt.
    shown_output: Option<&'a str>,
    /// The plan's row: how the step starts, and what becomes of it.
    row: Option<(&'static str, Fate)>,
}

/// Groups a page's steps by the name of their plan, keeping their order.
fn steps_by_plan(page: &Page) -> BTreeMap<String, Vec<Step<'_>>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for Block { section, language, text } in &page.blocks {
        let name = plan::name_for(&page.path, section);
        let steps = groups.entry(name.clone()).or_default();
        let step = |text, shown_output| Step { text, shown_output, row: plan::row(&name, text) };
        let whole = step(text.as_str(), None);
        if whole.row.is_some_and(|(_, fate)| fate.takes_whole_block()) {
            steps.push(whole);
        } else if let Some(transcript) = text.strip_prefix("$ ") {
            let (command, output) = transcript.split_once('\n').unwrap_or((transcript, ""));
            steps.push(step(command, Some(output)));
        } else if ["", "sh", "bash", "shell", "console"].contains(&language.as_str()) {
            steps.extend(split_commands(text).into_iter().map(|command| step(command, None)));
        }
    }
    groups
}

/// An indented line continues the command above it.
fn split_commands(block: &str) -> Vec<&str> {
    let start = Regex::new(r"(?m)^\S").expect("a pattern");
    let bounds = Vec::from_iter(start.find_iter(block).map(|it| it.start()).chain([block.len()]));
    bounds.windows(2).map(|pair| block[pair[0]..pair[1]].trim_end()).collect()
}

pub fn plan_has_no_stale_row(pages: &[Page]) -> Result<()> {
    let mut problems = Vec::new();
    let groups = BTreeMap::from_iter(pages.iter().flat_map(steps_by_plan));
    for plan in plan::PLANS {
        let steps = groups.get(plan.name).with_context(|| format!("no code in {}", plan.name))?;
        let is_used = |start| steps.iter().any(|step| step.row.is_some_and(|row| row.0 == start));
        let stale = plan.rows.iter().filter(|row| !is_used(row.0));
        problems
            .extend(stale.map(|row| format!("nothing in {} starts with '{}'", plan.name, row.0)));
    }
    ensure_none(problems)
}

pub fn follow(page: &Page) -> Result<()> {
    for (name, steps) in steps_by_plan(page) {
        follow_plan(&name, &steps).context(name)?;
    }
    Ok(())
}

fn follow_plan(name: &str, steps: &[Step]) -> Result<()> {
    ensure_none(steps.iter().filter(|step| step.row.is_none()).map(|step| {
        format!(
            "tests/e2e/tests/docs/plan.rs needs a row that says what becomes of:\n{}",
            step.text
        )
    }))?;
    let project = Project::new(Toolchain::newest_packaged())?;
    let mut reader = Reader { project, exports: String::new(), server: None };
    reader.project.copy_in("fixtures/projects/manual")?;
    reader.expect(plan::setup(name), 0).context("the set-up")?;
    for step in steps {
        reader.take(step).with_context(|| step.text.to_owned())?;
    }
    Ok(())
}

struct Reader {
    project: Project,
    /// The `export` lines so far, which are repeated because each command has a shell of its own.
    exports: String,
    server: Option<Server>,
}

impl Reader {
    fn take(&mut self, step: &Step) -> Result<()> {
        let text = step.text.replace(PAGES_LLVM, &format!("-{}", self.project.toolchain.major));
        match step.row.context("no row")?.1 {
            Fate::Ends(status) => drop(self.expect(&text, status)?),
            Fate::Prints(status) => {
                let shown = step.shown_output.context("the page shows no output")?;
                let folder = self.project.folder.path().canonicalize()?;
                let printed = self.expect(&text, status)?;
                ensure_same_output(
                    shown,
                    &printed.replace(&*folder.to_string_lossy(), PAGES_FOLDER),
                )?;
            }
            Fate::Exports => {
                self.expect(&text, 0)?;
                self.exports += &format!("{text}\n");
            }
            Fate::DryRun => drop(self.expect(&format!("{DRY_RUN}{text}"), 0)?),
            Fate::Serves(any_port) => {
                let script = format!("exec {}{any_port}", text.replace(PAGES_PORT, "0"));
                self.server = Some(Server::start(self.shell(&script))?);
            }
            Fate::Calls(reply) => {
                let port = &self.server.as_ref().context("no server was started")?.port;
                ensure!(text.contains(&format!("//127.0.0.1:{PAGES_PORT}/")), "not our server");
                let output = self.expect(&text.replace(PAGES_PORT, port), 0)?;
                ensure!(output.contains(reply), "the reply lacks {reply}:\n{output}");
            }
            Fate::File(name) => fs::write(self.project.path(name), text)?,
            Fate::Sample(script) => {
                fs::write(self.project.path("sample"), text)?;
                self.expect(script, 0)?;
            }
            Fate::TestedIn(file, shared) | Fate::BlockTestedIn(file, shared) => {
                let test = fs::read_to_string(workspace().join("tests/e2e/tests").join(file))?;
                ensure!(text.contains(shared), "the page no longer has '{shared}'");
                ensure!(test.contains(shared), "{file} no longer has '{shared}'");
            }
            Fate::Illustration => {}
        }
        Ok(())
    }

    fn shell(&self, script: &str) -> Command {
        let mut shell = self.project.shell(&format!("{PRELUDE}{}{script}", self.exports));
        shell.env("PREFIX", &self.project.toolchain.prefix).env("WORKSPACE", workspace());
        shell.env("TOKEN", "secret");
        shell
    }

    /// Returns both output streams.
    fn expect(&self, script: &str, expected: i32) -> Result<String> {
        let Outcome { status, stdout, .. } = run::outcome(&mut self.shell(script))?;
        ensure!(status == expected, "expected status {expected}, not {status}:\n{stdout}");
        Ok(stdout)
    }
}

/// Process ids and addresses may differ, and a last line `…` stands for the rest.
fn ensure_same_output(shown: &str, printed: &str) -> Result<()> {
    let varying = Regex::new(r"\|\d+\||==\d+==|0x[0-9a-f]{8,}")?;
    // The shell's own line about a program that a signal ended.
    let signal_notice = Regex::new(r"(?m)^(Aborted|Segmentation fault).*\n\z")?;
    let printed = signal_notice.replace(printed, "");
    let [shown, masked] = [shown, &printed].map(|text| varying.replace_all(text, "#"));
    let is_same = match shown.trim_end().strip_suffix('…') {
        Some(start) => masked.starts_with(start.trim_end_matches(' ')),
        None => masked.trim_end() == shown.trim_end(),
    };
    ensure!(is_same, "the page should show:\n{printed}");
    Ok(())
}

struct Server {
    process: Child,
    port: String,
    /// Kept open, so that the server can go on logging.
    _log: BufReader<ChildStdout>,
}

impl Server {
    fn start(mut command: Command) -> Result<Server> {
        let mut process = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
        let mut log = BufReader::new(process.stdout.take().context("no log")?);
        let listening = Regex::new(r"Listening on http://127\.0\.0\.1:(\d+)")?;
        let mut said = String::new();
        while log.read_line(&mut said)? > 0 {
            if let Some(parts) = listening.captures(&said) {
                return Ok(Server { process, port: parts[1].to_owned(), _log: log });
            }
        }
        bail!("the server ended with {}:\n{said}", process.wait()?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
