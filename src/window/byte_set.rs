//! A set of offsets into a [`FlatSample`], as a bit for each.

use bytemuck::bytes_of;
use wide::u8x16;

use super::flat::FlatSample;

const NUM_BYTES: usize = size_of::<FlatSample>();

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ByteSet([u64; NUM_BYTES.div_ceil(64)]);

impl ByteSet {
    #[inline]
    pub fn of_differences(one: &FlatSample, other: &FlatSample) -> Self {
        let mut set = Self::default();
        for chunk in 0..NUM_BYTES.div_ceil(16) {
            // The last chunk may overlap the one before it.
            let (offset, start) = (16 * chunk, (16 * chunk).min(NUM_BYTES - 16));
            let load = |sample| u8x16::from_array(*bytes_of(sample)[start..].first_chunk().expect("16 bytes are left"));
            let differences = !load(one).simd_eq(load(other)).to_bitmask() as u16 >> (offset - start);
            set.0[offset / 64] |= u64::from(differences) << (offset % 64);
        }
        set
    }

    pub fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    /// `limit` is under 64.
    #[inline]
    pub fn below(self, limit: usize) -> Self {
        let mut set = Self::default();
        set.0[0] = self.0[0] & ((1 << limit) - 1);
        set
    }

    pub fn contains(self, offset: usize) -> bool {
        self.0[offset / 64] >> (offset % 64) & 1 == 1
    }

    pub fn len(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The offsets whose rank passes. The lowest has rank 0.
    pub fn retain_by_rank(self, passes: impl Fn(usize) -> bool) -> Self {
        let mut set = Self::default();
        self.for_each(|rank, offset| set.0[offset / 64] |= u64::from(passes(rank)) << (offset % 64));
        set
    }

    /// Copies these bytes of `whole` to the start of `row`.
    #[inline]
    pub fn gather(self, whole: &[u8], row: &mut [u8]) {
        self.for_each(|rank, offset| row[rank] = whole[offset]);
    }

    /// The reverse of [`ByteSet::gather`].
    #[inline]
    pub fn scatter(self, row: &[u8], whole: &mut [u8]) {
        self.for_each(|rank, offset| whole[offset] = row[rank]);
    }

    /// The same for the first eight bytes alone. They stay in a register: a number that was written to memory byte by
    /// byte is slow to read.
    #[inline]
    pub fn scatter_over_first_word(self, row: &[u8], first_word: [u8; 8]) -> [u8; 8] {
        let mut word = u64::from_le_bytes(first_word);
        self.below(8)
            .for_each(|rank, offset| word = word & !(0xff << (8 * offset)) | u64::from(row[rank]) << (8 * offset));
        word.to_le_bytes()
    }

    #[inline(always)]
    fn for_each(self, mut visit: impl FnMut(usize, usize)) {
        let mut rank = 0;
        for (word, mut bits) in self.0.into_iter().enumerate() {
            while bits != 0 {
                visit(rank, 64 * word + bits.trailing_zeros() as usize);
                (rank, bits) = (rank + 1, bits & (bits - 1));
            }
        }
    }
}
