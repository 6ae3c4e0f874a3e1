//! Finds and asks other replicas. Each sizer writes its address into its offset commits.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::http::uri::Authority;
use axum::http::{Response, Uri};
use rdkafka::TopicPartitionList;
use rdkafka::consumer::{BaseConsumer, Consumer};

use super::shared::Shared;
use crate::engine::ShardId;
use crate::kafka::client::{self, ClientRole, Logs};
use crate::kafka::partition_of;
use crate::model::task::TaskKey;
use crate::records::sources::time_requests::TimeRequest;
use crate::runtime::clock::Timer;
use crate::web::backend::{Backend, FORWARDED, Questions};

const TIMEOUT: Duration = Duration::from_secs(3);
const OWNERS_KEPT: Duration = Duration::from_secs(1);

pub struct Replicas {
    shared: Arc<Shared>,
    time_request: TimeRequest,
    http: ureq::Agent,
    directory: Mutex<Option<Directory>>,
}

struct Directory {
    /// It never joins the group: it only reads the group's offsets.
    consumer: BaseConsumer<Logs>,
    owners: BTreeMap<i32, Authority>,
    refresh: Timer,
}

impl Backend for Replicas {
    fn readiness(&self) -> Result<(), &'static str> {
        self.shared.health.readiness()
    }

    fn num_shards(&self) -> Option<usize> {
        self.shared.layout.get().map(|layout| layout.observations as usize)
    }

    fn questions(&self) -> &Questions {
        &self.shared.questions
    }

    fn time_request(&self) -> TimeRequest {
        self.time_request.clone()
    }

    fn ask_owner(&self, key: &TaskKey, uri: &Uri) -> Result<Response<Vec<u8>>> {
        let owners = self.owners()?;
        let partition = self.shared.layout.get().map(|layout| partition_of(key.as_str(), layout.observations));
        let owner = partition.and_then(|partition| owners.get(&partition));
        self.get(owner.context("no sizer is known to own the task's partition; try again")?, uri)
    }

    fn ask_others(&self, own_shards: &[ShardId], uri: &Uri) -> Vec<Vec<u8>> {
        let mut others: Vec<Authority> = Vec::new();
        for (partition, owner) in self.owners().unwrap_or_default() {
            if !own_shards.contains(&partition) && owner.as_str() != self.shared.address && !others.contains(&owner) {
                others.push(owner);
            }
        }
        std::thread::scope(|scope| {
            let requests: Vec<_> = others.iter().map(|owner| scope.spawn(|| self.get(owner, uri))).collect();
            let answers = requests.into_iter().map(|request| request.join().expect("a request does not panic"));
            answers.flatten().map(Response::into_body).collect()
        })
    }
}

impl Replicas {
    pub fn new(shared: Arc<Shared>, time_request: TimeRequest) -> Self {
        let settings = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(TIMEOUT));
        Self { shared, time_request, http: settings.build().into(), directory: Mutex::default() }
    }

    fn get(&self, owner: &Authority, uri: &Uri) -> Result<Response<Vec<u8>>> {
        let url = format!("http://{owner}{}", uri.path_and_query().map_or("/", |path| path.as_str()));
        let (parts, mut body) = self
            .http
            .get(url)
            .header(FORWARDED, "1")
            .call()
            .with_context(|| format!("cannot ask the replica at {owner}"))?
            .into_parts();
        Ok(Response::from_parts(parts, body.read_to_vec()?))
    }

    fn owners(&self) -> Result<BTreeMap<i32, Authority>> {
        let setup = &self.shared.setup;
        let layout = self.shared.layout.get().context("waiting for Kafka")?;
        let mut directory = self.directory.lock().expect("nothing panics under this lock");
        let directory = match &mut *directory {
            Some(directory) => directory,
            none => {
                let consumer = client::create(
                    &setup.kafka,
                    ClientRole::Consumer,
                    &[("group.id", &self.shared.sizer_group())],
                    Logs::new(&setup.kafka),
                )?;
                none.insert(Directory { consumer, owners: BTreeMap::new(), refresh: Timer::every(OWNERS_KEPT) })
            }
        };
        if directory.refresh.is_due() {
            while directory.consumer.poll(Duration::ZERO).is_some() {}
            let mut list = TopicPartitionList::new();
            list.add_partition_range(&setup.topics.observations, 0, layout.observations - 1);
            // While Kafka is away the last known owners are asked, and requests do not each wait for it.
            match directory.consumer.committed_offsets(list, TIMEOUT) {
                Ok(committed) => {
                    let elements = committed.elements().into_iter();
                    directory.owners = elements
                        .filter_map(|element| Some((element.partition(), element.metadata().parse().ok()?)))
                        .collect();
                }
                Err(error) => tracing::debug!(%error, "cannot ask Kafka which replica owns each partition"),
            }
            directory.refresh.restart();
        }
        Ok(directory.owners.clone())
    }
}
