//! A table's rows as cells, in any layout. A bad row costs only its first line.

use std::io::{self, BufRead};
use std::ops::Range;

use super::header::{Header, Layout, ruled_columns};
use super::separated::{Splitter, delimited_cells, tidy};
use super::spaced::Spaced;
use crate::files::lines::Lines;
use crate::records::reason::{Fault, Rejection};
use crate::records::{MAX_RECORD_BYTES, too_large};

/// A quote that is still open after this many lines is a mistake.
const MAX_LINES_A_ROW: usize = 100;

type RowCheck = dyn Fn(&[String]) -> bool;

pub struct Row {
    pub line: u64,
    /// At least one for each column that has a title.
    pub cells: Result<Vec<String>, Rejection>,
}

pub struct Rows<R> {
    pub header: Header,
    /// The columns in which the separator may stand without quotes.
    pub unquoted_columns: Vec<usize>,
    /// Tells which of those columns holds the separators that a row has too many.
    pub is_sound: Box<RowCheck>,
    /// A line with too few cells goes on in the next, as where Nextflow writes a task's script.
    pub has_unquoted_line_breaks: bool,
    lines: Lines<R>,
    cutter: Cutter,
    /// Without the empty ones at the end.
    num_titles: usize,
}

enum Cutter {
    Separated { splitter: Box<Splitter>, separator: u8 },
    Delimited(String),
    FixedWidth(Vec<Range<usize>>),
    Spaced(Spaced),
}

impl<R: BufRead> Rows<R> {
    pub fn new(input: R, header: Header) -> Self {
        let mut lines = Lines::new(input);
        lines.skip(header.line as usize);
        let cutter = match &header.layout {
            Layout::Separated(separator) => {
                Cutter::Separated { splitter: Box::new(Splitter::new(*separator)), separator: *separator }
            }
            Layout::Delimited(mark) => Cutter::Delimited(mark.clone()),
            Layout::FixedWidth(columns) => Cutter::FixedWidth(columns.clone()),
            Layout::Spaced => Cutter::Spaced(Spaced::new(&header.titles)),
        };
        let num_titles = header.titles.iter().rposition(|title| !title.is_empty()).map_or(0, |last| last + 1);
        Self {
            header,
            unquoted_columns: Vec::new(),
            is_sound: Box::new(|_| true),
            has_unquoted_line_breaks: false,
            lines,
            cutter,
            num_titles,
        }
    }

    /// Passes over empty rows, and the header where it comes again.
    pub fn next(&mut self) -> Option<Row> {
        loop {
            let line = self.lines.number();
            let text = self.lines.take()?;
            let is_title = || {
                text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).eq(self
                    .header
                    .titles
                    .iter()
                    .map(String::as_bytes))
            };
            if text.trim_ascii().is_empty() || ruled_columns(&text).is_some() || is_title() {
                continue;
            }
            match self.cells(&text) {
                Ok(cells) if cells.iter().all(String::is_empty) || cells == self.header.titles => {}
                // The rest of a last cell that holds line breaks.
                Ok(cells) if self.has_unquoted_line_breaks && cells.len() == 1 => {}
                cells => return Some(Row { line, cells: cells.and_then(|cells| self.fit_to_header(cells)) }),
            }
        }
    }

    pub fn is_separated(&self) -> bool {
        matches!(self.cutter, Cutter::Separated { .. } | Cutter::Delimited(_))
    }

    /// After the last row: fails if the input did.
    pub fn finish(&mut self) -> io::Result<()> {
        self.lines.finish()
    }

    /// The cells of the line `index` places ahead, if there is one; none if it is no row by itself.
    pub fn peek(&mut self, index: usize) -> Option<Vec<String>> {
        let text = self.lines.peek(index)?;
        Some(match &mut self.cutter {
            Cutter::Separated { splitter, .. } => splitter.cells_of_line(text).unwrap_or_default(),
            Cutter::Delimited(mark) => delimited_cells(text, mark),
            Cutter::FixedWidth(columns) => fixed_width_cells(text, columns).unwrap_or_default(),
            Cutter::Spaced(spaced) => spaced.cells(&String::from_utf8_lossy(text)).unwrap_or_default(),
        })
    }

    fn cells(&mut self, text: &[u8]) -> Result<Vec<String>, Rejection> {
        if text.len() > MAX_RECORD_BYTES {
            return Err(too_large());
        }
        match &mut self.cutter {
            Cutter::Delimited(mark) => Ok(delimited_cells(text, mark)),
            Cutter::FixedWidth(columns) => fixed_width_cells(text, columns),
            Cutter::Spaced(spaced) => spaced.cells(&String::from_utf8_lossy(text)),
            Cutter::Separated { separator, .. } if self.has_unquoted_line_breaks => {
                unquoted_row(text, &mut self.lines, *separator, self.num_titles)
            }
            Cutter::Separated { splitter, separator } => match splitter.cells_of_line(text) {
                Some(cells) => Ok(cells),
                None => rest_of_quoted_row(splitter, &mut self.lines, *separator, self.num_titles),
            },
        }
    }

    /// `None` unless exactly one column can take all the cells that are too many.
    fn with_surplus_joined(&self, cells: &[String]) -> Option<Vec<String>> {
        let Cutter::Separated { separator, .. } = self.cutter else { return None };
        let surplus = cells.len().checked_sub(self.header.titles.len()).filter(|surplus| *surplus > 0)?;
        // No name holds a tab. It stands for the `|` at which a spreadsheet split the name.
        let mark = if separator == b'\t' { '|' } else { char::from(separator) }.to_string();
        let joined_at = |column: &usize| {
            let whole = cells[*column..=column + surplus].join(&mark);
            [&cells[..*column], &[whole], &cells[column + surplus + 1..]].concat()
        };
        let mut sound = self.unquoted_columns.iter().map(joined_at).filter(|cells| (self.is_sound)(cells));
        sound.next().filter(|_| sound.next().is_none())
    }

    fn fit_to_header(&self, mut cells: Vec<String>) -> Result<Vec<String>, Rejection> {
        if let Some(joined) = self.with_surplus_joined(&cells) {
            cells = joined;
        }
        // Where the last column is empty, cells that have shifted leave nothing past it.
        let has_shifted = cells.len() > self.header.titles.len() && !(self.is_sound)(&cells);
        if has_shifted || cells.len() < self.num_titles || cells[self.num_titles..].iter().any(|cell| !cell.is_empty())
        {
            let counts = format!("the row has {} cells and the header {}", cells.len(), self.num_titles);
            return Err(Rejection::new(Fault::Malformed, format!("{counts}; quote any cell that holds the separator")));
        }
        Ok(cells)
    }
}

