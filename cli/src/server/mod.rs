//! Analyses over HTTP. A request is not trusted: [`access`] decides who may send one,
//! [`path_policy`] what it may name, and it runs in a [`worker`] process that the kernel holds to a
//! [`sandbox`].

mod access;
mod admission;
mod path_policy;
mod protocol;
mod report_file;
mod result;
mod routes;
mod sandbox;
mod supervisor;
mod worker;

use std::env;
use std::io::{self, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use coretrace_findings::printable;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::config::{Config, Document, ServerConfig};
use access::AccessControl;
use admission::{Admission, Phase};
use path_policy::PathPolicy;
use worker::Setup;
pub use worker::{WORKER, work};

/// How long a finished server waits for clients to take their replies.
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);

/// Sets the root when a client starts the server with a command line that the user cannot change.
const ROOT_VARIABLE: &str = "CORETRACE_SERVE_ROOT";

struct Server {
    access: AccessControl,
    admission: Admission,
    setup: Setup,
    max_body_bytes: Option<u64>,
    shutdown_timeout: Option<Duration>,
}

/// Serves until `/shutdown` or a signal, and then drains. `config` is what `documents` gave.
pub fn serve(documents: &[Document], config: &Config) -> Result<()> {
    let settings = &config.server;
    let address = address(settings)?;
    let server = Server {
        access: AccessControl::new(settings, address.ip())?,
        admission: Admission::new(settings.max_analyses),
        setup: Setup::new(documents, PathPolicy::new(root(config)?, config)),
        max_body_bytes: settings.max_body_bytes,
        shutdown_timeout: settings.shutdown_timeout,
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(listen(address, Arc::new(server)))
}

fn address(ServerConfig { host, port, .. }: &ServerConfig) -> Result<SocketAddr> {
    let found = (host.trim_matches(['[', ']']), *port).to_socket_addrs().into_iter().flatten();
    // Clients that say `localhost` mostly mean IPv4.
    let best = found.min_by_key(SocketAddr::is_ipv6);
    best.with_context(|| format!("'{host}' is not an address; give one such as 127.0.0.1"))
}

fn root(config: &Config) -> Result<PathBuf> {
    let inherited = env::var_os(ROOT_VARIABLE).filter(|it| !it.is_empty()).map(PathBuf::from);
    let given =
        config.server.root.as_ref().or(inherited.as_ref()).unwrap_or(&config.folders.current);
    given.canonicalize().ok().filter(|root| root.is_dir()).with_context(|| {
        format!("the root {} is no folder; name one that holds the projects", given.display())
    })
}

async fn listen(address: SocketAddr, server: Arc<Server>) -> Result<()> {
    let listener = TcpListener::bind(address).await.map_err(|error| {
        anyhow!("cannot listen on {address}: {error}; choose another port, or 0 for any")
    })?;
    handle_signals(Arc::clone(&server))?;
    if let Some(warning) = sandbox::shortfall() {
        log(&format!("warning: {warning}"));
    }
    let root = server.setup.paths.root.display();
    log(&format!("Listening on http://{} for the files in {root}", listener.local_addr()?));

    let (close, closed) = oneshot::channel();
    let serving = axum::serve(listener, routes::router(Arc::clone(&server)))
        .with_graceful_shutdown(async { _ = closed.await });
    let serving = tokio::spawn(serving.into_future());
    // The port stays open meanwhile, so that a late client is told why it is refused.
    server.admission.drain(server.shutdown_timeout).await;
    _ = close.send(());
    _ = timeout(REPLY_TIMEOUT, serving).await;
    Ok(())
}

/// Makes the first SIGINT or SIGTERM drain the server, and the second stop the running analyses.
fn handle_signals(server: Arc<Server>) -> io::Result<()> {
    let mut interrupts = signal(SignalKind::interrupt())?;
    let mut terminations = signal(SignalKind::terminate())?;
    tokio::spawn(async move {
        for phase in [Phase::Draining, Phase::Abandoning] {
            tokio::select! {
                _ = interrupts.recv() => {}
                _ = terminations.recv() => {}
            }
            server.admission.advance(phase);
        }
    });
    Ok(())
}

/// Writes a line to standard error. Failure is ignored, since whoever started the server may have
/// stopped reading.
fn log(line: &str) {
    _ = io::stderr().write_all((printable(line) + "\n").as_bytes());
}
