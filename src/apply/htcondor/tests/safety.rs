//! The promise, over generated jobs, policies, pools, settings and advice. Each job lives its life twice on a schedd
//! in memory, once as submitted and once edited, and the second must end as the first.

use super::*;
use crate::apply::htcondor::ledger::original_name;
use crate::model::kin::kin_of;
use crate::plan::MAX_STARTS;

const OWNER: &str = "ann/flow.dag+18/job";
const RUN_S: u64 = 3600;

/// How a run ends that has too little memory.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Shortage {
    Killed,
    HeldForNoNamedLimit,
    Evicted,
    /// As a JVM that takes its heap from its slot.
    ExitsWithAnError,
}

#[derive(Clone, Debug)]
struct World {
    kind: &'static str,
    /// The attribute, and its expression.
    policy: (&'static str, String),
    is_policy_own: bool,
    /// Its retries, its sandbox, or its way of asking for memory.
    lines: &'static str,
    is_opted_out: bool,
    /// The job asks for 8,000 MB of memory and 2,000 MB of disk, and needs no more.
    needs_mb: [u32; 2],
    /// So many of its runs fail although they have enough.
    num_own_failures: u32,
    shortage: Shortage,
    advice_mb: [Vec<u32>; 2],
    is_advice_borrowed: bool,
    slot_mb: Option<u32>,
    rounding_mb: u32,
    switches: [bool; 6],
}

#[derive(Debug, Default, PartialEq)]
struct Life {
    /// The status in which it stays.
    status: u8,
    exit_code: u32,
    /// Runs that had all that they needed.
    num_full_runs: u32,
}

fn policies() -> impl Strategy<Value = String> {
    let conditions = [
        "false",
        "JobStatus == 1",
        "JobStatus == 2",
        "JobStatus == 5",
        "NumJobStarts > 1",
        "NumJobStarts > 2",
        "NumJobStarts > 9",
        "NumJobMatches > 1",
        "(NumHolds ?: 0) > 0",
        "(NumVacates ?: 0) > 1",
        "RemoteWallClockTime > 5400",
        "RemoteWallClockTime > 900000",
        "time() - JobCurrentStartDate > 5400",
        "MemoryUsage > RequestMemory",
    ];
    let condition = prop::sample::select(conditions.to_vec()).prop_map(str::to_owned);
    condition.prop_recursive(2, 4, 2, |part| {
        let forms = prop::sample::select(vec!["(A) && (B)", "(A) || (B)", "(A) && !(B)"]);
        (forms, part.clone(), part)
            .prop_map(|(form, a, b)| form.replace("(A)", &format!("({a})")).replace("(B)", &format!("({b})")))
    })
}

prop_compose! {
    fn worlds()(
        kind in prop::sample::select(vec![PLAIN, PLAIN, PLAIN, PLAIN, PLAIN, PLAIN, CRAB, WMAGENT]),
        policy in (
            prop::sample::select(vec!["PeriodicRemove", "PeriodicHold"]),
            prop_oneof![Just("false".to_owned()), policies()],
            any::<bool>(),
        ),
        lines in prop::sample::select(vec![
            "",
            "",
            "ShouldTransferFiles = \"NO\"",
            "OnExitHold = ExitCode != 0",
            "JobMaxRetries = 1\nOnExitRemove = NumJobCompletions > JobMaxRetries || ExitCode =?= 0",
            "OnExitRemove = ExitCode == 0 || NumJobStarts > 1",
            "TransformOnEvict = \"RequestMemory\"\nTransformBody_RequestMemory = \"SET RequestMemory 8000\"",
        ]),
        is_opted_out in prop::bool::weighted(0.05),
        needs_mb in [1..=8000u32, 1..=2000u32],
        num_own_failures in prop::sample::select(vec![0, 0, 1]),
        shortage in prop::sample::select(vec![
            Shortage::Killed, Shortage::HeldForNoNamedLimit, Shortage::Evicted, Shortage::ExitsWithAnError,
        ]),
        advice_mb in [14_000u32, 3000].map(|most| prop::collection::btree_set(50..most, 1..6).prop_map(Vec::from_iter)),
        is_advice_borrowed in prop::bool::weighted(0.3),
        slot_mb in prop::option::weighted(0.9, (33..48u32).prop_map(|steps| steps * 250)),
        rounding_mb in prop::sample::select(vec![0, 250]),
        switches in [0.9, 0.5, 0.7, 0.7, 0.3, 0.7].map(prop::bool::weighted),
    ) -> World {
        let (attribute, text, is_policy_own) = policy;
        World {
            kind, policy: (attribute, text), is_policy_own, lines, is_opted_out, needs_mb, num_own_failures, shortage,
            advice_mb, is_advice_borrowed, slot_mb, rounding_mb, switches,
        }
    }
}

impl World {
    fn case(&self) -> Case {
        let (attribute, text) = &self.policy;
        let lines = [
            (true, format!("Owner = \"{OWNER}\"\nRequestDisk = 2048000\nDiskUsage = 10\n{}", self.lines)),
            (self.is_policy_own, format!("{attribute} = {text}")),
            (self.is_opted_out, "JobSizerOptOut = true".into()),
        ];
        let lines: Vec<String> = lines.into_iter().filter_map(|(is_there, line)| is_there.then_some(line)).collect();
        let mut case = Case::new(self.kind, &lines.join("\n"));
        if self.kind == PLAIN {
            case.update.task = OWNER.into();
            if self.is_advice_borrowed {
                let near_kin = kin_of(&case.update.key()).remove(0);
                (case.update.system, case.update.task) = (System::Family, near_kin.task().into());
            }
        }
        let [memory, disk] = self.advice_mb.clone().map(|ladder_mb| {
            Some(Space { request_mb: Some(ladder_mb[ladder_mb.len() / 2]), ladder_mb, ..Space::default() })
        });
        (case.update.sizes.memory, case.update.sizes.disk, case.update.sizes.cores) = (memory, disk, None);

        let MemorySchedd { site, config, rounding_mb, .. } = &mut case.schedd;
        if !self.is_policy_own {
            let policy = &mut site.schedd.policy;
            let list = if *attribute == "PeriodicHold" { &mut policy.holding } else { &mut policy.ending };
            list.push(SystemExpression::new(text));
        }
        let sized = |memory_mb| slot(&format!("TotalSlotMemory = {memory_mb}\nTotalSlotDisk = {}", 2500 * 1024));
        site.survey.slots = self.slot_mb.map(sized).into_iter().collect();
        *rounding_mb = self.rounding_mb;
        let apply = &mut config.apply;
        [
            apply.memory,
            apply.disk,
            apply.install_retry,
            apply.rescue_as_retry,
            apply.lower_final_limits,
            site.schedd.can_install_retry,
        ] = self.switches;
        case
    }

