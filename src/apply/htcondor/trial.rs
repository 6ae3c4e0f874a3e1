//! The expressions by which a job's own ad keeps the promise: after any bad end under a lower limit of ours, the job
//! runs again as it was submitted. They work while no agent runs.
//!
//! A job is *on trial* from its edit until its first run ends. Its lowered requests are expressions that fall back to
//! the originals once the trial is over. They follow counters that move only between runs: a request that grew between
//! the match and the start would be refused by the slot.
//!
//! | The run on trial | What starts the job again |
//! |---|---|
//! | Is evicted | HTCondor |
//! | Is killed at its memory limit | A transform on eviction, where HTCondor has those. Otherwise it is held. |
//! | Is held | `PeriodicRelease`, or sooner the agent |
//! | Exits with a bad code or a signal | `OnExitRemove` |
//!
//! The text of the attributes that HTCondor reads is the same for every task, which lets one edit serve them all.

use super::ad::{Ad, is_portable, quote};
use super::describe::own_retries;
use super::evaluation::{Reads, View};
use super::ledger::{RETRY, original_name};
use super::policies::SystemPolicy;
use super::values::Values;
use crate::classad::Attributes;

pub const ON_TRIAL: &str = "JobSizerOnTrial";
/// At an exit: the run was on trial, and has failed.
pub const FAILED_TRIAL: &str = "JobSizerFailedTrial";
/// On hold: the run was on trial, and the job's own requests may cure the hold.
pub const HELD_ON_TRIAL: &str = "JobSizerHeldOnTrial";
/// The hold or eviction that has ended the trial.
const WAS_STOPPED: &str = "JobSizerWasStopped";

/// The first amounts to try, in MB and KiB.
pub const MEMORY: &str = "JobSizerMemory";
pub const DISK: &str = "JobSizerDisk";
/// What a request that is an expression, or that the schedd had rounded, came to as it was submitted.
pub const OWN_MEMORY: &str = "JobSizerOwnMemory";

/// The transforms write these: the rung that the job has climbed to; the slot in which it was last killed; 1 if it had
/// a second run on trial; and whether a kill ended its trial.
pub const CLIMBED_TO: &str = "JobSizerClimbedTo";
pub const KILLED_AT: &str = "JobSizerKilledAt";
pub const SECOND_TRIALS: &str = "JobSizerSecondTrials";
const KILLED_ON_TRIAL: &str = "JobSizerKilledOnTrial";
const SECOND_RUNG: &str = "JobSizerSecondRung";
const TOP_RUNGS: &str = "JobSizerTopRungs";

/// What an edit writes, and an undo clears.
pub const EXPRESSIONS: [&str; 7] = [
    ON_TRIAL,
    FAILED_TRIAL,
    HELD_ON_TRIAL,
    WAS_STOPPED,
    OWN_MEMORY,
    "TransformBody_JobSizerSecondRung",
    "TransformBody_JobSizerTopRungs",
];
/// What the expressions read, beside those.
pub const STATE: [&str; 9] = [
    CLIMBED_TO,
    KILLED_AT,
    SECOND_TRIALS,
    KILLED_ON_TRIAL,
    "NumHolds",
    "NumVacates",
    "LastVacateTime",
    "NumJobCompletions",
    "NumJobMatches",
];

const NUM_HOLDS: &str = "(NumHolds ?: 0)";
const NUM_EXITS: &str = "(NumJobCompletions ?: 0)";
/// HTCondor 23 does not count evictions.
const NUM_EVICTIONS: &str = "(NumVacates ?: (isUndefined(LastVacateTime) ? 0 : 1))";
const IS_MEMORY_KILL: &str = "(VacateReasonCode == 21 || VacateReasonCode == 34) && VacateReasonSubCode == 102";
/// HTCondor counts one hold up to three times. This ends the releases of a job that is held again without a new match.
const MAX_HOLDS_ON_TRIAL: u32 = 6;
/// Separates the statements of a transform.
const NEXT: char = '\x1e';

/// `condor_hold`, a job that was submitted on hold, and one whose input is being spooled.
const BY_PERSON: [u32; 3] = [1, 15, 16];
const BY_JOB_POLICY: u32 = 3;
const BY_SYSTEM_POLICY: u32 = 26;
/// The holds that HTCondor places at a time request.
const BY_TIME_REQUEST: [(u32, &str); 2] = [(46, "AllowedJobDuration"), (47, "AllowedExecuteDuration")];

/// `value` while the job is on trial, and `own` afterwards.
pub fn tried(value: &str, own: &str) -> String {
    format!("{ON_TRIAL} ? {value} : {own}")
}

/// The trial of one job that has never started.
pub struct Trial<'a> {
    /// As it was submitted.
    job: View<'a>,
    /// From before the edit. A job may have been submitted on hold, or refused by a slot.
    num_holds: u32,
    num_evictions: u32,
    num_matches: u32,
}

