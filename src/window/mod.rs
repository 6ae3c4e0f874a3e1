//! One task's distinct recent jobs.
//!
//! A window is a function of the *set* of samples put into it. Each of its parts keeps the
//! best few under a fixed ordering, so neither order nor repeats can change what is left.

mod block;
mod byte_set;
pub mod eviction;
mod flat;
pub mod histogram;
pub mod kin_batch;
pub mod list;
mod ordered;
mod record_holders;
mod reserve;
mod running;
pub mod settings;
mod view;
pub mod watermark;

use self::ordered::OrderedSamples;
use self::record_holders::RecordHolders;
use self::reserve::Reserve;
use self::running::Running;
use self::settings::WindowConfig;
pub use self::view::{Filter, Jobs};
use crate::model::sample::{Sample, Stage};

#[derive(Clone, Debug, Default)]
pub struct Window {
    /// The newest jobs that have ended.
    newest: OrderedSamples,
    /// Boxed, because most tasks never need either part.
    extras: Option<Box<Extras>>,
    clock_s: u32,
}

#[derive(Clone, Debug, Default)]
struct Extras {
    reserve: Reserve,
    running: Running,
    /// Only where no job expires: the next largest would then be needed, and be lost.
    record_holders: Option<Box<RecordHolders>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    New,
    /// Replaces an earlier record of the same job.
    Revised,
    /// Changes nothing.
    Repeated,
}

pub struct Insertion {
    pub arrival: Arrival,
    /// A snapshot that a later record of its job has overtaken, so that it need not be stored.
    pub obsolete_snapshot: Option<Sample>,
}

fn keep_better(held: &mut Sample, other: &Sample) -> Arrival {
    if other.precedence(held).is_le() {
        return Arrival::Repeated;
    }
    *held = *other;
    Arrival::Revised
}

impl Window {
    pub fn insert(&mut self, sample: &Sample, limits: &WindowConfig) -> Insertion {
        self.clock_s = self.clock_s.max(sample.end_s);
        if limits.max_age.is_none() && self.newest.len() == limits.max_jobs {
            self.offer_as_record_holder(sample);
        }
        let insertion = match sample.stage {
            Stage::Running => self.insert_snapshot(*sample),
            Stage::Held | Stage::Finished | Stage::Verdict => Insertion {
                obsolete_snapshot: self.remove_snapshot_before(sample),
                arrival: self.insert_ended(sample, limits.max_jobs),
            },
        };
        self.drop_excess_snapshots(limits);
        if let Some(max_age) = limits.max_age {
            self.drop_before(u64::from(self.clock_s).saturating_sub(max_age.as_secs()) as u32);
        }
        insertion
    }

    /// The time of the task's newest record.
    pub fn clock_s(&self) -> u32 {
        self.clock_s
    }

    /// Whether no record was ever put in.
    pub fn is_empty(&self) -> bool {
        self.clock_s == 0
    }

    pub fn num_samples(&self) -> usize {
        self.newest.len() + self.extras.as_ref().map_or(0, |extras| extras.reserve.len() + extras.running.len())
    }

    /// The records of a job's runs that have ended. It looks at every job of the window.
    pub fn records_of(&self, job: u64) -> impl Iterator<Item = Sample> {
        self.newest.records_of(job)
    }

    fn insert_snapshot(&mut self, snapshot: Sample) -> Insertion {
        let running = &mut self.extras.get_or_insert_default().running;
        let is_overtaken = match running.get(snapshot.job) {
            Some(known) if known == snapshot => {
                return Insertion { arrival: Arrival::Repeated, obsolete_snapshot: None };
            }
            Some(known) => snapshot.precedence(&known).is_lt(),
            None => self.newest.has_job_since(snapshot.job, snapshot.end_s),
        };
        if is_overtaken {
            return Insertion { arrival: Arrival::Repeated, obsolete_snapshot: Some(snapshot) };
        }
        let replaced = running.insert(snapshot);
        Insertion {
            arrival: if replaced.is_some() { Arrival::Revised } else { Arrival::New },
            obsolete_snapshot: replaced,
        }
    }

    fn remove_snapshot_before(&mut self, ended: &Sample) -> Option<Sample> {
        let running = &mut self.extras.as_mut()?.running;
        if running.get(ended.job)?.end_s <= ended.end_s { running.remove(ended.job) } else { None }
    }

    fn insert_ended(&mut self, sample: &Sample, max_jobs: usize) -> Arrival {
        if self.newest.len() == max_jobs && self.newest.is_before_all(sample) {
            return self.extras.get_or_insert_default().reserve.offer(sample, max_jobs);
        }
        let arrival = self.newest.insert(sample);
        if self.newest.len() > max_jobs {
            self.move_oldest_to_reserve(max_jobs);
        }
        arrival
    }

    /// The first call comes before any job has left, and starts from all of them.
    fn offer_as_record_holder(&mut self, sample: &Sample) {
        let holders = self.extras.get_or_insert_default().record_holders.get_or_insert_with(|| {
            let mut holders = Box::<RecordHolders>::default();
            self.newest.iter().for_each(|job| holders.offer(&job));
            holders
        });
        holders.offer(sample);
    }

    fn move_oldest_to_reserve(&mut self, max_jobs: usize) {
        let reserve = &mut self.extras.get_or_insert_default().reserve;
        if self.newest.oldest_place().is_some_and(|place| reserve.has_no_room_for(place, max_jobs)) {
            self.newest.drop_oldest();
        } else if let Some(oldest) = self.newest.pop_oldest() {
            reserve.offer(&oldest, max_jobs);
        }
    }

    /// A snapshot goes once its job's end could have come and gone, or once a whole window of
    /// other jobs has been heard of since. Ended jobs count among those: if only snapshots did,
    /// each end would free a place, and what is left would depend on the order of arrival.
    fn drop_excess_snapshots(&mut self, limits: &WindowConfig) {
        let forgotten_until_s = self.forgotten_until_s(limits);
        let (Some(extras), newest) = (&mut self.extras, &self.newest) else { return };
        let room = limits.max_jobs.saturating_add(limits.max_running);
        extras.running.drop_oldest_while(|seen_s, num_snapshots| {
            let is_crowded_out =
                num_snapshots + newest.len() > room && num_snapshots + newest.places_since(seen_s).count() > room;
            Some(seen_s) <= forgotten_until_s || is_crowded_out
        });
    }

    /// Jobs that ended up to this time may have left the window.
    fn forgotten_until_s(&self, limits: &WindowConfig) -> Option<u32> {
        if self.newest.len() == limits.max_jobs { self.newest.oldest_end_s() } else { None }
    }

    fn drop_before(&mut self, cutoff_s: u32) {
        while self.newest.oldest_end_s().is_some_and(|end_s| end_s < cutoff_s) {
            self.newest.drop_oldest();
        }
        if let Some(extras) = &mut self.extras {
            extras.reserve.drop_before(cutoff_s);
            extras.running.drop_oldest_while(|seen_s, _| seen_s < cutoff_s);
        }
    }
}
