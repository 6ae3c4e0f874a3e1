//! The list of tasks, across all replicas, by what they waste.

use axum::Json;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::Html;
use maud::html;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::backend::FORWARDED;
use super::{App, off_thread};
use crate::engine::ShardId;
use crate::engine::view::{EngineView, TaskCopy};
use crate::engine::waste::Waste;
use crate::model::update::Update;
use crate::policy::Trail;
use crate::report::html;
use crate::report::table::{ADVICE_HEADER, advice_row};
use crate::runtime::clock;

const MAX_ROWS: usize = 100;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Search {
    q: String,
    sort: Sort,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Sort {
    #[default]
    Memory,
    Time,
}

impl Search {
    fn worse_first(&self, a: Waste, b: Waste) -> std::cmp::Ordering {
        let (by_memory, by_time) =
            (b.memory_gb_hours.total_cmp(&a.memory_gb_hours), b.wall_hours.total_cmp(&a.wall_hours));
        if self.sort == Sort::Memory { by_memory.then(by_time) } else { by_time.then(by_memory) }
    }

    fn query(&self, sort: Sort) -> String {
        format!("?q={}&sort={sort}", utf8_percent_encode(&self.q, NON_ALPHANUMERIC))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    matched: usize,
    /// Whether every partition's owner answered.
    complete: bool,
    partitions: Vec<i32>,
    tasks: Vec<Listed>,
}

#[derive(Serialize, Deserialize)]
struct Listed {
    waste: Waste,
    update: Update,
}

/// This process's part of a listing, before its tasks are sized.
#[derive(Default)]
struct Selection {
    num_matched: usize,
    shards: Vec<ShardId>,
    worst: Vec<(Waste, TaskCopy)>,
}

fn select(engine: EngineView, search: &Search) -> Selection {
    let wanted = search.q.trim().to_lowercase();
    let mut tasks: Vec<_> =
        engine.tasks().filter(|task| wanted.is_empty() || task.key.as_str().to_lowercase().contains(&wanted)).collect();
    let num_matched = tasks.len();
    if num_matched > MAX_ROWS {
        tasks.select_nth_unstable_by(MAX_ROWS, |a, b| {
            search.worse_first(a.waste, b.waste).then_with(|| a.key.cmp(b.key))
        });
        tasks.truncate(MAX_ROWS);
    }
    let now_s = Some(clock::now_s());
    let worst = tasks.iter().filter_map(|task| Some((task.waste, engine.task(task.key, now_s).found()?))).collect();
    Selection { num_matched, shards: engine.replayed_shards().collect(), worst }
}

fn size(selection: Selection) -> Listing {
    let listed = |(waste, task): (Waste, TaskCopy)| Listed { waste, update: task.assess(&mut Trail::default()).update };
    let tasks = selection.worst.into_iter().map(listed).collect();
    Listing { matched: selection.num_matched, complete: false, partitions: selection.shards, tasks }
}

async fn gather(app: &App, search: &Search, is_forwarded: bool) -> Listing {
    let wanted = search.clone();
    let selection = app.ask_engine(move |engine| select(engine, &wanted)).await.unwrap_or_default();
    let mut listing = off_thread(move || size(selection)).await;
    let has_all = |listing: &Listing| app.backend.num_shards().is_some_and(|all| listing.partitions.len() >= all);
    if !is_forwarded && !has_all(&listing) {
        let uri = format!("/api/tasks{}", search.query(search.sort)).parse().unwrap_or_default();
        let (backend, own_shards) = (app.backend.clone(), listing.partitions.clone());
        let answers = off_thread(move || backend.ask_others(&own_shards, &uri)).await;
        for other in answers.iter().filter_map(|body| serde_json::from_slice::<Listing>(body).ok()) {
            listing.matched += other.matched;
            listing.partitions.extend(other.partitions);
            listing.tasks.extend(other.tasks);
        }
    }
    listing.partitions.sort_unstable();
    listing.partitions.dedup();
    listing.complete = has_all(&listing);
    listing.tasks.sort_by(|a, b| search.worse_first(a.waste, b.waste).then_with(|| a.update.task.cmp(&b.update.task)));
    listing.tasks.truncate(MAX_ROWS);
    listing
}

pub async fn json(State(app): State<App>, Query(search): Query<Search>, headers: HeaderMap) -> Json<Listing> {
    Json(gather(&app, &search, headers.contains_key(FORWARDED)).await)
}

pub async fn page(State(app): State<App>, Query(search): Query<Search>) -> Html<String> {
    let listing = gather(&app, &search, false).await;
    let sorter = |sort: Sort, title: &str| html! { th { @if sort == search.sort { (title) " ▾" } @else { a href=(search.query(sort)) { (title) } } } };
    let body = html! {
        h1 { "jobsizer" }
        form {
            input type="search" name="q" value=(search.q) placeholder="Part of a task's name" aria-label="Search tasks";
            input type="hidden" name="sort" value=(search.sort);
            button { "Search" }
        }
        @if !listing.complete { p.warning { "Some tasks are missing: a replica is replaying, or did not answer." } }
        p.quiet { (listing.tasks.len()) " of " (listing.matched) " tasks. Columns show requested -> advised." }
        table {
            tr {
                @for title in ADVICE_HEADER { th { (title) } }
                (sorter(Sort::Memory, "unused GB-hours"))
                (sorter(Sort::Time, "unused hours"))
            }
            @for Listed { waste, update } in &listing.tasks {
                @let cells = advice_row(update);
                tr {
                    td { a href={ "task?key=" (utf8_percent_encode(&cells[0], NON_ALPHANUMERIC)) } { (cells[0]) } }
                    @for cell in &cells[1..] { td { (cell) } }
                    td { (format!("{:.1}", waste.memory_gb_hours)) }
                    td { (format!("{:.1}", waste.wall_hours)) }
                }
            }
        }
    };
    Html(html::page("jobsizer", body).into_string())
}
