//! The margin on a wall time: one for a sample that is too small to show the tail, and one from the rule's own errors.

use std::collections::VecDeque;

use super::settling::Settling;
use crate::policy::evidence::{Claim, Evidence, WindowPart};

/// The spread of the slow jobs is taken over this many of them.
const NUM_SLOW_JOBS: usize = 10;
/// Of the recent jobs, this many may be flukes. One more is a change.
const NUM_FLUKES: usize = 2;

/// The share of tuned jobs that may overrun, and what follows from it.
#[derive(Clone, Copy, Debug)]
pub struct Aim(pub f64);

impl Aim {
    /// The tail is placed where half of the aim lies beyond it. The other half is left for change.
    pub fn tail_share(self) -> f64 {
        self.0 / 2.0
    }

    /// The share of jobs that must fit, in thousandths.
    pub fn fitting_per_mille(self) -> usize {
        1000 - (1000.0 * self.0) as usize
    }

    /// Among this many jobs, one may overrun.
    pub fn num_recent_jobs(self) -> usize {
        ((1.0 / self.0).round() as usize).max(20)
    }

    /// Enough jobs to place the tail. Older ones would only hide a change for the better.
    pub fn num_era_jobs(self) -> usize {
        10 * self.num_recent_jobs()
    }

    /// The longest of the recent jobs, but for flukes. Reorders `recent`.
    pub fn recent_tail(self, recent: &mut [f64]) -> f64 {
        let num_flukes = NUM_FLUKES * recent.len() / self.num_recent_jobs();
        let Some(index) = recent.len().checked_sub(num_flukes + 1) else { return 0.0 };
        *recent.select_nth_unstable_by(index, f64::total_cmp).1
    }

    /// The longest of n jobs is passed by one in n + 1 of the next. Where that is too many, the tail is taken to go on
    /// falling as it does among the slowest jobs. `nth_longest` counts from 0.
    pub fn small_sample_margin(self, num_jobs: usize, tail: f64, nth_longest: impl Fn(usize) -> f64) -> f64 {
        let num_slow = NUM_SLOW_JOBS.min(num_jobs / 2).max(1);
        let slow = nth_longest(num_slow.min(num_jobs - 1));
        let decay = (1.0 - slow / tail).max(0.0) / (num_slow as f64 + 1.0).ln();
        let shortfall = 1.0 / ((num_jobs + 1) as f64 * self.tail_share());
        // Jobs that all took alike have still met only so many machines.
        let for_other_machines = 0.01 + 0.25 / (num_jobs as f64).sqrt();
        for_other_machines + decay * shortfall.max(1.0).ln()
    }
}

/// What the rule would have done to the jobs of the window, each judged by what had ended before it started.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Errors {
    pub num_judged: usize,
    pub num_overran: usize,
    /// The least that the estimates had to be multiplied by to keep to the aim, over the era and over the recent jobs.
    pub factor: f64,
}

impl Errors {
    /// `is_judged` tells the jobs that the rule is for. No job is judged before `min_jobs` have settled.
    pub fn of(
        evidence: &[Evidence],
        is_judged: impl Fn(&Evidence) -> bool,
        aim: Aim,
        min_jobs: usize,
        settling: Settling,
    ) -> Self {
        // A job that failed within its time may have failed of anything.
        let counts = |it: &&Evidence| {
            it.part == WindowPart::Ended
                && (it.claim != Claim::AtLeast || it.job.succeeded() || it.job.overran_advice())
        };
        let mut ended: Vec<&Evidence> = evidence.iter().rev().filter(counts).take(2 * aim.num_era_jobs()).collect();
        ended.reverse();
        let settled_at_s = |it: &&Evidence| it.job.start_s.saturating_add(settling.own_horizon_s(it) as u32);
        let mut settled_s: Vec<u32> = ended.iter().filter(|it| it.is_exact()).map(settled_at_s).collect();
        if settled_s.len() < min_jobs {
            return Self { num_judged: 0, num_overran: 0, factor: 1.0 };
        }
        let first_advice_s = *settled_s.select_nth_unstable(min_jobs - 1).1;

        // Each has its age, in judged jobs that have ended since. One that still runs may have overrun already.
        let judged = ended.iter().rev().copied().filter(|it| is_judged(it)).take(aim.num_era_jobs()).zip(0..);
        let running = evidence.iter().filter(|it| it.part == WindowPart::Running && is_judged(it));
        let mut trials: Vec<(u32, f64, Option<usize>)> =
            judged.map(|(it, age)| (it.job.start_s, it.amount, Some(age))).collect();
        trials.extend(running.map(|it| (it.job.start_s, it.amount, None)));
        trials.retain(|(start_s, ..)| *start_s >= first_advice_s);
        trials.sort_unstable_by_key(|(start_s, ..)| *start_s);

        let (mut past, mut ends) = (Past::new(aim), ended.iter().peekable());
        let (mut overruns, mut num_judged) = (Vec::new(), 0);
        for (start_s, need, age) in trials {
            while let Some(end) = ends.next_if(|it| it.job.end_s < start_s) {
                // A job that asked for less can raise the estimate, and never lower it.
                if end.claim != Claim::AtLeast || past.longest.first().is_none_or(|longest| end.amount > *longest) {
                    past.add(end.amount);
                }
            }
            if past.num_jobs < min_jobs {
                continue;
            }
            let error = past.error_of(need);
            overruns.extend(error.map(|error| (error, age.unwrap_or(0))));
            num_judged += usize::from(age.is_some() || error.is_some());
        }
        Self { num_judged, num_overran: overruns.len(), factor: least_factor(&overruns, num_judged, aim) }
    }
}

