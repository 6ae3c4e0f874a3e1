//! Clusters that make their jobs one by one (`max_materialize`, `max_idle`).
//!
//! In a pool that has room, such a job is matched as soon as it exists, and so before its edit. Editing the cluster's
//! requests would change those of its running jobs too. So the cluster is only told to let each new job wait a few
//! seconds, or until it is edited. That means nothing to a job that has started, and it lapses by itself.

use std::collections::BTreeMap;

use super::ledger::APPLIED;

/// Every job of such a cluster has it.
pub const FACTORY_MARK: &str = "JobMaterializeDigestFile";
/// Longer than the rest between two looks at a large queue.
const DELAY_S: i64 = 15;
const LAPSES_AFTER_S: i64 = 6 * 3600;
const RENEWED_AFTER_S: i64 = 3600;

/// When each cluster was last told.
#[derive(Debug, Default)]
pub struct Factories(BTreeMap<u32, i64>);

impl Factories {
    /// Those of `clusters` that have to be told now. They are taken to have been.
    pub fn take_due(&mut self, clusters: impl Iterator<Item = u32>, now_s: i64) -> Vec<u32> {
        self.0.retain(|_, told_s| (0..RENEWED_AFTER_S).contains(&(now_s - *told_s)));
        let due: Vec<u32> = clusters.filter(|cluster| !self.0.contains_key(cluster)).collect();
        self.0.extend(due.iter().map(|cluster| (*cluster, now_s)));
        due
    }
}

/// The schedd matches no job before its `JobCoolDownExpiration`.
pub fn delay(now_s: i64) -> String {
    let is_awaited = format!("isUndefined({APPLIED}) && JobMaterializeDate < {}", now_s + LAPSES_AFTER_S);
    format!("JobCoolDownExpiration={is_awaited} ? JobMaterializeDate + {DELAY_S} : 0")
}
