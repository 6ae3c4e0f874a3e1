//! Three instances on three brokers, fed and read without pause while things break. The topic also
//! holds what the earlier releases wrote for some of the jobs, so every version of an observation is in it.
//!
//! `FAULTS` is the number of faults, by default one of each kind, and `FAULT_SEED` chooses them,
//! their victims and the records. `docs/guarantees.md` has the results.

mod damping;
mod stream;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rdkafka::producer::FutureRecord;
use serde_json::Value;

use self::stream::Stream;
use crate::harness::{Cluster, GoldenTopics, Pipeline, Process, RELEASES, eventually, is_kin, wait_until};

/// Two cores cannot keep two clusters of three brokers in good health.
pub static ONE_LARGE_CLUSTER: Mutex<()> = Mutex::new(());

const PARTITIONS: f64 = 6.0;
const RECORD_EVERY: Duration = Duration::from_millis(10);
const MAX_RECORDS: usize = 300_000;
const PAGES: [&str; 3] = ["/", "/api/tasks", "/task?key=generic/task-10"];
const PAGE_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillInstance,
    PauseInstance,
    ScaleToOneAndBack,
    Compact,
    KillBroker,
    RestartAllBrokers,
}

/// The quick ones are drawn more often.
const WEIGHTS: [(Fault, u32); 6] = [
    (Fault::KillInstance, 50),
    (Fault::PauseInstance, 33),
    (Fault::ScaleToOneAndBack, 8),
    (Fault::Compact, 4),
    (Fault::KillBroker, 4),
    (Fault::RestartAllBrokers, 1),
];

struct Run<'p> {
    pipeline: &'p Pipeline<'p>,
    instances: Vec<Process>,
    /// Where the instances listened after the last fault.
    addresses: &'p Mutex<Vec<String>>,
    random: StdRng,
}

impl Run<'_> {
    fn inflict(&mut self, fault: Fault) {
        let cluster = self.pipeline.cluster;
        self.instances.shuffle(&mut self.random);
        // Anywhere in the router's cycle of reading, waiting and committing.
        std::thread::sleep(Duration::from_millis(self.random.random_range(0..1000)));
        match fault {
            Fault::KillInstance => {
                self.instances[0].signal(Signal::SIGKILL);
                self.instances[0] = self.pipeline.spawn(&["run"]);
            }
            Fault::PauseInstance => {
                self.instances[0].signal(Signal::SIGSTOP);
                wait_for_shares(&self.instances[1..]);
                self.instances[0].signal(Signal::SIGCONT);
            }
            Fault::ScaleToOneAndBack => {
                self.instances.drain(1..).for_each(|mut instance| instance.stop());
                wait_for_shares(&self.instances);
                self.instances.extend([(); 2].map(|()| self.pipeline.spawn(&["run"])));
            }
            Fault::Compact => cluster.compact(&self.pipeline.topic("observations"), || ()),
            Fault::KillBroker => {
                cluster.kill(self.random.random_range(1..=3));
                let num_read =
                    || self.instances.iter().map(|it| it.metric("jobsizer_observations_read_total")).sum::<f64>();
                let before = num_read();
                wait_until("work to go on without the broker", || num_read() > before + 300.0);
                cluster.restart();
            }
            Fault::RestartAllBrokers => {
                (1..=3).for_each(|node| cluster.kill(node));
                cluster.restart();
            }
        }
        wait_for_shares(&self.instances);
        self.announce_addresses();
    }

    fn announce_addresses(&self) {
        *self.addresses.lock().unwrap() = self.instances.iter().map(|it| it.address().to_owned()).collect();
    }
}

/// Fetches pages of instances that may be dead or paused. Returns how many came.
fn read_pages(addresses: &Mutex<Vec<String>>, has_ended: &AtomicBool) -> usize {
    let settings = ureq::Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_secs(2)));
    let agent: ureq::Agent = settings.build().into();
    let turns = (0..).take_while(|_| !has_ended.load(Ordering::Relaxed));
    let is_answered = |turn: &usize| {
        std::thread::sleep(PAGE_EVERY);
        let address = addresses.lock().unwrap()[turn % 3].clone();
        let answer = agent.get(format!("http://{address}{}", PAGES[turn / 3 % PAGES.len()])).call();
        answer.and_then(|mut answer| answer.body_mut().read_to_string()).is_ok()
    };
    turns.filter(is_answered).count()
}

/// Waits until the instances have replayed every partition between them, and each has some.
fn wait_for_shares(instances: &[Process]) {
    eventually("the instances to share the partitions", || {
        let shares: Vec<f64> =
            instances.iter().map(|it| it.metric("jobsizer_partitions") * it.metric("jobsizer_ready")).collect();
        if shares.iter().sum::<f64>() == PARTITIONS && !shares.contains(&0.0) { Ok(()) } else { Err(shares) }
    });
}

/// Ends the stream when it is dropped, so that a failure does not wait for the feeder.
struct EndOfStream<'a>(&'a AtomicBool);

