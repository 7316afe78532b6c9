//! A console with someone at its keys.

use std::{sync::Arc, time::Duration};

use chtriage::harness::*;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::{buffer::Buffer, layout::Rect};
use tokio::sync::{mpsc, watch};

use crate::common::rig::{NOON, Rig};

pub struct Desk {
    pub console: Console,
    pub size: (u16, u16),
    watch: Watch,
    gate: Option<Gate>,
    run: Option<(mpsc::UnboundedReceiver<Progress>, tokio::task::JoinHandle<RunReport>)>,
}

impl Desk {
    /// A demo that has run long enough for trends to have a shape.
    pub async fn new(scenario: Scenario) -> Self {
        Self::themed(scenario, "dark").await
    }

    pub async fn themed(scenario: Scenario, theme: &str) -> Self {
        let mut desk = Self::demo(Simulator::new(scenario, NOON), theme, false).await;
        desk.wait(150).await;
        desk
    }

    pub async fn before_fault(scenario: Scenario) -> Self {
        Self::demo(Simulator::before_fault(scenario, NOON), "dark", true).await
    }

    /// With no narration, as on a real cluster.
    pub async fn with(scenario: Scenario, context: Context) -> Self {
        let gate = Rig::simulated(scenario).await.0;
        Self::of(gate.watch().clone(), Some(gate), "dark", context).await
    }

    pub async fn watching(cluster: impl Cluster + 'static) -> Self {
        let mut desk = Self::of(
            Watch::start(Arc::new(cluster), Options::default()),
            None,
            "dark",
            Context::default(),
        )
        .await;
        desk.wait(10).await;
        desk
    }

    async fn demo(simulator: Arc<Simulator>, theme: &str, is_before_fault: bool) -> Self {
        let gate = Rig::on(simulator.clone()).await.0;
        let context = Context {
            permission: Some(Permission::Granted),
            flags_to_act: None,
            playback: Some(simulator),
            demo: Some(Demo { is_before_fault, is_simulated: true }),
        };
        Self::of(gate.watch().clone(), Some(gate), theme, context).await
    }

    async fn of(watch: Watch, gate: Option<Gate>, theme: &str, context: Context) -> Self {
        let theme = format!("{}/themes/{theme}.toml", env!("CARGO_MANIFEST_DIR"));
        let mut console = Console::new(Appearance::new(Some(&theme), false).unwrap(), context);
        // Half a second off the refresh, so that no frame depends on which timer fires first.
        tokio::time::sleep(Duration::from_millis(500)).await;
        console.show(watch.latest());
        Self { console, size: (80, 24), watch, gate, run: None }
    }

    /// Lets time pass, as the session does: details are read, and a run goes on.
    pub async fn wait(&mut self, seconds: u32) {
        for _ in 0..seconds {
            self.watch.want(self.console.wanted());
            tokio::time::sleep(Duration::from_secs(1)).await;
            self.console.show(self.watch.latest());
            let Some((progress, run)) = &mut self.run else { continue };
            while let Ok(progress) = progress.try_recv() {
                self.console.run_progressed(&progress);
            }
            if run.is_finished() {
                let mut report = run.await.unwrap();
                // A run's id is random, and a picture has to be the same each time.
                report.run.id = "5c1e07ab".into();
                self.console.run_ended(&report);
                self.run = None;
            }
        }
    }

    /// Returns the effects other than planning, which it does itself. `^x` is ctrl-x.
    pub async fn press(&mut self, keys: &str) -> Vec<Effect> {
        let (mut effects, mut chars) = (Vec::new(), keys.chars());
        while let Some(c) = chars.next() {
            let event = match c {
                '^' => KeyEvent::new(KeyCode::Char(chars.next().unwrap()), KeyModifiers::CONTROL),
                '\n' => KeyCode::Enter.into(),
                '\x1b' => KeyCode::Esc.into(),
                '⇟' => KeyCode::PageDown.into(),
                '→' => KeyCode::Right.into(),
                '←' => KeyCode::Left.into(),
                c => KeyCode::Char(c).into(),
            };
            let effect = self.console.press(event);
            effects.extend(self.settle(effect).await);
        }
        effects
    }

    /// Presses keys that confirm a plan, and lets it run as time passes.
    pub async fn start_run(&mut self, keys: &str) {
        let Some(Effect::Run(confirmed)) = self.press(keys).await.pop() else {
            panic!("nothing runs:\n{}", self.text())
        };
        let (gate, (report, progress)) = (self.gate.clone().unwrap(), mpsc::unbounded_channel());
        let supervision = Supervision {
            interrupt: watch::channel(false).1,
            report: Box::new(move |step| _ = report.send(step)),
        };
        self.run = Some((
            progress,
            tokio::spawn(async move { gate.run(confirmed, supervision).await.unwrap() }),
        ));
    }

    pub async fn finish_run(&mut self) {
        while self.run.is_some() {
            self.wait(1).await;
        }
        // A finding stays on screen for a moment after it has cleared.
        self.wait(6).await;
    }

    pub async fn mouse(
        &mut self,
        kind: MouseEventKind,
        (column, row): (u16, u16),
    ) -> Option<Effect> {
        let effect =
            self.console.point(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE });
        self.settle(effect).await
    }

    pub async fn click(&mut self, words: &str) {
        let text = self.text();
        let found = text
            .lines()
            .zip(0..)
            .find_map(|(line, row)| Some((line[..line.find(words)?].chars().count() as u16, row)));
        self.mouse(
            MouseEventKind::Down(MouseButton::Left),
            found.unwrap_or_else(|| panic!("no `{words}` on:\n{text}")),
        )
        .await;
    }

    pub fn frame(&mut self) -> Buffer {
        let mut buffer = Buffer::empty(Rect::new(0, 0, self.size.0, self.size.1));
        self.console.draw(&mut buffer);
        buffer
    }

    pub fn text(&mut self) -> String {
        let line = |cells: &[ratatui::buffer::Cell]| {
            cells.iter().map(|cell| cell.symbol()).collect::<String>().trim_end().to_owned() + "\n"
        };
        self.frame().content.chunks(self.size.0.into()).map(line).collect()
    }

    /// White space and borders do not count, so that a sentence may wrap.
    #[track_caller]
    pub fn shows(&mut self, words: &[&str]) -> &mut Self {
        let text = self.text();
        let run_on = text.replace('│', " ").split_whitespace().collect::<Vec<_>>().join(" ");
        words.iter().for_each(|words| assert!(run_on.contains(words), "no `{words}` on:\n{text}"));
        self
    }

    #[track_caller]
    pub fn lacks(&mut self, words: &str) -> &mut Self {
        let text = self.text();
        assert!(!text.contains(words), "`{words}` is on:\n{text}");
        self
    }

    async fn settle(&mut self, effect: Option<Effect>) -> Option<Effect> {
        let effect = match (effect, &self.gate) {
            (Some(Effect::Plan(request)), Some(gate)) => {
                self.console.planned(gate.plan(&request).await);
                None
            }
            (effect, _) => effect,
        };
        self.frame();
        effect
    }
}
