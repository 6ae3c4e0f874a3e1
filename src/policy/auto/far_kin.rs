//! What far kin lend: a memory ladder in shares of the request.
//!
//! An owner may use nearly all of a small request and a tenth of a large one. So each size of request has its own
//! ladder, from the jobs that asked for about as much. Whoever applies it scales it down to the job's own request.

use super::settling::Clocks;
use super::space;
use crate::model::resource::Resource;
use crate::model::rounding::ceil_u32;
use crate::model::segment::Segment;
use crate::model::sizes::{Requested, Space};
use crate::model::words::counted;
use crate::policy::evidence::{Claim, Evidence};
use crate::policy::{Abstention, Advice, Part, Parts, Subject, Task, Trail};

/// The first is for the largest request, and each further one for a request of at most half of that before.
const MAX_LADDERS: usize = 4;

/// A job, and the memory that it asked for.
type Asking<'e, 'j> = (&'e Evidence<'j>, f64);

pub fn advise(subject: &Subject, memory: &[Evidence], clocks: &Clocks, trail: &mut Trail) -> Advice {
    let Subject { jobs, config, .. } = *subject;
    let asking: Vec<Asking> =
        memory.iter().filter_map(|it| Some((it, it.job.amounts.memory.requested.get()?))).collect();
    let mut requests_mb: Vec<f64> = asking.iter().filter(|(it, _)| it.claim != Claim::AtLeast).map(|it| it.1).collect();
    requests_mb.sort_unstable_by(|a, b| b.total_cmp(a));
    let task_for = |memory_mb| {
        let requested = Requested { memory_mb, ..Requested::default() };
        Task { jobs, config, is_kill_final: false, requested, at_cores: None }
    };
    let with_memory =
        |memory| Parts { memory, ..Parts::withheld(Abstention::NotInPolicy, "far kin lend only a memory ladder") };
    let needed = config.needs(config.min_ladder_jobs);
    if requests_mb.len() < needed {
        let memory = Part::too_few(requests_mb.len(), needed, "with a memory request and a peak or kill");
        return Advice::of(&task_for(None), with_memory(memory));
    }

    let mut stated_mb = requests_mb;
    stated_mb.dedup_by(|smaller_mb, larger_mb| 2.0 * *smaller_mb > *larger_mb);
    stated_mb.truncate(MAX_LADDERS);
    let sized = |index: usize, trail: &mut Trail| {
        let task = task_for(Some(ceil_u32(stated_mb[index])));
        let next_mb = stated_mb.get(index + 1).copied().unwrap_or(0.0);
        let shares = shares_near(&asking, stated_mb[index], next_mb, needed);
        (task, with_memory(ladder(&task, &shares, clocks, trail)), shares.len() as u32)
    };
    let (task, parts, _) = sized(0, trail);
    let segments = (1..stated_mb.len()).map(|index| {
        let (task, parts, jobs) = sized(index, &mut Trail::default());
        Segment { requested: task.requested, input_size: None, jobs, sizes: parts.sizes() }
    });
    Advice { segments: segments.collect(), ..Advice::of(&task, parts) }
}

/// The jobs that asked for over `next_mb` and up to `stated_mb`, each restated for that. The nearest others
/// make up `min_jobs`.
fn shares_near<'j>(asking: &[Asking<'_, 'j>], stated_mb: f64, next_mb: f64, min_jobs: usize) -> Vec<Evidence<'j>> {
    let distance = |mb: f64| if mb > next_mb && mb <= stated_mb { 1.0 } else { (mb / stated_mb).max(stated_mb / mb) };
    let mut distances: Vec<f64> =
        asking.iter().filter(|(it, _)| it.claim != Claim::AtLeast).map(|it| distance(it.1)).collect();
    let farthest = min_jobs - 1;
    let max_distance = *distances.select_nth_unstable_by(farthest, f64::total_cmp).1;
    let near = asking.iter().filter(|(_, mb)| distance(*mb) <= max_distance);
    near.map(|(it, mb)| it.scaled(stated_mb / mb)).collect()
}

fn ladder(task: &Task, shares: &[Evidence], clocks: &Clocks, trail: &mut Trail) -> Part<Space> {
    let part = space::advise(task, Resource::Memory, shares, clocks, trail);
    let Ok(Space { mut ladder_mb, .. }) = part.value else { return part };
    ladder_mb.retain(|mb| Some(*mb) < task.requested.memory_mb);
    if ladder_mb.is_empty() {
        return Part::withheld(Abstention::KinDisagree, "too many of these jobs use all the memory that they ask for");
    }
    ladder_mb.extend(task.requested.memory_mb);
    let reason = format!("the shares of their requests that {} used", counted(shares.len(), "job"));
    Part::given(Space { ladder_mb, ..Space::default() }, reason)
}
