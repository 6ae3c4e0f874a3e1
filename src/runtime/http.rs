//! The port of the service or the agent.

use std::collections::VecDeque;
use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::task::JoinHandle;

/// Well below the 1,024 files that a process may often open.
const MAX_CONNECTIONS: usize = 256;
/// How long a connection may wait before, or between, its requests.
const IDLE_LIMIT: Duration = Duration::from_secs(10);

pub struct Port {
    listener: TcpListener,
    pub address: SocketAddr,
}

impl Port {
    /// `key` is the setting that `address` comes from.
    pub fn open(address: &str, key: &str) -> Result<Self> {
        let listener = TcpListener::bind(address).with_context(|| format!("cannot listen on {address} ({key})"))?;
        listener.set_nonblocking(true)?;
        Ok(Self { address: listener.local_addr()?, listener })
    }

    /// Serves `/healthz`, `/metrics` and `routes` on a thread of its own, for as long as the process lives.
    pub fn serve(self, routes: Router, metrics: impl Fn() -> String + Clone + Send + Sync + 'static) -> Result<()> {
        self.serve_with_liveness(routes, metrics, || Ok(()))
    }

    /// As [`Port::serve`]. `/healthz` fails for as long as `liveness` gives a reason.
    pub fn serve_with_liveness(
        self,
        routes: Router,
        metrics: impl Fn() -> String + Clone + Send + Sync + 'static,
        liveness: impl Fn() -> Result<(), &'static str> + Clone + Send + Sync + 'static,
    ) -> Result<()> {
        let routes = routes
            .route("/healthz", get(async move || answer_probe(liveness())))
            .route("/metrics", get(async move || ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], metrics())));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(self.listener) })?;
        std::thread::Builder::new().name("web".into()).spawn(move || runtime.block_on(accept(listener, routes)))?;
        tracing::info!(address = %self.address, "listening");
        Ok(())
    }
}

/// `/readyz`, for a process that has no other pages.
pub fn readiness_route(readiness: impl Fn() -> Result<(), &'static str> + Clone + Send + Sync + 'static) -> Router {
    Router::new().route("/readyz", get(async move || answer_probe(readiness())))
}

fn answer_probe(state: Result<(), &'static str>) -> Result<&'static str, (StatusCode, String)> {
    state.map(|()| "ok\n").map_err(|why| (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")))
}

/// At the cap the oldest connection makes room. Were the newest refused, idle ones could keep a probe out.
async fn accept(mut listener: tokio::net::TcpListener, routes: Router) {
    let mut settings = http1::Builder::new();
    settings.timer(TokioTimer::new()).header_read_timeout(IDLE_LIMIT);
    let mut connections: VecDeque<JoinHandle<hyper::Result<()>>> = VecDeque::new();
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        connections.retain(|connection| !connection.is_finished());
        if connections.len() == MAX_CONNECTIONS
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
            drop(oldest.await);
        }
        let service = TowerToHyperService::new(routes.clone());
        connections.push_back(tokio::spawn(settings.serve_connection(TokioIo::new(stream), service)));
    }
}