impl<'a> Trial<'a> {
    pub fn of(job: View<'a>) -> Self {
        let num_evictions = job.ad.amount("NumVacates").unwrap_or(job.ad.get("LastVacateTime").is_some().into());
        Self { job, num_holds: job.ad.count("NumHolds"), num_evictions, num_matches: job.ad.count("NumJobMatches") }
    }

    /// `lowered` are the attributes by which a policy would read the requests that are on trial.
    pub fn set_rerun(&self, lowered: &[&str], system: &SystemPolicy, values: &mut Values) {
        let Self { job, num_holds, num_evictions, num_matches } = self;
        let or_second_trial = format!("({SECOND_TRIALS} ?: 0)");
        values.set(
            WAS_STOPPED,
            format!("{NUM_HOLDS} > {num_holds} || {NUM_EVICTIONS} > {num_evictions} + {or_second_trial}"),
        );
        // The record of a job that ended well goes on showing what it ran under.
        values.set(ON_TRIAL, format!("!{WAS_STOPPED} && {NUM_EXITS} <= (JobStatus == 4 ? 1 : 0)"));
        let has_failed = "(ExitBySignal || ExitCode != (JobSuccessExitCode ?: 0)) =?= true";
        values.set(FAILED_TRIAL, format!("!{WAS_STOPPED} && {NUM_EXITS} == 1 && {has_failed}"));
        let is_held_since = format!("{NUM_HOLDS} > {num_holds} && {NUM_HOLDS} <= {}", num_holds + MAX_HOLDS_ON_TRIAL);
        let was_on_trial = format!("(NumJobMatches ?: 0) <= {} + {or_second_trial}", num_matches + 1);
        let is_curable = is_curable_hold(*job, lowered, system);
        values.set(HELD_ON_TRIAL, format!("({is_held_since} && {was_on_trial} && {is_curable}) =?= true"));

        let own_or = |name, usual: &str| job.ad.get(name).map_or(usual.to_owned(), |_| original_name(name));
        values.set("OnExitRemove", format!("{FAILED_TRIAL} ? false : {}", own_or("OnExitRemove", "true")));
        values.set("PeriodicRelease", format!("{HELD_ON_TRIAL} ? true : {}", own_or("PeriodicRelease", "false")));
        if job.ad.get("OnExitHold").is_some_and(|text| text != "false") {
            values.set("OnExitHold", format!("{FAILED_TRIAL} ? false : {}", original_name("OnExitHold")));
        }
        // `max_retries` counts exits. After a plain eviction there is no telling whether the first one was on trial,
        // and one retry too many does less harm than one too few.
        if job.ad.get("JobMaxRetries").is_some() {
            let num_exits_on_trial = format!("({NUM_EXITS} > 0 && !({KILLED_ON_TRIAL} ?: false) ? 1 : 0)");
            values.set("JobMaxRetries", format!("{} + {num_exits_on_trial}", original_name("JobMaxRetries")));
        }
        // With this, a run that fails sends back no files but its output and errors. They could replace the job's input.
        if job.ad.get("JobSuccessExitCode").is_none() {
            values.set("JobSuccessExitCode", tried("0", "undefined"));
        }
    }

    /// A schedd runs any job that fits on a claim that it holds, so a lowered job would take its sibling's large slot
    /// and free nothing. A slot that is cut for the job itself is at most one step larger than its request.
    pub fn set_slot_size(&self, memory_step_mb: u32, values: &mut Values) {
        if self.job.ad.get("Requirements").is_some_and(is_portable) {
            let fits = format!("TARGET.Memory < RequestMemory * 5 / 4 + {memory_step_mb}");
            let is_free_to_choose = format!("!{ON_TRIAL} || !(TARGET.DynamicSlot ?: false)");
            values.set("Requirements", format!("{} && ({is_free_to_choose} || {fits})", original_name("Requirements")));
        }
    }

