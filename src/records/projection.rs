//! A record cut down to what sizing reads, as JSON: job ads hold personal data.

use std::borrow::Cow;

use super::Reader;
use super::attr::{Attr, Slot};
use super::record::{Record, Value};
use super::sources::htcondor;
use super::sources::stop_cause::{StopCause, removal_by_person};
use super::syntax::classad::Literal;
use super::template::{Template, file_name};

impl Reader {
    /// Reading the projection gives the same observation as reading the record.
    pub fn project(&self, record: &Record) -> String {
        let mut json = String::from("{");
        for (slot, name) in self.names.iter() {
            if let Some(value) = record.value(slot).and_then(|value| self.projected(record, slot, value)) {
                json.extend([if json.len() > 1 { "," } else { "" }, &quoted(name), ":", &value]);
            }
        }
        let mut templates = self.task_template(record).into_iter().chain(&self.family);
        if let Some(script) = templates.find_map(|template| template.script(record)) {
            json.extend([",", &quoted(Attr::JobSizerScript.name()), ":", &quoted(&script)]);
        }
        json + "}"
    }

    /// A CMS job is named without one.
    fn task_template(&self, record: &Record) -> Option<&Template> {
        htcondor::cms_task(record).is_none().then_some(&self.task)
    }

    fn projected<'a>(&self, record: &Record<'a>, slot: Slot, value: Value<'a>) -> Option<Cow<'a, str>> {
        if slot == Attr::JobSizerScript.into() {
            return None;
        }
        if slot.attr().is_some_and(|attr| htcondor::REASONS.contains(&attr)) {
            let reason = record.text(slot)?;
            let plain = removal_by_person(&reason).or_else(|| StopCause::named_in(&reason)?.plain_reason());
            return Some(quoted(plain?).into());
        }
        let is_read_for_itself = slot.attr().is_some()
            || self.mapping.slots().any(|mapped| mapped == slot)
            || self.time_requests.iter().any(|request| request.slots().contains(&slot));
        if !is_read_for_itself {
            let mut users = self
                .task_template(record)
                .into_iter()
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
            // JSON has line ends only between its tokens, and a projection is one line.
            (Value::Json(raw), _) if raw.contains('\n') => raw.lines().map(str::trim_ascii).collect::<String>().into(),
            (Value::Json(raw), _) => raw.into(),
            (Value::Job(_), Literal::Expression(json)) => json,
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

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;
    use crate::records::settings::RecordsConfig;

    #[test]
    fn a_projection_reads_as_its_record_does_and_drops_what_is_personal() {
        let (reader, now_s) = (Reader::new(&RecordsConfig::default(), None).unwrap(), i64::from(u32::MAX));
        let samples = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/samples");
        let files = ["history.gz", "condor_history.jsonl", "adstash.json.gz", "spider-wmagent-pss-kill.json"]
            .map(|name| samples.join(name));
        let both = |record: &Record| (reader.read(record, now_s), reader.project(record));
        let mut num_records = 0;
        crate::files::scan(&files, &reader, both, |_: crate::files::Origin, parsed: Result<(_, String), _>| {
            let (reading, json) = parsed.unwrap();
            assert_eq!(reader.read_message(json.as_bytes(), now_s), reading);
            assert!(!json.contains("/var/lib") && !json.contains("by user") && !json.contains("Args"), "{json}");
            assert_eq!(json.contains("Cmd"), json.contains("nightly-sim"), "{json}");
            assert!(!json.contains("Error from"), "{json}");
            num_records += 1;
            Ok(())
        })
        .unwrap();
        assert_eq!(num_records, 3 * 71 + 1);
    }
}
