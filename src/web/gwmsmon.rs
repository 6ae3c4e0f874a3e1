//! The percentile route that clients of CMS's gwmsmon read.

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Deserialize;
use serde_json::json;

use super::App;
use super::problem::Problem;
use crate::engine::view::TaskCopy;
use crate::model::task::{System, TaskKey};
use crate::runtime::clock;
use crate::window::histogram;

const ROUTE: &str = "/json/historynew/percentileruntime";
const PERCENTS: [u32; 7] = [1, 5, 25, 50, 75, 95, 99];

/// Which of the tasks that a path may mean is being asked about. Replicas set it for each other.
#[derive(Deserialize)]
pub struct Choice {
    key: Option<TaskKey>,
}

pub async fn percentiles(
    State(app): State<App>,
    choice: axum::extract::Query<Choice>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let path = percent_decode_str(uri.path()).decode_utf8_lossy();
    let Some((view, hours, user, task)) = parse(&path) else {
        return Problem::not_found("no such page").into_accepted(&headers);
    };
    // Unified reads core-hours from the production view; the time tuner reads hours of wall time.
    let is_core_hours = view.ends_with("prodview");
    let candidates = [
        (System::Crab, task.to_owned()),
        (System::Wmagent, format!("/{user}/{task}")),
        (System::Wmagent, task.to_owned()),
        (System::Htcondor, format!("{user}/{task}")),
        (System::Htcondor, task.to_owned()),
        (System::Dirac, task.to_owned()),
        (System::Generic, task.to_owned()),
    ];
    let keys = choice
        .0
        .key
        .map_or_else(|| candidates.map(|(system, name)| TaskKey::new(system, &name)).to_vec(), |key| vec![key]);
    let mut failure = None;
    for key in keys {
        let chosen = format!("{}?key={}", uri.path(), utf8_percent_encode(key.as_str(), NON_ALPHANUMERIC))
            .parse()
            .unwrap_or_default();
        let response = app
            .about(key, &chosen, &headers, move |task| answer(&seconds_of_jobs(task, hours, is_core_hours)))
            .await
            .into_response();
        match response.status() {
            StatusCode::OK => return response,
            StatusCode::NOT_FOUND if !headers.contains_key(super::FORWARDED) => {}
            _ => failure = Some(response),
        }
    }
    // As in gwmsmon, a task that nobody knows has no hits.
    failure.unwrap_or_else(|| answer(&[]))
}

fn parse(path: &str) -> Option<(&str, u32, &str, &str)> {
    let (view, rest) = path.split_once(ROUTE)?;
    let (hours, rest) = rest.split_once('/')?;
    let (user, task) = rest.split_once('/')?;
    Some((view, hours.parse().ok()?, user, task))
}

/// Of the successes that ended in the last `hours`.
fn seconds_of_jobs(task: &TaskCopy, hours: u32, is_core_hours: bool) -> Vec<f64> {
    let since_s = clock::now_s() - i64::from(hours) * 3600;
    let jobs = task.jobs();
    let recent = jobs.successes().filter(|job| i64::from(job.end_s) >= since_s);
    recent
        .filter_map(|job| Some(job.wall_s()? * if is_core_hours { job.cores().unwrap_or(1).into() } else { 1.0 }))
        .collect()
}

fn answer(seconds: &[f64]) -> Response {
    let found = histogram::percentiles(seconds, PERCENTS);
    let values = PERCENTS
        .iter()
        .enumerate()
        .map(|(index, percent)| (format!("{percent}.0"), json!(found.map(|found| found[index] / 3600.0))));
    Json(json!({ "hits": { "total": seconds.len() }, "aggregations": { "2": { "values": values.collect::<serde_json::Map<_, _>>() } } })).into_response()
}
