//! A [`Plan`], as the attributes of a job ad.

use super::ad::quote;
use super::describe::{DISK_ATTRIBUTES, MEMORY_ATTRIBUTES, has_memory_formula, memory_attribute, wall_attribute};
use super::evaluation::View;
use super::ledger::{ESTIMATE, MEMORY_LIMIT, MINUTES, original_name};
use super::site::Site;
use super::trial::{self, OwnMemory, Trial};
use crate::plan::job::{CoreRange, Job};
use crate::plan::{GrowingMinutes, Plan, SpacePlan, WallPlan};
use crate::records::sources::time_requests::{FLAVOURS, TimeRequest, TimeUnit};

#[derive(Clone, Debug)]
pub struct Assignment {
    pub name: String,
    /// In ClassAd syntax. `None` clears the attribute.
    pub text: Option<String>,
    /// What it comes to for the job's next start, where the text does not show that.
    pub amount: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Values(pub Vec<Assignment>);

impl Values {
    pub fn set(&mut self, name: &str, text: impl ToString) {
        self.0.push(Assignment { name: name.to_owned(), text: Some(text.to_string()), amount: None });
    }

    pub fn clear(&mut self, name: &str) {
        self.0.push(Assignment { name: name.to_owned(), text: None, amount: None });
    }

    fn set_formula(&mut self, name: &str, text: String, amount: impl ToString) {
        self.0.push(Assignment { name: name.to_owned(), text: Some(text), amount: Some(amount.to_string()) });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// It must not depend on the job's status: the pilot would refuse the job that it had matched.
pub fn growing(minutes: impl std::fmt::Display, cap: impl std::fmt::Display) -> String {
    format!("min({{{minutes} * (1 + (NumJobStarts ?: 0)), {cap}}})")
}

/// Writes one job's plan.
pub struct Writer<'a> {
    pub plan: &'a Plan,
    pub job: &'a Job,
    /// As it was submitted.
    pub ad: View<'a>,
    /// Its request for memory as the schedd rounded it up, if it did.
    pub rounded_memory_mb: Option<u32>,
    pub site: &'a Site,
    pub times: &'a [TimeRequest],
    /// Whether a job may be given a retry that it does not have.
    pub may_install_retry: bool,
}

impl Writer<'_> {
    pub fn values(&self) -> Values {
        let (plan, mut values) = (self.plan, Values::default());
        let (trial, mut lowered) = (Trial::of(self.ad), Vec::new());
        if let Some(wall) = &plan.wall {
            self.set_wall(wall, &mut values);
        }
        for planned in &plan.site_times {
            for time in self.times.iter().filter(|time| time.attribute == planned.name) {
                let amount = in_unit(planned.minutes, time.unit);
                if planned.is_trial {
                    values.set_formula(&time.attribute, trial::tried(&amount, &original_name(&time.attribute)), amount);
                    lowered.push(time.attribute.as_str());
                } else {
                    values.set(&time.attribute, amount);
                }
            }
        }
        if let Some(disk) = &plan.disk {
            let kib = u64::from(disk.first_mb()) * 1024;
            if matches!(disk, SpacePlan::Single { .. }) {
                values.set("RequestDisk", kib);
            } else {
                values.set(trial::DISK, kib);
                values.set_formula("RequestDisk", trial::tried(trial::DISK, &original_name("RequestDisk")), kib);
                lowered.extend(DISK_ATTRIBUTES);
            }
        }
        self.set_memory_and_cores(&trial, &mut values);
        if plan.memory.as_ref().is_some_and(|memory| memory.is_trial(self.job.memory.mb)) {
            lowered.extend(MEMORY_ATTRIBUTES);
            if !self.site.schedd.immutable.contains("requirements") {
                trial.set_slot_size(self.site.machines.memory_step_mb(), &mut values);
            }
        }
        if !lowered.is_empty() {
            trial.set_rerun(&lowered, &self.site.schedd.policy, &mut values);
        }
        if let Some(percent) = plan.soft_margin_percent {
            values.set(MEMORY_LIMIT, format!("RequestMemory * {} / 100", 100 + percent));
        }
        values
    }

