//! The gain and the harm of edits, and edited jobs beside untouched ones.

use anyhow::Result;
use prometheus::{Counter, Gauge, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec};
use strum::IntoEnumIterator;

use crate::account::{self, Account};
use crate::model::resource::Resource;
use crate::model::sample::{Sample, Stage};
use crate::runtime::metrics::{Catalogue, opts};

const HOUR_S: f64 = 3600.0;
const BYTE_SECONDS_IN_A_GB_HOUR: f64 = (1 << 30) as f64 * HOUR_S;
/// From ten seconds to a week.
const WAIT_BUCKETS_S: [f64; 10] = [10.0, 60.0, 300.0, 900.0, 1800.0, 3600.0, 10_800.0, 28_800.0, 86_400.0, 604_800.0];
const TREATMENTS: [&str; 2] = ["edited", "untouched"];

pub struct AccountMetrics {
    edited: Comparison,
    untouched: Comparison,
    wall_given_back: Counter,
    memory_given_back: Counter,
    memory_spent: Counter,
    lost_starts: IntCounter,
    lost_core_seconds: Counter,
    tuned: IntCounterVec,
    overruns: IntCounter,
    evictions: IntCounter,
    kills: IntCounterVec,
    holds: IntCounterVec,
    lost_attempts: IntCounter,
    reruns: IntCounter,
    rescues: IntCounter,
    bad_ends: IntCounterVec,
}

/// The series of one treatment. Looking labels up for each job is slow.
struct Comparison {
    ended: IntCounter,
    failed: IntCounter,
    restarted: IntCounter,
    queue_wait: Histogram,
}

fn resources_that_kill() -> impl Iterator<Item = Resource> {
    Resource::iter().filter(|resource| resource.entry().kill.is_some())
}

impl AccountMetrics {
    /// `max_retry_share` is what the ladders plan to lose. The alerts are set from it.
    pub fn new(all: &Catalogue, max_retry_share: f64) -> Result<Self> {
        let planned = opts("planned_retry_ratio", "The share of jobs that a ladder may plan to start again.");
        all.add(Gauge::with_opts(planned)?)?.set(max_retry_share);
        let [edited, untouched] = Comparison::of_each_treatment(all)?;
        let by_resource = [("resource", resources_that_kill().map(Into::into).collect())];
        let real_counter = |name, help| all.add(Counter::with_opts(opts(name, help))?);
        Ok(Self {
            edited,
            untouched,
            wall_given_back: real_counter(
                "given_back_wall_seconds_total",
                "Requested less advised time, of jobs that started once and fitted.",
            )?,
            memory_given_back: real_counter(
                "given_back_memory_byte_seconds_total",
                "Requested memory less that of the slot, times wall time.",
            )?,
            memory_spent: real_counter(
                "spent_memory_byte_seconds_total",
                "The memory that lost starts held, and that raised requests added, times wall time.",
            )?,
            lost_starts: all.counter("lost_starts_total", "Runs that were thrown away under a tuned value.")?,
            lost_core_seconds: real_counter("lost_core_seconds_total", "The time of those runs, times their cores.")?,
            tuned: all.counters("tuned_jobs_total", "Finished jobs that ran under advice.", &by_resource)?,
            overruns: all.counter("tuned_job_overruns_total", "Jobs that ran longer than the advised time.")?,
            evictions: all.counter("tuned_job_evictions_total", "Jobs that were evicted after the advised time.")?,
            kills: all.counters(
                "tuned_job_kills_total",
                "Jobs that a tuned limit stopped, whether or not they ran again.",
                &by_resource,
            )?,
            holds: all.counters(
                "tuned_job_holds_total",
                "Times that a job was seen held at a tuned limit.",
                &by_resource,
            )?,
            lost_attempts: all.counter(
                "tuned_job_lost_attempts_total",
                "Runs that were stopped at a tuned memory or disk limit, and tried again.",
            )?,
            reruns: all.counter("tuned_job_reruns_total", "Finished jobs that had to run again as submitted.")?,
            rescues: all
                .counter("tuned_job_rescues_total", "Finished jobs that an agent had given their own request back.")?,
            bad_ends: all.counters(
                "tuned_job_bad_ends_total",
                "Jobs that left the queue after a bad end under a tuned value.",
                &[("cause", vec!["killed", "failed"])],
            )?,
        })
    }

    /// For a job that has ended, or is held. It `was_seen_killed` if an earlier record has counted its kill.
    pub fn count(&self, job: &Sample, was_seen_killed: bool) {
        let is_held = job.stage == Stage::Held;
        if !account::is_edited(job) {
            if !is_held {
                self.untouched.count(job);
            }
            return;
        }
        if !was_seen_killed {
            let stopped_for = resources_that_kill().filter(|it| account::was_ever_stopped_at_our_limit(job, *it));
            stopped_for.for_each(|resource| increment(&self.kills, resource));
        }
        if is_held {
            account::killed_at_our_limit(job).inspect(|resource| increment(&self.holds, *resource));
        } else {
            self.edited.count(job);
            self.count_edited(job);
        }
    }

