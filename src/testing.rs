//! What the unit tests share.

use proptest::test_runner::{Config, RngSeed};

use crate::model::update::Update;

pub const UPDATE_V1: &str = include_str!("../tests/golden/update-v1.json");

/// For 4 cores, requested with 1,200 min and 8,000 MB: 135 min and 125,550 HS06 s; 2 to 6 cores;
/// 4,250 MB and 500 MB a core; a ladder of 3,950, 4,250 and 8,000 MB.
pub fn update() -> Update {
    serde_json::from_str(UPDATE_V1).unwrap()
}

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
