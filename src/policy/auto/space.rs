//! Memory and disk: the single request that is safe where a kill is final, and the retry ladder.

use std::collections::BTreeMap;

use super::first_jobs;
use super::ladder::{self, Demand};
use super::settling::Clocks;
use crate::model::amounts::ReadingKind;
use crate::model::resource::Resource;
use crate::model::rounding::{Bucket, as_schedd_rounds_mb, ceil_u32, round_up, space_step_mb};
use crate::model::sample::{Mark, Stage};
use crate::model::sizes::Space;
use crate::model::words::counted;
use crate::policy::evidence::{Claim, Evidence, KILL_RAISE, WindowPart};
use crate::policy::steps::{mean, quantile_by, quantile_of};
use crate::policy::{Abstention, Part, Task, Trail};

/// Peaks are sampled, so the true ones are a little higher.
const REQUEST_PADDING: f64 = 0.05;
/// What a process allocates varies by about this much from run to run, however small it is.
const MIN_RUNG_PADDING_MB: f64 = 25.0;
/// Few enough that a change for the worse raises the request after three jobs.
const RECENT_JOBS: usize = 200;
/// Few enough that a change for the worse raises the first rung after eleven.
const LATEST_JOBS: usize = 20;
/// Enough to show that larger jobs have stopped coming, if they lose at most half of the allowed share.
const JOBS_OF_LATE: usize = 50;

pub fn advise(
    task: &Task,
    resource: Resource,
    evidence: &[Evidence],
    clocks: &Clocks,
    trail: &mut Trail,
) -> Part<Space> {
    let noun = resource.entry().noun;
    let recent = || evidence.iter().filter(|evidence| evidence.part != WindowPart::Reserve);
    let count = |claim| recent().filter(|evidence| evidence.claim == claim).count();
    let (num_peaks, num_sampled, num_killed) = (count(Claim::Exactly), count(Claim::Likely), count(Claim::MoreThan));
    // A ladder may start from a guess only where a wrong one is retried.
    let num_usable = num_peaks + num_killed + if task.is_kill_final { 0 } else { num_sampled };
    let num_no_peaks = num_sampled + recent().filter(|it| it.job.reading(resource) == ReadingKind::Capped).count();
    let needed = task.config.needs(task.config.min_ladder_jobs);
    if num_usable < needed && num_no_peaks >= needed {
        let jobs = counted(num_no_peaks, "job");
        return Part::withheld(
            Abstention::NoPeaks,
            format!("the {noun} of {jobs} was read too seldom, or was capped at the limit"),
        );
    }
    if num_usable < needed {
        let too_few = || Part::too_few(num_usable, needed, &format!("with a {noun} peak or kill"));
        return first_jobs::ladder(task, resource, evidence).unwrap_or_else(too_few);
    }

    let settling = clocks.settling(recent().filter(|it| it.is_exact()), resource);
    let is_settled = |evidence: &&Evidence| evidence.is_exact() && settling.is_settled(evidence);
    let mut needs = without_idle_bounds(recent());
    let num_bounds = needs.len() - num_peaks - num_sampled - num_killed;
    let mut num_settled = recent().filter(is_settled).count();
    if num_settled < task.config.needs(task.config.min_request_jobs) {
        // The older jobs that make up the number count in the estimate too.
        let older = evidence.iter().take_while(|evidence| evidence.part == WindowPart::Reserve);
        num_settled += older.clone().filter(is_settled).count();
        needs.splice(..0, older.filter(|evidence| evidence.claim != Claim::AtLeast));
    }
    trail.note(
        resource,
        format_args!(
            "{}, {} (each counts as {KILL_RAISE} times what was allowed), and {} that can only raise it: they failed, still run or asked for less",
            counted(num_peaks, "peak"),
            counted(num_killed, "kill"),
            counted(num_bounds, "high reading"),
        ),
    );

    if num_sampled > 0 {
        let readings = counted(num_sampled, "reading");
        trail.note(
            resource,
            format_args!("{readings} may have missed the peak: they count for a ladder, and lower no single request"),
        );
    }

    let estimator = Estimator { task, resource, requested_mb: task.requested.amount(resource), needs };
    let (single, mut reason) = estimator.single_request(num_settled, trail);
    let why_no_request = if num_no_peaks > num_peaks { Abstention::NoPeaks } else { Abstention::TooFewJobs };
    if single.is_none() && why_no_request == Abstention::NoPeaks {
        reason = format!(
            "a ladder from {}; most readings are not peaks, and only peaks lower a single request",
            counted(estimator.needs.len(), "job")
        );
    }
    if num_killed > 0 {
        reason += &format!("; {num_killed} killed for {noun}");
    }
    let limit_mb = task.config.limit_mb(resource).unwrap_or(u32::MAX);
    let ladder_mb = estimator.ladder_mb(trail);
    if single.map_or(ladder_mb[0] == limit_mb, |single| single.asked_mb > limit_mb) {
        reason += &format!("; held at the pool's limit of {limit_mb} MB, which jobs may not fit");
    }
    let request_mb = single.map(|single| single.asked_mb.min(limit_mb));
    let padding_mb = single.map(|single| single.asked_mb.min(limit_mb).saturating_sub(single.peak_mb));
    let part = Part::given(Space { request_mb, padding_mb, ladder_mb, ..Space::default() }, reason);
    Part { why_no_request: single.is_none().then_some(why_no_request), ..part }
}

