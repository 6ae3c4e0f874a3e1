//! A [`Plan`], as the attributes of a job ad.

use std::fmt::Display;

use super::ad::{Ad, Assignment, quote};
use super::describe::{has_memory_formula, memory_attribute, wall_attribute};
use super::ledger::{ESTIMATE, MEMORY_LIMIT, RETRY, RETRY_BODY};
use crate::apply::job::{CoreRange, Job};
use crate::apply::plan::{GrowingMinutes, Plan, SpacePlan, WallPlan};
use crate::records::sources::time_requests::{FLAVOURS, TimeRequest, TimeUnit};

#[derive(Clone, Debug, Default)]
pub struct Values(pub Vec<Assignment>);

/// It must not depend on the job's status: the pilot would refuse the job that it had matched.
pub fn growing(minutes: u32, cap: impl Display) -> String {
    format!("min({{{minutes} * (1 + (NumJobStarts ?: 0)), {cap}}})")
}

impl Values {
    /// `ad` is the job as it was submitted.
    pub fn of(plan: &Plan, job: &Job, ad: &Ad, times: &[TimeRequest]) -> Self {
        let mut values = Self::default();
        if let Some(wall) = &plan.wall {
            values.set_wall(wall, ad);
        }
        for planned in &plan.site_times {
            for time in times.iter().filter(|time| time.attribute == planned.name) {
                values.set(&time.attribute, in_unit(planned.minutes, time.unit));
            }
        }
        if let Some(disk) = &plan.disk {
            values.set("RequestDisk", u64::from(disk.first_mb()) * 1024);
        }
        let mut memory_mb = job.memory.mb;
        match &plan.memory {
            Some(SpacePlan::Ladder { rungs_mb }) => values.set_ladder(rungs_mb),
            Some(SpacePlan::Single { mb } | SpacePlan::FirstTry { mb }) => {
                memory_mb = Some(*mb);
                // A resized plain job's memory is part of the formula that is set below.
                if plan.cores.is_none() || has_memory_formula(ad) {
                    values.set(memory_attribute(ad), mb);
                }
            }
            None => {}
        }
        match (&plan.cores, memory_mb) {
            (Some(range), _) if has_memory_formula(ad) => values.set_wmagent_range(range, job.cores.count),
            (Some(range), Some(memory_mb)) => values.set_resizing_formulas(range, job.cores.count, memory_mb),
            _ => {}
        }
        if let Some(percent) = plan.soft_margin_percent {
            values.set(MEMORY_LIMIT, format!("RequestMemory * {} / 100", 100 + percent));
        }
        values
    }

    pub fn set(&mut self, name: &str, text: impl ToString) {
        self.0.push(Assignment { name: name.to_owned(), text: text.to_string() });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn set_wall(&mut self, wall: &WallPlan, ad: &Ad) {
        let GrowingMinutes { first, cap } = wall.request;
        self.set(wall_attribute(ad), if first < cap { growing(first, cap) } else { first.to_string() });
        self.set(ESTIMATE, first);
        if let Some(GrowingMinutes { first, cap }) = wall.core_minutes {
            self.set("EstimatedSingleCoreMins", growing(first, cap));
        }
    }

    fn set_ladder(&mut self, rungs_mb: &[u32]) {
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
    }

    fn set_wmagent_range(&mut self, range: &CoreRange, own_cores: u16) {
        self.set("WMCore_ResizeJob", true);
        self.set("MinCores", range.fewest());
        self.set("MaxCores", range.most());
        self.set("ExtraMemory", slope(range, own_cores));
    }

    fn set_resizing_formulas(&mut self, range: &CoreRange, own_cores: u16, memory_mb: u32) {
        let (min, max, slope_mb) = (range.fewest(), range.most(), range.added_core_mb.max(1));
        // Without the memory in this count, a job would wait for its largest size.
        let affordable = format!("{own_cores} + int(floor(real(TARGET.Memory - {memory_mb}) / {slope_mb}))");
        let in_slot = format!("max({{{min}, min({{{max}, TARGET.Cpus, {affordable}}})}})");
        self.set("RequestCpus", format!("isUndefined(TARGET.Cpus) ? {} : {in_slot}", own_cores.clamp(min, max)));
        self.set("RequestMemory", format!("{memory_mb} + {} * (RequestCpus - {own_cores})", slope(range, own_cores)));
    }
}

/// The memory for each core more or fewer than `own_cores`.
fn slope(range: &CoreRange, own_cores: u16) -> String {
    if range.removed_core_mb == range.added_core_mb || range.fewest() >= own_cores {
        return range.added_core_mb.to_string();
    }
    format!("(RequestCpus > {own_cores} ? {} : 0)", range.added_core_mb)
}

/// Never less than `minutes`.
fn in_unit(minutes: u32, unit: TimeUnit) -> String {
    match unit {
        TimeUnit::Seconds => (u64::from(minutes) * 60).to_string(),
        TimeUnit::Minutes => minutes.to_string(),
        TimeUnit::Hours => minutes.div_ceil(60).to_string(),
        TimeUnit::Flavour => {
            let [.., longest] = FLAVOURS;
            let (name, _) = FLAVOURS.into_iter().find(|(_, length)| *length >= minutes).unwrap_or(longest);
            quote(name)
        }
    }
}
