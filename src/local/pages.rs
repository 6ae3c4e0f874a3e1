//! The status page's view of a process that has no replicas.

use std::sync::Arc;

use anyhow::{Result, bail};
use axum::http::{Response, Uri};

use super::metrics::{Metrics, Readiness};
use crate::engine::ShardId;
use crate::model::task::TaskKey;
use crate::records::sources::time_requests::TimeRequest;
use crate::web::backend::{Backend, Questions};

const NOT_READY: &str = "reading the history";

pub struct OneProcess {
    pub questions: Questions,
    pub metrics: Arc<Metrics>,
    pub time_request: TimeRequest,
}

impl Backend for OneProcess {
    fn readiness(&self) -> Result<(), &'static str> {
        match self.metrics.readiness() {
            Readiness::Reading => Err(NOT_READY),
            Readiness::NoControls => Err("the controls cannot be read; the log has the remedy"),
            Readiness::Ready => Ok(()),
        }
    }

    fn num_shards(&self) -> Option<usize> {
        self.readiness().is_ok().then_some(1)
    }

    fn questions(&self) -> &Questions {
        &self.questions
    }

    fn time_request(&self) -> TimeRequest {
        self.time_request.clone()
    }

    /// This process owns every task, so it is asked only before the engine answers.
    fn ask_owner(&self, _: &TaskKey, _: &Uri) -> Result<Response<Vec<u8>>> {
        bail!("{NOT_READY}; try again")
    }

    fn ask_others(&self, _: &[ShardId], _: &Uri) -> Vec<Vec<u8>> {
        Vec::new()
    }
}
