//! Accepts HTTP connections, within limits that stalled clients cannot use to lock others out.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::AbortHandle;
use tokio_io_timeout::TimeoutWriter;
use tracing::warn;

use super::routes::Site;

const MAX_CONNECTIONS: usize = 256;

/// How long a client may take to send a request, or to take more of a reply.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

/// How long replies under way may take to finish at shutdown.
const GRACE: Duration = Duration::from_secs(2);

static REQUESTS: AtomicU64 = AtomicU64::new(0);

struct Connection {
    task: AbortHandle,
    /// The number of its latest request among all requests, or 0 if it has made none.
    last_request: Arc<AtomicU64>,
}

pub async fn serve(listener: TcpListener, site: Arc<Site>, shutdown: impl Future<Output = ()>) {
    let graceful = GracefulShutdown::new();
    let mut connections = Vec::<Connection>::new();
    let mut shutdown = std::pin::pin!(shutdown);
    let mut is_failing = false;
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut shutdown => break,
        };
        connections.retain(|connection| !connection.task.is_finished());
        if connections.len() >= MAX_CONNECTIONS || accepted.is_err() {
            close_least_active(&mut connections);
        }
        let was_failing = std::mem::replace(&mut is_failing, accepted.is_err());
        match accepted {
            Ok((stream, _)) => connections.push(open(stream, site.clone(), &graceful)),
            Err(error) => {
                if !was_failing {
                    warn!("cannot accept a connection: {error}");
                }
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
    }
    drop(listener);
    let _ = tokio::time::timeout(GRACE, graceful.shutdown()).await;
}

fn close_least_active(connections: &mut Vec<Connection>) {
    let least_active = (0..connections.len()).min_by_key(|&at| connections[at].last_request.load(Ordering::Relaxed));
    if let Some(at) = least_active {
        connections.remove(at).task.abort();
    }
}

fn open(stream: TcpStream, site: Arc<Site>, graceful: &GracefulShutdown) -> Connection {
    // A reply ends in a small write, which Nagle's algorithm would hold back.
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(STALL_TIMEOUT));
    let last_request = Arc::new(AtomicU64::new(0));
    let mark = last_request.clone();
    let service = service_fn(move |request| {
        mark.store(REQUESTS.fetch_add(1, Ordering::Relaxed) + 1, Ordering::Relaxed);
        std::future::ready(Ok::<_, Infallible>(site.answer(&request)))
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(STALL_TIMEOUT)
        .serve_connection(TokioIo::new(Box::pin(stream)), service);
    Connection { task: tokio::spawn(graceful.watch(connection)).abort_handle(), last_request }
}
