//! `pin`, `exclude`, `reset` and `freeze`, which each write one control, to Kafka or to a state folder.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, Utc};
use strum::IntoEnumIterator;

use super::cautions;
use super::deployment::{Deployment, StateArg};
use crate::config::Config;
use crate::kafka::controls::MAX_REASON_BYTES;
use crate::model::control::{self, Control, Directive};
use crate::model::task::{System, TaskKey};
use crate::model::update::time_of;
use crate::records::syntax::dates::{self, DateOrder};
use crate::records::{MAX_NAME_BYTES, checked_key};
use crate::runtime::clock;

#[derive(clap::Args)]
struct Common {
    /// Why; shown in `status` and in the task's updates
    #[arg(long, default_value = "", hide_default_value = true)]
    reason: String,
    /// Reverse this control
    #[arg(long)]
    undo: bool,
    #[command(flatten)]
    state: StateArg,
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
    /// Drop the values of an earlier pin of this task, which are otherwise kept
    #[arg(long)]
    replace: bool,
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
        let deployment = self.common.state.deployment(config)?;
        let key: TaskKey = self.task.parse().ok().with_context(|| {
            let systems: Vec<&str> = System::iter().map(Into::into).collect();
            format!("write the task as system/name, where the system is one of {}", systems.join(", "))
        })?;
        let task = checked_key(key.system(), key.task()).map_err(|rejection| anyhow::anyhow!(rejection.detail))?;
        let expires_at =
            self.until.unwrap_or_else(|| time_of(clock::now_s() + self.duration.as_secs().min(u32::MAX.into()) as i64));
        if !self.common.undo {
            let limits = deployment.config.policy.for_task(&task);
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
        let pin = control::Pin { task, expires_at, wall_minutes, memory_mb, cores };
        let mut control = self.common.control(Directive::Pin(pin))?;
        deployment.prepare_for_controls()?;
        if let Some(earlier) = earlier_namesake(&control, &deployment)?
            && earlier.is_in_force(clock::now_s())
            && !control.lifted
        {
            if self.replace {
                eprintln!("note: this replaces: {earlier}");
            } else {
                eprintln!("note: this is merged with, and sets a new end for: {earlier}");
                merge_pins(&mut control, earlier);
            }
        }
        issue(control, &deployment)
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
    fn control(self, directive: Directive) -> Result<Control> {
        let control = Control::new(directive, self.reason, time_of(clock::now_s()), self.undo);
        ensure!(
            !control.key().contains(char::is_control) && !control.reason.contains(char::is_control),
            "a name or a reason may not hold control characters"
        );
        // Whatever is in force can be undone, however long it is.
        let target = match &control.directive {
            Directive::ExcludeSite { site } => site,
            _ => control.pattern().unwrap_or_default(),
        };
        ensure!(
            self.undo || target.len() <= MAX_NAME_BYTES,
            "a pattern or a site may have at most {MAX_NAME_BYTES} bytes, as a task's name may"
        );
        ensure!(control.reason.len() <= MAX_REASON_BYTES, "a reason may have at most {MAX_REASON_BYTES} bytes");
        Ok(control)
    }

    fn issue(self, config: &Config, directive: Directive) -> Result<()> {
        let deployment = self.state.deployment(config)?;
        let control = self.control(directive)?;
        deployment.prepare_for_controls()?;
        issue(control, &deployment)
    }
}

fn issue(mut control: Control, deployment: &Deployment) -> Result<()> {
    if control.lifted {
        // A mistyped reversal must not look as if it had worked.
        let in_force = earlier_namesake(&control, deployment)?
            .with_context(|| format!("there is no {} to undo; `jobsizer status` lists the controls", control.key()))?;
        control.directive = in_force.directive;
    }
    // Once it is written, a pin gives advice to the very name that may be mistyped. No other
    // control waits for the check, because it may be needed at once.
    let is_pin = control.pinned_task().is_some();
    let about_pinned_name = is_pin.then(|| cautions::about_name(&control, deployment));
    deployment.add_control(&control)?;
    super::print(&control)?;
    let about_name = about_pinned_name.unwrap_or_else(|| cautions::about_name(&control, deployment));
    for caution in about_name.into_iter().chain(cautions::about(&control, deployment)) {
        eprintln!("warning: {caution}");
    }
    Ok(())
}

/// The control with the same key, unless it was undone.
fn earlier_namesake(control: &Control, deployment: &Deployment) -> Result<Option<Control>> {
    Ok(deployment.controls()?.into_iter().find(|earlier| earlier.key() == control.key() && !earlier.lifted))
}

/// Whatever the later pin leaves out, its reason included, stays as the earlier one has it.
fn merge_pins(later: &mut Control, earlier: Control) {
    if let (Directive::Pin(later), Directive::Pin(earlier)) = (&mut later.directive, earlier.directive) {
        later.wall_minutes = later.wall_minutes.or(earlier.wall_minutes);
        later.memory_mb = later.memory_mb.or(earlier.memory_mb);
        later.cores = later.cores.or(earlier.cores);
    }
    if later.reason.is_empty() {
        later.reason = earlier.reason;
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
