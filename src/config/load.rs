//! Layers the file, the environment and `--set` over the defaults, in that order.
//!
//! Here a key's default decides how its text is read. `figment` and `config` guess from the text, so
//! that a group `007` becomes 7; they split Kafka's dotted property names into tables, and their
//! errors quote a line that may hold a password.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use super::Config;

const ENV_PREFIX: &str = "JOBSIZER_";
const FILE_VARIABLE: &str = "JOBSIZER_CONFIG";
/// Property names hold dots themselves.
const PROPERTIES: &str = "kafka.properties.";

/// The settings that the user gave, and no defaults.
pub struct Given {
    pub table: Table,
    file: Option<PathBuf>,
}

impl Given {
    pub fn to_config(&self) -> Result<Config> {
        let config: Config = from_table(self.table.clone()).context("configuration")?;
        config.check().context("configuration")?;
        Ok(Config { file: self.file.clone(), ..config })
    }
}

pub fn load(file: Option<&Path>, variables: &[(String, String)], settings: &[String]) -> Result<Config> {
    given(file, variables, settings)?.to_config()
}

pub fn given(file: Option<&Path>, variables: &[(String, String)], settings: &[String]) -> Result<Given> {
    let named_file = variables.iter().find(|(name, _)| name == FILE_VARIABLE).map(|(_, path)| PathBuf::from(path));
    let file = file.or(named_file.as_deref());
    let mut table = match file {
        Some(path) => read(path).with_context(|| format!("configuration file {}", path.display()))?,
        None => Table::new(),
    };
    let defaults = Table::try_from(Config::default())?;
    for (name, value) in variables.iter().filter(|(name, _)| name != FILE_VARIABLE) {
        if let Some(rest) = name.strip_prefix(ENV_PREFIX) {
            set(&mut table, &defaults, &key_of_variable(rest), value).with_context(|| format!("variable {name}"))?;
        }
    }
    for setting in settings {
        let (key, value) = setting.split_once('=').context("--set takes key=value")?;
        set(&mut table, &defaults, key.trim(), value.trim()).with_context(|| format!("--set {key}"))?;
    }
    Ok(Given { table, file: file.map(Path::to_owned) })
}

fn from_table<T: DeserializeOwned>(table: Table) -> Result<T> {
    serde_path_to_error::deserialize(table).map_err(|error| anyhow!("{}: {}", error.path(), error.inner().message()))
}

fn read(path: &Path) -> Result<Table> {
    let bytes = std::fs::read(path)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    // toml's own message would quote the line, which may hold a password.
    let mut table: Table = text.parse().map_err(|error: toml::de::Error| {
        let line =
            error.span().map_or(0, |span| text.as_bytes()[..span.start].iter().filter(|byte| **byte == b'\n').count());
        anyhow!("line {}: {}", line + 1, error.message())
    })?;
    if let Some(Value::Table(kafka)) = table.get_mut("kafka") {
        if let Some(Value::Table(properties)) = kafka.get_mut("properties") {
            *properties = flatten(std::mem::take(properties));
        }
        if let Some(Value::Array(brokers)) = kafka.get("brokers") {
            let list = brokers.iter().map(|broker| broker.as_str().context("kafka.brokers holds strings"));
            kafka["brokers"] = list.collect::<Result<Vec<_>>>()?.join(",").into();
        }
    }
    Ok(table)
}

/// `sasl.username = "x"` without quotes is a nested table to TOML, and `linger.ms = 5` a number.
fn flatten(properties: Table) -> Table {
    let entries = properties.into_iter().flat_map(|(key, value)| match value {
        Value::Table(inner) => {
            flatten(inner).into_iter().map(|(rest, value)| (format!("{key}.{rest}"), value)).collect()
        }
        Value::String(_) => vec![(key, value)],
        other => vec![(key, other.to_string().into())],
    });
    entries.collect()
}

/// `POLICY_MIN_JOBS` and `POLICY__MIN_JOBS` both give `policy.min_jobs`.
fn key_of_variable(name: &str) -> String {
    let name = name.to_lowercase();
    let key = if name.contains("__") { name.replace("__", ".") } else { name.replacen('_', ".", 1) };
    match key.strip_prefix("kafka.properties") {
        Some(property) => format!("kafka.properties{}", property.replace('_', ".")),
        None => key,
    }
}

