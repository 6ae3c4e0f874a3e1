//! A few neighbouring jobs, packed into 20 to 50 bytes each.
//!
//! Such jobs mostly agree on their request, their outcome and the leading bytes of their times. A
//! block keeps the bytes on which they all agree once, and for each job a row of the others.

use std::cmp::Ordering;
use std::mem::offset_of;

use bytemuck::{bytes_of, bytes_of_mut};

use super::flat::{FlatSample, Place};
use crate::model::sample::Sample;

#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The first sample that was put in. Every job has its bytes, but for those that are `varying`.
    common: FlatSample,
    /// Offsets into a [`FlatSample`], in rising order.
    varying: Box<[u8]>,
    /// Each job's bytes at those offsets. A search needs the jobs in the order of their places.
    rows: Vec<u8>,
    len: usize,
    /// Unpacked, because every insertion looks at them.
    first: Place,
    last: Place,
}

impl Block {
    pub fn of(sample: &Sample) -> Self {
        Self::of_flat(&[FlatSample::of(sample)])
    }

    fn of_flat(samples: &[FlatSample]) -> Self {
        let mut block = Self { common: samples[0], len: samples.len(), ..Self::default() };
        let mut differences = [0; size_of::<FlatSample>()];
        samples.iter().for_each(|sample| block.add_differences(sample, &mut differences));
        block.varying = (0..).zip(differences).filter(|(_, bits)| *bits != 0).map(|(offset, _)| offset).collect();
        block.rows = vec![0; samples.len() * block.varying.len()];
        samples.iter().enumerate().for_each(|(index, sample)| block.write_row(index, sample));
        block
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn first_place(&self) -> Place {
        self.first
    }

    pub fn last_place(&self) -> Place {
        self.last
    }

    pub fn place(&self, index: usize) -> Place {
        let mut place = self.common.place;
        let of_place = self.varying.iter().take_while(|offset| usize::from(**offset) < size_of::<Place>());
        for (offset, byte) in of_place.zip(self.row(index)) {
            bytes_of_mut(&mut place)[usize::from(*offset)] = *byte;
        }
        place
    }

    pub fn places(&self) -> impl DoubleEndedIterator<Item = Place> {
        (0..self.len).map(|index| self.place(index))
    }

    /// A job's id is a hash, so a look at its first byte rules out nearly every row.
    pub fn indices_of(&self, job: u64) -> impl Iterator<Item = usize> {
        let column = self.varying.iter().position(|offset| usize::from(*offset) == offset_of!(Place, job));
        let may_match = move |index: &usize| {
            column.is_none_or(|column| self.rows[index * self.varying.len() + column] == job.to_ne_bytes()[0])
        };
        (0..self.len).filter(may_match).filter(move |index| self.place(*index).job == job)
    }

    pub fn get(&self, index: usize) -> Sample {
        self.get_flat(index).to_sample()
    }

    pub fn samples(&self) -> impl Iterator<Item = Sample> {
        (0..self.len).map(|index| self.get(index))
    }

    /// The index of the job at `place`, or else the index at which to insert it.
    pub fn search(&self, place: Place) -> Result<usize, usize> {
        // Most jobs are the newest yet.
        if place > self.last {
            return Err(self.len);
        }
        let (mut low, mut high) = (0, self.len);
        while low < high {
            let probe = low.midpoint(high);
            match self.place(probe).cmp(&place) {
                Ordering::Equal => return Ok(probe),
                Ordering::Less => low = probe + 1,
                Ordering::Greater => high = probe,
            }
        }
        Err(low)
    }

    pub fn insert(&mut self, index: usize, sample: &Sample) {
        let (sample, width) = (FlatSample::of(sample), self.varying.len());
        if !self.fits(&sample) {
            return self.repack(|samples| samples.insert(index, sample));
        }
        if self.rows.len() + width > self.rows.capacity() {
            // Doubling would waste half of the memory of a million small tasks.
            self.rows.reserve_exact(width * (self.len / 4).max(4));
        }
        self.rows.resize((self.len + 1) * width, 0);
        self.rows.copy_within(index * width..self.len * width, (index + 1) * width);
        self.len += 1;
        self.write_row(index, &sample);
    }

    pub fn replace(&mut self, index: usize, sample: &Sample) {
        let sample = FlatSample::of(sample);
        if self.fits(&sample) { self.write_row(index, &sample) } else { self.repack(|samples| samples[index] = sample) }
    }

    /// At least one job must be left.
    pub fn remove(&mut self, index: usize) -> Sample {
        let (removed, width) = (self.get(index), self.varying.len());
        self.rows.drain(index * width..(index + 1) * width);
        if self.rows.len() < self.rows.capacity() / 4 {
            self.rows.shrink_to_fit();
        }
        self.len -= 1;
        (self.first, self.last) = (self.place(0), self.place(self.len - 1));
        removed
    }

    /// Each is packed as tightly as its own jobs allow.
    pub fn halves(&self) -> [Self; 2] {
        let samples = self.flat_samples();
        let (older, newer) = samples.split_at(samples.len() / 2);
        [Self::of_flat(older), Self::of_flat(newer)]
    }

    fn row(&self, index: usize) -> &[u8] {
        &self.rows[index * self.varying.len()..][..self.varying.len()]
    }

    fn write_row(&mut self, index: usize, sample: &FlatSample) {
        if index == 0 {
            self.first = sample.place;
        }
        if index == self.len - 1 {
            self.last = sample.place;
        }
        for (byte, offset) in self.rows[index * self.varying.len()..].iter_mut().zip(&self.varying) {
            *byte = bytes_of(sample)[usize::from(*offset)];
        }
    }

    #[inline]
    fn get_flat(&self, index: usize) -> FlatSample {
        let mut sample = self.common;
        for (offset, byte) in self.varying.iter().zip(self.row(index)) {
            bytes_of_mut(&mut sample)[usize::from(*offset)] = *byte;
        }
        sample
    }

    fn flat_samples(&self) -> Vec<FlatSample> {
        (0..self.len).map(|index| self.get_flat(index)).collect()
    }

    /// Whether a row can hold all in which the sample differs from the common bytes.
    fn fits(&self, sample: &FlatSample) -> bool {
        let mut differences = [0; size_of::<FlatSample>()];
        self.add_differences(sample, &mut differences);
        self.varying.iter().for_each(|offset| differences[usize::from(*offset)] = 0);
        differences == [0; size_of::<FlatSample>()]
    }

    /// Sets the bits in which the sample differs from the common bytes.
    fn add_differences(&self, sample: &FlatSample, differences: &mut [u8; size_of::<FlatSample>()]) {
        for (bits, (own, common)) in differences.iter_mut().zip(bytes_of(sample).iter().zip(bytes_of(&self.common))) {
            *bits |= own ^ common;
        }
    }

    fn repack(&mut self, change: impl FnOnce(&mut Vec<FlatSample>)) {
        let mut samples = self.flat_samples();
        change(&mut samples);
        *self = Self::of_flat(&samples);
    }
}
