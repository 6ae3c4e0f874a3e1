//! The generic record, and a site's own attributes mapped onto its fields.

use super::ending::Ending;
use crate::model::amounts::ReadingKind;
use crate::model::sample::Outcome;
use crate::records::attr::{Attr, Slot};
use crate::records::draft::{Draft, Required};
use crate::records::mapping::{Dimension, Mapping, Source};
use crate::records::reason::{Fault, Rejection, Skip};
use crate::records::record::{Record, is_blank};
use crate::records::syntax::dates::{self, DateError, DateOrder};
use crate::records::syntax::units::{self, DurationError, TwoParts};

pub const REQUIRED: Required = Required { job_id: "job_id", end: "end_time" };

/// Batch systems notice a limit a little early or late.
const AT_THE_LIMIT: f64 = 0.99;

pub fn draft<'a>(record: &Record<'a>, mapping: &Mapping, order: DateOrder) -> Result<Draft<'a>, Rejection> {
    let mut draft = fields(record, mapping, order)?;
    if draft.amounts.time.used_s.is_none() {
        let start_s = draft.start_s.ok_or_else(|| Rejection::missing("wall_s or start_time"))?;
        draft.amounts.time.used_s = draft.end_s.map(|end_s| end_s - start_s);
    }
    Ok(draft)
}

/// Whichever fields the record has. A job that has not run has no times.
pub fn fields<'a>(record: &Record<'a>, mapping: &Mapping, order: DateOrder) -> Result<Draft<'a>, Rejection> {
    let mut draft = Draft::default();
    let source =
        |field: Attr| mapping.source(field).or(Some(Source { slot: field.into(), factor: 1.0, has_unit: false }));
    fill(&mut draft, record, order, source)?;
    Ok(draft)
}

/// The record does not say why a job failed, but one that failed at its limit died of it.
pub fn blame_reached_limit(draft: &mut Draft) {
    let reached = |used: Option<f64>, limit: Option<f64>| {
        used.zip(limit).is_some_and(|(used, limit)| limit > 0.0 && (AT_THE_LIMIT * limit..2.0 * limit).contains(&used))
    };
    if draft.outcome == Outcome::Failed {
        if reached(draft.amounts.time.used_s, draft.amounts.time.requested_min.map(|minutes| minutes * 60.0)) {
            draft.outcome = Outcome::TimeKilled;
        } else if reached(draft.amounts.memory.used, draft.amounts.memory.requested) {
            draft.outcome = Outcome::MemoryKilled;
        } else if reached(draft.amounts.disk.used, draft.amounts.disk.requested) {
            draft.outcome = Outcome::DiskKilled;
        }
    }
}

/// What `ok`, a word or an exit code says. It never makes a success of a failure, nor ends a running job.
pub fn set_ending(draft: &mut Draft, ending: Option<Ending>) -> Result<(), Skip> {
    match ending {
        _ if draft.outcome == Outcome::Running => {}
        Some(Ending::Running) => draft.set_running(),
        Some(ending) => draft.outcome = draft.outcome.max(ending.outcome()?),
        None => {}
    }
    Ok(())
}

