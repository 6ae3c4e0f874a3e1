//! A task's advice as the values of a DIRAC JDL.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::apply::advice::{JobClass, KnownAdvice};
use crate::model::resource::Resource;
use crate::model::task::{System, TaskKey};
use crate::model::update::Update;
use crate::model::words::counted;
use crate::plan::job::{Job, Overrun};
use crate::plan::scaling::{memory_on, slowest_on};
use crate::plan::{Decision, Note, Plan, Rules};

/// The range of `CPUTime` that DIRAC accepts unless it is configured otherwise.
pub const MIN_CPU_TIME_HS06_S: u64 = 100;
pub const MAX_CPU_TIME_HS06_S: u64 = 500_000;
/// DIRAC matches on the next of these, not on `CPUTime` itself.
const SEGMENTS_HS06_S: [u64; 13] =
    [360, 1800, 3600, 21_600, 43_200, 86_400, 172_800, 259_200, 345_600, 518_400, 691_200, 864_000, 1_080_000];
const MAX_QUEUE_MINUTES: u32 = 1_080_000;
/// Pilots that count memory in GB offer no tag below this.
const MIN_RAM_GB: u64 = 2;

pub struct Options {
    pub queue_hs06_s: Option<u64>,
    pub hs06: Option<f64>,
    pub limit_hs06_s: u64,
    pub is_ram_in_gb: bool,
}

/// In DIRAC's own order of operations, whose rounding can cost a queue a whole segment.
pub fn queue_work_hs06_s(max_cpu_time_minutes: u32, si00: u32) -> u64 {
    (60.0 / 250.0 * f64::from(max_cpu_time_minutes.min(MAX_QUEUE_MINUTES)) * f64::from(si00)) as u64
}

fn segment_hs06_s(cpu_time_hs06_s: u64) -> u64 {
    let [.., largest] = SEGMENTS_HS06_S;
    SEGMENTS_HS06_S.into_iter().find(|segment| *segment >= cpu_time_hs06_s).unwrap_or(largest)
}

#[derive(Debug, Serialize)]
pub struct Task {
    key: TaskKey,
    jdl: BTreeMap<&'static str, u64>,
    segment_hs06_s: Option<u64>,
    queue_hs06_s: Option<u64>,
    fits: Option<bool>,
    notes: Vec<String>,
    /// Which of the task's jobs this is for, if not those with its usual request.
    #[serde(skip_serializing_if = "Option::is_none")]
    for_jobs: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_jobs: Vec<Task>,
}

impl Task {
    /// `None` for a family, which nobody submits, and for a task none of whose jobs have advice.
    pub fn of(update: &Update, advice: &KnownAdvice, rules: &Rules, options: &Options, now_s: i64) -> Option<Self> {
        // These values go to all the jobs of a production, so a lower limit that kills stays the operator's choice.
        let rules = Rules { lower_final_limits: rules.lower_final_limits, ..rules.for_owner() };
        let classes = advice.classes(update, &rules, now_s);
        let mut tasks = classes.iter().enumerate().filter_map(|(index, class)| {
            let mut job = Job::plain(update.key(), None, class.requested, class.typical_input_size());
            job.memory.overrun = Overrun::Final;
            let Decision { plan, advice } = advice.decide(&job, &rules, now_s);
            let for_jobs = (index > 0).then(|| in_words(class));
            Some(Self { for_jobs, ..Self::of_plan(&plan, &advice.ok()?.update, options)? })
        });
        let first = tasks.next()?;
        Some(Self { other_jobs: tasks.collect(), ..first })
    }

    fn of_plan(plan: &Plan, update: &Update, options: &Options) -> Option<Self> {
        let mut task = Self {
            key: update.key(),
            jdl: BTreeMap::new(),
            segment_hs06_s: None,
            queue_hs06_s: options.queue_hs06_s,
            fits: None,
            notes: Vec::new(),
            for_jobs: None,
            other_jobs: Vec::new(),
        };
        let range =
            update.sizes.cores.map(|cores| (cores.min, cores.max)).filter(|(min, max)| (1..=*max).contains(min));
        if let Some((min, max)) = range {
            task.jdl.insert(if min == max { "NumberOfProcessors" } else { "MinNumberOfProcessors" }, min.into());
            // Without a maximum, a pilot grants the minimum.
            task.jdl.insert("MaxNumberOfProcessors", max.into());
        }
        task.set_cpu_time(update, range.map(|(min, _)| min), options);
        task.set_ram(plan, update, range.map(|(_, max)| max), options);
        (update.system != System::Family).then_some(task)
    }

