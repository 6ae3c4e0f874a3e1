//! A table whose columns are a record's own fields: the generic record, job ads or DIRAC jobs.

use std::io::BufRead;
use std::path::Path;

use anyhow::{Result, bail};

use super::cells::{CellType, Conventions};
use super::header::{Layout, Subject};
use super::job_ads::StandIns;
use super::rows::Rows;
use super::titles;
use crate::files::frames::{Frame, Frames};
use crate::records::Reader;
use crate::records::attr::{Attr, Slot};
use crate::records::row::{Cells, Row};
use crate::records::sources::generic_outcome;

/// How far to read ahead for a value that settles what `1,234` or `01/02/2026` means.
const MAX_LINES_AHEAD: usize = 200_000;

struct Column {
    index: usize,
    slot: Slot,
    name: String,
    kind: CellType,
}

pub struct FieldFrames<R> {
    rows: Rows<R>,
    columns: Vec<Column>,
    conventions: Conventions,
    stand_ins: Option<StandIns>,
}

impl<R: BufRead> FieldFrames<R> {
    pub fn new(path: &Path, rows: Rows<R>, stand_ins: Option<StandIns>, reader: &Reader) -> Result<Self> {
        let header = &rows.header;
        let (mut columns, mut ignored): (Vec<Column>, Vec<&str>) = Default::default();
        for (index, title) in header.titles.iter().enumerate() {
            let Some(slot) = titles::slot_of(title, header.subject, reader) else {
                ignored.extend(
                    Some(title.as_str()).filter(|title| !title.is_empty() && (stand_ins.is_none() || *title != "ID")),
                );
                continue;
            };
            let name = reader.names().of(slot);
            if columns.iter().any(|column| column.name == name) {
                bail!("line {}: two columns are named {name}; remove or rename one", header.line);
            }
            let kind = match CellType::of(slot, reader) {
                CellType::Text if header.subject == Subject::JobAds && slot.attr().is_some() => {
                    CellType::of_ad_attribute(name)
                }
                kind => kind,
            };
            columns.push(Column { index, slot, name: name.to_owned(), kind });
        }
        let has_outcome = header
            .titles
            .iter()
            .filter_map(|title| titles::slot_of(title, header.subject, reader))
            .any(|slot| reader.is_outcome(slot));
        // A site that maps `status`, if only to nothing, has answered the question.
        let is_outcome_open =
            header.subject == Subject::Generic && !has_outcome && reader.slot_of(Attr::Status) == Attr::Status.into();
        if let Some(title) = ignored.iter().find(|title| is_outcome_open && titles::suggests_outcome(title)) {
            bail!(
                "line {}: the column {title:?} looks like an outcome, and is not read: {}",
                header.line,
                generic_outcome::REMEDY
            );
        }
        if !ignored.is_empty() {
            super::warn_once(path, format!("ignoring CSV columns {ignored:?}; [records.attributes] maps other names"));
        }
        let is_point_likely = !rows.is_separated() || header.layout == Layout::Separated(b',');
        let conventions = Conventions::new(reader.config(), is_point_likely);
        Ok(Self { rows, columns, conventions, stand_ins })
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
    fn next(&mut self, _: &mut Vec<u8>) -> Result<Option<Frame>> {
        let Some(row) = self.rows.next() else {
            self.rows.finish()?;
            return Ok(None);
        };
        let cells = match row.cells {
            Ok(cells) => cells,
            Err(rejection) => return Ok(Some(Frame::refused(row.line, rejection))),
        };
        self.learn_from(&cells);
        let mut values = Cells::with_capacity(self.columns.len());
        let stand_ins = self.stand_ins.iter_mut().flat_map(|stand_ins| stand_ins.of(&cells));
        values.extend(stand_ins);
        for column in 0..self.columns.len() {
            let value = self.plain_value(column, &cells[self.columns[column].index], row.line)?;
            // That is how HTCondor prints an attribute that the ad lacks.
            if self.rows.header.subject != Subject::JobAds || value != "undefined" {
                values.push((self.columns[column].slot, value));
            }
        }
        Ok(Some(Frame::of_row(row.line, Ok(Row::of_cells(values)))))
    }
}
