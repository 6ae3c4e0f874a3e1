//! Makes a panic in a reader, or in a library that it calls, cost one record and nothing else.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use super::reason::{Fault, Rejection};

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
    static PLACE_OF_PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

/// `read` must leave nothing half changed that a later record depends on.
pub fn guarded<T>(read: impl FnOnce() -> T) -> Result<T, Rejection> {
    static HOOK: Once = Once::new();
    HOOK.call_once(silence_guarded_panics);
    let was_guarded = IS_GUARDED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(read));
    IS_GUARDED.set(was_guarded);
    result.map_err(|_| {
        let detail = format!("jobsizer failed on it at {}, which is a bug; please report it", PLACE_OF_PANIC.take());
        Rejection::new(Fault::ReaderFailed, detail)
    })
}

/// A panic's message may quote the record, which holds personal data, and would come once for each record.
fn silence_guarded_panics() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |info| match info.location() {
        Some(place) if IS_GUARDED.get() => PLACE_OF_PANIC.set(place.to_string()),
        _ => usual(info),
    }));
}