    fn set_cpu_time(&mut self, update: &Update, min_cores: Option<u16>, options: &Options) {
        let Some(wall) = update.sizes.wall_time else {
            return self.notes.push(format!("no CPUTime: {}", update.reasons.wall_time));
        };
        let from_score = options.hs06.map(|score| (f64::from(wall.estimated_minutes) * 60.0 * score).ceil() as u64);
        let Some(mut work_hs06_s) = wall.cpu_work_hs06_s.or(from_score) else {
            return self.notes.push("no CPUTime: the records carry no benchmark score; give one with --hs06".into());
        };
        if let Some((min, at)) = min_cores.zip(wall.at_cores).filter(|(min, at)| min < at) {
            self.notes.push(format!("CPUTime allows for {min} processors; on {at} the work is {work_hs06_s}"));
            work_hs06_s = slowest_on(min, work_hs06_s, at);
        }
        if work_hs06_s > options.limit_hs06_s {
            self.notes.push(format!(
                "jobs need {work_hs06_s} HS06 s, more than CPUTime can say, and may be sent to too short a queue; split them"
            ));
        }
        let cpu_time_hs06_s = work_hs06_s.clamp(MIN_CPU_TIME_HS06_S, options.limit_hs06_s);
        let segment_hs06_s = segment_hs06_s(cpu_time_hs06_s);
        self.jdl.insert("CPUTime", cpu_time_hs06_s);
        self.segment_hs06_s = Some(segment_hs06_s);
        self.fits = options.queue_hs06_s.map(|queue_hs06_s| segment_hs06_s.max(work_hs06_s) <= queue_hs06_s);
    }

    /// `MaxRAM` kills, so it is the single request and never a rung of the ladder. `MinRAM` decides where a
    /// job may run, so neither is given to jobs that had none, unless an operator has pinned it.
    fn set_ram(&mut self, plan: &Plan, update: &Update, max_cores: Option<u16>, options: &Options) {
        let Some((memory, request_mb)) =
            update.sizes.memory.as_ref().and_then(|memory| Some((memory, memory.request_mb?)))
        else {
            return self.notes.push(format!("no RAM: {}", update.reasons.memory));
        };
        let own_cores = update.requested.cores.unwrap_or(1);
        let on_most_mb = max_cores.map_or(0, |cores| memory_on(cores, request_mb, memory, own_cores));
        let ram_mb = on_most_mb.max(request_mb.into()) as u64;
        match update.requested.memory_mb.map(u64::from) {
            None if !update.is_part_pinned(Resource::Memory) => {
                return self.notes.push("no RAM: the task's jobs ask for none".into());
            }
            Some(own_mb) if ram_mb < own_mb && plan.memory.is_none() => {
                let why = plan.notes[Resource::Memory].map_or_else(|| "that would free nothing".into(), Note::sentence);
                return self.notes.push(format!("no RAM: {ram_mb} MB would do in place of {own_mb}, but {why}"));
            }
            Some(own_mb) => self
                .notes
                .push(format!("RAM is for jobs that ask for up to {own_mb} MB; set only the names that they have")),
            None => {}
        }
        if options.is_ram_in_gb {
            self.jdl.insert("MaxRAM", ram_mb.div_ceil(1000).max(MIN_RAM_GB));
        } else {
            self.jdl.extend([("MinRAM", ram_mb), ("MaxRAM", ram_mb)]);
        }
    }
}

