//! The flags with which another terminal reaches the same cluster, and may change it.

use std::path::{PathBuf, absolute};

use super::flags::{AuthorityArgs, ConnectionArgs};
use crate::{clickhouse::Connection, repairs::CopyWhen};

/// Never the password: the other command finds it where this one did, or asks for it.
pub fn flags(
    args: &ConnectionArgs,
    authority: &AuthorityArgs,
    connection: &Connection,
) -> Vec<String> {
    // Another terminal may have other variables and another folder, so nothing is left to those.
    let path = |path: &Option<PathBuf>| Some(absolute(path.as_ref()?).ok()?.display().to_string());
    let span = |span: Option<_>| span.map(|span| humantime::format_duration(span).to_string());
    let urls = connection
        .urls
        .iter()
        .map(|url| ("--url", Some(url.as_str().trim_end_matches('/').into())));
    let others = [
        ("--user", Some(connection.user.clone())),
        ("--password-file", path(&args.password_file)),
        ("--cluster", args.cluster.clone()),
        ("--profile", args.profile.clone()),
        ("--config", path(&args.config)),
        ("--ca-cert", path(&args.ca_cert)),
        ("--client-cert", path(&args.client_cert)),
        ("--client-key", path(&args.client_key)),
        ("--timeout", span(args.timeout)),
        ("--stuck-after", span(args.stuck_after)),
        ("--journal", path(&authority.journal)),
        ("--wait", span(authority.wait)),
        (
            "--safety-copy",
            match authority.safety_copy {
                CopyWhen::Auto => None,
                CopyWhen::Always => Some("always".into()),
                CopyWhen::Never => Some("never".into()),
            },
        ),
    ];
    let given = urls.chain(others).filter_map(|(flag, value)| Some([flag.into(), value?]));
    given.flatten().chain(["--allow-actions".into()]).collect()
}
