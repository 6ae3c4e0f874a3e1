//! A copy of every task's summary, which all readers share. However many they are, the engine is
//! asked for one now and then.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::row::{Listing, Rank, Row};
use super::search::Search;
use crate::engine::ShardId;
use crate::engine::summary::Summary;
use crate::engine::view::EngineView;
use crate::model::task::{System, TaskKey};
use crate::model::update::Update;
use crate::policy::Trail;
use crate::runtime::clock;
use crate::web::App;

const KEPT_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Snapshots(Mutex<Option<Arc<Snapshot>>>);

pub struct Snapshot {
    taken_at: Instant,
    shards: Vec<ShardId>,
    tasks: Vec<(TaskKey, Summary)>,
    /// Those that `/api/tasks` has needed so far.
    updates: Mutex<BTreeMap<TaskKey, Update>>,
}

impl Snapshots {
    pub(in crate::web) async fn current(&self, app: &App) -> Arc<Snapshot> {
        let mut latest = self.0.lock().await;
        if let Some(snapshot) = latest.take_if(|snapshot| snapshot.taken_at.elapsed() < KEPT_FOR) {
            return latest.insert(snapshot).clone();
        }
        *latest = None;
        latest.insert(Arc::new(Snapshot::take(app).await)).clone()
    }
}

impl Snapshot {
    /// One question for each shard, so that no single one holds the engine for long.
    async fn take(app: &App) -> Self {
        let replayed: Vec<ShardId> =
            app.ask_engine(|engine| engine.replayed_shards().collect()).await.unwrap_or_default();
        let copy = |shard: ShardId, engine: EngineView| {
            let listed = engine.tasks_of(shard)?.filter(|task| task.is_listed());
            Some(listed.map(|task| (task.key.clone(), *task.summary)).collect::<Vec<_>>())
        };
        let ask = |shard: ShardId| (shard, app.backend.questions().ask(move |engine| copy(shard, engine)));
        let (mut shards, mut tasks) = (Vec::new(), Vec::new());
        for batch in replayed.chunks(32) {
            for (shard, answer) in batch.iter().copied().map(ask).collect::<Vec<_>>() {
                if let Ok(Some(of_shard)) = answer.await {
                    shards.push(shard);
                    tasks.extend(of_shard);
                }
            }
        }
        Self { taken_at: Instant::now(), shards, tasks, updates: Mutex::default() }
    }

    /// The first `num_rows` of the tasks that match, in no order.
    pub fn select(&self, search: &Search, num_rows: usize) -> Listing {
        let is_wanted = search.matcher();
        let mut matching: Vec<&(TaskKey, Summary)> =
            self.tasks.iter().filter(|(key, _)| is_wanted(key.as_str())).collect();
        let mut listing = Listing { matched: matching.len(), partitions: self.shards.clone(), ..Listing::default() };
        // A family's jobs are its members' too, and must not count twice.
        let tasks = matching.iter().filter(|(key, _)| key.system() != System::Family);
        tasks.for_each(|(_, summary)| listing.totals.add(summary));
        if matching.len() > num_rows {
            matching
                .select_nth_unstable_by(num_rows, |a, b| search.sort.order(Rank::of(&a.0, &a.1), Rank::of(&b.0, &b.1)));
            matching.truncate(num_rows);
        }
        listing.tasks = matching.iter().map(|(key, summary)| Row::of(key, summary)).collect();
        listing
    }

    /// Sizes one task at a time, so that other readers get their turn, and one who leaves stops the work.
    /// A task that has just gone loses its row.
    pub(in crate::web) async fn add_updates(&self, app: &App, rows: &mut Vec<Row>) {
        let mut updates = self.updates.lock().await;
        let unsized_rows = rows.iter().filter(|row| !updates.contains_key(row.key.as_str()));
        let keys: Vec<TaskKey> = unsized_rows.filter_map(|row| row.key.parse().ok()).collect();
        if !keys.is_empty() {
            let now_s = Some(clock::now_s());
            let copy = move |engine: EngineView| {
                keys.iter().filter_map(|key| engine.task(key, now_s).found()).collect::<Vec<_>>()
            };
            for task in app.ask_engine(copy).await.unwrap_or_default() {
                let update = app.limits.compute(move || task.assess(&mut Trail::default()).update).await;
                updates.insert(update.key(), update);
            }
        }
        rows.iter_mut().for_each(|row| row.update = updates.get(row.key.as_str()).cloned());
        rows.retain(|row| row.update.is_some());
    }
}
