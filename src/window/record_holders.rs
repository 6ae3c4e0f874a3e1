//! The successes that needed most, kept beside a full window. Lines to paste have to hold for a whole file.

use crate::model::largest::Needs;
use crate::model::sample::Sample;

/// One job for each of the amounts in [`Needs`], with that amount. Of two equals the later stands, in whatever order
/// they came.
#[derive(Clone, Debug, Default)]
pub struct RecordHolders([Option<(u32, Sample)>; 4]);

impl RecordHolders {
    pub fn offer(&mut self, job: &Sample) {
        let Some(needs) = Needs::of(job) else { return };
        for (holder, need) in self.0.iter_mut().zip(needs.to_array()) {
            if let Some(need) = need
                && holder.as_ref().is_none_or(|(most, held)| (need, job) > (*most, held))
            {
                *holder = Some((need, *job));
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Sample> {
        self.0.iter().flatten().map(|(_, job)| *job)
    }
}
