//! Recognises the form of a file from its start.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use super::is_truncation;
use super::table::{Header, MAPPING_HINT};
use crate::records::Reader;
use crate::records::guard::guarded;
use crate::records::sources::pbs;
use crate::records::syntax::{classad, event_log};

/// Room for a title, notes and a header.
pub const HEAD_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    Json,
    ClassAd,
    EventLog,
    PbsLog,
    Table(Header),
    Unknown(String),
}

/// Returns the input again, from its start.
pub fn recognise<R: BufRead>(mut input: R, reader: &Reader) -> io::Result<(Form, impl BufRead + use<R>)> {
    let mut head = Vec::new();
    // JSON is known by its first byte, so a live pipe need not fill the head first.
    let is_json = input.fill_buf().map(|start| matches!(start.trim_ascii_start().first(), Some(b'{' | b'[')));
    let read = match is_json {
        Ok(false) => input.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map(drop),
        other => other.map(drop),
    };
    let truncation = match read {
        Err(error) if !is_truncation(&error) => return Err(error),
        other => other.err(),
    };
    let form = Form::of(&head, reader);
    Ok((form, Cursor::new(head).chain(BufReader::with_capacity(1, Postponed(truncation))).chain(input)))
}

/// An error that was met while the head was read, and is due once the head has been used.
struct Postponed(Option<io::Error>);

impl Read for Postponed {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}

impl Form {
    pub fn of(head: &[u8], reader: &Reader) -> Self {
        guarded(|| Self::guess(head, reader)).unwrap_or_else(|_| {
            Self::Unknown("jobsizer failed on the start of this file, which is a bug; please report it".into())
        })
    }

    fn guess(head: &[u8], reader: &Reader) -> Self {
        let text = String::from_utf8_lossy(head);
        let starts_record = |line: &str| line.trim_start().starts_with('{');
        // One attribute, such as `Args`, may be longer than the head.
        let is_cut_in_assignment =
            head.len() as u64 >= HEAD_BYTES && text.lines().next_back().and_then(classad::assignment).is_some();
        if text.trim_start().starts_with(['{', '[']) || text.trim().is_empty() {
            Self::Json
        } else if text.split(['\n', '\r']).any(|line| event_log::heading(line).is_some()) {
            Self::EventLog
        } else if text.split(['\n', '\r']).any(pbs::is_of_accounting_log) {
            Self::PbsLog
        } else if let Some(header) = Header::find(head, reader) {
            Self::Table(header)
        } else if text.lines().any(starts_record) {
            Self::Json
        } else if text.lines().filter_map(classad::assignment).count() > 1 || is_cut_in_assignment {
            Self::ClassAd
        } else if head.contains(&0) {
            Self::Unknown("not a text file; save a spreadsheet as CSV, and compress with gzip only".into())
        } else if text.lines().any(|line| line.contains("OWNER") && line.contains("RUN_TIME")) {
            Self::Unknown("HTCondor's default table has no memory or exit code; use condor_history -long".into())
        } else {
            Self::Unknown(format!(
                "not JSON, job ads, an event log, an accounting log of PBS, or a table with a header: sacct's (without -n), Nextflow's, or one \
                 that names task, job_id and end_time. {MAPPING_HINT}"
            ))
        }
    }
}
