//! What the pages need from the process that serves them.

use std::cell::Cell;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::http::{Response, Uri};
use tokio::sync::oneshot;

use crate::engine::ShardId;
use crate::engine::view::EngineView;
use crate::model::task::TaskKey;
use crate::records::sources::time_requests::TimeRequest;
use crate::report::paste;

/// The header on a request from another replica, which is never passed on again.
pub const FORWARDED: &str = "jobsizer-forwarded";

/// More wait only if the engine has stalled. They then fail at once.
const MAX_QUESTIONS: usize = 256;
/// No further question is begun after this much of one turn.
const ANSWERING_TURN: Duration = Duration::from_millis(5);
/// The engine then works for this many times as long, so readers get a tenth of its time at most.
const WORK_PER_ANSWER: u32 = 9;

/// The calls to other replicas block.
pub trait Backend: Send + Sync {
    /// `Err` says in a few words why the process is not ready.
    fn readiness(&self) -> Result<(), &'static str>;

    /// `None` until it is known. No engine answers before that.
    fn num_shards(&self) -> Option<usize>;

    fn questions(&self) -> &Questions;

    /// How this site's jobs ask for time, for the lines to paste.
    fn time_request(&self) -> TimeRequest {
        paste::default_time_request()
    }

    /// Has the replica that owns a task answer `uri`.
    fn ask_owner(&self, key: &TaskKey, uri: &Uri) -> Result<Response<Vec<u8>>>;

    /// The bodies of the answers of those replicas that own other shards than `own_shards`.
    fn ask_others(&self, own_shards: &[ShardId], uri: &Uri) -> Vec<Vec<u8>>;
}

type Question = Box<dyn FnOnce(EngineView) + Send>;

/// The way from any thread to the one that owns the engine.
pub struct Questions(SyncSender<Question>);

/// The end that the engine's owner holds. Dropping it fails every question.
pub struct Inbox {
    question_rx: Receiver<Question>,
    closed_until: Cell<Instant>,
}

impl Questions {
    pub fn channel() -> (Self, Inbox) {
        let (question_tx, question_rx) = mpsc::sync_channel(MAX_QUESTIONS);
        (Self(question_tx), Inbox { question_rx, closed_until: Cell::new(Instant::now()) })
    }

    /// The question takes the engine's time, so it should only copy what it needs. It is not put at
    /// all if the receiver has been dropped by then.
    pub fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(EngineView) -> T + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let (answer_tx, answer_rx) = oneshot::channel();
        let unless_abandoned = |engine: EngineView| {
            if !answer_tx.is_closed() {
                drop(answer_tx.send(question(engine)));
            }
        };
        drop(self.0.try_send(Box::new(unless_abandoned)));
        answer_rx
    }
}

impl Inbox {
    /// To be called between two turns of the engine's work.
    pub fn answer(&self, engine: EngineView) {
        let start = Instant::now();
        if start < self.closed_until.get() {
            return;
        }
        for question in self.question_rx.try_iter() {
            question(engine);
            if start.elapsed() >= ANSWERING_TURN {
                break;
            }
        }
        self.closed_until.set(Instant::now() + WORK_PER_ANSWER * start.elapsed());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::engine::Engine;

    #[test]
    fn an_abandoned_question_is_never_put() {
        let ((questions, inbox), engine) = (Questions::channel(), Engine::whole(&Config::default().engine()));
        drop(questions.ask(|_| panic!("nobody waits for this")));
        let mut answer = questions.ask(|engine| engine.num_tasks());
        while answer.try_recv().is_err() {
            inbox.answer(engine.view());
        }
    }

    #[test]
    fn a_turn_ends_after_one_slow_question_and_the_excess_fails_at_once() {
        let ((questions, inbox), engine) = (Questions::channel(), Engine::whole(&Config::default().engine()));
        let mut answers: Vec<_> =
            (0..=MAX_QUESTIONS).map(|_| questions.ask(|_| std::thread::sleep(ANSWERING_TURN))).collect();
        assert_eq!(answers.pop().unwrap().try_recv(), Err(oneshot::error::TryRecvError::Closed));
        let start = Instant::now();
        inbox.answer(engine.view());
        assert_eq!(answers.iter_mut().filter_map(|answer| answer.try_recv().ok()).count(), 1);
        assert!(inbox.closed_until.get() >= start + (1 + WORK_PER_ANSWER) * ANSWERING_TURN);
    }
}
