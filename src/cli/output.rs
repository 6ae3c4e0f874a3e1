//! The files that a command writes. Each is checked before the work begins, and changed only after it.

use std::fs::{File, OpenOptions};
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;

use crate::config::Config;
use crate::files;
use crate::records::Reader;
use crate::records::reason::Unused;
use crate::records::record::Record;
use crate::runtime::clock;

pub struct Output {
    path: PathBuf,
    /// The file was made to see whether it can be, and must go if the work fails.
    is_placeholder: bool,
}

impl Output {
    /// Refuses a path that is an input, holds job records, is another of the outputs, or is unwritable.
    pub fn open_all(
        [first, second]: [&Option<PathBuf>; 2],
        inputs: &[PathBuf],
        config: &Config,
    ) -> Result<[Option<Self>; 2]> {
        for path in [first, second].into_iter().flatten() {
            files::refuse_to_overwrite(path, &config.inputs_with(inputs))?;
            // `--html history.*` makes the first of a history's files the output, and no input.
            ensure!(
                !holds_job_records(path, &config.reader()?),
                "{} holds job records, so it is not written over; name another file",
                path.display()
            );
        }
        let outputs = [first.as_deref().map(Self::open).transpose()?, second.as_deref().map(Self::open).transpose()?];
        if let [Some(first), Some(second)] = &outputs {
            let is_same_file =
                first.path.is_file() && first.path.canonicalize().ok() == second.path.canonicalize().ok();
            ensure!(!is_same_file, "{} is named for two outputs", first.path.display());
        }
        Ok(outputs)
    }

    fn open(path: &Path) -> Result<Self> {
        let is_placeholder = path.symlink_metadata().is_err();
        // To open a pipe and close it again would end its reader's input.
        if !path.exists() || path.is_file() || path.is_dir() {
            OpenOptions::new()
                .append(true)
                .create(true)
                .open(path)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(Self { path: path.to_owned(), is_placeholder })
    }

    pub fn write(mut self, content: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let attempt = || -> Result<()> {
            let mut out = BufWriter::new(File::create(&self.path)?);
            content(&mut out)?;
            Ok(out.flush()?)
        };
        attempt().with_context(|| format!("cannot write {}", self.path.display()))?;
        self.is_placeholder = false;
        Ok(())
    }

    pub fn write_text(self, text: &str) -> Result<()> {
        self.write(|out| Ok(out.write_all(text.as_bytes())?))
    }
}

/// Judged by the start of the file.
fn holds_job_records(path: &Path, reader: &Reader) -> bool {
    const START_BYTES: u64 = 1 << 20;
    let (mut start, mut has_records) = (Vec::new(), false);
    if let Some(Ok(file)) = path.is_file().then(|| files::open(path, &ProgressBar::hidden())) {
        drop(file.take(START_BYTES).read_to_end(&mut start));
    }
    let is_job = |record: &Record| !matches!(reader.read(record, clock::now_s()).result, Err(Unused::Rejected(_)));
    drop(files::scan_bytes(path, &start, reader, is_job, |_: files::Origin, is_job| {
        has_records |= is_job == Ok(true);
        Ok(())
    }));
    has_records
}

impl Drop for Output {
    fn drop(&mut self) {
        if self.is_placeholder {
            drop(std::fs::remove_file(&self.path));
        }
    }
}
