//! A task's kin: the families that it is filed under by its name alone, and may borrow from.
//!
//! A family's key is `family/RELATION/SYSTEM/PATTERN`, such as `family/near/htcondor/ann/flow.dag+#/fit.sh`.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::task::{System, TaskKey};

/// In a pattern, a run number, an id or a date.
const NUMBER: char = '#';
/// In a pattern, a few digits that end a word. `batch7` counts runs, but `step2` names a program.
const DOUBTFUL_NUMBER: char = '%';
const MIN_DIGITS_OF_AN_ID: usize = 6;
const MIN_HEX_DIGITS_OF_AN_ID: usize = 8;
const UUID_SHAPE: &str = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Relation {
    /// The same name but for its numbers. Lends everything, if the members agree with one another.
    Near,
    /// The same first parts of the name, which by default is the owner. Lends only a ladder.
    Far,
}

/// What a key stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    Task,
    /// From `records.family`.
    NamedFamily,
    Kin(Relation),
}

impl KeyKind {
    pub fn of(key: &TaskKey) -> Self {
        match KinFamily::of(key.as_str()) {
            Some(family) => Self::Kin(family.relation),
            None if key.system() == System::Family => Self::NamedFamily,
            None => Self::Task,
        }
    }

    pub fn is_kin(self) -> bool {
        matches!(self, Self::Kin(_))
    }
}

impl TaskKey {
    /// The system that runs the jobs which are filed under this key. A family's name says which that is.
    pub fn system_of_jobs(&self) -> Option<System> {
        match KeyKind::of(self) {
            KeyKind::Task => Some(self.system()),
            KeyKind::NamedFamily => self.task().split_once('/')?.0.parse().ok(),
            KeyKind::Kin(_) => KinFamily::of(self.as_str()).map(|family| family.system),
        }
    }
}

/// A family of kin, as its key describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KinFamily<'k> {
    pub relation: Relation,
    pub system: System,
    pub pattern: &'k str,
}

impl<'k> KinFamily<'k> {
    /// `None` for a task, and for a family from `records.family`.
    pub fn of(key: &'k str) -> Option<Self> {
        let (relation, rest) = key.strip_prefix("family/")?.split_once('/')?;
        let (system, pattern) = rest.split_once('/')?;
        Some(Self { relation: relation.parse().ok()?, system: system.parse().ok()?, pattern })
    }

    /// A key that looks like those of the members, for matching patterns that were written for them.
    pub fn typical_member(&self) -> TaskKey {
        TaskKey::new(self.system, self.pattern)
    }

    pub fn has_doubtful_numbers(&self) -> bool {
        self.relation == Relation::Near && self.pattern.contains(DOUBTFUL_NUMBER)
    }

    /// Whether a pattern with `*` and `?` could match a member. It errs towards yes.
    pub fn may_have_member_matching(&self, wildcard: &str) -> bool {
        let wanted = wildcard.split(['*', '?']).next().unwrap_or_default();
        self.starts_of_members().iter().any(|start| start.starts_with(wanted) || wanted.starts_with(start))
    }

    /// How every member's name starts, and how its `system/task` does.
    pub fn starts_of_members(&self) -> [String; 2] {
        let name = self.pattern.split([NUMBER, DOUBTFUL_NUMBER]).next().unwrap_or_default();
        [name.to_owned(), format!("{}/{name}", self.system)]
    }

    fn key(&self) -> TaskKey {
        let relation = if self.relation == Relation::Near { "near" } else { "far" };
        TaskKey::new(System::Family, &[relation, self.system.into(), self.pattern].join("/"))
    }
}

/// The families of a task's kin, nearest first.
pub fn kin_of(task: &TaskKey) -> Vec<TaskKey> {
    let (system, name) = (task.system(), task.task());
    let mut families = Vec::new();
    let mut add = |relation, pattern: &str| families.push(KinFamily { relation, system, pattern }.key());
    let (has_near_kin, num_far_parts) = match system {
        System::Family => (false, 0),
        _ if system.is_kill_final() => (true, 0),
        System::Htcondor => (true, 1),
        _ => (true, 2),
    };
    if has_near_kin && let Some(pattern) = near_pattern(system, name) {
        add(Relation::Near, &pattern);
    }
    let part_ends: Vec<usize> = name.match_indices('/').map(|(at, _)| at).take(num_far_parts).collect();
    for end in part_ends.into_iter().rev().filter(|end| *end > 0) {
        add(Relation::Far, &name[..end]);
    }
    families
}

