//! A job's memory: a ladder where it is retried, or else one request.

use super::{MEMORY_ATTRIBUTES, Note, START_COUNTERS, Shape, Sizer, WATCHDOG_RESERVE_MB, memory_on};
use crate::apply::htcondor::ad::{quote, words};
use crate::apply::htcondor::ledger::{RETRY, RETRY_BODY};
use crate::model::task::System;

impl Sizer<'_> {
    fn is_memory_in_bounds(&self, mb: i64) -> bool {
        (self.config.min_memory_mb.into()..=self.config.max_memory_mb.into()).contains(&mb)
    }

    /// The most memory that the job's own retry would reach; 0 if it has none and may be given one.
    fn retry_top_mb(&self) -> Option<u32> {
        let ad = self.job.ad;
        let Some(transforms) = ad.get(RETRY) else {
            return (self.config.install_retry && self.job.can_install_retry).then_some(0);
        };
        transforms.eq_ignore_ascii_case("\"RequestMemory\"").then_some(())?;
        // The three forms of condor_submit's retry_request_memory.
        if ad.mentions(RETRY_BODY, "RetryRequestMemory") {
            let rungs: Option<Vec<u32>> = words(ad.get("RetryRequestMemory")?).map(|mb| mb.parse().ok()).collect();
            rungs?.into_iter().max()
        } else if ad.get("MaxRequestMemory").is_some() {
            ad.amount("MaxRequestMemory")
        } else {
            ad.get(RETRY_BODY)?.rsplit_once("SET RequestMemory ")?.1.strip_suffix('"')?.parse().ok()
        }
    }

    /// Returns whether the job can climb a ladder, and was given one.
    pub(super) fn set_ladder(&mut self) -> bool {
        let Some(rungs_mb) = self.rungs_mb() else { return false };
        let (first_mb, top_mb) = (rungs_mb[0], rungs_mb[rungs_mb.len() - 1]);
        // The next rung follows from the request alone, so the job's own retry state stays its own.
        let next: String = rungs_mb[1..].iter().map(|mb| format!("RequestMemory < {mb} ? {mb} : ")).collect();
        let body = format!(
            "REQUIREMENTS (VacateReasonCode == 21 || VacateReasonCode == 34) && VacateReasonSubCode == 102 \
             && RequestMemory < {top_mb}\x1eEVALSET RequestMemory {next}RequestMemory"
        );
        self.set("RequestMemory", first_mb);
        self.set(RETRY, quote("RequestMemory"));
        self.set(RETRY_BODY, quote(&body));
        let rungs: Vec<String> = rungs_mb.iter().map(u32::to_string).collect();
        self.sized.summary.push(format!("ladder {} MB", rungs.join(" ")));
        true
    }

    /// Two or more, rising, and ending no lower than the job would have got by itself.
    fn rungs_mb(&mut self) -> Option<Vec<u32>> {
        let (job, memory) = (self.job, self.update.sizes.memory.as_ref()?);
        // CRAB and WMAgent kill by themselves, and so may a policy; another may forbid a second start.
        let is_final = job.system != System::Htcondor
            || self.has_memory_inputs
            || job.limits.may_read(&MEMORY_ATTRIBUTES)
            || job.limits.may_read(&START_COUNTERS);
        (!is_final && self.may_take_memory() && !memory.ladder_mb.is_empty()).then_some(())?;
        let own_top_mb = self.retry_top_mb()?.max(self.memory_mb?);
        let on_own_cores = |mb: &u32| memory_on(self.cores, *mb, memory, self.cores);
        let rungs_mb: Vec<i64> = memory.ladder_mb.iter().map(on_own_cores).collect();
        let is_sound =
            rungs_mb.is_sorted_by(|low, high| low < high) && rungs_mb.iter().all(|mb| self.is_memory_in_bounds(*mb));
        self.require(is_sound, Note::OutOfBounds)?;
        let mut rungs_mb: Vec<u32> = rungs_mb.into_iter().map(|mb| mb as u32).collect();
        if rungs_mb.last() < Some(&own_top_mb) {
            rungs_mb.push(own_top_mb);
        }
        (rungs_mb.len() > 1).then_some(rungs_mb)
    }

    /// The request, at the job's own cores, that leaves enough on every core count of `shape`.
    pub(super) fn needed_mb(&self, shape: &Shape) -> Option<i64> {
        let memory = self.update.sizes.memory.as_ref()?;
        let request_mb = memory.request_mb?;
        let needed_mb = |cores| {
            let reserve_mb = if self.has_memory_inputs && cores != self.cores { WATCHDOG_RESERVE_MB } else { 0 };
            let mb = memory_on(cores, request_mb, memory, self.cores).max(self.config.min_memory_mb.into());
            mb + reserve_mb - self.extra_mb(shape, cores)
        };
        shape.cores.clone().map(needed_mb).max()
    }

    pub(super) fn single_request_mb(&mut self, shape: &Shape) -> Option<u32> {
        let memory = self.update.sizes.memory.as_ref()?;
        let (advised_mb, needed_mb) = (memory.request_mb?, self.needed_mb(shape)?);
        let on_own_cores_mb = memory_on(self.cores, advised_mb, memory, self.cores);
        let is_in_bounds =
            [advised_mb.into(), on_own_cores_mb, needed_mb].iter().all(|mb| self.is_memory_in_bounds(*mb));
        self.require(is_in_bounds, Note::OutOfBounds)?;
        let has_slope = shape.cores.start() == shape.cores.end()
            || self.job.ad.get("ExtraMemory").is_none()
            || self.job.ad.number("ExtraMemory") >= Some(0.0);
        self.require(self.memory_mb.is_some() && has_slope, Note::Expression)?;
        let own_mb = i64::from(self.memory_mb?);
        if needed_mb < own_mb {
            self.require(self.may_take_memory(), Note::Raised)?;
        } else if self.job.system == System::Wmagent || self.has_memory_inputs {
            self.require(on_own_cores_mb <= own_mb, Note::NeedsResubmission);
            return None;
        }
        (needed_mb != own_mb).then_some(needed_mb as u32)
    }
}
