//! The command line of the original `ctrace`, and the ways in which it reaches its client.

use std::env;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use coretrace_findings::render::Format;
use serde_json::Value;

use super::{IPC, IPC_PATH, Remainder, SARIF_FORMAT, ignored};
use crate::config::subsets::Subset;
use crate::config::{Config, Document, Flag, Key, keys};

/// Writing to the socket times out, so that a listener that never reads cannot hold up the run.
const SOCKET_TIMEOUT: Duration = Duration::from_secs(10);

/// The flags that `ctrace` and `coretrace` spell alike.
const SHARED_FLAGS: &[&Key] = &[
    keys::INCLUDE_DEPS,
    keys::ENTRY_POINTS,
    keys::STATIC,
    keys::DYNAMIC,
    keys::INVOKE,
    keys::FAIL_ON,
    keys::VERBOSE,
    keys::QUIET,
    keys::JOBS,
    keys::STACK_LIMIT,
    keys::RESOURCE_MODEL,
    keys::ESCAPE_MODEL,
    keys::BUFFER_MODEL,
    keys::SHUTDOWN_TIMEOUT,
];

const OWN_FLAGS: &[(&str, &Key)] = &[
    ("input", keys::INPUT),
    ("compile-commands", keys::COMPILE_COMMANDS),
    ("sarif-format", SARIF_FORMAT),
    ("report-file", keys::REPORT_FILE),
    ("ipc", IPC),
    ("ipc-path", IPC_PATH),
    ("serve-host", keys::HOST),
    ("serve-port", keys::PORT),
    ("serve-root", keys::ROOT),
    ("serve-allow-dynamic", keys::ALLOW_DYNAMIC),
    ("shutdown-token", keys::TOKEN),
];

/// The help of the keys that `ctrace` treats in its own way.
const OWN_HELP: [(&Key, &str); 2] = [
    (keys::COMPILE_COMMANDS, "A compile database, or its folder"),
    (keys::REPORT_FILE, "Also write the report here [default for SARIF: ctrace-report.txt]"),
];

/// The flags of `ctrace`.
pub struct Ctrace;

impl Subset for Ctrace {
    const SPLITS_LISTS: bool = true;

    fn keys() -> Vec<Key> {
        let own = OWN_FLAGS.iter().map(|&(name, key)| {
            let own_help = OWN_HELP.iter().find(|(known, _)| known.is(key));
            let help = own_help.map_or(key.help, |&(_, help)| help);
            Key { flag: Flag::Long(name), help, ..key.clone() }
        });
        let shared = SHARED_FLAGS.iter().copied().cloned();
        shared.chain(own).chain(ignored::with_flags().cloned()).collect()
    }
}

/// How the report reaches the client.
pub enum Transport {
    Streams,
    /// Standard output gets the report, and this socket gets a copy.
    Socket(PathBuf),
    Http,
}

impl Transport {
    /// Takes the transport settings that have an effect out of `remainder`.
    pub fn choose(remainder: &mut Remainder, flags: &Document) -> Result<Transport> {
        let ipc = remainder.ipc.take();
        let transport = match ipc.as_ref().and_then(|setting| setting.value.as_str()) {
            Some("serve") => return Ok(Transport::Http),
            Some("socket") => Transport::Socket(socket_path(remainder)),
            _ => Transport::Streams,
        };
        if let Some(key) = [keys::HOST, keys::PORT].into_iter().find(|key| flags.get(key).is_some())
        {
            bail!("{} needs --ipc serve", flags.spelling(key));
        }
        Ok(transport)
    }
}

fn socket_path(remainder: &mut Remainder) -> PathBuf {
    if let Some(setting) = remainder.ipc_path.take()
        && let Some(path) = setting.value.as_str().filter(|path| !path.is_empty())
    {
        return setting.folder.join(path);
    }
    env::temp_dir().join("coretrace_ipc")
}

pub fn send(socket: &Path, report: &str) -> io::Result<()> {
    let mut stream = UnixStream::connect(socket)?;
    stream.set_write_timeout(Some(SOCKET_TIMEOUT))?;
    stream.write_all(report.as_bytes())
}

/// Returns a document that names the original's default report file, if that applies. A file that
/// nobody named is worth leaving behind only for a client that reads SARIF from it.
pub fn default_report_file(documents: &[Document], config: &Config) -> Option<Document> {
    let is_named = documents.iter().any(|document| document.get(keys::REPORT_FILE).is_some());
    if is_named || config.format != Format::Sarif {
        return None;
    }
    let mut document = Document::new(Value::Null, &config.folders.current);
    document.set(keys::REPORT_FILE, "ctrace-report.txt".into());
    Some(document)
}

/// The files of `--input`, as they were typed.
pub fn typed_inputs(flags: &Document) -> Vec<&str> {
    let files = flags.get(keys::INPUT).and_then(Value::as_array).into_iter().flatten();
    files.filter_map(Value::as_str).filter(|file| !file.is_empty()).collect()
}
