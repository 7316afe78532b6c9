//! What the console shows, and what a key does to it. Anything slow is asked for as an effect.

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::{
    appearance::Appearance,
    dialog::{Dialog, Stage},
    effect::Effect,
    keys,
    keys::Command,
    listing::Listing,
    panes::{NUMBERED_PANES, PANES, Pane, Row},
    scene::Scene,
};
use crate::{
    actions::{Halt, Order, Permission, Plan, Request, RunReport},
    diagnosis::Snapshot,
    playback::{Playback, Steering},
    report::{Doc, topics},
};

pub(super) enum Overlay {
    Filter,
    /// The key of the row that it follows; the help follows none.
    Page {
        doc: Doc,
        scroll: usize,
        row: Option<String>,
    },
    Menu {
        items: Vec<(String, Request)>,
        cursor: usize,
    },
    Dialog(Dialog),
}

pub struct Console {
    pub(super) scene: Scene,
    pub(super) appearance: Appearance,
    /// `None` where there is no cluster to act on.
    pub(super) permission: Option<Permission>,
    pub(super) playback: Option<Arc<dyn Playback>>,
    pub(super) pane: usize,
    pub(super) listings: [Listing; PANES.len()],
    pub(super) overlay: Option<Overlay>,
    /// A run that goes on out of sight, or has ended there.
    pub(super) hidden_run: Option<Dialog>,
    /// While the screen is paused, the latest snapshot waits here.
    pub(super) held: Option<Arc<Snapshot>>,
    /// Shown until the next key.
    pub(super) message: Option<String>,
    /// A standing word in the header, on the recording.
    pub(super) recording: Option<String>,
    pub(super) page_height: usize,
}

impl Console {
    pub fn new(
        appearance: Appearance,
        permission: Option<Permission>,
        playback: Option<Arc<dyn Playback>>,
    ) -> Self {
        let (scene, listings, overlay, hidden_run, held, message, recording) = Default::default();
        Self {
            scene,
            appearance,
            permission,
            playback,
            pane: 0,
            listings,
            overlay,
            hidden_run,
            held,
            message,
            recording,
            page_height: 10,
        }
    }

    pub fn show(&mut self, snapshot: Arc<Snapshot>) {
        if let Some(held) = &mut self.held {
            *held = snapshot;
            return;
        }
        self.scene = Scene::new(snapshot);
        self.relist();
        let (detail, selected) = (self.detail(), self.listings[self.pane].selected());
        if let (Some(Overlay::Page { doc, row: Some(key), .. }), Some(detail)) =
            (&mut self.overlay, detail)
            && selected.is_some_and(|row| row.key == *key)
        {
            *doc = detail;
        }
    }

    pub fn planned(&mut self, plan: Result<Plan, Halt>) {
        let permission = self.permission.clone().unwrap_or(Permission::Granted);
        match (self.dialog(), plan) {
            (Some(dialog), Ok(plan)) if matches!(dialog.stage, Stage::Planning) => {
                *dialog = Dialog::review(plan, &permission)
            }
            (Some(dialog), Err(halt)) => dialog.halt(halt, &permission),
            _ => {}
        }
    }

    pub(super) fn dialog(&mut self) -> Option<&mut Dialog> {
        match &mut self.overlay {
            Some(Overlay::Dialog(dialog)) => Some(dialog),
            _ => self.hidden_run.as_mut(),
        }
    }

