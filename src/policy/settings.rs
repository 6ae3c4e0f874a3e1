//! The `[policy]` section, and its overrides by system and task.

use anyhow::{Result, anyhow, ensure};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use strum::{Display, EnumIter, EnumString, IntoStaticStr, VariantNames};
use wildmatch::WildMatch;

use crate::model::kin::{KinFamily, Relation};
use crate::model::resource::Resource;
use crate::model::task::{System, TaskKey};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[derive(Display, EnumIter, EnumString, IntoStaticStr, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum PolicyName {
    #[default]
    Auto,
    Crab,
    Unified,
    Wmagent,
    Pdmv,
    Tovar,
    TovarThroughput,
    Ladder,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyConfig {
    pub name: PolicyName,
    /// Replaces every minimum, those of the published rules too.
    pub min_jobs: Option<usize>,
    pub min_wall_jobs: usize,
    pub min_ladder_jobs: usize,
    pub min_request_jobs: usize,
    pub min_core_jobs: usize,
    pub max_wall_minutes: u32,
    pub max_tuned_minutes: u32,
    pub tune_automatic_splitting: bool,
    pub max_memory_mb: Option<u32>,
    pub max_disk_mb: Option<u32>,
    pub memory_step_mb: u32,
    pub max_overrun_share: f64,
    pub max_retry_share: f64,
    pub min_efficiency: f64,
    pub max_cores: u16,
    pub core_range: Option<(u16, u16)>,
    pub efficiencies: Vec<(u16, f64)>,
    pub tovar_time_step_s: u32,
    pub ladder_delta_mb: u32,
}

impl Default for PolicyConfig {
    fn default() -> Self {
        Self {
            name: PolicyName::Auto,
            min_jobs: None,
            min_wall_jobs: 20,
            min_ladder_jobs: 5,
            min_request_jobs: 180,
            min_core_jobs: 20,
            max_wall_minutes: 2760,
            max_tuned_minutes: 1440,
            tune_automatic_splitting: false,
            max_memory_mb: None,
            max_disk_mb: None,
            memory_step_mb: 50,
            max_overrun_share: 0.01,
            max_retry_share: 0.08,
            min_efficiency: 0.7,
            max_cores: 15,
            core_range: None,
            efficiencies: Vec::new(),
            tovar_time_step_s: 360,
            ladder_delta_mb: 500,
        }
    }
}

impl PolicyConfig {
    /// The jobs that a rule needs, given its own minimum.
    pub fn needs(&self, own_minimum: usize) -> usize {
        self.min_jobs.unwrap_or(own_minimum).max(1)
    }

    /// The published rules have none.
    pub fn overrun_aim(&self) -> Option<f64> {
        (self.name == PolicyName::Auto).then_some(self.max_overrun_share)
    }

    /// The most memory or disk that the pool can give.
    pub fn limit_mb(&self, resource: Resource) -> Option<u32> {
        if resource == Resource::Disk { self.max_disk_mb } else { self.max_memory_mb }
    }

    fn has_same_ladders(&self, other: &Self) -> bool {
        let settings = |it: &Self| {
            (it.name, it.needs(it.min_ladder_jobs), it.max_memory_mb, it.memory_step_mb, it.max_retry_share)
        };
        settings(self) == settings(other)
    }

    fn check(&self) -> Result<()> {
        let is_share = |share: f64| share > 0.0 && share <= 1.0;
        let positives = [
            ("max_wall_minutes", self.max_wall_minutes),
            ("max_tuned_minutes", self.max_tuned_minutes),
            ("max_memory_mb", self.max_memory_mb.unwrap_or(1)),
            ("max_disk_mb", self.max_disk_mb.unwrap_or(1)),
            ("memory_step_mb", self.memory_step_mb),
            ("max_cores", self.max_cores.into()),
            ("tovar_time_step_s", self.tovar_time_step_s),
            ("ladder_delta_mb", self.ladder_delta_mb),
        ];
        for (key, value) in positives {
            ensure!(value > 0, "{key} must be at least 1");
        }
        ensure!((0.0..=1.0).contains(&self.max_retry_share), "max_retry_share is a share, such as 0.08");
        ensure!(
            (0.0001..=0.25).contains(&self.max_overrun_share),
            "max_overrun_share is a share from 0.0001 to 0.25, such as 0.01"
        );
        ensure!(is_share(self.min_efficiency), "min_efficiency is a share, such as 0.7");
        ensure!(
            self.core_range.is_none_or(|(min, max)| 1 <= min && min <= max),
            "core_range is [min, max], with 1 <= min <= max"
        );
        let are_pairs = self.efficiencies.iter().all(|(cores, efficiency)| *cores > 0 && is_share(*efficiency));
        ensure!(are_pairs, "efficiencies holds [cores, share] pairs, such as [[1, 0.98], [4, 0.85]]");
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq)]
struct Override {
    system: Option<System>,
    task: Option<WildMatch>,
    policy: PolicyConfig,
}

/// The pool's policy, and the overrides of it. The first override that matches a task is used.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policies {
    pool: PolicyConfig,
    overrides: Vec<Override>,
}

impl Policies {
    pub fn for_task(&self, key: &TaskKey) -> &PolicyConfig {
        let interpreter = key.without_script();
        let names = || [key].into_iter().chain(&interpreter).map(TaskKey::task);
        let matches = |entry: &&Override| {
            entry.system.is_none_or(|system| system == key.system())
                && entry.task.as_ref().is_none_or(|pattern| names().any(|name| pattern.matches(name)))
        };
        self.overrides.iter().find(matches).map_or(&self.pool, |entry| &entry.policy)
    }

    /// The policy of a family, and the patterns of the tasks whose own settings it was not sized by. A family of
    /// kin takes an override that matches its pattern, such as `ann/*` for `ann/run-#`.
    pub fn for_family(&self, key: &TaskKey) -> (&PolicyConfig, Vec<String>) {
        let kin = KinFamily::of(key.as_str());
        let config = self.for_task(&kin.map_or_else(|| key.clone(), |kin| kin.typical_member()));
        let Some(system) = key.system_of_jobs() else { return (config, Vec::new()) };
        let lends_all = kin.is_some_and(|kin| kin.relation == Relation::Near);
        let differs = |other: &PolicyConfig| if lends_all { other != config } else { !other.has_same_ladders(config) };
        let mut barred = Vec::new();
        for entry in self.overrides.iter().filter(|entry| entry.system.is_none_or(|own| own == system)) {
            let task = entry.task.as_ref().map_or_else(|| "*".into(), WildMatch::pattern);
            let pattern = format!("{system}/{task}");
            if differs(&entry.policy) && kin.is_none_or(|kin| kin.may_have_member_matching(&pattern)) {
                barred.push(pattern);
            }
            // No task gets as far as the later overrides.
            if task == "*" {
                break;
            }
        }
        (config, barred)
    }

    /// The most that any task's ladder may plan to lose.
    pub fn highest_retry_share(&self) -> f64 {
        self.overrides.iter().map(|entry| entry.policy.max_retry_share).fold(self.pool.max_retry_share, f64::max)
    }

    pub fn pool(&self) -> &PolicyConfig {
        &self.pool
    }

    /// The same limits with, if a name is given, that one policy for every task.
    pub fn named(&self, name: Option<PolicyName>) -> Self {
        let mut policies = self.clone();
        for policy in policies.overrides.iter_mut().map(|entry| &mut entry.policy).chain([&mut policies.pool]) {
            policy.name = name.unwrap_or(policy.name);
        }
        policies
    }

    fn from_table(mut pool: toml::Table) -> Result<Self> {
        let entries: Vec<toml::Table> = pool.remove("override").map_or(Ok(Vec::new()), toml::Value::try_into)?;
        let read = |table: toml::Table| -> Result<PolicyConfig> {
            let policy: PolicyConfig = serde_path_to_error::deserialize(table)
                .map_err(|error| anyhow!("{}: {}", error.path(), error.inner().message()))?;
            policy.check()?;
            Ok(policy)
        };
        let mut policies = Self { pool: read(pool.clone())?, overrides: Vec::new() };
        for mut entry in entries {
            let system = entry.remove("system").map(toml::Value::try_into).transpose()?;
            let task: Option<String> = entry.remove("task").map(toml::Value::try_into).transpose()?;
            ensure!(system.is_some() || task.is_some(), "an override needs a system or a task");
            let policy = read(pool.clone().into_iter().chain(entry).collect())?;
            policies.overrides.push(Override { system, task: task.as_deref().map(WildMatch::new), policy });
        }
        Ok(policies)
    }
}

impl<'de> Deserialize<'de> for Policies {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_table(toml::Table::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

/// Only the defaults are ever serialised, to learn each key's type.
impl Serialize for Policies {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.pool.serialize(serializer)
    }
}
