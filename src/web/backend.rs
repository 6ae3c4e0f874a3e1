//! What the pages need from the process that serves them.

use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::Result;
use axum::http::{Response, Uri};
use tokio::sync::oneshot;

use crate::engine::ShardId;
use crate::engine::view::EngineView;
use crate::model::task::TaskKey;

/// The header on a request from another replica, which is never passed on again.
pub const FORWARDED: &str = "jobsizer-forwarded";

/// The calls to other replicas block.
pub trait Backend: Send + Sync {
    /// `Err` says in a few words why the process is not ready.
    fn readiness(&self) -> Result<(), &'static str>;

    /// `None` until it is known. No engine answers before that.
    fn num_shards(&self) -> Option<usize>;

    fn questions(&self) -> &Questions;

    /// Has the replica that owns a task answer `uri`.
    fn ask_owner(&self, key: &TaskKey, uri: &Uri) -> Result<Response<Vec<u8>>>;

    /// The bodies of the answers of those replicas that own other shards than `own_shards`.
    fn ask_others(&self, own_shards: &[ShardId], uri: &Uri) -> Vec<Vec<u8>>;
}

type Question = Box<dyn FnOnce(EngineView) + Send>;

/// The way from any thread to the one that owns the engine.
pub struct Questions(Sender<Question>);

/// The end that the engine's owner holds. Dropping it fails every question.
pub struct Inbox(Receiver<Question>);

impl Questions {
    pub fn channel() -> (Self, Inbox) {
        let (question_tx, question_rx) = mpsc::channel();
        (Self(question_tx), Inbox(question_rx))
    }

    /// The question takes the engine's time, so it should only copy what it needs.
    pub fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(EngineView) -> T + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let (answer_tx, answer_rx) = oneshot::channel();
        drop(self.0.send(Box::new(|engine| drop(answer_tx.send(question(engine))))));
        answer_rx
    }
}

impl Inbox {
    /// To be called between two turns of the engine's work.
    pub fn answer(&self, engine: EngineView) {
        self.0.try_iter().for_each(|question| question(engine));
    }
}
