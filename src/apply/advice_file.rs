//! Advice from the output of `advise --json`.

use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::ProgressBar;

use super::advice::{AdviceSource, KnownAdvice, parse_update};
use crate::files;
use crate::runtime::stop::Stop;

const WAIT: Duration = Duration::from_millis(200);

/// One update a line. Of a task's several lines, the last counts. `max_age` is `window.max_age`:
/// without one, the advice never expires.
pub fn read(path: &Path, max_age: Option<Duration>) -> Result<KnownAdvice> {
    let mut advice = KnownAdvice::default();
    advice.never_expires = max_age.is_none();
    let mut num_read = 0;
    for file in files::expand(&[path.to_owned()])? {
        num_read += read_one_file(&file, &mut advice)?;
    }
    ensure!(
        num_read > 0 || advice.num_refused == 0,
        "{} holds no update; `jobsizer advise --json` writes them",
        path.display()
    );
    advice.is_complete = advice.num_refused == 0;
    Ok(advice)
}

/// Returns the number of updates that it held.
fn read_one_file(file: &Path, advice: &mut KnownAdvice) -> Result<usize> {
    let input = files::open(file, &ProgressBar::hidden()).with_context(|| file.display().to_string())?;
    let mut num_read = 0;
    for (index, line) in input.split(b'\n').enumerate() {
        let place = format!("{}:{}", file.display(), index + 1);
        match line {
            Ok(line) if line.trim_ascii().is_empty() => {}
            Ok(line) => match parse_update(&line) {
                Ok(update) => {
                    advice.insert(update);
                    num_read += 1;
                }
                Err(error) => advice.refuse(&place, &error),
            },
            Err(error) => {
                advice.refuse(&place, &anyhow!("the rest of the file cannot be read: {error}"));
                break;
            }
        }
    }
    Ok(num_read)
}

/// A file or folder that is read again for each sweep.
pub struct AdviceFile {
    path: PathBuf,
    max_age: Option<Duration>,
    advice: KnownAdvice,
    is_announced: bool,
}

impl AdviceFile {
    /// A file that cannot be read at the start is a mistake, and so an error.
    pub fn open(path: PathBuf, max_age: Option<Duration>) -> Result<Self> {
        Ok(Self { advice: read(&path, max_age)?, path, max_age, is_announced: false })
    }

    /// A second read of a pipe finds nothing, which would withdraw everything.
    fn is_pipe(&self) -> bool {
        self.path == Path::new("-") || self.path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
    }
}

impl AdviceSource for AdviceFile {
    fn latest(&mut self) -> &KnownAdvice {
        &self.advice
    }

    fn current(&mut self) -> &KnownAdvice {
        if !self.is_pipe() {
            self.advice = read(&self.path, self.max_age).unwrap_or_else(|error| {
                tracing::warn!("no advice for this sweep: {error:#}");
                KnownAdvice::default()
            });
        }
        &self.advice
    }

    fn wait_for_news(&mut self, stop: &Stop) -> bool {
        if !self.is_announced {
            self.is_announced = true;
            return true;
        }
        stop.sleep(WAIT);
        false
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::model::task::TaskKey;
    use crate::testing::UPDATE_V1 as UPDATE;

    const LONG_AFTER_S: i64 = 4_000_000_000;

    fn key() -> TaskKey {
        "wmagent//request/step".parse().unwrap()
    }

    fn from_text(text: &str, max_age: Option<Duration>) -> Result<KnownAdvice> {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let mut gzip = flate2::write::GzEncoder::new(&mut file, flate2::Compression::fast());
        gzip.write_all(text.as_bytes()).unwrap();
        gzip.finish().unwrap();
        read(file.path(), max_age)
    }

    #[test]
    fn a_bad_line_loses_nothing_else_and_withdraws_nothing() {
        let with_new_field = UPDATE.replacen('{', r#"{"gpus":{"min":1},"#, 1);
        let advice = from_text(&format!("{{broken\n{with_new_field}"), None).unwrap();
        assert!(advice.get(&key(), 0).is_some());
        assert!(!advice.knows(&"crab/other".parse().unwrap()));
    }

    #[test]
    fn advice_in_a_file_expires_only_if_an_age_is_set() {
        assert!(from_text(UPDATE, None).unwrap().get(&key(), LONG_AFTER_S).is_some());
        assert!(from_text(UPDATE, Some(Duration::from_secs(60))).unwrap().get(&key(), LONG_AFTER_S).is_none());
    }

    #[test]
    fn a_file_without_one_readable_update_is_an_error() {
        assert!(from_text(&UPDATE.replace("\"schema\":1", "\"schema\":2"), None).is_err());
    }
}
