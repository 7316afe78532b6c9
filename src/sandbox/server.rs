//! One server of a sandbox, as its clients see it.

use std::{fs, net::Ipv4Addr, path::PathBuf, time::Duration};

use color_eyre::eyre::{Report, Result, bail, eyre};
use tokio::{sync::watch, task::JoinHandle, time::Instant};

use super::PATIENCE;

/// Longer than anyone looks at a sandbox.
const LONG_WAITS: [(&str, &str); 2] =
    [("receive_timeout", "3600"), ("distributed_ddl_task_timeout", "3600")];
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// A client that runs in the background, and its last answer.
pub type Background = JoinHandle<Result<String>>;

#[derive(Clone, Debug)]
pub struct Server {
    pub name: String,
    pub shard: u8,
    pub host: Ipv4Addr,
    pub http: u16,
    pub native: u16,
    pub(super) interserver: u16,
    /// Holds its config, its log and its data.
    pub(super) folder: PathBuf,
    /// Closes when the sandbox ends.
    pub(super) lifetime: watch::Receiver<()>,
}

impl Server {
    /// What chtriage calls it.
    pub fn id(&self) -> String {
        format!("{}:{}", self.host, self.http)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.id())
    }

    pub async fn sql(&self, statement: &str) -> Result<String> {
        let late = |_| eyre!("{} gave no answer to `{statement}`", self.name);
        tokio::time::timeout(PATIENCE, self.sql_with(statement, &[])).await.map_err(late)?
    }

    /// With no deadline but what the settings give it.
    pub async fn sql_with(&self, statement: &str, settings: &[(&str, &str)]) -> Result<String> {
        let reply = self.request(statement, settings).await;
        reply.map_err(|error| eyre!("{} refused `{statement}`: {error}", self.name))
    }

    /// Like `sql_with`, with the server's error as it came.
    pub async fn request(
        &self,
        statement: &str,
        settings: &[(&str, &str)],
    ) -> clickhouse::error::Result<String> {
        let query = clickhouse::Client::default().with_url(self.url()).query_raw(statement);
        let query =
            settings.iter().fold(query, |query, &(name, value)| query.with_setting(name, value));
        let bytes = query.fetch_bytes("TabSeparatedRaw")?.collect().await?;
        Ok(String::from_utf8_lossy(&bytes).trim_end().into())
    }

    /// Waits until the query answers 1.
    pub async fn until(&self, condition: &str) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        while !self.sql(condition).await.is_ok_and(|answer| answer == "1") {
            if Instant::now() > deadline {
                bail!(
                    "{} never came to answer 1 to `{condition}`: {:?}",
                    self.name,
                    self.sql(condition).await
                );
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }

    /// Checks that the statement is refused with this error code.
    pub async fn refuses(&self, statement: &str, code: u16) -> Result<()> {
        match self.sql(statement).await {
            Err(error) if has_code(&error, code) => Ok(()),
            other => bail!("{} was to refuse `{statement}` with code {code}: {other:?}", self.name),
        }
    }

    /// Sends the statement again for as long as it is refused with this error code.
    pub async fn insist(
        &self,
        statement: &str,
        settings: &[(&str, &str)],
        code: u16,
    ) -> Result<String> {
        loop {
            match self.sql_with(statement, settings).await {
                Err(error) if has_code(&error, code) => tokio::time::sleep(RETRY_PAUSE).await,
                outcome => return outcome,
            }
        }
    }

    /// Runs a client of this server until it is done, or until the sandbox ends.
    pub fn background<Work>(&self, client: impl FnOnce(Self) -> Work) -> Background
    where
        Work: Future<Output = Result<String>> + Send + 'static,
    {
        let (work, mut lifetime) = (client(self.clone()), self.lifetime.clone());
        tokio::spawn(async move {
            tokio::select! {
                outcome = work => outcome,
                _ = lifetime.changed() => Err(eyre!("the sandbox has ended")),
            }
        })
    }

    /// Starts a statement that is meant to hang, and returns once the server shows it running.
    pub async fn hang(&self, statement: &str) -> Result<Background> {
        let text = statement.to_owned();
        let client = self.background(async move |server| server.sql_with(&text, &LONG_WAITS).await);
        self.until(&format!(
            "SELECT count() > 0 FROM system.processes WHERE startsWith(query, '{}')",
            statement.replace('\'', "''")
        ))
        .await?;
        Ok(client)
    }

    /// The config's `<path>`. Its `user_files` is where table engines may keep files.
    pub fn data_folder(&self) -> PathBuf {
        self.folder.join("data")
    }

    /// Takes effect at the server's next start.
    pub fn edit_config(&self, old: &str, new: &str) -> Result<()> {
        let path = self.folder.join("config.xml");
        let config = fs::read_to_string(&path)?;
        if !config.contains(old) {
            bail!("the config of {} has no `{old}`", self.name);
        }
        Ok(fs::write(path, config.replace(old, new))?)
    }
}

fn has_code(error: &Report, code: u16) -> bool {
    error.to_string().contains(&format!("Code: {code}."))
}
