//! One copy of each database and table name. Every node repeats them in every reading, so
//! sharing them saves memory, and keeps a diagnosis of a large cluster in the processor's cache.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use serde::{Deserialize, Deserializer};

static KNOWN: LazyLock<Mutex<foldhash::HashSet<Arc<str>>>> = LazyLock::new(Mutex::default);

pub fn intern(text: &str) -> Arc<str> {
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(shared) = known.get(text) {
        return shared.clone();
    }
    // Before the set grows, it lets go of the names that nothing else holds.
    if known.len() == known.capacity() {
        known.retain(|name| Arc::strong_count(name) > 1);
        let in_use = known.len();
        known.reserve(in_use);
    }
    let shared = Arc::<str>::from(text);
    known.insert(shared.clone());
    shared
}

pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Arc<str>, D::Error> {
    String::deserialize(from).map(|text| intern(&text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_in_use_is_shared_and_the_others_are_forgotten() {
        let kept = intern("kept");
        (0..100_000).for_each(|number| _ = intern(&format!("temporary_{number}")));
        assert!(Arc::ptr_eq(&kept, &intern("kept")));
        assert!(KNOWN.lock().unwrap().len() < 20_000);
    }
}
