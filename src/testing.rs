//! What the unit tests share.

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run, unless `PROPTEST_RNG_SEED` or `PROPTEST_CASES` asks for others.
pub fn seeded(cases: u32) -> Config {
    let asked = Config::default();
    Config {
        cases: if std::env::var_os("PROPTEST_CASES").is_some() { asked.cases } else { cases },
        rng_seed: if asked.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { asked.rng_seed },
        failure_persistence: None,
        ..asked
    }
}
