//! Why a request has no answer: as JSON for a program, and as a page that leads back for a person.

use axum::Json;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use maud::html;

use crate::report::html;
use crate::report::wording::capitalised;

pub struct Problem {
    status: StatusCode,
    message: String,
}

impl Problem {
    pub fn not_found(message: &str) -> Self {
        Self { status: StatusCode::NOT_FOUND, message: message.into() }
    }

    pub fn bad_request(message: String) -> Self {
        Self { status: StatusCode::BAD_REQUEST, message }
    }

    pub fn too_large(message: String) -> Self {
        Self { status: StatusCode::PAYLOAD_TOO_LARGE, message }
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self { status: StatusCode::SERVICE_UNAVAILABLE, message: message.into() }
    }

    pub fn into_page(self, list_link: &str) -> Response {
        let (title, hint) = (
            capitalised(&self.message),
            match self.status {
                StatusCode::SERVICE_UNAVAILABLE => "This passes by itself. Reload the page in a few seconds.",
                _ => "The link may be old or cut short. A task is forgotten some time after its last job.",
            },
        );
        let body = html! { nav { a href=(list_link) { "All tasks" } } h1 { (title) } p { (hint) } };
        self.respond(Html(html::page(&title, body)))
    }

    /// For a path that both browsers and programs reach.
    pub fn into_accepted(self, headers: &HeaderMap) -> Response {
        let accepted = headers.get(header::ACCEPT).and_then(|value| value.to_str().ok());
        if accepted.is_some_and(|types| types.contains("text/html")) {
            self.into_page("/")
        } else {
            self.into_response()
        }
    }

    fn respond(&self, body: impl IntoResponse) -> Response {
        let retry = (self.status == StatusCode::SERVICE_UNAVAILABLE).then_some([(header::RETRY_AFTER, "1")]);
        (self.status, retry, body).into_response()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        self.respond(Json(serde_json::json!({ "error": self.message })))
    }
}
