//! A task's newest finished jobs, in order, at 40 bytes each.
//!
//! They lie in short runs, so that a late job moves few others, and a growing task leaves no large
//! holes in the heap. What many jobs of a run have in common, such as their request, is kept once.

use super::{Arrival, keep_better};
use crate::records::sample::{Measure, Outcome, Sample, Stage};

const MAX_JOBS_A_RUN: usize = 128;

/// Records of one job that disagree on its times take a place each, and [`super::Window::jobs`] picks
/// between them. Were one to displace the other here, it would matter which was evicted first.
type Place = (u32, u32, u64);

#[derive(Clone, Debug, Default)]
pub struct Newest {
    /// None is empty.
    runs: Vec<Run>,
    len: usize,
}

impl Newest {
    pub fn len(&self) -> usize {
        self.len
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = Sample> {
        self.runs.iter().flat_map(Run::samples)
    }

    pub fn oldest_end_s(&self) -> Option<u32> {
        Some(self.runs.first()?.jobs[0].end_s)
    }

    /// Whether `sample` would be the oldest, and a new one.
    pub fn is_before_all(&self, sample: &Sample) -> bool {
        self.runs.first().is_some_and(|run| place(sample) < run.jobs[0].place())
    }

    pub fn insert(&mut self, sample: Sample) -> Arrival {
        if self.runs.is_empty() {
            self.runs = vec![Run::default()];
        }
        // Jobs arrive nearly in order, so the search starts from the newest.
        let is_at_or_before = |job: &Job| job.place() <= place(&sample);
        let run_index = self.runs.iter().rposition(|run| run.starts_at <= place(&sample)).unwrap_or(0);
        let run = &mut self.runs[run_index];
        let index = run.jobs.iter().rposition(is_at_or_before).map_or(0, |before| before + 1);
        if let Some(held) = run.jobs[..index].last().filter(|held| held.place() == place(&sample)) {
            let mut standing = run.sample(held);
            let arrival = keep_better(&mut standing, sample);
            run.jobs[index - 1] = run.job(standing);
            return arrival;
        }

        let job = run.job(sample);
        if run.jobs.len() == run.jobs.capacity() {
            // Doubling would waste half of the memory of a million small tasks.
            run.jobs.reserve_exact((run.jobs.len() / 8).max(run.jobs.len().min(4)).max(1));
        }
        run.jobs.insert(index, job);
        if run.jobs.len() > MAX_JOBS_A_RUN {
            let samples: Vec<Sample> = run.samples().collect();
            let (older, newer) = samples.split_at(MAX_JOBS_A_RUN / 2);
            self.runs.splice(run_index..=run_index, [Run::of(older), Run::of(newer)]);
        }
        self.len += 1;
        Arrival::New
    }

    pub fn pop_oldest(&mut self) -> Option<Sample> {
        let run = self.runs.first_mut()?;
        let job = run.jobs.remove(0);
        let oldest = run.sample(&job);
        if run.jobs.is_empty() {
            self.runs.remove(0);
        }
        self.len -= 1;
        Some(oldest)
    }
}

fn place(sample: &Sample) -> Place {
    (sample.end_s, sample.start_s, sample.job)
}

#[derive(Clone, Debug, Default)]
struct Run {
    /// Every job of an earlier run lies before this.
    starts_at: Place,
    jobs: Vec<Job>,
    kinds: Vec<Kind>,
}

/// The part of a [`Sample`] that differs from job to job.
#[derive(Clone, Copy, Debug)]
struct Job {
    end_s: u32,
    start_s: u32,
    job: u64,
    measures: [Measure; 5],
    centi_hs06: u16,
    kind: u8,
}

const _: () = assert!(size_of::<Job>() == 40);

/// The rest of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Kind {
    stage: Stage,
    outcome: Outcome,
    counts: [u16; 4],
    requests: [Measure; 3],
    site: u32,
}

impl Job {
    fn place(&self) -> Place {
        (self.end_s, self.start_s, self.job)
    }
}

impl Run {
    fn of(samples: &[Sample]) -> Self {
        let mut run = Self { starts_at: place(&samples[0]), ..Self::default() };
        run.jobs = samples.iter().map(|sample| run.job(*sample)).collect();
        run
    }

