//! The SQL files that a Liquibase changelog in XML includes, in its order.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use color_eyre::eyre::{Result, WrapErr, bail};
use quick_xml::events::{BytesStart, Event};

use super::{
    Account, Remark, folder,
    script::{Reader, Script},
    variables::Variable,
};
use crate::{
    foresight::{Concern, Outlook},
    model::Runner,
};

/// A licence may stand before the root element.
const LONGEST_PREAMBLE: u64 = 16 << 10;

pub fn is_one(path: &Path) -> bool {
    if path.extension().is_none_or(|extension| extension != "xml") {
        return false;
    }
    let mut start = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(LONGEST_PREAMBLE).read_to_end(&mut start));
    read.is_ok() && String::from_utf8_lossy(&start).contains("<databaseChangeLog")
}

pub fn read(path: &Path, reader: &mut Reader, account: &mut Account) -> Result<Vec<Script>> {
    let mut walk =
        Walk { reader, account, scripts: Vec::new(), properties: Vec::new(), seen: Vec::new() };
    walk.include(path)?;
    Ok(walk.scripts)
}

struct Walk<'a> {
    reader: &'a mut Reader,
    account: &'a mut Account,
    scripts: Vec<Script>,
    /// Those that no script has taken along yet.
    properties: Vec<Variable>,
    seen: Vec<PathBuf>,
}

impl Walk<'_> {
    fn include(&mut self, path: &Path) -> Result<()> {
        let real =
            path.canonicalize().wrap_err_with(|| format!("cannot read {}", path.display()))?;
        if self.seen.contains(&real) {
            return Ok(());
        }
        self.seen.push(real);
        if is_one(path) {
            return self.follow(path);
        }
        if !folder::is_up_file(path) {
            self.cannot_judge(path, 1, "it is neither SQL nor a changelog in XML");
            return Ok(());
        }
        let mut script = self.reader.script(path)?;
        script.runner = Some(Runner::Liquibase);
        script.properties.splice(..0, self.properties.drain(..));
        self.scripts.push(script);
        Ok(())
    }

    fn follow(&mut self, changelog: &Path) -> Result<()> {
        let text = self.reader.text(changelog)?;
        let mut xml = quick_xml::Reader::from_str(&text);
        let mut has_changesets = false;
        loop {
            let event = xml
                .read_event()
                .wrap_err_with(|| format!("{} is not well-formed XML", changelog.display()))?;
            let tag = match event {
                Event::Start(tag) | Event::Empty(tag) => tag,
                Event::Eof => return Ok(()),
                _ => continue,
            };
            match tag.local_name().as_ref() {
                "include" => self.include(&locate(changelog, &attribute(&tag, "file"))?)?,
                "includeAll" => {
                    let ending = attribute(&tag, "endsWithFilter");
                    for path in folder::files_under(&locate(changelog, &attribute(&tag, "path"))?)?
                    {
                        if path.to_string_lossy().ends_with(&ending)
                            && (folder::is_up_file(&path) || is_one(&path))
                        {
                            self.include(&path)?;
                        }
                    }
                }
                "property" => {
                    self.properties.push(Variable {
                        name: attribute(&tag, "name"),
                        value: attribute(&tag, "value"),
                    });
                }
                "changeSet" if !has_changesets => {
                    has_changesets = true;
                    let before = text.bytes().take(xml.buffer_position() as usize);
                    let line = 1 + before.filter(|&byte| byte == b'\n').count();
                    self.cannot_judge(changelog, line, "changesets in XML are not read");
                }
                _ => {}
            }
        }
    }

    fn cannot_judge(&mut self, path: &Path, line: usize, why: &str) {
        let concern = Concern::new(Outlook::Unknown, why)
            .advise("Pipe the output of `liquibase update-sql` into chtriage preflight.");
        self.account.remarks.push(Remark { file: Some(path.display().to_string()), line, concern });
    }
}

/// A path is relative to the changelog, or to a search path, which is nearly always a folder above it.
fn locate(changelog: &Path, named: &str) -> Result<PathBuf> {
    let relative = named.trim_start_matches("classpath:").trim_start_matches('/');
    for base in changelog.ancestors().skip(1) {
        if !relative.is_empty() && base.join(relative).exists() {
            return Ok(base.join(relative));
        }
    }
    bail!(
        "{} includes `{named}`, which is not beside it or in a folder above; name the SQL files themselves",
        changelog.display()
    )
}

/// Empty if the tag has none.
fn attribute(tag: &BytesStart<'_>, name: &str) -> String {
    let Ok(Some(found)) = tag.try_get_attribute(name) else { return String::new() };
    quick_xml::escape::unescape(&found.value).unwrap_or_default().into()
}
