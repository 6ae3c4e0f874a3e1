//! The list of tasks, across all replicas.

mod page;
mod row;
mod search;
mod snapshot;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::{Html, IntoResponse, Response};
use serde::Deserialize;

use self::row::Listing;
use self::search::ROWS_A_PAGE;
pub use self::search::Search;
pub use self::snapshot::Snapshots;
use super::App;
use super::backend::FORWARDED;
use super::problem::Problem;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Detail {
    /// Leaves out each task's update, which has to be computed. Only such a list has pages.
    brief: bool,
}

/// This replica's tasks up to the end of the wanted page.
async fn own_part(app: &App, search: &Search, detail: Detail) -> Listing {
    let snapshot = app.snapshots.current(app).await;
    let (shared, wanted) = (snapshot.clone(), search.clone());
    let mut listing = app.limits.compute(move || shared.select(&wanted, wanted.page() * ROWS_A_PAGE)).await;
    if !detail.brief {
        snapshot.add_updates(app, &mut listing.tasks).await;
    }
    listing
}

fn is_complete(app: &App, listing: &Listing) -> bool {
    app.backend.num_shards().is_some_and(|all| listing.partitions.len() >= all)
}

/// Every replica's tasks, on the wanted page.
async fn gather(app: &App, search: &Search, detail: Detail) -> Listing {
    let own = own_part(app, search, detail).await;
    let mut answers = Vec::new();
    if !is_complete(app, &own) {
        let uri = format!("/api/tasks?{}&brief={}", search.query(), detail.brief).parse().unwrap_or_default();
        let (backend, own_shards) = (app.backend.clone(), own.partitions.clone());
        answers = app.limits.call_replicas(move || backend.ask_others(&own_shards, &uri)).await;
    }
    let search = search.clone();
    let mut listing = app.limits.compute(move || merge(own, &answers, &search)).await;
    listing.complete = is_complete(app, &listing);
    listing
}

fn merge(mut listing: Listing, answers: &[Vec<u8>], search: &Search) -> Listing {
    for other in answers.iter().filter_map(|body| serde_json::from_slice::<Listing>(body).ok()) {
        // While a partition moves, two replicas' copies may both hold it. Its tasks must not count twice.
        if other.partitions.iter().any(|partition| listing.partitions.contains(partition)) {
            continue;
        }
        listing.matched += other.matched;
        listing.totals.merge(&other.totals);
        listing.partitions.extend(other.partitions);
        listing.tasks.extend(other.tasks);
    }
    listing.partitions.sort_unstable();
    listing.tasks.sort_by(|a, b| search.sort.order(a.rank(), b.rank()));
    listing.tasks = listing.tasks.into_iter().skip((search.page() - 1) * ROWS_A_PAGE).take(ROWS_A_PAGE).collect();
    listing
}

pub async fn json(
    State(app): State<App>,
    Query(search): Query<Search>,
    Query(detail): Query<Detail>,
    headers: HeaderMap,
) -> Result<Json<Listing>, Problem> {
    if search.page() > 1 && !detail.brief {
        return Err(Problem::bad_request("later pages need brief=true".into()));
    }
    match headers.contains_key(FORWARDED) {
        true => Ok(Json(own_part(&app, &search, detail).await)),
        false => Ok(Json(gather(&app, &search, detail).await)),
    }
}

pub async fn page(State(app): State<App>, search: Result<Query<Search>, QueryRejection>) -> Response {
    let Ok(Query(search)) = search else {
        return Problem::bad_request("no such order or page".into()).into_page("./");
    };
    let listing = gather(&app, &search, Detail { brief: true }).await;
    Html(app.limits.compute(move || page::render(&listing, &search)).await).into_response()
}