    fn samples(&self) -> impl Iterator<Item = Sample> {
        self.jobs.iter().map(|job| self.sample(job))
    }

    fn job(&mut self, sample: Sample) -> Job {
        let Sample { end_s, start_s, job, centi_hs06, stage, outcome, site, .. } = sample;
        let counts = [sample.marks, sample.cores, sample.requested_cores, sample.advised_wall_min];
        let requests = [sample.granted_mb, sample.requested_mb, sample.requested_wall_min];
        let measures = [sample.wall_s, sample.cpu_s, sample.used_mb, sample.enforced_mb, sample.usage_mb];
        let kind = self.number_of(Kind { stage, outcome, counts, requests, site });
        Job { end_s, start_s, job, measures, centi_hs06, kind }
    }

    #[rustfmt::skip]
    fn sample(&self, job: &Job) -> Sample {
        let Job { end_s, start_s, job, measures: [wall_s, cpu_s, used_mb, enforced_mb, usage_mb], centi_hs06, kind } = *job;
        let Kind { stage, outcome, counts, requests, site } = self.kinds[usize::from(kind)];
        let [marks, cores, requested_cores, advised_wall_min] = counts;
        let [granted_mb, requested_mb, requested_wall_min] = requests;
        Sample {
            end_s, start_s, job, stage, outcome, marks, wall_s, cpu_s, cores, used_mb, enforced_mb, usage_mb, granted_mb,
            requested_mb, requested_wall_min, requested_cores, advised_wall_min, centi_hs06, site,
        }
    }

    fn number_of(&mut self, kind: Kind) -> u8 {
        if let Some(number) = self.kinds.iter().rposition(|known| *known == kind) {
            return number as u8;
        }
        if self.kinds.len() > u8::MAX.into() {
            // Most belong to jobs that have been replaced or have left.
            *self = Self { starts_at: self.starts_at, ..Self::of(&self.samples().collect::<Vec<_>>()) };
        }
        self.kinds.reserve_exact(1);
        self.kinds.push(kind);
        (self.kinds.len() - 1) as u8
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    /// Every field differs from every other, so that a mix-up shows.
    fn sample(end_s: u32, variant: u16) -> Sample {
        let [wall_s, cpu_s, used_mb, enforced_mb, usage_mb, granted_mb, requested_mb, requested_wall_min] =
            std::array::from_fn(|index| Measure::new(f64::from(variant) * 8.0 + index as f64));
        let [marks, cores, requested_cores, advised_wall_min, centi_hs06] = [1, 2, 3, 4, 5].map(|step| variant + step);
        let (start_s, job, stage, outcome, site) = (end_s / 2, 7, Stage::Verdict, Outcome::Failed, 9);
        #[rustfmt::skip]
        return Sample {
            end_s, start_s, job, stage, outcome, marks, wall_s, cpu_s, cores, used_mb, enforced_mb, usage_mb, granted_mb,
            requested_mb, requested_wall_min, requested_cores, advised_wall_min, centi_hs06, site,
        };
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, ..crate::testing::seeded() })]

        #[test]
        fn it_holds_what_a_plain_ordered_map_would(
            arrivals in prop::collection::vec((0..200_u32, 0..2000_u16), 1..2000),
            max_jobs in prop::sample::select(&[1, 100, 300, 10_000]),
        ) {
            let (mut newest, mut model) = (Newest::default(), BTreeMap::new());
            for (index, (delay_s, variant)) in arrivals.into_iter().enumerate() {
                let sample = sample(index as u32 + delay_s, variant);
                let expected = match model.get(&place(&sample)) {
                    None => Arrival::New,
                    Some(held) if sample.precedence(held).is_gt() => Arrival::Revised,
                    Some(_) => Arrival::Repeated,
                };
                if expected != Arrival::Repeated {
                    model.insert(place(&sample), sample);
                }
                prop_assert_eq!(newest.insert(sample), expected);
                if model.len() > max_jobs {
                    prop_assert_eq!(newest.pop_oldest(), model.pop_first().map(|(_, oldest)| oldest));
                }
            }
            prop_assert!(newest.len() == model.len() && newest.iter().eq(model.into_values()));
        }
    }
}