/// From each overrun's factor and age. An overrun fades as it ages, since one change is no proof of another.
fn least_factor(overruns: &[(f64, usize)], num_judged: usize, aim: Aim) -> f64 {
    let over = |num_jobs: usize, num_allowed: usize| {
        let faded = |(error, age): &(f64, usize)| error.powf(1.0 - *age as f64 / aim.num_era_jobs() as f64);
        let mut errors: Vec<f64> = overruns.iter().filter(|(_, age)| *age < num_jobs).map(faded).collect();
        errors.sort_unstable_by(|a, b| b.total_cmp(a));
        errors.get(num_allowed).copied().unwrap_or(1.0)
    };
    let of_era = over(aim.num_era_jobs(), (aim.0 * num_judged as f64) as usize);
    of_era.max(over(aim.num_recent_jobs(), NUM_FLUKES))
}

/// The jobs that have ended, as far as the estimate rests on them.
struct Past {
    aim: Aim,
    num_jobs: usize,
    /// Longest first.
    longest: Vec<f64>,
    max_longest: usize,
    recent: VecDeque<f64>,
    max_recent: usize,
}

impl Past {
    fn new(aim: Aim) -> Self {
        let max_longest = NUM_SLOW_JOBS.max((2.0 * aim.num_era_jobs() as f64 * aim.tail_share()) as usize) + 1;
        let max_recent = aim.num_recent_jobs();
        Self { aim, num_jobs: 0, longest: Vec::new(), max_longest, recent: VecDeque::new(), max_recent }
    }

    fn add(&mut self, need: f64) {
        self.num_jobs += 1;
        if self.longest.get(self.max_longest - 1).is_none_or(|least| need > *least) {
            self.longest.insert(self.longest.partition_point(|longer| *longer > need), need);
            self.longest.truncate(self.max_longest);
        }
        if self.recent.len() == self.max_recent {
            self.recent.pop_front();
        }
        self.recent.push_back(need);
    }

    /// How many times the estimate the need is, if it is more.
    fn error_of(&self, need: f64) -> Option<f64> {
        let of_all = self.longest[(self.num_jobs as f64 * self.aim.tail_share()) as usize];
        if need <= of_all {
            return None;
        }
        let tail = of_all.max(self.aim.recent_tail(&mut Vec::from(self.recent.clone())));
        let estimate = tail * (1.0 + self.aim.small_sample_margin(self.num_jobs, tail, |nth| self.longest[nth]));
        (need > estimate).then(|| need / estimate)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AIM: Aim = Aim(0.01);

    fn assert_near(found: f64, expected: f64) {
        assert!((found - expected).abs() < 0.001, "{found}, where {expected} is right");
    }

    #[test]
    fn few_jobs_that_differ_get_a_wide_margin_and_many_get_almost_none() {
        // 1% + 25% / 5.
        assert_near(AIM.small_sample_margin(25, 100.0, |_| 100.0), 0.06);
        // And 0.5 / ln 11 x ln(200 / 26) = 0.425, if the 11th longest took half as long.
        assert_near(AIM.small_sample_margin(25, 100.0, |_| 50.0), 0.485);
        assert_near(AIM.small_sample_margin(625, 100.0, |_| 50.0), 0.02);
        // For an aim of 10%, 25 jobs reach the tail.
        assert_near(Aim(0.1).small_sample_margin(25, 100.0, |_| 50.0), 0.06);
    }

    #[test]
    fn overruns_within_the_aim_add_nothing_and_a_burst_adds_at_once() {
        let spread_out: Vec<(f64, usize)> = (0..10).map(|nth| (4.0, 100 * nth)).collect();
        assert_eq!(least_factor(&spread_out, 1000, AIM), 1.0);
        assert_eq!(least_factor(&[(4.0, 0), (3.0, 0)], 1000, AIM), 1.0);
        assert_eq!(least_factor(&[(4.0, 0), (3.0, 0), (2.0, 0)], 1000, AIM), 2.0);
    }

    #[test]
    fn a_burst_fades_to_its_square_root_in_half_an_era() {
        assert_near(least_factor(&[(4.0, 500); 11], 1000, AIM), 2.0);
    }

    #[test]
    fn an_error_is_measured_from_the_padded_tail() {
        let mut past = Past::new(AIM);
        (0..25).for_each(|_| past.add(100.0));
        assert_eq!(past.error_of(105.0), None);
        assert_near(past.error_of(212.0).unwrap(), 2.0);
    }
}
