//! Finds and asks other replicas. Each sizer writes its address into its offset commits.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::http::uri::Authority;
use axum::http::{Uri, header};
use axum::response::{IntoResponse, Response};
use rdkafka::TopicPartitionList;
use rdkafka::consumer::{BaseConsumer, Consumer};

use crate::kafka::client::{self, Kind, Logs};
use crate::kafka::partition_of;
use crate::records::task::TaskKey;
use crate::runtime::clock::Timer;
use crate::service::Shared;

/// On a request from another replica, which is never passed on again.
pub const FORWARDED: &str = "jobsizer-forwarded";
const TIMEOUT: Duration = Duration::from_secs(3);
const OWNERS_KEPT: Duration = Duration::from_secs(1);

pub struct Peers {
    shared: Arc<Shared>,
    http: ureq::Agent,
    directory: Mutex<Option<Directory>>,
}

struct Directory {
    /// It never joins the group: it only reads the group's offsets.
    consumer: BaseConsumer<Logs>,
    owners: BTreeMap<i32, Authority>,
    refresh: Timer,
}

impl Peers {
    pub fn new(shared: Arc<Shared>) -> Self {
        let settings = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(TIMEOUT));
        Self { shared, http: settings.build().into(), directory: Mutex::default() }
    }

    pub async fn ask_owner(self: Arc<Self>, key: TaskKey, uri: Uri) -> Result<Response> {
        let ask = move || {
            let owners = self.owners()?;
            let partition = self.shared.layout.get().map(|layout| partition_of(key.as_str(), layout.observations));
            let owner = partition
                .and_then(|partition| owners.get(&partition))
                .context("no sizer is known to own the task's partition; try again")?;
            let (parts, body) = self.get(owner, &uri)?.into_parts();
            let content_type =
                parts.headers.get(header::CONTENT_TYPE).cloned().map(|value| [(header::CONTENT_TYPE, value)]);
            Ok((parts.status, content_type, body).into_response())
        };
        tokio::task::spawn_blocking(ask).await?
    }

    /// The body of each other replica's answer, where `own` are the partitions that this one has.
    pub async fn ask_others(self: Arc<Self>, own: Vec<i32>, uri: Uri) -> Result<Vec<Result<Vec<u8>>>> {
        let ask = move || {
            let mut others: Vec<Authority> = self
                .owners()?
                .into_iter()
                .filter(|(partition, _)| !own.contains(partition))
                .map(|(_, owner)| owner)
                .collect();
            others.retain(|owner| owner.as_str() != self.shared.address);
            others.sort_by(|a, b| a.as_str().cmp(b.as_str()));
            others.dedup();
            Ok(std::thread::scope(|scope| {
                let asks: Vec<_> = others
                    .iter()
                    .map(|owner| scope.spawn(|| self.get(owner, &uri).map(|response| response.into_body())))
                    .collect();
                asks.into_iter().map(|ask| ask.join().expect("a request does not panic")).collect()
            }))
        };
        tokio::task::spawn_blocking(ask).await?
    }

    fn get(&self, owner: &Authority, uri: &Uri) -> Result<axum::http::Response<Vec<u8>>> {
        let url = format!("http://{owner}{}", uri.path_and_query().map_or("/", |path| path.as_str()));
        let (parts, mut body) = self
            .http
            .get(url)
            .header(FORWARDED, "1")
            .call()
            .with_context(|| format!("cannot ask the replica at {owner}"))?
            .into_parts();
        Ok(axum::http::Response::from_parts(parts, body.read_to_vec()?))
    }

    fn owners(&self) -> Result<BTreeMap<i32, Authority>> {
        let config = &self.shared.config;
        let layout = self.shared.layout.get().context("waiting for Kafka")?;
        let mut directory = self.directory.lock().expect("nothing panics under this lock");
        let directory = match &mut *directory {
            Some(directory) => directory,
            none => {
                let consumer = client::create(
                    &config.kafka,
                    Kind::Consumer,
                    &[("group.id", &self.shared.sizer_group())],
                    Logs::new(&config.kafka),
                )?;
                none.insert(Directory { consumer, owners: BTreeMap::new(), refresh: Timer::every(OWNERS_KEPT) })
            }
        };
        if directory.refresh.is_due() {
            while directory.consumer.poll(Duration::ZERO).is_some() {}
            let mut list = TopicPartitionList::new();
            list.add_partition_range(&config.topics.observations, 0, layout.observations - 1);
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