/// A job that failed or is still running says nothing while it stays within what successes use.
/// It counts if it is above them all, or if such jobs outnumber the successes in their top tenth.
fn without_idle_bounds<'e, 'j>(evidence: impl Iterator<Item = &'e Evidence<'j>> + Clone) -> Vec<&'e Evidence<'j>> {
    let bounds_mb = || evidence.clone().filter(|it| it.claim == Claim::AtLeast).map(|it| it.amount);
    let successes_mb = || evidence.clone().filter(|it| it.is_of_success()).map(|it| it.amount);
    if bounds_mb().next().is_none() {
        return evidence.collect();
    }
    let p90_mb = quantile_of(successes_mb(), 900).unwrap_or(f64::INFINITY);
    let is_high = |mb: &f64| *mb > p90_mb;
    let are_bounds_more = bounds_mb().filter(is_high).count() > successes_mb().filter(is_high).count();
    let counts_above_mb = if are_bounds_more { p90_mb } else { successes_mb().fold(p90_mb, f64::max) };
    evidence.clone().filter(|it| it.claim != Claim::AtLeast || it.amount > counts_above_mb).collect()
}

/// What to ask for, and the peak that it was made to cover.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Cover {
    asked_mb: u32,
    peak_mb: u32,
}

struct Estimator<'a> {
    task: &'a Task<'a>,
    resource: Resource,
    requested_mb: Option<u32>,
    /// Oldest first.
    needs: Vec<&'a Evidence<'a>>,
}

