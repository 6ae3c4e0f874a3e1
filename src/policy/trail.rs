//! Each step to each number, for `explain`.

use crate::model::resource::Resource;

/// Costs nothing unless it is recording.
#[derive(Debug, Default)]
pub struct Trail(Option<Vec<(Resource, String)>>);

impl Trail {
    pub fn recording() -> Self {
        Self(Some(Vec::new()))
    }

    /// For a step whose figures take time to work out.
    pub(super) fn is_recording(&self) -> bool {
        self.0.is_some()
    }

    pub fn steps(&self, wanted: Resource) -> impl Iterator<Item = &str> {
        self.0.iter().flatten().filter(move |(resource, _)| *resource == wanted).map(|(_, step)| step.as_str())
    }

    pub(super) fn note(&mut self, resource: Resource, step: std::fmt::Arguments) {
        if let Some(steps) = &mut self.0 {
            steps.push((resource, step.to_string()));
        }
    }
}
