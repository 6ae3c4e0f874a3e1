//! Ways in which a control may not do what its author expects. None stops it: a control may well be
//! meant for a task that is yet to come, or for an agent with other settings.

use wildmatch::WildMatch;

use super::deployment::Deployment;
use crate::apply::settings::{ApplyConfig, Mode};
use crate::model::control::{Control, Directive, Pin, matches};
use crate::model::task::{System, TaskKey};

/// A name less like the given one than this, from 0 to 1, is not suggested.
const LEAST_LIKENESS: f64 = 0.6;

pub fn about(control: &Control, deployment: &Deployment) -> Vec<String> {
    let mut cautions = Vec::new();
    if deployment.state.as_ref().is_some_and(|state| !state.has_process()) {
        cautions.push("`jobsizer local` is not running, so this takes effect when it starts".into());
    }
    if control.lifted {
        return cautions;
    }
    match &control.directive {
        Directive::Pin(pin) => cautions.extend(unapplied_parts(pin, deployment)),
        Directive::Reset { before, .. } if *before > control.issued_at => cautions.push(format!(
            "{before} is in the future: no job that starts before then will ever count, so these tasks have no advice until then"
        )),
        _ => {}
    }
    cautions
}

/// Reads all of the advice, which may take a while, unless the control names no task.
pub fn about_name(control: &Control, deployment: &Deployment) -> Option<String> {
    let (given, pattern) = match &control.directive {
        Directive::Pin(pin) => (pin.task.as_str(), None),
        Directive::ExcludeTasks { pattern } | Directive::Reset { pattern, .. } | Directive::Freeze { pattern } => {
            (pattern.as_str(), Some(WildMatch::new(pattern)))
        }
        Directive::ExcludeSite { .. } => return None,
    };
    if control.lifted || given == "*" {
        return None;
    }
    let keys: Vec<TaskKey> = match deployment.advice() {
        Ok(changes) => changes.iter().filter_map(|change| change.key.parse().ok()).collect(),
        Err(error) => return Some(format!("cannot check the name: {error:#}")),
    };
    let is_meant = |key: &TaskKey| pattern.as_ref().map_or(key.as_str() == given, |pattern| matches(pattern, key));
    if keys.iter().any(is_meant) {
        return None;
    }
    let suggestion = nearest(given, &keys).map_or(String::new(), |key| format!("; the nearest is {key}"));
    Some(format!(
        "no task that has had advice of its own matches {given}{suggestion}. If that is a mistake, repeat it with --undo"
    ))
}

fn nearest<'k>(given: &str, keys: &'k [TaskKey]) -> Option<&'k TaskKey> {
    let given = given.replace('*', "").to_lowercase();
    let likeness = |key: &TaskKey| {
        let to_name = |name: &str| strsim::sorensen_dice(&given, &name.to_lowercase());
        let is_part = key.as_str().to_lowercase().contains(&given);
        to_name(key.as_str()).max(to_name(key.task())).max(if is_part { LEAST_LIKENESS } else { 0.0 })
    };
    let candidates = keys.iter().map(|key| (likeness(key), key)).filter(|(likeness, _)| *likeness >= LEAST_LIKENESS);
    candidates.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, key)| key)
}

fn unapplied_parts(pin: &Pin, deployment: &Deployment) -> Vec<String> {
    let system = pin.task.system();
    if !matches!(system, System::Htcondor | System::Crab | System::Wmagent | System::Family) {
        return vec![format!("no agent applies a pin to {system} jobs: it only changes the task's update")];
    }
    let config = &deployment.config;
    if deployment.state.is_some() && config.local.mode != Mode::Edit {
        return vec![format!("`jobsizer local` is in {} mode, so it will change no request", config.local.mode_name())];
    }
    let agent = if deployment.state.is_some() { "`jobsizer local`" } else { "an agent with this command's settings" };
    let mut cautions: Vec<String> = parts(pin, &config.apply)
        .filter_map(|part| Some(format!("{agent} will not apply {}: {}", part.flag, part.obstacle()?)))
        .collect();
    if deployment.state.is_some() && pin.wall_minutes.is_some() {
        cautions
            .push("--wall-minutes changes a job only where the pool reads its time: `jobsizer doctor` tells".into());
    }
    cautions
}

/// One pinned value, and the agent's settings for it.
struct Part {
    flag: &'static str,
    value: u32,
    switch: &'static str,
    is_on: bool,
    bounds: std::ops::RangeInclusive<u32>,
}

impl Part {
    fn obstacle(&self) -> Option<String> {
        if !self.is_on {
            return Some(format!("{} is off", self.switch));
        }
        let (min, max) = (self.bounds.start(), self.bounds.end());
        (!self.bounds.contains(&self.value)).then(|| format!("its bounds in [apply] are {min} to {max}"))
    }
}

fn parts(pin: &Pin, apply: &ApplyConfig) -> impl Iterator<Item = Part> {
    let wall = pin.wall_minutes.map(|value| Part {
        flag: "--wall-minutes",
        value,
        switch: "apply.wall_time",
        is_on: apply.wall_time,
        bounds: apply.min_wall_minutes..=apply.max_wall_minutes,
    });
    let memory = pin.memory_mb.map(|value| Part {
        flag: "--memory-mb",
        value,
        switch: "apply.memory",
        is_on: apply.memory,
        bounds: apply.min_memory_mb..=apply.max_memory_mb,
    });
    let cores = pin.cores.map(|(_, max)| Part {
        flag: "--cores",
        value: max.into(),
        switch: "apply.cores",
        is_on: apply.cores,
        bounds: 1..=apply.max_cores.into(),
    });
    [wall, memory, cores].into_iter().flatten()
}
