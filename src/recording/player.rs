//! Plays a recording to the console, with pause, speed, step and seek.

use std::{sync::Arc, time::Duration};

use tokio::sync::watch;

use super::load::{Cursor, Recording};
use crate::{
    diagnosis::Snapshot,
    model::{Moment, text::span},
    playback::{Playback, Steering, Tempo},
};

const FRAME: Duration = Duration::from_millis(250);
/// The first answers take a moment, and nobody wants to watch them arrive.
const LEAD_IN: Duration = Duration::from_secs(1);

pub struct Player {
    recording: Arc<Recording>,
    position: watch::Sender<(Moment, Tempo)>,
}

impl Player {
    pub fn start(
        recording: Recording,
        stuck_after: Duration,
    ) -> (Arc<Self>, watch::Receiver<Arc<Snapshot>>) {
        let opening = (recording.start() + LEAD_IN).min(recording.end());
        let (position, mut moved) = watch::channel((opening, Tempo::default()));
        let player = Arc::new(Self { recording: recording.into(), position });
        let (publisher, snapshots) = watch::channel(Arc::default());
        let driver = player.clone();
        tokio::spawn(async move {
            let mut cursor = Cursor::default();
            while !publisher.is_closed() {
                let (at, tempo) = *moved.borrow_and_update();
                if at < cursor.history.now {
                    cursor = Cursor::default();
                }
                publisher.send_replace(cursor.advance(&driver.recording, at, stuck_after).into());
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

    fn narration(&self) -> Option<String> {
        let ending = match (self.position.borrow().0 >= self.recording.end(), self.recording.is_cut)
        {
            (false, _) => "A recording.",
            (true, false) => "The end.",
            (true, true) => "The end: the file was cut short here.",
        };
        Some(format!("{ending} Pause: space   Step: , .   Seek: [ ]   Speed: + -"))
    }

    fn steer(&self, steering: Steering) {
        match steering {
            Steering::Jump(seconds) => self.shift(seconds.saturating_mul(1000)),
            _ => self.position.send_modify(|(_, tempo)| tempo.steer(steering)),
        }
    }
}
