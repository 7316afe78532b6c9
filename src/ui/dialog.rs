//! The way from a plan to its run. No single key, repeat or paste gets through it.

use crossterm::event::{KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::effect::Effect;
use crate::{
    actions::{Confirmed, Halt, Permission, Plan, Progress, RunReport},
    report::{Doc, Role, topics},
};

const FORCE: &str = "force";

pub struct Dialog {
    pub title: String,
    pub body: Doc,
    pub scroll: usize,
    pub stage: Stage,
}

pub enum Stage {
    Planning,
    /// It cannot run, for this reason. Its SQL can still be copied.
    Barred(String, String),
    Confirming {
        plan: Box<Plan>,
        typed: String,
        /// Set once the name has been typed, while a danger waits for the second word.
        confirmed: Option<Confirmed>,
        was_wrong: bool,
    },
    Running,
    /// The operator has asked to stop the run, and has yet to confirm.
    AskingToStop,
    Stopping,
    Ended(Role, String),
}

impl Dialog {
    pub fn planning() -> Self {
        Self { title: "Plan".into(), body: Doc::default(), scroll: 0, stage: Stage::Planning }
    }

    pub fn review(plan: Plan, permission: &Permission) -> Self {
        let (title, body) =
            (format!("{} on {}", plan.remedy.name, plan.remedy.target), topics::plan(&plan));
        let stage = match permission {
            _ if !plan.refusals.is_empty() => {
                Stage::Barred("It cannot run: see above.".into(), topics::script(&plan.remedy))
            }
            Permission::Denied(why) => Stage::Barred(why.clone(), topics::script(&plan.remedy)),
            Permission::Granted => Stage::Confirming {
                plan: plan.into(),
                typed: String::new(),
                confirmed: None,
                was_wrong: false,
            },
        };
        Self { title, body, scroll: 0, stage }
    }

    pub fn halt(&mut self, halt: Halt, permission: &Permission) {
        match halt {
            Halt::Changed(plan) => {
                *self = Self::review(*plan, permission);
                let plan = std::mem::take(&mut self.body);
                self.body
                    .line(
                        Role::Warning,
                        "The cluster has changed, so nothing was sent. This is the new plan.",
                    )
                    .append(plan);
            }
            Halt::Refused(_) | Halt::Journal(_) => {
                self.body.line(Role::Failure, halt.to_string());
                self.stage = Stage::Ended(Role::Failure, "Nothing was sent.".into());
            }
        }
    }

    pub fn progress(&mut self, progress: &Progress) {
        self.body.append(topics::progress(progress));
        self.scroll = usize::MAX;
    }

    pub fn end(&mut self, report: &RunReport) {
        self.body.append(topics::run_end(report));
        self.scroll = usize::MAX;
        let (role, verdict) = topics::aftermath(&report.aftermath);
        self.stage = Stage::Ended(role, verdict);
    }

    pub fn is_running(&self) -> bool {
        matches!(self.stage, Stage::Running | Stage::AskingToStop | Stage::Stopping)
    }

    /// Any key but those that scroll, and Esc.
    pub fn press(&mut self, key: KeyEvent) -> Option<Effect> {
        let is_chord = key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        match (&mut self.stage, key.code) {
            _ if key.kind != KeyEventKind::Press => {}
            (Stage::Barred(_, script), KeyCode::Char('y')) => {
                return Some(Effect::Copy(script.clone()));
            }
            (Stage::Confirming { plan, .. }, KeyCode::Char('y')) if is_chord => {
                return Some(Effect::Copy(topics::script(&plan.remedy)));
            }
            (Stage::Confirming { typed, .. }, KeyCode::Char(c))
                if !is_chord && typed.len() < 1000 =>
            {
                typed.push(c)
            }
            (Stage::Confirming { typed, .. }, KeyCode::Backspace) => _ = typed.pop(),
            (Stage::Confirming { plan, typed, confirmed, was_wrong }, KeyCode::Enter) => {
                let typed = std::mem::take(typed);
                let is_forced = confirmed.is_some() && typed == FORCE;
                *confirmed = confirmed.take().or_else(|| plan.confirm(&typed));
                *was_wrong = confirmed.is_none();
                let confirmed = confirmed.clone()?;
                self.scroll = 0;
                if is_forced || plan.dangers.is_empty() {
                    (self.stage, self.body) = (Stage::Running, Doc::default());
                    return Some(Effect::Run(confirmed.forced(is_forced)));
                }
            }
            (Stage::Running, KeyCode::Char('x')) => self.stage = Stage::AskingToStop,
            (Stage::AskingToStop, KeyCode::Char('y')) => {
                self.stage = Stage::Stopping;
                return Some(Effect::Interrupt);
            }
            (Stage::AskingToStop, _) => self.stage = Stage::Running,
            _ => {}
        }
        None
    }

    /// The line under the body.
    pub fn prompt(&self) -> (Role, String) {
        match &self.stage {
            Stage::Planning => (Role::Text, "Reading the cluster afresh…".into()),
            Stage::Barred(why, _) => (Role::Warning, why.clone()),
            Stage::Confirming { typed, confirmed: Some(_), .. } => {
                (Role::Failure, format!("To accept the danger above, type {FORCE}: {typed}█"))
            }
            Stage::Confirming { plan, typed, was_wrong: true, .. } => {
                (Role::Warning, format!("That was not it. Type {}: {typed}█", plan.confirmation()))
            }
            Stage::Confirming { plan, typed, .. } => {
                (Role::Heading, format!("To run this, type {}: {typed}█", plan.confirmation()))
            }
            Stage::Running => (Role::Text, "Running…".into()),
            Stage::AskingToStop => (
                Role::Warning,
                "Stop this run, and undo what it has changed? Press y to stop it.".into(),
            ),
            Stage::Stopping => {
                (Role::Warning, "Stopping: it is undoing what it has changed…".into())
            }
            Stage::Ended(role, text) => (*role, text.clone()),
        }
    }

    pub fn hints(&self) -> Vec<(&'static str, &'static str)> {
        match self.stage {
            Stage::Barred(..) => vec![("y", "copy the SQL"), ("↑↓", "scroll"), ("esc", "close")],
            Stage::Confirming { .. } => vec![
                ("enter", "confirm"),
                ("↑↓", "scroll"),
                ("ctrl-y", "copy the SQL"),
                ("esc", "cancel"),
            ],
            Stage::Running => {
                vec![("esc", "hide; it goes on"), ("x", "stop the run"), ("↑↓", "scroll")]
            }
            Stage::AskingToStop => vec![("y", "stop, and undo"), ("n", "go on")],
            Stage::Stopping => vec![("esc", "hide")],
            Stage::Planning | Stage::Ended(..) => vec![("esc", "close")],
        }
    }
}
