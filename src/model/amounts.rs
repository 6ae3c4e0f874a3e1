//! A job's amounts, by resource. The readers, the window and the wire all hold this one structure.

use serde::{Deserialize, Serialize};
use strum::FromRepr;

use super::values::Measure;

/// How many values [`Amounts`] holds.
pub const NUM_AMOUNTS: usize = 31;

/// A reader fills it with `Option<f64>`, unchecked. A sample holds it as [`Measure`]s.
///
/// The same words are used for every resource:
///
/// | Word | Is |
/// |---|---|
/// | requested | What the job was submitted with |
/// | tuned | The value of jobsizer's that it ran under, or first ran under |
/// | granted | The limit that applied to its last run |
/// | provisioned | What the slot of that run held, which may be more |
///
/// The names are stored in converted jobs, so they never change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, bound(deserialize = "T: Deserialize<'de> + Default"))]
pub struct Amounts<T = Measure> {
    pub time: TimeAmounts<T>,
    pub cores: CoreAmounts<T>,
    pub memory: SpaceAmounts<T>,
    pub disk: SpaceAmounts<T>,
    pub gpus: GpuAmounts<T>,
    /// HTCondor's rounded `MemoryUsage`, which Unified's rule reads. It is missing where it is the memory used.
    pub rounded_memory_mb: T,
    pub shape: Shape<T>,
}

/// How a job is spread out. Each is missing where it is 1, or unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, bound(deserialize = "T: Deserialize<'de> + Default"))]
pub struct Shape<T = Measure> {
    /// The job's memory is stated for each of this many nodes. Its other amounts are for all of them together.
    pub nodes: T,
    /// At least this many processes share its cores, as the ranks of an MPI program do.
    pub ranks: T,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, bound(deserialize = "T: Deserialize<'de> + Default"))]
pub struct TimeAmounts<T = Measure> {
    /// Of the last run alone. For a running job, its bucketed age.
    pub used_s: T,
    pub requested_min: T,
    pub tuned_min: T,
    /// The run time of the earlier starts that were lost under jobsizer's values.
    pub lost_s: T,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, bound(deserialize = "T: Deserialize<'de> + Default"))]
pub struct CoreAmounts<T = Measure> {
    pub cpu_s: T,
    pub requested: T,
    pub tuned: T,
    pub granted: T,
    pub provisioned: T,
}

/// Memory or disk, in MB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, bound(deserialize = "T: Deserialize<'de> + Default"))]
pub struct SpaceAmounts<T = Measure> {
    /// The most that the job was seen to need. For memory it is PSS where that is known, else unrounded RSS.
    pub used: T,
    /// The most of the figure that the kill looks at, before any rounding. It is missing where that is `used`.
    pub enforced: T,
    pub requested: T,
    pub tuned: T,
    pub granted: T,
    pub provisioned: T,
    /// The most that an earlier run had when it was stopped.
    pub lost_at: T,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, bound(deserialize = "T: Deserialize<'de> + Default"))]
pub struct GpuAmounts<T = Measure> {
    /// The GPUs that the job kept busy, on average. If its reading is `Sampled`, it is the most at any one time.
    pub busy: T,
    pub requested: T,
    pub granted: T,
    /// The peak on one of its cards, as a rule the fullest. If its reading is `Capped`, it is the sum over its cards.
    pub memory_used_mb: T,
    /// The least that it asked a card to have.
    pub memory_requested_mb: T,
}

impl<T> Amounts<T> {
    /// Every value, for code that stores them without knowing what they mean. Observations are stored in this
    /// order, so a new value goes last.
    #[inline(always)]
    #[rustfmt::skip]
    pub fn each_mut(&mut self) -> [&mut T; NUM_AMOUNTS] {
        let Self { time, cores, memory, disk, gpus, rounded_memory_mb, shape } = self;
        [
            &mut time.used_s, &mut time.requested_min, &mut time.tuned_min, &mut time.lost_s,
            &mut cores.cpu_s, &mut cores.requested, &mut cores.tuned, &mut cores.granted, &mut cores.provisioned,
            &mut memory.used, &mut memory.enforced, &mut memory.requested, &mut memory.tuned, &mut memory.granted,
            &mut memory.provisioned, &mut memory.lost_at,
            &mut disk.used, &mut disk.enforced, &mut disk.requested, &mut disk.tuned, &mut disk.granted,
            &mut disk.provisioned, &mut disk.lost_at,
            &mut gpus.busy, &mut gpus.requested, &mut gpus.granted, &mut gpus.memory_used_mb,
            &mut gpus.memory_requested_mb,
            rounded_memory_mb,
            &mut shape.nodes, &mut shape.ranks,
        ]
    }
}

impl Amounts {
    #[inline(always)]
    pub fn to_array(mut self) -> [Measure; NUM_AMOUNTS] {
        let values = self.each_mut();
        std::array::from_fn(|index| *values[index])
    }

    #[inline(always)]
    pub fn from_array(values: [Measure; NUM_AMOUNTS]) -> Self {
        let mut amounts = Self::default();
        for (amount, value) in amounts.each_mut().into_iter().zip(values) {
            *amount = value;
        }
        amounts
    }
}

/// What a figure of a job's use is worth. The numbers and the names are stored, so they never change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, FromRepr, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[repr(u8)]
pub enum ReadingKind {
    /// The most that the job used, or its whole use. Only this can lower a request by itself.
    #[default]
    Peak = 0,
    /// The use was looked at too seldom, so the peak may have been missed.
    Sampled = 1,
    /// The figure sits at the limit, because the job swapped or the page cache filled it. The need may be
    /// more or less.
    Capped = 2,
    NotMeasured = 3,
}

/// The kind of each figure that a batch system has to watch for. Times are always whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct ReadingKinds {
    pub memory: ReadingKind,
    pub disk: ReadingKind,
    pub gpus_busy: ReadingKind,
    pub gpu_memory: ReadingKind,
}

impl ReadingKinds {
    #[inline]
    pub fn to_byte(self) -> u8 {
        self.memory as u8 | (self.disk as u8) << 2 | (self.gpus_busy as u8) << 4 | (self.gpu_memory as u8) << 6
    }

    #[inline]
    pub fn from_byte(byte: u8) -> Self {
        let kind = |shift: u8| ReadingKind::from_repr(byte >> shift & 3).expect("two bits name one of four kinds");
        Self { memory: kind(0), disk: kind(2), gpus_busy: kind(4), gpu_memory: kind(6) }
    }
}

#[test]
fn the_array_holds_each_amount_once() {
    assert_eq!(size_of::<Amounts>(), size_of::<[Measure; NUM_AMOUNTS]>());
    let values = std::array::from_fn(|index| Measure::new(index as f64 + 1.0));
    assert_eq!(Amounts::from_array(values).to_array(), values);
    assert!((0..=u8::MAX).all(|byte| ReadingKinds::from_byte(byte).to_byte() == byte));
}
