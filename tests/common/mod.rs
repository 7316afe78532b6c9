//! Running the real binary in a home of its own.
#![allow(dead_code, reason = "each test binary uses its own share")]

pub mod rig;
pub mod service;
pub mod terminal;

use std::{path::PathBuf, process::Stdio, time::Duration};

use serde_json::Value;
use tempfile::TempDir;
use tokio::process::{Child, Command};

pub const BINARY: &str = env!("CARGO_BIN_EXE_chtriage");
pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Home {
    pub folder: TempDir,
    pub variables: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Home {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let variables =
            vec![("HOME", folder.path().display().to_string()), ("USER", "tester".into())];
        Self { folder, variables }
    }

    /// One in which chtriage can start throwaway clusters. It keeps them in `scratch`.
    pub fn with_clickhouse() -> Self {
        let mut home = Self::new();
        let scratch = home.path("scratch").display().to_string();
        std::fs::create_dir(&scratch).unwrap();
        let binary = chtriage::harness::find_binary().unwrap().display().to_string();
        // The binary may keep files of its own in the real home.
        home.variables = ["HOME", "PATH"].map(|name| (name, std::env::var(name).unwrap())).into();
        home.variables.extend([
            ("CLICKHOUSE_BIN", binary),
            ("TMPDIR", scratch.clone()),
            ("XDG_CONFIG_HOME", scratch),
        ]);
        home
    }

    /// The folder of each throwaway cluster that there is now.
    pub fn sandboxes(&self) -> Vec<PathBuf> {
        let all = std::fs::read_dir(self.path("scratch")).unwrap().map(|entry| entry.unwrap());
        let ours =
            all.filter(|entry| entry.file_name().to_string_lossy().starts_with("chtriage-sandbox"));
        ours.map(|entry| entry.path()).collect()
    }

    /// Whether no process and no file of a throwaway cluster is left.
    pub fn is_clean(&self) -> Result<(), String> {
        let processes = std::fs::read_dir("/proc").unwrap();
        let mut folders = processes
            .filter_map(|process| std::fs::read_link(process.unwrap().path().join("cwd")).ok());
        if folders.any(|folder| folder.starts_with(self.path("scratch")))
            || !self.sandboxes().is_empty()
        {
            return Err("something is left".into());
        }
        Ok(())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn journal(&self) -> String {
        std::fs::read_to_string(self.path(".local/state/chtriage/journal.jsonl"))
            .unwrap_or_default()
    }

    /// Arguments are split at blanks; `␣` stands for a blank inside one.
    pub fn spawn(&self, arguments: &str) -> Child {
        let mut command = Command::new(BINARY);
        command.args(arguments.split_whitespace().map(|argument| argument.replace('␣', " ")));
        command.env_clear().envs(self.variables.iter().cloned()).current_dir(self.folder.path());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap()
    }

    pub async fn run(&self, arguments: &str) -> Output {
        Output::of(self.spawn(arguments)).await
    }
}

impl Output {
    pub async fn of(child: Child) -> Self {
        let output =
            tokio::time::timeout(2 * PATIENCE, child.wait_with_output()).await.unwrap().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.out.contains(words) || self.err.contains(words),
            "no `{words}` in:\n{}{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, words: &str) -> Self {
        assert!(
            !self.out.contains(words) && !self.err.contains(words),
            "`{words}` in:\n{}{}",
            self.out,
            self.err
        );
        self
    }

    /// The gate has found a danger, and says how to override it.
    #[track_caller]
    pub fn needs_force(self) -> Self {
        self.exits(1).says("--force")
    }

    #[track_caller]
    pub fn report(&self) -> Report {
        Report(
            serde_json::from_str(&self.out)
                .unwrap_or_else(|_| panic!("no JSON in:\n{}{}", self.out, self.err)),
        )
    }
}

pub struct Report(pub Value);

impl Report {
    pub fn findings(&self) -> &[Value] {
        self.0["findings"].as_array().unwrap()
    }

    /// The kinds of the warnings and critical findings, sorted.
    pub fn alarms(&self) -> Vec<&str> {
        let alarms = self.findings().iter().filter(|finding| finding["severity"] != "info");
        let mut kinds: Vec<_> = alarms.map(|finding| finding["kind"].as_str().unwrap()).collect();
        kinds.sort_unstable();
        kinds
    }

    /// A cluster that cannot be seen raises no alarm either, so an empty list asks for status ok.
    pub fn has_only(&self, alarms: &[&str]) -> bool {
        self.alarms() == alarms && (!alarms.is_empty() || self.0["status"] == "ok")
    }

    /// The names of a finding's remedies, the recommended one first.
    #[track_caller]
    pub fn remedies(&self, kind: &str) -> Vec<&str> {
        let remedies = self.finding(kind)["remedies"].as_array().unwrap();
        remedies.iter().map(|remedy| remedy["name"].as_str().unwrap()).collect()
    }

    /// Checks that each of these words is somewhere in the finding.
    #[track_caller]
    pub fn mentions(&self, kind: &str, all_words: &[&str]) {
        let finding = format!("{:#}", self.finding(kind));
        for words in all_words {
            assert!(finding.contains(words), "no `{words}` in {finding}");
        }
    }

    #[track_caller]
    pub fn finding(&self, kind: &str) -> &Value {
        self.findings()
            .iter()
            .find(|finding| finding["kind"] == kind)
            .unwrap_or_else(|| panic!("no {kind} in {:#}", self.0))
    }

    #[track_caller]
    pub fn id(&self, kind: &str) -> String {
        self.finding(kind)["id"].as_str().unwrap().into()
    }

    pub fn states(&self) -> Vec<&str> {
        self.0["nodes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|node| node["state"].as_str().unwrap())
            .collect()
    }
}

/// Waits for a condition, which says what it saw when it does not hold.
/// `CHTRIAGE_TEST_PATIENCE`, in seconds, shortens the wait while a test is known to fail.
pub async fn until<T>(mut look: impl AsyncFnMut() -> Result<T, String>) -> T {
    let patience = std::env::var("CHTRIAGE_TEST_PATIENCE")
        .map_or(PATIENCE, |seconds| Duration::from_secs(seconds.parse().unwrap()));
    let deadline = tokio::time::Instant::now() + patience;
    loop {
        match look().await {
            Ok(seen) => return seen,
            Err(seen) if tokio::time::Instant::now() > deadline => {
                panic!("gave up waiting: {seen}")
            }
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

pub fn signal(pid: u32, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), signal)
        .unwrap();
}
