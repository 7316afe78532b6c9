//! Makes the real cluster's definitions on the rehearsal's servers.

use super::{
    blueprint::{Definition, Object},
    gaps::Gaps,
    session::Session,
};
use crate::{
    model::RequestError,
    sandbox::Server,
    sql::{Confined, Confinement},
};

/// What exists was allowed when it was made, under whatever settings.
const LENIENT: &str = "SELECT name FROM system.settings WHERE type = 'Bool' AND value = '0' AND NOT is_obsolete
    AND match(name, '^allow_(experimental|suspicious|deprecated)_|^allow_materialized_view_with_bad_select$')
    AND NOT match(name, 'analyzer|dialect|parallel_reading')
    UNION ALL SELECT name FROM system.settings WHERE name = 'database_replicated_allow_replicated_engine_arguments'";

pub struct Copier<'a> {
    session: Session,
    confinement: &'a Confinement,
}

impl<'a> Copier<'a> {
    pub async fn new(server: &Server, confinement: &'a Confinement) -> Result<Self, RequestError> {
        let session = Session::new(server, "copy");
        let names = session.names(LENIENT).await?;
        let mut settings: Vec<_> = names.into_iter().map(|name| (name, "1".into())).collect();
        settings.push(("flatten_nested".into(), "0".into()));
        session.set(&settings).await;
        Ok(Self { session, confinement })
    }

    /// One may need another that comes later, so those that fail get another round while any succeeds.
    pub async fn copy(
        &mut self,
        definitions: Vec<&Definition>,
        gaps: &mut Gaps,
    ) -> Result<(), RequestError> {
        let mut left = Vec::new();
        for Definition { object, text } in definitions {
            match self.confined(object, text).await {
                Ok(Ok(Confined { text, stands_in_for })) => {
                    if let (Object::Table(name), Some(what)) = (object, stands_in_for) {
                        gaps.stand_ins.insert(name.clone(), what);
                    }
                    left.push((object, text));
                }
                Ok(Err(way_out)) => gaps.leave_out(object.clone(), format!("uses {way_out}")),
                Err(error) => gaps.fail_to_copy(object.clone(), error)?,
            }
        }
        loop {
            let (before, mut failed) = (left.len(), Vec::new());
            for (object, text) in left {
                if let Err(error) = self.make(object, &text).await {
                    failed.push((object, text, error));
                }
            }
            if failed.len() == before {
                for (object, text, error) in failed {
                    match gaps.needed_by(&text, object) {
                        Some(why) => gaps.leave_out(object.clone(), why),
                        None => gaps.fail_to_copy(object.clone(), error)?,
                    }
                }
                return Ok(());
            }
            left = failed.into_iter().map(|(object, text, _)| (object, text)).collect();
        }
    }

    async fn confined(
        &self,
        object: &Object,
        text: &str,
    ) -> Result<Result<Confined, String>, RequestError> {
        let port = self.session.server.native;
        // A table's definition is in a server's spelling already.
        if matches!(object, Object::Table(_)) {
            return Ok(self.confinement.confine(text, port));
        }
        Ok(self.confinement.confine(&self.session.format(text).await?, port))
    }

    async fn make(&mut self, object: &Object, text: &str) -> Result<(), RequestError> {
        match object {
            // A server is born with one, of another engine.
            Object::Database(name) if name == "default" => {
                self.session.enter("system").await?;
                self.session.send("DROP DATABASE IF EXISTS default SYNC").await?;
            }
            Object::Table(name) => self.session.enter(&name.database).await?,
            Object::Database(_) | Object::Function(_) => {}
        }
        self.session.send(text).await.map(drop)
    }
}
