//! Bytes to a typed observation, a deliberate skip, or a rejection with a reason.

pub mod attr;
mod draft;
mod gpus;
pub mod guard;
mod kin_cache;
mod mapping;
mod observe;
mod projection;
pub mod reason;
pub mod record;
pub mod row;
mod script;
pub mod settings;
pub mod sources;
pub mod submission;
pub mod syntax;
pub mod template;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};

use self::attr::{Attr, Names, Slot};
use self::guard::guarded;
use self::kin_cache::KinCache;
use self::mapping::Mapping;
use self::reason::{Dropped, Fault, Rejection, Unused};
use self::record::{Record, Value};
use self::sources::generic_outcome::OutcomeFields;
use self::sources::htcondor::times::TimeSlots;
use self::sources::{Source, slurm, time_requests};
use self::syntax::{classad, json};
use self::template::Template;
use crate::model::sample::Sample;
use crate::model::task::{System, TaskKey};
use crate::records::settings::RecordsConfig;

/// Real job ads are 3 to 30 KB, nest three deep, and have task names of under 500 bytes.
pub const MAX_RECORD_BYTES: usize = 1 << 20;
pub const MAX_DEPTH: usize = 64;
pub const MAX_NAME_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Observation {
    pub key: TaskKey,
    /// The family that the job is filed under as well.
    pub family: Option<TaskKey>,
    /// Its families of kin, unless `records.kin` is off.
    pub kin: Arc<[TaskKey]>,
    pub job_id: String,
    pub owner: Option<String>,
    /// The accounting group.
    pub group: Option<String>,
    /// The entry of [`time_requests::table`] by which the job asked for time.
    pub time_request: Option<u8>,
    pub sample: Sample,
    pub dropped: Vec<Dropped>,
}

impl Observation {
    pub fn filings(&self) -> impl Iterator<Item = (&TaskKey, Sample)> {
        self.sample.filings(&self.key, self.family.as_ref(), &self.kin)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    pub source: Source,
    pub result: Result<Observation, Unused>,
}

impl From<Rejection> for Reading {
    fn from(rejection: Rejection) -> Self {
        Self { source: Source::Unknown, result: Err(rejection.into()) }
    }
}

#[derive(Clone, Debug)]
pub struct Reader {
    config: RecordsConfig,
    max_age: Option<Duration>,
    names: Names,
    mapping: Mapping,
    generic_outcomes: OutcomeFields,
    /// For the other sources, which have outcomes of their own.
    mapped_outcomes: OutcomeFields,
    time_requests: Vec<TimeSlots>,
    task: Template,
    dirac_task: Option<Template>,
    family: Option<Template>,
    kin_cache: KinCache,
}

impl Reader {
    /// Records older than `max_age` are skipped.
    pub fn new(config: &RecordsConfig, max_age: Option<Duration>) -> Result<Self> {
        let mut names = Names::default();
        let time_requests = time_requests::table(&config.time_requests)?;
        let time_requests = time_requests.iter().map(|request| TimeSlots::add(request, &mut names)).collect();
        let mapping = Mapping::compile(&config.attributes, &mut names)?;
        Ok(Self {
            time_requests,
            generic_outcomes: OutcomeFields::new(&mapping, &names, &config.outcomes, true),
            mapped_outcomes: OutcomeFields::new(&mapping, &names, &config.outcomes, false),
            mapping,
            task: Template::compile(&config.task, &mut names)
                .context("records.task")?
                .context("records.task is empty")?,
            dirac_task: Template::compile(&config.dirac_task, &mut names).context("records.dirac_task")?,
            family: Template::compile(&config.family, &mut names).context("records.family")?,
            kin_cache: KinCache::default(),
            config: config.clone(),
            max_age,
            names,
        })
    }

    pub fn config(&self) -> &RecordsConfig {
        &self.config
    }

    pub fn names(&self) -> &Names {
        &self.names
    }

    /// Where a field of the generic record is read from.
    pub fn slot_of(&self, field: Attr) -> Slot {
        self.mapping.slot(field)
    }

    /// Whether the configuration maps this attribute, or names tasks or families by it.
    pub fn is_named_by_site(&self, slot: Slot) -> bool {
        let templates = self.family.iter().chain(&self.dirac_task).chain([&self.task]);
        templates.flat_map(Template::slots).chain(self.mapping.slots()).any(|named| named == slot)
    }

    /// Whether a generic record's outcome is read from this attribute.
    pub fn is_outcome(&self, slot: Slot) -> bool {
        self.generic_outcomes.has(slot)
    }

