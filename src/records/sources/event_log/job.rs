//! One job, as its events so far describe it.

use super::Event;
use crate::model::sample::Outcome;
use crate::records::sources::converted::ConvertedJob;
use crate::records::sources::ending::Ending;
use crate::records::sources::stop_cause::StopCause;
use crate::records::syntax::event_log::{self as syntax, Amounts};

// The numbers of the events.
pub const SUBMITTED: u16 = 0;
pub const EXECUTING: u16 = 1;
const EVICTED: u16 = 4;
pub const TERMINATED: u16 = 5;
const SIZE_UPDATED: u16 = 6;
const SHADOW_FAILED: u16 = 7;
pub const ABORTED: u16 = 9;
const HELD: u16 = 12;
const RELEASED: u16 = 13;
const RECONNECT_FAILED: u16 = 24;

/// A job that was stopped this near the size of its slot had the use of all of it.
const FULL_SLOT: f64 = 0.9;

#[derive(Default)]
pub struct Job {
    pub line: u64,
    pub node: Option<String>,
    schedd: Option<String>,
    /// The last one.
    run: Option<Run>,
    is_held: bool,
    /// What the first run with a table asked for. A retry may ask for more.
    first_memory_mb: Option<f64>,
    first_disk_kib: Option<f64>,
    num_lost_attempts: u8,
    lost_at_mb: Option<f64>,
    disk_lost_at_mb: Option<f64>,
}

#[derive(Default)]
struct Run {
    start_s: Option<f64>,
    end_s: Option<f64>,
    /// `None` while it runs.
    ending: Option<Ending>,
    cpu_s: Option<f64>,
    sampled_mb: Option<f64>,
    cores: Amounts,
    memory_mb: Amounts,
    disk_kib: Amounts,
}

/// The events that tell something about a job's use of resources.
pub fn is_read(code: u16) -> bool {
    [SUBMITTED, EXECUTING, EVICTED, TERMINATED, SIZE_UPDATED, SHADOW_FAILED, ABORTED, HELD, RELEASED, RECONNECT_FAILED]
        .contains(&code)
}

impl Job {
    pub fn first_seen_at(line: u64) -> Self {
        Self { line, ..Self::default() }
    }

    pub fn take_in(&mut self, event: &Event) {
        match event.code {
            SUBMITTED => self.read_submission(event),
            EXECUTING => self.start_run(event),
            SIZE_UPDATED => self.read_size(event),
            RELEASED => self.is_held = false,
            _ => self.end_run(event),
        }
    }

    fn read_submission(&mut self, event: &Event) {
        // `<10.0.8.10:9618?addrs=...&alias=ap.example.org&noUDP>`
        let after = |mark: &str| event.lines.first()?.split_once(mark)?.1.split(['&', ':', '>', '?']).next();
        self.schedd = after("alias=").or(after("<")).map(str::to_owned);
        self.node = event.find(|line| {
            let in_ad = || line.split_once("DAGNodeName = \"")?.1.split('"').next();
            line.split_once("DAG Node:").map(|(_, node)| node.trim()).or_else(in_ad).map(str::to_owned)
        });
    }

    fn start_run(&mut self, event: &Event) {
        if let Some(earlier) = self.run.take() {
            match earlier.ending {
                Some(Ending::MemoryKilled) => self.lost_at_mb = larger(self.lost_at_mb, earlier.granted_mb()),
                Some(Ending::DiskKilled) => {
                    self.disk_lost_at_mb = larger(self.disk_lost_at_mb, earlier.disk_granted_mb())
                }
                _ => {}
            }
            let is_lost = matches!(earlier.ending, Some(Ending::MemoryKilled | Ending::DiskKilled));
            self.num_lost_attempts = self.num_lost_attempts.saturating_add(is_lost.into());
        }
        // Newer releases describe the slot.
        let slot = |name: &str| Amounts {
            allocated: event.find(|line| line.trim().strip_prefix(name)?.strip_prefix(" = ")?.parse().ok()),
            ..Amounts::default()
        };
        let (cores, memory_mb, disk_kib) = (slot("Cpus"), slot("Memory"), slot("Disk"));
        self.run = Some(Run { start_s: Some(event.time_s), cores, memory_mb, disk_kib, ..Run::default() });
        self.is_held = false;
    }

    fn read_size(&mut self, event: &Event) {
        let figure = |label| event.find(|line| syntax::labelled(line, label)?.parse::<f64>().ok());
        let mb = figure("ResidentSetSize").map(|kib| kib / 1024.0).or(figure("MemoryUsage"));
        if let Some(run) = &mut self.run {
            run.sampled_mb = larger(run.sampled_mb, mb);
        }
    }

