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

/// Checks the generated part of a page of the manual. With `UPDATE_DOCS=1` it writes that part.
pub fn assert_generated(page: &str, expected: &str) {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(page);
    let text = std::fs::read_to_string(&path).unwrap();
    let opening = text.find("<!-- generated from").unwrap();
    let start = opening + text[opening..].find('\n').unwrap() + 1;
    let end = text.find("<!-- end of generated text -->").unwrap();
    let fresh = format!("{}{expected}\n{}", &text[..start], &text[end..]);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, fresh).unwrap();
    } else {
        assert!(fresh == text, "{page} is stale; run UPDATE_DOCS=1 cargo test --lib manual");
    }
}
