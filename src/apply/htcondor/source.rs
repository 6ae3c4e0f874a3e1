//! Keeps a [`Book`] current for an agent that keeps running.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::book::Book;
use crate::config::Config;
use crate::kafka::tail::Tail;
use crate::runtime::clock;
use crate::runtime::stop::Stop;

const WAIT: Duration = Duration::from_millis(200);
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub struct Source<'c> {
    config: &'c Config,
    file: Option<PathBuf>,
    /// With the time at which it was opened.
    tail: Option<(Tail, i64)>,
    book: Book,
    /// What is known while the topic is being read: nothing.
    blank: Book,
    is_failing: bool,
}

impl<'c> Source<'c> {
    /// A file that cannot be read now is a mistake; Kafka being down is not.
    pub fn open(config: &'c Config, file: Option<PathBuf>) -> Result<Self> {
        let book = file.as_deref().map(|path| Book::from_files(path, config)).transpose()?.unwrap_or_default();
        Ok(Self { config, file, tail: None, book, blank: Book::default(), is_failing: false })
    }

    /// For a sweep that starts now.
    pub fn book(&mut self) -> &Book {
        if let Some(path) = self.file.as_deref().filter(|path| *path != Path::new("-") && !is_pipe(path)) {
            self.book = Book::from_files(path, self.config).unwrap_or_else(|error| {
                tracing::warn!("no advice for this sweep: {error:#}");
                Book::default()
            });
        }
        // Half of a replay holds values that have since been replaced.
        if self.file.is_some() || self.book.is_complete { &self.book } else { &self.blank }
    }

    /// Waits a moment for news, and returns whether there is any.
    pub fn wait(&mut self, stop: &Stop) -> bool {
        if self.file.is_some() {
            stop.sleep(WAIT);
            return false;
        }
        let news = self.follow();
        if let Err(error) = &news {
            if !self.is_failing {
                tracing::warn!("{error:#}; until that passes, only expired advice is undone");
            }
            (self.tail, self.book) = (None, Book::default());
            stop.sleep(RETRY_AFTER);
        }
        self.is_failing = news.is_err();
        news.unwrap_or(false)
    }

    fn follow(&mut self) -> Result<bool> {
        // Tombstones do not last, so a reader that was cut off could miss one for ever. The wall
        // clock, unlike a monotonic one, also counts the time that this machine was suspended.
        let reread_s = self.config.apply.reread.as_secs();
        self.tail.take_if(|(_, opened_s)| clock::now_s().abs_diff(*opened_s) > reread_s);
        let (tail, _) = match &mut self.tail {
            Some(open) => open,
            closed => {
                self.book = Book::default();
                closed.insert((Tail::open(&self.config.kafka, &self.config.topics.updates)?, clock::now_s()))
            }
        };
        let num_messages = tail.poll(WAIT, |message| {
            self.book.take(message);
            Ok(())
        })?;
        let was_complete = std::mem::replace(&mut self.book.is_complete, tail.has_caught_up());
        Ok(self.book.is_complete && (num_messages > 0 || !was_complete))
    }
}

/// A second read of a pipe finds nothing, which would withdraw everything.
fn is_pipe(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}
