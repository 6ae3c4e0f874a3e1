//! Finds the few patterns that could bear on a task, without trying each of thousands.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};

use crate::model::kin::KinFamily;

const WILDCARDS: [char; 2] = ['*', '?'];

/// The keys of controls, by a text.
type KeysByText = BTreeMap<String, BTreeSet<String>>;

#[derive(Clone, Debug, Default)]
pub struct PatternIndex {
    /// By length, and then by the pattern's longest run without wildcards. Whatever it matches holds that run.
    by_longest_run: BTreeMap<usize, KeysByText>,
    /// By what comes before the pattern's first wildcard.
    by_start: KeysByText,
}

impl PatternIndex {
    pub fn insert(&mut self, pattern: &str, control_key: &str) {
        let run = pattern.split(WILDCARDS).max_by_key(|run| run.len()).unwrap_or_default();
        let start = pattern.split(WILDCARDS).next().unwrap_or_default();
        self.by_longest_run.entry(run.len()).or_default().entry(run.into()).or_default().insert(control_key.into());
        self.by_start.entry(start.into()).or_default().insert(control_key.into());
    }

    /// The keys of all controls that match `task_key`, and of some that do not. One may come twice.
    pub fn may_match<'i>(&'i self, task_key: &'i str) -> impl Iterator<Item = &'i String> {
        self.by_longest_run.range(..=task_key.len()).flat_map(move |(&length, by_run)| {
            let last_start = if length == 0 { 0 } else { task_key.len() - length };
            (0..=last_start).filter_map(move |start| by_run.get(task_key.get(start..start + length)?)).flatten()
        })
    }

    /// The keys of the controls that could match a member of `family`. One may come twice.
    pub fn may_match_member(&self, family: KinFamily) -> impl Iterator<Item = &String> + use<'_> {
        family.starts_of_members().into_iter().flat_map(move |name| {
            let shorter: Vec<_> = (0..=name.len()).filter_map(|end| self.by_start.get(name.get(..end)?)).collect();
            let later = self.by_start.range::<str, _>((Excluded(name.as_str()), Unbounded));
            let longer = later.take_while(move |(start, _)| start.starts_with(&name)).map(|(_, keys)| keys);
            shorter.into_iter().chain(longer).flatten()
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use wildmatch::WildMatch;

    use super::*;
    use crate::model::control::matches;
    use crate::model::task::{System, TaskKey};

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn it_misses_no_pattern(patterns in prop::collection::vec("(crab/)?[aé/*?]{0,4}", 30), name in "[aé/]{1,4}") {
            let mut index = PatternIndex::default();
            patterns.iter().for_each(|pattern| index.insert(pattern, pattern));
            let (task, family_key) = (TaskKey::new(System::Crab, &name), format!("family/near/crab/{name}#"));
            let family = KinFamily::of(&family_key).unwrap();
            for pattern in &patterns {
                let is_found = index.may_match(task.as_str()).any(|found| found == pattern);
                prop_assert!(is_found || !matches(&WildMatch::new(pattern), &task), "{}", pattern);
                let is_found = index.may_match_member(family).any(|found| found == pattern);
                prop_assert_eq!(is_found, family.may_have_member_matching(pattern), "{}", pattern);
            }
        }
    }

    #[test]
    fn a_task_meets_only_its_own_of_ten_thousand_patterns() {
        let mut index = PatternIndex::default();
        for number in 0..5000 {
            for pattern in [format!("run-{number}/*"), format!("*-{number}/f?t")] {
                index.insert(&pattern, &pattern);
            }
        }
        assert_eq!(Vec::from_iter(index.may_match("generic/run-1234/fit")), ["*-1234/f?t", "run-1234/*"]);
    }
}