fn num_cells(line: &[u8], separator: u8) -> usize {
    memchr::memchr_iter(separator, line).count() + 1
}

/// A quoted cell may hold line breaks. A quote that would swallow a whole row is a mistake, whatever closes it later.
fn rest_of_quoted_row(
    splitter: &mut Splitter,
    lines: &mut Lines<impl BufRead>,
    separator: u8,
    num_titles: usize,
) -> Result<Vec<String>, Rejection> {
    let mut num_bytes = 0;
    for index in 0..MAX_LINES_A_ROW {
        let Some(text) = lines.peek(index) else { break };
        num_bytes += text.len();
        let cells = splitter.continue_row(text);
        // Where the first cell holds the break, the row's last line has all the separators.
        let is_end_of_first_cell = text
            .split(|byte| *byte == separator)
            .next()
            .is_some_and(|cell| cell.ends_with(b"\"") && !cell.starts_with(b"\""));
        if (num_cells(text, separator) >= num_titles && !is_end_of_first_cell) || num_bytes > MAX_RECORD_BYTES {
            break;
        }
        if let Some(cells) = cells {
            lines.skip(index + 1);
            return Ok(cells);
        }
    }
    Err(Rejection::new(Fault::Malformed, "a quote is not closed"))
}

fn unquoted_row(
    first: &[u8],
    lines: &mut Lines<impl BufRead>,
    separator: u8,
    num_titles: usize,
) -> Result<Vec<String>, Rejection> {
    let mut text = first.to_vec();
    let mut num_found = num_cells(first, separator);
    while (2..num_titles).contains(&num_found)
        && let Some(next) = lines.peek(0).filter(|next| num_cells(next, separator) < num_titles)
    {
        num_found += num_cells(next, separator) - 1;
        text.extend_from_slice(next);
        lines.skip(1);
        if text.len() > MAX_RECORD_BYTES {
            return Err(too_large());
        }
    }
    Ok(text.split(|byte| *byte == separator).map(tidy).collect())
}

fn fixed_width_cells(text: &[u8], columns: &[Range<usize>]) -> Result<Vec<String>, Rejection> {
    let is_aligned = columns.iter().all(|column| text.get(column.end).is_none_or(|byte| *byte == b' '));
    if !is_aligned {
        return Err(Rejection::new(Fault::Malformed, "the row does not line up with the dashes under the header"));
    }
    let cell = |column: &Range<usize>| tidy(&text[column.start.min(text.len())..column.end.min(text.len())]);
    Ok(columns.iter().map(cell).collect())
}
