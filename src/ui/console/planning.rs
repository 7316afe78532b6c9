//! From `f` and `a` to a plan, and what the gate reports of its run.

use super::state::{Console, Overlay};
use crate::{
    actions::{Halt, Permission, Plan, Progress, Request, RunReport},
    repairs::Terms,
    ui::{
        dialog::Dialog,
        effect::Effect,
        menu::{self, Menu},
    },
};

impl Console {
    pub fn planned(&mut self, plan: Result<Plan, Halt>) {
        let permission = self.context.permission.clone().unwrap_or(Permission::Granted);
        let flags = self.context.flags_to_act.clone();
        if plan.is_err() && self.is_running_out_of_sight() {
            self.tell("The run did not start, and nothing was sent. R shows why.");
        }
        match (self.dialog(), plan) {
            (Some(dialog), Ok(plan)) if dialog.is_planning() => {
                *dialog = Dialog::review(plan, &permission, flags.as_deref())
            }
            (Some(dialog), Err(halt)) => dialog.halt(halt),
            _ => {}
        }
    }

    pub fn run_progressed(&mut self, progress: &Progress) {
        self.dialog().into_iter().for_each(|dialog| dialog.progress(progress));
    }

    pub fn run_ended(&mut self, report: &RunReport) {
        if self.is_running_out_of_sight() {
            self.tell("The run has ended. R shows how.");
        }
        self.dialog().into_iter().for_each(|dialog| dialog.end(report));
    }

    pub(super) fn fix(&mut self) -> Option<Effect> {
        let focus = self.trail.current.focus().unwrap_or_default();
        let Some(request) = menu::recommended(&self.scene, &focus) else {
            let finding =
                if focus.finding.is_some() { " Its finding says what to do." } else { "" };
            let menu = if Menu::new(&self.scene, &focus).is_some() {
                " Press a for other actions."
            } else {
                ""
            };
            self.tell(format!("No remedy is recommended.{finding}{menu}"));
            return None;
        };
        self.plan(request)
    }

    pub(super) fn offer_actions(&mut self) {
        match Menu::new(&self.scene, &self.trail.current.focus().unwrap_or_default()) {
            Some(menu) => self.overlay = Some(Overlay::Menu(menu)),
            None => self.tell("There is nothing that chtriage can run for this."),
        }
    }

    pub(super) fn plan(&mut self, request: Request) -> Option<Effect> {
        if self.is_running_out_of_sight() {
            self.tell("A run is going on. R shows it.");
            return None;
        }
        let (mut dialog, has_cluster) = (Dialog::planning(), self.context.permission.is_some());
        if !has_cluster {
            // The snapshot on screen is all there is to plan from.
            match request.remedy(&self.scene, &Terms::draft(&self.scene.history.runs)) {
                Ok(remedy) => dialog = Dialog::of_recording(&remedy),
                Err(why) => dialog.halt(Halt::Refused(why)),
            }
        }
        // A paused screen would show a run that stands still.
        self.resume();
        (self.overlay, self.hidden_run) = (Some(Overlay::Dialog(dialog)), None);
        has_cluster.then_some(Effect::Plan(request))
    }

    pub(super) fn is_running_out_of_sight(&self) -> bool {
        self.hidden_run.as_ref().is_some_and(Dialog::is_running)
    }

    fn dialog(&mut self) -> Option<&mut Dialog> {
        match &mut self.overlay {
            Some(Overlay::Dialog(dialog)) => Some(dialog),
            _ => self.hidden_run.as_mut(),
        }
    }
}
