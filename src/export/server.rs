//! Accepts HTTP connections, within limits that stalled clients cannot use to lock others out.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::AbortHandle;
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;
use tracing::{debug, warn};

use super::access::Access;
use super::current::Current;
use super::routes::answer;

const MAX_CONNECTIONS: usize = 256;

/// How long a client may take to send a request, or to take more of a reply.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

/// How long replies under way may take to finish at shutdown.
const GRACE: Duration = Duration::from_secs(2);

static REQUESTS: AtomicU64 = AtomicU64::new(0);

struct Connection {
    task: AbortHandle,
    /// The number of its latest admitted request among all requests, or 0 if it has made none.
    last_request: Arc<AtomicU64>,
}

pub async fn serve(
    listener: TcpListener,
    access: Arc<Access>,
    current: Arc<Current>,
    shutdown: impl Future<Output = ()>,
) {
    let graceful = GracefulShutdown::new();
    let mut connections = Vec::<Connection>::new();
    let mut shutdown = std::pin::pin!(shutdown);
    let (mut is_failing, mut is_crowded) = (false, false);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut shutdown => break,
        };
        connections.retain(|connection| !connection.task.is_finished());
        // Said once for each rush.
        is_crowded &= connections.len() > MAX_CONNECTIONS / 2;
        if connections.len() >= MAX_CONNECTIONS && !std::mem::replace(&mut is_crowded, true) {
            warn!("the limit of {MAX_CONNECTIONS} connections is reached; each new one closes the least active");
        }
        if connections.len() >= MAX_CONNECTIONS || accepted.is_err() {
            close_least_active(&mut connections);
        }
        let was_failing = std::mem::replace(&mut is_failing, accepted.is_err());
        match accepted {
            Ok((stream, _)) => connections.push(open(stream, access.clone(), current.clone(), graceful.watcher())),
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

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

fn open(stream: TcpStream, access: Arc<Access>, current: Arc<Current>, graceful: Watcher) -> Connection {
    let last_request = Arc::new(AtomicU64::new(0));
    let (mark, first_rules) = (last_request.clone(), access.rules());
    let tls = first_rules.tls.clone();
    let service = service_fn(move |request: Request<Incoming>| {
        let (rules, current, mark) = (access.rules(), current.clone(), mark.clone());
        let is_outdated = !Arc::ptr_eq(&rules, &first_rules);
        async move {
            let mut reply = answer(&request.into_parts().0, &rules, &current).await;
            // A scraper keeps its connection for good, and must show its certificate again under new rules.
            reply.headers_mut().extend(is_outdated.then(|| (CONNECTION, HeaderValue::from_static("close"))));
            if reply.status() != StatusCode::UNAUTHORIZED {
                mark.store(REQUESTS.fetch_add(1, Ordering::Relaxed) + 1, Ordering::Relaxed);
            }
            Ok::<_, Infallible>(reply)
        }
    });
    let task = tokio::spawn(async move {
        let Ok(stream) = prepare(stream, tls).await.inspect_err(|error| debug!("TLS handshake: {error}")) else {
            return;
        };
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(STALL_TIMEOUT);
        let _ = graceful.watch(builder.serve_connection(TokioIo::new(stream), service)).await;
    });
    Connection { task: task.abort_handle(), last_request }
}

async fn prepare(stream: TcpStream, tls: Option<TlsAcceptor>) -> std::io::Result<Box<dyn Stream>> {
    // A reply ends in a small write, which Nagle's algorithm would hold back.
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(STALL_TIMEOUT));
    let stream = Box::pin(stream);
    Ok(match tls {
        Some(tls) => Box::new(tokio::time::timeout(STALL_TIMEOUT, tls.accept(stream)).await??),
        None => Box::new(stream),
    })
}
