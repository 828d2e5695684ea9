//! Who may call. On loopback that is any local program, but no page in the user's browser.

use std::net::IpAddr;

use anyhow::{Result, ensure};
use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, header};
use subtle::ConstantTimeEq;

use super::protocol::{Code, Refusal};
use crate::config::ServerConfig;

const TOKEN_HEADER: &str = "x-admin-token";

pub struct AccessControl {
    token: Option<String>,
    is_loopback: bool,
    cors_origin: Option<HeaderValue>,
}

impl AccessControl {
    pub fn new(settings: &ServerConfig, address: IpAddr) -> Result<AccessControl> {
        let is_loopback = address.to_canonical().is_loopback();
        ensure!(
            is_loopback || settings.token.is_some(),
            "other machines could reach {address}, so the server needs a token; set \
             server.shutdown_token, or listen on 127.0.0.1"
        );
        let cors_origin = settings.cors_origin.as_deref().map(origin).transpose()?;
        Ok(AccessControl { token: settings.token.clone(), is_loopback, cors_origin })
    }

    pub fn check(&self, request: &Request) -> Result<(), Refusal> {
        let headers = request.headers();
        // A site can point its own name at 127.0.0.1, and a browser then sees no other origin.
        if self.is_loopback && !headers.get(header::HOST).is_some_and(names_loopback) {
            return Err(Code::ForbiddenHost.because("Host must be localhost or a loopback address"));
        }
        let origin = headers.get(header::ORIGIN);
        if origin.is_some() && origin != self.cors_origin.as_ref() {
            return Err(Code::ForbiddenOrigin.because("that Origin is not server.cors_origin"));
        }
        // A browser cannot add a token to its preflight, which is told only of the CORS headers.
        let is_preflight = request.method() == Method::OPTIONS && origin.is_some();
        if self.is_loopback || is_preflight { Ok(()) } else { self.check_token(headers) }
    }

    pub fn check_token(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let Some(token) = &self.token else {
            return Err(
                Code::Unauthorized.because("the server has no token; stop it with a signal")
            );
        };
        let matches = |given: &HeaderValue| {
            let bare = match given.as_bytes().split_at_checked("bearer ".len()) {
                Some((scheme, rest)) if scheme.eq_ignore_ascii_case(b"bearer ") => rest,
                _ => given.as_bytes(),
            };
            bare.ct_eq(token.as_bytes()).into()
        };
        let given = [header::AUTHORIZATION.as_str(), TOKEN_HEADER].map(|name| headers.get(name));
        given.into_iter().flatten().any(matches).then_some(()).ok_or_else(|| {
            Code::Unauthorized.because("send the server's token as 'Authorization: Bearer TOKEN'")
        })
    }

    pub fn add_cors_headers(&self, headers: &mut HeaderMap) {
        let Some(origin) = &self.cors_origin else { return };
        let allowed = if self.is_loopback { "Content-Type" } else { "Content-Type, Authorization" };
        headers.extend([
            (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone()),
            (header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("POST, OPTIONS")),
            (header::ACCESS_CONTROL_ALLOW_HEADERS, HeaderValue::from_static(allowed)),
        ]);
    }
}

/// Parses one web origin. It refuses `*` and `null`, either of which would let in every site.
fn origin(given: &str) -> Result<HeaderValue> {
    let is_site = |(_, site): (_, &str)| !site.contains('*') && site.parse::<Authority>().is_ok();
    ensure!(
        given.split_once("://").is_some_and(is_site),
        "server.cors_origin is '{given}'; give one origin with no path, such as http://localhost:3000"
    );
    Ok(given.try_into()?)
}

/// Whether a `Host` header names this machine. Any port is allowed, since a tunnel changes it.
fn names_loopback(host: &HeaderValue) -> bool {
    Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        let is_address = name.parse().is_ok_and(|it: IpAddr| it.to_canonical().is_loopback());
        is_address || name.eq_ignore_ascii_case("localhost")
    })
}

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use serde_json::{Value, json};

    use super::*;
    use crate::config::{Config, Document, Policy};

    /// Builds the access rules of a server at `address`, without opening a socket.
    fn access(address: &str, server: Value) -> Result<AccessControl> {
        let json = json!({"server": server});
        let root = "/".as_ref();
        let config = Config::new(&[Document::new(json, root)], root, &[], Policy::User)?;
        AccessControl::new(&config.server, address.parse()?)
    }

    #[test]
    fn off_loopback_there_must_be_a_token() {
        for (address, is_allowed) in
            [("127.0.0.2", true), ("::1", true), ("0.0.0.0", false), ("::", false)]
        {
            assert_eq!(
                access(address, json!({"shutdown_token": ""})).is_ok(),
                is_allowed,
                "{address}"
            );
        }
    }

    #[test]
    fn off_loopback_all_but_the_chosen_origins_preflight_needs_the_token() {
        let settings = json!({"shutdown_token": "right", "cors_origin": "http://ui.test"});
        let access = access("0.0.0.0", settings).unwrap();
        for (method, header, is_allowed) in [
            ("POST", ("host", "localhost"), false),
            ("POST", ("authorization", "Bearer righ"), false),
            ("POST", ("origin", "http://ui.test"), false),
            ("POST", ("authorization", "Bearer right"), true),
            ("POST", ("x-admin-token", "right"), true),
            ("OPTIONS", ("host", "localhost"), false),
            ("OPTIONS", ("origin", "http://other.test"), false),
            ("OPTIONS", ("origin", "http://ui.test"), true),
        ] {
            let request = Request::builder().method(method).header(header.0, header.1);
            let outcome = access.check(&request.body(Body::empty()).unwrap());
            assert_eq!(outcome.is_ok(), is_allowed, "{method} {header:?}");
        }
    }

    #[test]
    fn no_origin_stands_for_every_site() {
        for origin in ["*", "null", "https://*.test", "http://ui.test/", "ui.test"] {
            assert!(access("127.0.0.1", json!({"cors_origin": origin})).is_err(), "{origin}");
        }
    }
}