impl Estimator<'_> {
    fn rounded_mb(&self, mb: f64) -> u32 {
        round_up(mb.max(1.0), space_step_mb(mb, self.task.config.memory_step_mb))
    }

    /// `padding` is a share of the peak. Neither it nor the schedd's rounding ever lifts the result
    /// above a request that the job kept to.
    #[inline]
    fn cover(&self, need: &Evidence, padding: f64) -> Cover {
        // A figure that the limit capped would fill any larger limit too, so it raises no request.
        if need.claim == Claim::AtLeast && need.job.reading(self.resource) == ReadingKind::Capped {
            let kept_mb = self.rounded_mb(need.amount).min(self.requested_mb.unwrap_or(u32::MAX));
            return Cover { asked_mb: kept_mb, peak_mb: kept_mb.min(ceil_u32(need.amount)) };
        }
        // A snapshot keeps only the lower end of a coarse bucket.
        let is_snapshot = need.job.stage == Stage::Running;
        let padded_mb =
            if is_snapshot { Bucket::of(need.amount as u32).next.into() } else { need.amount } * (1.0 + padding);
        let (wanted_mb, peak_mb) = match need.claim {
            Claim::MoreThan => (need.amount * KILL_RAISE, need.amount + 1.0),
            _ if self.resource == Resource::Memory && need.job.has(Mark::KillIsRounded) => {
                (as_schedd_rounds_mb(padded_mb), need.amount)
            }
            _ => (padded_mb, need.amount),
        };
        let (asked_mb, peak_mb) = (self.rounded_mb(wanted_mb), ceil_u32(peak_mb));
        let kept_to_mb = self.requested_mb.filter(|requested_mb| peak_mb <= *requested_mb);
        Cover { asked_mb: asked_mb.min(kept_to_mb.unwrap_or(u32::MAX)), peak_mb }
    }

    fn single_request(&self, num_settled: usize, trail: &mut Trail) -> (Option<Cover>, String) {
        let mut covers: Vec<Cover> = self.needs.iter().map(|need| self.cover(need, REQUEST_PADDING)).collect();
        let num_jobs = covers.len();
        let at = |covers: &mut [Cover], per_mille| quantile_by(covers, per_mille, Ord::cmp).unwrap_or_default();
        let of_recent = at(&mut covers[num_jobs.saturating_sub(RECENT_JOBS)..], 990);
        let high = at(&mut covers, 995).max(of_recent);
        let mut highest = at(&mut covers, 999).max(high);
        // A crowd of low samples must not push the largest peaks out of the quantile.
        if self.needs.iter().any(|need| need.claim == Claim::Likely) {
            let others = self.needs.iter().filter(|need| need.claim != Claim::Likely);
            highest =
                highest.max(at(&mut others.map(|need| self.cover(need, REQUEST_PADDING)).collect::<Vec<_>>(), 999));
        }
        let (resource, percent) = (self.resource, 100.0 * REQUEST_PADDING);
        // A killed job can ask for the most without having the largest peak.
        let peak_within = |limit: Cover| {
            covers.iter().filter(|cover| cover.asked_mb <= limit.asked_mb).map(|cover| cover.peak_mb).max().unwrap_or(0)
        };
        if trail.is_recording() {
            let (most_mb, all_mb) = (peak_within(high), peak_within(highest));
            trail.note(resource, format_args!("99.5% of jobs need at most {most_mb} MB and 99.9% at most {all_mb} MB"));
        }
        let (high_mb, highest_mb) = (high.asked_mb, highest.asked_mb);
        trail.note(
            resource,
            format_args!(
                "with peaks padded by {percent:.0}%, kills raised, and rounding: {high_mb} and {highest_mb} MB"
            ),
        );

        let needed = self.task.config.needs(self.task.config.min_request_jobs);
        match self.requested_mb {
            // Raising is safer than leaving things as they are, so it needs no more evidence.
            Some(requested_mb) if high_mb > requested_mb => {
                (Some(high), format!("raised: jobs need {} MB or more, and ask for {requested_mb}", high.peak_mb))
            }
            _ if num_settled < needed => {
                let jobs = counted(num_jobs, "job");
                (
                    None,
                    format!(
                        "a ladder from {jobs}; too few settled jobs for a single request: {num_settled}, {needed} needed"
                    ),
                )
            }
            // One wild peak does not raise the request of a whole task.
            Some(requested_mb) if highest_mb > requested_mb => (
                Some(Cover { asked_mb: requested_mb, ..high }),
                format!("held at the request, which at most 0.5% of {num_jobs} jobs exceed"),
            ),
            _ => (Some(highest), format!("{num_jobs} jobs peak at {} MB, plus padding", highest.peak_mb)),
        }
    }

    fn ladder_mb(&self, trail: &mut Trail) -> Vec<u32> {
        let padding = 0.01 + 0.5 / self.needs.len() as f64;
        let least_first_mb = self.least_first_rung_mb(padding);
        let mean_wall_s = mean(self.needs.iter().filter_map(|need| need.job.wall_s())).unwrap_or(1.0);
        let mut time_s_by_mb: BTreeMap<u32, f64> = BTreeMap::new();
        for need in &self.needs {
            let rung_mb = self.cover(need, padding.max(MIN_RUNG_PADDING_MB / need.amount)).asked_mb;
            *time_s_by_mb.entry(rung_mb.max(least_first_mb)).or_default() += need.job.wall_s().unwrap_or(mean_wall_s);
        }
        // Half an imaginary job beyond the largest, as in the Jeffreys prior for an event not yet seen,
        // keeps a small sample from hiding the tail.
        let largest_mb = *time_s_by_mb.keys().next_back().expect("there is a need");
        let larger_request_mb = self.requested_mb.filter(|requested_mb| *requested_mb > largest_mb);
        let beyond_mb = self.rounded_mb(2.0 * f64::from(largest_mb)).min(larger_request_mb.unwrap_or(u32::MAX));
        *time_s_by_mb.entry(beyond_mb).or_default() += 0.5 * mean_wall_s;
        // A ladder ends no lower than the request, so that no job is worse off than without it.
        if let Some(requested_mb) = larger_request_mb {
            time_s_by_mb.entry(requested_mb).or_default();
        }

        // Jobs that need more than the pool has climb every rung, so the rungs are chosen with that in view.
        let limit_mb = self.task.config.limit_mb(self.resource).unwrap_or(u32::MAX);
        let time_s_at_limit = time_s_by_mb.split_off(&limit_mb).into_values().reduce(|a, b| a + b);
        time_s_by_mb.extend(time_s_at_limit.map(|time_s| (limit_mb, time_s)));

        let demands: Vec<Demand> = time_s_by_mb.into_iter().map(|(mb, time_s)| Demand { mb, time_s }).collect();
        let ladder_mb = ladder::cheapest(&demands, self.requested_mb);
        let (percent, lost_percent) = (100.0 * padding, 100.0 * self.task.config.max_retry_share);
        trail.note(
            self.resource,
            format_args!(
                "with peaks padded by {percent:.1}%, a first attempt of {least_first_mb} MB or more loses at most \
                 {lost_percent:.0}% of jobs; the attempts that reserve least are {} MB",
                ladder_mb.iter().map(u32::to_string).collect::<Vec<_>>().join(", then ")
            ),
        );
        ladder_mb
    }

    /// The least that loses no more first attempts than is allowed, nor over half of the latest.
    fn least_first_rung_mb(&self, padding: f64) -> u32 {
        let enough_for = |needs: &[&Evidence], padding: f64, lost_per_mille: usize| {
            let mut rungs_mb: Vec<u32> = needs.iter().map(|need| self.cover(need, padding).asked_mb).collect();
            quantile_by(&mut rungs_mb, 1000 - lost_per_mille.min(999), Ord::cmp).unwrap_or(0)
        };
        let lost_per_mille = (1000.0 * self.task.config.max_retry_share) as usize;
        let latest = &self.needs[self.needs.len().saturating_sub(LATEST_JOBS)..];
        // One batch of large jobs must not hold the rung up for as long as it stays in the window.
        let lately = &self.needs[self.needs.len().saturating_sub(JOBS_OF_LATE)..];
        let usual_mb = enough_for(&self.needs, 0.0, lost_per_mille).min(enough_for(lately, 0.0, lost_per_mille / 2));
        // Jobs that did not succeed are never let go in that way: nobody knows how much they needed.
        let num_losable = self.needs.len() * lost_per_mille / 1000;
        let failed = self.needs.iter().filter(|need| !need.job.succeeded());
        let mut failed_mb: Vec<u32> = failed.map(|need| self.cover(need, 0.0).asked_mb).collect();
        let index = failed_mb.len().checked_sub(num_losable + 1);
        let of_failed_mb = index.map_or(0, |index| *failed_mb.select_nth_unstable(index).1);
        usual_mb.max(of_failed_mb).max(enough_for(latest, padding, lost_per_mille.max(500)))
    }
}
