//! Where a stored password may be sent.

use url::Url;

use super::address::Address;

/// The limits on a password that comes from a file.
#[derive(Clone, Debug)]
pub struct Storage {
    /// For messages: `profile prod`, or a path.
    pub origin: String,
    /// The profile or connection that was picked without being asked for. Its password goes only
    /// to its own hosts.
    pub unasked_name: Option<String>,
    pub is_for_tls: bool,
}

impl Storage {
    /// The URLs at which to use the password that is stored beside `own`, or why it is not sent.
    pub fn route(&self, own: &[Address], targets: &[Address]) -> Result<Vec<Url>, String> {
        targets.iter().map(|target| self.route_one(own, target)).collect()
    }

    fn route_one(&self, own: &[Address], target: &Address) -> Result<Url, String> {
        let origin = &self.origin;
        let url = if self.is_for_tls { prefer_tls(own, target) } else { target.url.clone() };
        if let Some(name) = &self.unasked_name
            && !own.is_empty()
            && !own.iter().any(|address| address.is_same_server(&url))
        {
            return Err(format!(
                "The password in {origin} is stored for another address, so it is not sent to \
                 {url}. To send it, add --profile {name}."
            ));
        }
        // A profile may list plain addresses of its own beside those with TLS.
        let is_listed = || own.iter().any(|address| address.url == url && !address.is_bare());
        if self.is_for_tls && url.scheme() != "https" && !is_listed() {
            return Err(format!(
                "The password in {origin} is stored for TLS, so it is not sent in clear to {url}. \
                 Use an https:// address, or --ask-password."
            ));
        }
        Ok(url)
    }
}

/// Fills in what the target left open with TLS. A scheme that was written out stands.
fn prefer_tls(own: &[Address], target: &Address) -> Url {
    if target.has_scheme {
        return target.url.clone();
    }
    let stored = own.iter().find(|address| {
        address.url.scheme() == "https"
            && address.url.host() == target.url.host()
            && (target.is_bare() || address.port() == target.port())
    });
    match stored {
        Some(address) if target.url.path() == "/" => address.url.clone(),
        _ if target.is_bare() => target.with_tls(),
        _ => target.url.clone(),
    }
}
