//! What the collector says of the pool's slots.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::value::RawValue;

use super::ad::Ad;
use super::evaluation::{Projection, Reads};
use super::schedd::Tools;
use crate::classad::{Attributes, Expression, Value};
use crate::plan::pool::Slot;

const WHOLE_SLOTS: &str = "DynamicSlot =!= true";
/// So many slots are read whole. Of the others, only what a match reads is fetched.
const NUM_SAMPLE_SLOTS: &str = "50";
/// A rescue may be waiting.
const COLLECTOR_TIMEOUT: Duration = Duration::from_secs(15);
/// A partitionable slot shows what it has left. A job can have all of it, once it is empty.
const TOTALS: [(&str, &str); 4] =
    [("Cpus", "TotalSlotCpus"), ("Memory", "TotalSlotMemory"), ("Disk", "TotalSlotDisk"), ("GPUs", "TotalSlotGPUs")];

/// Slots that are the same in all that was fetched of them.
#[derive(Debug)]
pub struct SlotKind {
    /// As it is when it runs no job.
    pub ad: Ad,
    pub size: Slot,
    pub is_partitionable: bool,
    /// The parts of its `START`.
    pub conditions: Vec<Expression>,
    pub count: usize,
}

impl SlotKind {
    pub fn of(mut ad: Ad, count: usize) -> Self {
        for (name, total) in TOTALS {
            ad.set(name, ad.get(total).map(str::to_owned));
        }
        let amount = |name| ad.number(name).unwrap_or(0.0);
        let size = Slot {
            cores: amount("Cpus") as u32,
            memory_mb: amount("Memory") as u32,
            disk_mb: (amount("Disk") / 1024.0) as u32,
        };
        let conditions = match ad.expression("Start") {
            Some(start) => start.conjuncts(),
            None => ad.get("Start").map(|_| Expression::literal(Value::Unknown)).into_iter().collect(),
        };
        Self { size, is_partitionable: ad.is_true("PartitionableSlot"), conditions, count, ad }
    }
}

#[derive(Debug, Default)]
pub struct Survey {
    pub slots: Vec<SlotKind>,
    /// What was fetched of `slots`.
    pub projection: Projection,
    /// What slots read to choose a job.
    pub read_by_slots: Reads,
    /// A few whole ads.
    pub sample: Vec<Ad>,
}

impl Survey {
    /// `wanted` are the attributes that jobs' requirements have asked slots for, in lower case.
    pub fn take(tools: &Tools, wanted: &BTreeSet<String>) -> Result<Self> {
        let collector = tools.within(COLLECTOR_TIMEOUT);
        let sample: Vec<Ad> =
            slot_ads(&collector, &["-limit", NUM_SAMPLE_SLOTS])?.into_iter().map(|(ad, _)| ad).collect();
        let mut read_by_slots = Reads::default();
        let mut names: BTreeSet<String> = ["partitionableslot", "start"].map(str::to_owned).into();
        for slot in &sample {
            read_by_slots.extend(&Reads::of(["start", "requirements", "rank"].map(|name| slot.lookup(name)), slot));
            names.extend(Reads::of([slot.lookup("start")], slot).names().iter().cloned());
        }
        names.extend(wanted.iter().cloned());
        // What a slot has left would make each a kind of its own.
        let (left, totals): (Vec<_>, Vec<_>) =
            TOTALS.map(|(a, b)| (a.to_lowercase(), b.to_lowercase())).into_iter().unzip();
        names.extend(totals);
        names.retain(|name| !left.contains(name));

        let attributes = names.iter().map(String::as_str).collect::<Vec<_>>().join(",");
        let slots = slot_ads(&collector, &["-attributes", &attributes])?;
        let slots: Vec<SlotKind> = slots.into_iter().map(|(ad, count)| SlotKind::of(ad, count)).collect();
        for slot in &slots {
            read_by_slots.extend(&Reads::of([slot.ad.lookup("start")], &slot.ad));
        }
        names.extend(left);
        Ok(Self { slots, projection: Projection::of(names), read_by_slots, sample })
    }
}

/// Each distinct ad, with the number of slots that have it.
fn slot_ads(tools: &Tools, more: &[&str]) -> Result<Vec<(Ad, usize)>> {
    let json = tools.stdout_of("condor_status", &[&["-constraint", WHOLE_SLOTS, "-json"], more].concat())?;
    if json.trim().is_empty() {
        return Ok(Vec::new());
    }
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for ad in serde_json::from_str::<Vec<&RawValue>>(&json).context("condor_status")? {
        *counts.entry(ad.get()).or_default() += 1;
    }
    counts.into_iter().map(|(ad, count)| Ok((Ad::from_json(ad)?, count))).collect()
}
