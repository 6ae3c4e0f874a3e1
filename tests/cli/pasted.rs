//! Reads the output of `render` as each batch system would, and replays jobs against it. `tests/traces` uses it too.

use std::collections::BTreeMap;

/// The arguments of `render` for each form of line.
pub const FORMS: [&[&str]; 6] = [
    &["slurm"],
    &["pbs"],
    &["nextflow"],
    &["submit", "--time-attribute=MaxRuntime"],
    &["submit", "--time-attribute=JobFlavour"],
    &["submit", "--time-attribute=AllowedExecuteDuration"],
];

/// A job that succeeded. 0 stands for what its record does not say.
#[derive(Clone, Debug, Default)]
pub struct Success {
    pub task: String,
    /// From its start to its end.
    pub wall_s: f64,
    pub cpu_s: f64,
    pub memory_mb: f64,
}

/// The amounts for each attempt. Without any, each job keeps its own request.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limits {
    pub cores: Vec<u32>,
    pub memory_mb: Vec<u32>,
    pub minutes: Vec<u32>,
    /// How many the lines themselves provide for.
    pub num_attempts: usize,
    /// What a release of HTCondor without `retry_request_memory` takes.
    pub unretried_mb: Option<u32>,
    /// The job dies this long before its time is up.
    pub signal_lead_s: f64,
}

impl Limits {
    pub fn of<'l>(lines: impl Iterator<Item = &'l str>) -> Self {
        let mut limits = Self { num_attempts: 1, ..Self::default() };
        let mut is_in_else = false;
        for line in lines.map(str::trim) {
            let line = line
                .split_once("for the whole job")
                .and_then(|(start, _)| start.rsplit_once("make it "))
                .map_or_else(|| line.to_owned(), |(_, amount)| format!("request_memory = {amount}"));
            is_in_else = line == "else" || (is_in_else && line != "endif");
            let Some((name, value)) = line.split_once('=') else { continue };
            // Of `{ task.process == 'FIT' ? own : others }`, the process's own amounts.
            let value = value.split_once("' ? ").map_or(value, |(_, rest)| rest.split(" : ").next().unwrap());
            let amounts = numbers(value.split("][").next().unwrap());
            match name.trim() {
                "request_memory" if is_in_else => limits.unretried_mb = Some(amounts[0]),
                "request_memory" | "#SBATCH --mem" | "memory" => limits.memory_mb = amounts,
                "retry_request_memory" => {
                    limits.memory_mb.extend(amounts);
                    limits.num_attempts = limits.memory_mb.len();
                }
                "maxRetries" => limits.num_attempts = amounts[0] as usize + 1,
                "request_cpus" | "#SBATCH --cpus-per-task" | "cpus" => limits.cores = amounts,
                "time" => (limits.minutes, limits.signal_lead_s) = (amounts, 90.0),
                "#SBATCH --time" => limits.minutes = vec![1440 * amounts[0] + 60 * amounts[1] + amounts[2]],
                "#PBS -l walltime" => limits.minutes = vec![60 * amounts[0] + amounts[1]],
                "+MaxRuntime" | "allowed_execute_duration" => limits.minutes = vec![amounts[0] / 60],
                "+JobFlavour" => limits.minutes = vec![flavour_minutes(value)],
                _ => {}
            }
        }
        limits
    }

    pub fn lets_finish(&self, job: &Success) -> bool {
        self.unretried_mb.is_none_or(|mb| job.memory_mb <= mb.into())
            && (0..self.num_attempts).any(|attempt| self.lets_finish_in(attempt, job))
    }

    /// `attempt` counts from 0.
    pub fn lets_finish_in(&self, attempt: usize, job: &Success) -> bool {
        let amount =
            |amounts: &[u32]| amounts.get(attempt).or(amounts.last()).map_or(f64::INFINITY, |it| f64::from(*it));
        // Jobs that burn more than their cores did so before, so only cores that it was given count.
        let busy_s = job.cpu_s / amount(&self.cores);
        job.memory_mb <= amount(&self.memory_mb)
            && job.wall_s.max(busy_s) + self.signal_lead_s <= 60.0 * amount(&self.minutes)
    }
}

fn numbers(text: &str) -> Vec<u32> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

fn flavour_minutes(value: &str) -> u32 {
    let flavours = [
        ("espresso", 20),
        ("microcentury", 60),
        ("longlunch", 120),
        ("workday", 480),
        ("tomorrow", 1440),
        ("testmatch", 4320),
        ("nextweek", 10_080),
    ];
    flavours.into_iter().find(|(name, _)| value.contains(name)).unwrap().1
}

/// By the task's name, without its system.
pub fn limits_by_task(rendered: &str) -> BTreeMap<String, Limits> {
    let limits = |section: &str| {
        let name = section.lines().next()?.split_once(" For ")?.1.split_once('/')?.1.strip_suffix(':')?;
        let own_lines = section.lines().skip(1).take_while(|line| !line.contains("selects this process too"));
        Some((name.to_owned(), Limits::of(own_lines)))
    };
    rendered.split("\n\n").filter_map(limits).collect()
}

/// Fails if any of `successes` would die. Returns how many of them had a line for memory or time.
#[track_caller]
pub fn replay(rendered: &str, successes: &[Success], what: &str) -> usize {
    let limits = limits_by_task(rendered);
    let with_lines = successes.iter().filter_map(|job| Some((job, limits.get(&job.task)?)));
    let dead: Vec<_> = with_lines.clone().filter(|(job, limits)| !limits.lets_finish(job)).collect();
    assert!(dead.is_empty(), "{what}: {} of {} die, such as {:?}", dead.len(), successes.len(), dead[0]);
    with_lines.filter(|(_, limits)| !limits.memory_mb.is_empty() || !limits.minutes.is_empty()).count()
}