    fn memory_name(&self) -> &str {
        if self.kind == WMAGENT { "OriginalMemory" } else { "RequestMemory" }
    }

    fn check_ad(&self, case: &Case) {
        let submitted = parse(&case.submitted);
        for name in [self.memory_name(), "RequestDisk", "MaxWallTimeMins", "OriginalMaxWallTimeMins"] {
            let saved = case.ad().get(&original_name(name)).or(case.ad().get(name));
            let has_climbed = name == "RequestMemory" && case.ad().amount(name) > submitted.amount(name);
            assert!(saved == submitted.get(name) || has_climbed, "the original of {name} is lost");
        }
        let amount = |name| case.schedd.amount(case.job, name);
        assert!(amount(self.memory_name()) <= self.slot_mb.unwrap_or(8000), "more memory than any slot has");
        assert!(amount("RequestDisk") <= self.slot_mb.map_or(2000, |_| 2500) * 1024, "more disk than any slot has");
    }

    /// Does what the job's policy or the schedd's says now. Returns whether that stopped the job.
    fn is_stopped_by_policy(&self, case: &mut Case) -> bool {
        let (attribute, text) = &self.policy;
        let is_hold = *attribute == "PeriodicHold";
        if (is_hold && case.ad().status() == 5) || !case.schedd.is_true(case.job, text) {
            return false;
        }
        match is_hold {
            true => case.schedd.hold(case.job, if self.is_policy_own { 3 } else { 26 }, 0),
            false => case.schedd.set_lines(case.job, "JobStatus = 3"),
        }
        true
    }

    fn run_once(&self, case: &mut Case, life: &mut Life) {
        let job = case.job;
        case.schedd.start(job);
        if self.is_stopped_by_policy(case) {
            return;
        }
        case.schedd.clock.sleep(Duration::from_secs(RUN_S));
        let [memory_mb, disk_mb] = self.needs_mb;
        let used_mb = memory_mb.min(case.ad().count("MemoryProvisioned").max(1));
        let ran_s = u64::from(case.ad().count("RemoteWallClockTime")) + RUN_S;
        let usage =
            format!("MemoryUsage = {used_mb}\nResidentSetSize_RAW = {}\nRemoteWallClockTime = {ran_s}", used_mb * 1024);
        case.schedd.set_lines(job, &usage);
        if self.is_stopped_by_policy(case) {
            return;
        }
        let schedd = &mut case.schedd;
        if schedd.amount(job, "RequestDisk") < disk_mb * 1024 {
            return schedd.hold(job, 34, 104);
        }
        match self.shortage {
            _ if used_mb == memory_mb || self.kind == WMAGENT => {
                life.num_full_runs += 1;
                schedd.exit(job, (life.num_full_runs <= self.num_own_failures).into());
            }
            Shortage::Killed => schedd.hold(job, 34, 102),
            Shortage::HeldForNoNamedLimit => schedd.hold(job, 21, 0),
            Shortage::Evicted => schedd.evict(job),
            Shortage::ExitsWithAnError => schedd.exit(job, 1),
        }
    }

