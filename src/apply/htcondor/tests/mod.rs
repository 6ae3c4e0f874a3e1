//! Planning, on one job at a time. `tests/system/htcondor` has what needs a schedd.

mod limits;
mod safety;

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::ad::{Ad, quote, words};
use super::queue::{Alike, JobId};
use super::site::Site;
use super::sweep::{self, Scope, Sweeper};
use crate::apply::advice::KnownAdvice;
use crate::apply::pool::Slot;
use crate::apply::rescues::Rescues;
use crate::apply::rules::{Note, is_in_canary};
use crate::apply::settings::Mode;
use crate::config::Config;
use crate::model::kin::kin_of;
use crate::model::resource::PerResource;
use crate::model::sample::Mark;
use crate::model::segment::{InputRange, Segment};
use crate::model::sizes::{Cores, Requested, Sizes, Space};
use crate::model::task::System;
use crate::model::update::Update;
use crate::records::Reader;
use crate::records::sources::time_requests;
use crate::records::syntax::classad;

const EDITED: &str = include_str!("../../../../tests/golden/job-edited-v1.classad");
const QUEUED: &str = "ClusterId = 12\nProcId = 0\nJobStatus = 1\nNumJobStarts = 0";
const PLAIN: &str = "Owner = \"t\"\nRequestCpus = 4\nRequestMemory = 8000\nMaxWallTimeMins = 1200";
const CRAB: &str =
    "CRAB_ReqName = \"t\"\nRequestCpus = 4\nRequestMemory = 8000\nMaxWallTimeMins = 1200\nMaxWallTimeMinsRun = 1200";
const WMAGENT: &str =
    "WMAgent_SubTaskName = \"t\"\nWMCore_ResizeJob = true\nOriginalCpus = 4\nMinCores = 2.0\nMaxCores = 4
    OriginalMemory = 8000\nExtraMemory = 500\nOriginalMaxWallTimeMins = 1200\nEstimatedSingleCoreMins = 4800
    RequestCpus = WMCore_ResizeJob ? Resized : OriginalCpus\nRequestMemory = OriginalMemory + ExtraMemory * Added
    MaxWallTimeMins = WMCore_ResizeJob ? EstimatedSingleCoreMins / RequestCpus + 15 : OriginalMaxWallTimeMins";

const SLOT: Slot = Slot { cores: 16, memory_mb: 64_000, disk_mb: 100_000 };

fn parse(lines: &str) -> Ad {
    let mut ad = Ad::default();
    lines.lines().filter_map(classad::assignment).for_each(|(name, text)| ad.set(name, Some(text.into())));
    ad
}

/// A job, with every switch on, and the advice of [`crate::testing::update`].
struct Case {
    submitted: String,
    ad: Ad,
    update: Update,
    config: Config,
    site: Site,
    rescues: Rescues,
    process: u32,
    now_s: i64,
    /// No advice can be read.
    is_cut_off: bool,
    /// The schedd rounds `RequestMemory` up to a multiple of this.
    rounding_mb: u32,
    notes: Vec<Note>,
    advice: String,
}

