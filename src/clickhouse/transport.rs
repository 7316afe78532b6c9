//! The connection under the `clickhouse` crate: TLS, the login, a connect timeout, and a cap on replies.

use std::{
    io,
    path::{Path, PathBuf},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::{TryFutureExt, future::BoxFuture};
use hyper_util::{
    client::legacy::{
        self,
        connect::{Connected, Connection, HttpConnector},
    },
    rt::{TokioExecutor, TokioIo},
};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};

/// The largest reply that is read. Real ones stay under a few megabytes.
pub const REPLY_LIMIT: usize = 64 << 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TlsFiles {
    /// Trusted beside the system's roots.
    pub ca: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TlsError(String);

/// Loading the system's roots takes a while, so plain HTTP goes without them.
pub fn client(
    files: &TlsFiles,
    secure: bool,
    timeout: Duration,
) -> Result<clickhouse::Client, TlsError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(timeout / 2));
    let connector = hyper_rustls::HttpsConnectorBuilder::new()
        .with_tls_config(tls_config(files, secure)?)
        .https_or_http()
        .enable_http1()
        .wrap_connector(CappedConnector(tcp));
    // Longer than the refresh, to reuse connections; shorter than any server's own limit.
    let pool = legacy::Client::builder(TokioExecutor::new())
        .pool_idle_timeout(Duration::from_millis(2500))
        .build(connector);
    Ok(clickhouse::Client::with_http_client(pool))
}

/// ClickHouse's own headers carry only printable ASCII, and lose blanks at either end. Basic
/// authentication carries anything but a colon in the user's name.
pub fn with_login(client: clickhouse::Client, user: &str, password: &str) -> clickhouse::Client {
    let fits_header =
        |text: &str| text.trim() == text && text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    let needs_basic = !fits_header(user) || !fits_header(password);
    if needs_basic && !user.contains(':') {
        let login = BASE64_STANDARD.encode(format!("{user}:{password}"));
        return client.with_header("Authorization", format!("Basic {login}"));
    }
    let client = client.with_user(user);
    if password.is_empty() { client } else { client.with_password(password) }
}

fn tls_config(files: &TlsFiles, secure: bool) -> Result<ClientConfig, TlsError> {
    let invalid = |error: rustls::Error| TlsError(format!("cannot set up TLS: {error}"));
    let mut roots = RootCertStore::empty();
    if secure {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    for certificate in files.ca.as_deref().map(certificates).transpose()?.unwrap_or_default() {
        roots.add(certificate).map_err(invalid)?;
    }
    #[allow(
        deprecated,
        reason = "the other provider is a far larger C build, for post-quantum key exchange"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(invalid)?
        .with_root_certificates(roots);
    let Some((certificate, key)) = &files.identity else {
        return Ok(builder.with_no_client_auth());
    };
    let key =
        PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable(key, "private key", error))?;
    builder.with_client_auth_cert(certificates(certificate)?, key).map_err(invalid)
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let found =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match found {
        Ok(found) if found.is_empty() => {
            Err(unreadable(path, "certificate", "there is none in it"))
        }
        found => found.map_err(|error| unreadable(path, "certificate", error)),
    }
}

fn unreadable(path: &Path, what: &str, cause: impl std::fmt::Display) -> TlsError {
    TlsError(format!("cannot read a PEM {what} from {}: {cause}", path.display()))
}

/// The cap sits on the socket because the crate collects error pages whole, whatever their size.
#[derive(Clone)]
struct CappedConnector(HttpConnector);

impl tower_service::Service<http::Uri> for CappedConnector {
    type Response = TokioIo<Capped>;
    type Error = <HttpConnector as tower_service::Service<http::Uri>>::Error;
    type Future = BoxFuture<'static, Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.0.poll_ready(cx)
    }

    fn call(&mut self, uri: http::Uri) -> Self::Future {
        let capped = |io: TokioIo<TcpStream>| Capped { stream: io.into_inner(), received: 0 };
        Box::pin(self.0.call(uri).map_ok(move |io| TokioIo::new(capped(io))))
    }
}

struct Capped {
    stream: TcpStream,
    /// Bytes since the last request was written.
    received: usize,
}

impl Connection for Capped {
    fn connected(&self) -> Connected {
        self.stream.connected()
    }
}

impl AsyncRead for Capped {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.received > REPLY_LIMIT {
            let message = format!("it is over the limit of {} MiB", REPLY_LIMIT >> 20);
            return Poll::Ready(Err(io::Error::other(message)));
        }
        let before = buf.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buf))?;
        self.received += buf.filled().len() - before;
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Capped {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.received = 0;
        Pin::new(&mut self.stream).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
