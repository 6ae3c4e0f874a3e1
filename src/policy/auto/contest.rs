//! Which rule would have cost a task least.
//!
//! The task's window is replayed under each rule. A rule learns from the jobs that had ended at a few points in time,
//! and is charged for those that started next. The plainer rule stands unless another is clearly cheaper, so an input
//! size that says nothing changes nothing.

use std::fmt;

use super::curve::{Curve, Point};
use crate::model::resource::Resource;
use crate::model::words::counted;
use crate::policy::Trail;
use crate::policy::evidence::{Claim, Evidence, KILL_RAISE, WindowPart};
use crate::policy::steps::{quantile_of, smallest_that_matters};

/// A larger window is thinned to no more than about this many jobs.
const REPLAYED_JOBS: usize = 1000;
/// No rule is learnt from, or judged on, fewer.
const MIN_JOBS: usize = 5;
/// A replayed rule adds a twentieth, as the estimators pad and round.
const PADDING: f64 = 1.05;
/// A rule of the whole task has held for a request if it gave too little to at most one of this many of its jobs.
const JOBS_A_MISS: usize = 5;
/// A rule is clearly cheaper if it saves this share of the waste, and the jobs' votes for it are this many standard
/// deviations above chance.
const MIN_SAVED_SHARE: f64 = 0.05;
const MIN_SIGNIFICANCE: f64 = 2.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rule {
    /// Whether it learns from the jobs of every request, and not only from those of one.
    pub is_of_whole_task: bool,
    pub follows_input: bool,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match (self.is_of_whole_task, self.follows_input) {
            (false, false) => "by request",
            (false, true) => "by input size",
            (true, false) => "the whole task",
            (true, true) => "the whole task by input size",
        })
    }
}

pub struct Verdict {
    pub winner: Rule,
    /// A rule of the whole task that has held for the request's jobs. It serves while they are too few.
    pub stand_in: Option<Rule>,
}

/// A job that has ended, and what it needed.
#[derive(Clone, Copy)]
struct Trial {
    start_s: u32,
    end_s: u32,
    job: u64,
    size: Option<f64>,
    need: f64,
    /// What one unit too much costs: a job holds its memory for as long as it runs.
    weight: f64,
    is_own: bool,
}

/// What one rule would have done to one job.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Charge {
    waste: f64,
    /// The sum of its attempts.
    reserved: f64,
    is_too_small: bool,
}

/// A rule, and its charge for each job in the order of their starts. A job that came too early has none.
struct Record {
    rule: Rule,
    charges: Vec<Option<Charge>>,
}

pub struct Contest<'t> {
    pub resource: Resource,
    pub requested: Option<u32>,
    /// A replayed rule gives what this many in a thousand of the jobs before had fitted.
    pub fitting_per_mille: usize,
    pub trail: &'t mut Trail,
}