    fn set_wall(&self, wall: &WallPlan, values: &mut Values) {
        let GrowingMinutes { first, cap } = wall.request;
        let name = wall_attribute(self.ad.ad);
        let own = original_name(name);
        let text = match self.job.wall.minutes {
            Some(own_minutes) if first >= own_minutes => MINUTES.to_owned(),
            Some(own_minutes) => {
                let cap = if cap == own_minutes { own.clone() } else { cap.to_string() };
                format!("isUndefined(LastVacateTime) ? {} : {own}", growing(MINUTES, cap))
            }
            None => growing(MINUTES, cap),
        };
        values.set(MINUTES, first);
        values.set_formula(name, text, first);
        values.set_formula(ESTIMATE, MINUTES.to_owned(), first);
        if let Some(GrowingMinutes { first, cap }) = wall.core_minutes {
            values.set("EstimatedSingleCoreMins", growing(first, cap));
        }
    }

    fn set_memory_and_cores(&self, trial: &Trial, values: &mut Values) {
        let (plan, job, ad) = (self.plan, self.job, self.ad.ad);
        let Some(own_mb) = job.memory.mb else { return };
        let mut first = own_mb.to_string();
        if let Some(memory) = &plan.memory {
            first = memory.first_mb().to_string();
            if !matches!(memory, SpacePlan::Single { .. }) {
                let own = OwnMemory::of(own_mb, job.memory.is_expression, self.rounded_memory_mb, values);
                if memory.is_trial(job.memory.mb) {
                    values.set(trial::MEMORY, memory.first_mb());
                    first = trial::tried(trial::MEMORY, &own.text);
                }
                self.set_climb(memory, trial, &own, values);
            }
            // A resized plain job's memory is part of the formula that is set below.
            if plan.cores.is_none() || has_memory_formula(ad) {
                values.set_formula(memory_attribute(ad), first.clone(), memory.first_mb());
            }
        }
        match &plan.cores {
            Some(range) if has_memory_formula(ad) => set_wmagent_range(range, job.cores.count, values),
            Some(range) => set_resizing_formulas(range, job.cores.count, &first, values),
            None => {}
        }
    }

    /// A job with one try climbs too, to its own request, where that spares it a hold.
    fn set_climb(&self, memory: &SpacePlan, trial: &Trial, own: &OwnMemory, values: &mut Values) {
        let is_ladder = matches!(memory, SpacePlan::Ladder { .. });
        let can_climb = self.job.memory.has_own_retry || (self.may_install_retry && self.site.schedd.can_install_retry);
        if is_ladder || (can_climb && self.plan.cores.is_none()) {
            // The job's own request is the one that the schedd had made of it.
            let as_rounded = |mb: &u32| if Some(*mb) == self.job.memory.mb { own.mb } else { *mb };
            let later_mb: Vec<u32> = memory.attempts_mb(self.job.memory.mb)[1..].iter().map(as_rounded).collect();
            trial.set_climb(&later_mb, own, is_ladder, values);
        }
    }
}

fn set_wmagent_range(range: &CoreRange, own_cores: u16, values: &mut Values) {
    values.set("WMCore_ResizeJob", true);
    values.set("MinCores", range.fewest());
    values.set("MaxCores", range.most());
    values.set("ExtraMemory", slope(range, own_cores));
}

/// `memory` is the expression for the memory on `own_cores`.
fn set_resizing_formulas(range: &CoreRange, own_cores: u16, memory: &str, values: &mut Values) {
    let (min, max, slope_mb) = (range.fewest(), range.most(), range.added_core_mb.max(1));
    // Without the memory in this count, a job would wait for its largest size.
    let affordable = format!("{own_cores} + int(floor(real(TARGET.Memory - ({memory})) / {slope_mb}))");
    let in_slot = format!("max({{{min}, min({{{max}, TARGET.Cpus, {affordable}}})}})");
    values.set("RequestCpus", format!("isUndefined(TARGET.Cpus) ? {} : {in_slot}", own_cores.clamp(min, max)));
    values.set("RequestMemory", format!("({memory}) + {} * (RequestCpus - {own_cores})", slope(range, own_cores)));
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
