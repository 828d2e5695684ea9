//! The settings of the HTTP server.

use std::path::PathBuf;
use std::time::Duration;

use super::keys;
use super::settings::Settings;

/// A limit of `None` is no limit.
pub struct ServerConfig {
    pub host: String,
    /// 0 for any.
    pub port: u16,
    pub token: Option<String>,
    pub shutdown_timeout: Option<Duration>,
    pub allows_dynamic: bool,
    /// `None` unless one was given.
    pub root: Option<PathBuf>,
    pub max_body_bytes: Option<u64>,
    pub max_analyses: Option<u64>,
    pub cors_origin: Option<String>,
}

impl ServerConfig {
    pub(super) fn new(settings: &Settings) -> ServerConfig {
        ServerConfig {
            host: settings.text(keys::HOST).unwrap_or_else(|| "127.0.0.1".into()),
            port: settings.get(keys::PORT),
            token: settings.text(keys::TOKEN),
            shutdown_timeout: settings.limit(keys::SHUTDOWN_TIMEOUT).map(Duration::from_millis),
            allows_dynamic: settings.get(keys::ALLOW_DYNAMIC),
            root: settings.path(keys::ROOT),
            max_body_bytes: settings.limit(keys::MAX_BODY),
            max_analyses: settings.limit(keys::MAX_ANALYSES),
            cors_origin: settings.text(keys::CORS_ORIGIN),
        }
    }
}
