//! Numbers and dates in a CSV file's own locale, which the file itself usually gives away.

use strum::IntoEnumIterator;

use crate::records::Reader;
use crate::records::attr::{Attr, Slot};
use crate::records::settings::{DecimalMark, RecordsConfig};
use crate::records::syntax::dates::{self, DateError, DateOrder};

const MARK_REMEDY: &str = "set records.decimal_mark to \"point\" or \"comma\"";
const DIGITS_REMEDY: &str = "a spreadsheet has cut its digits; format the column as a whole number and save again";
/// Spaces of all widths and apostrophes only ever group thousands.
const GROUPING: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CellType {
    Text,
    Number,
    /// A number that its source writes without a fraction.
    Whole,
    Time,
}

impl CellType {
    /// HTCondor's attributes are many, and their names end alike.
    pub fn of_ad_attribute(name: &str) -> Self {
        const TIMES: [&str; 3] = ["date", "enteredcurrentstatus", "servertime"];
        const WHOLE: [&str; 14] = [
            "memory",
            "memoryusage",
            "disk",
            "diskusage",
            "cpus",
            "gpus",
            "provisioned",
            "size",
            "_raw",
            "kb",
            "sizemb",
            "mins",
            "runtime",
            "duration",
        ];
        const NUMBERS: [&str; 5] = ["time", "cpu", "hr", "mb", "usage"];
        let ends_as = |endings: &[&str]| endings.iter().any(|ending| name.to_ascii_lowercase().ends_with(ending));
        let kinds = [(&TIMES[..], Self::Time), (&WHOLE, Self::Whole), (&NUMBERS, Self::Number)];
        kinds.into_iter().find(|(endings, _)| ends_as(endings)).map_or(Self::Text, |(_, kind)| kind)
    }

    pub fn of(slot: Slot, reader: &Reader) -> Self {
        match Attr::iter().find(|attr| attr.is_mappable() && reader.slot_of(*attr) == slot) {
            None
            | Some(
                Attr::task
                | Attr::job_id
                | Attr::group
                | Attr::cluster
                | Attr::Site
                | Attr::Owner
                | Attr::Status
                | Attr::exit_code,
            ) => Self::Text,
            Some(Attr::submit_time | Attr::start_time | Attr::end_time) => Self::Time,
            Some(_) => Self::Number,
        }
    }
}

pub struct Conventions {
    mark: DecimalMark,
    order: DateOrder,
    /// Locales with a decimal comma do not separate cells with one.
    is_point_likely: bool,
    is_mark_configured: bool,
}

impl Conventions {
    pub fn new(config: &RecordsConfig, is_point_likely: bool) -> Self {
        let is_mark_configured = config.decimal_mark != DecimalMark::Auto;
        Self { mark: config.decimal_mark, order: config.date_order, is_point_likely, is_mark_configured }
    }

    /// A value with a unit teaches nothing: to a spreadsheet it is text, which keeps the mark that it came with.
    pub fn learn(&mut self, kind: CellType, cell: &str) {
        if kind != CellType::Text && self.mark == DecimalMark::Auto && cell.contains(['.', ',']) {
            self.mark = ungrouped(cell).and_then(|number| evident_mark(&number)).unwrap_or_default();
        }
        if kind == CellType::Time
            && self.order == DateOrder::Auto
            && cell.bytes().take(3).any(|byte| b"/-".contains(&byte))
        {
            self.order = dates::evident_order(cell).unwrap_or_default();
        }
    }

