//! Where the JSON of an update differs from [`Update`].
//!
//! Some readers know only the top-level fields, and give them to a job of any input. So a part that grows with the
//! input is written as null there, and its value goes into a segment for the jobs whose input is not known. Reading
//! moves it back.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use strum::IntoEnumIterator;

use super::{PINNED, Update};
use crate::model::abstention::Abstention;
use crate::model::resource::{PerResource, Resource};
use crate::model::segment::Segment;

const MOVED_REMARK: &str = "; it grows with the input, so only the segments give it";

impl Serialize for Update {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self.with_growing_parts_in_a_segment().as_ref().unwrap_or(self), out)
    }
}

impl<'de> Deserialize<'de> for Update {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut update = Self::deserialize(input)?;
        update.move_growing_parts_back();
        // Earlier releases said only in the sentence which parts were pinned.
        if update.policy == PINNED && !update.is_pinned() {
            update.pinned = PerResource::from_fn(|part| update.reasons.of(part).starts_with("pinned").then_some(true));
        }
        Ok(update)
    }
}

impl Update {
    /// `None` if every top-level value holds for an input of any size.
    fn with_growing_parts_in_a_segment(&self) -> Option<Self> {
        let of_request = || self.segments.iter().filter(|segment| segment.requested == self.requested);
        let beyond = of_request().find(|segment| segment.input_size.is_some_and(|range| range.up_to.is_none()))?;
        let grows = |resource: &Resource| self.sizes.has(*resource) && !beyond.sizes.has(*resource);
        if !Resource::iter().any(|resource| grows(&resource)) {
            return None;
        }
        let mut written = self.clone();
        for resource in Resource::iter().filter(grows) {
            written.sizes.withhold(resource, Abstention::DependsOnInput);
            written.reasons.of_mut(resource).push_str(MOVED_REMARK);
        }
        let jobs = of_request().fold(0_u32, |sum, segment| sum.saturating_add(segment.jobs));
        written.segments.push(Segment { requested: self.requested, input_size: None, jobs, sizes: self.sizes.clone() });
        Some(written)
    }

    fn move_growing_parts_back(&mut self) {
        let is_moved = |resource: &Resource| self.sizes.why_none(*resource) == Some(Abstention::DependsOnInput);
        let moved: Vec<Resource> = Resource::iter().filter(is_moved).collect();
        if moved.is_empty() {
            return;
        }
        let is_for_unknown_input =
            |segment: &Segment| segment.requested == self.requested && segment.input_size.is_none();
        let Some(index) = self.segments.iter().rposition(is_for_unknown_input) else { return };
        let segment = self.segments.remove(index);
        for resource in moved {
            self.sizes.copy_part(resource, &segment.sizes);
            let reason = self.reasons.of_mut(resource);
            reason.truncate(reason.strip_suffix(MOVED_REMARK).map_or(reason.len(), str::len));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::segment::InputRange;
    use crate::testing::{UPDATE_V1, update};

    fn read(changes: Value) -> Update {
        let mut json: Value = serde_json::from_str(UPDATE_V1).unwrap();
        json.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        serde_json::from_value(json).unwrap()
    }

    #[test]
    fn a_part_that_grows_with_the_input_is_not_written_at_the_top_level_and_is_read_back() {
        let mut update = update();
        let mut sizes = update.sizes.clone();
        sizes.withhold(Resource::WallTime, Abstention::BeyondInputsSeen);
        let input_size = Some(InputRange { above: 1000.0, up_to: None });
        update.segments = vec![Segment { requested: update.requested, input_size, jobs: 0, sizes }];

        let json: Value = serde_json::from_str(&update.to_json()).unwrap();
        assert_eq!(json!([json["wall_time"], json["withheld"]]), json!([null, {"wall_time": "depends_on_input"}]));
        assert_eq!(json["memory"]["request_mb"], 4250);
        assert_eq!(json["segments"][1]["wall_time"]["estimated_minutes"], 135);
        assert_eq!(serde_json::from_str::<Update>(&update.to_json()).unwrap(), update);
    }

    #[test]
    fn an_update_with_typed_reasons_is_read_and_written_unchanged() {
        let json = include_str!("../../../tests/golden/update-v1-typed.json").trim();
        let update: Update = serde_json::from_str(json).unwrap();
        assert_eq!((update.to_json().as_str(), update.sizes.has(Resource::Memory)), (json, true));
    }

    #[test]
    fn a_reason_that_is_missing_or_new_is_not_taken_for_a_lack_of_jobs() {
        for withheld in [json!({}), json!({"memory": "new_reason", "network": "too_few_jobs"})] {
            let update = read(json!({"memory": null, "withheld": withheld}));
            assert_eq!(update.sizes.why_none(Resource::Memory), Some(Abstention::Unstated));
        }
    }

    #[test]
    fn the_pin_of_an_earlier_release_is_known_part_by_part() {
        let update = read(json!({"policy": "pin", "reasons": {"memory": "pinned by an operator", "wall_time": "x"}}));
        assert_eq!([Resource::Memory, Resource::WallTime].map(|part| update.is_part_pinned(part)), [true, false]);
    }
}
