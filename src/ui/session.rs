//! The loop that ties keys, snapshots and background work to the console.

use std::{io, path::PathBuf, sync::Arc};

use crossterm::event::{Event, EventStream, KeyEventKind};
use futures_util::StreamExt;
use tokio::{
    sync::{mpsc, watch},
    task::JoinHandle,
};

use super::{appearance::Appearance, effect::Effect, state::Console, terminal::Screen};
use crate::{
    actions::{Gate, Halt, Plan, Progress, RunReport, Supervision},
    diagnosis::Snapshot,
    model::Run,
    playback::Playback,
    recording,
    recording::Recorder,
    report,
};

pub struct Session<'a> {
    pub snapshots: watch::Receiver<Arc<Snapshot>>,
    /// `None` for a recording.
    pub gate: Option<Gate>,
    pub playback: Option<Arc<dyn Playback>>,
    pub recorder: Option<&'a Recorder>,
}

/// What background work reports.
enum Report {
    Planned(Box<Result<Plan, Halt>>),
    Progress(Progress),
    Ended(Box<RunReport>),
    Message(String),
}

struct Worker {
    gate: Option<Gate>,
    reports: mpsc::UnboundedSender<Report>,
    planning: Option<JoinHandle<()>>,
    running: Option<(JoinHandle<Option<Run>>, watch::Sender<bool>)>,
}

/// Runs until the user quits or `stop` is ready, and returns the last remedy that ran.
pub async fn run(
    session: Session<'_>,
    appearance: Appearance,
    stop: impl Future<Output = ()>,
) -> io::Result<Option<Run>> {
    let (reports, inbox) = mpsc::unbounded_channel();
    let mut worker = Worker { gate: session.gate.clone(), reports, planning: None, running: None };
    let shown = tokio::select! {
        shown = show(session, appearance, &mut worker, inbox) => shown,
        () = stop => Ok(()),
    };
    // However the console ended, a remedy that is halfway gets to undo itself.
    let Some((run, interrupt)) = worker.running else { return shown.map(|()| None) };
    interrupt.send_replace(true);
    let run = run.await.ok().flatten();
    shown.map(|()| run)
}

async fn show(
    mut session: Session<'_>,
    appearance: Appearance,
    worker: &mut Worker,
    mut inbox: mpsc::UnboundedReceiver<Report>,
) -> io::Result<()> {
    let mut console = Console::new(
        appearance,
        session.gate.as_ref().map(|gate| gate.permission()),
        session.playback.clone(),
    );
    let (mut screen, mut events) = (Screen::enter()?, EventStream::new());
    session.snapshots.mark_changed();
    loop {
        tokio::select! {
            biased;
            event = events.next() => match event.transpose()? {
                Some(Event::Key(key)) if key.kind != KeyEventKind::Release => match console.press(key) {
                    Some(Effect::Quit) => return Ok(()),
                    Some(effect) => worker.start(effect),
                    None => {}
                },
                Some(Event::Paste(_)) => console.message = Some("A paste is ignored here: type it.".into()),
                Some(_) => {}
                None => return Ok(()),
            },
            Some(report) = inbox.recv() => match (report, console.dialog()) {
                (Report::Planned(plan), _) => console.planned(*plan),
                (Report::Progress(progress), Some(dialog)) => dialog.progress(&progress),
                (Report::Ended(report), _) => console.run_ended(&report),
                (Report::Message(message), _) => console.message = Some(message),
                _ => {}
            },
            Ok(()) = session.snapshots.changed() => {
                let snapshot = session.snapshots.borrow_and_update().clone();
                console.show(snapshot);
            }
        }
        if let Some(recorder) = session.recorder {
            let word = if recorder.failure().is_some() { "REC STOPPED" } else { "● REC" };
            let is_news = console.recording.replace(word.into()).as_deref() != Some(word);
            if let Some(why) = recorder.failure().filter(|_| is_news) {
                console.message = Some(format!("The recording has stopped: {why}"));
            }
        }
        screen.draw(&mut console)?;
    }
}

impl Worker {
    fn start(&mut self, effect: Effect) {
        let reports = self.reports.clone();
        let tell = move |report| _ = reports.send(report);
        match (effect, self.gate.clone()) {
            (Effect::Copy(text), _) => tell(Report::Message(match Screen::copy(&text) {
                Ok(()) => "Copied, if this terminal takes OSC 52.".into(),
                Err(error) => format!("Cannot copy: {error}"),
            })),
            (Effect::SaveReport(snapshot), _) => {
                tokio::task::spawn_blocking(move || {
                    tell(save("md", |path| std::fs::write(path, report::markdown(&snapshot))))
                });
            }
            (Effect::SaveRecording, None) => {
                tell(Report::Message("This is a recording already.".into()))
            }
            (Effect::SaveRecording, Some(gate)) => {
                tokio::spawn(async move {
                    let events = gate.watch().recall().await;
                    tokio::task::spawn_blocking(move || {
                        tell(save("chrec", |path| recording::save(path, &events)))
                    });
                });
            }
            (Effect::Refresh, Some(gate)) => gate.watch().refresh(),

            (Effect::Plan(request), Some(gate)) => {
                // The answer to a request that was given up must not land in the next one's dialog.
                self.planning.take().inspect(JoinHandle::abort);
                self.planning = Some(tokio::spawn(async move {
                    tell(Report::Planned(gate.plan(&request).await.into()))
                }));
            }
            (Effect::Run(confirmed), Some(gate)) => {
                let ((stop, interrupt), progress) = (watch::channel(false), tell.clone());
                let supervision = Supervision {
                    interrupt,
                    report: Box::new(move |step| progress(Report::Progress(step))),
                };
                let run = tokio::spawn(async move {
                    match gate.run(confirmed, supervision).await {
                        Ok(report) => {
                            tell(Report::Ended(report.clone().into()));
                            Some(report.run)
                        }
                        Err(halt) => {
                            tell(Report::Planned(Err(halt).into()));
                            None
                        }
                    }
                });
                self.running = Some((run, stop));
            }
            (Effect::Interrupt, _) => {
                _ = self.running.as_ref().map(|(_, stop)| stop.send_replace(true))
            }
            (Effect::Quit, _) | (_, None) => {}
        }
    }
}

/// Into the current folder, under a name that no earlier file has.
fn save(extension: &str, write: impl FnOnce(&std::path::Path) -> io::Result<()>) -> Report {
    let path = PathBuf::from(format!(
        "chtriage-{}.{extension}",
        chrono::Utc::now().format("%Y%m%d-%H%M%S-%3f")
    ));
    Report::Message(match write(&path) {
        Ok(()) => format!("Saved {}", path.display()),
        Err(error) => format!("Cannot save in the current folder: {error}"),
    })
}
