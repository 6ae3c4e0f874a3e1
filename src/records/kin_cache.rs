//! The kin of the tasks that were read lately. Taking a name apart is slow, and most records belong
//! to a task that has just been seen.

use std::sync::Arc;

use foldhash::fast::RandomState;
use quick_cache::UnitWeighter;
use quick_cache::sync::Cache;

use super::MAX_NAME_BYTES;
use crate::model::kin::kin_of;
use crate::model::task::TaskKey;

/// About 3 MB with names of usual length.
const MAX_TASKS: usize = 8192;

#[derive(Clone, Debug)]
pub struct KinCache(Arc<Cache<TaskKey, Arc<[TaskKey]>, UnitWeighter, RandomState>>);

impl Default for KinCache {
    fn default() -> Self {
        Self(Arc::new(Cache::with(
            MAX_TASKS,
            MAX_TASKS as u64,
            UnitWeighter,
            RandomState::default(),
            Default::default(),
        )))
    }
}

impl KinCache {
    /// Without any family whose own name would be too long.
    pub fn kin_of(&self, task: &TaskKey) -> Arc<[TaskKey]> {
        self.0.get(task).unwrap_or_else(|| {
            let kin: Arc<[_]> =
                kin_of(task).into_iter().filter(|family| family.task().len() <= MAX_NAME_BYTES).collect();
            self.0.insert(task.clone(), kin.clone());
            kin
        })
    }
}