    pub fn run_ended(&mut self, report: &RunReport) {
        if let Some(dialog) = self.dialog() {
            dialog.end(report);
        }
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Effect> {
        self.message = None;
        if key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL) {
            return Some(Effect::Quit);
        }
        let command = keys::command(key);
        let distance = match command {
            Some(Command::Move(by)) => by,
            Some(Command::Page(by)) => by * self.page_height.max(1) as isize,
            _ => 0,
        };
        let is_text = matches!(key.code, KeyCode::Char(_));
        match (&mut self.overlay, command) {
            (Some(Overlay::Dialog(dialog)), Some(Command::Back)) if dialog.is_running() => {
                if matches!(dialog.stage, Stage::AskingToStop) {
                    dialog.stage = Stage::Running;
                }
                self.hidden_run = Some(std::mem::replace(dialog, Dialog::planning()));
                self.overlay = None;
            }
            (Some(Overlay::Filter), _) => self.edit_filter(key.code),
            (Some(_), Some(Command::Back)) => self.overlay = None,
            (Some(Overlay::Dialog(dialog)), _) if distance != 0 && !is_text => {
                dialog.scroll = dialog.scroll.saturating_add_signed(distance)
            }
            (
                Some(Overlay::Dialog(Dialog {
                    stage: Stage::Ended(..) | Stage::Barred(..), ..
                })),
                Some(Command::Open | Command::Quit),
            ) => self.overlay = None,
            (Some(Overlay::Dialog(dialog)), _) => return dialog.press(key),

            (Some(Overlay::Page { scroll, .. }), _) if distance != 0 => {
                *scroll = scroll.saturating_add_signed(distance)
            }
            (Some(Overlay::Page { doc, .. }), Some(Command::Copy)) => {
                return Some(Effect::Copy(doc.plain()));
            }
            (Some(Overlay::Menu { items, cursor }), _) if distance != 0 => {
                *cursor = cursor.saturating_add_signed(distance).min(items.len() - 1)
            }
            (Some(Overlay::Menu { items, cursor }), Some(Command::Open)) => {
                let (_, request) = items.swap_remove(*cursor);
                return self.plan(request);
            }
            (Some(Overlay::Page { row: Some(key), .. }), Some(Command::Fix | Command::Actions))
                if self.listings[self.pane].selected().is_none_or(|row| row.key != *key) =>
            {
                self.message = Some("This has cleared.".into());
            }
            (Some(_), Some(Command::Quit | Command::Open | Command::Help)) => self.overlay = None,
            (None, _) if distance != 0 => self.listings[self.pane].step(distance),
            (_, command) => return self.obey(command?, key.code),
        }
        None
    }

    fn obey(&mut self, command: Command, key: KeyCode) -> Option<Effect> {
        let columns = self.current().columns(&self.scene).len();
        let listing = &mut self.listings[self.pane];
        match command {
            Command::Open => {
                self.overlay = Some(Overlay::Page {
                    row: Some(listing.selected()?.key.clone()),
                    doc: self.detail()?,
                    scroll: 0,
                })
            }
            Command::Help => {
                self.overlay = Some(Overlay::Page { doc: keys::help(), scroll: 0, row: None })
            }
            Command::Fix | Command::Actions => return self.offer(command == Command::Fix),
            Command::Copy => return Some(Effect::Copy(self.detail()?.plain())),
            Command::Filter => self.overlay = Some(Overlay::Filter),
            Command::Back => listing.filter.clear(),
            Command::Sort => {
                listing.sort = listing
                    .sort
                    .map_or(Some(0), |column| Some(column + 1).filter(|&next| next < columns))
            }
            Command::Reverse => listing.reversed = !listing.reversed,
            Command::Pane => {
                self.pane = match key.as_char()?.to_digit(10)? as usize {
                    0 if (NUMBERED_PANES..PANES.len() - 1).contains(&self.pane) => self.pane + 1,
                    0 => NUMBERED_PANES,
                    digit => digit - 1,
                };
                self.overlay = None;
            }
            Command::NextPane(by) => {
                (self.pane, self.overlay) =
                    ((self.pane + PANES.len()).saturating_add_signed(by) % PANES.len(), None)
            }
            Command::Theme => {
                self.appearance.next_theme();
                self.message = Some(format!("Theme: {}", self.appearance.theme().name));
            }
            Command::Pause | Command::Steer(_) => {
                return self.steer(if let Command::Steer(steering) = command {
                    steering
                } else {
                    Steering::TogglePause
                });
            }
            Command::ListFailpoints => {
                return self.plan(Request::Act { order: Order::ListFailpoints, nodes: Vec::new() });
            }
            Command::ShowRun => match self.hidden_run.take() {
                Some(dialog) => self.overlay = Some(Overlay::Dialog(dialog)),
                None => self.message = Some("No run is hidden. 7 shows the journal.".into()),
            },
            Command::Refresh => return Some(Effect::Refresh),
            Command::SaveReport => return Some(Effect::SaveReport(self.scene.snapshot.clone())),
            Command::SaveRecording => return Some(Effect::SaveRecording),
            Command::Quit if self.hidden_run.as_ref().is_some_and(Dialog::is_running) => {
                self.message =
                    Some("A run is going on. R shows it; ctrl-c stops it and quits.".into())
            }
            Command::Quit => return Some(Effect::Quit),
            Command::Move(_) | Command::Page(_) => {}
        }
        self.relist();
        None
    }

