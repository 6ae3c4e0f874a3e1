//! Tables with a header. Each row, or each job's rows, becomes a JSON record.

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
use crate::records::reason::{Fault, Rejection};
use crate::records::sources::columns::{Columns, Gaps};
use crate::records::sources::converted::SitesColumns;
use crate::records::sources::{nextflow, slurm};
use crate::records::syntax::dates::{self, DateOrder};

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
        let detail = format!("the table lacks {}. This gives all that is read: {export}", gaps.needed.join(" and "));
        return Ok(Box::new(Refusal::new(header.line, Rejection::new(Fault::MissingField, detail))));
    }
    if !gaps.useful.is_empty() {
        warn_once(path, format!("the table lacks {}. This gives all that is read: {export}", gaps.useful.join(", ")));
    }
    let is_sites =
        |index: &usize| reader.names().find(&header.titles[*index]).is_some_and(|slot| reader.is_named_by_site(slot));
    let sites_indices = (0..header.titles.len()).filter(is_sites).collect();
    Ok(match header.subject {
        Subject::Sacct => Box::new(SacctFrames::new(path, rows, columns, sites_indices)),
        Subject::Nextflow => Box::new(TraceFrames::new(path, rows, columns, sites_indices)),
        Subject::JobAds => {
            Box::new(FieldFrames::new(path, rows, Some(StandIns::new(columns, written_s(path))), reader)?)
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

fn sites_columns(titles: &[String], cells: &[String], indices: &[usize]) -> SitesColumns {
    indices.iter().filter_map(|index| Some((titles[*index].clone(), cells.get(*index)?.clone()))).collect()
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
