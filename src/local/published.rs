//! The advice that stands published, and its way to the agent's thread.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, Sender};
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::apply::advice::{AdviceSource, KnownAdvice};
use crate::model::task::TaskKey;
use crate::model::update::Update;
use crate::runtime::stop::Stop;

const WAIT: Duration = Duration::from_millis(100);

/// One publication.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub at: DateTime<Utc>,
    pub key: String,
    /// `None` for a withdrawal.
    pub update: Option<Update>,
}

pub enum News {
    /// All the advice, in place of what the agent had.
    Everything(Vec<Change>),
    Changed(Box<Change>),
    /// An update that advises nothing. A dry run prints its reasons.
    Abstained(Box<Update>),
}

/// Each task's latest change.
pub struct Published {
    changes: BTreeMap<String, Change>,
    agent: Sender<News>,
    pub is_unsaved: bool,
}

impl Published {
    pub fn new(saved: Vec<Change>, agent: Sender<News>) -> Self {
        Self {
            changes: saved.into_iter().map(|change| (change.key.clone(), change)).collect(),
            agent,
            is_unsaved: false,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Change> {
        self.changes.values()
    }

    pub fn has(&self, key: &TaskKey) -> bool {
        self.changes.contains_key(key.as_str())
    }

    pub fn set(&mut self, change: Change) {
        self.tell_agent(News::Changed(Box::new(change.clone())));
        self.changes.insert(change.key.clone(), change);
        self.is_unsaved = true;
    }

    /// Forgets withdrawals from before `cutoff_s`, and has the agent forget all that is not here.
    pub fn prune(&mut self, cutoff_s: i64) {
        self.changes.retain(|_, change| change.update.is_some() || change.at.timestamp() >= cutoff_s);
        self.tell_agent(News::Everything(self.iter().cloned().collect()));
    }

    pub fn tell_agent(&self, news: News) {
        // The agent has gone only when the process is stopping.
        drop(self.agent.send(news));
    }
}

/// The agent's end.
pub struct AdviceChannel {
    news: Receiver<News>,
    advice: KnownAdvice,
    /// Whether the advice has changed since the agent last asked.
    has_changed: bool,
}

impl AdviceChannel {
    pub fn new(news: Receiver<News>) -> Self {
        Self { news, advice: KnownAdvice::default(), has_changed: false }
    }

    fn take(&mut self, news: News) {
        match news {
            News::Everything(changes) => {
                let num_retractions = self.advice.num_retractions;
                self.advice = KnownAdvice::complete_and_empty();
                self.advice.num_retractions = num_retractions;
                changes.into_iter().for_each(|change| self.take_change(change));
            }
            News::Changed(change) => self.take_change(*change),
            News::Abstained(update) => self.advice.insert(*update),
        }
    }

    fn take_change(&mut self, change: Change) {
        match (change.update, change.key.parse()) {
            (Some(update), _) => self.advice.insert(update),
            (None, Ok(key)) => self.advice.withdraw(key),
            (None, Err(_)) => {}
        }
    }

    fn take_all(&mut self, wait: Duration) {
        let mut next = self.news.recv_timeout(wait).ok();
        while let Some(news) = next {
            self.has_changed |= !matches!(news, News::Abstained(_));
            self.take(news);
            next = self.news.try_recv().ok();
        }
    }
}

impl AdviceSource for AdviceChannel {
    fn latest(&mut self) -> &KnownAdvice {
        self.take_all(Duration::ZERO);
        &self.advice
    }

    fn wait_for_news(&mut self, _: &Stop) -> bool {
        self.take_all(WAIT);
        std::mem::take(&mut self.has_changed)
    }
}
