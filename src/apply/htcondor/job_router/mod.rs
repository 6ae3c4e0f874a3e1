//! Routes for HTCondor's JobRouter, in the transform syntax, that edit idle jobs in place.
//!
//! They keep the agent's record on the job, so the readers and `apply --undo` understand them.
//! A route cannot look before it edits, so it takes only the plain case: lowering a literal.

mod matching;

use std::fmt::Write;

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_64;

use self::matching::{is_in_class, is_task, memory_name, original, wall_name};
use super::describe::OPT_OUT;
use super::ledger::{ABSENT, APPLIED, ESTIMATE, EXPIRES, NOTE, REVISION, USER_EDITED, applied_entry, original_name};
use super::policies;
use super::values::growing;
use crate::apply::advice::{JobClass, KnownAdvice};
use crate::apply::settings::ApplyConfig;
use crate::model::resource::{PerResource, Resource};
use crate::model::update::Update;
use crate::plan::job::{Job, Overrun};
use crate::plan::pool::AssumedPool;
use crate::plan::{Plan, Rules, decide};
use crate::records::Reader;
use crate::records::settings::RecordsConfig;

/// The router's defaults would edit 50 jobs a poll.
const MAX_JOBS_A_ROUTE: u32 = 100_000;
const IS_FIRST_ATTEMPT_AT_PAYLOAD: &str = "JobStatus == 1 && (CRAB_Retry ?: 0) == 0 && (CMS_JobRetryCount ?: 0) == 0 \
    && (NumJobStarts ?: 0) == 0 && !regexp(\"-\", string(CRAB_Id ?: \"\")) && WMCore_ResizeJob =!= true \
    && InteractiveJob =!= true";

/// Keywords, functions, and measurements that HTCondor or CRAB writes: none can lead to the time for matching.
const HARMLESS_WORDS: &str = "true|false|undefined|error|is|isnt|my|target|time|ifthenelse|isundefined|currenttime|\
    jobstatus|enteredcurrentstatus|jobcurrentstartdate|jobstartdate|qdate|remotewallclocktime|memoryusage|\
    residentsetsize|diskusage|imagesize|exitcode|exitbysignal|holdreasoncode|holdreasonsubcode|numholds|numjobstarts|\
    numjobcompletions|crab_taskendtime|x509userproxyexpiration|requestmemory|maxwalltimeminsrun";

