//! Finds the files that a user named, and opens them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use indicatif::{ProgressBar, ProgressStyle};
use walkdir::WalkDir;

use crate::runtime::clock;

pub(super) const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const BUFFER_BYTES: usize = 1 << 20;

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
    text_of(progress.wrap_read(raw))
}

/// When the file was last written or, for a pipe, now.
pub(super) fn written_s(path: &Path) -> f64 {
    let modified =
        path.metadata().ok().filter(|metadata| metadata.is_file()).and_then(|metadata| metadata.modified().ok());
    let age = modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    age.map_or(i64::MAX, |since_1970| since_1970.as_secs() as i64).min(clock::now_s()) as f64
}

/// Unpacks and decodes.
pub(super) fn text_of(raw: impl Read + 'static) -> Result<impl BufRead> {
    let mut raw = BufReader::new(raw);
    let is_gzip = raw.fill_buf()?.starts_with(&GZIP_MAGIC);
    let bytes: Box<dyn Read> = if is_gzip { Box::new(MultiGzDecoder::new(raw)) } else { Box::new(raw) };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(BufReader::with_capacity(BUFFER_BYTES, text))
}
