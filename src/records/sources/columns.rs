//! A row of a table whose titles a source has fixed.

use super::converted::UNREADABLE;
use crate::records::reason::{Fault, Rejection};
use crate::records::record::is_blank;
use crate::records::syntax::dates::{self, DateError, DateOrder};

/// Finds cells by their titles, in any case.
#[derive(Clone, Debug)]
pub struct Columns {
    /// Each spelling, and its column.
    titles: Vec<(String, usize)>,
    order: DateOrder,
}

#[derive(Clone, Copy)]
pub struct NamedCells<'a> {
    columns: &'a Columns,
    cells: &'a [String],
}

impl Columns {
    pub fn new(titles: &[String], order: DateOrder) -> Self {
        let mut spellings = Vec::new();
        for (index, title) in titles.iter().enumerate() {
            // Someone may have written `Job ID` or `Peak RSS`.
            spellings.extend([(title.replace(' ', ""), index), (title.replace(' ', "_"), index)]);
        }
        spellings.dedup();
        Self { titles: spellings, order }
    }

    pub fn position(&self, title: &str) -> Option<usize> {
        self.titles.iter().find(|(spelling, _)| spelling.eq_ignore_ascii_case(title)).map(|(_, index)| *index)
    }

    pub fn count(&self, titles: &[&str]) -> usize {
        titles.iter().filter(|title| self.position(title).is_some()).count()
    }

    pub fn has_any(&self, titles: &[&str]) -> bool {
        self.count(titles) > 0
    }

    pub fn name<'a>(&'a self, cells: &'a [String]) -> NamedCells<'a> {
        NamedCells { columns: self, cells }
    }
}

impl<'a> NamedCells<'a> {
    pub fn has(self, title: &str) -> bool {
        self.columns.position(title).is_some()
    }

    /// A name, which may be any word. `None` if the table lacks the column, or the cell is empty.
    pub fn name(self, title: &str) -> Option<&'a str> {
        Some(self.cells.get(self.columns.position(title)?)?.as_str()).filter(|cell| !cell.is_empty())
    }

    /// `None` also for `-`, `Unknown` and their like.
    pub fn text(self, title: &str) -> Option<&'a str> {
        self.name(title).filter(|cell| !is_blank(cell) && !cell.eq_ignore_ascii_case("unknown"))
    }

    pub fn amount(self, title: &str, parse: impl Fn(&str) -> Option<f64>) -> Option<f64> {
        self.text(title).map(|cell| parse(cell).unwrap_or(UNREADABLE))
    }

    /// These programs write the local time, without a zone.
    pub fn time_s(self, title: &'static str) -> Result<Option<f64>, Rejection> {
        match self.text(title).map(|cell| dates::local_to_epoch_s(cell, self.columns.order)) {
            None => Ok(None),
            Some(Ok(epoch_s)) => Ok(Some(epoch_s).filter(|epoch_s| *epoch_s != 0.0)),
            Some(Err(DateError::Unreadable)) => Err(Rejection::of_field(Fault::BadField, title, "is not a date")),
            Some(Err(DateError::Ambiguous)) => {
                Err(Rejection::of_field(Fault::Ambiguous, title, &format!("is ambiguous: {}", dates::ORDER_REMEDY)))
            }
        }
    }
}

/// What a table lacks.
#[derive(Debug, Default)]
pub struct Gaps {
    /// No row can be read without these columns.
    pub needed: Vec<&'static str>,
    /// Each with what it costs.
    pub useful: Vec<&'static str>,
}

impl Gaps {
    pub const NO_DATES: &str = "dates (all jobs count as ended when the file was written, so a backtest has no order and most advice waits for slower jobs)";

    /// Each entry is the titles of which any one will do, and what to say without.
    pub fn of(columns: &Columns, needed: &[(&[&str], &'static str)], useful: &[(&[&str], &'static str)]) -> Self {
        let absent = |list: &[(&[&str], &'static str)]| {
            list.iter().filter(|(titles, _)| !columns.has_any(titles)).map(|(_, words)| *words).collect()
        };
        Self { needed: absent(needed), useful: absent(useful) }
    }
}