/// One request that a route lowers.
struct Lowering {
    resource: Resource,
    expires_s: i64,
    name: &'static str,
    /// The attribute that shows whether the job already has `amount`.
    witness: &'static str,
    amount: u32,
    at_cores: Option<u16>,
    values: Vec<(&'static str, String)>,
    conditions: Vec<String>,
}

pub fn render(advice: &KnownAdvice, config: &ApplyConfig, records: &RecordsConfig, now_s: i64) -> Result<String> {
    let (mut names, mut routes) = (String::new(), String::new());
    let reader = Reader::new(records, None)?;
    // A route can write neither disk nor cores.
    let edits = PerResource::from_fn(|resource| {
        config.edits(resource) && matches!(resource, Resource::WallTime | Resource::Memory)
    });
    let rules = Rules { edits, ..config.rules() };
    for update in advice.in_force(now_s) {
        let Some(is_task) = is_task(update, records)? else { continue };
        let classes = advice.classes(update, &rules, now_s);
        for (index, class) in classes.iter().enumerate() {
            let Some(update) = &class.update else { continue };
            let is_job = [vec![is_task.clone()], is_in_class(class, &classes, update, &reader)].concat().join(" && ");
            let suffix = if index == 0 { String::new() } else { format!("_{index}") };
            let job = job_of(class, update, &rules);
            let pool = AssumedPool::of(update.system);
            let plan = decide(&job, advice.lookup(&job, now_s), &pool, &rules, advice.judged_at(now_s)).plan;
            for lowering in [wall_time(&plan, update, config), memory(&plan, &job, update)].into_iter().flatten() {
                let label = if lowering.resource == Resource::Memory { "memory" } else { "wall" };
                let name = format!("jobsizer_{:016x}_{label}{suffix}", xxh3_64(update.key().as_str().as_bytes()));
                write!(names, " {name}")?;
                write!(
                    routes,
                    "\nJOB_ROUTER_ROUTE_{name} @=end\n{}@end\n",
                    route(update, &is_job, &lowering, advice)?
                )?;
            }
        }
    }
    Ok(format!(
        "# Written by `jobsizer render job-router`. Read on condor_reconfig; undone by `jobsizer apply --undo`.\n\
         JOB_ROUTER_MAX_JOBS = -1\nJOB_ROUTER_ROUTE_NAMES = $(JOB_ROUTER_ROUTE_NAMES){names}\n{routes}"
    ))
}

/// The job that stands for a class. A route lowers no job to more than it asks for, so where the class states no
/// memory it may as well ask for the most.
fn job_of(class: &JobClass, update: &Update, rules: &Rules) -> Job {
    let mut requested = class.requested;
    requested.memory_mb.get_or_insert(rules.most(Resource::Memory));
    requested.cores = requested.cores.or(update.sizes.wall_time.and_then(|wall| wall.at_cores));
    let mut job = Job::plain(update.key(), None, requested, class.typical_input_size());
    // No agent runs beside the routes, so nothing would run the job again.
    job.memory.overrun = Overrun::Final;
    job
}

fn wall_time(plan: &Plan, update: &Update, config: &ApplyConfig) -> Option<Lowering> {
    let (name, amount) = (wall_name(update.system), plan.wall?.request.first);
    let growing = growing(amount, format_args!("{}, {}", original_name(name), config.max_wall_minutes.max(amount)));
    Some(Lowering {
        resource: Resource::WallTime,
        expires_s: update.expires_at.timestamp(),
        name,
        witness: ESTIMATE,
        amount,
        at_cores: update.sizes.wall_time?.at_cores,
        values: vec![(name, growing), (ESTIMATE, amount.to_string())],
        conditions: vec![policies_read_no_time()],
    })
}

fn memory(plan: &Plan, job: &Job, update: &Update) -> Option<Lowering> {
    let (name, amount) = (memory_name(update.system), plan.memory.as_ref()?.first_mb());
    Some(Lowering {
        resource: Resource::Memory,
        expires_s: plan.expires_s(job, update),
        name,
        witness: name,
        amount,
        at_cores: update.sizes.memory.as_ref()?.at_cores,
        values: vec![(name, amount.to_string())],
        conditions: vec![],
    })
}

fn route(update: &Update, is_job: &str, lowering: &Lowering, advice: &KnownAdvice) -> Result<String> {
    let Lowering { name, witness, amount, expires_s, .. } = lowering;
    let mut conditions = vec![
        is_job.to_owned(),
        format!("{witness} =!= {amount} && isUndefined({USER_EDITED}) && {IS_FIRST_ATTEMPT_AT_PAYLOAD}"),
        format!("({OPT_OUT} ?: false) =?= false"),
        format!("({} > {amount}) =?= true", original(name)),
    ];
    conditions.extend(lowering.at_cores.map(|cores| format!("RequestCpus =?= {cores}")));
    conditions.extend((!advice.never_expires).then(|| format!("time() < {expires_s}")));
    let mut on_text = lowering.conditions.clone();

    let mut edits = String::new();
    for (name, value) in &lowering.values {
        let (saved, entry) = (original_name(name), applied_entry(name, value));
        // Either it is a literal that can be saved, or it is still what was set here.
        on_text.push(format!(
            "(isUndefined({saved}) ? isUndefined({name}) || unparse({name}) =?= string({name}) \
             : stringListMember(strcat(\"{name}=\", replaceAll(\"[[:space:]]\", unparse({name}), \"\")), {APPLIED} ?: \"\", \" \"))"
        ));
        writeln!(edits, "  EVALSET {saved} {saved} ?: ({name} ?: {ABSENT})\n  SET {name} {value}")?;
        let other_entries = format!("replaceAll(\"(^| ){name}=[^ ]*\", {APPLIED} ?: \"\", \"\")");
        writeln!(edits, "  EVALSET {APPLIED} strcat({other_entries}, \" {entry}\")")?;
    }
    if lowering.resource == Resource::Memory {
        let why = "because of what earlier jobs of its task needed";
        let from = original_name(name);
        writeln!(
            edits,
            "  EVALSET {NOTE} strcat(\"jobsizer lowered memory from \", {from}, \" to {amount} MB, {why}.\")"
        )?;
    }
    // The router evaluates this twice: to pick candidates, when the job is TARGET and `unparse`
    // finds nothing, and then on the job itself, which decides.
    conditions.push(format!("(isUndefined(MY.ProcId) || {})", on_text.join(" && ")));
    Ok(format!(
        "  UNIVERSE vanilla\n  EditJobInPlace = true\n  MaxJobs = {MAX_JOBS_A_ROUTE}\n  MaxIdleJobs = {MAX_JOBS_A_ROUTE}\n  \
         REQUIREMENTS {}\n{edits}  SET {REVISION} \"{}\"\n  SET {EXPIRES} {expires_s}\n",
        conditions.join(" && "),
        update.revision
    ))
}

/// A route cannot follow references, so the job's policies must be made of harmless words alone.
fn policies_read_no_time() -> String {
    let texts: Vec<String> = policies::attributes().map(|name| format!("unparse({name})")).collect();
    let texts = texts.join(", \" \", ");
    format!("!regexp(\"(?<![a-z0-9_])(?!({HARMLESS_WORDS})(?![a-z0-9_]))[a-z_]\", strcat({texts}), \"i\")")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::task::System;

    fn routes(change: impl FnOnce(&mut Update, &mut ApplyConfig), now_s: i64) -> String {
        let mut update = crate::testing::update();
        let (mut advice, mut config) = (KnownAdvice::default(), ApplyConfig::default());
        change(&mut update, &mut config);
        advice.insert(update);
        render(&advice, &config, &RecordsConfig::default(), now_s).unwrap()
    }

    #[test]
    fn a_name_brings_no_escape_and_no_macro_into_a_route() {
        let text = routes(|update, _| update.task = r#"a\"b$(X)\"#.into(), 0);
        let (_, route) = text.split_once("@=end").unwrap();
        assert!(
            !route.contains(['\\', '$']) && route.contains(r#"substr(WMAgent_SubTaskName, 5, 3) =?= "(X)""#),
            "{route}"
        );
    }

    #[test]
    fn there_is_a_route_for_each_switch_that_is_on_and_none_for_expired_or_unsound_advice() {
        let count = |text: String| text.matches("@=end").count();
        assert_eq!(count(routes(|_, _| {}, 0)), 1);
        assert_eq!(count(routes(|_, config| config.memory = true, 0)), 1);
        assert_eq!(count(routes(|_, config| (config.memory, config.lower_final_limits) = (true, true), 0)), 2);
        assert_eq!(count(routes(|_, _| {}, 4_000_000_000)), 0);
        assert_eq!(count(routes(|_, config| config.min_wall_minutes = 200, 0)), 0);
        assert_eq!(count(routes(|update, _| update.system = System::Dirac, 0)), 0);
    }
}
