//! What every report says of GPUs. Each function gives nothing for jobs that had none.

use super::document::Cell;
use super::wording::{measure, number, percent};
use crate::account::Reservation;
use crate::plan::recommendation::Recommendation;

pub const RESERVED_TITLE: &str = "GPU-hours";
pub const FEWER_CAVEAT: &str = "Try one job first: a program that spreads one model over its GPUs may need them all.";
pub const METHOD: &str = "Unused GPU-hours are those reserved less their busy time, of jobs whose busy time is measured. \
    A missing reading, a doubtful 0 and an impossible value are not, and nor is Slurm's, which is a highest value.";

/// What the sentence on the other amounts leaves out.
pub fn change(request: &Recommendation) -> Option<String> {
    let card = request.gpus.min_memory_mb.map(|mb| format!("Ask for a GPU with at least {} MB.", number(mb)));
    let caveat = request.gpus.count.map(|_| FEWER_CAVEAT.to_owned());
    card.into_iter().chain(caveat).reduce(|card, caveat| format!("{card} {caveat}"))
}

/// Of the `reserved` GPU-hours, `measured` are those whose busy time is known.
pub fn hours(reserved: f64, measured: Reservation) -> Option<String> {
    if reserved <= 0.0 {
        return None;
    }
    let opening = format!("Jobs reserved {}", measure(reserved, "GPU-hours"));
    if measured.num_jobs == 0 {
        return Some(format!("{opening}. How busy they kept them is not measured."));
    }
    let unused = format!("{} ({})", number(measured.unused), percent(measured.unused, measured.reserved));
    Some(if number(measured.reserved) == number(reserved) {
        format!("{opening}, and left {unused} unused.")
    } else {
        format!("{opening}. Of the {} that are measured, they left {unused} unused.", number(measured.reserved))
    })
}

pub fn reserved_cell(hours: f64) -> Cell {
    Cell::from((hours > 0.0).then(|| number(hours)))
}
