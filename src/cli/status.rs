use anyhow::Result;
use chrono::{DateTime, Utc};
use rdkafka::{Message, Offset};
use serde::Serialize;

use crate::config::Config;
use crate::kafka;
use crate::kafka::cluster::Cluster;
use crate::kafka::tail::Tail;
use crate::model::control::Control;
use crate::model::update::{Update, time_of};
use crate::report::table::{self, ADVICE_HEADER, advice_row};
use crate::runtime::clock;

/// Lists the controls in force, and the latest changes of controls and of advice
#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobsizer status --brokers kafka1:9092")]
pub struct Args {
    /// How many changes of each kind to show
    #[arg(long, default_value_t = 10, value_name = "N")]
    recent: u16,
    /// One JSON object, in place of the text
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Status<'c> {
    controls: Vec<&'c Control>,
    recent_controls: Vec<&'c Control>,
    recent_updates: Vec<Change>,
}

#[derive(Serialize)]
struct Change {
    at: DateTime<Utc>,
    key: String,
    /// `None` for a withdrawal.
    update: Option<Update>,
}

impl Args {
    pub fn run(self, config: &Config) -> Result<()> {
        let all = kafka::controls::read_all(&config.kafka_setup())?;
        let mut recent_controls: Vec<&Control> = all.iter().collect();
        recent_controls.sort_by_key(|control| std::cmp::Reverse(control.issued_at));
        let controls = recent_controls.iter().copied().filter(|control| control.is_in_force(clock::now_s())).collect();
        recent_controls.truncate(self.recent.into());
        let status = Status { controls, recent_controls, recent_updates: recent_updates(config, self.recent)? };
        if self.json {
            return super::print(serde_json::to_string(&status)?);
        }

        for (title, controls) in
            [("Controls in force", &status.controls), ("Recent changes of controls", &status.recent_controls)]
        {
            let lines: String =
                controls.iter().map(|control| format!("\n  {}  {control}", control.issued_at)).collect();
            super::print(format!("{title}{}\n", if lines.is_empty() { ": none" } else { &lines }))?;
        }
        let rows = status.recent_updates.iter().map(|Change { at, key, update }| {
            let cells = update.as_ref().map_or_else(|| vec![key.clone(), "withdrawn".into()], advice_row);
            [vec![at.to_string()], cells].concat()
        });
        super::print(format!(
            "Recent changes of advice\n{}",
            table::render(&[&["published"][..], &ADVICE_HEADER].concat(), 2, rows)
        ))
    }
}

fn recent_updates(config: &Config, count: u16) -> Result<Vec<Change>> {
    let topic = &config.topics.updates;
    let Some(num_partitions) = Cluster::connect(&config.kafka)?.partition_counts()?.remove(topic) else {
        return Ok(Vec::new());
    };
    let mut changes = Vec::new();
    Tail::open_at(&config.kafka, topic, 0..num_partitions, Offset::OffsetTail(count.max(1).into()))?.catch_up(
        |message| {
            changes.push(Change {
                at: time_of(message.timestamp().to_millis().unwrap_or(0) / 1000),
                key: String::from_utf8_lossy(message.key().unwrap_or_default()).into(),
                update: message.payload().and_then(|json| serde_json::from_slice(json).ok()),
            });
            Ok(())
        },
    )?;
    changes.sort_by_key(|change| change.at);
    Ok(changes.into_iter().rev().take(count.into()).collect())
}
