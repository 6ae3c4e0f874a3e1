//! Finds the files that a user named, opens them, and recognises their form.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use indicatif::{ProgressBar, ProgressStyle};
use walkdir::WalkDir;

use super::csv_rows::Header;
use crate::records::Reader;
use crate::records::syntax::classad;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const BUFFER_BYTES: usize = 1 << 20;
/// Room for a title, notes and a header.
const HEAD_BYTES: u64 = 64 << 10;

/// Replaces each folder by the files below it, hidden ones aside.
pub fn expand(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if path == Path::new("-") || !path.metadata().with_context(|| path.display().to_string())?.is_dir() {
            files.push(path.clone());
            continue;
        }
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        for entry in
            walk.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."))
        {
            files.extend(Some(entry?).filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()));
        }
    }
    Ok(files)
}

/// Drawn on a terminal only.
pub fn progress_bar(files: &[PathBuf]) -> ProgressBar {
    let size =
        |path: &PathBuf| path.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
    let (progress, template) = match files.iter().map(size).sum() {
        Some(total_bytes) => (ProgressBar::new(total_bytes), "reading {wide_bar} {bytes}/{total_bytes} {eta}"),
        None => (ProgressBar::no_length(), "reading {bytes}"),
    };
    progress.with_style(ProgressStyle::with_template(template).expect("the template is valid"))
}

/// The text of a file or, for `-`, of standard input.
pub fn open(path: &Path, progress: &ProgressBar) -> Result<impl BufRead + use<>> {
    let raw: Box<dyn Read> = if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut raw = BufReader::new(progress.wrap_read(raw));
    let is_gzip = raw.fill_buf()?.starts_with(&GZIP_MAGIC);
    let bytes: Box<dyn Read> = if is_gzip { Box::new(MultiGzDecoder::new(raw)) } else { Box::new(raw) };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(BufReader::with_capacity(BUFFER_BYTES, text))
}

#[derive(Debug, PartialEq)]
pub enum Form {
    Json,
    ClassAd,
    Csv(Header),
    Unknown(String),
}

/// Returns the input again, from its start.
pub fn recognise<R: BufRead>(mut input: R, reader: &Reader) -> (Form, impl BufRead + use<R>) {
    let mut head = Vec::new();
    // JSON is known by its first byte, so a live pipe need not fill the head first.
    let form = match input.fill_buf().map(|start| start.trim_ascii_start().first().copied()) {
        Ok(Some(b'{' | b'[')) => Form::Json,
        _ => match input.by_ref().take(HEAD_BYTES).read_to_end(&mut head) {
            Err(error) if head.is_empty() => Form::Unknown(format!("the file cannot be read: {error}")),
            _ => form_of(&head, reader),
        },
    };
    (form, Cursor::new(head).chain(input))
}

fn form_of(head: &[u8], reader: &Reader) -> Form {
    let text = String::from_utf8_lossy(head);
    let starts_record = |line: &str| line.trim_start().starts_with('{');
    if text.trim_start().starts_with(['{', '[']) || text.trim().is_empty() {
        Form::Json
    } else if let Some(header) = Header::find(&text, reader) {
        Form::Csv(header)
    } else if text.lines().any(starts_record) {
        Form::Json
    } else if text.lines().filter_map(classad::assignment).count() > 1 {
        Form::ClassAd
    } else if head.contains(&0) {
        Form::Unknown("not a text file; save a spreadsheet as CSV, and compress with gzip only".into())
    } else {
        Form::Unknown("not JSON, job ads, or CSV with a header that names task, job_id and end_time; map other column names in [records.attributes]".into())
    }
}