    /// After a kill at its memory limit, the job goes to the lowest of `later_mb` that is more than its slot had, and is
    /// not held. `own` is the expression for its own request, which comes to `own_mb`.
    ///
    /// HTCondor skips the hold only if the transform gives `RequestMemory` another text.
    pub fn set_climb(&self, later_mb: &[u32], own: &OwnMemory, replaces_own_retry: bool, values: &mut Values) {
        let mut names = Vec::new();
        let mut add = |name: &'static str, condition: String, statements: Vec<String>| {
            let killed_at = format!("EVALSET {KILLED_AT} MemoryProvisioned");
            let lines = [vec![format!("REQUIREMENTS {IS_MEMORY_KILL} && {condition}"), killed_at], statements].concat();
            values.set(&format!("TransformBody_{name}"), quote(&lines.join(&NEXT.to_string())));
            names.push(name);
        };
        let (below_mb, top_mb) = later_mb.split_at(later_mb.partition_point(|mb| *mb < own.mb));
        if let Some(second_mb) = below_mb.first() {
            let is_first_stop = format!(
                "{NUM_HOLDS} == {} && NumVacates == {} && {NUM_EXITS} == 0",
                self.num_holds,
                self.num_evictions + 1
            );
            let statements = vec![
                format!("SET {CLIMBED_TO} {second_mb}"),
                format!("SET {SECOND_TRIALS} 1"),
                format!("SET RequestMemory {}", tried(CLIMBED_TO, &own.text)),
            ];
            add(SECOND_RUNG, format!("{is_first_stop} && MemoryProvisioned < {second_mb}"), statements);
        }
        if let Some((highest_mb, others_mb)) = top_mb.split_last() {
            let choices: String = others_mb.iter().map(|mb| format!("MemoryProvisioned < {mb} ? {mb} : ")).collect();
            let statements = vec![
                format!("EVALSET {KILLED_ON_TRIAL} {KILLED_ON_TRIAL} ?: ({NUM_EXITS} == 0)"),
                format!("EVALSET {CLIMBED_TO} {choices}{highest_mb}"),
                match own.is_expression {
                    true => format!("SET RequestMemory {}", own.text),
                    false => format!("EVALSET RequestMemory {CLIMBED_TO}"),
                },
            ];
            add(TOP_RUNGS, format!("MemoryProvisioned < {highest_mb}"), statements);
        }
        names.extend(
            own_retries(self.job.ad).filter(|name| !(replaces_own_retry && name.eq_ignore_ascii_case("RequestMemory"))),
        );
        values.set(RETRY, quote(&names.join(" ")));
    }
}

/// A job's own request for memory, as a run after its trial gets it.
pub struct OwnMemory {
    pub mb: u32,
    pub text: String,
    pub is_expression: bool,
}

impl OwnMemory {
    /// An expression that follows the job's use would fall after a run that we cut short, so it gets a floor.
    /// `rounded_mb` is the request as the schedd showed it.
    pub fn of(mb: u32, is_expression: bool, rounded_mb: Option<u32>, values: &mut Values) -> Self {
        let (saved, mb) = (original_name("RequestMemory"), mb.max(rounded_mb.unwrap_or(0)));
        if !is_expression && rounded_mb.is_none() {
            return Self { mb, text: saved, is_expression };
        }
        values.set(OWN_MEMORY, mb);
        Self { mb, text: format!("max({{{saved}, {OWN_MEMORY}}})"), is_expression }
    }
}

/// The condition that the hold which a job is in may be cured by its own requests. It is evaluated on an ad that has
/// those back. The text of the hold's reason has no say.
///
/// A person's hold stays. So does a policy's that reads no lowered request, or that would hold the job all the same.
pub fn is_curable_hold(job: View, lowered: &[&str], system: &SystemPolicy) -> String {
    let own = job.ad.get("PeriodicHold").map(|text| (text, job.lookup("periodichold"))).into_iter().collect();
    let systems = system.holding.iter().map(|policy| (policy.text.as_str(), policy.parsed.clone())).collect();
    let mut lasting_codes = BY_PERSON.to_vec();
    lasting_codes.extend(BY_TIME_REQUEST.iter().filter(|(_, name)| !lowered.contains(name)).map(|(code, _)| code));
    let mut conditions = String::new();
    for (code, policies) in [(BY_JOB_POLICY, own), (BY_SYSTEM_POLICY, systems)] {
        let (texts, expressions): (Vec<&str>, Vec<_>) = Vec::into_iter(policies).unzip();
        if !Reads::of(expressions, &job).may_include(lowered) {
            lasting_codes.push(code);
            continue;
        }
        // A policy that cannot be written out here is tried once more, at the cost of a run at worst.
        let texts = texts.into_iter().filter(|text| is_portable(text) && text.len() < MAX_POLICY_BYTES);
        let would_hold: String = texts.map(|text| format!(" && {} =!= true", while_running(text))).collect();
        conditions += &format!(" && (HoldReasonCode != {code} || {NUM_EXITS} == 0{would_hold})");
    }
    lasting_codes.sort_unstable();
    let lasting_codes: Vec<String> = lasting_codes.iter().map(u32::to_string).collect();
    format!("!member(HoldReasonCode, {{{}}}){conditions}", lasting_codes.join(", "))
}

/// Two or three of them still fit into one value.
const MAX_POLICY_BYTES: usize = 400;

/// The policy as it would read the job if it were still running. The shadow sees its use before the schedd rounds it up.
fn while_running(policy: &str) -> String {
    format!(
        "[JobStatus = 2; EnteredCurrentStatus = JobCurrentStartDate; DiskUsage = DiskUsage_RAW; \
         ResidentSetSize = ResidentSetSize_RAW; MemoryUsage = (ResidentSetSize_RAW + 1023) / 1024; held = {policy}].held"
    )
}

/// Whether the job was started while it was on trial.
pub fn has_begun(ad: &Ad) -> bool {
    ad.get(ON_TRIAL).is_some() && ad.count("NumJobStarts") > 0
}
