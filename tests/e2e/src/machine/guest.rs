//! Runs programs under qemu-system. Each thread of a test keeps its guests until it ends.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::folders::{prefix, workspace};
use crate::run::{self, Outcome};

struct Guest {
    process: Child,
    console: BufReader<ChildStdout>,
    exchange: TempDir,
}

pub fn run(page_size: u32, program: &Path, setup: &str) -> Result<Outcome> {
    thread_local!(static GUESTS: RefCell<BTreeMap<u32, Guest>> = const { RefCell::new(BTreeMap::new()) });
    GUESTS.with_borrow_mut(|guests| {
        let guest = match guests.entry(page_size) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(Guest::start(page_size)?),
        };
        guest.run(program, setup).inspect_err(|_| drop(guests.remove(&page_size)))
    })
}

impl Guest {
    fn start(page_size: u32) -> Result<Guest> {
        let exchange = tempfile::tempdir()?;
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL"]).arg(workspace().join("ci/guest"));
        command.arg(format!("{page_size}k")).arg(exchange.path());
        command.arg(workspace()).arg(prefix());
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let console = BufReader::new(process.stdout.take().expect("piped"));
        let mut guest = Guest { process, console, exchange };
        guest.wait().map(|()| guest)
    }

    fn wait(&mut self) -> Result<()> {
        let mut said = Vec::new();
        while !said.trim_ascii_end().ends_with(b"@@ready") {
            let has_more = self.console.read_until(b'\n', &mut said)? > 0;
            ensure!(has_more, "the guest has stopped:\n{}", String::from_utf8_lossy(&said));
        }
        Ok(())
    }

    /// The program's folder is copied to the same path in the guest's memory.
    fn run(&mut self, program: &Path, setup: &str) -> Result<Outcome> {
        let job = tempfile::tempdir_in(self.exchange.path())?;
        let folder = program.parent().context("no folder")?;
        run::succeed(Command::new("cp").arg("-a").arg(folder).arg(job.path().join("folder")))?;
        let plain = run::script_text(setup, r#""$0""#);
        fs::write(job.path().join("script"), plain)?;
        let [name, folder, program] =
            [job.path().strip_prefix(self.exchange.path())?, folder, program].map(Path::display);
        let driver = format!(
            "cp -a folder '{folder}' && cd '{folder}' || exit
            (exec env -i PATH=/bin CT_LEAKS=off sh -ec \"$(cat /exchange/{name}/script)\" '{program}' >/out 2>/err)
            echo $? >/exchange/{name}/status
            cp /out /err /exchange/{name} && cd / && rm -rf '{folder}' /out /err"
        );
        fs::write(job.path().join("driver"), driver)?;
        writeln!(self.process.stdin.as_ref().expect("piped"), "cd /exchange/{name} && sh driver")?;
        self.wait()?;
        let text = |name| {
            fs::read(job.path().join(name)).map(|it| String::from_utf8_lossy(&it).into_owned())
        };
        Ok(Outcome {
            status: text("status")?.trim().parse()?,
            stdout: text("out")?,
            stderr: text("err")?,
        })
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