    /// Runs the job until nothing more happens to it. With `has_agent`, there is a sweep after every run.
    fn live(&self, case: &mut Case, has_agent: bool) -> Life {
        let mut life = Life::default();
        for _ in 0..20 {
            self.check_ad(case);
            match case.ad().status() {
                3 | 4 => break,
                _ if self.is_stopped_by_policy(case) => {}
                1 => self.run_once(case, &mut life),
                _ if case.schedd.is_true(case.job, "PeriodicRelease") => case.schedd.release_job(case.job),
                _ => break,
            }
            if has_agent {
                case.sweep();
            }
        }
        Life { status: case.ad().status(), exit_code: case.ad().count("ExitCode"), ..life }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 800, ..crate::testing::seeded() })]

    #[test]
    fn a_job_that_would_have_ended_well_as_submitted_ends_well(world in worlds(), has_agent: bool, is_cut_off: bool) {
        let as_submitted = world.live(&mut world.case(), false);
        let mut case = world.case().swept();
        let is_lowered = |name, own| case.schedd.amount(case.job, name) < own;
        let has_lower_limit = is_lowered(world.memory_name(), 8000) || is_lowered("RequestDisk", 2_048_000);
        prop_assert!(!world.is_opted_out || case.is_as_submitted());
        if has_lower_limit && case.ad().get("JobSizerOnTrial").is_none() {
            let is_borrowed = world.is_advice_borrowed && world.kind == PLAIN;
            prop_assert!(case.apply().lower_final_limits && !is_borrowed, "a final kill that nobody chose");
            return Ok(());
        }
        prop_assert!(!has_lower_limit || !world.lines.contains("\"NO\""), "a job that works in place may run twice");

        case.is_cut_off = is_cut_off;
        let edited = world.live(&mut case, has_agent);
        // A failure of the job's own that falls in its trial is retried, which may save a job that would have failed.
        if (as_submitted.status, as_submitted.exit_code) == (4, 0) {
            prop_assert_eq!(&edited, &as_submitted, "{:?}", case.ad());
            prop_assert!(case.ad().count("NumJobStarts") < edited.num_full_runs + MAX_STARTS as u32);
        }
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn running_jobs_and_a_persons_holds_are_never_touched(world in worlds(), is_held: bool) {
        let mut case = world.case().swept();
        case.schedd.start(case.job);
        if is_held {
            case.schedd.set_lines(case.job, "JobStatus = 5\nNumHolds = 1\nHoldReasonCode = 1\nHoldReason = \"memory\"");
            prop_assert!(!case.schedd.is_true(case.job, "PeriodicRelease"));
        }
        let before = case.ad().clone();
        let case = case.withdrawn();
        prop_assert_eq!(case.ad(), &before);
    }

    #[test]
    fn without_advice_a_job_stays_as_it_is_until_that_expires(world in worlds()) {
        let mut case = world.case().swept();
        prop_assert_eq!(case.sweep(), 0);
        case.is_cut_off = true;
        prop_assert_eq!(case.sweep(), 0);
        case.set_time_s(case.update.expires_at.timestamp());
        prop_assert!(case.swept().is_as_submitted());
    }
}

#[test]
fn max_retries_sees_only_the_runs_as_submitted() {
    let retries = "JobMaxRetries = 1\nOnExitRemove = NumJobCompletions > JobMaxRetries || ExitCode =?= 0";
    let exit = |case: Case| {
        case.with(|case| {
            case.schedd.start(case.job);
            case.schedd.exit(case.job, 1);
        })
    };
    let edited = || Case::new(PLAIN, retries).with(|case| case.memory().ladder_mb = vec![1000]).swept();
    let lost_trials =
        [exit(edited()), exit(edited()).withdrawn(), edited().held(MEMORY_HOLD), edited().held((21, 0, "")).swept()];
    for (index, case) in lost_trials.into_iter().enumerate() {
        let after_one_failure = exit(case);
        assert_eq!(after_one_failure.show(["JobStatus", "RequestMemory"]), ["1", "8000"], "case {index}");
        assert_eq!(exit(after_one_failure).show(["JobStatus"]), ["4"], "case {index}");
    }
}
