//! `feed --follow`.

use std::path::Path;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Result;

use super::{Args, create_topic};
use crate::apply::htcondor::schedd::Tools;
use crate::config::Config;
use crate::files::follow::{Destination, Follower, Positions, State};
use crate::files::summary::Summary;
use crate::files::{self, project};
use crate::kafka::cluster::Cluster;
use crate::kafka::outbox::{Interrupted, Outbox, Outgoing};
use crate::metrics::FeedMetrics;
use crate::records::Reader;
use crate::records::sources::htcondor::SNAPSHOT_CONSTRAINT;
use crate::runtime::clock::{self, Timer};
use crate::runtime::http::{self, Port};
use crate::runtime::metrics::Catalogue;
use crate::runtime::stop::Stop;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// How often to ask whether the topic has been wiped, while nothing is sent.
const CHECK_TOPIC_EVERY: Duration = Duration::from_secs(15);

struct Feed<'a> {
    args: &'a Args,
    topic: &'a str,
    reader: Reader,
    tool_timeout: Duration,
    follower: Follower,
    cluster: Cluster,
    outbox: Outbox,
    /// The topic as it was when it last had all that the follower has read.
    destination: Option<Destination>,
    summary: Summary,
    metrics: FeedMetrics,
}

struct Snapshots {
    receiver: Receiver<String>,
    thread: JoinHandle<()>,
}

pub fn run(args: &Args, config: &Config, topic: &str) -> Result<()> {
    let mut follower = Follower::new(&args.files)?;
    if let Some(path) = &args.state {
        files::refuse_to_overwrite(path, &config.inputs_with(&[]))?;
        follower.leave_out(path)?;
    }
    let state = args.state.as_deref().and_then(State::load).unwrap_or_default();
    follower.resume(state.positions);
    let stop = Stop::on_signal()?;
    let mut feed = Feed {
        args,
        topic,
        reader: config.reader()?,
        tool_timeout: config.apply.tool_timeout,
        follower,
        cluster: Cluster::connect(&config.kafka)?,
        outbox: Outbox::new(&config.kafka, stop.clone())?,
        destination: state.destination,
        summary: Summary::default(),
        metrics: serve_metrics(args)?,
    };
    while let Err(error) = create_topic(&feed.cluster, config).and_then(|()| feed.check_topic()) {
        tracing::warn!("{error:#}; trying again");
        if !stop.sleep(LOOK_EVERY) {
            return Ok(());
        }
    }
    let snapshots = args.snapshots.map(|interval| feed.start_snapshots(interval, stop.clone()));
    let result = feed.run(snapshots.as_ref(), &stop);
    stop.request();
    if let Some(Snapshots { receiver, thread }) = snapshots {
        // The thread ends a condor_q that is still running.
        drop(receiver);
        thread.join().expect("the thread does not panic");
    }
    eprintln!("{}", feed.summary);
    result.or_else(|error| if error.is::<Interrupted>() { Ok(()) } else { Err(error) })
}

fn serve_metrics(args: &Args) -> Result<FeedMetrics> {
    let catalogue = std::sync::Arc::new(Catalogue::new()?);
    let metrics = FeedMetrics::new(&catalogue, args.snapshots.is_some(), clock::now_s())?;
    if let Some(address) = &args.listen {
        let probed = metrics.clone();
        let routes = http::readiness_route(move || probed.readiness(clock::now_s()));
        Port::open(address, "--listen")?.serve(routes, move || catalogue.to_text())?;
    }
    Ok(metrics)
}

impl Feed<'_> {
    fn run(&mut self, snapshots: Option<&Snapshots>, stop: &Stop) -> Result<()> {
        let mut topic_checks = Timer::every(CHECK_TOPIC_EVERY);
        loop {
            let snapshot = snapshots.and_then(|snapshots| snapshots.receiver.try_recv().ok());
            let has_moved = self.send_new(snapshot)?;
            // A position is saved only once Kafka has everything before it.
            self.outbox.wait_for_acknowledgement()?;
            // With nothing to send, only this check shows that Kafka is there.
            if has_moved || topic_checks.is_due() {
                match self.check_topic() {
                    Ok(()) => self.metrics.caught_up_s.set(clock::now_s()),
                    Err(error) => tracing::warn!("cannot check topic {}: {error:#}", self.topic),
                }
            }
            if let Some(path) = self.args.state.as_deref().filter(|_| has_moved) {
                State { destination: self.destination.clone(), positions: self.follower.positions().clone() }
                    .save(path)?;
            }
            if !stop.sleep(LOOK_EVERY) {
                return Ok(());
            }
        }
    }

    /// Returns whether the follower's positions have changed.
    fn send_new(&mut self, snapshot: Option<String>) -> Result<bool> {
        let num_rejected_before = self.summary.num_rejected();
        let mut sink = self.summary.forward(|json| {
            self.outbox.send(Outgoing::to(self.topic).payload(json.as_bytes()))?;
            self.metrics.sent.inc();
            Ok(())
        });
        let look = self.follower.read_new(&self.reader, project(&self.reader), &mut sink)?;
        self.metrics.gaps.inc_by(look.num_gaps);
        self.metrics.missing_paths.set(look.num_missing_paths as i64);
        if let Some(json) = snapshot {
            files::scan_bytes(Path::new("condor_q"), json.as_bytes(), &self.reader, project(&self.reader), &mut sink)?;
        }
        drop(sink);
        let count = self.summary.num_rejected() - num_rejected_before;
        if count > 0 {
            self.metrics.rejected.inc_by(count);
            tracing::warn!(count, "bad records, the last at {}", self.summary.last_rejection());
        }
        Ok(look.has_moved)
    }

    /// Starts over if the topic does not hold what was sent: it is another one, or has been wiped.
    fn check_topic(&mut self) -> Result<()> {
        let (cluster, num_records) = self.cluster.id_and_topic_length(self.topic)?;
        let topic_id = self.cluster.topic_ids([self.topic])?.remove(self.topic);
        let destination = Destination { cluster, topic: self.topic.to_owned(), topic_id, num_records };
        if !destination.continues(self.destination.as_ref()) && *self.follower.positions() != Positions::default() {
            tracing::warn!(
                topic = self.topic,
                "gap: the topic is new or was wiped; sending again all that the files still hold"
            );
            self.metrics.gaps.inc();
            self.follower.resume(Positions::default());
        }
        self.destination = Some(destination);
        Ok(())
    }

    /// Asks the schedd on a thread of its own, so that a slow one delays neither the history nor the exit.
    fn start_snapshots(&self, interval: Duration, stop: Stop) -> Snapshots {
        let tools = Tools::new(self.tool_timeout, stop.clone());
        let (snapshot_tx, snapshot_rx) = sync_channel(0);
        let (reader, failures) = (self.reader.clone(), self.metrics.snapshot_failures.clone());
        let thread = std::thread::spawn(move || {
            loop {
                match tools.query(SNAPSHOT_CONSTRAINT, reader.job_ad_attributes()) {
                    Ok(json) => drop(snapshot_tx.send(json)),
                    Err(_) if stop.is_requested() => {}
                    Err(error) => {
                        failures.inc();
                        tracing::warn!("no snapshots this time: {error:#}");
                    }
                }
                if !stop.sleep(interval.max(LOOK_EVERY)) {
                    return;
                }
            }
        });
        Snapshots { receiver: snapshot_rx, thread }
    }
}
