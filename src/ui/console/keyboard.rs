//! What each key does. The layer on top turns it into a command, or takes it as text.

use crossterm::event::{KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::{
    state::{Console, Overlay},
    trail::View,
};
use crate::{
    actions::Request,
    playback::Steering,
    repairs,
    ui::{
        effect::Effect,
        goto::GoTo,
        input::Input,
        keys::{Command, Layer, Motion},
        listing::Listing,
        pages::{self, Page},
        place::PaneId,
        tabs,
    },
};

/// Wide enough that a copied page loses no column.
const COPY_WIDTH: usize = 240;

impl Console {
    pub fn press(&mut self, key: KeyEvent) -> Option<Effect> {
        self.message = None;
        if key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL) {
            return Some(Effect::Quit);
        }
        let layer = self.layer();
        if key.kind != KeyEventKind::Press && matches!(layer, Layer::Confirm | Layer::AskToStop) {
            return None;
        }
        match (layer.command(key), &mut self.overlay) {
            (Some(command), _) => return self.obey(command, key.code),
            (None, Some(Overlay::Dialog(dialog))) => dialog.type_key(key),
            (None, _) => self.edit(|input| input.edit(key)),
        }
        None
    }

    pub fn paste(&mut self, text: &str) {
        if matches!(self.layer(), Layer::Filter | Layer::GoTo) {
            self.edit(|input| input.paste(text));
        } else {
            self.tell("A paste is ignored here: type it.");
        }
    }

    fn obey(&mut self, command: Command, key: KeyCode) -> Option<Effect> {
        match command {
            Command::Accept => return self.accept(),
            Command::Back => self.back(),
            Command::Move(motion) => self.step(motion),
            Command::Sideways(by) => self.sideways(by),
            Command::Pane => self.go_to_digit(key.as_char()?.to_digit(10)? as usize),
            Command::GoTo => self.overlay = Some(Overlay::GoTo(GoTo::new(&self.scene))),
            Command::Fix => return self.fix(),
            Command::Actions => self.offer_actions(),
            Command::Filter => self.overlay = Some(Overlay::Filter),
            Command::Sort => {
                if let View::List(listing) = &mut self.trail.current {
                    listing.sort_by_next_column(&self.scene);
                    listing.refresh(&self.scene);
                }
            }
            Command::Reverse => {
                self.rearrange(|listing| listing.is_reversed = !listing.is_reversed)
            }
            Command::Copy => return self.text_to_copy().map(Effect::Copy),
            Command::CopyCommandLine => {
                let Some(Overlay::Dialog(dialog)) = &self.overlay else { return None };
                return dialog.command().map(|command| Effect::Copy(command.join(" ")));
            }
            Command::StopRun => {
                if let Some(Overlay::Dialog(dialog)) = &mut self.overlay {
                    dialog.ask_to_stop(true);
                }
            }
            Command::ShowRun => match self.hidden_run.take() {
                Some(dialog) => self.overlay = Some(Overlay::Dialog(dialog)),
                None => self.tell("No run is hidden. 7 shows the journal."),
            },
            Command::Pause => return self.steer(Steering::TogglePause),
            Command::Steer(steering) => return self.steer(steering),
            Command::Refresh => return Some(Effect::Refresh),
            Command::ListFailpoints => {
                return self.plan(Request::Act {
                    order: repairs::LIST_FAILPOINTS.of("all"),
                    nodes: Vec::new(),
                });
            }
            Command::SaveReport => return Some(Effect::SaveReport(self.scene.snapshot.clone())),
            Command::SaveRecording => return Some(Effect::SaveRecording),
            Command::Theme => {
                self.appearance.next_theme();
                self.tell(format!("Theme: {}", self.appearance.theme().name));
            }
            Command::Mouse => {
                self.appearance.uses_mouse = !self.uses_mouse();
                self.tell(if self.uses_mouse() {
                    "The mouse is on."
                } else {
                    "The mouse is off: the terminal can select text."
                });
            }
            Command::Help if self.trail.current.place() == PaneId::Keys.into() => self.up(),
            Command::Help => self.go(PaneId::Keys.into()),
            Command::Quit if self.trail.depth() > 0 => self.up(),
            Command::Quit if self.is_running_out_of_sight() => {
                self.tell("A run is going on. R shows it; ctrl-c stops it and quits.")
            }
            Command::Quit => return Some(Effect::Quit),
        }
        None
    }

    fn accept(&mut self) -> Option<Effect> {
        match &mut self.overlay {
            Some(Overlay::Dialog(dialog)) => dialog.accept(self.scene.history.now),
            _ => self.open(),
        }
    }

    /// All that Enter does outside the dialog. It can lead to a plan, and never to a run.
    pub(super) fn open(&mut self) -> Option<Effect> {
        match &mut self.overlay {
            Some(Overlay::Dialog(_)) => {}
            Some(Overlay::Filter) => self.overlay = None,
            Some(Overlay::GoTo(go_to)) => {
                go_to.chosen().into_iter().for_each(|place| self.go(place))
            }
            Some(Overlay::Menu(menu)) => {
                return menu.accept().and_then(|request| self.plan(request));
            }
            None => self.trail.current.next_place().into_iter().for_each(|place| self.go(place)),
        }
        None
    }

    fn back(&mut self) {
        let has_filter = !self.trail.current.filter().text().is_empty();
        match self.overlay.take() {
            Some(Overlay::Dialog(mut dialog)) if dialog.is_running() => {
                if dialog.ask_to_stop(false) {
                    self.overlay = Some(Overlay::Dialog(dialog));
                } else {
                    self.hidden_run = Some(dialog);
                }
            }
            Some(Overlay::Dialog(_) | Overlay::GoTo(_) | Overlay::Menu(_)) => {}
            None if !has_filter => self.up(),
            None | Some(Overlay::Filter) => {
                self.trail.current.edit_filter(&self.scene, |filter| *filter = Input::default())
            }
        }
    }

    /// One step back along the trail, and from a pane to the overview.
    fn up(&mut self) {
        match self.trail.depth().checked_sub(1) {
            Some(depth) => self.trail.back_to(&self.scene, depth),
            None => self.go(PaneId::Overview.into()),
        }
    }

    pub(super) fn step(&mut self, motion: Motion) {
        match (&mut self.overlay, &mut self.trail.current) {
            (Some(Overlay::Dialog(dialog)), _) => {
                dialog.scroll = motion.from(dialog.scroll, self.shown.page_size.1.saturating_sub(4))
            }
            (Some(Overlay::GoTo(go_to)), _) => go_to.step(motion),
            (Some(Overlay::Menu(menu)), _) => menu.step(motion),
            (Some(Overlay::Filter) | None, View::List(listing)) => {
                listing.step(&self.scene, motion)
            }
            (Some(Overlay::Filter) | None, View::Page(reading)) => reading.step(motion),
        }
    }

    fn sideways(&mut self, by: isize) {
        if let Some(Overlay::Menu(menu)) = &mut self.overlay {
            return menu.choose_node(by);
        }
        self.go(tabs::step(&self.scene, self.trail.pane(), by).into());
    }

    fn go_to_digit(&mut self, digit: usize) {
        let after = self.trail.pane().position() + 1;
        let position = match digit {
            0 if (PaneId::NUMBERED..PaneId::TABS.len()).contains(&after) => after,
            0 => PaneId::NUMBERED,
            digit => digit - 1,
        };
        self.go(PaneId::TABS[position].into());
    }

    fn edit(&mut self, change: impl FnOnce(&mut Input)) {
        match &mut self.overlay {
            Some(Overlay::Filter) => self.trail.current.edit_filter(&self.scene, change),
            Some(Overlay::GoTo(go_to)) => {
                change(&mut go_to.input);
                go_to.search();
            }
            Some(Overlay::Menu(_) | Overlay::Dialog(_)) | None => {}
        }
    }

    fn rearrange(&mut self, change: impl FnOnce(&mut Listing)) {
        if let View::List(listing) = &mut self.trail.current {
            change(listing);
            listing.refresh(&self.scene);
        }
    }

    fn text_to_copy(&self) -> Option<String> {
        match (&self.overlay, &self.trail.current) {
            (Some(Overlay::Dialog(dialog)), _) => Some(dialog.sql.clone()),
            (_, View::List(listing)) => {
                Some(listing.pane.pane().detail(&self.scene, listing.selected()?.0)?.plain())
            }
            (_, View::Page(reading)) => Some(
                pages::build(
                    &self.scene,
                    &reading.place,
                    Page::blank(COPY_WIDTH, reading.filter.text()),
                )
                .as_ref()
                .unwrap_or(&reading.page)
                .plain(),
            ),
        }
    }

    fn steer(&mut self, steering: Steering) -> Option<Effect> {
        match (&self.context.playback, steering) {
            (Some(playback), _) => playback.steer(steering),
            (None, Steering::TogglePause) if self.held.is_some() => self.resume(),
            (None, Steering::TogglePause) => self.held = Some(self.scene.snapshot.clone()),
            (None, _) => self.tell("This key works only in a simulated demo or a replay."),
        }
        self.context.playback.as_ref().map(|_| Effect::Refresh)
    }
}
