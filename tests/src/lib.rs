//! Drives the real `pulse` binary, for the tests in `end_to_end/`.

mod compare;
mod session;
mod workspace;

pub use compare::{assert_close, difference};
pub use session::Session;
pub use workspace::Workspace;

use proptest::test_runner::{Config, RngSeed};

/// The arguments of a command line that needs no quotes.
pub fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

/// The codes of an envelope's `errors` or `warnings`.
pub fn codes(entries: &serde_json::Value) -> Vec<&str> {
    let entries = entries.as_array().into_iter().flatten();
    entries.filter_map(|entry| entry["code"].as_str()).collect()
}

/// A property test that tries the same `cases` on every run.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 100,
        ..Config::default()
    }
}

/// A well-mixed number that is the same on every run (SplitMix64), for data too large to shrink.
pub fn scramble(seed: u64) -> u64 {
    let mut bits = seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}
