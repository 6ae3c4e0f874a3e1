//! A site's own attribute names and units, from `records.attributes`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use strum::IntoEnumIterator;

use super::attr::{Attr, Names, Slot};
use crate::records::settings::Mapped;

const MEMORY_UNITS_MB: &[(&str, f64)] = &[
    ("B", 1.0 / 1_048_576.0),
    ("bytes", 1.0 / 1_048_576.0),
    ("KB", 1.0 / 1024.0),
    ("KiB", 1.0 / 1024.0),
    ("MB", 1.0),
    ("MiB", 1.0),
    ("GB", 1024.0),
    ("GiB", 1024.0),
];
const TIME_UNITS_S: &[(&str, f64)] = &[
    ("ms", 0.001),
    ("s", 1.0),
    ("seconds", 1.0),
    ("min", 60.0),
    ("minutes", 60.0),
    ("h", 3600.0),
    ("hours", 3600.0),
    ("d", 86_400.0),
    ("days", 86_400.0),
];

/// Where each field of the generic record is found, if not under its own name.
#[derive(Clone, Debug, Default)]
pub struct Mapping(Vec<(Attr, Source)>);

#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub slot: Slot,
    /// From the site's unit to the field's.
    pub factor: f64,
    pub has_unit: bool,
}

impl Mapping {
    pub fn compile(attributes: &BTreeMap<String, Mapped>, names: &mut Names) -> Result<Self> {
        let fields = || Attr::iter().filter(|attr| attr.is_mappable());
        let mut sources = Vec::new();
        for (name, mapped) in attributes {
            let Some(field) = fields().find(|field| field.name().eq_ignore_ascii_case(name)) else {
                let known: Vec<_> = fields().map(|field| field.name().to_lowercase()).collect();
                bail!("records.attributes.{name}: unknown field; the fields are {}", known.join(", "));
            };
            let (from, unit) = mapped.name_and_unit();
            let factor = unit.map_or(Ok(1.0), |unit| factor(field, unit));
            let factor = factor.with_context(|| format!("records.attributes.{name}"))?;
            sources.push((field, Source { slot: names.add(from), factor, has_unit: unit.is_some() }));
        }
        Ok(Self(sources))
    }

    pub fn source(&self, field: Attr) -> Option<Source> {
        self.0.iter().find(|(mapped, _)| *mapped == field).map(|(_, source)| *source)
    }

    pub fn slot(&self, field: Attr) -> Slot {
        self.source(field).map_or(field.into(), |source| source.slot)
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.0.iter().map(|(_, source)| source.slot)
    }
}

/// What a field measures.
#[derive(Clone, Copy)]
pub enum Dimension {
    /// In MB.
    Size,
    Time {
        unit_s: f64,
    },
}

impl Dimension {
    pub fn of(field: Attr) -> Option<Self> {
        match field {
            Attr::peak_mem_mb
            | Attr::req_mem_mb
            | Attr::peak_disk_mb
            | Attr::req_disk_mb
            | Attr::input_mb
            | Attr::peak_gpu_mem_mb => Some(Self::Size),
            Attr::wall_s | Attr::cpu_s | Attr::start_time | Attr::end_time | Attr::submit_time => {
                Some(Self::Time { unit_s: 1.0 })
            }
            Attr::req_wall_min => Some(Self::Time { unit_s: 60.0 }),
            _ => None,
        }
    }
}

fn factor(field: Attr, unit: &str) -> Result<f64> {
    let (units, field_unit) = match Dimension::of(field).context("this field has no unit")? {
        Dimension::Size => (MEMORY_UNITS_MB, 1.0),
        Dimension::Time { unit_s } => (TIME_UNITS_S, unit_s),
    };
    match units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit)) {
        Some((_, factor)) => Ok(factor / field_unit),
        None => bail!("unknown unit {unit:?}; use one of {:?}", units.iter().map(|(name, _)| name).collect::<Vec<_>>()),
    }
}