impl Contest<'_> {
    /// `others` are the jobs of the task's other requests, where they are worth a try.
    pub fn hold(&mut self, own: &[Evidence], others: &[Evidence]) -> Verdict {
        if others.is_empty() && !has_varied_sizes(own) {
            self.trail.note(
                self.resource,
                format_args!("by request is the only rule: no input size or other request could tell more"),
            );
            return Verdict { winner: Rule::default(), stand_in: None };
        }
        let own_trials: Vec<Trial> = self.trials(own, true).collect();
        let by_request = self.best_of(own_trials.clone(), false, has_varied_sizes(own)).0;
        if others.is_empty() {
            return Verdict { winner: by_request.rule, stand_in: None };
        }

        let all_trials = own_trials.into_iter().chain(self.trials(others, false)).collect();
        let (mut whole_task, trials) = self.best_of(all_trials, true, has_varied_sizes(others));
        let mut are_own = trials.iter().map(|trial| trial.is_own);
        whole_task.charges.retain(|_| are_own.next() == Some(true));
        if !self.has_held(&whole_task) {
            return Verdict { winner: by_request.rule, stand_in: None };
        }
        let stand_in = Some(whole_task.rule);
        Verdict { winner: self.cheaper(by_request, whole_task).rule, stand_in }
    }

    fn trials(&self, evidence: &[Evidence], is_own: bool) -> impl Iterator<Item = Trial> {
        let resource = self.resource;
        let ended = evidence.iter().rev().filter(|it| it.part == WindowPart::Ended && it.claim != Claim::AtLeast);
        // The hash of a job's id picks the same jobs each time, from the whole window.
        let one_in = evidence.len().div_ceil(REPLAYED_JOBS).next_power_of_two() as u64;
        ended.filter(move |it| it.job.job.is_multiple_of(one_in)).map(move |it| Trial {
            start_s: it.job.start_s,
            end_s: it.job.end_s,
            job: it.job.job,
            size: it.job.input_size.get(),
            need: (it.amount * if it.is_of_success() { 1.0 } else { KILL_RAISE }).max(smallest_that_matters(resource)),
            weight: if resource == Resource::WallTime { 1.0 } else { it.job.wall_s().unwrap_or(1.0) },
            is_own,
        })
    }

    /// Of one value for all `trials` and a value by their size. Also returns the trials in the order of the charges.
    fn best_of(&mut self, mut trials: Vec<Trial>, is_of_whole_task: bool, has_sizes: bool) -> (Record, Vec<Trial>) {
        trials.sort_unstable_by_key(|trial| (trial.start_s, trial.job));
        let [level, by_input] = self.replay(&trials, has_sizes);
        let record = |follows_input, charges| Record { rule: Rule { is_of_whole_task, follows_input }, charges };
        let (level, by_input) = (record(false, level), record(true, by_input));
        (if has_sizes { self.cheaper(level, by_input) } else { level }, trials)
    }

    /// The charges of one value for all jobs, and those of a value by size.
    fn replay(&self, trials: &[Trial], has_sizes: bool) -> [Vec<Option<Charge>>; 2] {
        let mut charges = [vec![None; trials.len()], vec![None; trials.len()]];
        let mut by_size: Vec<(usize, Point)> = Vec::new();
        if has_sizes {
            let point = |(index, trial): (usize, &Trial)| Some((index, Point { size: trial.size?, need: trial.need }));
            by_size.extend(trials.iter().enumerate().filter_map(point));
            by_size.sort_unstable_by(|a, b| a.1.size.total_cmp(&b.1.size));
        }
        let per_mille = self.fitting_per_mille;
        let (mut first, mut end) = (trials.len() * 3 / 4, trials.len());
        // Jobs that all started together could learn from none. They are judged as if they had run one by one.
        let num_known = |first: usize| trials.iter().filter(|trial| trial.end_s < trials[first].start_s).count();
        let is_one_wave = first > 0 && 2 * num_known(first) < first;
        // The last quarter is judged by all before it, and then each time half of what is left.
        while first >= MIN_JOBS {
            let is_known = |index: usize| index < first && (is_one_wave || trials[index].end_s < trials[first].start_s);
            let needs: Vec<f64> = (0..first).filter(|index| is_known(*index)).map(|index| trials[index].need).collect();
            if needs.len() < MIN_JOBS {
                break;
            }
            let level = quantile_of(needs.into_iter(), per_mille).expect("there are needs");
            let points: Vec<Point> = by_size.iter().filter(|(index, _)| is_known(*index)).map(|it| it.1).collect();
            let fit = Curve::fit(&points).and_then(|curve| {
                Some((quantile_of(points.iter().map(|job| job.need / curve.at(job.size)), per_mille)?, curve))
            });
            for (index, trial) in trials.iter().enumerate().take(end).skip(first) {
                charges[0][index] = Some(self.charge(trial, level));
                let by_input =
                    fit.as_ref().map(|(factor, curve)| trial.size.map_or(level, |size| factor * curve.at(size)));
                charges[1][index] = by_input.map(|amount| self.charge(trial, amount));
            }
            (first, end) = (first / 2, first);
        }
        charges
    }

    /// An attempt that is too small is lost whole, and the next has twice as much.
    fn charge(&self, trial: &Trial, amount: f64) -> Charge {
        let sufficient_request = self.requested.map(f64::from).filter(|requested| *requested >= trial.need);
        let capped = |amount: f64| sufficient_request.map_or(amount, |requested| amount.min(requested));
        let (mut attempt, mut lost) = (capped(PADDING * amount), 0.0);
        while attempt < trial.need {
            (attempt, lost) = (capped(2.0 * attempt), lost + attempt);
        }
        Charge {
            waste: trial.weight * (lost + attempt - trial.need),
            reserved: lost + attempt,
            is_too_small: lost > 0.0,
        }
    }

    fn has_held(&mut self, record: &Record) -> bool {
        let charges = || record.charges.iter().flatten();
        let (num_judged, num_missed) = (charges().count(), charges().filter(|charge| charge.is_too_small).count());
        let has_held = num_judged >= MIN_JOBS && JOBS_A_MISS * num_missed <= num_judged;
        if !has_held {
            let jobs = counted(num_judged, "job");
            let step = format_args!(
                "{} is not proven: it gave too little to {num_missed} of {jobs} with this request",
                record.rule
            );
            self.trail.note(self.resource, step);
        }
        has_held
    }

    fn cheaper(&mut self, plain: Record, challenger: Record) -> Record {
        let comparison = Comparison::of(&plain.charges, &challenger.charges);
        let (jobs, percent) = (counted(comparison.num_jobs, "job"), 100.0 * comparison.saved_share());
        let (old, new) = (plain.rule, challenger.rule);
        let step = match comparison {
            _ if comparison.is_clear() => {
                format_args!("{new} wins over {old}: it would have wasted {percent:.0}% less on {jobs}")
            }
            Comparison { num_jobs: ..MIN_JOBS, .. } => {
                format_args!("{old} stands: too few jobs have ended to judge {new}")
            }
            _ if percent > 0.0 => {
                format_args!("{old} stands: {new} would have wasted {percent:.0}% less on {jobs}, which may be chance")
            }
            _ => format_args!("{old} wins over {new}, which would have wasted {:.0}% more on {jobs}", percent.abs()),
        };
        self.trail.note(self.resource, step);
        if comparison.is_clear() { challenger } else { plain }
    }
}

