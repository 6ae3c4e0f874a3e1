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
        if self.blocks.last().is_none_or(|block| block.len() == JOBS_A_BLOCK) {
            self.blocks.push(Block::default());
        }
        let block_index = self.blocks.len() - 1;
        let index_in_block = self.blocks[block_index].len();
        self.blocks[block_index].insert(index_in_block, sample);
        (block_index * JOBS_A_BLOCK + index_in_block) as u32
    }

    pub fn get(&self, index: u32) -> Sample {
        self.blocks[index as usize / JOBS_A_BLOCK].get(index as usize % JOBS_A_BLOCK)
    }

    pub fn iter(&self) -> impl Iterator<Item = Sample> {
        self.blocks.iter().flat_map(Block::samples)
    }
}
