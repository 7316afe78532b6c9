//! Stands before a real server, to make it look like one that the sandbox cannot start.

use std::{io, sync::Arc};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use crate::*;

/// What to send in a statement's place, or the exception to answer with.
type Rewrite = dyn Fn(&str) -> Result<String, String> + Send + Sync;

/// Returns its address.
pub async fn front(
    server: &Server,
    rewrite: impl Fn(&str) -> Result<String, String> + Send + Sync + 'static,
) -> String {
    let listener = TcpListener::bind((server.host, 0)).await.unwrap();
    let (address, backend) = (listener.local_addr().unwrap(), server.id());
    let rewrite: Arc<Rewrite> = Arc::new(rewrite);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(pass_on(client, backend.clone(), rewrite.clone()));
        }
    });
    address.to_string()
}

/// One request for each connection.
async fn pass_on(client: TcpStream, backend: String, rewrite: Arc<Rewrite>) -> io::Result<()> {
    let (mut client, mut head, mut length) = (BufReader::new(client), String::new(), 0);
    loop {
        let mut line = String::new();
        if client.read_line(&mut line).await? <= "\r\n".len() {
            break;
        }
        match line.to_lowercase().strip_prefix("content-length:") {
            Some(number) => length = number.trim().parse().unwrap(),
            None => head.push_str(&line),
        }
    }
    let mut body = vec![0; length];
    client.read_exact(&mut body).await?;
    let message = |head: &str, body: String| {
        format!("{head}Connection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
    };
    match rewrite(&String::from_utf8_lossy(&body)) {
        Ok(sql) => {
            let mut server = TcpStream::connect(backend).await?;
            server.write_all(message(&head, sql).as_bytes()).await?;
            tokio::io::copy(&mut server, &mut client).await.map(drop)
        }
        Err(exception) => {
            client
                .write_all(message("HTTP/1.1 500 Internal Server Error\r\n", exception).as_bytes())
                .await
        }
    }
}
