//! The conditions by which a route knows the jobs of one task, and of one class of its jobs.

use anyhow::{Context, Result, ensure};

use crate::apply::advice::JobClass;
use crate::apply::htcondor::ledger::original_name;
use crate::model::launcher::Launcher;
use crate::model::resource::Resource;
use crate::model::segment::InputRange;
use crate::model::sizes::Requested;
use crate::model::task::System;
use crate::model::update::Update;
use crate::records::Reader;
use crate::records::attr::Names;
use crate::records::settings::RecordsConfig;
use crate::records::template::{Part, Piece, Template};

/// No spelling of these is safe in a route: `$` starts a macro, and escapes can crash the router.
const UNSPELLABLE: [char; 3] = ['\\', '"', '$'];

const HAS_NO_ARGUMENTS: &str = " && size(strcat(Arguments ?: \"\", Args ?: \"\", JobSizerScript ?: \"\")) =?= 0";

pub fn wall_name(system: System) -> &'static str {
    if system == System::Wmagent { "OriginalMaxWallTimeMins" } else { "MaxWallTimeMins" }
}

pub fn memory_name(system: System) -> &'static str {
    if system == System::Wmagent { "OriginalMemory" } else { "RequestMemory" }
}

/// What a job asks for, as the readers take it. Routes read no disk, and match GPUs exactly.
fn request(resource: Resource, system: System) -> Option<String> {
    match resource {
        Resource::WallTime => Some(format!("(MaxWallTimeMinsRun ?: {})", original(wall_name(system)))),
        Resource::Cores => Some(original("RequestCpus")),
        Resource::Memory => Some(original(memory_name(system))),
        Resource::Disk | Resource::Gpus => None,
    }
}

/// The attribute's value as it was submitted.
pub fn original(name: &str) -> String {
    format!("({} ?: {name})", original_name(name))
}

/// No job meets the conditions of two of `classes`, or two routes would edit it in turn for ever. The
/// first class has the usual request, and takes every job that asks for no more and is in no other.
pub fn is_in_class(class: &JobClass, classes: &[JobClass], update: &Update, reader: &Reader) -> Vec<String> {
    let mut conditions = Vec::new();
    for resource in [Resource::WallTime, Resource::Memory, Resource::Cores] {
        let amounts = request(resource, update.system).zip(update.requested.amount(resource));
        conditions.extend(amounts.map(|(request, usual)| format!("({request} > {usual}) =!= true")));
    }

    let (alike, others): (Vec<&JobClass>, Vec<&JobClass>) =
        classes.iter().partition(|other| other.requested == class.requested);
    if class.requested == classes[0].requested {
        conditions.push(has_gpus(class.requested));
        conditions.extend(others.iter().map(|other| format!("!({})", asks_exactly(other.requested, update.system))));
    } else {
        conditions.push(asks_exactly(class.requested, update.system));
    }
    match class.input_size {
        Some(range) => conditions.push(has_input_in(range, reader)),
        None => {
            let ranges = alike.iter().filter_map(|other| other.input_size);
            conditions.extend(ranges.map(|range| format!("!({})", has_input_in(range, reader))));
        }
    }
    conditions.dedup();
    conditions
}

fn asks_exactly(requested: Requested, system: System) -> String {
    let parts = [
        (format!("(MaxWallTimeMinsRun ?: {})", original(wall_name(system))), requested.wall_minutes),
        (original(memory_name(system)), requested.memory_mb),
        (original("RequestCpus"), requested.cores.map(u32::from)),
    ];
    let test = |(value, amount): (String, Option<u32>)| match amount {
        Some(amount) => format!("({value} == {amount}) =?= true"),
        None => format!("isUndefined({value})"),
    };
    format!("{} && {}", parts.map(test).join(" && "), has_gpus(requested))
}

fn has_gpus(requested: Requested) -> String {
    match requested.gpus {
        Some(count) => format!("(RequestGPUs == {count}) =?= true"),
        None => "(RequestGPUs > 0) =!= true".into(),
    }
}