    /// The cell as a JSON record would have it or, if it is ambiguous, what to do about that.
    /// An unreadable cell is passed on as it is, for the reader to count.
    pub fn plain(&self, kind: CellType, cell: &str) -> Result<String, &'static str> {
        // Nearly every cell is text or a plain whole number.
        if kind == CellType::Text || cell.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(cell.to_owned());
        }
        if let (CellType::Number, (amount, unit)) = (kind, without_unit(cell))
            && let Some(number) = ungrouped(amount).filter(|_| !unit.is_empty())
        {
            return Ok(self.plain_number(number)? + unit);
        }
        match (kind, ungrouped(cell)) {
            (CellType::Text, _) | (CellType::Number | CellType::Whole, None) => Ok(cell.to_owned()),
            // Points in other columns do not make `2.000` a 2: a spreadsheet may have rewritten only some columns.
            (CellType::Whole, Some(number))
                if number.contains('.')
                    && evident_mark(&number).is_none()
                    && self.mark != DecimalMark::Comma
                    && !self.is_mark_configured =>
            {
                Err(MARK_REMEDY)
            }
            (CellType::Time, Some(number)) if number.find(['e', 'E']).is_some_and(|num_digits| num_digits < 9) => {
                Err(DIGITS_REMEDY)
            }
            (_, Some(number)) => self.plain_number(number),
            (CellType::Time, None) => match dates::to_epoch_s(cell, self.order) {
                Ok(epoch_s) => Ok(epoch_s.to_string()),
                Err(DateError::Ambiguous) => Err(dates::ORDER_REMEDY),
                Err(DateError::Unreadable) if self.order != DateOrder::Auto && dates::evident_order(cell).is_some() => {
                    Err("other dates have day and month the other way round; write them all one way")
                }
                Err(DateError::Unreadable) => Ok(cell.to_owned()),
            },
        }
    }

    fn plain_number(&self, number: String) -> Result<String, &'static str> {
        match evident_mark(&number).unwrap_or(self.mark) {
            _ if !number.contains(['.', ',']) => Ok(number),
            DecimalMark::Point => Ok(number.replace(',', "")),
            DecimalMark::Comma => Ok(number.replace('.', "").replace(',', ".")),
            DecimalMark::Auto if self.is_point_likely && !number.contains(',') => Ok(number),
            DecimalMark::Auto => Err(MARK_REMEDY),
        }
    }
}

/// `1,5` and `GB`.
fn without_unit(cell: &str) -> (&str, &str) {
    let (amount, unit) = cell.split_at(cell.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len());
    (amount.trim_end(), unit)
}

/// The cell without grouping spaces, if it has the shape of a number. `20.12.2026` has not.
fn ungrouped(cell: &str) -> Option<String> {
    let is_thousands = |text: &str| text.chars().take_while(char::is_ascii_digit).count() == 3;
    let number = cell.replace(GROUPING, "").replace('\u{2212}', "-");
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((&number, "0"));
    let digits = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let groups: Vec<&str> = digits.split(['.', ',']).collect();
    let has_two_marks = digits.contains('.') && digits.contains(',');
    let thousands = groups.get(1..groups.len() - usize::from(has_two_marks || groups.len() == 2)).unwrap_or_default();
    let is_number = digits.bytes().any(|byte| byte.is_ascii_digit())
        && digits.bytes().all(|byte| byte.is_ascii_digit() || b".,".contains(&byte))
        && exponent.parse::<i32>().is_ok()
        && thousands.iter().copied().chain(cell.trim_start_matches('\'').split(GROUPING).skip(1)).all(is_thousands);
    is_number.then_some(number)
}

/// `1,5`, `1234,567`, `0,125` and `1.234.567` all have a decimal comma. `1,234` may have.
fn evident_mark(number: &str) -> Option<DecimalMark> {
    let (whole, fraction) = number.rsplit_once(['.', ','])?;
    let (last, this, other) = match number.as_bytes()[whole.len()] {
        b',' => (',', DecimalMark::Comma, DecimalMark::Point),
        _ => ('.', DecimalMark::Point, DecimalMark::Comma),
    };
    let whole = whole.trim_start_matches(['+', '-']);
    if whole.contains(last) {
        return Some(other);
    }
    let could_be_thousands = fraction.len() == 3
        && !fraction.contains(['e', 'E'])
        && (1..=3).contains(&whole.len())
        && !whole.starts_with('0');
    (!could_be_thousands).then_some(this)
}
