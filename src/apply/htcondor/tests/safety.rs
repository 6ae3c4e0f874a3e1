//! The safety rules, over generated jobs, policies, pools, settings and advice. Each job lives out its
//! life in a model of a schedd, which knows what every policy really does.

use super::*;
use crate::apply::htcondor::ledger::original_name;
use crate::apply::rules::MAX_STARTS;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Effect {
    None,
    /// It holds a job that exceeds its memory, before the machine would.
    HoldsForMemory,
    RemovesForMemory,
    /// It removes the job, or keeps it waiting, once it has lost this many starts.
    EndsAfterLosing(usize),
}

const POLICIES: [(&str, Effect); 13] = [
    ("false", Effect::None),
    ("false", Effect::None),
    ("false", Effect::None),
    ("JobStatus == 2 && time() - EnteredCurrentStatus > 9000", Effect::None),
    ("NumJobStarts > 3", Effect::EndsAfterLosing(3)),
    ("NumJobStarts > 2", Effect::EndsAfterLosing(2)),
    ("NumJobMatches > 1", Effect::EndsAfterLosing(1)),
    ("RemoteWallClockTime > 60", Effect::EndsAfterLosing(1)),
    ("time() - JobCurrentStartDate > 60", Effect::EndsAfterLosing(1)),
    ("NumVacatesByReason.StartdHeldJob > 0", Effect::EndsAfterLosing(1)),
    ("JobStatus == 5", Effect::EndsAfterLosing(1)),
    ("MemoryUsage > RequestMemory", Effect::RemovesForMemory),
    ("MemoryUsage > RequestMemory", Effect::HoldsForMemory),
];

#[derive(Clone, Debug)]
struct World {
    kind: &'static str,
    policy: (&'static str, Effect),
    is_policy_own: bool,
    has_own_retry: bool,
    is_opted_out: bool,
    /// The job asks for 8,000 MB of memory and 2,000 MB of disk, and needs no more.
    needs_mb: [u32; 2],
    advice_mb: [Vec<u32>; 2],
    slot_mb: Option<u32>,
    /// The schedd rounds memory up to a multiple of this.
    rounding_mb: u32,
    switches: [bool; 6],
}

fn worlds() -> impl Strategy<Value = World> {
    let amounts = |most: u32| prop::collection::btree_set(50..most, 1..6).prop_map(Vec::<u32>::from_iter);
    let job = (
        prop::sample::select(vec![PLAIN, PLAIN, PLAIN, PLAIN, CRAB, WMAGENT]),
        prop::sample::select(POLICIES.to_vec()),
        any::<bool>(),
        prop::bool::weighted(0.2),
        prop::bool::weighted(0.1),
        [1..=8000u32, 1..=2000u32],
    );
    let pool = (prop::option::weighted(0.8, 32..48u32), prop::sample::select(vec![1, 250]));
    (job, [amounts(14_000), amounts(3000)], pool, [(); 6].map(|()| prop::bool::weighted(0.7))).prop_map(
        |(
            (kind, policy, is_policy_own, has_own_retry, is_opted_out, needs_mb),
            advice_mb,
            (slot, rounding_mb),
            switches,
        )| {
            let slot_mb = slot.map(|steps| steps * 250);
            World {
                kind,
                policy,
                is_policy_own,
                has_own_retry,
                is_opted_out,
                needs_mb,
                advice_mb,
                slot_mb,
                rounding_mb,
                switches,
            }
        },
    )
}

impl World {
    fn case(&self) -> Case {
        let (text, effect) = self.policy;
        let attribute = if effect == Effect::HoldsForMemory { "PeriodicHold" } else { "PeriodicRemove" };
        let lines = [
            (true, "RequestDisk = 2048000\nDiskUsage = 10".to_owned()),
            (self.is_policy_own, format!("{attribute} = {text}")),
            (self.is_opted_out, "JobSizerOptOut = true".into()),
            (
                self.has_own_retry,
                "TransformOnEvict = \"RequestMemory\"\nTransformBody_RequestMemory = \"SET RequestMemory 8000\"".into(),
            ),
        ];
        let lines: Vec<String> = lines.into_iter().filter_map(|(is_there, line)| is_there.then_some(line)).collect();
        let mut case = Case::new(self.kind, &lines.join("\n"));
        let policy = &mut case.site.schedd.policy;
        if !self.is_policy_own {
            *(if effect == Effect::HoldsForMemory { &mut policy.holding } else { &mut policy.ending }) = text.into();
        }
        let [memory, disk] = self.advice_mb.clone().map(|ladder_mb| {
            Some(Space { request_mb: Some(ladder_mb[ladder_mb.len() / 2]), ladder_mb, ..Space::default() })
        });
        (case.update.sizes.memory, case.update.sizes.disk, case.update.sizes.cores) = (memory, disk, None);
        case.site.pool.slots =
            self.slot_mb.map(|memory_mb| Slot { memory_mb, disk_mb: 2500, ..SLOT }).into_iter().collect();
        case.rounding_mb = self.rounding_mb;
        let apply = &mut case.config.apply;
        [
            apply.memory,
            apply.disk,
            apply.install_retry,
            apply.rescue_as_retry,
            apply.lower_final_limits,
            case.site.schedd.can_install_retry,
        ] = self.switches;
        case
    }