    /// An eviction may be followed by a hold or a removal, which only names its cause.
    fn end_run(&mut self, event: &Event) {
        self.is_held = event.code == HELD;
        if event.code == TERMINATED {
            // The log may have begun after the job did.
            self.run.get_or_insert_default();
        }
        let Some(run) = &mut self.run else { return };
        if event.code == TERMINATED {
            let has_succeeded = event.find(|line| syntax::number_after(line, "(return value ")) == Some(0);
            run.ending = Some(if has_succeeded { Ending::Succeeded } else { Ending::Failed });
            run.end_s = Some(event.time_s);
        } else if matches!(run.ending, None | Some(Ending::Failed)) {
            run.ending = Some(kill_named_in(event).unwrap_or(Ending::Failed));
            run.end_s.get_or_insert(event.time_s);
        }
        run.read_usage(event);
        self.first_memory_mb = self.first_memory_mb.or(run.memory_mb.request);
        self.first_disk_kib = self.first_disk_kib.or(run.disk_kib.request);
    }

    /// `seen_s` is the time of the log's last event, if the job is still in the queue then.
    pub fn convert(&self, seen_s: Option<f64>) -> ConvertedJob {
        let job = ConvertedJob { cluster: self.schedd.clone(), ..ConvertedJob::default() };
        let Some(run) = &self.run else {
            return ConvertedJob {
                ending: if seen_s.is_some() { Ending::Waiting } else { Ending::NeverStarted },
                ..job
            };
        };
        let is_idle_again = seen_s.is_some() && !self.is_held && run.ending == Some(Ending::Failed);
        let end_s = run.end_s.or(seen_s);
        ConvertedJob {
            ending: if is_idle_again { Ending::Waiting } else { run.ending.unwrap_or(Ending::Running) },
            is_held: seen_s.is_some(),
            // Someone may have raised a request whose first value the log does not have.
            is_retry: self.lost_at_mb.is_some_and(|lost_at_mb| Some(lost_at_mb) < self.first_memory_mb),
            start_s: run.start_s,
            end_s,
            wall_s: end_s.zip(run.start_s).map(|(end_s, start_s)| end_s - start_s),
            cpu_s: run.cpu_s,
            cores: run.cores.request.or(run.cores.allocated),
            used_mb: run.used_mb(),
            granted_mb: run.granted_mb(),
            requested_mb: self.first_memory_mb,
            num_lost_attempts: self.num_lost_attempts,
            lost_at_mb: self.lost_at_mb,
            disk_used_mb: run.disk_kib.usage.filter(|kib| *kib > 0.0).map(|kib| kib / 1024.0),
            disk_granted_mb: run.disk_granted_mb(),
            // By default the request is an expression of the usage.
            disk_requested_mb: self
                .first_disk_kib
                .filter(|kib| Some(*kib) > run.disk_kib.usage)
                .map(|kib| kib / 1024.0),
            disk_lost_at_mb: self.disk_lost_at_mb,
            ..job
        }
    }
}

impl Run {
    fn read_usage(&mut self, event: &Event) {
        self.cpu_s = event.find(|line| syntax::cpu_s(syntax::labelled(line, "Run Remote Usage")?)).or(self.cpu_s);
        let Some(has_allocated) =
            event.find(|line| line.contains("Partitionable Resources").then(|| line.contains("Allocated")))
        else {
            return;
        };
        for (name, amounts) in
            [("Cpus", &mut self.cores), ("Memory", &mut self.memory_mb), ("Disk", &mut self.disk_kib)]
        {
            *amounts = event.find(|line| syntax::amounts(line, name, has_allocated)).unwrap_or(*amounts);
        }
    }

    fn used_mb(&self) -> Option<f64> {
        larger(self.memory_mb.usage, self.sampled_mb)
    }

    fn granted_mb(&self) -> Option<f64> {
        granted(self.memory_mb, self.used_mb(), self.ending == Some(Ending::MemoryKilled))
    }

    fn disk_granted_mb(&self) -> Option<f64> {
        granted(self.disk_kib, self.disk_kib.usage, self.ending == Some(Ending::DiskKilled)).map(|kib| kib / 1024.0)
    }
}

/// A slot may be far larger than the request, with a policy that keeps the job to the latter.
fn granted(amounts: Amounts, peak: Option<f64>, was_killed: bool) -> Option<f64> {
    let filled_slot = amounts.allocated.filter(|slot| was_killed && peak >= Some(FULL_SLOT * slot));
    filled_slot.or(amounts.request).or(amounts.allocated).filter(|amount| *amount > 0.0)
}

fn kill_named_in(event: &Event) -> Option<Ending> {
    let number = |words| event.find(|line| syntax::number_after(line, words));
    let reason = match event.code {
        EVICTED => event.find(|line| line.trim().strip_prefix("Reason:")),
        _ => event.lines.get(1).map(String::as_str),
    };
    let cause = match number("Code ") {
        Some(code) => StopCause::of(code, number("Subcode ").unwrap_or(0), reason.unwrap_or_default()),
        None => StopCause::named_in(reason?)?,
    };
    match cause.kill()? {
        Outcome::MemoryKilled => Some(Ending::MemoryKilled),
        Outcome::DiskKilled => Some(Ending::DiskKilled),
        _ => Some(Ending::TimeKilled),
    }
}

fn larger(one: Option<f64>, other: Option<f64>) -> Option<f64> {
    one.into_iter().chain(other).reduce(f64::max)
}
