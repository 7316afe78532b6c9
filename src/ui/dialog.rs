//! The way from a plan to its run. No single key, repeat, paste or click gets through it.

use crossterm::event::KeyEvent;

use super::{effect::Effect, input::Input, keys::Layer, run_status::RunStatus, scene::Scene};
use crate::{
    actions::{Confirmed, Halt, Permission, Plan, Progress, RunReport},
    model::{Moment, Remedy, text::printable},
    report::{Doc, Role, runs},
};

const FORCE: &str = "force";

pub struct Dialog {
    pub title: String,
    pub body: Doc,
    pub scroll: usize,
    /// The plan's statements, to be copied.
    pub sql: String,
    stage: Stage,
}

enum Stage {
    Planning,
    /// It cannot run here, for this reason.
    Barred {
        why: String,
        /// Its words, each quoted for a shell.
        command: Option<Vec<String>>,
    },
    Confirming {
        plan: Box<Plan>,
        typed: Input,
        /// Set once the name has been typed, while a danger waits for the second word.
        confirmed: Option<Confirmed>,
        was_wrong: bool,
    },
    Running {
        status: RunStatus,
        is_asking_to_stop: bool,
    },
    Ended {
        role: Role,
        verdict: String,
        has_run: bool,
    },
}

impl Dialog {
    pub fn planning() -> Self {
        Self {
            title: "Plan".into(),
            body: Doc::default(),
            scroll: 0,
            sql: String::new(),
            stage: Stage::Planning,
        }
    }

    pub fn of_recording(remedy: &Remedy) -> Self {
        let why = "This is a recording: nothing can be run.".into();
        Self::of(remedy, runs::remedy(remedy), Stage::Barred { why, command: None })
    }

    /// `flags` are those with which another terminal may act.
    pub fn review(plan: Plan, permission: &Permission, flags: Option<&[String]>) -> Self {
        let (remedy, body) = (plan.remedy.clone(), runs::plan(&plan));
        let command = flags.and_then(|flags| command_line(&plan, flags));
        let stage = match permission {
            _ if !plan.remedy.refusals.is_empty() => {
                Stage::Barred { why: "It cannot run: see above.".into(), command: None }
            }
            Permission::Denied(_) if command.is_some() => {
                let condition = if plan.remedy.dangers.is_empty() {
                    ""
                } else {
                    ", with --force if you accept the danger"
                };
                let why = format!(
                    "Actions are off here. To go ahead, run the command below in another terminal{condition}."
                );
                Stage::Barred { why, command }
            }
            Permission::Denied(why) => Stage::Barred { why: why.clone(), command: None },
            Permission::Granted => Stage::Confirming {
                plan: plan.into(),
                typed: Input::default(),
                confirmed: None,
                was_wrong: false,
            },
        };
        Self::of(&remedy, body, stage)
    }

    fn of(remedy: &Remedy, body: Doc, stage: Stage) -> Self {
        Self {
            title: format!("{} on {}", remedy.name, remedy.target),
            body,
            scroll: 0,
            sql: runs::script(remedy),
            stage,
        }
    }

    pub fn halt(&mut self, halt: Halt) {
        match halt {
            // Only a plan that was confirmed can turn out to have changed.
            Halt::Changed(plan) => {
                *self = Self::review(*plan, &Permission::Granted, None);
                let plan = std::mem::take(&mut self.body);
                let notice = "The cluster has changed, so nothing was sent. This is the new plan.";
                self.body.line(Role::Warning, notice).append(plan);
            }
            Halt::Refused(_) | Halt::Journal(_) => {
                self.body.line(Role::Failure, halt.to_string());
                self.stage = Stage::Ended {
                    role: Role::Failure,
                    verdict: "Nothing was sent.".into(),
                    has_run: false,
                };
            }
        }
    }

    pub fn progress(&mut self, progress: &Progress) {
        if let Stage::Running { status, .. } = &mut self.stage {
            status.follow(progress);
        }
        self.body.append(runs::progress(progress));
        self.scroll = usize::MAX;
    }

    pub fn end(&mut self, report: &RunReport) {
        self.body.append(runs::run_end(report));
        self.scroll = usize::MAX;
        let (role, verdict) = runs::aftermath(&report.aftermath);
        self.stage = Stage::Ended { role, verdict, has_run: true };
    }

    pub fn layer(&self) -> Layer {
        match self.stage {
            Stage::Planning | Stage::Ended { .. } => Layer::Notice,
            Stage::Barred { command: None, .. } => Layer::Barred,
            Stage::Barred { .. } => Layer::BarredHere,
            Stage::Confirming { .. } => Layer::Confirm,
            Stage::Running { is_asking_to_stop: false, .. } => Layer::Run,
            Stage::Running { .. } => Layer::AskToStop,
        }
    }

