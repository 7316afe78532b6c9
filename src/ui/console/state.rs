//! Everything that a frame is drawn from.

use std::{collections::BTreeSet, sync::Arc};

use ratatui::layout::Rect;

use super::trail::{Trail, View};
use crate::{
    actions::Permission,
    diagnosis::Snapshot,
    model::NodeId,
    playback::Playback,
    sources::Source,
    ui::{
        appearance::Appearance,
        dialog::Dialog,
        goto::GoTo,
        keys::Layer,
        menu::Menu,
        narration::{Demo, Topic},
        place::{About, Hit, PaneId, Place},
        scene::Scene,
        vitals::Vitals,
    },
};

/// What the console is open on.
#[derive(Clone, Default)]
pub struct Context {
    /// `None` where there is no cluster to act on.
    pub permission: Option<Permission>,
    /// The flags with which another terminal may act, where this one may not.
    pub flags_to_act: Option<Vec<String>>,
    pub playback: Option<Arc<dyn Playback>>,
    pub demo: Option<Demo>,
}

pub enum Overlay {
    Filter,
    GoTo(GoTo),
    Menu(Menu),
    Dialog(Dialog),
}

/// What the last frame has left for the next key, click or read.
pub struct Shown {
    /// Later ones lie on top.
    pub hits: Vec<(Rect, Hit)>,
    pub wants: Vec<(NodeId, Source)>,
    /// The width and height of a page's text.
    pub page_size: (usize, usize),
}

pub struct Console {
    pub(in crate::ui) context: Context,
    pub(in crate::ui) appearance: Appearance,
    pub(in crate::ui) scene: Scene,
    pub(in crate::ui) vitals: Vitals,
    pub(in crate::ui) trail: Trail,
    pub(in crate::ui) overlay: Option<Overlay>,
    /// A run that goes on out of sight, or has ended there.
    pub(in crate::ui) hidden_run: Option<Dialog>,
    /// While the screen is paused, the latest snapshot waits here.
    pub(in crate::ui) held: Option<Arc<Snapshot>>,
    /// Shown until the next key.
    pub(in crate::ui) message: Option<String>,
    /// A standing word in the header, on the recording.
    pub(in crate::ui) recording: Option<String>,
    pub(in crate::ui) shown: Shown,
}

impl Console {
    pub fn new(appearance: Appearance, context: Context) -> Self {
        let (scene, vitals, overlay, hidden_run, held, message, recording) = Default::default();
        let shown = Shown { hits: Vec::new(), wants: Vec::new(), page_size: (74, 19) };
        Self {
            context,
            appearance,
            scene,
            vitals,
            trail: Trail::new(),
            overlay,
            hidden_run,
            held,
            message,
            recording,
            shown,
        }
    }

    pub fn show(&mut self, snapshot: Arc<Snapshot>) {
        match &mut self.held {
            Some(held) => *held = snapshot,
            None => {
                self.vitals.follow(&snapshot.history);
                self.scene = Scene::new(snapshot);
                self.trail.current.refresh(&self.scene);
            }
        }
    }

    /// The details that the last frame would have shown.
    pub fn wanted(&self) -> BTreeSet<(NodeId, Source)> {
        self.shown.wants.iter().cloned().collect()
    }

    pub fn uses_mouse(&self) -> bool {
        self.appearance.uses_mouse
    }

    pub(in crate::ui) fn layer(&self) -> Layer {
        match (&self.overlay, &self.trail.current) {
            (Some(Overlay::Filter), _) => Layer::Filter,
            (Some(Overlay::GoTo(_)), _) => Layer::GoTo,
            (Some(Overlay::Menu(_)), _) => Layer::Menu,
            (Some(Overlay::Dialog(dialog)), _) => dialog.layer(),
            (None, View::List(_)) => Layer::List,
            (None, View::Page(_)) => Layer::Page,
        }
    }

    /// A demo's narration, or what happened at this point of a recording.
    pub(in crate::ui) fn caption(&self) -> Option<String> {
        let Some(demo) = self.context.demo else {
            return self.context.playback.as_ref()?.caption();
        };
        let selected = self
            .trail
            .current
            .focus()
            .and_then(|focus| self.scene.diagnosis.finding(&focus.finding?));
        let topic = match &self.overlay {
            Some(Overlay::Dialog(dialog)) if dialog.is_running() || dialog.has_run() => Topic::Run,
            Some(Overlay::Dialog(_)) => Topic::Plan,
            _ => Topic::Selection(selected),
        };
        let takes_f = self.overlay.is_none() && !self.is_running_out_of_sight();
        Some(demo.narrate(&self.scene, topic, selected.filter(|_| takes_f)))
    }

    /// A pane starts a new trail. Anything else is one step deeper.
    pub(super) fn go(&mut self, place: Place) {
        self.overlay = None;
        match place {
            Place::List(pane, about) if about == About::default() && pane != PaneId::Keys => {
                self.trail.switch_to(&self.scene, pane)
            }
            place => {
                if !self.trail.push(&self.scene, place, self.shown.page_size) {
                    self.tell("That is gone: it has ended, or it can no longer be seen.");
                }
            }
        }
    }

    pub(super) fn resume(&mut self) {
        if let Some(latest) = self.held.take() {
            self.show(latest);
        }
    }

    pub(in crate::ui) fn tell(&mut self, message: impl Into<String>) {
        self.message = Some(message.into());
    }
}
