//! A few neighbouring jobs, packed into 20 to 50 bytes each.
//!
//! Such jobs mostly agree on their request, their outcome and the leading bytes of their times. A
//! block keeps the bytes on which they all agree once, and for each job a row of the others.

use std::cmp::Ordering;
use std::mem::offset_of;
use std::ops::Range;

use bytemuck::{bytes_of, bytes_of_mut, cast};

use super::byte_set::ByteSet;
use super::flat::{FlatSample, Place};
use crate::model::sample::Sample;

#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Every job has its bytes, but for those that are `varying`.
    common: FlatSample,
    varying: ByteSet,
    /// How many bytes are `varying`.
    width: u8,
    len: u32,
    /// Each job's varying bytes. A search needs the jobs in the order of their places.
    rows: Vec<u8>,
    /// Unpacked, because every insertion looks at them.
    first: Place,
    last: Place,
}

impl Block {
    pub fn of(sample: &Sample) -> Self {
        let common = FlatSample::of(sample);
        Self { common, len: 1, first: common.place, last: common.place, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.len as usize
    }

    pub fn first_place(&self) -> Place {
        self.first
    }

    pub fn last_place(&self) -> Place {
        self.last
    }

    pub fn place(&self, index: usize) -> Place {
        let mut place = self.common.place;
        self.varying.below(size_of::<Place>()).scatter(self.row(index), bytes_of_mut(&mut place));
        place
    }

    /// The end and the start, which are the first eight bytes of a place.
    #[inline]
    fn times(&self, index: usize) -> (u32, u32) {
        let common: [u8; 8] = cast([self.common.place.end_s, self.common.place.start_s]);
        let [end_s, start_s]: [u32; 2] = cast(self.varying.scatter_over_first_word(self.row(index), common));
        (end_s, start_s)
    }

    pub fn places(&self) -> impl DoubleEndedIterator<Item = Place> {
        (0..self.len()).map(|index| self.place(index))
    }

    /// A job's id is a hash, so a look at its first byte rules out nearly every row.
    pub fn indices_of(&self, job: u64) -> impl Iterator<Item = usize> {
        let offset = offset_of!(Place, job);
        let column = self.varying.contains(offset).then(|| self.varying.below(offset).len());
        let may_match = move |index: &usize| {
            column.is_none_or(|column| self.rows[index * self.width() + column] == job.to_ne_bytes()[0])
        };
        (0..self.len()).filter(may_match).filter(move |index| self.place(*index).job == job)
    }

    pub fn get(&self, index: usize) -> Sample {
        self.get_flat(index).to_sample()
    }

    pub fn samples(&self) -> impl Iterator<Item = Sample> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The index of the job at `place`, or else the index at which to insert it.
    pub fn search(&self, place: Place) -> Result<usize, usize> {
        // Most jobs are the newest yet.
        if place > self.last {
            return Err(self.len());
        }
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let probe = low.midpoint(high);
            // The times nearly always settle it, and take a third as long to unpack.
            let by_times = self.times(probe).cmp(&(place.end_s, place.start_s));
            match by_times.then_with(|| self.place(probe).cmp(&place)) {
                Ordering::Equal => return Ok(probe),
                Ordering::Less => low = probe + 1,
                Ordering::Greater => high = probe,
            }
        }
        Err(low)
    }

    pub fn insert(&mut self, index: usize, sample: &Sample) {
        let sample = FlatSample::of(sample);
        self.widen_for(&sample);
        let (width, len) = (self.width(), self.len());
        if self.rows.len() + width > self.rows.capacity() {
            // Doubling would waste half of the memory of a million small tasks.
            self.rows.reserve_exact(width * (len / 4).max(4));
        }
        self.rows.resize((len + 1) * width, 0);
        if index < len {
            self.rows.copy_within(index * width..len * width, (index + 1) * width);
        }
        self.len += 1;
        self.write_row(index, &sample);
    }

    pub fn replace(&mut self, index: usize, sample: &Sample) {
        let sample = FlatSample::of(sample);
        self.widen_for(&sample);
        self.write_row(index, &sample);
    }

    /// At least one job must be left.
    pub fn remove(&mut self, index: usize) {
        let width = self.width();
        self.rows.drain(index * width..(index + 1) * width);
        if self.rows.len() < self.rows.capacity() / 4 {
            self.rows.shrink_to_fit();
        }
        self.len -= 1;
        if index == 0 {
            self.first = self.place(0);
        }
        if index == self.len() {
            self.last = self.place(index - 1);
        }
    }

    pub fn halves(&self) -> [Self; 2] {
        [0..self.len() / 2, self.len() / 2..self.len()].map(|indices| self.part(indices))
    }

    /// It is packed anew if that saves an eighth, as when an odd job is left behind.
    fn part(&self, indices: Range<usize>) -> Self {
        let width = self.width();
        let mut part = Self {
            common: self.get_flat(indices.start),
            len: indices.len() as u32,
            rows: self.rows[indices.start * width..indices.end * width].to_vec(),
            first: self.place(indices.start),
            last: self.place(indices.end - 1),
            ..*self
        };
        let differs = |column: usize| part.rows[column..].iter().step_by(width).any(|byte| *byte != part.rows[column]);
        let varying = self.varying.retain_by_rank(differs);
        if 8 * varying.len() <= 7 * width {
            part.repack(varying);
        }
        part
    }

    fn width(&self) -> usize {
        self.width.into()
    }

    fn row(&self, index: usize) -> &[u8] {
        &self.rows[index * self.width()..][..self.width()]
    }

    fn write_row(&mut self, index: usize, sample: &FlatSample) {
        if index == 0 {
            self.first = sample.place;
        }
        if index == self.len() - 1 {
            self.last = sample.place;
        }
        let start = index * self.width();
        self.varying.gather(bytes_of(sample), &mut self.rows[start..]);
    }

    #[inline]
    fn get_flat(&self, index: usize) -> FlatSample {
        let mut sample = self.common;
        self.varying.scatter(self.row(index), bytes_of_mut(&mut sample));
        sample
    }

    /// Makes the rows hold all in which the sample differs from the common bytes.
    fn widen_for(&mut self, sample: &FlatSample) {
        let varying = self.varying.union(ByteSet::of_differences(sample, &self.common));
        if varying != self.varying {
            self.repack(varying);
        }
    }

    fn repack(&mut self, varying: ByteSet) {
        let width = varying.len();
        let mut rows = vec![0; self.len() * width];
        for index in 0..self.len() {
            varying.gather(bytes_of(&self.get_flat(index)), &mut rows[index * width..]);
        }
        (self.varying, self.width, self.rows) = (varying, width as u8, rows);
    }
}
