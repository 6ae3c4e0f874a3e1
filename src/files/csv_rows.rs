//! CSV as spreadsheets save it. Each row becomes a JSON record.

use std::collections::VecDeque;
use std::io::BufRead;

use anyhow::{Result, bail};
use csv_core::{ReadRecordResult, ReaderBuilder};
use strum::IntoEnumIterator;

use super::csv_cells::{CellType, Conventions};
use super::frames::read_line;
use super::{Frame, Frames};
use crate::records::attr::{Attr, Slot};
use crate::records::reason::{Fault, Rejection};
use crate::records::{MAX_RECORD_BYTES, Reader, too_large};

const SEPARATORS: [u8; 4] = *b",;\t|";
const MAX_TITLE_LINES: usize = 50;
/// A quote that is still open after this many lines is a mistake.
const MAX_LINES_A_ROW: usize = 100;
/// How far to read ahead for a value that settles what `1,234` or `01/02/2026` means.
const MAX_LINES_AHEAD: usize = 200_000;

#[derive(Debug, PartialEq)]
pub struct Header {
    line: u64,
    line_end: u8,
    separator: u8,
    titles: Vec<String>,
}

impl Header {
    /// The first line that names two columns that a reader knows.
    pub fn find(head: &str, reader: &Reader) -> Option<Self> {
        let line_end = if head.contains('\n') { b'\n' } else { b'\r' };
        let lines = head.split(char::from(line_end)).take(MAX_TITLE_LINES).zip(1..);
        lines
            .take_while(|(text, _)| !text.trim_start().starts_with('{'))
            .filter(|(text, _)| !text.contains(" = "))
            .find_map(|(text, line)| {
                SEPARATORS.into_iter().find_map(|separator| {
                    let titles = Splitter::new(separator).cells([text.as_bytes()].into_iter())?.0;
                    let num_known = titles.iter().filter(|title| slot_of(title, &titles, reader).is_some()).count();
                    (num_known >= 2).then_some(Self { line, line_end, separator, titles })
                })
            })
    }
}

/// The generic fields are also known as `Job ID` or `Wall (s)`.
fn slot_of(title: &str, titles: &[String], reader: &Reader) -> Option<Slot> {
    let squash = |name: &str| name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_lowercase();
    let is_dirac = titles.iter().any(|title| title.eq_ignore_ascii_case(Attr::MinorStatus.name()));
    let exact = reader.names().find(title);
    let mut generic =
        Attr::iter().filter(|attr| attr.is_generic() && !is_dirac && reader.slot_of(*attr) == (*attr).into());
    generic.find(|attr| squash(attr.name()) == squash(title)).map(Slot::from).or(exact)
}

struct Splitter {
    csv: csv_core::Reader,
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Splitter {
    fn new(separator: u8) -> Self {
        Self { csv: ReaderBuilder::new().delimiter(separator).build(), text: Vec::new(), ends: Vec::new() }
    }

    /// The cells of the row that starts at the first line, and the number of lines that it takes.
    fn cells<'l>(&mut self, lines: impl Iterator<Item = &'l [u8]>) -> Option<(Vec<String>, usize)> {
        self.csv.reset();
        let (mut num_bytes, mut num_cells) = (0, 0);
        for (line, num_lines) in lines.zip(1..) {
            self.text.resize(self.text.len().max(num_bytes + line.len() + 1), 0);
            self.ends.resize(self.ends.len().max(num_cells + line.len() + 2), 0);
            for part in [line, b"\n"].into_iter().filter(|part| !part.is_empty()) {
                let (result, _, written, ended) =
                    self.csv.read_record(part, &mut self.text[num_bytes..], &mut self.ends[num_cells..]);
                (num_bytes, num_cells) = (num_bytes + written, num_cells + ended);
                if result == ReadRecordResult::Record {
                    let starts = [0].into_iter().chain(self.ends.iter().copied());
                    let cells = starts.zip(&self.ends[..num_cells]).map(|(start, end)| tidy(&self.text[start..*end]));
                    return Some((cells.collect(), num_lines));
                }
            }
        }
        None
    }
}

/// A quote after a space is not CSV's, but people mean it to be.
fn tidy(cell: &[u8]) -> String {
    let text = String::from_utf8_lossy(cell);
    let unquoted = text.strip_prefix(' ').and_then(|rest| rest.trim().strip_prefix('"')?.strip_suffix('"'));
    unquoted.unwrap_or(&text).trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}').to_owned()
}

struct Column {
    index: usize,
    name: String,
    kind: CellType,
}

pub struct CsvRows<R> {
    input: R,
    header: Header,
    columns: Vec<Column>,
    splitter: Splitter,
    conventions: Conventions,
    /// Lines that have been read and not yet used. The first is number `line`.
    ahead: VecDeque<Vec<u8>>,
    line: u64,
}

