//! Accepts connections, and bounds how many there are and how slow each may be.

use std::{io, sync::Arc};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use serde_json::json;
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
    sync::{Semaphore, watch},
    time::{sleep, timeout},
};
use tokio_io_timeout::TimeoutStream;

use super::{
    limits::{CONNECTIONS, GRACE, HEAD_BYTES, MOMENT, REFUSALS, SLOWNESS},
    refusal::Refusal,
};

/// Serves until `changes` has no sender.
pub(super) async fn serve(socket: TcpListener, router: Router, mut changes: watch::Receiver<()>) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(SLOWNESS).max_header_size(HEAD_BYTES);
    let [seats, refusals] = [CONNECTIONS, REFUSALS].map(|limit| Arc::new(Semaphore::new(limit)));
    let open = GracefulShutdown::new();
    loop {
        let accepted = tokio::select! {
            accepted = socket.accept() => accepted,
            () = async { while changes.changed().await.is_ok() {} } => break,
        };
        let Ok((stream, _)) = accepted else {
            // Most likely the process is out of descriptors, which passes.
            sleep(MOMENT).await;
            continue;
        };
        if let Ok(seat) = seats.clone().try_acquire_owned() {
            let _ = stream.set_nodelay(true);
            let mut stream = TimeoutStream::new(stream);
            stream.set_write_timeout(Some(SLOWNESS));
            let service = TowerToHyperService::new(router.clone());
            let served = open.watch(http.serve_connection(TokioIo::new(Box::pin(stream)), service));
            tokio::spawn(async move { drop((served.await, seat)) });
        } else if let Ok(turn) = refusals.clone().try_acquire_owned() {
            tokio::spawn(async move { drop((timeout(GRACE, turn_away(stream)).await, turn)) });
        }
    }
    drop(socket);
    let _ = timeout(GRACE, open.shutdown()).await;
}

/// The request is read to its end afterwards, because closing on unread bytes would reset the
/// connection and could lose the answer.
async fn turn_away(mut stream: TcpStream) -> io::Result<u64> {
    let body = json!(Refusal::busy(CONNECTIONS, "connections are open")).to_string();
    let answer = format!(
        "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\nretry-after: 1\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(answer.as_bytes()).await?;
    stream.shutdown().await?;
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
}
