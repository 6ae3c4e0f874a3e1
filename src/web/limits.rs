//! What readers may take of the process. A request that is abandoned leaves each queue at once.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MAX_REQUESTS: usize = 64;
/// Readers get one core at most, however many they are.
const MAX_COMPUTING: usize = 1;
const MAX_CALLS_TO_REPLICAS: usize = 8;

pub struct Limits {
    requests: Arc<Semaphore>,
    computing: Arc<Semaphore>,
    calling: Arc<Semaphore>,
}

impl Default for Limits {
    fn default() -> Self {
        let [requests, computing, calling] =
            [MAX_REQUESTS, MAX_COMPUTING, MAX_CALLS_TO_REPLICAS].map(|permits| Arc::new(Semaphore::new(permits)));
        Self { requests, computing, calling }
    }
}

impl Limits {
    /// `None` if too many requests are under way.
    pub fn admit(&self) -> Option<OwnedSemaphorePermit> {
        self.requests.clone().try_acquire_owned().ok()
    }

    pub async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        off_thread(&self.computing, work).await
    }

    pub async fn call_replicas<T: Send + 'static>(&self, call: impl FnOnce() -> T + Send + 'static) -> T {
        off_thread(&self.calling, call).await
    }
}

/// Keeps the work off the thread that serves the probes. It holds its permit even if its reader has left.
async fn off_thread<T: Send + 'static>(permits: &Arc<Semaphore>, work: impl FnOnce() -> T + Send + 'static) -> T {
    let permit = permits.clone().acquire_owned().await.expect("the semaphore is never closed");
    let work_with_permit = move || {
        let _permit = permit;
        work()
    };
    tokio::task::spawn_blocking(work_with_permit).await.expect("the work does not panic")
}
