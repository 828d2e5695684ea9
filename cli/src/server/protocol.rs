//! The envelopes of requests and replies.

use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

const PROTOCOL: &str = "coretrace-1.0";
const METHOD: &str = "run_analysis";

#[derive(Debug, Serialize, Deserialize)]
pub struct Refusal {
    code: Code,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Code {
    InvalidRequest,
    UnsupportedProtocol,
    UnknownMethod,
    InvalidParams,
    InvalidInput,
    MissingInput,
    NoAnalysisSelected,
    Unauthorized,
    ForbiddenHost,
    ForbiddenOrigin,
    ForbiddenPath,
    ForbiddenSetting,
    DynamicAnalysisDisabled,
    NotFound,
    MethodNotAllowed,
    RequestTimeout,
    PayloadTooLarge,
    UnsupportedMediaType,
    ServerBusy,
    InternalError,
    ServerShuttingDown,
}

impl Code {
    /// Makes a refusal with this code. If `reason` is an error, the message includes its causes.
    pub fn because(self, reason: impl Display) -> Refusal {
        Refusal { code: self, message: format!("{reason:#}") }
    }

    fn status(self) -> StatusCode {
        use Code::*;
        match self {
            InvalidRequest | UnsupportedProtocol | UnknownMethod | InvalidParams | InvalidInput
            | MissingInput | NoAnalysisSelected => StatusCode::BAD_REQUEST,
            Unauthorized
            | ForbiddenHost
            | ForbiddenOrigin
            | ForbiddenPath
            | ForbiddenSetting
            | DynamicAnalysisDisabled => StatusCode::FORBIDDEN,
            NotFound => StatusCode::NOT_FOUND,
            MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            RequestTimeout => StatusCode::REQUEST_TIMEOUT,
            PayloadTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            UnsupportedMediaType => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            ServerBusy => StatusCode::TOO_MANY_REQUESTS,
            InternalError => StatusCode::INTERNAL_SERVER_ERROR,
            ServerShuttingDown => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

pub struct Call(Map<String, Value>);

impl Call {
    pub fn parse(body: &[u8]) -> Result<Call, Refusal> {
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        serde_json::from_slice(body).map(Call).map_err(|error| {
            Code::InvalidRequest.because(format!("the body is not a JSON object: {error}"))
        })
    }

    pub fn id(&self) -> Option<&Value> {
        self.0.get("id")
    }

    /// Checks the envelope, and returns the params of `run_analysis`, which is the only method.
    pub fn params(&self) -> Result<Value, Refusal> {
        let expected = [
            ("proto", PROTOCOL, Code::UnsupportedProtocol),
            ("type", "request", Code::InvalidRequest),
            ("method", METHOD, Code::UnknownMethod),
        ];
        for (field, wanted, code) in expected {
            match self.0.get(field) {
                Some(given) if given == wanted => {}
                None if field != "method" => {}
                _ => return Err(code.because(format!("{field} must be \"{wanted}\""))),
            }
        }
        Ok(self.0.get("params").cloned().unwrap_or_default())
    }
}

pub fn reply(id: Option<&Value>, outcome: Result<Value, Refusal>) -> Response {
    let code = outcome.as_ref().err().map(|refusal| refusal.code);
    let mut body = json!({"proto": PROTOCOL, "type": "response"});
    let (status, field, value) = match outcome {
        Ok(result) => ("ok", "result", result),
        Err(refusal) => ("error", "error", json!(refusal)),
    };
    (body["status"], body[field]) = (status.into(), value);
    if let Some(id) = id {
        body["id"] = id.clone();
    }
    let mut response = (code.map_or(StatusCode::OK, Code::status), Json(body)).into_response();
    if code == Some(Code::ServerBusy) {
        response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(1));
    }
    response
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        reply(None, Err(self))
    }
}
