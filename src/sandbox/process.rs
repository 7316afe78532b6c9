//! One server process, which cannot outlive us.

use std::{
    env,
    fs::{self, File},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use color_eyre::eyre::{Result, WrapErr, bail, eyre};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::time::Instant;

/// Our end of the pipe closes even if we are killed outright, and then the shell ends its group.
const LIFELINE: &str =
    r#"exec 3<&0; (trap '' HUP; read -r _ <&3; kill -9 0) & exec "$@" </dev/null 3<&-"#;

pub struct Process {
    pub child: Child,
    folder: PathBuf,
}

pub fn find_binary() -> Result<PathBuf> {
    let name = PathBuf::from(
        env::var_os("CLICKHOUSE_BIN")
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| "clickhouse".into()),
    );
    let on_path = || {
        env::split_paths(&env::var_os("PATH")?)
            .map(|folder| folder.join(&name))
            .find(|path| path.is_file())
    };
    let found = if name.components().count() > 1 {
        Some(name.clone()).filter(|path| path.is_file())
    } else {
        on_path()
    };
    let missing = || {
        eyre!(
            "there is no ClickHouse binary `{}`: put `clickhouse` on PATH, or set CLICKHOUSE_BIN. \
             `curl https://clickhouse.com/ | sh` fetches the newest, and https://packages.clickhouse.com has each version",
            name.display()
        )
    };
    Ok(std::path::absolute(found.ok_or_else(missing)?)?)
}

/// Logins and proxies, which a server would pick up by itself.
fn leads_outside(variable: &str) -> bool {
    let name = variable.to_uppercase();
    ["AWS_", "AZURE_", "GOOGLE_"].iter().any(|cloud| name.starts_with(cloud))
        || ["PASSWORD", "SECRET", "TOKEN", "PROXY"].iter().any(|word| name.contains(word))
}

impl Process {
    /// `folder` holds its `config.xml`.
    pub fn spawn(binary: &Path, mode: &str, folder: PathBuf) -> Result<Self> {
        let log = File::options().create(true).append(true).open(folder.join("output.log"))?;
        let child = Command::new("/bin/sh")
            .args(["-c", LIFELINE, "sh"])
            .arg(binary)
            .args([mode, "--config-file"])
            .arg(folder.join("config.xml"))
            .env_clear()
            .envs(env::vars_os().filter(|(name, _)| !leads_outside(&name.to_string_lossy())))
            .env("CLICKHOUSE_WATCHDOG_ENABLE", "0")
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .current_dir(&folder)
            .stdin(Stdio::piped())
            .stdout(log.try_clone()?)
            .stderr(log)
            .process_group(0)
            .spawn()
            .wrap_err_with(|| format!("cannot run {}", binary.display()))?;
        Ok(Self { child, folder })
    }

    pub async fn until(&mut self, is_ready: impl AsyncFn() -> bool) -> Result<()> {
        let deadline = Instant::now() + super::PATIENCE;
        while !is_ready().await {
            if self.child.try_wait()?.is_some() || Instant::now() > deadline {
                let log = fs::read_to_string(self.folder.join("output.log")).unwrap_or_default();
                let last: Vec<_> = log.lines().rev().take(5).collect();
                bail!(
                    "a sandbox server did not start: {}",
                    last.into_iter().rev().collect::<Vec<_>>().join(" | ")
                );
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    pub fn set_paused(&self, paused: bool) {
        self.signal(if paused { Signal::STOP } else { Signal::CONT });
    }

    fn signal(&self, signal: Signal) {
        let _ = kill_process_group(Pid::from_child(&self.child), signal);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.child.wait();
    }
}
