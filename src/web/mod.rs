//! The HTTP side: readiness, the advice API and the status page. All read-only.

pub mod backend;
mod gwmsmon;
mod limits;
mod list;
mod problem;
mod size;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::rejection::QueryRejection;
use axum::extract::{DefaultBodyLimit, Path, Query, Request, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use maud::html;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use self::backend::{Backend, FORWARDED};
use self::limits::Limits;
use self::list::{Search, Snapshots};
use self::problem::Problem;
use crate::engine::view::{EngineView, Lookup, TaskCopy};
use crate::model::kin::kin_of;
use crate::model::task::TaskKey;
use crate::model::update::Update;
use crate::report::html;
use crate::report::task::TaskReport;
use crate::runtime::clock;
use crate::size::Sizing;

const REQUEST_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone)]
struct App {
    backend: Arc<dyn Backend>,
    sizing: Arc<Sizing>,
    limits: Arc<Limits>,
    snapshots: Arc<Snapshots>,
}

pub fn routes(backend: Arc<dyn Backend>, sizing: Sizing) -> Router {
    let app = App { backend, sizing: sizing.into(), limits: Arc::default(), snapshots: Arc::default() };
    Router::new()
        .route("/", get(list::page))
        .route("/task", get(task_page))
        .route("/api/tasks", get(list::json))
        .route("/api/advice/{system}/{*task}", get(advice))
        .route("/api/size", post(size::jobs).layer(DefaultBodyLimit::max(size::MAX_BODY_BYTES)))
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
        match self.own_task(&key, headers).await? {
            Some(task) => Ok(self.limits.compute(move || answer(&task)).await),
            None => self.forward(key, uri.clone()).await,
        }
    }

    /// `None` if another replica is to be asked.
    async fn own_task(&self, key: &TaskKey, headers: &HeaderMap) -> Result<Option<TaskCopy>, Problem> {
        let wanted = key.clone();
        match self.ask_engine(move |engine| engine.task(&wanted, Some(clock::now_s()))).await {
            Some(Lookup::Found(task)) => Ok(Some(*task)),
            Some(Lookup::NoSuchTask) => Err(Problem::not_found("no such task")),
            _ if headers.contains_key(FORWARDED) => {
                Err(Problem::unavailable("the task's partition is moving or being replayed; try again"))
            }
            _ => Ok(None),
        }
    }

    /// From whichever replica has it. `None` if there is no such task.
    async fn update_of(&self, key: TaskKey) -> Result<Option<Update>, Problem> {
        let unavailable = || Problem::unavailable("the replica that has the task gave no answer; try again");
        let path = format!("/api/advice/{}/{}", key.system(), utf8_percent_encode(key.task(), NON_ALPHANUMERIC));
        let uri = path.parse().map_err(|_| Problem::bad_request("the task's name is too long".into()))?;
        let response = self.about(key, &uri, &HeaderMap::new(), update_as_json).await.into_response();
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let json = axum::body::to_bytes(response.into_body(), usize::MAX).await.map_err(|_| unavailable())?;
        serde_json::from_slice(&json).map_err(|_| unavailable())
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
    let key = TaskKey::new(system, &task);
    let own = app.about(key.clone(), &uri, &headers, update_as_json).await.into_response();
    // Another replica asks only for what the task itself has.
    if own.status() != StatusCode::NOT_FOUND || headers.contains_key(FORWARDED) {
        return Ok(own);
    }
    Ok(Json(size::borrowed_update(&app, key).await?).into_response())
}

fn update_as_json(task: &TaskCopy) -> Response {
    Json(task.update_to_follow()).into_response()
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
    let page = match app.own_task(&key, &headers).await {
        Ok(Some(task)) => Ok(render_task(&app, task, &list_link).await),
        Ok(None) => app.forward(key, uri).await,
        Err(problem) => Err(problem),
    };
    page.unwrap_or_else(|problem| problem.into_page(&list_link))
}

async fn render_task(app: &App, task: TaskCopy, list_link: &str) -> Response {
    let mut of_kin = Vec::new();
    for family in kin_of(&task.key) {
        of_kin.extend(app.update_of(family).await.ok().flatten());
    }
    let (back, time) = (html! { nav { a href=(list_link) { "All tasks" } } }, app.backend.time_request());
    let render = move || {
        let report =
            TaskReport::new(&task, |family| of_kin.iter().find(|update| update.key() == *family).cloned(), &time);
        let document = report.document();
        Html(html::page(&document.title, html! { (back) (document) })).into_response()
    };
    app.limits.compute(render).await
}
