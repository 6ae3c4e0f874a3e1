//! Which field a column's title names.

use strum::IntoEnumIterator;

use super::header::Subject;
use crate::records::Reader;
use crate::records::attr::{Attr, Slot};

/// What may stand between the words of a title. Any other sign, such as `%` or `/`, changes its meaning.
const JOINERS: [char; 10] = [' ', '\u{a0}', '_', '-', '.', ':', '(', ')', '[', ']'];

/// The generic fields are also known as `Job ID` or `Wall (s)`.
pub fn slot_of(title: &str, subject: Subject, reader: &Reader) -> Option<Slot> {
    let exact = reader.names().find(title).filter(|_| !title.is_empty());
    if subject != Subject::Generic || exact.is_some_and(|slot| reader.is_named_by_site(slot)) {
        return exact;
    }
    // An outcome has several names, of which some are also spellings of others.
    if exact.is_some_and(|slot| reader.is_outcome(slot)) {
        return exact;
    }
    let mut unmapped = Attr::iter().filter(|attr| attr.is_generic() && reader.slot_of(*attr) == (*attr).into());
    unmapped.find(|attr| spells(title, attr.name())).map(Slot::from).or(exact)
}

/// The fields that no generic record can do without, and for which a table has no column.
pub fn unnamed_fields(titles: &[String], reader: &Reader) -> Vec<&'static str> {
    let slots: Vec<Slot> = titles.iter().filter_map(|title| slot_of(title, Subject::Generic, reader)).collect();
    let has = |field: Attr| slots.contains(&reader.slot_of(field));
    // Each row is judged by itself, and these may make it another source's.
    if [Attr::JobGroup, Attr::WallClockTimeS, Attr::TotalCpuTimeS].into_iter().any(has) {
        return Vec::new();
    }
    let needs = [
        (Attr::task, has(Attr::task) || reader.task_slots().all(|slot| slots.contains(&slot))),
        (Attr::job_id, has(Attr::job_id)),
        (Attr::end_time, has(Attr::end_time)),
        (Attr::wall_s, has(Attr::wall_s) || has(Attr::start_time)),
    ];
    needs.into_iter().filter(|(_, is_met)| !is_met).map(|(field, _)| field.name()).collect()
}

fn spells(title: &str, field: &str) -> bool {
    if !title.replace(JOINERS, "").eq_ignore_ascii_case(&field.replace('_', "")) {
        return false;
    }
    // The `s` of seconds must stand apart: `cpus` and `CPU(s)` are counts.
    !field.ends_with("_s")
        || (words(title).last().is_some_and(|last| last == "s") && !title.eq_ignore_ascii_case("cpu(s)"))
}

pub fn suggests_outcome(title: &str) -> bool {
    const WORDS: [&str; 10] =
        ["state", "outcome", "result", "error", "rc", "retval", "retcode", "oom", "signal", "timeout"];
    const PARTS: [&str; 6] = ["status", "exit", "fail", "succe", "kill", "returncode"];
    let words = words(title);
    words.iter().any(|word| WORDS.contains(&word.as_str())) || PARTS.iter().any(|part| words.concat().contains(part))
}

/// In lower case. `JobExit code` has three.
fn words(title: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in title.chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(character);
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spelling_that_can_mean_something_else_names_no_field() {
        for title in ["cpu_s", "CPU (s)", "cpu s", "CpuS", "CPU [s]"] {
            assert!(spells(title, "cpu_s"), "{title}");
        }
        for title in ["cpus", "CPUs", "CPUS", "CPU(s)", "#cpus", "cpu/s", "CPU (µs)", "%cpu s"] {
            assert!(!spells(title, "cpu_s"), "{title}");
        }
        assert!(spells("JobID", "job_id") && spells("endtime", "end_time") && !spells("% ok", "ok"));
    }
}
