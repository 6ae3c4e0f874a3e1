//! The service's HTTP side: readiness, the advice API and the status page. All read-only.

mod gwmsmon;
mod list;
mod peers;

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use maud::html;
use serde::Deserialize;

use self::peers::{FORWARDED, Peers};
use crate::policy::Trail;
use crate::records::task::TaskKey;
use crate::report::html;
use crate::report::task::TaskReport;
use crate::service::Shared;
use crate::service::shard::Entry;
use crate::service::tasks::Tasks;

#[derive(Clone)]
struct App {
    shared: Arc<Shared>,
    peers: Arc<Peers>,
}

pub fn routes(shared: Arc<Shared>) -> Router {
    let app = App { peers: Arc::new(Peers::new(shared.clone())), shared };
    Router::new()
        .route("/readyz", get(ready))
        .route("/", get(list::page))
        .route("/task", get(task_page))
        .route("/api/tasks", get(list::json))
        .route("/api/advice/{system}/{*task}", get(advice))
        .fallback(get(gwmsmon::percentiles))
        .with_state(app)
}

fn problem(status: StatusCode, message: &str) -> Response {
    (status, Json(serde_json::json!({ "error": message }))).into_response()
}

async fn ready(State(app): State<App>) -> (StatusCode, &'static str) {
    match (app.shared.metrics.ready.get(), app.shared.layout.get()) {
        (1, _) => (StatusCode::OK, "ready\n"),
        (_, None) => (StatusCode::SERVICE_UNAVAILABLE, "waiting for Kafka\n"),
        (_, Some(_)) => (StatusCode::SERVICE_UNAVAILABLE, "replaying\n"),
    }
}

impl App {
    /// Answers from the task's entry, or else has the replica that owns it answer `uri`.
    async fn about(
        &self,
        key: TaskKey,
        uri: &Uri,
        headers: &HeaderMap,
        answer: impl FnOnce(&Tasks, &Entry) -> Response + Send + 'static,
    ) -> Response {
        let wanted = key.clone();
        let here =
            self.shared.ask(move |tasks| tasks.owned(&wanted).map(|entry| entry.map(|entry| answer(tasks, entry))));
        let unavailable = |why: &str| problem(StatusCode::SERVICE_UNAVAILABLE, why);
        match here.await {
            Ok(Some(Some(response))) => response,
            Ok(Some(None)) => problem(StatusCode::NOT_FOUND, "no such task"),
            _ if headers.contains_key(FORWARDED) => {
                unavailable("the task's partition is moving or being replayed; try again")
            }
            _ => self
                .peers
                .clone()
                .ask_owner(key, uri.clone())
                .await
                .unwrap_or_else(|error| unavailable(&format!("{error:#}"))),
        }
    }
}

async fn advice(
    State(app): State<App>,
    Path((system, task)): Path<(String, String)>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let Ok(system) = system.parse() else {
        return problem(StatusCode::NOT_FOUND, "no such system");
    };
    let answer = |tasks: &Tasks, entry: &Entry| Json(tasks.assess(entry, &mut Trail::default()).update).into_response();
    app.about(TaskKey::new(system, &task), &uri, &headers, answer).await
}

/// The key is in the query, because a browser would rewrite a task such as `a/../b` in a path.
#[derive(Deserialize)]
struct TaskQuery {
    key: TaskKey,
}

async fn task_page(
    State(app): State<App>,
    Query(TaskQuery { key }): Query<TaskQuery>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let answer = |tasks: &Tasks, entry: &Entry| {
        let report = TaskReport::new(|trail| tasks.assess(entry, trail));
        let body = html! {
            p { a href="./" { "All tasks" } }
            h1 { (entry.key) }
            (html::task(&report))
        };
        Html(html::page(entry.key.as_str(), body).into_string()).into_response()
    };
    app.about(key, &uri, &headers, answer).await
}
