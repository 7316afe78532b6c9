//! Turns the events of a version 1 recording into today's.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    history::{Event, Sample, Update},
    sources::{Answer, Reading, Source},
};

/// Version 1 cut these lists at this length, and did not say so.
const SILENT_CAPS: [(Source, usize); 4] = [
    (Source::Queue, 300),
    (Source::Mutations, 2000),
    (Source::Processes, 500),
    (Source::Work, 1000),
];

/// A recording is judged by what it holds, so only the sources of its time are expected.
pub fn opening() -> Update {
    Update::Expected(
        [
            Source::Pulse,
            Source::Access,
            Source::Tables,
            Source::Processes,
            Source::Replicas,
            Source::Queue,
            Source::Mutations,
        ]
        .into(),
    )
}

pub fn event(line: &[u8]) -> serde_json::Result<Event> {
    let mut event: Value = serde_json::from_slice(line)?;
    if let Some(sample) = event.pointer_mut("/news/sample") {
        name_reading_after_source(sample);
    }
    let mut event: Event = serde_json::from_value(event)?;
    if let Update::Sample(Sample { source, answer, .. }) = &mut event.update
        && let Answer::Read(reading) = answer
    {
        let length = reading.rows();
        if SILENT_CAPS.contains(&(source.clone(), length)) {
            *answer =
                Answer::Cut(reading.clone(), format!("only its first {length} rows were read"));
        } else if let Reading::Work(all) = Arc::make_mut(reading) {
            all.sort_by(|a, b| a.table.cmp(&b.table));
        }
    }
    Ok(event)
}

/// Several sources shared one name for their readings.
fn name_reading_after_source(sample: &mut Value) {
    let source = match &sample["source"] {
        Value::Object(with_argument) => with_argument.keys().next().cloned(),
        plain => plain.as_str().map(Into::into),
    };
    let reading = sample.pointer_mut("/answer/read").and_then(Value::as_object_mut);
    if let (Some(source), Some(reading)) =
        (source, reading.filter(|reading| !reading.contains_key("absent")))
    {
        *reading =
            std::mem::take(reading).into_iter().map(|(_, rows)| (source.clone(), rows)).collect();
    }
}
