//! The controls in force, and what they mean for a task.

use std::collections::BTreeMap;

use wildmatch::WildMatch;

use crate::model::control::{Control, Directive, Pin, matches};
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
        match &control.directive {
            Directive::Pin(pin) => Self::Task(pin.task.clone()),
            Directive::ExcludeSite { .. } => Self::AllTasks,
            Directive::ExcludeTasks { pattern } | Directive::Reset { pattern, .. } | Directive::Freeze { pattern } => {
                Self::Matching(WildMatch::new(pattern))
            }
        }
    }

    pub fn contains(&self, key: &TaskKey) -> bool {
        match self {
            Self::Task(task) => task == key,
            Self::Matching(pattern) => matches(pattern, key),
            Self::AllTasks => true,
        }
    }
}

/// The latest control of each key.
#[derive(Clone, Debug, Default)]
pub struct Controls {
    pins: BTreeMap<TaskKey, Control>,
    others: BTreeMap<String, (Scope, Control)>,
}

/// What the controls in force mean for one task. The texts are the operators' reasons.
#[derive(Clone, Debug, Default)]
pub struct Effects {
    pub filter: Filter,
    pub pin: Option<(Pin, String)>,
    pub excluded: Option<String>,
    pub frozen: Option<String>,
}

impl Controls {
    pub fn insert(&mut self, control: Control) -> Scope {
        let scope = Scope::of(&control);
        match &scope {
            Scope::Task(task) => drop(self.pins.insert(task.clone(), control)),
            _ => drop(self.others.insert(control.key(), (scope.clone(), control))),
        }
        scope
    }

    pub fn remove(&mut self, control_key: &str) -> Option<Scope> {
        match control_key.strip_prefix("pin/") {
            Some(task) => self.pins.remove(task).map(|control| Scope::of(&control)),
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
        let others = self.others.values().filter(|(scope, control)| !control.lifted && scope.contains(key));
        let pin = self.pins.get(key).filter(|pin| pin.is_in_force(now_s.unwrap_or(i64::MIN)));
        let mut effects = Effects::default();
        for control in others.map(|(_, control)| control).chain(pin) {
            match &control.directive {
                Directive::Pin(pin) => effects.pin = Some((pin.clone(), control.reason.clone())),
                Directive::ExcludeTasks { .. } => effects.excluded = Some(control.reason.clone()),
                Directive::ExcludeSite { site } => effects.filter.sites.extend(NameHash::of_site(site)),
                Directive::Reset { before, .. } => {
                    let before_s = before.timestamp().clamp(0, u32::MAX.into()) as u32;
                    effects.filter.started_before_s = effects.filter.started_before_s.max(before_s);
                }
                Directive::Freeze { .. } => effects.frozen = Some(control.reason.clone()),
            }
        }
        effects
    }
}
