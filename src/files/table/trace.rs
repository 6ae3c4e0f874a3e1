//! A trace file of Nextflow.

use std::io::BufRead;
use std::path::Path;

use anyhow::Result;

use super::SitesColumns;
use super::rows::Rows;
use crate::files::frames::{Frame, Frames};
use crate::files::open::written_s;
use crate::records::attr::Attr;
use crate::records::row::Row;
use crate::records::sources::columns::Columns;
use crate::records::sources::nextflow::{MULTILINE_TITLES, Trace};

pub struct TraceFrames<R> {
    rows: Rows<R>,
    columns: Columns,
    sites_columns: SitesColumns,
    trace: Trace,
}

impl<R: BufRead> TraceFrames<R> {
    pub fn new(path: &Path, mut rows: Rows<R>, columns: Columns, sites_columns: SitesColumns) -> Self {
        rows.has_unquoted_line_breaks = columns.has_any(&MULTILINE_TITLES);
        // A script may hold tabs, and a tag the comma that `trace.sep` has chosen.
        let name = columns.position("name").filter(|_| !columns.has_any(&["tag"]));
        rows.unquoted_columns.extend(columns.position("script").or(name));
        Self { rows, columns, sites_columns, trace: Trace::new(written_s(path)) }
    }
}

impl<R: BufRead> Frames for TraceFrames<R> {
    fn next(&mut self, _: &mut Vec<u8>) -> Result<Option<Frame>> {
        let Some(row) = self.rows.next() else {
            self.rows.finish()?;
            return Ok(None);
        };
        let job = row.cells.and_then(|cells| {
            let job = self.trace.job(self.columns.name(&cells))?;
            Ok(Row::of_job(Attr::jobsizer_nextflow, job, self.sites_columns.cells_of(&cells)))
        });
        Ok(Some(Frame::of_row(row.line, job)))
    }
}
