//! `jobsizer local --mode edit`, with no settings, on a real pool with memory enforced:
//! `cargo bench --bench pool [uniform|long-tail|growing|cost]`.

mod cost;
mod drain;
#[path = "../../tests/system/harness/mod.rs"]
#[allow(dead_code, unused_imports)]
mod harness;

use std::process::Command;

use self::harness::{Pool, Process};

const ENFORCE_MEMORY: &str = "use POLICY : Hold_If_Memory_Exceeded";

fn main() {
    let wanted = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    drain::report(&wanted);
    if "cost".contains(&wanted) {
        cost::report();
    }
}

fn start_local(pool: &Pool) -> Process {
    let mut command = pool.attach(Command::new(env!("CARGO_BIN_EXE_jobsizer")));
    command.current_dir(&pool.dir).args(["local", "--mode", "edit", "--state", "state", "--listen", "127.0.0.1:0"]);
    let local = Process::spawn(command, &pool.dir.join("local"));
    local.wait_until_ready();
    local
}
