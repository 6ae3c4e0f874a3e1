//! The HTTP side: readiness, the advice API and the status page. All read-only.

pub mod backend;
mod gwmsmon;
mod list;

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use maud::html;
use serde::Deserialize;

use self::backend::{Backend, FORWARDED};
use crate::engine::view::{EngineView, Lookup, TaskCopy};
use crate::model::task::TaskKey;
use crate::policy::Trail;
use crate::report::html;
use crate::report::task::TaskReport;
use crate::runtime::clock;

#[derive(Clone)]
struct App {
    backend: Arc<dyn Backend>,
}

pub fn routes(backend: Arc<dyn Backend>) -> Router {
    Router::new()
        .route("/readyz", get(ready))
        .route("/", get(list::page))
        .route("/task", get(task_page))
        .route("/api/tasks", get(list::json))
        .route("/api/advice/{system}/{*task}", get(advice))
        .fallback(get(gwmsmon::percentiles))
        .with_state(App { backend })
}

fn problem(status: StatusCode, message: &str) -> Response {
    (status, Json(serde_json::json!({ "error": message }))).into_response()
}

/// Keeps work that computes or waits off the thread that serves the probes.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.expect("the work does not panic")
}

async fn ready(State(app): State<App>) -> (StatusCode, String) {
    match app.backend.readiness() {
        Ok(()) => (StatusCode::OK, "ready\n".into()),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
    }
}

impl App {
    /// `None` if this process runs no engine, or none yet.
    async fn ask_engine<T: Send + 'static>(
        &self,
        question: impl FnOnce(EngineView) -> T + Send + 'static,
    ) -> Option<T> {
        self.backend.num_shards()?;
        self.backend.questions().ask(question).await.ok()
    }

    /// Answers from a copy of the task, or else has the replica that owns it answer `uri`.
    async fn about(
        &self,
        key: TaskKey,
        uri: &Uri,
        headers: &HeaderMap,
        answer: impl FnOnce(&TaskCopy) -> Response + Send + 'static,
    ) -> Response {
        let wanted = key.clone();
        match self.ask_engine(move |engine| engine.task(&wanted, Some(clock::now_s()))).await {
            Some(Lookup::Found(task)) => off_thread(move || answer(&task)).await,
            Some(Lookup::NoSuchTask) => problem(StatusCode::NOT_FOUND, "no such task"),
            _ if headers.contains_key(FORWARDED) => {
                problem(StatusCode::SERVICE_UNAVAILABLE, "the task's partition is moving or being replayed; try again")
            }
            _ => self.forward(key, uri.clone()).await,
        }
    }

    async fn forward(&self, key: TaskKey, uri: Uri) -> Response {
        let backend = self.backend.clone();
        match off_thread(move || backend.ask_owner(&key, &uri)).await {
            Ok(answer) => {
                let (parts, body) = answer.into_parts();
                let content_type = parts.headers.get(header::CONTENT_TYPE).cloned();
                (parts.status, content_type.map(|value| [(header::CONTENT_TYPE, value)]), body).into_response()
            }
            Err(error) => problem(StatusCode::SERVICE_UNAVAILABLE, &format!("{error:#}")),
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
    let answer = |task: &TaskCopy| Json(task.assess(&mut Trail::default()).update).into_response();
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
    let answer = |task: &TaskCopy| {
        let body = html! {
            p { a href="./" { "All tasks" } }
            h1 { (task.key) }
            (html::task(&TaskReport::new(task)))
        };
        Html(html::page(task.key.as_str(), body).into_string()).into_response()
    };
    app.about(key, &uri, &headers, answer).await
}
