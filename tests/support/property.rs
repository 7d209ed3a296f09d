//! Settings for property tests.

use proptest::test_runner::{Config, RngSeed};

/// The same `cases` inputs on every run. `PROPTEST_RNG_SEED` and `PROPTEST_CASES` explore others.
pub fn seeded(cases: u32) -> Config {
    proptest::test_runner::contextualize_config(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_time: 60_000,
        ..Config::default()
    })
}
