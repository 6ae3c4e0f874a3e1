//! What kind of job an ad describes: whether it may be edited at all, and whether it may run twice.

use super::{attempts, is_defined, original};
use crate::model::sample::Mark;
use crate::model::task::System;
use crate::records::attr::Attr::{self, *};
use crate::records::draft::Draft;
use crate::records::record::Record;

/// Container and Docker jobs have this number too.
const VANILLA_UNIVERSE: f64 = 5.0;

pub fn set(draft: &mut Draft, ad: &Record, system: System) {
    let is_other_universe = ad.finite(JobUniverse).is_some_and(|universe| universe != VANILLA_UNIVERSE);
    draft.mark_if(Mark::NeverEdited, is_other_universe || is_meant(ad, InteractiveJob));
    draft.mark_if(Mark::OptedOut, is_meant(ad, JobSizerOptOut));
    draft.mark_if(Mark::WorksInPlace, may_lack_sandbox(ad) && !expects_to_run_again(ad, system));
}

/// Whoever sets such an attribute to anything but a plain no means it.
fn is_meant(ad: &Record, attr: Attr) -> bool {
    is_defined(ad, attr) && ad.truth(attr) != Ok(Some(false))
}

/// With `IF_NEEDED`, a job works in its own folder on any node that shares the file system. `condor_submit`
/// always sets the attribute, so only an export can lack it, and that says nothing.
pub fn may_lack_sandbox(ad: &Record) -> bool {
    is_defined(ad, ShouldTransferFiles) && !ad.is_any(ShouldTransferFiles, &["YES"])
}

/// CRAB and WMAgent submit a failed job again.
fn expects_to_run_again(ad: &Record, system: System) -> bool {
    system != System::Htcondor
        || original(ad, JobSizerOriginalJobMaxRetries, &[JobMaxRetries]).is_some()
        || attempts::has_own_ladder(ad)
        || ad.truth(JobSizerRerunnable) == Ok(Some(true))
}
