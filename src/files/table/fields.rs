//! A table whose columns are a record's own fields: the generic record, job ads or DIRAC jobs.

use std::io::BufRead;
use std::path::Path;

use anyhow::{Result, bail};

use super::cells::{CellType, Conventions};
use super::header::{Layout, Subject};
use super::rows::Rows;
use super::titles;
use crate::files::frames::{Frame, Frames};
use crate::records::Reader;

/// How far to read ahead for a value that settles what `1,234` or `01/02/2026` means.
const MAX_LINES_AHEAD: usize = 200_000;

struct Column {
    index: usize,
    name: String,
    kind: CellType,
}

pub struct FieldFrames<R> {
    rows: Rows<R>,
    columns: Vec<Column>,
    conventions: Conventions,
    /// The column `ID` of `condor_history -af:jh`, which holds `ClusterId.ProcId`.
    job_number_column: Option<usize>,
}

impl<R: BufRead> FieldFrames<R> {
    pub fn new(path: &Path, rows: Rows<R>, reader: &Reader) -> Result<Self> {
        let header = &rows.header;
        let job_number_column =
            header.titles.iter().position(|title| title == "ID").filter(|_| header.subject == Subject::JobAds);
        let (mut columns, mut ignored): (Vec<Column>, Vec<&str>) = Default::default();
        for (index, title) in header.titles.iter().enumerate() {
            let Some(slot) = titles::slot_of(title, header.subject, reader) else {
                ignored
                    .extend(Some(title.as_str()).filter(|title| !title.is_empty() && job_number_column != Some(index)));
                continue;
            };
            let name = reader.names().of(slot);
            if columns.iter().any(|column| column.name == name) {
                bail!("line {}: two columns are named {name}; remove or rename one", header.line);
            }
            columns.push(Column { index, name: name.to_owned(), kind: CellType::of(slot, reader) });
        }
        if !ignored.is_empty() {
            tracing::warn!(file = %path.display(), columns = ?ignored, "ignoring CSV columns; [records.attributes] maps other names");
        }
        let is_point_likely = !matches!(header.layout, Layout::Separated(separator) if separator != b',');
        let conventions = Conventions::new(reader.config(), is_point_likely);
        Ok(Self { rows, columns, conventions, job_number_column })
    }

    fn plain_value(&mut self, column: usize, cell: &str, line: u64) -> Result<String> {
        let kind = self.columns[column].kind;
        let mut index = 0;
        loop {
            let remedy = match self.conventions.plain(kind, cell) {
                Ok(value) => return Ok(value),
                Err(remedy) => remedy,
            };
            let Some(cells) = self.rows.peek(index).filter(|_| index < MAX_LINES_AHEAD) else {
                bail!("line {line}: {} is {cell:?}, which is ambiguous: {remedy}", self.columns[column].name);
            };
            self.learn_from(&cells);
            index += 1;
        }
    }

    fn learn_from(&mut self, cells: &[String]) {
        for column in &self.columns {
            self.conventions.learn(column.kind, cells.get(column.index).map_or("", String::as_str));
        }
    }
}

impl<R: BufRead> Frames for FieldFrames<R> {
    fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<Frame>> {
        let Some(row) = self.rows.next() else {
            self.rows.finish()?;
            return Ok(None);
        };
        let cells = match row.cells {
            Ok(cells) => cells,
            Err(rejection) => return Ok(Some(Frame::refused(row.line, rejection))),
        };
        self.learn_from(&cells);
        out.push(b'{');
        if let Some((cluster, process)) = self.job_number_column.and_then(|index| cells[index].split_once('.')) {
            write_field(out, "ClusterId", cluster)?;
            write_field(out, "ProcId", process)?;
        }
        for column in 0..self.columns.len() {
            let value = self.plain_value(column, &cells[self.columns[column].index], row.line)?;
            // That is how HTCondor prints an attribute that the ad lacks.
            if self.rows.header.subject != Subject::JobAds || value != "undefined" {
                write_field(out, &self.columns[column].name, &value)?;
            }
        }
        out.push(b'}');
        Ok(Some(Frame::at(row.line)))
    }
}

fn write_field(out: &mut Vec<u8>, name: &str, value: &str) -> Result<()> {
    if out.last() != Some(&b'{') {
        out.push(b',');
    }
    serde_json::to_writer(&mut *out, name)?;
    out.push(b':');
    Ok(serde_json::to_writer(out, value)?)
}
