//! The advice in force, from the updates topic or from files.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::ProgressBar;
use rdkafka::Message;
use serde::Deserialize;

use crate::config::Config;
use crate::files;
use crate::kafka::tail::Tail;
use crate::model::task::TaskKey;
use crate::model::update::{SCHEMA, Update, revision};
use crate::records::checked_key;
use crate::runtime::logging::Throttle;

#[derive(Debug, Default)]
pub struct Book {
    updates: BTreeMap<TaskKey, Update>,
    /// Tasks whose advice was taken back, perhaps by an operator.
    withdrawn: BTreeSet<TaskKey>,
    /// Unless it is, a task's absence says nothing.
    pub is_complete: bool,
    pub is_timeless: bool,
    pub num_refused: u64,
    throttle: Throttle,
}

impl Book {
    /// One update a line. Of a task's several lines, the last counts.
    pub fn from_files(path: &Path, config: &Config) -> Result<Self> {
        let mut book = Self { is_timeless: config.window.max_age.is_none(), ..Self::default() };
        let mut num_read = 0;
        for file in files::expand(&[path.to_owned()])? {
            let input = files::open(&file, &ProgressBar::hidden()).with_context(|| file.display().to_string())?;
            for (index, line) in input.split(b'\n').enumerate() {
                let place = format!("{}:{}", file.display(), index + 1);
                match line {
                    Ok(line) if line.trim_ascii().is_empty() => {}
                    Ok(line) => match parse(&line) {
                        Ok(update) => {
                            book.insert(update);
                            num_read += 1;
                        }
                        Err(error) => book.refuse(&place, &error),
                    },
                    Err(error) => {
                        book.refuse(&place, &anyhow!("the rest of the file cannot be read: {error}"));
                        break;
                    }
                }
            }
        }
        ensure!(
            num_read > 0 || book.num_refused == 0,
            "{} holds no update; `jobsizer advise --json` writes them",
            path.display()
        );
        book.is_complete = book.num_refused == 0;
        Ok(book)
    }

    pub fn from_kafka(config: &Config) -> Result<Self> {
        let mut book = Self { is_complete: true, ..Self::default() };
        Tail::open(&config.kafka, &config.topics.updates)?.catch_up(|message| {
            book.take(message);
            Ok(())
        })?;
        Ok(book)
    }

    pub fn insert(&mut self, update: Update) {
        self.withdrawn.remove(&update.key());
        self.updates.insert(update.key(), update);
    }

    /// A message that cannot be read still replaces the one before it, so it withdraws.
    pub fn take(&mut self, message: &impl Message) {
        let key = message.key().and_then(|key| str::from_utf8(key).ok()?.parse::<TaskKey>().ok());
        match message.payload().map(parse) {
            Some(Ok(update)) => return self.insert(update),
            Some(Err(error)) => {
                self.refuse(&format!("partition {}, offset {}", message.partition(), message.offset()), &error)
            }
            None => {}
        }
        if let Some(key) = key {
            self.updates.remove(&key);
            self.withdrawn.insert(key);
        }
    }

    fn refuse(&mut self, place: &str, error: &anyhow::Error) {
        self.num_refused += 1;
        if self.throttle.allows() {
            tracing::warn!(at = %place, "update refused: {error:#}");
        }
    }

    pub fn get(&self, key: &TaskKey, now_s: i64) -> Option<&Update> {
        self.updates.get(key).filter(|update| self.is_in_force(update, now_s))
    }

    pub fn in_force(&self, now_s: i64) -> impl Iterator<Item = &Update> {
        self.updates.values().filter(move |update| self.is_in_force(update, now_s))
    }

    /// Whether having no advice for this task means that there is none.
    pub fn knows(&self, key: &TaskKey) -> bool {
        self.is_complete || self.updates.contains_key(key)
    }

    pub fn was_withdrawn(&self, key: &TaskKey) -> bool {
        self.withdrawn.contains(key)
    }

    fn is_in_force(&self, update: &Update, now_s: i64) -> bool {
        !update.sizes.is_empty() && (self.is_timeless || now_s < update.expires_at.timestamp())
    }
}

fn parse(json: &[u8]) -> Result<Update> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u32,
    }
    let Versioned { schema } = serde_json::from_slice(json)?;
    ensure!(schema == SCHEMA, "it has schema {schema}, and this release reads schema {SCHEMA}");
    let mut update: Update = serde_json::from_slice(json)?;
    checked_key(update.system, &update.task).map_err(|_| anyhow!("the task's name is too long or is not text"))?;
    // The revision is written into job ads and routes.
    let is_plain = update.revision.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if !is_plain || update.revision.len() > 64 {
        update.revision = revision(&update.sizes);
    }
    Ok(update)
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::time::Duration;

    use rdkafka::Timestamp;
    use rdkafka::message::OwnedMessage;

    use super::*;
    use crate::testing::UPDATE_V1 as UPDATE;

    const LONG_AFTER_S: i64 = 4_000_000_000;

    fn key() -> TaskKey {
        "wmagent//request/step".parse().unwrap()
    }

    fn from_text(text: &str, config: &Config) -> Result<Book> {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let mut gzip = flate2::write::GzEncoder::new(&mut file, flate2::Compression::fast());
        gzip.write_all(text.as_bytes()).unwrap();
        gzip.finish().unwrap();
        Book::from_files(file.path(), config)
    }

    #[test]
    fn a_bad_line_loses_nothing_else_and_withdraws_nothing() {
        let with_new_field = UPDATE.replacen('{', r#"{"gpus":{"min":1},"#, 1);
        let book = from_text(&format!("{{broken\n{with_new_field}"), &Config::default()).unwrap();
        assert!(book.get(&key(), 0).is_some());
        assert!(!book.knows(&"crab/other".parse().unwrap()));
    }

    #[test]
    fn advice_in_a_file_expires_only_if_an_age_is_set() {
        let mut config = Config::default();
        assert!(from_text(UPDATE, &config).unwrap().get(&key(), LONG_AFTER_S).is_some());
        config.window.max_age = Some(Duration::from_secs(60));
        assert!(from_text(UPDATE, &config).unwrap().get(&key(), LONG_AFTER_S).is_none());
    }

    #[test]
    fn a_file_without_one_readable_update_is_an_error() {
        assert!(from_text(&UPDATE.replace("\"schema\":1", "\"schema\":2"), &Config::default()).is_err());
    }

    #[test]
    fn a_tombstone_and_an_unknown_schema_both_withdraw() {
        let message = |payload: Option<&str>| {
            let key = Some(key().as_str().into());
            OwnedMessage::new(payload.map(Into::into), key, "updates".into(), Timestamp::NotAvailable, 0, 0, None)
        };
        for later in [None, Some(UPDATE.replace("\"schema\":1", "\"schema\":2"))] {
            let mut book = Book::default();
            book.take(&message(Some(UPDATE)));
            assert!(book.get(&key(), 0).is_some());
            book.take(&message(later.as_deref()));
            assert!(book.get(&key(), 0).is_none() && book.was_withdrawn(&key()));
        }
    }

    #[test]
    fn a_revision_cannot_carry_classad_syntax() {
        let update = parse(UPDATE.replace("5d1c0a7e", r#"\" + $(X)"#).as_bytes()).unwrap();
        assert_eq!(update.revision, revision(&update.sizes));
    }
}