impl<R: BufRead> CsvRows<R> {
    pub fn new(mut input: R, header: Header, reader: &Reader) -> Result<Self> {
        let (mut columns, mut ignored): (Vec<Column>, Vec<&str>) = Default::default();
        for (index, title) in header.titles.iter().enumerate() {
            let Some(slot) = slot_of(title, &header.titles, reader) else {
                ignored.extend(Some(title.as_str()).filter(|title| !title.is_empty()));
                continue;
            };
            let name = reader.names().of(slot);
            if columns.iter().any(|column| column.name == name) {
                bail!("line {}: two columns are named {name}; remove or rename one", header.line);
            }
            columns.push(Column { index, name: name.to_owned(), kind: CellType::of(slot, reader) });
        }
        if !ignored.is_empty() {
            tracing::warn!(columns = ?ignored, "ignoring CSV columns; [records.attributes] maps other names");
        }
        for _ in 0..header.line {
            input.skip_until(header.line_end)?;
        }
        let (splitter, conventions) =
            (Splitter::new(header.separator), Conventions::new(reader.config(), header.separator));
        Ok(Self { input, line: header.line + 1, header, columns, splitter, conventions, ahead: VecDeque::new() })
    }

    /// Whether there is a line `index` places ahead.
    fn read_ahead(&mut self, index: usize) -> Result<bool> {
        while self.ahead.len() <= index {
            let mut line = Vec::new();
            if !read_line(&mut self.input, self.header.line_end, MAX_RECORD_BYTES + 1, &mut line)? {
                return Ok(false);
            }
            while line.pop_if(|byte| b"\r\n\x1a".contains(byte)).is_some() {}
            self.ahead.push_back(line);
        }
        Ok(true)
    }

    /// Takes the next row. A bad one costs only its first line.
    fn row(&mut self) -> Result<Result<Vec<String>, Rejection>> {
        let mut found = self.splitter.cells(self.ahead.iter().take(1).map(Vec::as_slice));
        if found.is_none() {
            self.read_ahead(MAX_LINES_A_ROW)?;
            found = self.splitter.cells(self.ahead.iter().take(MAX_LINES_A_ROW).map(Vec::as_slice));
        }
        let titles = &self.header.titles;
        let num_titles = titles.iter().rposition(|title| !title.is_empty()).map_or(0, |last| last + 1);
        let malformed = |detail: String| (Err(Rejection::new(Fault::Malformed, detail)), 1);
        let (row, num_lines) = match found {
            _ if self.ahead[0].len() > MAX_RECORD_BYTES => (Err(too_large()), 1),
            None => malformed("a quote is not closed".into()),
            Some((cells, num_lines)) if cells.iter().all(String::is_empty) || cells == *titles => {
                (Ok(Vec::new()), num_lines)
            }
            Some((cells, _))
                if cells.len() < num_titles || cells.iter().skip(num_titles).any(|cell| !cell.is_empty()) =>
            {
                malformed(format!(
                    "the row has {} cells and the header {num_titles}; quote any cell that holds the separator",
                    cells.len()
                ))
            }
            Some((cells, num_lines)) => (Ok(cells), num_lines),
        };
        self.ahead.drain(..num_lines);
        self.line += num_lines as u64;
        Ok(row)
    }

    fn plain_value(&mut self, column: usize, cell: &str, line: u64) -> Result<String> {
        let kind = self.columns[column].kind;
        let mut index = 0;
        loop {
            let remedy = match self.conventions.plain(kind, cell) {
                Ok(value) => return Ok(value),
                Err(remedy) => remedy,
            };
            if index == MAX_LINES_AHEAD || !self.read_ahead(index)? {
                bail!("line {line}: {} is {cell:?}, which is ambiguous: {remedy}", self.columns[column].name);
            }
            if let Some((cells, _)) = self.splitter.cells([self.ahead[index].as_slice()].into_iter()) {
                self.learn_from(&cells);
            }
            index += 1;
        }
    }

    fn learn_from(&mut self, cells: &[String]) {
        for column in &self.columns {
            self.conventions.learn(column.kind, cells.get(column.index).map_or("", String::as_str));
        }
    }
}

impl<R: BufRead> Frames for CsvRows<R> {
    fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<Frame>> {
        while self.read_ahead(0)? {
            let line = self.line;
            if self.ahead[0].trim_ascii().is_empty() {
                self.ahead.pop_front();
                self.line += 1;
                continue;
            }
            let cells = match self.row()? {
                Ok(cells) if cells.is_empty() => continue,
                Ok(cells) => cells,
                Err(rejection) => return Ok(Some(Frame { line, refused: Some(rejection), is_last_buffered: false })),
            };
            self.learn_from(&cells);
            for column in 0..self.columns.len() {
                let value = self.plain_value(column, &cells[self.columns[column].index], line)?;
                out.push(if column == 0 { b'{' } else { b',' });
                serde_json::to_writer(&mut *out, &self.columns[column].name)?;
                out.push(b':');
                serde_json::to_writer(&mut *out, &value)?;
            }
            out.push(b'}');
            return Ok(Some(Frame { line, refused: None, is_last_buffered: false }));
        }
        Ok(None)
    }
}
