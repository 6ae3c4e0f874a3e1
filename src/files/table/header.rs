//! Finds a table's header, and with it how its rows are laid out and what they describe.

use std::ops::Range;

use super::separated::{Splitter, delimited_cells};
use super::{job_ads, titles};
use crate::files::lines::Lines;
use crate::records::Reader;
use crate::records::attr::Attr;
use crate::records::sources::columns::Columns;
use crate::records::sources::{nextflow, slurm};

const SEPARATORS: [u8; 4] = *b",;\t|";
const MAX_TITLE_LINES: usize = 50;

#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    pub line: u64,
    pub layout: Layout,
    pub subject: Subject,
    pub titles: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Layout {
    Separated(u8),
    /// By any other mark, such as `;|;`, which `sacct --delimiter` was given because no cell holds it.
    Delimited(String),
    /// The bytes of each column, as the dashes under its title give them.
    FixedWidth(Vec<Range<usize>>),
    /// As `condor_history -af:h` prints: spaces between the cells, and within them too.
    Spaced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Generic,
    JobAds,
    Dirac,
    Sacct,
    Nextflow,
}

impl Header {
    /// The first line that names columns that a reader knows.
    pub fn find(head: &[u8], reader: &Reader) -> Option<Self> {
        let mut lines = Lines::new(head);
        for _ in 0..MAX_TITLE_LINES {
            let (line, bytes) = (lines.number(), lines.take()?);
            let text = String::from_utf8_lossy(&bytes);
            if text.trim_start().starts_with('{') {
                return None;
            }
            if text.contains(" = ") {
                continue;
            }
            let words = || text.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
            let mut readings = Vec::new();
            if let Some(mark) = unusual_delimiter(&text) {
                readings.push((Layout::Delimited(mark.to_owned()), delimited_cells(&bytes, mark)));
            }
            for separator in SEPARATORS {
                let titles = Splitter::new(separator).cells_of_line(&bytes);
                readings.extend(titles.map(|titles| (Layout::Separated(separator), titles)));
            }
            match lines.peek(0).and_then(ruled_columns) {
                Some(columns) if columns.len() == words().len() => {
                    readings.push((Layout::FixedWidth(columns), words()))
                }
                _ => readings.push((Layout::Spaced, words())),
            }
            for (layout, titles) in readings {
                // The command may stand above its output: `$ sacct -o JobID,State,Elapsed`.
                if titles.first().is_some_and(|first| first.contains("sacct -") || first.contains("nextflow log")) {
                    continue;
                }
                let Some(subject) = Subject::of(&titles, reader) else { continue };
                // A sentence or a command line may name attributes too.
                let is_prose =
                    subject != Subject::JobAds || titles.iter().any(|title| title.starts_with(['-', '$', '*']));
                let is_export = matches!(subject, Subject::Sacct | Subject::Nextflow);
                let is_table = match layout {
                    Layout::Spaced => !is_prose,
                    Layout::Delimited(_) => is_export,
                    Layout::Separated(_) | Layout::FixedWidth(_) => true,
                };
                if is_table {
                    return Some(Self { line, layout, subject, titles });
                }
            }
        }
        None
    }
}

impl Subject {
    fn of(titles: &[String], reader: &Reader) -> Option<Self> {
        let has = |attr: Attr| titles.iter().any(|title| title.eq_ignore_ascii_case(attr.name()));
        let subject = if has(Attr::GlobalJobId) || has(Attr::JobStatus) || (has(Attr::ClusterId) && has(Attr::ProcId)) {
            Self::JobAds
        } else if has(Attr::MinorStatus) {
            Self::Dirac
        } else {
            Self::Generic
        };
        // A site that has mapped such a table onto the generic record keeps its tasks.
        let has_field = |field: Attr| {
            titles.iter().any(|title| titles::slot_of(title, subject, reader) == Some(reader.slot_of(field)))
        };
        let has_own_field = |field: Attr| reader.slot_of(field) == field.into() && has_field(field);
        if subject == Self::Generic
            && !has_field(Attr::end_time)
            && !has_own_field(Attr::wall_s)
            && !has_own_field(Attr::start_time)
            && !has(Attr::JobGroup)
        {
            let columns = Columns::new(titles, reader.config().date_order);
            if nextflow::is_trace(&columns) {
                return Some(Self::Nextflow);
            } else if slurm::table::is_sacct(&columns) && !has(Attr::job_id) {
                return Some(Self::Sacct);
            } else if columns.count(&job_ads::OWN_TITLES) >= 2 {
                return Some(Self::JobAds);
            }
        }
        let num_known = titles.iter().filter(|title| titles::slot_of(title, subject, reader).is_some()).count();
        (num_known >= 2).then_some(subject)
    }
}

/// The one mark that stands between all the words of `line`, unless it is a separator of CSV or has a space or a quote.
fn unusual_delimiter(line: &str) -> Option<&str> {
    let mut marks = line.split(|c: char| c.is_alphanumeric() || "_%".contains(c)).filter(|mark| !mark.is_empty());
    let first = marks.next()?;
    // A separator that comes twice is an empty title.
    let is_usual = SEPARATORS.iter().any(|separator| first.bytes().all(|byte| byte == *separator));
    (!is_usual && !first.contains([' ', '"']) && marks.all(|mark| mark == first)).then_some(first)
}

/// The runs of dashes, if the line has nothing else.
pub fn ruled_columns(line: &[u8]) -> Option<Vec<Range<usize>>> {
    if !line.contains(&b'-') || !line.iter().all(|byte| b"- ".contains(byte)) {
        return None;
    }
    let (mut columns, mut start) = (Vec::new(), 0);
    for dashes in line.split(|byte| *byte == b' ') {
        if !dashes.is_empty() {
            columns.push(start..start + dashes.len());
        }
        start += dashes.len() + 1;
    }
    Some(columns)
}
