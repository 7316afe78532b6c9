//! Plays a recording to the console, with pause, speed, step and seek.

use std::{sync::Arc, time::Duration};

use tokio::sync::watch;

use super::{
    cursor::Cursor,
    load::{Ending, Recording},
    marks::marks,
};
use crate::{
    diagnosis::Snapshot,
    model::{Moment, text::span},
    playback::{Mark, MarkKind, Playback, Steering, Tempo, Track},
};

const FRAME: Duration = Duration::from_millis(250);
/// The first answers take a moment, and nobody wants to watch them arrive.
const LEAD_IN: Duration = Duration::from_secs(1);

pub struct Player {
    recording: Arc<Recording>,
    marks: Arc<[Mark]>,
    position: watch::Sender<(Moment, Tempo)>,
}

impl Player {
    /// Paused at `at`, or playing from the first incident.
    pub fn start(
        recording: Recording,
        stuck_after: Duration,
        at: Option<Moment>,
    ) -> (Arc<Self>, watch::Receiver<Arc<Snapshot>>) {
        let marks: Arc<[Mark]> = marks(&recording, stuck_after).into();
        let first_incident = marks.iter().find(|mark| matches!(mark.kind, MarkKind::Fault(_)));
        let opening = at
            .or(first_incident.map(|mark| mark.at))
            .unwrap_or((recording.start() + LEAD_IN).min(recording.end()));
        let mut tempo = Tempo::default();
        if at.is_some() {
            tempo.pause();
        }
        let (position, mut moved) = watch::channel((opening, tempo));
        let player = Arc::new(Self { recording: recording.into(), marks, position });
        let (publisher, snapshots) = watch::channel(Arc::default());
        let driver = player.clone();
        tokio::spawn(async move {
            let mut cursor = Cursor::new(&driver.recording, stuck_after);
            while !publisher.is_closed() {
                let (at, tempo) = *moved.borrow_and_update();
                publisher.send_replace(cursor.go_to(at, |_| {}).into());
                let is_playing = !tempo.is_paused() && at < driver.recording.end();
                tokio::select! {
                    _ = moved.changed() => {}
                    () = tokio::time::sleep(FRAME), if is_playing => driver.shift(tempo.scale(FRAME).as_millis() as i64),
                    () = publisher.closed() => {}
                }
            }
        });
        (player, snapshots)
    }

    /// It pauses there, so that the next jump starts from the mark.
    fn go_to(&self, mark: Option<&Mark>) {
        if let Some(mark) = mark {
            self.position.send_modify(|(at, tempo)| {
                *at = mark.at;
                tempo.pause();
            });
        }
    }

    fn shift(&self, milliseconds: i64) {
        let (start, end) = (self.recording.start(), self.recording.end());
        self.position.send_modify(|(at, _)| {
            *at = Moment(at.0.saturating_add(milliseconds)).clamp(start, end)
        });
    }
}

impl Playback for Player {
    fn label(&self) -> String {
        let ((at, tempo), start) = (*self.position.borrow(), self.recording.start());
        format!(
            "REPLAY {}/{}{tempo}",
            span(at.since(start)),
            span(self.recording.end().since(start))
        )
    }

    fn caption(&self) -> Option<String> {
        let (at, tempo) = *self.position.borrow();
        let here: Vec<_> =
            self.marks.iter().filter(|mark| mark.at == at).map(|mark| mark.text.as_str()).collect();
        if tempo.is_paused() && !here.is_empty() {
            return Some(format!("Next, previous event: n N   Here: {}", here.join("; ")));
        }
        let ending = match (at >= self.recording.end(), self.recording.ending) {
            (false, _) => "A recording.",
            (true, Ending::Whole) => "The end.",
            (true, Ending::Running) => "The end so far: it is still being recorded.",
            (true, Ending::Cut) => "The end: the file was cut short here.",
            (true, Ending::Damaged) => "The end: the file is damaged here.",
        };
        Some(format!("{ending} Events: n N   Pause: space   Step: , .   Seek: [ ]   Speed: + -"))
    }

    fn steer(&self, steering: Steering) {
        let at = self.position.borrow().0;
        match steering {
            Steering::Jump(seconds) => self.shift(seconds.saturating_mul(1000)),
            Steering::NextMark => self.go_to(self.marks.iter().find(|mark| mark.at > at)),
            Steering::PreviousMark => self.go_to(self.marks.iter().rfind(|mark| mark.at < at)),
            Steering::TogglePause | Steering::Faster | Steering::Slower => {
                self.position.send_modify(|(_, tempo)| tempo.steer(steering))
            }
        }
    }

    fn track(&self) -> Option<Track> {
        let (start, end) = (self.recording.start(), self.recording.end());
        Some(Track { start, end, at: self.position.borrow().0, marks: self.marks.clone() })
    }
}
