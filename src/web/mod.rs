//! The HTTP side: readiness, the advice API and the status page. All read-only.

pub mod backend;
mod gwmsmon;
mod limits;
mod list;
mod problem;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use maud::html;
use serde::Deserialize;

use self::backend::{Backend, FORWARDED};
use self::limits::Limits;
use self::list::{Search, Snapshots};
use self::problem::Problem;
use crate::engine::view::{EngineView, Lookup, TaskCopy};
use crate::model::task::TaskKey;
use crate::policy::Trail;
use crate::report::html;
use crate::report::task::TaskReport;
use crate::runtime::clock;

const REQUEST_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone)]
struct App {
    backend: Arc<dyn Backend>,
    limits: Arc<Limits>,
    snapshots: Arc<Snapshots>,
}

pub fn routes(backend: Arc<dyn Backend>) -> Router {
    let app = App { backend, limits: Arc::default(), snapshots: Arc::default() };
    Router::new()
        .route("/", get(list::page))
        .route("/task", get(task_page))
        .route("/api/tasks", get(list::json))
        .route("/api/advice/{system}/{*task}", get(advice))
        .fallback(get(gwmsmon::percentiles))
        .layer(middleware::from_fn_with_state(app.clone(), within_limits))
        // After the layer, so that no number of readers fails a probe.
        .route("/readyz", get(ready))
        .with_state(app)
}

async fn within_limits(State(app): State<App>, headers: HeaderMap, request: Request, next: Next) -> Response {
    let Some(_admission) = app.limits.admit() else {
        return Problem::unavailable("too many requests at once; try again").into_accepted(&headers);
    };
    let answer = tokio::time::timeout(REQUEST_LIMIT, next.run(request)).await;
    answer.unwrap_or_else(|_| Problem::unavailable("the answer took too long; try again").into_accepted(&headers))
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
    ) -> Result<Response, Problem> {
        let wanted = key.clone();
        match self.ask_engine(move |engine| engine.task(&wanted, Some(clock::now_s()))).await {
            Some(Lookup::Found(task)) => Ok(self.limits.compute(move || answer(&task)).await),
            Some(Lookup::NoSuchTask) => Err(Problem::not_found("no such task")),
            _ if headers.contains_key(FORWARDED) => {
                Err(Problem::unavailable("the task's partition is moving or being replayed; try again"))
            }
            _ => self.forward(key, uri.clone()).await,
        }
    }

    async fn forward(&self, key: TaskKey, uri: Uri) -> Result<Response, Problem> {
        let backend = self.backend.clone();
        let answer = self.limits.call_replicas(move || backend.ask_owner(&key, &uri)).await;
        let (parts, body) = answer.map_err(|error| Problem::unavailable(format!("{error:#}")))?.into_parts();
        let content_type = parts.headers.get(header::CONTENT_TYPE).cloned();
        Ok((parts.status, content_type.map(|value| [(header::CONTENT_TYPE, value)]), body).into_response())
    }
}

async fn advice(
    State(app): State<App>,
    Path((system, task)): Path<(String, String)>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let system = system.parse().map_err(|_| Problem::not_found("no such system"))?;
    let answer = |task: &TaskCopy| Json(task.assess(&mut Trail::default()).update).into_response();
    app.about(TaskKey::new(system, &task), &uri, &headers, answer).await
}

/// The key is in the query, because a browser would rewrite a task such as `a/../b` in a path.
#[derive(Deserialize)]
struct TaskQuery {
    key: TaskKey,
}

/// The query also holds the search that led here, for the way back.
async fn task_page(
    State(app): State<App>,
    task: Result<Query<TaskQuery>, QueryRejection>,
    search: Result<Query<Search>, QueryRejection>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let list_link = search.map(|Query(search)| search).unwrap_or_default().list_link();
    let Ok(Query(TaskQuery { key })) = task else {
        return Problem::bad_request("the link names no task".into()).into_page(&list_link);
    };
    let (back, time) = (html! { nav { a href=(list_link) { "All tasks" } } }, app.backend.time_request());
    let answer = move |task: &TaskCopy| {
        let document = TaskReport::new(task).document(&time);
        Html(html::page(&document.title, html! { (back) (document) })).into_response()
    };
    app.about(key, &uri, &headers, answer).await.unwrap_or_else(|problem| problem.into_page(&list_link))
}
