//! The loop that ties keys, snapshots and background work to the console.

use std::{
    io,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use crossterm::event::{Event, EventStream, KeyEventKind, MouseEvent, MouseEventKind};
use futures_util::StreamExt;
use tokio::{
    sync::{mpsc, watch},
    task::JoinHandle,
};

use super::{
    appearance::Appearance,
    console::{Console, Context},
    effect::Effect,
    terminal::Screen,
};
use crate::{
    actions::{Gate, Halt, Plan, Progress, RunReport, Supervision},
    diagnosis::Snapshot,
    model::Run,
    recording,
    recording::Recorder,
    report,
};

/// So that the rows which are only scrolled past cost the servers nothing.
const ASK_EVERY: Duration = Duration::from_secs(1);

pub struct Session<'a> {
    pub snapshots: watch::Receiver<Arc<Snapshot>>,
    /// `None` for a recording.
    pub gate: Option<Gate>,
    pub context: Context,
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
    let mut console = Console::new(appearance, session.context.clone());
    let (mut screen, mut events) = (Screen::enter()?, EventStream::new());
    session.snapshots.mark_changed();
    let mut asked = None::<Instant>;
    loop {
        tokio::select! {
            biased;
            event = events.next() => {
                let effect = match event.transpose()? {
                    Some(Event::Key(key)) if key.kind != KeyEventKind::Release => console.press(key),
                    // A terminal reports every movement, and none is worth a frame.
                    Some(Event::Mouse(MouseEvent { kind: MouseEventKind::Moved | MouseEventKind::Drag(_), .. })) => continue,
                    Some(Event::Mouse(event)) => console.point(event),
                    Some(Event::Paste(text)) => {
                        console.paste(&text);
                        None
                    }
                    Some(_) => None,
                    None => return Ok(()),
                };
                match effect {
                    Some(Effect::Quit) => return Ok(()),
                    Some(effect) => worker.start(effect),
                    None => {}
                }
            }
            Some(report) = inbox.recv() => match report {
                Report::Planned(plan) => console.planned(*plan),
                Report::Progress(progress) => console.run_progressed(&progress),
                Report::Ended(report) => console.run_ended(&report),
                Report::Message(message) => console.tell(message),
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
                console.tell(format!("The recording has stopped: {why}"));
            }
        }
        screen.draw(&mut console)?;
        let wanted = console.wanted();
        if let Some(gate) = &session.gate
            && !wanted.is_empty()
            && asked.is_none_or(|at| at.elapsed() >= ASK_EVERY)
        {
            gate.watch().want(wanted);
            asked = Some(Instant::now());
        }
    }
}

impl Worker {
    fn start(&mut self, effect: Effect) {
        let reports = self.reports.clone();
        let tell = move |report| _ = reports.send(report);
        match (effect, self.gate.clone()) {
            (Effect::Copy(text), _) => tell(Report::Message(match Screen::copy(&text) {
                Ok(()) => {
                    "Copied, if this terminal lets a program set the clipboard (OSC 52).".into()
                }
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
