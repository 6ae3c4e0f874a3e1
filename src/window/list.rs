//! Samples in the order in which they were added, packed as tightly as a window's.

use super::block::Block;
use crate::model::sample::Sample;

const JOBS_A_BLOCK: usize = 128;

#[derive(Default)]
pub struct SampleList {
    /// All but the last are full.
    blocks: Vec<Block>,
}

impl SampleList {
    /// Returns the sample's index.
    pub fn push(&mut self, sample: &Sample) -> u32 {
        let index = self.len();
        match self.blocks.last_mut().filter(|block| block.len() < JOBS_A_BLOCK) {
            Some(block) => block.insert(block.len(), sample),
            None => self.blocks.push(Block::of(sample)),
        }
        index as u32
    }

    pub fn len(&self) -> usize {
        self.blocks.last().map_or(0, |last| (self.blocks.len() - 1) * JOBS_A_BLOCK + last.len())
    }

    pub fn get(&self, index: u32) -> Sample {
        self.blocks[index as usize / JOBS_A_BLOCK].get(index as usize % JOBS_A_BLOCK)
    }

    pub fn iter(&self) -> impl Iterator<Item = Sample> {
        self.blocks.iter().flat_map(Block::samples)
    }
}
