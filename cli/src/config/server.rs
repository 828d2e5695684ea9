//! The settings of the HTTP server.

use std::path::PathBuf;
use std::time::Duration;

use super::keys::Settings;

/// A limit of `None` is no limit.
pub struct ServerConfig {
    pub host: String,
    /// Port 0 lets the system choose.
    pub port: u16,
    pub token: Option<String>,
    pub shutdown_timeout: Option<Duration>,
    pub allows_dynamic: bool,
    pub root: Option<PathBuf>,
    pub max_body_bytes: Option<u64>,
    pub max_analyses: Option<u64>,
    pub cors_origin: Option<String>,
}

impl ServerConfig {
    pub(super) fn new(settings: &Settings) -> ServerConfig {
        ServerConfig {
            host: settings.host.value.clone().unwrap_or_else(|| "127.0.0.1".into()),
            port: settings.port.value,
            token: settings.token.value.clone(),
            shutdown_timeout: settings.shutdown_timeout.limit().map(Duration::from_millis),
            allows_dynamic: settings.allow_dynamic.value,
            root: settings.root.path(),
            max_body_bytes: settings.max_body.limit(),
            max_analyses: settings.max_analyses.limit(),
            cors_origin: settings.cors_origin.value.clone(),
        }
    }
}