/// Whether most jobs state a size, and not all the same. Running jobs without one could be in no range's evidence.
fn has_varied_sizes(evidence: &[Evidence]) -> bool {
    let mut sizes = evidence.iter().filter_map(|it| it.job.input_size.get());
    let most_have_one = |part| {
        let of_part = evidence.iter().filter(|it| it.part == part);
        2 * of_part.clone().filter(|it| it.job.input_size.get().is_some()).count() >= of_part.count()
    };
    let Some(first) = sizes.next() else { return false };
    sizes.any(|size| size != first) && most_have_one(WindowPart::Ended) && most_have_one(WindowPart::Running)
}

/// Two rules on the jobs that both were charged for.
#[derive(Clone, Copy, Default)]
struct Comparison {
    num_jobs: usize,
    plain_waste: f64,
    saved: f64,
    /// Each job votes by the logarithm of the ratio of what it reserved, so that a few large jobs do not decide.
    votes: f64,
    squared_votes: f64,
}

impl Comparison {
    fn of(plain: &[Option<Charge>], challenger: &[Option<Charge>]) -> Self {
        let mut sums = Self::default();
        for (plain, challenger) in plain.iter().zip(challenger).filter_map(|(a, b)| a.zip(*b)) {
            let saved = plain.waste - challenger.waste;
            sums.num_jobs += 1;
            sums.plain_waste += plain.waste;
            sums.saved += saved;
            let vote = (plain.reserved / challenger.reserved).ln();
            sums.votes += vote;
            sums.squared_votes += vote * vote;
        }
        sums
    }

    fn saved_share(&self) -> f64 {
        self.saved / self.plain_waste.max(f64::MIN_POSITIVE)
    }

    /// The saving must be worth more autoclusters, and be more than the luck of a few jobs.
    fn is_clear(&self) -> bool {
        self.num_jobs >= MIN_JOBS
            && self.saved_share() >= MIN_SAVED_SHARE
            && self.votes >= MIN_SIGNIFICANCE * self.squared_votes.sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A job of one second that starts at `start_s`.
    fn trial(start_s: u32, size: f64, need: f64) -> Trial {
        Trial { start_s, end_s: start_s + 1, job: start_s.into(), size: Some(size), need, weight: 1.0, is_own: true }
    }

    fn with_contest<T>(requested: Option<u32>, look: impl Fn(&mut Contest) -> T) -> T {
        look(&mut Contest {
            resource: Resource::Memory,
            requested,
            fitting_per_mille: 900,
            trail: &mut Trail::default(),
        })
    }

    #[test]
    fn a_lost_attempt_is_charged_whole_and_none_passes_a_request_that_is_enough() {
        let waste = |requested, need| with_contest(requested, |it| it.charge(&trial(0, 1.0, need), 100.0).waste);
        // 105 - 100; 105 + 210 + 420 - 300; 105 + 210 + 350 - 300.
        assert_eq!([waste(None, 100.0), waste(None, 300.0), waste(Some(350), 300.0)], [5.0, 435.0, 365.0]);
    }

    #[test]
    fn a_job_is_judged_only_by_what_had_ended_before_it_started() {
        // The sixth job needs 1,000, and still runs when the last two start. They get 105, and waste 5.
        let mut trials: Vec<Trial> = (0..8).map(|nth| trial(10 * nth, 1.0, 100.0)).collect();
        (trials[5].need, trials[5].end_s) = (1000.0, 500);
        let [level, _] = with_contest(None, |it| it.replay(&trials, false));
        let wastes: Vec<Option<f64>> = level.iter().map(|charge| charge.map(|it| it.waste)).collect();
        assert_eq!(wastes, [None, None, None, None, None, None, Some(5.0), Some(5.0)]);
    }

    #[test]
    fn the_size_wins_only_where_it_tells_the_need_also_in_a_single_wave() {
        let follows_input = |gap_s: u32, need_of: fn(u32) -> f64| {
            let job =
                |nth: u32| Trial { job: nth.into(), ..trial(gap_s * nth, (1 + nth % 2 * 9).into(), need_of(nth)) };
            with_contest(None, |it| it.best_of((0..40).map(job).collect(), false, true).0.rule.follows_input)
        };
        for gap_s in [10, 0] {
            assert!(follows_input(gap_s, |nth| [100.0, 1000.0][nth as usize % 2]));
            assert!(!follows_input(gap_s, |nth| [100.0, 1000.0][nth as usize / 2 % 2]));
        }
    }
}