impl Case {
    fn new(job: &str, more: &str) -> Self {
        let submitted = [QUEUED, job, more].join("\n");
        let mut update = crate::testing::update();
        update.task = "t".into();
        update.system = match job {
            PLAIN => System::Htcondor,
            WMAGENT => System::Wmagent,
            _ => System::Crab,
        };
        let mut config = Config::default();
        config.records.task = "{Owner}".into();
        (config.apply.memory, config.apply.cores, config.apply.install_retry) = (true, true, true);
        let mut site = Site::default();
        site.schedd.can_install_retry = true;
        site.pool.slots.insert(SLOT);
        site.pool.enforces = PerResource::from_fn(|_| true);
        Self {
            ad: parse(&submitted),
            submitted,
            update,
            config,
            site,
            rescues: Rescues::default(),
            process: 0,
            now_s: 0,
            is_cut_off: false,
            rounding_mb: 1,
            notes: Vec::new(),
            advice: String::new(),
        }
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn memory(&mut self) -> &mut Space {
        self.update.sizes.memory.as_mut().unwrap()
    }

    /// Plans, and makes the edits as a schedd would. Returns how many attributes changed.
    fn sweep(&mut self) -> usize {
        let reader = Reader::new(&self.config.records, None).unwrap();
        let json = reader.parse_classad(self.submitted.as_bytes(), |record| reader.project(record)).unwrap();
        let mut advice = KnownAdvice::default();
        if !self.is_cut_off {
            advice.is_complete = true;
            advice.insert(self.update.clone());
        }
        let times = &time_requests::table(&self.config.records.time_requests).unwrap();
        let (config, site, reader, advice) = (&self.config.apply, &self.site, &reader, &advice);
        let fetched = &sweep::attributes(reader, times, config, advice);
        let (mode, scope, now_s) = (Mode::Edit, Scope::Reconcile, self.now_s);
        let queue = [Alike { json, ad: self.ad.clone(), jobs: vec![JobId { cluster: 12, process: self.process }] }];
        let sweeper = Sweeper { config, mode, scope, reader, times, advice, site, fetched, now_s };
        let findings = sweeper.plan(&queue, &mut self.rescues);

        self.notes = findings.tasks.values().flat_map(|task| task.notes.keys().copied()).collect();
        let Some(edit) = findings.edits.into_keys().next() else {
            self.advice.clear();
            return 0;
        };
        edit.changes.iter().for_each(|change| self.set(&change.name, change.to.clone()));
        if edit.release.is_some() {
            self.release();
        }
        self.advice = edit.advice;
        edit.changes.len()
    }

    /// Rounds as a schedd would.
    fn set(&mut self, name: &str, text: Option<String>) {
        self.ad.set(name, text.clone());
        if let Some(mb) = self.ad.amount(name).filter(|_| name == "RequestMemory" && self.rounding_mb > 1) {
            self.ad.set(name, Some(mb.next_multiple_of(self.rounding_mb).to_string()));
            self.ad.set("RequestMemory_RAW", text.filter(|_| mb % self.rounding_mb != 0));
        }
    }

    fn setting(mut self, lines: &str) -> Self {
        lines.lines().filter_map(classad::assignment).for_each(|(name, text)| self.set(name, Some(text.into())));
        self
    }

    fn started(self) -> Self {
        let num_starts = self.ad.amount("NumJobStarts").unwrap_or(0) + 1;
        self.setting(&format!("NumJobStarts = {num_starts}"))
    }

    /// After one more start, with this code, subcode and reason.
    fn held(self, (code, subcode, reason): (u32, u32, &str)) -> Self {
        let (num_holds, reason) = (self.ad.amount("NumHolds").unwrap_or(0) + 1, quote(reason));
        self.started().setting(&format!(
            "JobStatus = 5\nNumHolds = {num_holds}\nHoldReasonCode = {code}\nHoldReasonSubCode = {subcode}\nHoldReason = {reason}"
        ))
    }

    fn release(&mut self) {
        self.ad.set("JobStatus", Some("1".into()));
        for name in ["HoldReasonCode", "HoldReasonSubCode", "HoldReason"] {
            self.ad.set(&format!("Last{name}"), self.ad.get(name).map(str::to_owned));
            self.ad.set(name, None);
        }
    }

    /// Another job of the same task, under the same agent.
    fn next_job(mut self, process: u32) -> Self {
        (self.ad, self.process) = (parse(&self.submitted), process);
        self
    }

    fn swept(self) -> Self {
        self.with(|case| _ = case.sweep())
    }

    fn withdrawn(self) -> Self {
        self.with(|case| case.update.sizes = Default::default()).swept()
    }

    fn show<const N: usize>(&self, names: [&str; N]) -> [&str; N] {
        names.map(|name| self.ad.get(name).unwrap_or("undefined"))
    }

    fn advice(&self) -> &str {
        &self.advice
    }

    fn is_as_submitted(&self) -> bool {
        self.ad == parse(&self.submitted)
    }
}

#[test]
fn the_record_of_version_1_is_written_unchanged_and_can_be_undone() {
    let mut case = Case::new(CRAB, "").swept();
    // The note is for the job's owner, and no part of the record.
    case.ad.set("JobSizerNote", None);
    let without_spaces = |ad: &Ad| format!("{ad:?}").replace(' ', "");
    assert_eq!(without_spaces(&case.ad), without_spaces(&parse(EDITED)));
    case.ad = parse(EDITED);
    assert_eq!(case.sweep(), 1);
    assert!(case.withdrawn().is_as_submitted());
}

#[test]
fn readers_take_requests_from_the_record_and_ignore_one_that_was_undone() {
    let read = |more: &str| {
        let reader = Reader::new(&Config::default().records, None).unwrap();
        let ended = "JobStatus = 4\nExitCode = 0\nNumJobStarts = 1\nCompletionDate = 1797775500\nCommittedTime = 600";
        let text = format!("{EDITED}{ended}\n{more}");
        let job =
            reader.parse_classad(text.as_bytes(), |ad| reader.read(ad, 1_797_775_500)).unwrap().result.unwrap().sample;
        (job.requested_mb.get(), job.advised_wall_min.get().unwrap_or(0), job.has(Mark::MemoryTuned))
    };
    assert_eq!(read(""), (Some(8000.0), 135, true));
    assert_eq!(read("OriginalCpus = 4\nCpusProvisioned = 2"), (Some(8000.0), 270, true));
    let undone =
        "JobSizerOriginalRequestMemory = undefined\nJobSizerOriginalMaxWallTimeMins = undefined\nRequestMemory = 8000";
    assert_eq!(read(undone), (Some(8000.0), 0, false));
}

#[test]
fn only_wall_time_is_edited_by_default() {
    let case = Case::new(WMAGENT, "").with(|case| case.config.apply = Default::default()).swept();
    assert_eq!(case.advice(), "135 min");
    assert_eq!(case.show(["OriginalMemory", "MaxCores"]), ["8000", "4"]);
}

#[test]
fn nothing_is_lowered_for_a_retry_or_a_job_that_asks_for_more() {
    for more in ["CRAB_Retry = 1", "RequestMemory = 8001", "MaxWallTimeMinsRun = 1300", "RequestCpus = 8"] {
        let case = Case::new(CRAB, more).swept();
        assert!(case.is_as_submitted() && case.notes == [Note::Raised], "{more}");
    }
}

#[test]
fn a_retry_is_still_raised_but_never_past_its_kill_limit() {
    let more = "CRAB_Retry = 1\nRequestMemory = 3000\nMaxWallTimeMins = 60\nMaxWallTimeMinsRun = 100";
    assert_eq!(Case::new(CRAB, more).swept().show(["MaxWallTimeMins", "RequestMemory"]), ["100", "4250"]);
}

#[test]
fn a_job_that_comes_back_to_the_queue_gets_its_memory_back() {
    let case = Case::new(CRAB, "").swept().with(|case| case.ad.set("NumJobStarts", Some("1".into()))).swept();
    assert_eq!(case.show(["RequestMemory", "EstimatedWallTimeMins"]), ["8000", "135"]);
    let without_advice = Case::new(CRAB, "").swept().started().with(|case| case.is_cut_off = true).swept();
    assert_eq!(without_advice.show(["RequestMemory"]), ["8000"]);
}

#[test]
fn fewer_cores_get_more_time_and_lose_memory_only_by_a_measured_slope() {
    let on_two_cores = |is_measured| {
        Case::new(CRAB, "RequestCpus = 2").with(|case| case.memory().per_core_measured = is_measured).swept()
    };
    assert_eq!(on_two_cores(true).advice(), "270 min, 3250 MB");
    assert_eq!(on_two_cores(false).advice(), "270 min, 4250 MB");
}

#[test]
fn more_cores_get_more_memory_and_no_less_time() {
    let case = Case::new(CRAB, "RequestCpus = 6").with(|case| case.update.requested.cores = Some(6)).swept();
    assert_eq!(case.advice(), "135 min, 5250 MB");
}

#[test]
fn a_pin_without_records_is_taken_as_it_is() {
    let pin = |case: &mut Case| {
        case.update.requested = Requested::default();
        case.update.sizes.wall_time.as_mut().unwrap().at_cores = None;
        *case.memory() = Space { request_mb: Some(3000), ..Space::default() };
    };
    assert_eq!(Case::new(PLAIN, "RequestCpus = 2").with(pin).swept().advice(), "135 min, 3000 MB");
}

#[test]
fn time_that_a_policy_may_read_is_left_alone() {
    let policies = [
        "PeriodicRemove = time() - EnteredCurrentStatus > 60 * MY.maxwalltimemins",
        "MaxWallTimeMinsRun = MaxWallTimeMins",
        "AllowedExecuteDuration = EstimatedWallTimeMins * 60",
        "PeriodicHold = eval(\"MaxWallTimeMins\") < 1",
        "PeriodicHold = NotFetched",
    ];
    for policy in policies {
        let case = Case::new(CRAB, policy).swept();
        assert_eq!((case.advice(), &case.notes[..]), ("4250 MB", &[Note::ReadByPolicy][..]), "{policy}");
    }
}

#[test]
fn a_users_later_edit_stays_and_the_rest_is_restored() {
    for name in ["MaxWallTimeMins", "EstimatedWallTimeMins", "RequestMemory", "TransformOnEvict"] {
        let case = Case::new(PLAIN, "").swept().with(|case| case.ad.set(name, Some("77".into()))).swept();
        let expected = parse(&format!("{}\n{name} = 77\nJobSizerUserEdited = \"{name}\"", case.submitted));
        assert_eq!((case.ad, case.notes), (expected, vec![Note::UserEdited]));
    }
}

#[test]
fn a_users_own_expressions_are_left_alone() {
    let case = Case::new(PLAIN, "RequestMemory = NumHolds > 0 ? 9000 : 8000\nMaxWallTimeMins = 60 * Hours").swept();
    assert!(case.is_as_submitted() && case.notes == [Note::Expression]);
}

#[test]
fn a_value_that_could_break_out_of_a_constraint_is_never_put_in_one() {
    let case = Case::new(CRAB, r#"EstimatedWallTimeMins = size("a\\") + 1"#).swept();
    assert!(case.is_as_submitted() && case.notes == [Note::Unportable]);
}

#[test]
fn advice_outside_the_bounds_is_not_applied() {
    for amount in [0, 200_000, u32::MAX] {
        for job in [PLAIN, CRAB, WMAGENT] {
            let spoil = |case: &mut Case| {
                case.update.sizes.wall_time.as_mut().unwrap().estimated_minutes = amount;
                case.update.sizes.cores.as_mut().unwrap().max = amount as u16;
                (case.memory().request_mb, case.memory().ladder_mb) = (Some(amount), vec![amount]);
            };
            let case = Case::new(job, "").with(spoil).swept();
            assert!(case.is_as_submitted() && case.notes == [Note::OutOfBounds], "{amount}: {job}");
        }
    }
}

#[test]
fn the_ladder_is_used_only_where_a_kill_is_retried() {
    let (single, ladder) = ("135 min, 4250 MB", "135 min, ladder 3950 4250 8000 MB");
    assert_eq!(Case::new(PLAIN, "").swept().advice(), ladder);
    assert_eq!(Case::new(PLAIN, "").with(|case| case.config.apply.install_retry = false).swept().advice(), single);
    assert_eq!(Case::new(PLAIN, "").with(|case| case.site.schedd.can_install_retry = false).swept().advice(), single);
    assert_eq!(Case::new(PLAIN, "").with(|case| case.memory().ladder_mb.clear()).swept().advice(), single);
    assert_eq!(Case::new(PLAIN, "PeriodicRemove = MemoryUsage > RequestMemory").swept().advice(), single);
    assert_eq!(Case::new(PLAIN, "PeriodicRemove = NumJobStarts > 1").swept().advice(), "135 min");
    assert_eq!(Case::new(CRAB, "").swept().advice(), single);
    assert_eq!(Case::new(CRAB, "").with(|case| case.memory().request_mb = None).swept().advice(), "135 min");
}

#[test]
fn a_ladder_reaches_as_high_as_the_jobs_own_retry_did() {
    let forms = [
        "\"SET RequestMemory 16000\"",
        "\"EVALSET RequestMemory RetryRequestMemory[0]\"\nRetryRequestMemory = { 9000,16000 }",
        "\"EVALSET RequestMemory NextRequestMemory\"\nMaxRequestMemory = 16000",
    ];
    for form in forms {
        let case =
            Case::new(PLAIN, &format!("TransformOnEvict = \"RequestMemory\"\nTransformBody_RequestMemory = {form}"));
        let case = case.with(|case| case.config.apply.install_retry = false).swept();
        assert_eq!(case.advice(), "135 min, ladder 3950 4250 8000 16000 MB", "{form}");
    }
}

#[test]
fn a_climbing_job_keeps_its_ladder_and_a_withdrawal_takes_nothing_that_it_needed() {
    for (rung_mb, restored_mb) in [("4250", "8000"), ("12000", "12000")] {
        let mut case = Case::new(PLAIN, "").with(|case| case.memory().ladder_mb.push(12_000)).swept();
        case.ad.set("NumJobStarts", Some("1".into()));
        case.ad.set("RequestMemory", Some(rung_mb.into()));
        assert_eq!(case.sweep(), 0);
        let names = ["RequestMemory", "TransformOnEvict", "JobSizerUserEdited"];
        assert_eq!(case.withdrawn().show(names), [restored_mb, "undefined", "undefined"]);
    }
}

#[test]
fn a_family_gives_its_ladder_and_nothing_else() {
    let of_family = |job, name: &str| {
        let mut case = Case::new(job, "Release = \"v1\"");
        (case.config.records.family, case.update.system, case.update.task) =
            ("{Release}".into(), System::Family, name.into());
        case.swept()
    };
    assert_eq!(of_family(PLAIN, "htcondor/v1").advice(), "ladder 3950 4250 8000 MB");
    assert!(of_family(CRAB, "crab/v1").is_as_submitted());
}

#[test]
fn a_job_gets_the_segment_of_its_request_and_its_input_and_is_told_so() {
    let sized = |more: &str| {
        let mut case = Case::new(PLAIN, more);
        let segment = |memory_mb, input_size, request_mb| Segment {
            requested: Requested { memory_mb: Some(memory_mb), ..case.update.requested },
            input_size,
            jobs: 50,
            sizes: Sizes {
                memory: Some(Space { request_mb: Some(request_mb), ..Space::default() }),
                ..Sizes::default()
            },
        };
        let small = Some(InputRange { above: 0.0, up_to: Some(10.0) });
        case.update.segments = vec![segment(8000, small, 500), segment(16_000, None, 12_000)];
        case.swept()
    };
    let jobs =
        ["TransferInputSizeMB = 0", "TransferInputSizeMB = 11", "", "RequestMemory = 16000", "RequestMemory = 20000"];
    assert_eq!(
        jobs.map(|more| sized(more).show(["RequestMemory"])[0].to_owned()),
        ["500", "3950", "3950", "12000", "20000"]
    );
    assert!(sized(jobs[0]).show(["JobSizerNote"])[0].ends_with("with a like request and input needed.\""));
}

#[test]
fn a_new_run_borrows_from_its_near_kin_but_no_time_limit() {
    let mut case = Case::new(PLAIN, "Owner = \"ann/flow.dag+18/job\"\nMaxRuntime = 86400");
    let near_kin = kin_of(&"htcondor/ann/flow.dag+18/job".parse().unwrap()).remove(0);
    (case.update.system, case.update.task) = (System::Family, near_kin.task().into());
    case.config.apply.time_limits = vec!["MaxRuntime".into()];
    let case = case.swept();
    assert_eq!(case.advice(), "135 min, ladder 3950 4250 8000 MB");
    assert!(case.show(["JobSizerNote"])[0].contains("similar tasks"));
}

#[test]
fn wmagents_inputs_are_safe_over_the_whole_core_range() {
    let case = Case::new(WMAGENT, "").swept();
    // With a serial fraction of 0.08, 6 cores cost (1 + 5 * 0.08) / (1 + 3 * 0.08) of 4 * 135 core-minutes.
    let core_minutes = "min({610 * (1 + (NumJobStarts ?: 0)), 4800})";
    let names = ["EstimatedSingleCoreMins", "MinCores", "MaxCores", "OriginalMemory", "ExtraMemory"];
    assert_eq!(case.show(names), [core_minutes, "2", "6", "4300", "500"]);
    let requests = ["MaxWallTimeMins", "RequestMemory", "RequestCpus"];
    assert_eq!(case.show(requests), Case::new(WMAGENT, "").show(requests));
}

#[test]
fn a_range_that_would_make_a_wmagent_job_unmatchable_is_not_applied() {
    let poor_scaling = |case: &mut Case| {
        case.update.sizes.wall_time.as_mut().unwrap().estimated_minutes = 1000;
        case.update.sizes.cores = Some(Cores { min: 4, max: 15, serial_fraction: None });
    };
    let case = Case::new(WMAGENT, "").with(poor_scaling).swept();
    assert_eq!((case.advice(), &case.notes[..]), ("1000 min, 4300 MB", &[Note::OutOfBounds][..]));
}

#[test]
fn a_rule_of_thumb_takes_no_memory_from_a_wmagent_job_on_fewer_cores() {
    let guessed = || Case::new(WMAGENT, "").with(|case| case.memory().per_core_measured = false);
    assert_eq!(guessed().swept().show(["OriginalMemory", "ExtraMemory"]), ["4300", "(RequestCpus > 4 ? 500 : 0)"]);
    // The job's own slope takes 1,000 MB away on 2 cores.
    let own_range = guessed().with(|case| case.config.apply.cores = false).swept();
    assert_eq!(own_range.show(["OriginalMemory", "ExtraMemory"]), ["5300", "500"]);
}

#[test]
fn wmagent_is_resized_only_by_consent_and_a_raise_is_reported_in_place_of_being_made() {
    let fixed = || Case::new(WMAGENT, "WMCore_ResizeJob = false\nOriginalMemory = 3000");
    let case = fixed().swept();
    assert_eq!((case.advice(), &case.notes[..]), ("135 min", &[Note::NeedsResubmission][..]));
    let case = fixed().with(|case| case.config.apply.resize_wmagent = true).swept();
    assert_eq!(case.show(["WMCore_ResizeJob", "MaxCores", "OriginalMemory"]), ["true", "6", "3000"]);
}

#[test]
fn a_plain_job_is_resized_only_by_consent_and_never_slowed_under_a_policy() {
    let advice =
        |more: &str| Case::new(PLAIN, &format!("JobSizerResizable = true\n{more}")).swept().advice().to_owned();
    assert_eq!(advice(""), "270 min, 4250 MB, 2 to 6 cores");
    assert_eq!(advice("AllowedExecuteDuration = 9000"), "135 min, 4250 MB, 4 to 6 cores");
    assert_eq!(advice("PeriodicRemove = MemoryUsage > RequestMemory"), "135 min, 4250 MB");
}

#[test]
fn the_soft_margin_is_off_until_asked_for_and_is_undone_with_the_rest() {
    assert_eq!(Case::new(CRAB, "").swept().show(["JobSizerMemoryLimit"]), ["undefined"]);
    let case = Case::new(CRAB, "").with(|case| case.config.apply.soft_margin_percent = 20).swept();
    assert_eq!(case.show(["JobSizerMemoryLimit"]), ["RequestMemory * 120 / 100"]);
    assert!(case.withdrawn().is_as_submitted());
}

#[test]
fn a_canary_is_about_its_share_and_leaving_it_restores() {
    let members = |percent| -> BTreeSet<u32> {
        (0..2000).filter(|n| is_in_canary(&format!("crab/task-{n}").parse().unwrap(), percent)).collect()
    };
    assert!((150..250).contains(&members(10).len()) && members(10).is_subset(&members(20)));
    assert_eq!([members(0).len(), members(100).len()], [0, 2000]);
    assert!(Case::new(CRAB, "").swept().with(|case| case.config.apply.canary_percent = 0).swept().is_as_submitted());
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn after_any_advice_a_repeat_changes_nothing_and_a_withdrawal_restores_the_job(
        job in prop::sample::select(vec![PLAIN, CRAB, WMAGENT]),
        more in prop::sample::select(vec!["", "JobSizerResizable = true", "NumJobStarts = 2", "CRAB_Retry = 1"]),
        rounds in prop::collection::vec((0..3000u32, 0..12_000u32, 0..9u16, 0..9u16, 0..9u16, 0..4000u32, any::<bool>()), 1..4),
    ) {
        let mut case = Case::new(job, more);
        for (minutes, mb, at_cores, min, max, slope_mb, per_core_measured) in rounds {
            let (wall, cores) = (case.update.sizes.wall_time.as_mut().unwrap(), case.update.sizes.cores.as_mut().unwrap());
            (wall.estimated_minutes, wall.at_cores, cores.min, cores.max) = (minutes, Some(at_cores), min, max);
            let (request_mb, at_cores, per_core_mb) = (Some(mb), Some(at_cores), Some(slope_mb));
            let ladder_mb = vec![mb / 2, mb];
            *case.memory() = Space { request_mb, padding_mb: None, at_cores, per_core_mb, per_core_measured, ladder_mb };
            case.sweep();
            prop_assert_eq!(case.sweep(), 0);
        }
        prop_assert!(case.withdrawn().is_as_submitted());
    }
}
