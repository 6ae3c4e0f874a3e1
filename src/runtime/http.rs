//! The port of the service or the agent.

use std::net::{SocketAddr, TcpListener};

use anyhow::{Context, Result};
use axum::Router;
use axum::http::header;
use axum::routing::get;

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
        let routes = routes
            .route("/healthz", get(async || "ok\n"))
            .route("/metrics", get(async move || ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], metrics())));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(self.listener) })?;
        let server = axum::serve(listener, routes).into_future();
        std::thread::Builder::new().name("web".into()).spawn(move || runtime.block_on(server))?;
        tracing::info!(address = %self.address, "listening");
        Ok(())
    }
}