    fn memory_name(&self) -> &str {
        if self.kind == WMAGENT { "OriginalMemory" } else { "RequestMemory" }
    }

    fn check_ad(&self, case: &Case) {
        let submitted = parse(&case.submitted);
        if self.is_opted_out {
            assert!(case.is_as_submitted(), "rule 2");
        }
        for name in [self.memory_name(), "RequestDisk", "MaxWallTimeMins", "OriginalMaxWallTimeMins"] {
            let saved = case.ad.get(&original_name(name)).or(case.ad.get(name));
            assert_eq!(saved, submitted.get(name), "rule 3: {name}");
        }
        let rungs = case.ad.get("TransformBody_RequestMemory").into_iter().flat_map(words);
        let most_mb = rungs.filter_map(|word| word.parse().ok()).chain(case.ad.amount(self.memory_name())).max();
        assert!(most_mb <= Some(self.slot_mb.unwrap_or(8000)), "rule 6: {most_mb:?}");
        assert!(case.ad.amount("RequestDisk") <= Some(self.slot_mb.map_or(2000, |_| 2500) * 1024), "rule 6");
    }

    /// Runs the job until it ends. The agent sweeps after every stop; with `is_cut_off`, without any advice.
    fn live(&self, mut case: Case, is_cut_off: bool) {
        case.is_cut_off = is_cut_off;
        let (_, effect) = self.policy;
        for num_lost in 1.. {
            self.check_ad(&case);
            let is_short_of_memory = case.ad.amount(self.memory_name()) < Some(self.needs_mb[0]);
            if !is_short_of_memory && case.ad.amount("RequestDisk") >= Some(self.needs_mb[1] * 1024) {
                return;
            }
            assert!(num_lost < MAX_STARTS, "rule 5: a fourth start");
            let ends_now = matches!(effect, Effect::EndsAfterLosing(count) if count <= num_lost);
            assert!(!(ends_now && self.is_policy_own && self.kind == PLAIN), "rule 5: its own policy ended it");
            if ends_now || (is_short_of_memory && (self.kind != PLAIN || effect == Effect::RemovesForMemory)) {
                return assert!(case.config.apply.lower_final_limits, "rule 1: a final kill that nobody chose");
            }

            let is_by_policy = is_short_of_memory && effect == Effect::HoldsForMemory;
            case = match next_rung(&case).filter(|_| is_short_of_memory && !is_by_policy) {
                Some(rung_mb) => case.started().with(|case| case.set("RequestMemory", Some(rung_mb.to_string()))),
                None if is_by_policy => case.held((if self.is_policy_own { 3 } else { 26 }, 0, "over its memory")),
                None => case.held((34, if is_short_of_memory { 102 } else { 104 }, "")),
            };
            case = case.swept();
            assert_eq!(case.show(["JobStatus"]), ["1"], "rule 4: left on hold");
        }
    }
}

/// What the job's retry would raise its memory to.
fn next_rung(case: &Case) -> Option<u32> {
    let (_, rungs) = case.ad.get("TransformBody_RequestMemory")?.split_once("SET RequestMemory")?;
    words(rungs).filter_map(|word| word.parse().ok()).find(|mb| Some(*mb) > case.ad.amount("RequestMemory"))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, ..crate::testing::seeded() })]

    #[test]
    fn a_job_that_fits_its_own_request_comes_to_no_harm(world in worlds(), is_cut_off: bool) {
        world.live(world.case().swept(), is_cut_off);
    }

    #[test]
    fn running_jobs_and_other_holds_are_never_touched(
        world in worlds(),
        state in prop::sample::select(vec![None, Some((1, 0, "memory")), Some((12, 2, "disk")), Some((47, 0, ""))]),
    ) {
        let case = world.case().swept();
        let mut case = match state {
            Some(hold) => case.held(hold),
            None => case.started().setting("JobStatus = 2"),
        };
        case.update.sizes = Default::default();
        let before = case.ad.clone();
        prop_assert_eq!(case.swept().ad, before, "rules 2 and 4");
    }

    #[test]
    fn without_advice_a_job_stays_as_it_is_until_that_expires(world in worlds()) {
        let mut case = world.case().swept();
        prop_assert_eq!(case.sweep(), 0);
        case.is_cut_off = true;
        prop_assert_eq!(case.sweep(), 0, "rule 7");
        case.now_s = case.update.expires_at.timestamp();
        prop_assert!(case.swept().is_as_submitted(), "rule 7");
    }
}
