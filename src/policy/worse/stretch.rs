//! Whether the latest edited runs went badly more often than chance allows.
//!
//! A *stretch* is all the edited runs from some bad one on. Each is tested, so that a handful of new runs count
//! as much after a long, healthy past as they do in a new task.

use std::fmt;

use crate::model::sample::Sample;

pub const MIN_BAD_RUNS: usize = 4;
/// A stretch must be this many times likelier under a share of its own than under the baseline, times the number
/// of edited runs. A larger task has more stretches that could look bad by chance.
const MIN_ODDS_A_RUN: f64 = 1000.0;
/// It must also be clearly worse: by this factor than the plan, or by this one than other runs.
const FACTOR_OVER_PLAN: f64 = 1.5;
const FACTOR_OVER_OTHERS: f64 = 2.0;
/// It is compared with the latest other runs: this many for each of its own, and no fewer than this.
const OTHERS_A_RUN: usize = 4;
const MIN_OTHERS_COMPARED: usize = 50;
/// A pause is this many unedited runs in a row, or more.
const MIN_PAUSE_RUNS: usize = 20;
/// Editing is tried again after a pause of this many runs for each bad one. Each further pause is this many times longer.
const PAUSE_FACTOR: usize = 4;
const MAX_TRIES_AGAIN: u32 = 3;
/// Each costs a pass over the runs.
const MAX_PAUSES_LOOKED_AT: usize = 8;

#[derive(Clone, Copy)]
pub struct Run {
    pub is_edited: bool,
    pub is_bad: bool,
    /// Its record shows how much it needed, so later advice has learnt from it.
    pub shows_its_need: bool,
    pub start_s: u32,
    /// An order that does not depend on how the run went.
    submit_order: (u32, u64),
}

impl Run {
    pub fn new(job: &Sample, is_edited: bool, is_bad: bool) -> Self {
        let submit_order = (job.submit_s().unwrap_or(job.start_s), job.job);
        Self { is_edited, is_bad, shows_its_need: false, start_s: job.start_s, submit_order }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Baseline {
    /// The share of edited runs that may go badly.
    Planned(f64),
    /// What the unedited runs do.
    Others,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    num_bad: usize,
    num_runs: usize,
}

impl Tally {
    pub fn of(are_bad: impl Iterator<Item = bool>) -> Self {
        are_bad.fold(Self::default(), Self::with)
    }

    pub fn share(self) -> f64 {
        self.num_bad as f64 / self.num_runs.max(1) as f64
    }

    fn with(self, is_bad: bool) -> Self {
        self.plus(Self { num_bad: is_bad.into(), num_runs: 1 })
    }

    fn plus(self, other: Self) -> Self {
        Self { num_bad: self.num_bad + other.num_bad, num_runs: self.num_runs + other.num_runs }
    }

    /// The logarithm of how much likelier these runs are under their own share than under `share`.
    fn log_odds_against(self, share: f64) -> f64 {
        let term =
            |count: usize, own: f64, other: f64| if count == 0 { 0.0 } else { count as f64 * (own / other).ln() };
        term(self.num_bad, self.share(), share) + term(self.num_runs - self.num_bad, 1.0 - self.share(), 1.0 - share)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.num_bad, self.num_runs)
    }
}

/// Some runs in order, with the tally of any range of them at hand.
struct Series {
    runs: Vec<Run>,
    num_bad_before: Vec<usize>,
}

impl Series {
    fn new(runs: Vec<Run>) -> Self {
        let mut num_bad_before = vec![0];
        for (index, run) in runs.iter().enumerate() {
            num_bad_before.push(num_bad_before[index] + usize::from(run.is_bad));
        }
        Self { runs, num_bad_before }
    }

    /// Of up to `count` runs, just before the one at `end`.
    fn before(&self, end: usize, count: usize) -> Tally {
        let first = end.saturating_sub(count);
        Tally { num_bad: self.num_bad_before[end] - self.num_bad_before[first], num_runs: end - first }
    }

