//! A job of `sacct --json`, in the shapes before and since 23.02, or of the completion plugins for Kafka and Elasticsearch.

use serde_json::Value;

use super::{Gpus, Job, Resources, Step, positive};
use crate::records::sources::ending::Ending;
use crate::records::syntax::dates::{self, DateOrder};

/// Where a number is not wrapped, this and anything larger stands for "unlimited" or "not set".
const NO_VALUE: f64 = 4_294_967_294.0;

/// `None` if it is neither.
pub fn job(json: &str) -> Option<Job> {
    let whole: Value = serde_json::from_str(json).ok()?;
    let record = ["_source", "data"]
        .iter()
        .find_map(|envelope| whole.get(envelope).filter(|inner| inner.is_object()))
        .unwrap_or(&whole);
    if record.pointer("/state/current").is_some() && record.get("time").is_some() {
        Some(accounted_job(record))
    } else {
        ["@submit", "@start", "@end"].iter().any(|name| record.get(name).is_some()).then(|| completed_job(record))
    }
}

fn accounted_job(job: &Value) -> Job {
    let steps = job["steps"].as_array().map_or(&[][..], Vec::as_slice);
    let allocated = resources(&job["tres"]["allocated"]);
    Job {
        id: id(&job["job_id"], &job["array"]["job_id"], &job["array"]["task_id"]),
        name: text(&job["name"]),
        comment: text(&job["comment"]["job"]),
        user: text(&job["user"]).or(text(&job["association"]["user"])),
        account: text(&job["account"]),
        cluster: text(&job["cluster"]),
        state: state(&job["state"]["current"]),
        submit_s: small_positive(&job["time"]["submission"]),
        start_s: small_positive(&job["time"]["start"]),
        end_s: small_positive(&job["time"]["end"]),
        elapsed_s: number(&job["time"]["elapsed"]),
        cpu_s: cpu_s(job),
        limit_min: small_positive(&job["time"]["limit"]),
        // `required.memory` does not say whether it is for each core or each node.
        requested: resources(&job["tres"]["requested"]),
        allocated: Resources { nodes: allocated.nodes.or(number(&job["allocation_nodes"])), ..allocated },
        steps: steps.iter().map(step).collect(),
    }
}

fn step(step: &Value) -> Step {
    // What a step used is filed under "requested", in bytes.
    let used_mb =
        |figure: &str| resources(&step["tres"]["requested"][figure]).memory_mb.map(|bytes| bytes / 1_048_576.0);
    Step {
        is_launched: !matches!(step["step"]["name"].as_str(), Some("batch" | "extern" | "interactive")),
        is_out_of_memory: Ending::of_word(&state(&step["state"])) == Some(Ending::MemoryKilled),
        is_cancelled: state(&step["state"]) == "CANCELLED",
        start_s: small_positive(&step["time"]["start"]),
        end_s: small_positive(&step["time"]["end"]),
        cpu_s: cpu_s(step),
        cores: resources(&step["tres"]["allocated"]).cores,
        nodes: number(&step["nodes"]["count"]),
        tasks: number(&step["tasks"]["count"]),
        max_rss_mb: used_mb("max"),
        total_rss_mb: used_mb("total"),
        gpus: gpus(&step["tres"]["requested"]["total"]),
    }
}

/// It has nothing that the job used but time: `cpu_hours` is the cores times the elapsed time.
fn completed_job(job: &Value) -> Job {
    let time_s = |name: &str| dates::to_epoch_s(job[name].as_str()?, DateOrder::Auto).ok();
    let resources = |name: &str| job[name].as_str().map(Resources::parse).unwrap_or_default();
    Job {
        id: id(&job["jobid"], &job["array_job_id"], &job["array_task_id"]),
        name: text(&job["job_name"]),
        comment: text(&job["comment"]),
        user: text(&job["username"]),
        account: text(&job["account"]),
        cluster: text(&job["cluster"]),
        state: state(&job["state"]),
        submit_s: time_s("@submit"),
        start_s: time_s("@start"),
        end_s: time_s("@end"),
        elapsed_s: number(&job["elapsed"]),
        limit_min: small_positive(&job["time_limit"]).map(|limit_s| limit_s / 60.0),
        requested: resources("tres_req"),
        allocated: Resources {
            cores: number(&job["total_cpus"]),
            nodes: number(&job["total_nodes"]),
            ..resources("tres_alloc")
        },
        ..Job::default()
    }
}

/// As sacct's table has it.
fn id(own: &Value, array: &Value, task: &Value) -> String {
    match (small_positive(array), number(task).filter(|task| *task < NO_VALUE)) {
        (Some(array), Some(task)) => format!("{array}_{task}"),
        _ => number(own).map(|id| id.to_string()).unwrap_or_default(),
    }
}

/// A word or, since 23.11, a list of the state and its flags.
fn state(value: &Value) -> String {
    let words: Vec<&str> = value
        .as_array()
        .map_or(vec![value], |list| list.iter().collect())
        .into_iter()
        .filter_map(Value::as_str)
        .collect();
    words.iter().find(|word| **word == "REQUEUED").or(words.first()).copied().unwrap_or_default().to_owned()
}

fn resources(list: &Value) -> Resources {
    let count = |kind: &str| {
        number(&list.as_array()?.iter().find(|entry| entry["type"] == kind)?["count"]).filter(|count| *count >= 0.0)
    };
    Resources { cores: count("cpu"), nodes: count("node"), memory_mb: count("mem"), gpus: gpus(list) }
}

fn gpus(list: &Value) -> Gpus {
    let entries = || list.as_array().into_iter().flatten().filter(|entry| entry["type"] == "gres");
    let count = |name: &str| number(&entries().find(|entry| entry["name"] == name)?["count"]);
    let by_type = entries().filter(|entry| entry["name"].as_str().is_some_and(|name| name.starts_with("gpu:")));
    let num_by_type = by_type.filter_map(|entry| number(&entry["count"])).sum();
    Gpus {
        count: positive(count("gpu")).or(positive(Some(num_by_type))),
        busy_percent: count("gpuutil"),
        memory_mb: count("gpumem").map(|bytes| bytes / 1_048_576.0),
    }
}

fn cpu_s(job_or_step: &Value) -> Option<f64> {
    let total = &job_or_step["time"]["total"];
    Some(number(&total["seconds"])? + number(&total["microseconds"]).unwrap_or(0.0) / 1e6)
}

/// Plain, or since 23.02 `{"set": true, "infinite": false, "number": 60}`.
fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Object(_) if value["set"] == false || value["infinite"] == true => None,
        Value::Object(_) => value["number"].as_f64(),
        Value::String(text) => text.parse().ok().filter(|number: &f64| number.is_finite()),
        plain => plain.as_f64(),
    }
}

fn small_positive(value: &Value) -> Option<f64> {
    positive(number(value)).filter(|number| *number < NO_VALUE)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}