    pub fn is_planning(&self) -> bool {
        matches!(self.stage, Stage::Planning)
    }

    pub fn is_running(&self) -> bool {
        matches!(self.stage, Stage::Running { .. })
    }

    pub fn has_run(&self) -> bool {
        matches!(self.stage, Stage::Ended { has_run: true, .. })
    }

    /// What the header says of it while it is hidden.
    pub fn flag(&self) -> &'static str {
        match self.stage {
            Stage::Running { .. } => "R: RUNNING",
            Stage::Ended { has_run: true, role: Role::Success, .. } => "R: CURED",
            Stage::Ended { has_run: true, role: Role::Failure, .. } => "R: NOT CURED",
            Stage::Ended { has_run: true, .. } => "R: RUN ENDED",
            Stage::Ended { .. }
            | Stage::Planning
            | Stage::Barred { .. }
            | Stage::Confirming { .. } => "R: NOT SENT",
        }
    }

    pub fn command(&self) -> Option<&[String]> {
        if let Stage::Barred { command, .. } = &self.stage { command.as_deref() } else { None }
    }

    pub fn type_key(&mut self, key: KeyEvent) {
        if let Stage::Confirming { typed, .. } = &mut self.stage {
            typed.edit(key);
        }
    }

    /// Says whether it was asking before.
    pub fn ask_to_stop(&mut self, is_asking: bool) -> bool {
        match &mut self.stage {
            Stage::Running { is_asking_to_stop, .. } => {
                std::mem::replace(is_asking_to_stop, is_asking)
            }
            _ => false,
        }
    }

    /// Enter after the typed word, or `y` after the question whether to stop.
    pub fn accept(&mut self, now: Moment) -> Option<Effect> {
        match &mut self.stage {
            Stage::Confirming { plan, typed, confirmed, was_wrong } => {
                let typed = std::mem::take(typed);
                let is_forced = confirmed.is_some() && typed.text() == FORCE;
                let had_name = confirmed.is_some();
                *confirmed = confirmed.take().or_else(|| plan.confirm(typed.text()));
                *was_wrong = had_name || confirmed.is_none();
                let confirmed = confirmed.clone()?;
                self.scroll = 0;
                if !is_forced && !plan.remedy.dangers.is_empty() {
                    return None;
                }
                let status = RunStatus::new(&plan.remedy, now);
                (self.stage, self.body) =
                    (Stage::Running { status, is_asking_to_stop: false }, Doc::default());
                Some(Effect::Run(confirmed.forced(is_forced)))
            }
            Stage::Running { status, is_asking_to_stop } => {
                std::mem::take(is_asking_to_stop).then(|| {
                    status.begin_undo();
                    Effect::Interrupt
                })
            }
            Stage::Planning | Stage::Barred { .. } | Stage::Ended { .. } => None,
        }
    }

    /// What stands under the body, and never scrolls away.
    pub fn foot(&self, scene: &Scene) -> Doc {
        const TYPED_WIDTH: usize = 200;
        let mut doc = Doc::default();
        match &self.stage {
            Stage::Planning => doc.text("Reading the cluster again, to make the plan…"),
            Stage::Barred { why, .. } => doc.line(Role::Warning, why),
            Stage::Confirming { plan, typed, confirmed, was_wrong } => {
                let (role, question) = match (confirmed, was_wrong) {
                    (Some(_), false) => {
                        (Role::Failure, format!("To accept the danger above, type {FORCE}"))
                    }
                    (Some(_), true) => (
                        Role::Failure,
                        format!("That does not match. To accept the danger, type {FORCE}"),
                    ),
                    (None, true) => (
                        Role::Warning,
                        format!("That does not match. Type {}", plan.confirmation()),
                    ),
                    (None, false) => {
                        (Role::Heading, format!("To run this, type {}", plan.confirmation()))
                    }
                };
                doc.line(role, format!("{question}: {}", typed.shown(TYPED_WIDTH)))
            }
            Stage::Running { is_asking_to_stop: true, status } => {
                doc.line(Role::Warning, status.question_to_stop())
            }
            Stage::Running { status, .. } => {
                doc.heading(status.headline(scene));
                status.merges(scene).into_iter().fold(&mut doc, Doc::text)
            }
            Stage::Ended { role, verdict, .. } => doc.line(*role, verdict),
        };
        doc
    }
}

/// `None` if a name has characters that cannot be shown as they are.
fn command_line(plan: &Plan, flags: &[String]) -> Option<Vec<String>> {
    let quoted = |word: &String| {
        shlex::try_quote(word).ok().filter(|word| printable(word) == *word).map(Into::into)
    };
    [&["chtriage".into()], &plan.request.arguments()[..], flags]
        .concat()
        .iter()
        .map(quoted)
        .collect()
}