    fn latest(&self, count: usize) -> Tally {
        self.before(self.runs.len(), count)
    }
}

pub struct Stretch {
    pub edited: Tally,
    /// What it was compared with, unless that is the plan.
    pub others: Tally,
    log_odds: f64,
    /// Whether the cause may have passed: the advice has learnt from the bad runs, or far more went well before them.
    may_have_passed: bool,
}

/// The worst stretch that a pause has not made up for. `runs` are in the order of their starts.
pub fn standing(runs: &[Run], baseline: Baseline) -> Option<Stretch> {
    let (mut pauses, mut end) = (Vec::new(), 0);
    for alike in runs.chunk_by(|a, b| a.is_edited == b.is_edited) {
        end += alike.len();
        if !alike[0].is_edited && alike.len() >= MIN_PAUSE_RUNS {
            pauses.push(end - alike.len()..end);
        }
    }
    let (mut judged_from, mut num_tries) = (0, 0);
    for pause in &pauses[pauses.len().saturating_sub(MAX_PAUSES_LOOKED_AT)..] {
        let Some(stretch) = worst(&runs[..pause.end], judged_from, baseline) else { continue };
        let runs_needed = stretch.edited.num_bad * PAUSE_FACTOR.pow(num_tries + 1);
        if stretch.may_have_passed && num_tries < MAX_TRIES_AGAIN && pause.len() >= runs_needed {
            (judged_from, num_tries) = (pause.end, num_tries + 1);
        }
    }
    worst(runs, judged_from, baseline)
}

/// Of the stretches that begin at `judged_from` or later.
fn worst(runs: &[Run], judged_from: usize, baseline: Baseline) -> Option<Stretch> {
    let of_kind =
        |runs: &[Run], is_edited| runs.iter().filter(|run| run.is_edited == is_edited).copied().collect::<Vec<_>>();
    let mut edited = of_kind(runs, true);
    let num_unjudged = runs[..judged_from].iter().filter(|run| run.is_edited).count();
    if baseline != Baseline::Others {
        // A job that has lost a start has its last one late, so by their starts a wave's losses would all come last.
        edited[num_unjudged..].sort_by_key(|run| run.submit_order);
    }
    let (edited, others) = (Series::new(edited), Series::new(of_kind(runs, false)));
    let min_log_odds = (MIN_ODDS_A_RUN * edited.runs.len() as f64).ln();

    let (mut worst, mut num_showing_need) = (None::<Stretch>, 0);
    for first in (num_unjudged..edited.runs.len()).rev().filter(|index| edited.runs[*index].is_bad) {
        num_showing_need += usize::from(edited.runs[first].shows_its_need);
        let own = edited.latest(edited.runs.len() - first);
        if own.num_bad < MIN_BAD_RUNS {
            continue;
        }
        let compared = match baseline {
            Baseline::Planned(share) => {
                (own.share() > FACTOR_OVER_PLAN * share).then(|| (Tally::default(), own.log_odds_against(share)))
            }
            Baseline::Others => compare_with_others(own, first, &edited, &others),
        };
        let to_beat = worst.as_ref().map_or(min_log_odds, |worst| worst.log_odds);
        if let Some((others, log_odds)) = compared.filter(|(_, log_odds)| *log_odds >= to_beat) {
            let earlier = edited.before(first, first);
            let went_well_before =
                earlier.num_runs - earlier.num_bad >= PAUSE_FACTOR * own.num_runs.max(earlier.num_bad);
            let may_have_passed = went_well_before || 2 * num_showing_need > own.num_bad;
            worst = Some(Stretch { edited: own, others, log_odds, may_have_passed });
        }
    }
    worst
}

/// What the stretch that begins at `first` is compared with, and the odds. `None` unless it is clearly worse.
fn compare_with_others(own: Tally, first: usize, edited: &Series, others: &Series) -> Option<(Tally, f64)> {
    // Unedited runs that go as badly, beside the stretch or after it, show that we were not the cause.
    let start_s = edited.runs[first].start_s;
    let num_since = others.runs.len() - others.runs.partition_point(|run| run.start_s < start_s);
    let enough_to_show_it = (2.0 * MIN_BAD_RUNS as f64 / own.share()) as usize;
    let recent = others.latest(num_since.max(enough_to_show_it));
    // A task whose jobs are all edited has only its earlier ones to be compared with.
    let num_wanted = (OTHERS_A_RUN * own.num_runs).max(MIN_OTHERS_COMPARED);
    let usual = others.latest(num_wanted);
    let usual = usual.plus(edited.before(first, num_wanted - usual.num_runs));

    let is_worse = own.share() > FACTOR_OVER_OTHERS * usual.share().max(recent.share());
    let common_share = own.plus(usual).share();
    is_worse.then(|| (usual, own.log_odds_against(common_share) + usual.log_odds_against(common_share)))
}
