//! The running service: a router, a sizer and a web server, each on a thread of its own.

pub mod metrics;
mod pace;
mod router;
mod shard;
mod sizer;
pub mod tasks;
mod web;

use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use self::metrics::Metrics;
use self::tasks::Tasks;
use crate::config::{Config, Role};
use crate::kafka::checks::Unfit;
use crate::kafka::cluster::Cluster;
use crate::kafka::outbox::Interrupted;
use crate::kafka::topics::Layout;
use crate::runtime::clock;
use crate::runtime::http::Port;
use crate::runtime::stop::Stop;

const RECHECK_EVERY: Duration = Duration::from_secs(5);
const CLEANUP_EVERY_ROUNDS: u64 = 6;
/// Closing a client waits for its broker. Nothing is lost by not waiting.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(8);

/// A question for the sizer, which answers between two turns of its work.
pub type Query = Box<dyn FnOnce(&Tasks) + Send>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Broker {
    Real,
    /// The demo's: it takes no admin calls, and its advice does not expire.
    Embedded,
}

pub struct Shared {
    pub config: Config,
    pub metrics: Arc<Metrics>,
    pub stop: Stop,
    /// Where other replicas reach this one.
    pub address: String,
    /// Known once the topics have been checked.
    pub layout: OnceLock<Layout>,
    /// While set, nothing is published.
    pub is_held: AtomicBool,
    broker: Broker,
    query_tx: Sender<Query>,
}

impl Shared {
    pub fn sizer_group(&self) -> String {
        format!("{}.sizer", self.config.kafka.group)
    }

    /// The answer is an error if this replica runs no sizer.
    pub fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Tasks) -> T + Send + 'static,
    ) -> tokio::sync::oneshot::Receiver<T> {
        let (answer_tx, answer_rx) = tokio::sync::oneshot::channel();
        if self.layout.get().is_some() {
            drop(self.query_tx.send(Box::new(|tasks| drop(answer_tx.send(question(tasks))))));
        }
        answer_rx
    }

    fn expiry_clock_s(&self) -> Option<i64> {
        (self.broker == Broker::Real).then(clock::now_s)
    }
}

pub struct Service {
    pub shared: Arc<Shared>,
    /// Each thread's result, when it ends.
    result_rx: Receiver<Result<()>>,
}

impl Service {
    pub fn start(config: Config, broker: Broker, stop: Stop) -> Result<Self> {
        let port = Port::open(&config.service.listen, "service.listen")?;
        let address = Some(config.service.advertise.clone())
            .filter(|address| !address.is_empty())
            .unwrap_or_else(|| port.address.to_string());
        if config.service.advertise.is_empty() && port.address.ip().is_unspecified() {
            tracing::warn!("set service.advertise, or replicas on other hosts cannot ask this one about its tasks");
        }
        let (query_tx, query_rx) = mpsc::channel();
        let (metrics, is_held) = (Arc::new(Metrics::new()?), AtomicBool::new(broker == Broker::Embedded));
        let shared =
            Arc::new(Shared { config, metrics, stop, address, layout: OnceLock::new(), is_held, broker, query_tx });
        let metrics = shared.metrics.clone();
        port.serve(web::routes(shared.clone()), move || metrics.to_text())?;

        let (result_tx, result_rx) = mpsc::channel();
        let threads = Threads { shared: shared.clone(), result_tx };
        threads.clone().spawn("topics", move |shared| {
            let cluster = Cluster::connect(&shared.config.kafka)?;
            let Some(layout) = prepare(shared, &cluster)? else {
                return Ok(());
            };
            shared.layout.get_or_init(|| layout);
            let role = shared.config.service.role;
            if role != Role::Sizer {
                threads.clone().spawn("router", move |shared| router::run(shared, layout))?;
            }
            if role == Role::Router {
                drop(query_rx);
                shared.metrics.ready.set(1);
            } else {
                threads.spawn("sizer", move |shared| sizer::run(shared, layout, &query_rx))?;
            }
            watch(shared, &cluster, layout)
        })?;
        Ok(Self { shared, result_rx })
    }

    /// Returns after a request to stop, or with the first failure of any thread.
    pub fn wait(&self) -> Result<()> {
        while self.shared.stop.sleep(Duration::from_secs(3600)) {}
        let deadline = Instant::now() + SHUTDOWN_GRACE;
        let results =
            std::iter::from_fn(|| self.result_rx.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok());
        let failures: Vec<_> = results.filter_map(Result::err).filter(|error| !error.is::<Interrupted>()).collect();
        failures.into_iter().next().map_or(Ok(()), Err)
    }
}

#[derive(Clone)]
struct Threads {
    shared: Arc<Shared>,
    result_tx: Sender<Result<()>>,
}

impl Threads {
    /// When one thread ends, for whatever reason, all are asked to.
    fn spawn(self, name: &'static str, work: impl FnOnce(&Shared) -> Result<()> + Send + 'static) -> Result<()> {
        std::thread::Builder::new().name(name.into()).spawn(move || {
            let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&self.shared)));
            drop(self.result_tx.send(result.unwrap_or_else(|_| Err(anyhow!("the {name} thread panicked")))));
            self.shared.stop.request();
        })?;
        Ok(())
    }
}

/// Keeps trying until the topics are there and fit. `None` if asked to stop first.
fn prepare(shared: &Shared, cluster: &Cluster) -> Result<Option<Layout>> {
    let config = &shared.config;
    let attempt = || {
        if shared.broker == Broker::Embedded {
            return cluster.layout(config);
        }
        cluster.create_missing(config, |_| true)?;
        cluster.check_cleanup(config)?;
        let layout = cluster.layout(config)?;
        cluster.check_contents(config, layout).and(Ok(layout))
    };
    loop {
        match attempt() {
            Ok(layout) => return Ok(Some(layout)),
            Err(error) if error.is::<Unfit>() => return Err(error),
            Err(error) => tracing::warn!("{error:#}; trying again"),
        }
        if !shared.stop.sleep(Duration::from_secs(1)) {
            return Ok(None);
        }
    }
}

/// Stops the service if someone alters a topic under it.
fn watch(shared: &Shared, cluster: &Cluster, layout: Layout) -> Result<()> {
    let mut rounds = 0_u64;
    while shared.stop.sleep(RECHECK_EVERY) {
        rounds += 1;
        let mut result = cluster.check_unchanged(&shared.config, layout);
        if result.is_ok() && rounds.is_multiple_of(CLEANUP_EVERY_ROUNDS) && shared.broker == Broker::Real {
            result = cluster.check_cleanup(&shared.config);
        }
        match result {
            Err(error) if error.is::<Unfit>() => return Err(error),
            Err(error) => tracing::warn!("{error:#}; trying again"),
            Ok(()) => {}
        }
    }
    Ok(())
}