/// Overwrites each part of `draft` for which `source` names an attribute that the record has.
pub fn fill<'a>(
    draft: &mut Draft<'a>,
    record: &Record<'a>,
    order: DateOrder,
    source: impl Fn(Attr) -> Option<Source>,
) -> Result<(), Rejection> {
    let text = |field| record.text(source(field)?.slot);
    let number = |field| source(field).map_or(Ok(None), |source| amount(record, field, source));
    let time = |field: Attr| match source(field) {
        Some(source) if source.factor != 1.0 => number(field),
        Some(source) => epoch_s(record, source.slot, field.name(), order),
        None => Ok(None),
    };
    let truth = |field: Attr| match source(field) {
        Some(source) => (record.truth(source.slot))
            .map_err(|()| Rejection::of_field(Fault::BadField, field.name(), "is not 1, 0, true or false")),
        None => Ok(None),
    };

    draft.job_id = text(Attr::job_id).or(draft.job_id.take());
    draft.site = text(Attr::Site).or(draft.site.take());
    draft.source = text(Attr::cluster).or(draft.source.take());
    draft.owner = text(Attr::Owner).or(draft.owner.take());
    draft.group = text(Attr::group).or(draft.group.take());
    draft.input_size = number(Attr::input_mb)?.or(draft.input_size);
    if let peak_mb @ Some(_) = number(Attr::peak_disk_mb)? {
        (draft.amounts.disk.used, draft.readings.disk) = (peak_mb, ReadingKind::Peak);
    }
    draft.start_s = time(Attr::start_time)?.or(draft.start_s);
    draft.end_s = time(Attr::end_time)?.or(draft.end_s);
    draft.amounts.time.used_s = number(Attr::wall_s)?.or(draft.amounts.time.used_s);
    draft.amounts.cores.cpu_s = number(Attr::cpu_s)?.or(draft.amounts.cores.cpu_s);
    draft.hs06 = number(Attr::hs06)?.or(draft.hs06);
    draft.amounts.time.requested_min = number(Attr::req_wall_min)?.or(draft.amounts.time.requested_min);
    if let cores @ Some(_) = number(Attr::cores)? {
        (draft.amounts.cores.granted, draft.amounts.cores.requested) = (cores, cores);
    }
    if let peak_mb @ Some(_) = number(Attr::peak_mem_mb)? {
        (draft.amounts.memory.used, draft.amounts.memory.enforced, draft.amounts.rounded_memory_mb) =
            (peak_mb, None, None);
        draft.readings.memory = ReadingKind::Peak;
    }
    if let requested_mb @ Some(_) = number(Attr::req_mem_mb)? {
        (draft.amounts.memory.requested, draft.amounts.memory.granted) = (requested_mb, requested_mb);
    }
    if let requested_mb @ Some(_) = number(Attr::req_disk_mb)? {
        (draft.amounts.disk.requested, draft.amounts.disk.granted) = (requested_mb, requested_mb);
    }
    if let gpus @ Some(_) = number(Attr::gpus)? {
        (draft.amounts.gpus.requested, draft.amounts.gpus.granted) = (gpus, gpus);
    }
    draft.amounts.gpus.busy = number(Attr::gpu_busy)?.or(draft.amounts.gpus.busy);
    draft.amounts.gpus.memory_used_mb = number(Attr::peak_gpu_mem_mb)?.or(draft.amounts.gpus.memory_used_mb);
    // A record is of use without it, so one that cannot be read rejects nothing.
    draft.submit_s = time(Attr::submit_time).ok().flatten().or(draft.submit_s);
    if truth(Attr::running)? == Some(true) {
        draft.set_running();
    }
    Ok(())
}

/// In the field's unit. A value that carries its own, such as `1.8 GB`, overrides the site's.
#[inline]
fn amount(record: &Record, field: Attr, source: Source) -> Result<Option<f64>, Rejection> {
    let Some(number) = record.number(source.slot) else { return Ok(None) };
    if number.is_nan() { amount_with_unit(record, field, source) } else { Ok(Some(number * source.factor)) }
}

#[cold]
fn amount_with_unit(record: &Record, field: Attr, source: Source) -> Result<Option<f64>, Rejection> {
    let (Some(dimension), Some(text)) = (Dimension::of(field), record.text(source.slot)) else {
        return Ok(Some(f64::NAN));
    };
    let Dimension::Time { unit_s } = dimension else {
        return Ok(Some(units::size_mb(&text).unwrap_or(f64::NAN)));
    };
    let two_parts = match source.factor * unit_s {
        _ if !source.has_unit => TwoParts::Unknown,
        3600.0.. => TwoParts::HoursAndMinutes,
        _ => TwoParts::MinutesAndSeconds,
    };
    match units::duration_s(&text, two_parts) {
        Ok(seconds) => Ok(Some(seconds / unit_s)),
        Err(DurationError::Unreadable) => Ok(Some(f64::NAN)),
        Err(DurationError::Ambiguous) => {
            let problem = format!(
                "is {text}, which is ambiguous: map it with unit = \"h\" for hours and minutes, or \"min\" for minutes and seconds"
            );
            Err(Rejection::of_field(Fault::Ambiguous, field.name(), &problem))
        }
    }
}

/// An unreadable date gives NaN, as an unreadable number does.
pub fn epoch_s(record: &Record, slot: Slot, field: &'static str, order: DateOrder) -> Result<Option<f64>, Rejection> {
    let Some(text) = record.text(slot).filter(|text| !is_blank(text.trim())) else {
        return Ok(None);
    };
    match dates::to_epoch_s(&text, order) {
        Ok(epoch_s) => Ok(Some(epoch_s)),
        Err(DateError::Unreadable) => Ok(Some(f64::NAN)),
        Err(DateError::Ambiguous) => {
            let problem = format!("is ambiguous ({text}): {}", dates::ORDER_REMEDY);
            Err(Rejection::of_field(Fault::BadField, field, &problem))
        }
    }
}