/// `None` if the name has no numbers, or nothing else. A doubtful number is taken for a run number
/// only if it is the first, and the name has no clear one.
fn near_pattern(system: System, name: &str) -> Option<String> {
    let (owner, rest) = match name.split_once('/') {
        // Two owners are never near kin, however alike their names are.
        Some((first, _)) if system == System::Htcondor || first.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
            name.split_at(first.len())
        }
        _ => ("", name),
    };
    let mut pattern = String::with_capacity(name.len());
    pattern.push_str(owner);
    push_without_clear_numbers(&mut pattern, rest);
    if pattern == name {
        let start = owner.len() + rest.find(|c: char| c.is_ascii_digit())?;
        let length = name[start..].bytes().take_while(u8::is_ascii_digit).count();
        pattern.replace_range(start..start + length, DOUBTFUL_NUMBER.encode_utf8(&mut [0; 4]));
    }
    pattern.contains(char::is_alphabetic).then_some(pattern)
}

fn push_without_clear_numbers(pattern: &mut String, mut text: &str) {
    while let Some(word_start) = text.find(|c: char| c.is_ascii_alphanumeric()) {
        pattern.push_str(&text[..word_start]);
        text = &text[word_start..];
        let word_length = text.bytes().take_while(u8::is_ascii_alphanumeric).count();
        let (word, rest) = text.split_at(if starts_with_uuid(text) { UUID_SHAPE.len() } else { word_length });
        if word.len() > word_length || is_hex_id(word) {
            pattern.push(NUMBER);
        } else {
            push_word(pattern, word);
        }
        text = rest;
    }
    pattern.push_str(text);
}

/// `word` is made of ASCII letters and digits.
fn push_word(pattern: &mut String, word: &str) {
    for run in word.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        let is_padded = run.len() > 1 && run[0] == b'0';
        if run[0].is_ascii_digit() && (run.len() == word.len() || run.len() >= MIN_DIGITS_OF_AN_ID || is_padded) {
            pattern.push(NUMBER);
        } else {
            pattern.extend(run.iter().map(|byte| char::from(*byte)));
        }
    }
}

fn is_hex_id(word: &str) -> bool {
    word.len() >= MIN_HEX_DIGITS_OF_AN_ID && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn starts_with_uuid(text: &str) -> bool {
    let fits = |(shape, byte): (u8, u8)| if shape == b'x' { byte.is_ascii_hexdigit() } else { byte == shape };
    text.len() >= UUID_SHAPE.len() && UUID_SHAPE.bytes().zip(text.bytes()).all(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn families(key: &str) -> Vec<String> {
        kin_of(&key.parse().unwrap()).iter().map(|family| family.task().to_owned()).collect()
    }

    #[test]
    fn near_kin_differ_in_run_numbers_ids_and_dates_alone() {
        let patterns = [
            ("htcondor/u1/flow.dag+18/plot_ID0000042.sh", "htcondor/u1/flow.dag+#/plot_ID#.sh"),
            ("htcondor/ann_2/Pool-17/größe", "htcondor/ann_2/Pool-#/größe"),
            ("htcondor/u1/2026-12-20/step2.sh", "htcondor/u1/#-#-#/step2.sh"),
            ("htcondor/u1/batch7/step2.sh", "htcondor/u1/batch%/step2.sh"),
            ("generic/wf_123e4567-e89b-12d3-a456-426614174abc/9f3c2ab1", "generic/wf_#/#"),
            ("crab/261220_091502:ann_crab_DYJets", "crab/#_#:ann_crab_DYJets"),
        ];
        for (key, pattern) in patterns {
            assert_eq!(families(key)[0], format!("near/{pattern}"));
        }
    }

    #[test]
    fn far_kin_share_the_owner_or_the_first_parts_and_exist_only_where_jobs_are_retried() {
        assert_eq!(families("htcondor/u1/scan/fit.sh"), ["far/htcondor/u1"]);
        assert_eq!(families("generic/u1/fit/large"), ["far/generic/u1/fit", "far/generic/u1"]);
        for key in ["generic/fit", "wmagent//request/step", "dirac/00000042", "family/near/generic/a-1"] {
            assert!(families(key).is_empty(), "{key}");
        }
    }

    #[test]
    fn a_family_knows_which_patterns_could_match_its_members() {
        let family = KinFamily::of("family/near/htcondor/u1/flow.dag+#/fit.sh").unwrap();
        let could_match = |wildcard| family.may_have_member_matching(wildcard);
        assert!(["*fit*", "u1/*", "htcondor/u1/flow.dag+7/fit.sh"].into_iter().all(could_match));
        assert!(!["u2/*", "crab/*", "u1/other*"].into_iter().any(could_match));
    }
}
