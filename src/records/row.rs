//! A record that was put together from a table or an event log, and so needs no parsing.

use xxhash_rust::xxh3::Xxh3Default;

use super::attr::{Attr, Slot};
use super::guard::guarded;
use super::reason::Rejection;
use super::record::{Record, Value};
use super::sources::converted::ConvertedJob;
use super::{MAX_RECORD_BYTES, Reader, too_large};

/// The cells that are read, each with the place of its attribute.
pub type Cells = Vec<(Slot, String)>;

#[derive(Debug)]
pub struct Row {
    cells: Cells,
    /// A whole job, and the field that holds its source's jobs.
    job: Option<(Attr, Box<ConvertedJob>)>,
}

impl Row {
    pub fn of_cells(cells: Cells) -> Self {
        Self { cells, job: None }
    }

    /// `sites_cells` are of the columns that the configuration names.
    pub fn of_job(field: Attr, job: ConvertedJob, sites_cells: Cells) -> Self {
        Self { cells: sites_cells, job: Some((field, Box::new(job))) }
    }

    /// Of its text.
    pub fn num_bytes(&self) -> usize {
        let of_job = self.job.as_ref().map_or(0, |(_, job)| job.num_text_bytes());
        of_job + self.cells.iter().map(|(_, cell)| cell.len()).sum::<usize>()
    }

    /// Tells a row that is new from one that was read before.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = Xxh3Default::new();
        for (slot, cell) in &self.cells {
            [slot.0, cell.len()].iter().for_each(|number| hasher.update(&number.to_le_bytes()));
            hasher.update(cell.as_bytes());
        }
        if let Some((_, job)) = &self.job {
            hasher.update(job.to_json().as_bytes());
        }
        hasher.digest()
    }
}

impl Reader {
    pub fn with_row<T>(&self, row: &Row, then: impl FnOnce(&Record) -> T) -> Result<T, Rejection> {
        if row.num_bytes() > MAX_RECORD_BYTES {
            return Err(too_large());
        }
        let mut record = Record::new(&self.names);
        for (slot, cell) in &row.cells {
            record.set(*slot, Value::Cell(cell));
        }
        if let Some((field, job)) = &row.job {
            record.set((*field).into(), Value::Job(job));
        }
        guarded(|| then(&record))
    }
}
