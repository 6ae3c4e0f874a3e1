//! Sums for a task that has outgrown its window, kept as its jobs arrive. Small tasks pay nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashSet;

use super::Sums;
use crate::model::sample::{Sample, Stage};

const DAY_S: u32 = 86_400;
/// At 5 to 10 bytes each. Past this, the days that are furthest from the latest arrival forget
/// which jobs they had, and one that is sent again counts twice.
const MAX_REMEMBERED_JOBS: usize = 100_000;

#[derive(Default)]
pub struct SumsByDay {
    days: BTreeMap<u32, Day>,
    num_remembered: usize,
}

#[derive(Default)]
struct Day {
    sums: Sums,
    /// Half of each job's hash.
    jobs: HashSet<u32>,
}

impl SumsByDay {
    /// Of several records of a job's end, the first counts.
    pub fn add(&mut self, job: &Sample) {
        if job.stage <= Stage::Held {
            return;
        }
        let day_number = job.end_s / DAY_S;
        let day = self.days.entry(day_number).or_default();
        if !day.jobs.insert(job.job as u32) {
            return;
        }
        day.sums.add(job);
        self.num_remembered += 1;
        if self.num_remembered > MAX_REMEMBERED_JOBS {
            let remembering = self.days.iter_mut().filter(|(_, day)| !day.jobs.is_empty());
            if let Some((_, furthest)) = remembering.max_by_key(|(number, _)| number.abs_diff(day_number)) {
                self.num_remembered -= std::mem::take(&mut furthest.jobs).len();
            }
        }
    }

    /// Forgets the days that are more than `max_age` before the task's clock, and adds up the others.
    pub fn total(&mut self, clock_s: u32, max_age: Option<Duration>) -> Sums {
        self.days = self.days.split_off(&first_day(clock_s, max_age));
        self.num_remembered = self.days.values().map(|day| day.jobs.len()).sum();
        self.peek_total(clock_s, max_age)
    }

    /// The same sums, for a reader who may change nothing.
    pub fn peek_total(&self, clock_s: u32, max_age: Option<Duration>) -> Sums {
        let mut total = Sums::default();
        self.days.range(first_day(clock_s, max_age)..).for_each(|(_, day)| total.merge(&day.sums));
        total
    }
}

fn first_day(clock_s: u32, max_age: Option<Duration>) -> u32 {
    max_age.map_or(0, |age| u64::from(clock_s).saturating_sub(age.as_secs()) as u32) / DAY_S
}