fn set(table: &mut Table, defaults: &Table, key: &str, text: &str) -> Result<()> {
    let path: Vec<&str> = match key.strip_prefix(PROPERTIES) {
        Some(property) => vec!["kafka", "properties", property.trim_matches('"')],
        None => key.split('.').collect(),
    };
    let [section, name, ..] = path[..] else {
        bail!("unknown key; a key is section.name, such as kafka.brokers");
    };
    let section_defaults = defaults.get(section).with_context(|| {
        format!(
            "unknown section {section}; the sections are {}",
            defaults.keys().cloned().collect::<Vec<_>>().join(", ")
        )
    })?;
    let value = match (section_defaults.get(name), text.parse::<Value>()) {
        _ if key.starts_with(PROPERTIES) => text.into(),
        (Some(Value::Array(_)), Ok(list @ Value::Array(_))) => list,
        (Some(Value::Array(_)), _) => text.split(',').map(str::trim).collect::<Vec<_>>().into(),
        (Some(Value::String(_)), Ok(quoted @ Value::String(_))) => quoted,
        (Some(Value::String(_)), _) | (_, Err(_)) => text.into(),
        (_, Ok(value)) => value,
    };
    let (last, parents) = path.split_last().expect("the path has two parts or more");
    let mut table = table;
    for parent in parents {
        let entry = table.entry(*parent).or_insert_with(|| Table::new().into());
        table = entry.as_table_mut().with_context(|| format!("{parent} is not a section"))?;
    }
    table.insert((*last).to_owned(), value);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::settings::PolicyName;

    fn from_text(text: &[u8]) -> Result<Config> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        Ok(Config { file: None, ..load(Some(file.path()), &[], &[])? })
    }

    #[test]
    fn the_shipped_file_equals_the_defaults_and_names_every_key() {
        let text = include_str!("../../config/jobsizer.toml");
        assert_eq!(from_text(text.as_bytes()).unwrap(), Config::default());
        let shipped: Table = text.parse().unwrap();
        for (section, keys) in Table::try_from(Config::default()).unwrap() {
            for key in keys.as_table().unwrap().keys() {
                assert!(shipped[&section].get(key).is_some(), "{section}.{key}");
            }
        }
    }

    #[test]
    fn settings_beat_variables() {
        let variables = [
            ("JOBSIZER_POLICY_MIN_JOBS", "3"),
            ("JOBSIZER_WINDOW__MAX_JOBS", "7"),
            ("JOBSIZER_KAFKA_PROPERTIES_SASL_PASSWORD", "1234"),
            ("JOBSIZER_TOPICS_INPUTS", "a, b"),
        ];
        let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let config = load(None, &variables, &["window.max_jobs=9".into(), "kafka.group=42".into()]).unwrap();
        assert_eq!((config.policy.pool().min_jobs, config.window.max_jobs), (Some(3), 9));
        assert_eq!(config.kafka.properties.0["sasl.password"], "1234");
        assert_eq!((config.topics.inputs, config.kafka.group), (vec!["a".to_owned(), "b".to_owned()], "42".to_owned()));
    }

    #[test]
    fn a_file_saved_on_windows_with_unquoted_properties_is_read() {
        let text = "\u{feff}[kafka]\r\nbrokers = ['a:1', 'b:2']\r\n[kafka.properties]\r\nlinger.ms = 5\r\n";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            let kafka = from_text(bytes).unwrap().kafka;
            assert_eq!((kafka.brokers.as_str(), kafka.properties.0["linger.ms"].as_str()), ("a:1,b:2", "5"));
        }
    }

    #[test]
    fn mistakes_are_named_and_secrets_are_not_quoted() {
        let cases = [
            ("[window]\nmax_job = 3", "max_job"),
            ("[policy]\nmin_efficiency = 70", "min_efficiency is a share"),
            ("[[policy.override]]\nsystem = 'crab'\nmin_job = 3", "min_job"),
            ("[publish]\nttl = 72", "publish.ttl"),
            ("[records.attributes]\nwall_s = { from = 'T', unit = 'MB' }", "unknown unit"),
            ("[kafka.properties]\n'sasl.password' = hunter2", "line 2"),
        ];
        for (text, expected) in cases {
            let message = format!("{:#}", from_text(text.as_bytes()).unwrap_err());
            assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn the_first_matching_override_builds_on_the_pool_policy() {
        let text = "[policy]\nmax_cores = 8\n[[policy.override]]\ntask = '*DY*'\nname = 'crab'\n[[policy.override]]\nsystem = 'crab'\nmax_cores = 2";
        let policies = from_text(text.as_bytes()).unwrap().policy;
        let of = |key: &str| {
            let policy = policies.for_task(&key.parse().unwrap());
            (policy.name, policy.max_cores)
        };
        assert_eq!(
            [of("crab/DYJets"), of("crab/TT"), of("dirac/1")],
            [(PolicyName::Crab, 8), (PolicyName::Auto, 2), (PolicyName::Auto, 8)]
        );
    }
}
