//! A record cut down to what sizing reads, as JSON: job ads hold personal data.

use std::borrow::Cow;

use super::Reader;
use super::attr::{Attr, Slot};
use super::record::{Record, Value};
use super::sample::Outcome;
use super::sources::{htcondor, htcondor_outcome};
use super::syntax::classad::Literal;
use super::template::file_name;

impl Reader {
    /// Reading the projection gives the same observation as reading the record.
    pub fn project(&self, record: &Record) -> String {
        let mut json = String::from("{");
        for (slot, name) in self.names.iter() {
            if let Some(value) = record.value(slot).and_then(|value| self.projected(record, slot, value)) {
                json.extend([if json.len() > 1 { "," } else { "" }, &quoted(name), ":", &value]);
            }
        }
        json + "}"
    }

    fn projected<'a>(&self, record: &Record<'a>, slot: Slot, value: Value<'a>) -> Option<Cow<'a, str>> {
        if slot == Attr::RemoveReason.into() {
            // The text may name the user who removed the job.
            let is_memory = htcondor_outcome::removal_cause(record)? == Outcome::MemoryKilled;
            return Some(quoted(if is_memory { "memory use" } else { "wall clock limit" }).into());
        }
        let is_built_in = slot.0 <= Attr::hs06 as usize;
        if !is_built_in && !self.mapping.slots().any(|mapped| mapped == slot) {
            let task = std::iter::once(&self.task).filter(|_| htcondor::cms_task(record).is_none());
            let mut users = task
                .chain(&self.dirac_task)
                .chain(&self.family)
                .filter(|template| template.slots().any(|used| used == slot))
                .peekable();
            users.peek()?;
            if !users.any(|template| template.needs_whole(slot)) {
                return Some(quoted(file_name(&record.text(slot)?)).into());
            }
        }
        Some(match (value, value.literal()) {
            (Value::Json(raw), _) => raw.into(),
            (_, Literal::Undefined) => "null".into(),
            (_, Literal::Bool(truth)) => truth.to_string().into(),
            (_, Literal::Number(text)) if serde_json::from_str::<serde_json::Number>(text).is_ok() => text.into(),
            (_, Literal::Number(text)) => quoted(text).into(),
            (_, Literal::Text(text)) => quoted(&text).into(),
            (_, Literal::Expression(text)) => quoted(&format!("/Expr({text})/")).into(),
        })
    }
}

fn quoted(text: &str) -> String {
    serde_json::to_string(text).expect("a string always serialises")
}
