//! Drives the real `pulse` binary, for the tests in `end_to_end/`.

mod compare;
mod session;
mod workspace;

pub use compare::{assert_close, difference};
pub use session::Session;
pub use workspace::Workspace;

use proptest::test_runner::{Config, RngSeed};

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