    fn steer(&mut self, steering: Steering) -> Option<Effect> {
        match (&self.playback, steering) {
            (Some(playback), _) => playback.steer(steering),
            (None, Steering::TogglePause) => match self.held.take() {
                Some(latest) => self.show(latest),
                None => self.held = Some(self.scene.snapshot.clone()),
            },
            (None, _) => {
                self.message = Some("Time can be steered only in a demo or a replay.".into())
            }
        }
        self.playback.as_ref().map(|_| Effect::Refresh)
    }

    fn edit_filter(&mut self, key: KeyCode) {
        let listing = &mut self.listings[self.pane];
        match key {
            KeyCode::Char(c) => listing.filter.push(c),
            KeyCode::Backspace => _ = listing.filter.pop(),
            KeyCode::Esc => (listing.filter, self.overlay) = (String::new(), None),
            KeyCode::Enter | KeyCode::Down | KeyCode::Up => self.overlay = None,
            _ => {}
        }
        self.relist();
    }

    /// Opens the first of the row's cures, or a menu of all that can be done to it.
    fn offer(&mut self, first_cure: bool) -> Option<Effect> {
        let row = self.listings[self.pane].selected()?;
        let mut items = self.cures(row);
        if first_cure && !items.is_empty() {
            return self.plan(items.swap_remove(0).1);
        }
        if let Some(table) = row.table.as_ref().filter(|_| !first_cure) {
            let nodes = row.node.as_ref().map_or("every node", |node| self.scene.short(node));
            let act = |order: Order| {
                (
                    format!("{order} on {nodes}"),
                    Request::Act { order, nodes: row.node.iter().cloned().collect() },
                )
            };
            let replicas = self.scene.history.tables_named(table);
            items.extend(
                replicas
                    .first()
                    .map(|replica| Order::all_for(replica.table))
                    .into_iter()
                    .flatten()
                    .map(act),
            );
        }
        if items.is_empty() {
            self.message = Some(
                "There is nothing that chtriage can run for this. Enter shows what to do.".into(),
            );
        } else {
            self.overlay = Some(Overlay::Menu { items, cursor: 0 });
        }
        None
    }

    fn cures(&self, row: &Row) -> Vec<(String, Request)> {
        let finding = row.finding.as_ref().and_then(|id| self.scene.diagnosis.finding(id));
        let remedies = finding.into_iter().flat_map(|finding| {
            let fix = |name: &String| Request::Fix {
                finding: finding.id.clone(),
                remedy: Some(name.clone()),
            };
            crate::remedies::of_finding(finding).into_iter().map(move |remedy| {
                (format!("{}: {}", remedy.name, remedy.summary), fix(&remedy.name))
            })
        });
        let own = row.action.clone().map(|order| {
            (order.to_string(), Request::Act { order, nodes: row.node.iter().cloned().collect() })
        });
        remedies.chain(own).collect()
    }

    fn plan(&mut self, request: Request) -> Option<Effect> {
        if self.hidden_run.as_ref().is_some_and(Dialog::is_running) {
            self.message = Some("A run is going on. R shows it.".into());
            return None;
        }
        self.hidden_run = None;
        let mut dialog = Dialog::planning();
        // With no cluster to read, the snapshot on screen is all there is to plan from.
        match self
            .permission
            .is_none()
            .then(|| request.remedy(&self.scene, &self.scene.history.runs))
        {
            Some(Ok(remedy)) => {
                dialog.stage = Stage::Barred(
                    "This is a recording: nothing can be run.".into(),
                    topics::script(&remedy),
                );
                (dialog.title, dialog.body) = (remedy.name.clone(), topics::steps(&remedy));
            }
            Some(Err(why)) => dialog.halt(Halt::Refused(why), &Permission::Granted),
            None => {}
        }
        self.overlay = Some(Overlay::Dialog(dialog));
        self.permission.as_ref().map(|_| Effect::Plan(request))
    }

    pub(super) fn current(&self) -> &'static dyn Pane {
        PANES[self.pane]
    }

    pub(super) fn detail(&self) -> Option<Doc> {
        self.current().detail(&self.scene, self.listings[self.pane].selected()?.index)
    }

    fn relist(&mut self) {
        let is_open = matches!(self.overlay, Some(Overlay::Page { row: Some(_), .. }));
        self.listings[self.pane].rebuild(PANES[self.pane], &self.scene, !is_open);
    }
}
