//! The two routes.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::admission::Phase;
use super::protocol::{self, Call, Code, Refusal};
use super::worker::WorkOrder;
use super::{Server, supervisor};

const BODY_TIMEOUT: Duration = Duration::from_secs(30);

type Shared = State<Arc<Server>>;

pub fn router(server: Arc<Server>) -> Router {
    let preflight = async || StatusCode::NO_CONTENT;
    let body_limit = server.max_body_bytes.and_then(|limit| limit.try_into().ok());
    Router::new()
        .route("/api", post(api).options(preflight))
        .route("/shutdown", post(shutdown).options(preflight))
        .method_not_allowed_fallback(async || Code::MethodNotAllowed.because("use POST"))
        .fallback(async || Code::NotFound.because("the routes are /api and /shutdown"))
        .layer(DefaultBodyLimit::max(body_limit.unwrap_or(usize::MAX)))
        .layer(middleware::from_fn_with_state(Arc::clone(&server), guarded))
        .with_state(server)
}

async fn guarded(State(server): Shared, request: Request, next: Next) -> Response {
    let mut response = match server.access.check(&request) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    server.access.add_cors_headers(response.headers_mut());
    response
}

async fn api(State(server): Shared, request: Request) -> Result<Response, Refusal> {
    let call = Call::parse(&body(request, server.max_body_bytes).await?)?;
    Ok(protocol::reply(call.id(), run_analysis(&server, &call).await))
}

async fn body(request: Request, limit: Option<u64>) -> Result<Bytes, Refusal> {
    let headers = request.headers();
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    // A browser lets any page post the other media types without a preflight.
    let media_type = header(header::CONTENT_TYPE).and_then(|value| value.split(';').next());
    if !media_type.is_some_and(|it| it.trim().eq_ignore_ascii_case("application/json")) {
        return Err(Code::UnsupportedMediaType.because("Content-Type must be application/json"));
    }
    let limit = limit.unwrap_or(u64::MAX);
    let too_large = Code::PayloadTooLarge
        .because(format!("the body has more than the {limit} bytes of server.max_body_bytes"));
    if header(header::CONTENT_LENGTH).and_then(|length| length.parse().ok()) > Some(limit) {
        return Err(too_large);
    }
    match timeout(BODY_TIMEOUT, Bytes::from_request(request, &())).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(cause)) if cause.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(too_large),
        Ok(Err(cause)) => Err(Code::InvalidRequest.because(cause)),
        Err(_) => Err(Code::RequestTimeout.because(format!("the body took over {BODY_TIMEOUT:?}"))),
    }
}

async fn run_analysis(server: &Server, call: &Call) -> Result<Value, Refusal> {
    let order = WorkOrder { setup: server.setup.clone(), params: call.params()? };
    supervisor::run(order, server.admission.admit()?).await
}

async fn shutdown(State(server): Shared, headers: HeaderMap) -> Result<Response, Refusal> {
    server.access.check_token(&headers)?;
    server.admission.advance(Phase::Draining);
    let accepted = json!({
        "status": "accepted",
        "timeout_ms": server.shutdown_timeout.map_or(0, |timeout| timeout.as_millis()),
        "message": "the server exits once its analyses have ended",
    });
    Ok((StatusCode::ACCEPTED, Json(accepted)).into_response())
}
