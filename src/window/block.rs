//! A few neighbouring jobs, packed into 48 bytes each.
//!
//! Jobs of one task mostly agree on their request, their site and their outcome. Each distinct
//! combination of those is kept once for a block, as a template that its jobs point to.

use crate::model::sample::Sample;
use crate::model::values::{Count, Measure};

/// Where a record stands among a task's records.
///
/// Two records of one job that disagree on its times take a place each, and the view picks between
/// them. If one displaced the other here, the result would depend on which was evicted first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub end_s: u32,
    start_s: u32,
    pub job: u64,
}

impl Place {
    pub fn of(sample: &Sample) -> Self {
        Self { end_s: sample.end_s, start_s: sample.start_s, job: sample.job }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Every job of an earlier block lies before this.
    pub lower_bound: Place,
    /// A search needs them in the order of their places.
    jobs: Vec<PackedJob>,
    /// Samples with the fields of a [`PackedJob`] left blank.
    templates: Vec<Sample>,
}

/// The fields of a [`Sample`] that differ from job to job.
#[derive(Clone, Copy, Debug, Default)]
struct PackedJob {
    end_s: u32,
    start_s: u32,
    job: u64,
    wall_s: Measure,
    cpu_s: Measure,
    used_mb: Measure,
    enforced_mb: Measure,
    usage_mb: Measure,
    disk_used_mb: Measure,
    input_size: Measure,
    centi_hs06: Count,
    template: u8,
}

const _: () = assert!(size_of::<PackedJob>() == 48);

impl PackedJob {
    fn of(sample: &Sample, template: u8) -> Self {
        Self {
            end_s: sample.end_s,
            start_s: sample.start_s,
            job: sample.job,
            wall_s: sample.wall_s,
            cpu_s: sample.cpu_s,
            used_mb: sample.used_mb,
            enforced_mb: sample.enforced_mb,
            usage_mb: sample.usage_mb,
            disk_used_mb: sample.disk_used_mb,
            input_size: sample.input_size,
            centi_hs06: sample.centi_hs06,
            template,
        }
    }

    fn written_over(&self, template: &Sample) -> Sample {
        Sample {
            end_s: self.end_s,
            start_s: self.start_s,
            job: self.job,
            wall_s: self.wall_s,
            cpu_s: self.cpu_s,
            used_mb: self.used_mb,
            enforced_mb: self.enforced_mb,
            usage_mb: self.usage_mb,
            disk_used_mb: self.disk_used_mb,
            input_size: self.input_size,
            centi_hs06: self.centi_hs06,
            ..*template
        }
    }

    fn place(&self) -> Place {
        Place { end_s: self.end_s, start_s: self.start_s, job: self.job }
    }
}

impl Block {
    fn of(samples: &[Sample]) -> Self {
        let mut block = Self { lower_bound: Place::of(&samples[0]), ..Self::default() };
        block.jobs = samples.iter().map(|sample| block.pack(sample)).collect();
        block
    }

    pub fn len(&self) -> usize {
        self.jobs.len()
    }

    pub fn first_place(&self) -> Place {
        self.jobs[0].place()
    }

    pub fn places(&self) -> impl DoubleEndedIterator<Item = Place> {
        self.jobs.iter().map(PackedJob::place)
    }

    pub fn get(&self, index: usize) -> Sample {
        self.unpack(&self.jobs[index])
    }

    pub fn samples(&self) -> impl Iterator<Item = Sample> {
        self.jobs.iter().map(|job| self.unpack(job))
    }

    /// The index of the job at `place`, or else the index at which to insert it.
    pub fn search(&self, place: Place) -> Result<usize, usize> {
        match self.jobs.iter().rposition(|job| job.place() <= place) {
            Some(index) if self.jobs[index].place() == place => Ok(index),
            Some(index) => Err(index + 1),
            None => Err(0),
        }
    }

    pub fn insert(&mut self, index: usize, sample: &Sample) {
        let job = self.pack(sample);
        if self.jobs.len() == self.jobs.capacity() {
            // Doubling would waste half of the memory of a million small tasks.
            let len = self.jobs.len();
            self.jobs.reserve_exact((len / 8).max(len.clamp(1, 4)));
        }
        self.jobs.insert(index, job);
    }

    pub fn replace(&mut self, index: usize, sample: &Sample) {
        self.jobs[index] = self.pack(sample);
    }

    pub fn remove_first(&mut self) -> Sample {
        let job = self.jobs.remove(0);
        self.unpack(&job)
    }

    pub fn halves(&self) -> [Self; 2] {
        let samples: Vec<Sample> = self.samples().collect();
        let (older, newer) = samples.split_at(samples.len() / 2);
        [Self::of(older), Self::of(newer)]
    }

    fn unpack(&self, job: &PackedJob) -> Sample {
        job.written_over(&self.templates[usize::from(job.template)])
    }

    fn pack(&mut self, sample: &Sample) -> PackedJob {
        let template = PackedJob::default().written_over(sample);
        if let Some(index) = self.templates.iter().rposition(|known| *known == template) {
            return PackedJob::of(sample, index as u8);
        }
        if self.templates.len() > u8::MAX.into() {
            // Most templates belong to jobs that have been replaced or have left. Packing afresh drops those.
            *self = Self { lower_bound: self.lower_bound, ..Self::of(&self.samples().collect::<Vec<_>>()) };
        }
        self.templates.reserve_exact(1);
        self.templates.push(template);
        PackedJob::of(sample, (self.templates.len() - 1) as u8)
    }
}