fn in_words(class: &JobClass) -> String {
    let parts = [
        class.requested.wall_minutes.map(|minutes| format!("a request of {minutes} min")),
        class.requested.cores.map(|cores| counted(cores, "processor")),
        class.requested.memory_mb.map(|mb| format!("{mb} MB of RAM")),
        class.input_size.map(|range| format!("an input size {range}")),
    ];
    format!("jobs with {}", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "# {}", self.key)?;
        if let Some(jobs) = &self.for_jobs {
            writeln!(f, "# only for {jobs}")?;
        }
        if let Some(segment_hs06_s) = self.segment_hs06_s {
            writeln!(f, "# matched in the segment of {segment_hs06_s} HS06 s")?;
        }
        if let Some((fits, queue_hs06_s)) = self.fits.zip(self.queue_hs06_s) {
            writeln!(f, "# {} the queue of {queue_hs06_s} HS06 s", if fits { "fits" } else { "does not fit" })?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "# {}", note.replace(char::is_control, " ")))?;
        self.jdl.iter().try_for_each(|(name, value)| writeln!(f, "{name} = {value};"))?;
        self.other_jobs.iter().try_for_each(|other| write!(f, "\n{other}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::segment::Segment;
    use crate::model::sizes::{Cores, Requested, Sizes, Space};
    use crate::testing::update;

    const PLAIN: Options =
        Options { queue_hs06_s: None, hs06: None, limit_hs06_s: MAX_CPU_TIME_HS06_S, is_ram_in_gb: false };

    fn under(lower_final_limits: bool, update: &Update, options: &Options) -> Task {
        let mut advice = KnownAdvice::complete_and_empty();
        advice.insert(update.clone());
        Task::of(update, &advice, &Rules { lower_final_limits, ..Rules::default() }, options, 0).unwrap()
    }

    fn of_work(work_hs06_s: Option<u64>, options: &Options) -> Task {
        let mut update = update();
        update.sizes.cores = None;
        update.sizes.wall_time.as_mut().unwrap().cpu_work_hs06_s = work_hs06_s;
        under(true, &update, options)
    }

    /// The expected values of this test and the next came from running DIRAC's own code.
    #[test]
    fn a_queue_offers_the_work_that_dirac_computes() {
        let cases = [
            (30, 250, 1799),
            (2880, 250, 172_799),
            (2880, 2500, 1_727_999),
            (1440, 3100, 1_071_360),
            (99_999_999, 250, 64_800_000),
            (0, 250, 0),
        ];
        for (minutes, si00, expected) in cases {
            assert_eq!(queue_work_hs06_s(minutes, si00), expected);
        }
    }

    #[test]
    fn work_falls_in_the_segment_that_dirac_gives_it() {
        let work = [100, 360, 361, 3601, 86_400, 86_401, 500_000, 2_000_000];
        assert_eq!(work.map(segment_hs06_s), [360, 360, 1800, 21_600, 86_400, 172_800, 518_400, 1_080_000]);
    }

    #[test]
    fn time_is_for_the_fewest_processors_and_ram_for_the_most() {
        let expected = "# wmagent//request/step\n# matched in the segment of 259200 HS06 s\n\
            # CPUTime allows for 2 processors; on 4 the work is 125550\n\
            # RAM is for jobs that ask for up to 8000 MB; set only the names that they have\nCPUTime = 251100;\n\
            MaxNumberOfProcessors = 6;\nMaxRAM = 5250;\nMinNumberOfProcessors = 2;\nMinRAM = 5250;\n";
        assert_eq!(under(true, &update(), &PLAIN).to_string(), expected);
    }

    #[test]
    fn ram_is_lowered_only_by_choice_and_never_added() {
        let max_ram = |own_mb, may_lower_ram| {
            let mut update = update();
            update.requested.memory_mb = own_mb;
            under(may_lower_ram, &update, &PLAIN).jdl.get("MaxRAM").copied()
        };
        assert_eq!([max_ram(Some(8000), false), max_ram(None, true)], [None, None]);
        assert_eq!([max_ram(Some(8000), true), max_ram(Some(2000), false)], [Some(5250); 2]);
    }

    #[test]
    fn jobs_with_another_request_get_a_block_of_their_own() {
        let mut update = update();
        let sizes = Sizes { memory: Some(Space { request_mb: Some(12_000), ..Space::default() }), ..Sizes::default() };
        let requested = Requested { memory_mb: Some(16_000), ..Requested::default() };
        update.segments = vec![Segment { requested, input_size: None, jobs: 50, sizes }];
        let text = under(true, &update, &PLAIN).to_string();
        let (usual, other) = text.split_once("# only for jobs with 16000 MB of RAM\n").unwrap();
        assert!(usual.contains("MaxRAM = 5250;") && other.ends_with("MaxRAM = 12000;\nMinRAM = 12000;\n"), "{text}");
    }

    #[test]
    fn an_exact_count_and_ram_in_gb_are_spelled_as_dirac_spells_them() {
        let mut update = update();
        update.sizes.cores = Some(Cores { min: 4, max: 4, serial_fraction: None });
        let jdl = under(true, &update, &Options { is_ram_in_gb: true, ..PLAIN }).jdl;
        let expected = [("CPUTime", 125_550), ("NumberOfProcessors", 4), ("MaxNumberOfProcessors", 4), ("MaxRAM", 5)];
        assert_eq!(jdl, expected.into());
    }

    #[test]
    fn a_task_fits_only_if_both_its_segment_and_its_work_do() {
        let fits = |work, queue| of_work(Some(work), &Options { queue_hs06_s: Some(queue), ..PLAIN }).fits.unwrap();
        assert_eq!([fits(400, 1799), fits(400, 1800), fits(900_000, 600_000)], [false, true, false]);
    }

    #[test]
    fn cpu_time_stays_within_what_dirac_accepts_and_is_never_guessed() {
        let cpu_time = |work, hs06| of_work(work, &Options { hs06, ..PLAIN }).jdl.get("CPUTime").copied();
        assert_eq!([cpu_time(Some(5), None), cpu_time(Some(900_000), None)], [Some(100), Some(500_000)]);
        assert_eq!([cpu_time(None, None), cpu_time(None, Some(10.0))], [None, Some(81_000)]);
    }
}
