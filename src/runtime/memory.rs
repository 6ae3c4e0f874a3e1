//! How much memory this process may use.

use std::fmt;

use rustix::process::{Resource, getrlimit};
use sysinfo::{ProcessesToUpdate, System};

#[derive(Clone, Copy, Debug)]
pub struct MemoryLimit {
    pub bytes: u64,
    set_by: &'static str,
}

impl MemoryLimit {
    /// `None` on a system that tells of none.
    pub fn tightest() -> Option<Self> {
        let mut system = System::new().ok()?;
        system.refresh_memory();
        let limits = [
            (Some(system.total_memory()), "this machine"),
            (limit_of_own_cgroup(&mut system), "the cgroup"),
            (getrlimit(Resource::As).current, "ulimit -v"),
            (getrlimit(Resource::Data).current, "ulimit -d"),
        ];
        let known = limits.into_iter().filter_map(|(bytes, set_by)| Some(Self { bytes: bytes?, set_by }));
        known.filter(|limit| limit.bytes > 0).min_by_key(|limit| limit.bytes)
    }
}

fn limit_of_own_cgroup(system: &mut System) -> Option<u64> {
    let pid = sysinfo::get_current_pid().ok()?;
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), false);
    Some(system.process(pid)?.cgroup_limits()?.total_memory)
}

impl fmt::Display for MemoryLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} MB of memory that {} allows", self.bytes >> 20, self.set_by)
    }
}
