//! Which task a queued job belongs to, as the readers would file it.

use crate::model::task::TaskKey;
use crate::records::Reader;
use crate::records::attr::Attr;
use crate::records::sources::{Source, htcondor};

/// What the readers look at to name a CMS task, and to tell payloads and retries.
const ATTRIBUTES: [Attr; 11] = [
    Attr::ClusterId,
    Attr::ProcId,
    Attr::JobStatus,
    Attr::JobUniverse,
    Attr::WMAgent_SubTaskName,
    Attr::CRAB_ReqName,
    Attr::CRAB_Workflow,
    Attr::CRAB_Id,
    Attr::CRAB_Retry,
    Attr::CMS_JobRetryCount,
    Attr::RetryRequestMemoryIndex,
];

pub fn attributes(reader: &Reader) -> impl Iterator<Item = &str> {
    reader.naming_attributes().chain(ATTRIBUTES.map(Attr::name))
}

pub struct Identity {
    pub key: TaskKey,
    pub family: Option<TaskKey>,
    pub is_retry: bool,
}

impl Identity {
    /// `None` for a job that the readers would not file under any task.
    pub fn of(json: &str, reader: &Reader) -> Option<Self> {
        let identity = reader.parse_json(json.as_bytes(), |record| {
            let key = reader.task_of(record, Source::Htcondor).ok()?;
            let family = reader.family_of(record, key.system());
            Some(Self { key, family, is_retry: htcondor::is_retry(record) })
        });
        identity.ok().flatten()
    }
}