    fn count_edited(&self, job: &Sample) {
        resources_that_kill().filter(|it| job.is_tuned(*it)).for_each(|resource| increment(&self.tuned, resource));
        self.overruns.inc_by(account::overran_our_time(job).into());
        self.lost_attempts.inc_by(job.num_lost_attempts.min(job.num_lost_tuned_starts).into());

        let account = Account::of(job);
        self.wall_given_back.inc_by(account.wall_given_back_hours * HOUR_S);
        self.memory_given_back.inc_by(account.memory_given_back_gb_hours * BYTE_SECONDS_IN_A_GB_HOUR);
        self.memory_spent.inc_by(account.memory_spent_gb_hours * BYTE_SECONDS_IN_A_GB_HOUR);
        self.lost_starts.inc_by(account.starts_lost.into());
        self.lost_core_seconds.inc_by(account.core_hours_lost * HOUR_S);
        self.evictions.inc_by(account.evicted.into());
        self.reruns.inc_by(account.rerun.into());
        self.rescues.inc_by(account.rescued.into());
        self.bad_ends.with_label_values(&["killed"]).inc_by(account.killed.into());
        self.bad_ends.with_label_values(&["failed"]).inc_by(account.failed.into());
    }
}

fn increment(counters: &IntCounterVec, resource: Resource) {
    counters.with_label_values::<&str>(&[resource.into()]).inc();
}

impl Comparison {
    fn of_each_treatment(all: &Catalogue) -> Result<[Self; 2]> {
        let counters = |name, help| all.counters(name, help, &[("treatment", TREATMENTS.to_vec())]);
        let ended = counters("ended_jobs_total", "Jobs that have ended.")?;
        let failed = counters("failed_jobs_total", "Those that failed or were killed, but not by a person.")?;
        let restarted = counters("restarted_jobs_total", "Those that started more than once, for any cause.")?;
        let waits = opts("queue_wait_seconds", "From a job's submission to the start of its last run.");
        let waits = HistogramOpts::from(waits).buckets(WAIT_BUCKETS_S.to_vec());
        let waits = all.add(HistogramVec::new(waits, &["treatment"])?)?;
        Ok(TREATMENTS.map(|treatment| Self {
            ended: ended.with_label_values(&[treatment]),
            failed: failed.with_label_values(&[treatment]),
            restarted: restarted.with_label_values(&[treatment]),
            queue_wait: waits.with_label_values(&[treatment]),
        }))
    }

    fn count(&self, job: &Sample) {
        self.ended.inc();
        self.failed.inc_by(account::has_failed(job).into());
        self.restarted.inc_by(account::is_restarted(job).into());
        account::queue_wait_s(job).inspect(|wait_s| self.queue_wait.observe((*wait_s).into()));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::records::Reader;
    use crate::records::settings::RecordsConfig;

    const START_S: u32 = 1_780_000_000;

    /// Each job waited 100 s and ran for half an hour on 2 cores, but for its changes.
    fn page(jobs: &[Value]) -> String {
        let all = Catalogue::without_process();
        let (metrics, reader) =
            (AccountMetrics::new(&all, 0.08).unwrap(), Reader::new(&RecordsConfig::default(), None));
        for changes in jobs {
            let mut ad = json!({
                "GlobalJobId": "ap1#7.0#1", "Owner": "ann", "Cmd": "/bin/fit", "JobStatus": 4, "ExitCode": 0,
                "NumJobStarts": 1, "QDate": START_S - 100, "JobCurrentStartDate": START_S, "RequestCpus": 2,
                "EnteredCurrentStatus": START_S + 1800, "LastRemoteWallClockTime": 1800, "RequestMemory": 2048,
                "MemoryProvisioned": 2048, "MaxWallTimeMins": 600,
            });
            ad.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
            let reading = reader.as_ref().unwrap().read_message(ad.to_string().as_bytes(), u32::MAX.into());
            metrics.count(&reading.result.unwrap().sample, false);
        }
        all.to_text()
    }

    fn assert_has(page: &str, lines: &[&str]) {
        for line in lines {
            assert!(page.contains(&format!("\njobsizer_{line}\n")), "no {line} in\n{page}");
        }
    }

    fn restarted_after(seconds: u32) -> Value {
        json!({
            "NumJobStarts": 2, "RemoteWallClockTime": 1800 + seconds, "LastVacateTime": START_S - 10,
            "JobSizerMinutes": 60, "JobSizerOriginalMaxWallTimeMins": 600,
        })
    }

    #[test]
    fn an_eviction_is_harm_only_after_our_time() {
        let harm = [
            "tuned_job_overruns_total 1",
            "tuned_job_evictions_total 1",
            "lost_starts_total 1",
            "lost_core_seconds_total 14400",
            "given_back_wall_seconds_total 0",
        ];
        assert_has(&page(&[restarted_after(7200)]), &harm);
        for seconds in [3000, 40_000] {
            assert_has(&page(&[restarted_after(seconds)]), &["lost_starts_total 0", "given_back_wall_seconds_total 0"]);
        }
        let mut own_retry = restarted_after(7200);
        own_retry["NumJobCompletions"] = 2.into();
        assert_has(&page(&[own_retry]), &["lost_starts_total 0"]);
    }

    #[test]
    fn edited_and_untouched_jobs_are_counted_side_by_side() {
        let untouched = [json!({}), json!({"ExitCode": 1}), json!({"NumJobStarts": 3})];
        let lines = [
            r#"ended_jobs_total{treatment="untouched"} 3"#,
            r#"failed_jobs_total{treatment="untouched"} 1"#,
            r#"restarted_jobs_total{treatment="untouched"} 1"#,
            r#"queue_wait_seconds_sum{treatment="untouched"} 300"#,
            r#"ended_jobs_total{treatment="edited"} 1"#,
            r#"failed_jobs_total{treatment="edited"} 0"#,
            r#"restarted_jobs_total{treatment="edited"} 1"#,
        ];
        assert_has(&page(&[&untouched[..], &[restarted_after(5)]].concat()), &lines);
    }
}