    /// The attributes to ask a schedd for.
    pub fn job_ad_attributes(&self) -> impl Iterator<Item = &str> {
        let is_foreign = |slot: &Slot| slot.attr().is_some_and(|attr| attr.is_dirac() || attr.is_generic());
        self.names.iter().filter(move |(slot, _)| !is_foreign(slot)).map(|(_, name)| name)
    }

    /// The attributes by which the configuration names a job ad's task and family.
    pub fn naming_attributes(&self) -> impl Iterator<Item = &str> {
        let templates = self.family.iter().chain([&self.task]);
        let in_templates = templates.flat_map(|template| template.slots().chain(template.script_slots()));
        in_templates.chain(self.mapping.source(Attr::task).map(|source| source.slot)).map(|slot| self.names.of(slot))
    }

    /// The attribute that gives a job ad's input size, and the factor to its unit.
    pub fn input_size_attribute(&self) -> (&str, f64) {
        match self.mapping.source(Attr::input_mb) {
            Some(source) => (self.names.of(source.slot), source.factor),
            None => (Attr::TransferInputSizeMB.name(), 1.0),
        }
    }

    /// Reads a Kafka message: one JSON record.
    pub fn read_message(&self, bytes: &[u8], now_s: i64) -> Reading {
        self.parse_json(bytes, |record| self.read(record, now_s)).unwrap_or_else(Reading::from)
    }

    /// A panic, in `then` too, is a rejection.
    pub fn parse_json<T>(&self, bytes: &[u8], then: impl FnOnce(&Record) -> T) -> Result<T, Rejection> {
        guarded(|| self.parse_json_unguarded(bytes, then))?
    }

    /// As [`Reader::parse_json`], for a job ad in its long form.
    pub fn parse_classad<T>(&self, bytes: &[u8], then: impl FnOnce(&Record) -> T) -> Result<T, Rejection> {
        guarded(|| self.parse_classad_unguarded(bytes, then))?
    }

    fn parse_json_unguarded<T>(&self, bytes: &[u8], then: impl FnOnce(&Record) -> T) -> Result<T, Rejection> {
        let text = decode(bytes)?;
        json::parse(&text, &self.names, |record| {
            let Some(job) = self.may_be_slurms(record).then(|| slurm::json::job(&text)).flatten() else {
                return Ok(then(record));
            };
            let converted = job.convert()?;
            let mut record = record.clone();
            record.set(Attr::jobsizer_slurm.into(), Value::Job(&converted));
            Ok(then(&record))
        })?
    }

    /// Slurm's JSON is nested, so it is parsed a second time. A site that has mapped it keeps its generic tasks.
    fn may_be_slurms(&self, record: &Record) -> bool {
        record.has(Attr::GenericState)
            && (record.has(Attr::JobID) || record.has(Attr::job_id))
            && !record.has(self.mapping.slot(Attr::end_time))
            && !record.has(Attr::jobsizer_slurm)
    }

    fn parse_classad_unguarded<T>(&self, bytes: &[u8], then: impl FnOnce(&Record) -> T) -> Result<T, Rejection> {
        let text = decode(bytes)?;
        let mut record = Record::new(&self.names);
        record.whole = Some(Value::ClassAd(&text));
        let mut assignments = text.lines().filter_map(classad::assignment).peekable();
        assignments.peek().ok_or_else(|| Rejection::new(Fault::Malformed, "no line of the form Name = value"))?;
        for (name, value) in assignments {
            if let Some(slot) = self.names.find(name) {
                record.set(slot, Value::ClassAd(value));
            }
        }
        Ok(then(&record))
    }
}

pub fn too_large() -> Rejection {
    Rejection::new(Fault::TooLarge, format!("larger than the limit of {MAX_RECORD_BYTES} bytes"))
}

fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Rejection> {
    match bytes.len() {
        0 => Err(Rejection::new(Fault::Empty, "the record is empty")),
        1..=MAX_RECORD_BYTES => Ok(encoding_rs::UTF_8.decode(bytes).0),
        _ => Err(too_large()),
    }
}

pub fn checked_key(system: System, task: &str) -> Result<TaskKey, Rejection> {
    let refuse = |problem: &str| Err(Rejection::of_field(Fault::BadName, "task", problem));
    if task.len() > MAX_NAME_BYTES {
        refuse(&format!("is longer than the limit of {MAX_NAME_BYTES} bytes"))
    } else if task.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~')) {
        // Nearly every name is plain ASCII, and a loop with no early exit looks at 16 bytes at a time.
        Ok(TaskKey::new(system, task))
    } else if task.contains(char::is_control) {
        refuse("holds a control character")
    } else if task.contains(char::REPLACEMENT_CHARACTER) {
        refuse("is not valid UTF-8; save the file as UTF-8")
    } else {
        Ok(TaskKey::new(system, task))
    }
}
