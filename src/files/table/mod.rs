//! Tables with a header. Each row, or each job's rows, becomes a record.

mod cells;
mod fields;
mod header;
mod job_ads;
mod rows;
mod sacct;
mod separated;
mod spaced;
mod titles;
mod trace;

use std::io::BufRead;
use std::path::Path;

use anyhow::Result;

use self::fields::FieldFrames;
pub use self::header::Header;
use self::header::Subject;
use self::job_ads::StandIns;
use self::rows::Rows;
use self::sacct::SacctFrames;
use self::trace::TraceFrames;
use super::frames::{Frames, Refusal};
use super::open::written_s;
use crate::records::Reader;
use crate::records::attr::Slot;
use crate::records::reason::{Fault, Rejection};
use crate::records::row::Cells;
use crate::records::sources::columns::{Columns, Gaps};
use crate::records::sources::{nextflow, slurm};
use crate::records::syntax::dates::{self, DateOrder};

/// How to have a file read that no reader knows.
pub const MAPPING_HINT: &str = "Any other list of jobs is read as CSV with a header, once its columns are mapped in \
    [records.attributes] or by flags: --set records.attributes.task=COLUMN, and the same for job_id, end_time and wall_s. \
    peak_mem_mb, req_mem_mb, req_wall_min and status may follow";

pub fn frames<'a>(
    path: &Path,
    input: impl BufRead + 'a,
    header: Header,
    reader: &Reader,
) -> Result<Box<dyn Frames + 'a>> {
    let mut rows = Rows::new(input, header);
    let order = match (reader.config().date_order, rows.header.subject) {
        (DateOrder::Auto, Subject::Sacct | Subject::Nextflow) => evident_date_order(&mut rows),
        (order, _) => order,
    };
    let header = &rows.header;
    let columns = Columns::new(&header.titles, order);
    let (gaps, export) = match header.subject {
        // A site's mapping may supply whatever the usual columns do not.
        Subject::JobAds if reader.config().attributes.is_empty() => (job_ads::gaps(&columns), job_ads::EXPORT),
        Subject::Generic | Subject::JobAds | Subject::Dirac => (Gaps::default(), ""),
        Subject::Sacct => (slurm::table::gaps(&columns), slurm::EXPORT),
        Subject::Nextflow => (nextflow::gaps(&columns), nextflow::EXPORT),
    };
    if !gaps.needed.is_empty() {
        let lacking = gaps.needed.join(" and ");
        let detail = format!("the table lacks {lacking}. This gives all that is read: {export}. {MAPPING_HINT}");
        return Ok(Box::new(Refusal::new(header.line, Rejection::new(Fault::MissingField, detail))));
    }
    let unnamed =
        if header.subject == Subject::Generic { titles::unnamed_fields(&header.titles, reader) } else { Vec::new() };
    if !unnamed.is_empty() {
        // `feed` still sends the rows: the service may have a mapping for them.
        warn_once(path, format!("no column is named {}. {MAPPING_HINT}", unnamed.join(" or ")));
    }
    if !gaps.useful.is_empty() {
        warn_once(path, format!("the table lacks {}. This gives all that is read: {export}", gaps.useful.join(", ")));
    }
    let slots =
        header.titles.iter().enumerate().filter_map(|(index, title)| Some((index, reader.names().find(title)?)));
    let sites_columns = SitesColumns(slots.filter(|(_, slot)| reader.is_named_by_site(*slot)).collect());
    Ok(match header.subject {
        Subject::Sacct => Box::new(SacctFrames::new(path, rows, columns, sites_columns)),
        Subject::Nextflow => Box::new(TraceFrames::new(path, rows, columns, sites_columns)),
        Subject::JobAds => {
            Box::new(FieldFrames::new(path, rows, Some(StandIns::new(columns, written_s(path), reader)), reader)?)
        }
        Subject::Generic | Subject::Dirac => Box::new(FieldFrames::new(path, rows, None, reader)?),
    })
}

/// A spreadsheet may have rewritten the dates as 01/02/2026. One of the first rows usually shows which is the day.
fn evident_date_order(rows: &mut Rows<impl BufRead>) -> DateOrder {
    const NUM_ROWS: usize = 2000;
    let cells = (0..NUM_ROWS).map_while(|index| rows.peek(index)).flatten();
    let mut with_slashes = cells.filter(|cell| cell.bytes().take(3).any(|byte| byte == b'/') && cell.contains(':'));
    with_slashes.find_map(|cell| dates::evident_order(&cell)).unwrap_or_default()
}

/// The columns that the configuration names, each with the place of its attribute.
pub struct SitesColumns(Vec<(usize, Slot)>);

impl SitesColumns {
    fn cells_of(&self, row: &[String]) -> Cells {
        self.0.iter().filter_map(|(index, slot)| Some((*slot, row.get(*index)?.clone()))).collect()
    }
}

/// A folder may hold thousands of files of one kind, and a followed table is read again and again.
fn warn_once(path: &Path, message: String) {
    static GIVEN: std::sync::Mutex<Vec<String>> = std::sync::Mutex::new(Vec::new());
    let mut given = GIVEN.lock().expect("no holder of the lock panics");
    if !given.contains(&message) {
        tracing::warn!(file = %path.display(), "{message}");
        given.push(message);
    }
}
