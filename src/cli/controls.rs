//! `pin`, `exclude`, `reset` and `freeze`, which each write one message to the controls topic.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, Utc};
use strum::IntoEnumIterator;

use crate::config::Config;
use crate::kafka;
use crate::model::control::{self, Control, Directive};
use crate::model::task::{System, TaskKey};
use crate::model::update::time_of;
use crate::records::checked_key;
use crate::records::syntax::dates::{self, DateOrder};
use crate::runtime::clock;

#[derive(clap::Args)]
struct Common {
    /// Why; shown in `status` and in the task's updates
    #[arg(long, default_value = "", hide_default_value = true)]
    reason: String,
    /// Reverse this control
    #[arg(long)]
    undo: bool,
}

/// Fixes a task's advice for a time, with or without records
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  jobsizer pin crab/TASK --memory-mb 4000 --for 2d --reason 'leak in the new release'\n  jobsizer pin crab/TASK --undo"
)]
pub struct Pin {
    /// system/name
    task: String,
    /// The estimated wall time
    #[arg(long, value_name = "MINUTES", value_parser = clap::value_parser!(u32).range(1..))]
    wall_minutes: Option<u32>,
    /// The memory request
    #[arg(long, value_name = "MB", value_parser = clap::value_parser!(u32).range(1..))]
    memory_mb: Option<u32>,
    /// One count, or a range such as 2-6
    #[arg(long, value_name = "MIN-MAX", value_parser = core_range)]
    cores: Option<(u16, u16)>,
    /// How long the pin lasts
    #[arg(long = "for", value_name = "DURATION", default_value = "3d", value_parser = humantime::parse_duration)]
    duration: Duration,
    /// When the pin ends, in UTC
    #[arg(long, value_name = "DATE", conflicts_with = "duration", value_parser = date)]
    until: Option<DateTime<Utc>>,
    #[command(flatten)]
    common: Common,
}

/// Withdraws the advice of some tasks, or leaves a site's jobs out of all advice
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  jobsizer exclude 'crab/*user1*' --reason 'asked to opt out'\n  jobsizer exclude --site T2_XX_Example --undo"
)]
pub struct Exclude {
    /// A name or system/name, where * is any text and ? is any character
    #[arg(required_unless_present = "site", conflicts_with = "site")]
    pattern: Option<String>,
    /// A site's whole name
    #[arg(long)]
    site: Option<String>,
    #[command(flatten)]
    common: Common,
}

/// Starts tasks afresh: jobs that started before now no longer count
#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobsizer reset 'wmagent/*Run2026C*' --reason 'new release'")]
pub struct Reset {
    /// A name or system/name, where * is any text and ? is any character
    pattern: String,
    /// Another moment than now, in UTC
    #[arg(long, value_name = "DATE", value_parser = date)]
    before: Option<DateTime<Utc>>,
    #[command(flatten)]
    common: Common,
}

/// Keeps the published advice as it is, and keeps renewing it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  jobsizer freeze --reason 'monitoring outage'\n  jobsizer freeze --undo")]
pub struct Freeze {
    /// A name or system/name, where * is any text and ? is any character
    #[arg(default_value = "*")]
    pattern: String,
    #[command(flatten)]
    common: Common,
}

impl Pin {
    pub fn run(self, config: &Config) -> Result<()> {
        let Self { wall_minutes, memory_mb, cores, .. } = self;
        let key: TaskKey = self.task.parse().ok().with_context(|| {
            let systems: Vec<&str> = System::iter().map(Into::into).collect();
            format!("write the task as system/name, where the system is one of {}", systems.join(", "))
        })?;
        let task = checked_key(key.system(), key.task()).map_err(|rejection| anyhow::anyhow!(rejection.detail))?;
        let expires_at =
            self.until.unwrap_or_else(|| time_of(clock::now_s() + self.duration.as_secs().min(u32::MAX.into()) as i64));
        if !self.common.undo {
            let limits = config.policy.for_task(&task);
            ensure!(
                wall_minutes.is_some() || memory_mb.is_some() || cores.is_some(),
                "give --wall-minutes, --memory-mb or --cores"
            );
            ensure!(expires_at.timestamp() > clock::now_s(), "the pin would end in the past");
            ensure!(
                wall_minutes <= Some(limits.max_wall_minutes),
                "--wall-minutes is above the pool's limit of {}",
                limits.max_wall_minutes
            );
            ensure!(
                memory_mb <= limits.max_memory_mb.or(memory_mb),
                "--memory-mb is above the pool's limit, policy.max_memory_mb"
            );
        }
        self.common.issue(config, Directive::Pin(control::Pin { task, expires_at, wall_minutes, memory_mb, cores }))
    }
}

impl Exclude {
    pub fn run(self, config: &Config) -> Result<()> {
        let directive = match (self.pattern, self.site) {
            (Some(pattern), _) => Directive::ExcludeTasks { pattern },
            (_, Some(site)) if !site.is_empty() => Directive::ExcludeSite { site },
            _ => bail!("give a pattern or a --site"),
        };
        self.common.issue(config, directive)
    }
}

impl Reset {
    pub fn run(self, config: &Config) -> Result<()> {
        self.common.issue(
            config,
            Directive::Reset { pattern: self.pattern, before: self.before.unwrap_or_else(|| time_of(clock::now_s())) },
        )
    }
}

impl Freeze {
    pub fn run(self, config: &Config) -> Result<()> {
        self.common.issue(config, Directive::Freeze { pattern: self.pattern })
    }
}

impl Common {
    fn issue(self, config: &Config, directive: Directive) -> Result<()> {
        let mut control = Control::new(directive, self.reason, time_of(clock::now_s()), self.undo);
        let key = control.key();
        ensure!(
            !key.contains(char::is_control) && !control.reason.contains(char::is_control),
            "a name or a reason may not hold control characters"
        );
        let setup = config.kafka_setup();
        kafka::controls::create_topic(&setup)?;
        if self.undo {
            // A mistyped reversal must not look as if it had worked.
            let controls = kafka::controls::read_all(&setup)?;
            let in_force = controls.iter().find(|other| other.key() == key && !other.lifted);
            let in_force =
                in_force.with_context(|| format!("there is no {key} to undo; `jobsizer status` lists the controls"))?;
            control.directive = in_force.directive.clone();
        }
        kafka::controls::write(&setup, &control)?;
        super::print(control)
    }
}

fn core_range(text: &str) -> Result<(u16, u16), &'static str> {
    let (min, max) = text.split_once("..").or(text.split_once('-')).unwrap_or((text, text));
    let range = min.trim().parse().ok().zip(max.trim().parse().ok());
    range.filter(|(min, max)| 1 <= *min && min <= max).ok_or("write one count, or a range such as 2-6")
}

fn date(text: &str) -> Result<DateTime<Utc>, &'static str> {
    dates::to_epoch_s(text, DateOrder::Auto)
        .map(|epoch_s| time_of(epoch_s as i64))
        .map_err(|_| "write a date such as 2026-12-20 or 2026-12-20T14:05:00Z")
}
