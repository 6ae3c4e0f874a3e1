//! What the probes say. It is worked out when they ask, so a loop that has stalled cannot hide that.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use crate::kafka::member::Member;
use crate::kafka::outbox::Outbox;

/// Far longer than any turn of a loop, a rebalance included.
const STALLED_AFTER: Duration = Duration::from_secs(15);

pub struct Health {
    pub router: Pulse,
    pub sizer: Pulse,
    /// Whether the sizer has replayed all that it owns. True where there is no sizer.
    pub has_caught_up: AtomicBool,
    /// Set when an input topic is found missing, and cleared by the router.
    pub has_lost_input: AtomicBool,
    trouble: Mutex<Option<Trouble>>,
}

/// What the thread that watches the topics last found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    NoKafka,
    NoInputTopic,
}

/// The signs of life of one loop.
pub struct Pulse {
    pub role: &'static str,
    /// `None` until the loop runs.
    last_turn: Mutex<Option<Instant>>,
    clients: OnceLock<(Weak<Member>, Arc<AtomicBool>)>,
}

impl Health {
    pub fn new() -> Self {
        Self {
            router: Pulse::new("router"),
            sizer: Pulse::new("sizer"),
            has_caught_up: AtomicBool::new(false),
            has_lost_input: AtomicBool::new(false),
            trouble: Mutex::new(Some(Trouble::NoKafka)),
        }
    }

    pub fn pulses(&self) -> [&Pulse; 2] {
        [&self.router, &self.sizer]
    }

    /// Returns what it replaces.
    pub fn set_trouble(&self, trouble: Option<Trouble>) -> Option<Trouble> {
        std::mem::replace(&mut self.trouble.lock().expect("nothing panics under this lock"), trouble)
    }

    /// Fails only for what a restart could mend, which a wait for Kafka is not.
    pub fn liveness(&self) -> Result<(), &'static str> {
        match self.pulses().map(|pulse| pulse.has_stalled() && !pulse.is_waiting_to_write()) {
            [true, _] => Err("the router has stalled"),
            [_, true] => Err("the sizer has stalled"),
            _ => Ok(()),
        }
    }

    pub fn readiness(&self) -> Result<(), &'static str> {
        self.liveness()?;
        let trouble = *self.trouble.lock().expect("nothing panics under this lock");
        match trouble {
            Some(Trouble::NoKafka) => Err("waiting for Kafka"),
            Some(Trouble::NoInputTopic) => Err("an input topic is missing"),
            None if self.pulses().into_iter().any(Pulse::has_stalled) => Err("Kafka is not taking writes"),
            None if !self.has_caught_up.load(Ordering::Relaxed) => Err("replaying"),
            None => Ok(()),
        }
    }
}

impl Pulse {
    fn new(role: &'static str) -> Self {
        Self { role, last_turn: Mutex::default(), clients: OnceLock::new() }
    }

    /// Lets other threads see how far the loop has read, and whether it waits for Kafka.
    pub fn start(&self, input: &Arc<Member>, outbox: &Outbox) {
        self.clients.get_or_init(|| (Arc::downgrade(input), outbox.waiting_flag()));
        self.beat();
    }

    pub fn beat(&self) {
        *self.last_turn.lock().expect("nothing panics under this lock") = Some(Instant::now());
    }

    /// Zero for a loop that this replica does not run.
    pub fn silence(&self) -> Duration {
        self.last_turn.lock().expect("nothing panics under this lock").map_or(Duration::ZERO, |last| last.elapsed())
    }

    pub fn has_started(&self) -> bool {
        self.clients.get().is_some()
    }

    pub fn has_stalled(&self) -> bool {
        self.silence() > STALLED_AFTER
    }

    pub fn input(&self) -> Option<Arc<Member>> {
        self.clients.get()?.0.upgrade()
    }

    fn is_waiting_to_write(&self) -> bool {
        self.clients.get().is_some_and(|(_, is_waiting)| is_waiting.load(Ordering::Relaxed))
    }
}
