//! The controls in force, and what they mean for a task.

use std::collections::{BTreeMap, BTreeSet};

use wildmatch::WildMatch;

use super::advisor::MAX_BARRING_PATTERNS;
use super::control_index::PatternIndex;
use crate::model::control::{Control, Directive, Pin, matches};
use crate::model::kin::{KeyKind, KinFamily};
use crate::model::task::TaskKey;
use crate::model::values::NameHash;
use crate::window::Filter;

/// The tasks that a control bears on.
#[derive(Clone, Debug)]
pub enum Scope {
    Task(TaskKey),
    Matching(WildMatch),
    AllTasks,
}

impl Scope {
    pub fn of(control: &Control) -> Self {
        match (control.pinned_task(), control.pattern()) {
            (Some(task), _) => Self::Task(task.clone()),
            (None, Some(pattern)) => Self::Matching(WildMatch::new(pattern)),
            (None, None) => Self::AllTasks,
        }
    }

    pub fn contains(&self, key: &TaskKey) -> bool {
        match self {
            Self::Task(task) => task == key || key.without_script().as_ref() == Some(task),
            Self::Matching(pattern) => matches(pattern, key),
            Self::AllTasks => true,
        }
    }

    /// Whether it may hold some members of a family of kin, without holding the family itself.
    fn splits(&self, key: &TaskKey, pattern: &str) -> bool {
        KinFamily::of(key.as_str()).is_some_and(|family| family.may_have_member_matching(pattern))
            && !self.contains(key)
    }

    /// Whether a change of the control can change what is published under `key`.
    pub fn bears_on(&self, key: &TaskKey) -> bool {
        self.contains(key)
            || matches!(self, Self::Matching(pattern) if KeyKind::of(key).is_kin() && self.splits(key, &pattern.pattern()))
    }
}

/// The latest control of each key.
#[derive(Clone, Debug, Default)]
pub struct Controls {
    pins: BTreeMap<TaskKey, Control>,
    others: BTreeMap<String, (Scope, Control)>,
    /// Of `others`. It may still name some that have been removed.
    index: PatternIndex,
}

/// What the controls in force mean for one task. The texts are the operators' reasons.
#[derive(Clone, Debug, Default)]
pub struct Effects {
    pub filter: Filter,
    pub pin: Option<(Pin, String)>,
    pub excluded: Option<String>,
    pub frozen: Option<Freeze>,
    /// When an exclusion of the task was last undone.
    pub readmitted_at_s: Option<i64>,
    /// Of a family of kin: the patterns of the tasks that are not to borrow from it. Of too many, only the first.
    pub barred_members: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Freeze {
    pub reason: String,
    pub since_s: i64,
}

impl Controls {
    pub fn insert(&mut self, control: Control) -> Scope {
        let scope = Scope::of(&control);
        match &scope {
            Scope::Task(task) => drop(self.pins.insert(task.clone(), control)),
            _ => {
                let key = control.key();
                self.index.insert(control.pattern().unwrap_or("*"), &key);
                self.others.insert(key, (scope.clone(), control));
            }
        }
        scope
    }

    pub fn remove(&mut self, control_key: &str) -> Option<Scope> {
        match Control::task_of_pin_key(control_key) {
            Some(task) => self.pins.remove(&task).map(|control| Scope::of(&control)),
            None => self.others.remove(control_key).map(|(scope, _)| scope),
        }
    }

    /// Those that were lifted or have ended, too.
    pub fn iter(&self) -> impl Iterator<Item = &Control> {
        self.pins().chain(self.others.values().map(|(_, control)| control))
    }

    pub fn pins(&self) -> impl Iterator<Item = &Control> {
        self.pins.values()
    }

    pub fn has_any_freeze(&self) -> bool {
        self.iter().any(|control| matches!(control.directive, Directive::Freeze { .. }) && !control.lifted)
    }

    /// Without `now_s`, no pin has ended.
    pub fn effects(&self, key: &TaskKey, now_s: Option<i64>) -> Effects {
        let mut effects = Effects::default();
        if let Some(control) = self.pins_of(key).find(|pin| pin.is_in_force(now_s.unwrap_or(i64::MIN))) {
            effects.add(control);
        }
        for control in self.holding(key) {
            if !control.lifted {
                effects.add(control);
            } else if matches!(control.directive, Directive::ExcludeTasks { .. }) {
                effects.readmitted_at_s = effects.readmitted_at_s.max(Some(control.issued_at.timestamp()));
            }
        }
        let mut barring = BTreeSet::new();
        for pattern in self.splitting(key).filter(|control| !control.lifted).filter_map(Control::pattern) {
            barring.insert(pattern);
            if barring.len() > MAX_BARRING_PATTERNS {
                break;
            }
        }
        effects.barred_members = barring.into_iter().map(str::to_owned).collect();
        effects
    }

    /// Whether a change of any of these can change what is published under `key`.
    pub fn bears_on(&self, key: &TaskKey) -> bool {
        self.pins_of(key).chain(self.holding(key)).chain(self.splitting(key)).next().is_some()
    }

    /// The task's own, and then that of the interpreter that runs its script.
    fn pins_of(&self, key: &TaskKey) -> impl Iterator<Item = &Control> {
        let of_interpreter = key.without_script().and_then(|interpreter| self.pins.get(&interpreter));
        self.pins.get(key).into_iter().chain(of_interpreter)
    }

    /// Those but pins whose scope holds the task, in the order of their keys.
    fn holding<'c>(&'c self, key: &'c TaskKey) -> impl Iterator<Item = &'c Control> {
        let candidates = BTreeSet::from_iter(self.index.may_match(key.as_str()));
        let found = candidates.into_iter().filter_map(|control_key| self.others.get(control_key));
        found.filter(|(scope, _)| scope.contains(key)).map(|(_, control)| control)
    }

    /// Those that may hold some members of a family of kin, without holding the family itself.
    fn splitting<'c>(&'c self, key: &'c TaskKey) -> impl Iterator<Item = &'c Control> {
        let candidates = KinFamily::of(key.as_str()).into_iter().flat_map(|family| self.index.may_match_member(family));
        let found = candidates.filter_map(|control_key| self.others.get(control_key));
        found.filter(|(scope, _)| !scope.contains(key)).map(|(_, control)| control)
    }
}

impl Effects {
    fn add(&mut self, control: &Control) {
        let reason = control.reason.clone();
        match &control.directive {
            Directive::Pin(pin) => self.pin = Some((pin.clone(), reason)),
            Directive::ExcludeTasks { .. } => self.excluded = Some(reason),
            Directive::ExcludeSite { site } => self.filter.sites.extend(NameHash::of_site(site)),
            Directive::Reset { before, .. } => {
                let before_s = before.timestamp().clamp(0, u32::MAX.into()) as u32;
                self.filter.started_before_s = self.filter.started_before_s.max(before_s);
            }
            Directive::Freeze { .. } => {
                let earlier_s = self.frozen.as_ref().map_or(i64::MAX, |freeze| freeze.since_s);
                self.frozen = Some(Freeze { reason, since_s: control.issued_at.timestamp().min(earlier_s) });
            }
        }
    }
}
