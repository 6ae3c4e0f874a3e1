//! The running service: a router, a sizer and a web server, each on a thread of its own.

mod health;
mod input;
mod metrics;
mod partitions;
mod peers;
mod rejects;
mod router;
mod shared;
mod sizer;
mod watch;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use self::health::Health;
use self::metrics::Metrics;
use self::peers::Replicas;
use self::shared::Shared;
pub use self::shared::{Broker, ServiceSetup};
use super::cluster::Cluster;
use super::outbox::Interrupted;
use super::settings::Role;
use super::topics::Layout;
use super::unfit::Unfit;
use crate::report::paste::site_time_request;
use crate::runtime::http::Port;
use crate::runtime::stop::Stop;
use crate::web;
use crate::web::backend::Questions;

/// Closing a client waits for its broker. Nothing is lost by not waiting.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(8);

pub struct Service {
    pub shared: Arc<Shared>,
    /// Each thread's result, when it ends.
    result_rx: Receiver<Result<()>>,
}

impl Service {
    pub fn start(settings: ServiceSetup, broker: Broker, stop: Stop) -> Result<Self> {
        let ServiceSetup { setup, service, reader, engine, sizing } = settings;
        let port = Port::open(&service.listen, "service.listen")?;
        let address = Some(service.advertise.clone())
            .filter(|address| !address.is_empty())
            .unwrap_or_else(|| port.address.to_string());
        if service.advertise.is_empty() && port.address.ip().is_unspecified() {
            tracing::warn!("set service.advertise, or replicas on other hosts cannot ask this one about its tasks");
        }
        let (questions, inbox) = Questions::channel();
        let (metrics, is_paused) = (Metrics::new(&engine.policies)?, AtomicBool::new(broker == Broker::Embedded));
        let (layout, health) = (OnceLock::new(), Health::new());
        let topic_ids = Mutex::default();
        let shared =
            Arc::new(Shared { setup, metrics, health, stop, address, layout, topic_ids, is_paused, broker, questions });
        let (probed, scraped) = (shared.clone(), shared.clone());
        let replicas = Replicas::new(shared.clone(), site_time_request(reader.config())?);
        port.serve_with_liveness(
            web::routes(Arc::new(replicas), sizing),
            move || scraped.metrics.to_text(&scraped.health),
            move || probed.health.liveness(),
        )?;

        let (result_tx, result_rx) = mpsc::channel();
        let threads = Threads { shared: shared.clone(), result_tx };
        threads.clone().spawn("topics", move |shared| {
            let cluster = Cluster::connect(&shared.setup.kafka)?;
            let Some(layout) = prepare(shared, &cluster)? else {
                return Ok(());
            };
            shared.layout.get_or_init(|| layout);
            shared.health.set_trouble(None);
            threads.clone().spawn("loops", watch::loops)?;
            let role = service.role;
            if role != Role::Sizer {
                threads.clone().spawn("router", move |shared| router::run(shared, layout, &reader))?;
            }
            if role == Role::Router {
                drop(inbox);
                shared.health.has_caught_up.store(true, Ordering::Relaxed);
            } else {
                threads.spawn("sizer", move |shared| sizer::run(shared, layout, &engine, &inbox))?;
            }
            watch::topics(shared, &cluster, layout)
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
    let setup = &shared.setup;
    let attempt = || {
        if shared.broker == Broker::Embedded {
            return cluster.layout(setup);
        }
        cluster.create_missing(setup, |_| true)?;
        cluster.check_cleanup(setup)?;
        let layout = cluster.layout(setup)?;
        cluster.check_contents(setup, layout)?;
        *shared.topic_ids.lock().expect("nothing panics under this lock") = watch::current_topic_ids(shared, cluster)?;
        Ok(layout)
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
