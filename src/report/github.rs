//! The answer of `preflight` as annotations of GitHub Actions.

use super::foresight::{preflight_summary, verdict};
use crate::{
    foresight::{Concern, Outlook, preflight::Prediction},
    migrations::Account,
    model::text::printable,
};

pub fn preflight(predictions: &[Prediction], account: &Account, overall: Outlook) -> String {
    let mut text = String::new();
    for note in &account.notes {
        text.push_str(&format!("::notice title=chtriage::{}\n", message(note)));
    }
    for remark in &account.remarks {
        text.push_str(&annotation(remark.file.as_deref(), remark.line, &remark.concern, None));
    }
    for Prediction { file, line, sql, concerns, cost, .. } in predictions {
        for concern in concerns {
            text.push_str(&annotation(Some(file), *line, concern, Some(sql)));
        }
        if let Some(cost) = cost {
            text.push_str(&annotation(
                Some(file),
                *line,
                &Concern::new(Outlook::Clear, cost),
                Some(sql),
            ));
        }
    }
    text + &preflight_summary(predictions, account, overall) + "\n"
}

fn annotation(file: Option<&str>, line: usize, concern: &Concern, sql: Option<&str>) -> String {
    let level = match concern.outlook {
        Outlook::Clear => "notice",
        Outlook::Risk => "warning",
        Outlook::Unknown | Outlook::Blocked => "error",
    };
    // GitHub finds a file only by its path from the repository's root.
    let place = file.map_or(String::new(), |file| {
        let file = message(file.trim_start_matches("./")).replace(':', "%3A").replace(',', "%2C");
        format!("file={file},line={line},")
    });
    let lines = [Some(concern.reason.as_str()), concern.advice.as_deref(), sql];
    let lines: Vec<_> = lines.into_iter().flatten().map(message).collect();
    let title = verdict(Some(concern.outlook));
    format!("::{level} {place}title=chtriage%3A {title}::{}\n", lines.join("%0A"))
}

/// On one line, so that no file's text can begin a command of its own.
fn message(text: &str) -> String {
    printable(text).replace('%', "%25")
}
