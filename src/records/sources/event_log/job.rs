//! One job, as its events so far describe it.

use super::Event;
use crate::model::amounts::{Amounts, GpuAmounts, ReadingKind, ReadingKinds};
use crate::model::sample::Outcome;
use crate::records::sources::converted::ConvertedJob;
use crate::records::sources::ending::Ending;
use crate::records::sources::htcondor_slots::{judge_memory, was_killed_at_slot};
use crate::records::sources::stop_cause::StopCause;
use crate::records::syntax::event_log::{self as syntax, TableRow};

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

/// What a job's first event says.
#[derive(Clone, Default)]
pub struct Submission {
    pub node: Option<String>,
    schedd: Option<String>,
    time_s: Option<f64>,
}

#[derive(Default)]
pub struct Job {
    pub line: u64,
    pub submission: Submission,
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
    /// Of the hold or the eviction that ended it.
    stop_code: Option<i64>,
    sampled_mb: Option<f64>,
    image_mb: Option<f64>,
    /// Its end says that no file went either way.
    has_no_sandbox: bool,
    cores: TableRow,
    memory_mb: TableRow,
    disk_kib: TableRow,
    gpus: Option<Box<GpuAmounts<Option<f64>>>>,
}

/// The events that tell something about a job's use of resources.
pub fn is_read(code: u16) -> bool {
    [SUBMITTED, EXECUTING, EVICTED, TERMINATED, SIZE_UPDATED, SHADOW_FAILED, ABORTED, HELD, RELEASED, RECONNECT_FAILED]
        .contains(&code)
}

impl Job {
    pub fn first_seen_at(line: u64, submission: Submission) -> Self {
        Self { line, submission, ..Self::default() }
    }

    pub fn was_submitted_before(&self, time_s: f64) -> bool {
        self.submission.time_s.is_some_and(|submit_s| submit_s < time_s)
    }

    pub fn has_ended_a_run(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.ending.is_some())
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
        self.submission.time_s = Some(event.time_s);
        self.submission.schedd = after("alias=").or(after("<")).map(str::to_owned);
        self.submission.node = event.find(|line| {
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
        let slot = |name: &str| TableRow {
            allocated: event.find(|line| line.trim().strip_prefix(name)?.strip_prefix(" = ")?.parse().ok()),
            ..TableRow::default()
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
            let image_kib = event.find(|line| syntax::number_after(line, "Image size of job updated: "));
            run.image_mb = larger(run.image_mb, image_kib.map(|kib| kib as f64 / 1024.0));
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
            run.stop_code = event.find(|line| syntax::number_after(line, "Code "));
            run.end_s.get_or_insert(event.time_s);
        }
        run.read_usage(event);
        self.first_memory_mb = self.first_memory_mb.or(run.memory_mb.request);
        self.first_disk_kib = self.first_disk_kib.or(run.disk_kib.request);
    }

    /// `seen_s` is the time of the log's last event, if the job is still in the queue then.
    pub fn convert(&self, seen_s: Option<f64>) -> ConvertedJob {
        let job = ConvertedJob { cluster: self.submission.schedd.clone(), ..ConvertedJob::default() };
        let Some(run) = &self.run else {
            return ConvertedJob {
                ending: if seen_s.is_some() { Ending::Waiting } else { Ending::NeverStarted },
                ..job
            };
        };
        let is_idle_again = seen_s.is_some() && !self.is_held && run.ending == Some(Ending::Failed);
        let end_s = run.end_s.or(seen_s);
        let (mut amounts, mut readings) = (self.amounts(run, end_s), ReadingKinds::default());
        if run.ending.is_some() {
            readings.memory = judge_memory(&mut amounts, run.image_mb);
        }
        if run.has_no_sandbox {
            readings.disk = ReadingKind::NotMeasured;
        }
        ConvertedJob {
            ending: if is_idle_again { Ending::Waiting } else { run.ending.unwrap_or(Ending::Running) },
            is_held: seen_s.is_some(),
            // Someone may have raised a request whose first value the log does not have.
            is_retry: self.lost_at_mb.is_some_and(|lost_at_mb| Some(lost_at_mb) < self.first_memory_mb),
            start_s: run.start_s,
            end_s,
            submit_s: self.submission.time_s,
            amounts,
            readings,
            num_lost_attempts: self.num_lost_attempts,
            ..job
        }
    }

    fn amounts(&self, run: &Run, end_s: Option<f64>) -> Amounts<Option<f64>> {
        let positive = |amount: Option<f64>| amount.filter(|amount| *amount > 0.0);
        let in_mb = |kib: Option<f64>| positive(kib).map(|kib| kib / 1024.0);
        let mut amounts = Amounts::default();
        let Amounts { time, cores, memory, disk, .. } = &mut amounts;
        time.used_s = end_s.zip(run.start_s).map(|(end_s, start_s)| end_s - start_s);
        (cores.cpu_s, cores.granted) = (run.cpu_s, run.cores.request.or(run.cores.allocated));
        cores.provisioned = positive(run.cores.allocated);
        (memory.used, memory.requested, memory.lost_at) = (run.used_mb(), self.first_memory_mb, self.lost_at_mb);
        (memory.granted, memory.provisioned) = (run.granted_mb(), positive(run.memory_mb.allocated));
        (disk.used, disk.lost_at) = (in_mb(run.disk_kib.usage), self.disk_lost_at_mb);
        (disk.granted, disk.provisioned) = (run.disk_granted_mb(), in_mb(run.disk_kib.allocated));
        // By default the request is an expression of the usage.
        disk.requested = in_mb(self.first_disk_kib.filter(|kib| Some(*kib) > run.disk_kib.usage));
        amounts.gpus = run.gpus.as_deref().copied().unwrap_or_default();
        amounts
    }
}

impl Run {
    fn read_usage(&mut self, event: &Event) {
        self.cpu_s = event.find(|line| syntax::cpu_s(syntax::labelled(line, "Run Remote Usage")?)).or(self.cpu_s);
        let num_bytes = |label| event.find(|line| syntax::labelled(line, label)?.parse::<f64>().ok());
        self.has_no_sandbox |= ["Run Bytes Sent By Job", "Run Bytes Received By Job"].map(num_bytes) == [Some(0.0); 2];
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
        self.gpus = super::gpus::amounts(event, has_allocated).map(Box::new).or(self.gpus.take());
    }

    fn used_mb(&self) -> Option<f64> {
        larger(self.memory_mb.usage, self.sampled_mb)
    }

    fn granted_mb(&self) -> Option<f64> {
        granted(self.memory_mb, self.used_mb(), self.ending == Some(Ending::MemoryKilled), self.stop_code)
    }

    fn disk_granted_mb(&self) -> Option<f64> {
        granted(self.disk_kib, self.disk_kib.usage, self.ending == Some(Ending::DiskKilled), self.stop_code)
            .map(|kib| kib / 1024.0)
    }
}

fn granted(row: TableRow, peak: Option<f64>, was_killed: bool, stop_code: Option<i64>) -> Option<f64> {
    let filled_slot =
        row.allocated.filter(|slot| was_killed && was_killed_at_slot(stop_code, row.request, *slot, peak));
    filled_slot.or(row.request).or(row.allocated).filter(|amount| *amount > 0.0)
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