fn has_input_in(range: InputRange, reader: &Reader) -> String {
    let (name, factor) = reader.input_size_attribute();
    let comparison = if range.above == 0.0 { ">=" } else { ">" };
    let at_most = range.up_to.map(|up_to| format!(" && {name} <= {:?}", up_to / factor)).unwrap_or_default();
    format!("({name} {comparison} {:?}{at_most}) =?= true", range.above / factor)
}

/// `None` for a task that is not HTCondor's.
pub fn is_task(update: &Update, records: &RecordsConfig) -> Result<Option<String>> {
    let (name, not_another) = match update.system {
        System::Wmagent => ("WMAgent_SubTaskName".to_owned(), ""),
        System::Crab => ("(CRAB_ReqName ?: CRAB_Workflow)".to_owned(), " && isUndefined(WMAgent_SubTaskName)"),
        System::Htcondor => {
            (plain_name(records)?, " && isUndefined(WMAgent_SubTaskName ?: (CRAB_ReqName ?: CRAB_Workflow))")
        }
        System::Dirac | System::Generic | System::Slurm | System::Nextflow | System::Pbs | System::Family => {
            return Ok(None);
        }
    };
    // A route cannot find a script among the arguments, so it leaves alone any launcher that has some.
    let mut words = update.task.split(|c: char| !c.is_ascii_alphanumeric() && c != '.');
    let may_have_script = update.system == System::Htcondor
        && records.task.contains(":program}")
        && words.any(|word| Launcher::named(word).is_some());
    let without_script = if may_have_script { HAS_NO_ARGUMENTS } else { "" };
    Ok(Some(format!("{}{not_another}{without_script}", equals(&name, &update.task))))
}

/// `records.task` as an expression.
fn plain_name(records: &RecordsConfig) -> Result<String> {
    ensure!(!records.task.contains(UNSPELLABLE), "records.task holds a character that a route cannot: \\, \" or $");
    let has_text = |name: &str| format!("size(string({name} ?: \"\")) > 0");
    let mut names = Names::default();
    let template = Template::compile(&records.task, &mut names)?.context("records.task is empty")?;
    let pieces = template.pieces().iter().map(|piece| match piece {
        Piece::Literal(text) => format!("\"{text}\""),
        Piece::Attribute { slot, part } => {
            let name = names.of(*slot);
            let file_name = format!("(regexp(\"/\", {name}) ? replace(\"^.*/\", {name}, \"\") : {name})");
            format!("({} ? {} : \"-\")", has_text(name), if *part == Part::Whole { name } else { &file_name })
        }
    });
    let name = format!("strcat({})", pieces.collect::<Vec<_>>().join(", "));
    Ok(match records.attributes.get("task").map(|mapped| mapped.name_and_unit().0) {
        Some(mapped) => format!("({} ? string({mapped}) : {name})", has_text(mapped)),
        None => name,
    })
}

/// Exact, and in the same case. A character that cannot be spelled is the one between its neighbours.
fn equals(expression: &str, text: &str) -> String {
    if !text.contains(UNSPELLABLE) {
        return format!("{expression} =?= \"{text}\"");
    }
    let mut tests = vec![format!("size({expression}) =?= {}", text.len())];
    let mut start = 0;
    for (at, found) in text.match_indices(UNSPELLABLE).chain([(text.len(), "")]) {
        if start < at {
            tests.push(format!("substr({expression}, {start}, {}) =?= \"{}\"", at - start, &text[start..at]));
        }
        if let [byte] = found.as_bytes() {
            let (below, above, own) =
                (char::from(byte - 1), char::from(byte + 1), format!("substr({expression}, {at}, 1)"));
            tests.push(format!("strcmp({own}, \"{below}\") > 0 && strcmp({own}, \"{above}\") < 0"));
        }
        start = at + 1;
    }
    tests.join(" && ")
}
