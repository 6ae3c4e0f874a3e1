//! Reads the machines of a pool from the output of `condor_status -long` or `-json`.

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use serde_json::Value;

use super::Machine;
use crate::records::syntax::classad::assignment;

/// All that is read.
pub const ATTRIBUTES: &str = "Name,SlotType,PartitionableSlot,DynamicSlot,Cpus,Memory,TotalSlotCpus,TotalSlotMemory";

/// The text of each value, by the attribute's name. Both are in lower case, and strings keep their quotes.
type SlotAd = HashMap<String, String>;

pub fn machines_in(output: &str) -> Result<Vec<Machine>> {
    let output = output.trim_start_matches('\u{feff}').trim_start();
    let ads = if output.starts_with('[') { ads_in_json(output)? } else { ads_in_long_form(output) };
    // A dynamic slot is a part of a partitionable one, whose totals include it.
    let whole_slots = ads.iter().filter(|ad| !is_of_type(ad, "dynamic"));
    let mut machines: Vec<Machine> = whole_slots.map(machine_of).collect::<Result<_>>()?;
    machines.retain(|machine| machine.cores > 0 && machine.memory_mb > 0);
    ensure!(!machines.is_empty(), "it lists no slots; give the output of `condor_status -long` or `-json`");
    Ok(machines)
}

fn ads_in_json(output: &str) -> Result<Vec<SlotAd>> {
    let ads: Vec<HashMap<String, Value>> = serde_json::from_str(output).context("it is not a JSON list of slots")?;
    let in_lower_case = |(name, value): (String, Value)| (name.to_lowercase(), value.to_string().to_lowercase());
    Ok(ads.into_iter().map(|ad| ad.into_iter().map(in_lower_case).collect()).collect())
}

fn ads_in_long_form(output: &str) -> Vec<SlotAd> {
    let lines: Vec<&str> = output.lines().collect();
    let ad_of = |lines: &[&str]| {
        let assignments = lines.iter().filter_map(|line| assignment(line));
        assignments.map(|(name, value)| (name.to_lowercase(), value.to_lowercase())).collect::<SlotAd>()
    };
    lines.split(|line| line.trim().is_empty()).map(ad_of).filter(|ad| !ad.is_empty()).collect()
}

fn is_of_type(ad: &SlotAd, slot_type: &str) -> bool {
    ad.get(&format!("{slot_type}slot")).is_some_and(|value| value == "true")
        || ad.get("slottype").is_some_and(|value| value.trim_matches('"') == slot_type)
}

fn machine_of(ad: &SlotAd) -> Result<Machine> {
    let is_partitionable = is_of_type(ad, "partitionable");
    let amount = |name: &str| {
        let number = |name: String| ad.get(&name.to_lowercase())?.parse::<f64>().ok().filter(|n| n.is_finite());
        // A partitionable slot's own `Cpus` and `Memory` are only what was left of it.
        let of_static_slot = if is_partitionable { None } else { number(name.into()) };
        let amount = number(format!("TotalSlot{name}")).or(of_static_slot).with_context(|| {
            let slot = ad.get("name").map_or("an ad", String::as_str);
            format!("{slot} has no TotalSlot{name}; give the whole output of `condor_status -long` or `-json`")
        });
        amount.map(|amount| amount as u32)
    };
    Ok(Machine { cores: amount("Cpus")?, memory_mb: amount("Memory")?, is_partitionable })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_machine_counts_whole_and_once_in_either_form() {
        let long = "Cpus = 7\r\nMemory = 100\r\nPartitionableSlot = true\r\nTotalSlotCpus = 8.0\r\nTotalSlotMemory = 4096\r\n\r\n\
            Cpus = 1\nMemory = 3996\nSlotType = \"Dynamic\"\n\ncpus = 1\nmemory = 2000\n";
        let json = r#"[{"Cpus": 7, "Memory": 100, "SlotType": "Partitionable", "TotalSlotCpus": 8, "TotalSlotMemory": 4096},
            {"Cpus": 1, "Memory": 3996, "DynamicSlot": true}, {"Cpus": 1, "Memory": 2000}]"#;
        let expected = [
            Machine { cores: 8, memory_mb: 4096, is_partitionable: true },
            Machine { cores: 1, memory_mb: 2000, is_partitionable: false },
        ];
        assert_eq!([machines_in(long).unwrap(), machines_in(json).unwrap()], [expected; 2]);
    }

    #[test]
    fn what_does_not_give_the_size_of_each_machine_is_refused_with_the_remedy() {
        let table = "Name OpSys Arch State Activity LoadAv Mem\nslot1@a LINUX X86_64 Unclaimed Idle 0.000 4096\n";
        for output in ["", "[]", table, "PartitionableSlot = true\nCpus = 7\nMemory = 100", "ClusterId = 1"] {
            assert!(machines_in(output).unwrap_err().to_string().contains("`condor_status -long`"), "{output}");
        }
    }
}
