//! The generic record, and a site's own attributes mapped onto its fields.

use crate::model::sample::Outcome;
use crate::records::attr::{Attr, Slot};
use crate::records::draft::{Draft, Required};
use crate::records::mapping::{Mapping, Source};
use crate::records::reason::{Fault, Rejection};
use crate::records::record::{Record, is_blank};
use crate::records::syntax::dates::{self, DateError, DateOrder};

pub const REQUIRED: Required = Required { job_id: "job_id", end: "end_time" };

/// Batch systems notice a limit a little early or late.
const AT_THE_LIMIT: f64 = 0.99;

pub fn draft<'a>(record: &Record<'a>, mapping: &Mapping, order: DateOrder) -> Result<Draft<'a>, Rejection> {
    let mut draft = Draft::default();
    let source = |field: Attr| mapping.source(field).or(Some(Source { slot: field.into(), factor: 1.0 }));
    fill(&mut draft, record, order, source)?;
    if draft.wall_s.is_none() {
        let start_s = draft.start_s.ok_or_else(|| Rejection::missing("wall_s or start_time"))?;
        draft.wall_s = draft.end_s.map(|end_s| end_s - start_s);
    }
    // The record does not say why a job failed, but one that failed at its limit died of it.
    let reached = |used: Option<f64>, limit: Option<f64>| {
        used.zip(limit).is_some_and(|(used, limit)| limit > 0.0 && (AT_THE_LIMIT * limit..2.0 * limit).contains(&used))
    };
    if draft.outcome == Outcome::Failed {
        if reached(draft.wall_s, draft.requested_wall_min.map(|minutes| minutes * 60.0)) {
            draft.outcome = Outcome::TimeKilled;
        } else if reached(draft.used_mb, draft.requested_mb) {
            draft.outcome = Outcome::MemoryKilled;
        } else if reached(draft.disk_used_mb, draft.disk_requested_mb) {
            draft.outcome = Outcome::DiskKilled;
        }
    }
    Ok(draft)
}

/// Overwrites each part of `draft` for which `source` names an attribute that the record has.
pub fn fill<'a>(
    draft: &mut Draft<'a>,
    record: &Record<'a>,
    order: DateOrder,
    source: impl Fn(Attr) -> Option<Source>,
) -> Result<(), Rejection> {
    let text = |field| record.text(source(field)?.slot);
    let number = |field| source(field).and_then(|source| Some(record.number(source.slot)? * source.factor));
    let time = |field: Attr| match source(field) {
        Some(source) if source.factor != 1.0 => Ok(number(field)),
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
    draft.input_size = number(Attr::input_mb).or(draft.input_size);
    draft.disk_used_mb = number(Attr::peak_disk_mb).or(draft.disk_used_mb);
    draft.start_s = time(Attr::start_time)?.or(draft.start_s);
    draft.end_s = time(Attr::end_time)?.or(draft.end_s);
    draft.wall_s = number(Attr::wall_s).or(draft.wall_s);
    draft.cpu_s = number(Attr::cpu_s).or(draft.cpu_s);
    draft.hs06 = number(Attr::hs06).or(draft.hs06);
    draft.requested_wall_min = number(Attr::req_wall_min).or(draft.requested_wall_min);
    if let cores @ Some(_) = number(Attr::cores) {
        (draft.cores, draft.requested_cores) = (cores, cores);
    }
    if let peak_mb @ Some(_) = number(Attr::peak_mem_mb) {
        (draft.used_mb, draft.enforced_mb, draft.usage_mb) = (peak_mb, None, None);
    }
    if let requested_mb @ Some(_) = number(Attr::req_mem_mb) {
        (draft.requested_mb, draft.granted_mb) = (requested_mb, requested_mb);
    }
    if let requested_mb @ Some(_) = number(Attr::req_disk_mb) {
        (draft.disk_requested_mb, draft.disk_granted_mb) = (requested_mb, requested_mb);
    }
    if truth(Attr::running)? == Some(true) {
        draft.set_running();
    } else if truth(Attr::ok)? == Some(false) && draft.outcome == Outcome::Succeeded {
        draft.outcome = Outcome::Failed;
    }
    Ok(())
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
