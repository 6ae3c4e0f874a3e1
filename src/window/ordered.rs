//! Samples in the order of their places, which is by the time at which they ended or were seen.
//!
//! They lie in short blocks, so that a late job moves few others, and a growing task leaves no
//! large holes in the heap.

use super::block::Block;
use super::flat::Place;
use super::{Arrival, keep_better};
use crate::model::sample::Sample;

const MAX_JOBS_A_BLOCK: usize = 128;

#[derive(Clone, Debug, Default)]
pub struct OrderedSamples {
    /// None of them is empty.
    blocks: Vec<Block>,
    len: usize,
}

impl OrderedSamples {
    pub fn len(&self) -> usize {
        self.len
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = Sample> {
        self.blocks.iter().flat_map(Block::samples)
    }

    /// Newest first.
    pub fn places_since(&self, end_s: u32) -> impl Iterator<Item = Place> {
        self.blocks.iter().rev().flat_map(|block| block.places().rev()).take_while(move |place| place.end_s >= end_s)
    }

    pub fn records_of(&self, job: u64) -> impl Iterator<Item = Sample> {
        self.blocks.iter().flat_map(move |block| block.indices_of(job).map(|index| block.get(index)))
    }

    /// Whether the job has a record from `end_s` or later.
    pub fn has_job_since(&self, job: u64, end_s: u32) -> bool {
        let mut recent = self.blocks.iter().rev().take_while(|block| block.last_place().end_s >= end_s);
        recent.any(|block| block.indices_of(job).any(|index| block.place(index).end_s >= end_s))
    }

    pub fn get(&self, place: Place) -> Option<Sample> {
        let block = self.blocks.get(self.index_of_block_for(place))?;
        Some(block.get(block.search(place).ok()?))
    }

    pub fn oldest_place(&self) -> Option<Place> {
        self.blocks.first().map(Block::first_place)
    }

    pub fn oldest_end_s(&self) -> Option<u32> {
        self.oldest_place().map(|place| place.end_s)
    }

    /// Whether `sample` is older than every job here, and none of them.
    pub fn is_before_all(&self, sample: &Sample) -> bool {
        self.oldest_place().is_some_and(|oldest| Place::of(sample) < oldest)
    }

    pub fn insert(&mut self, sample: &Sample) -> Arrival {
        if self.blocks.is_empty() {
            *self = Self { blocks: vec![Block::of(sample)], len: 1 };
            return Arrival::New;
        }
        let place = Place::of(sample);
        let block_index = self.index_of_block_for(place);
        let block = &mut self.blocks[block_index];
        match block.search(place) {
            Ok(index) => {
                let mut standing = block.get(index);
                let arrival = keep_better(&mut standing, sample);
                if arrival == Arrival::Revised {
                    block.replace(index, &standing);
                }
                return arrival;
            }
            Err(index) => block.insert(index, sample),
        }
        if block.len() > MAX_JOBS_A_BLOCK {
            let halves = block.halves();
            self.blocks.reserve_exact(1);
            self.blocks.splice(block_index..=block_index, halves);
        }
        self.len += 1;
        Arrival::New
    }

    /// Jobs arrive nearly in order, so the newest block is tried first.
    fn index_of_block_for(&self, place: Place) -> usize {
        let starts_no_later = |block: &Block| block.first_place() <= place;
        match self.blocks.last().is_some_and(starts_no_later) {
            true => self.blocks.len() - 1,
            false => self.blocks.partition_point(starts_no_later).saturating_sub(1),
        }
    }

    pub fn pop_oldest(&mut self) -> Option<Sample> {
        let oldest = self.blocks.first()?.get(0);
        self.remove_at(0, 0);
        Some(oldest)
    }

    /// As [`OrderedSamples::pop_oldest`], without the cost of unpacking it.
    pub fn drop_oldest(&mut self) {
        if !self.blocks.is_empty() {
            self.remove_at(0, 0);
        }
    }

    pub fn remove(&mut self, place: Place) -> Option<Sample> {
        let block_index = self.index_of_block_for(place);
        let block = self.blocks.get(block_index)?;
        let index = block.search(place).ok()?;
        let removed = block.get(index);
        self.remove_at(block_index, index);
        Some(removed)
    }

    fn remove_at(&mut self, block_index: usize, index: usize) {
        self.len -= 1;
        match self.blocks[block_index].len() {
            1 => drop(self.blocks.remove(block_index)),
            _ => self.blocks[block_index].remove(index),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::model::amounts::{Amounts, ReadingKinds};
    use crate::model::sample::{Outcome, Stage};
    use crate::model::values::{Count, Measure, NameHash};

    /// Its fields differ from one another, so that a mix-up shows.
    fn sample(end_s: u32, variant: u16) -> Sample {
        let measure = |index: u16| Measure::new(f64::from(variant) * 64.0 + f64::from(index));
        Sample {
            end_s,
            start_s: end_s / 2,
            job: u64::from(variant % 3) * 0x80,
            amounts: Amounts::from_array(std::array::from_fn(|index| measure(index as u16 + 2))),
            readings: ReadingKinds::from_byte(variant as u8),
            input_size: measure(1),
            submit_s: end_s / 3,
            centi_hs06: Count::new(variant),
            num_lost_tuned_starts: (variant / 700) as u8,
            marks: variant + 4,
            num_lost_attempts: (variant / 500) as u8,
            stage: if variant.is_multiple_of(97) { Stage::Verdict } else { Stage::Finished },
            outcome: if variant.is_multiple_of(89) { Outcome::DiskKilled } else { Outcome::Succeeded },
            site: variant.is_multiple_of(83).then(|| NameHash::of("site")),
            source: variant.is_multiple_of(79).then(|| NameHash::of("source")),
            member: variant.is_multiple_of(73).then(|| NameHash::of("member")),
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, ..crate::testing::seeded() })]

        #[test]
        fn it_holds_what_a_plain_ordered_map_would(
            arrivals in prop::collection::vec((0..200_u32, 0..2000_u16), 1..2000),
            max_jobs in prop::sample::select(&[1, 100, 300, 10_000]),
        ) {
            let (mut ordered, mut model) = (OrderedSamples::default(), BTreeMap::new());
            for (index, (delay_s, variant)) in arrivals.into_iter().enumerate() {
                let sample = sample(index as u32 + delay_s, variant);
                let expected = match model.get(&Place::of(&sample)) {
                    None => Arrival::New,
                    Some(held) if sample.precedence(held).is_gt() => Arrival::Revised,
                    Some(_) => Arrival::Repeated,
                };
                if expected != Arrival::Repeated {
                    model.insert(Place::of(&sample), sample);
                }
                prop_assert_eq!(ordered.insert(&sample), expected);
                let other = Place::of(&self::sample(index as u32 + u32::from(variant % 200), variant));
                let has_job = model.keys().rev().take_while(|place| place.end_s >= other.end_s).any(|place| place.job == other.job);
                prop_assert_eq!(ordered.has_job_since(other.job, other.end_s), has_job);
                prop_assert_eq!(ordered.get(other), model.get(&other).copied());
                if variant.is_multiple_of(2) {
                    prop_assert_eq!(ordered.remove(other), model.remove(&other));
                }
                if model.len() > max_jobs {
                    prop_assert_eq!(ordered.pop_oldest(), model.pop_first().map(|(_, oldest)| oldest));
                }
            }
            prop_assert!(ordered.len() == model.len() && ordered.iter().eq(model.into_values()));
        }
    }
}
