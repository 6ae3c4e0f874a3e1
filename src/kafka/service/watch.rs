//! What is looked at from outside the router's and the sizer's loops: the topics, the lag and stalls.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, ensure};
use rdkafka::consumer::Consumer;

use super::health::Trouble;
use super::shared::{Broker, Shared};
use crate::kafka::cluster::Cluster;
use crate::kafka::topic_ids::TopicIds;
use crate::kafka::topics::Layout;
use crate::kafka::unfit::Unfit;
use crate::kafka::{checks, member};
use crate::runtime::clock::Timer;

const RECHECK_EVERY: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_secs(1);
const CLEANUP_EVERY: Duration = Duration::from_secs(30);
const LAG_EVERY: Duration = Duration::from_secs(2);

/// Stops the service if someone alters a topic under it, and tells the probes of what may pass.
pub fn topics(shared: &Shared, cluster: &Cluster, layout: Layout) -> Result<()> {
    let (mut cleanups, mut trouble) = (Timer::every(CLEANUP_EVERY), None);
    cleanups.restart();
    while shared.stop.sleep(if trouble == Some(Trouble::NoKafka) { RETRY_AFTER } else { RECHECK_EVERY }) {
        trouble = find_trouble(shared, cluster, layout)?;
        if shared.health.set_trouble(trouble).is_some() && trouble.is_none() {
            tracing::info!("Kafka and the topics are in order again");
        }
        if trouble == Some(Trouble::NoKafka) || shared.broker != Broker::Real || !cleanups.is_due() {
            continue;
        }
        match cluster.check_cleanup(&shared.setup) {
            Err(error) if error.is::<Unfit>() => return Err(error),
            Err(error) => tracing::warn!("{error:#}; trying again"),
            Ok(()) => {}
        }
    }
    Ok(())
}

fn find_trouble(shared: &Shared, cluster: &Cluster, layout: Layout) -> Result<Option<Trouble>> {
    let counts = match cluster.partition_counts() {
        Ok(counts) => counts,
        Err(error) => {
            tracing::warn!("{error:#}; trying again");
            return Ok(Some(Trouble::NoKafka));
        }
    };
    checks::check_unchanged(&counts, &shared.setup, layout)?;
    if shared.broker == Broker::Real {
        match current_topic_ids(shared, cluster) {
            Ok(ids) => note_replaced_topics(shared, ids)?,
            Err(error) => tracing::warn!("{error:#}; trying again"),
        }
    }
    // A sizer's user may have no right to see the inputs.
    let is_routing = shared.health.router.has_started();
    let missing = shared.setup.topics.named_inputs().find(|topic| is_routing && !counts.contains_key(*topic));
    let Some(topic) = missing else { return Ok(None) };
    shared.health.has_lost_input.store(true, Ordering::Relaxed);
    tracing::warn!("input topic {topic} has been deleted, or hidden from this user; create it, or start again");
    Ok(Some(Trouble::NoInputTopic))
}

/// Of the topics that hold the state, the named inputs, and those that a pattern has given the router.
pub fn current_topic_ids(shared: &Shared, cluster: &Cluster) -> Result<TopicIds> {
    let topics = &shared.setup.topics;
    let assignment = shared.health.router.input().and_then(|input| input.assignment().ok()).unwrap_or_default();
    let assigned = assignment.elements();
    let state = [&topics.observations, &topics.updates, &topics.controls].map(String::as_str);
    cluster
        .topic_ids(state.into_iter().chain(topics.named_inputs()).chain(assigned.iter().map(|element| element.topic())))
}

/// Fails with [`Unfit`] if one of them held the state. The router starts over on an input by itself.
fn note_replaced_topics(shared: &Shared, ids: TopicIds) -> Result<()> {
    let mut known = shared.topic_ids.lock().expect("nothing panics under this lock");
    for (topic, id) in ids {
        if known.insert(topic.clone(), id.clone()).is_none_or(|earlier| earlier == id) {
            continue;
        }
        ensure!(
            !shared.setup.topics.own().contains(&topic.as_str()),
            Unfit(format!("topic {topic} has been deleted and made again. Start again, and it is read anew"))
        );
        tracing::warn!(
            topic,
            "gap: the input topic was made again, and is read from its start; what the old one held unread is lost"
        );
        shared.metrics.inputs_replaced.inc();
    }
    Ok(())
}

/// Measures each loop's lag, and logs when a loop stalls and when it goes on.
pub fn loops(shared: &Shared) -> Result<()> {
    let mut had_stalled = [false; 2];
    while shared.stop.sleep(LAG_EVERY) {
        for (pulse, had_stalled) in shared.health.pulses().into_iter().zip(&mut had_stalled) {
            match pulse.input().map(|input| member::lag(&input)) {
                Some(Ok(lag)) => shared.metrics.lag.with_label_values(&[pulse.role]).set(lag),
                Some(Err(error)) => tracing::debug!(%error, "cannot measure the {}'s lag", pulse.role),
                None => {}
            }
            let has_stalled = pulse.has_stalled();
            match (std::mem::replace(had_stalled, has_stalled), has_stalled) {
                (false, true) => tracing::warn!("the {} has not moved for {} s", pulse.role, pulse.silence().as_secs()),
                (true, false) => tracing::info!("the {} moves again", pulse.role),
                _ => {}
            }
        }
    }
    Ok(())
}
