//! The sizes of GPU cards. No job record says which card a job had, so only these can tell a full card from a need.

/// An idle card's driver holds up to this much, and NVIDIA's library counts it as used.
pub const IDLE_CARD_MB: f64 = 1024.0;
/// Starting that library alone shows as a second of work, so up to this many busy GPUs are no work at all.
pub const NO_WORK_GPUS: f64 = 0.005;

/// In MiB, as NVIDIA's library gives them for the cards that are common in clusters.
#[rustfmt::skip]
const SIZES_MB: [f64; 14] = [
    11_264.0,  // GTX 1080 Ti, RTX 2080 Ti
    15_360.0,  // T4
    16_384.0,  // P100, V100
    23_034.0,  // A10, L4
    24_576.0,  // A30, A5000, RTX 3090 and 4090
    32_768.0,  // V100
    40_960.0,  // A100
    46_068.0,  // A40, L40
    49_152.0,  // A6000
    81_920.0,  // A100, H100
    95_830.0,  // H100 NVL
    97_887.0,  // GH200, RTX PRO 6000
    143_771.0, // H200
    183_359.0, // B200
];
/// A framework that takes a whole card leaves a few hundred MB, or a few percent.
const FULL_SHARE: f64 = 0.94;
/// Jobs are matched on the size that CUDA gives, which is without the driver's part.
const MATCHED_SHARE: f64 = 0.97;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Card {
    size_mb: f64,
}

impl Card {
    /// `None` for more than any card has.
    pub fn smallest_that_holds(mb: f64) -> Option<Self> {
        SIZES_MB.into_iter().find(|size_mb| *size_mb >= mb).map(|size_mb| Self { size_mb })
    }

    pub fn filled_by(mb: f64) -> Option<Self> {
        Self::smallest_that_holds(mb).filter(|card| mb >= FULL_SHARE * card.size_mb)
    }

    /// The most that a job can ask for and still be given this card.
    pub fn matched_mb(self) -> f64 {
        MATCHED_SHARE * self.size_mb
    }
}
