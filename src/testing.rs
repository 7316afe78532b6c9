//! What the property tests share.

use proptest::{prelude::*, test_runner::RngSeed};

/// The same cases on every run, and few enough to be quick.
pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(20_260_701),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Text that is rich in what SQL, terminals and templates give a meaning to.
pub fn awkward_text() -> impl Strategy<Value = String> {
    "([a-z0-9 ]|['\"`\\\\.?{}();,=*/#$%<>|&\\[\\]:@-]|[\\x00-\\x1f\\x7f-\\x9f]|\\PC){0,24}"
}
