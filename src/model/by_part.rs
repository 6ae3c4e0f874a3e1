//! How an update writes a value that only some resources have: as an object without the others.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use strum::IntoEnumIterator;

use super::resource::{PerResource, Resource};

pub fn is_empty<T>(values: &PerResource<Option<T>>) -> bool {
    Resource::iter().all(|resource| values[resource].is_none())
}

pub fn serialize<T: Serialize, S: Serializer>(values: &PerResource<Option<T>>, out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(Resource::iter().filter_map(|resource| Some((<&str>::from(resource), values[resource].as_ref()?))))
}

/// A resource that a later release adds is ignored.
pub fn deserialize<'de, T, D>(input: D) -> Result<PerResource<Option<T>>, D::Error>
where
    T: Deserialize<'de>,
    D: Deserializer<'de>,
{
    let mut by_name = BTreeMap::<String, Option<T>>::deserialize(input)?;
    Ok(PerResource::from_fn(|resource| by_name.remove(<&str>::from(resource)).flatten()))
}
