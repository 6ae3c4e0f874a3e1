//! The cells of a row of CSV.

use csv_core::{ReadRecordResult, ReaderBuilder};

/// Gives the parser a line at a time, so that a row that turns out bad costs only its first.
pub struct Splitter {
    csv: csv_core::Reader,
    text: Vec<u8>,
    ends: Vec<usize>,
    num_bytes: usize,
    num_cells: usize,
}

impl Splitter {
    pub fn new(separator: u8) -> Self {
        let csv = ReaderBuilder::new().delimiter(separator).build();
        Self { csv, text: Vec::new(), ends: Vec::new(), num_bytes: 0, num_cells: 0 }
    }

    /// Starts a row. `None` if a quote is open at the end of the line.
    pub fn cells_of_line(&mut self, line: &[u8]) -> Option<Vec<String>> {
        self.csv.reset();
        (self.num_bytes, self.num_cells) = (0, 0);
        self.continue_row(line)
    }

    pub fn continue_row(&mut self, line: &[u8]) -> Option<Vec<String>> {
        self.text.resize(self.text.len().max(self.num_bytes + line.len() + 1), 0);
        self.ends.resize(self.ends.len().max(self.num_cells + line.len() + 2), 0);
        for part in [line, b"\n"].into_iter().filter(|part| !part.is_empty()) {
            let (result, _, num_written, num_ended) =
                self.csv.read_record(part, &mut self.text[self.num_bytes..], &mut self.ends[self.num_cells..]);
            self.num_bytes += num_written;
            self.num_cells += num_ended;
            if result == ReadRecordResult::Record {
                let starts = [0].into_iter().chain(self.ends.iter().copied());
                let cells = starts.zip(&self.ends[..self.num_cells]).map(|(start, end)| tidy(&self.text[start..*end]));
                return Some(cells.collect());
            }
        }
        None
    }
}

/// Where nothing is quoted.
pub fn delimited_cells(line: &[u8], mark: &str) -> Vec<String> {
    String::from_utf8_lossy(line).split(mark).map(|cell| tidy(cell.as_bytes())).collect()
}

/// A quote after a space is not CSV's, but people mean it to be.
pub fn tidy(cell: &[u8]) -> String {
    let text = String::from_utf8_lossy(cell);
    let unquoted = text.strip_prefix(' ').and_then(|rest| rest.trim().strip_prefix('"')?.strip_suffix('"'));
    unquoted.unwrap_or(&text).trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}').to_owned()
}