impl Drop for EndOfStream<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Returns what it has sent, once Kafka has it all.
fn feed(pipeline: &Pipeline, seed: u64, has_ended: &AtomicBool) -> Vec<Value> {
    let records = Stream::new(seed).take(MAX_RECORDS).take_while(|_| !has_ended.load(Ordering::Relaxed));
    let (topic, mut sent) = (pipeline.topic("jobs"), Vec::new());
    pipeline.cluster.send(records.map(|record| {
        std::thread::sleep(RECORD_EVERY);
        // A Kafka record only borrows its payload.
        let payload: &str = record.to_string().leak();
        sent.push(record);
        FutureRecord::<(), _>::to(&topic).payload(payload)
    }));
    sent
}

fn number_from(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{variable} is a number")))
}

#[test]
fn advice_is_exact_after_crashes_pauses_scaling_broker_failures_and_compaction() {
    let seed = number_from("FAULT_SEED", 1);
    let mut random = StdRng::seed_from_u64(seed);
    let mut faults = WEIGHTS.map(|(fault, _)| fault).to_vec();
    let draw = || WEIGHTS.choose_weighted(&mut random, |(_, weight)| *weight).unwrap().0;
    faults.resize_with(number_from("FAULTS", faults.len() as u64) as usize, draw);
    faults.shuffle(&mut random);

    let _alone = ONE_LARGE_CLUSTER.lock();
    let cluster = Cluster::start(&[("KAFKA_NODES", "3")]);
    let pipeline = Pipeline::on(&cluster, "faults")
        .for_golden_topics()
        .with("publish.interval", "1s")
        .with("kafka.properties.session.timeout.ms", "2000")
        .with("kafka.properties.heartbeat.interval.ms", "200")
        // Slow writes and quick commits: an offset that is stored too early then loses records at most crashes.
        .with("kafka.properties.linger.ms", "1500")
        .with("kafka.properties.auto.commit.interval.ms", "100");
    let (instances, addresses) = ((0..3).map(|_| pipeline.start()).collect(), Mutex::default());
    let mut run = Run { pipeline: &pipeline, instances, addresses: &addresses, random };
    run.announce_addresses();
    let goldens = RELEASES.map(GoldenTopics::of);
    pipeline.produce(&goldens[0].records());
    goldens.iter().for_each(|golden| golden.plant(&pipeline, &["observations"]));

    let (start, has_ended) = (Instant::now(), AtomicBool::new(false));
    let (mut records, num_pages) = std::thread::scope(|scope| {
        let (feeder, end) = (scope.spawn(|| feed(&pipeline, seed, &has_ended)), EndOfStream(&has_ended));
        let readers = [(); 2].map(|()| scope.spawn(|| read_pages(&addresses, &has_ended)));
        wait_until("the first records", || run.instances.iter().any(|it| it.metric("jobsizer_samples") > 0.0));
        for (fault, number) in faults.iter().zip(1..) {
            println!("{:>4} s  fault {number}: {fault:?}", start.elapsed().as_secs());
            run.inflict(*fault);
        }
        drop(end);
        (feeder.join().unwrap(), readers.map(|reader| reader.join().unwrap()).iter().sum::<usize>())
    });

    records.extend(goldens[0].records());
    let advised = pipeline.advise(&records);
    run.instances[0].wait_for_advice(&advised);
    assert!(advised.values().any(|update| ["wall_time", "memory"].iter().all(|part| update[part].is_object())));
    assert!(advised.values().any(|update| update["segments"].is_array()));
    assert!(advised.values().any(|update| update["jobs"]["held"].as_u64() > Some(0)));
    assert!(advised.keys().any(|key| is_kin(key)) && num_pages > 0);
    eventually("the updates topic to hold the advice", || {
        let mut published = pipeline.updates();
        for (key, advised) in &advised {
            let has_advice = damping::has_advice(advised);
            match published.remove(key) {
                Some(update) if damping::is_within(&update, advised) => {}
                None if !has_advice && advised["borrow_at_least"].is_null() => {}
                other => return Err(format!("{} for {advised}", other.unwrap_or_default())),
            }
        }
        if published.is_empty() { Ok(()) } else { Err(format!("advice for unknown tasks: {published:?}")) }
    });
    let num_in_topic = cluster.read("faults.jobs").len() as i64;
    eventually(&format!("the routers to commit all {num_in_topic} records, of {} sent", records.len()), || {
        let num_committed = cluster.committed("faults.router", "faults.jobs");
        if num_committed == num_in_topic { Ok(()) } else { Err(num_committed) }
    });
    run.instances.iter_mut().for_each(Process::stop);

    let mut counts = BTreeMap::<Fault, u32>::new();
    faults.iter().for_each(|fault| *counts.entry(*fault).or_default() += 1);
    let (num_tasks, num_records, seconds) = (advised.len(), records.len(), start.elapsed().as_secs());
    println!(
        "seed {seed}: {num_tasks} tasks and families exact after {num_records} records, {num_pages} pages, {seconds} s and {counts:?}"
    );
}
