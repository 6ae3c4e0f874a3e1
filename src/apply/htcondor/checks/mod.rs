//! What `doctor` asks of HTCondor. Nothing here changes a job, but for the one that the probe submits.

mod probe;
mod probe_log;
mod supposing;

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use self::probe::Probe;
use self::supposing::Supposing;
use super::ad::Ad;
use super::evaluation::{Projection, Reads};
use super::ledger;
use super::lost_start::Course;
use super::machines::Machines;
use super::matching::Matching;
use super::policies::SystemExpression;
use super::schedd::Tools;
use super::site::Site;
use crate::apply::settings::ApplyConfig;
use crate::model::resource::Resource;
use crate::model::words::counted;
use crate::plan::pool::{LostStart, Slot};
use crate::records::settings::RecordsConfig;
use crate::records::sources::time_requests::{self, TimeRequest};
use crate::runtime::stop::Stop;

const TOOLS: [&str; 5] = ["condor_q", "condor_qedit", "condor_release", "condor_status", "condor_config_val"];

pub struct Check {
    pub subject: &'static str,
    /// The error says what is wrong, and its remedy.
    pub result: Result<Answer>,
}

pub enum Answer {
    Fine(String),
    /// No job comes to harm, but jobsizer gains less than its operator would expect.
    Warning(String),
}

pub fn are_tools_installed() -> bool {
    is_on_path("condor_q")
}

/// Gives each check to `report` as soon as it is made. With `probe_time_limit`, the last is the probe.
pub fn run(
    config: &ApplyConfig,
    records: &RecordsConfig,
    probe_time_limit: Option<Duration>,
    mut report: impl FnMut(Check) -> Result<()>,
) -> Result<()> {
    let times = &time_requests::table(&records.time_requests)?;
    let mut check = |subject, result| report(Check { subject, result });
    let missing: Vec<&str> = TOOLS.into_iter().filter(|tool| !is_on_path(tool)).collect();
    if !missing.is_empty() {
        return check("HTCondor's tools", Err(anyhow!("not on the PATH: {}", missing.join(", "))));
    }
    let tools = &Tools::new(config.tool_timeout, Stop::default());
    let mut site = Site::default();
    if let Err(error) = site.refresh(tools, true) {
        return check("HTCondor's tools", Err(error));
    }
    let (site, supposing) = (&site, &Supposing { tools, config, records });

    check("HTCondor's tools", Ok(Answer::Fine(version(site))))?;
    check("schedd", schedd(tools).map(Answer::Fine))?;
    // The probe is run by a user who may submit jobs, and so not by the agent's.
    if probe_time_limit.is_none() {
        check("right to edit", right_to_edit(tools, site).map(Answer::Fine))?;
        check("history", history(tools).map(Answer::Fine))?;
    }
    check("slots", slots(site, config).map(Answer::Fine))?;
    check("machines", Ok(machines(site)))?;
    check("memory limit", Ok(enforcement(site, Resource::Memory, config)))?;
    check("disk limit", Ok(enforcement(site, Resource::Disk, config)))?;
    check("schedd's policies", Ok(policies(site, config)))?;
    check("immutable attributes", immutable(site, config, times))?;
    check("rounding", Ok(Answer::Fine(rounding(site))))?;
    check("time", config.check_time_limits(times).map(|()| Answer::Fine(time(site, times))))?;
    check("queue", supposing.editable_share())?;
    match probe_time_limit {
        Some(time_limit) => check("probe", Probe { supposing, site, time_limit, stop: Stop::on_signal()? }.run()),
        None => Ok(()),
    }
}

fn is_on_path(tool: &str) -> bool {
    std::env::var_os("PATH").is_some_and(|path| std::env::split_paths(&path).any(|folder| folder.join(tool).is_file()))
}

fn version(site: &Site) -> String {
    let retry = match site.schedd.can_install_retry {
        true => "a job can climb a ladder by itself",
        false => {
            "the retry with more memory exists from 25.2.1, and not in 24.0 or 25.0, so a job that outgrows a lowered \
             value is held, and then runs as submitted"
        }
    };
    format!("version {}; {retry}", site.schedd.version)
}

fn schedd(tools: &Tools) -> Result<String> {
    let jobs = tools.stdout_of("condor_q", &["-allusers", "-constraint", "JobStatus == 1", "-af", "ProcId"]);
    let jobs = jobs.map_err(|error| anyhow!("{error:#}; run this on an access point whose schedd is up"))?;
    Ok(format!("it answers, and has {}", counted(jobs.lines().count(), "idle job")))
}

fn right_to_edit(tools: &Tools, site: &Site) -> Result<String> {
    let table = tools.stdout_of("condor_ping", &["-type", "schedd", "-table", "WRITE"])?;
    let mut row = table.lines().last().unwrap_or_default().split_whitespace().rev();
    let (Some(identity), Some("ALLOW")) = (row.next(), row.next()) else {
        bail!("the schedd gives this user no WRITE access; see ALLOW_WRITE");
    };
    let user = identity.split('@').next().unwrap_or_default();
    let own_uid = fs::metadata("/proc/self").map(|process| process.uid()).ok();
    let super_users = tools.setting("QUEUE_SUPER_USERS")?.unwrap_or_default();
    let is_listed = |name: &str| super_users.split([',', ' ']).any(|listed| listed == name);
    let queue_owner = tools.setting("JOB_QUEUE_LOG")?.and_then(|path| fs::metadata(path).ok()).map(|log| log.uid());
    let is_super_user = is_listed(user)
        || is_listed(identity)
        || (own_uid == Some(0) && is_listed("root"))
        || (own_uid.is_some() && own_uid == queue_owner)
        || tools.setting("QUEUE_ALL_USERS_TRUSTED")?.is_some_and(|value| value.eq_ignore_ascii_case("true"));
    if !is_super_user {
        bail!("{identity} may edit only its own jobs; run jobsizer as condor, or add {user} to QUEUE_SUPER_USERS");
    }
    // The schedd's own user needs no record.
    let needs_user_records = site.schedd.version.split('.').next().and_then(|major| major.parse().ok()) >= Some(25);
    let is_daemons_user = own_uid == Some(0) || own_uid == queue_owner || user == "condor";
    if needs_user_records && !is_daemons_user {
        let known = tools.stdout_of("condor_qusers", &["-af", "User"])?;
        ensure!(
            known.lines().any(|name| name == identity),
            "{identity} is a queue super user, but has no record in the schedd; as an administrator, run `condor_qusers -add {identity}`"
        );
    }
    Ok(format!("{identity} is a queue super user"))
}

fn history(tools: &Tools) -> Result<String> {
    let path = tools.setting("HISTORY")?.context("the schedd keeps none; set HISTORY")?;
    match File::open(&path).and_then(|file| file.metadata()) {
        Ok(found) => Ok(format!("{path} is readable, {} bytes", found.len())),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            Ok(format!("{path} will appear when a job has ended"))
        }
        Err(error) => bail!("cannot read {path}: {error}; run jobsizer as condor"),
    }
}

fn slots(site: &Site, config: &ApplyConfig) -> Result<String> {
    let most = |resource| site.most_anywhere(resource, Slot::default(), config);
    let memory_mb = most(Resource::Memory).context(
        "the collector shows none, so no request is raised; where pilots come and go, set apply.largest_slot_memory_mb",
    )?;
    let others = [
        most(Resource::Cores).map(|cores| counted(cores, "core")),
        most(Resource::Disk).map(|mb| format!("{mb} MB of disk")),
    ];
    let others: String = others.into_iter().flatten().map(|amount| format!(", {amount}")).collect();
    Ok(format!("a job can have at most {memory_mb} MB of memory{others}"))
}

fn machines(site: &Site) -> Answer {
    let Machines { answers, silent, .. } = &site.machines;
    if silent.is_empty() && !answers.is_empty() {
        return Answer::Fine(format!("{} asked, and each answered", answers.len()));
    }
    let who = if silent.is_empty() { "any machine".to_owned() } else { silent.join(", ") };
    let instead = if answers.is_empty() { "no ladder is used" } else { "the others speak for the pool" };
    Answer::Warning(format!("no answer from {who}, so {instead}; set apply.enforcement if you know what is enforced"))
}

fn enforcement(site: &Site, resource: Resource, config: &ApplyConfig) -> Answer {
    let request = if resource == Resource::Memory { "requestmemory" } else { "requestdisk" };
    let reads = |policies: &[SystemExpression]| {
        Reads::of(policies.iter().map(|policy| policy.parsed.clone()), &Ad::default()).includes(&[request])
    };
    if reads(&site.schedd.policy.ending) {
        return final_kill("enforced by a SYSTEM_PERIODIC policy that removes the job, so a kill is final", config);
    }
    let swapping = site.machines.answers.iter().filter(|(_, limits)| limits.swaps && resource == Resource::Memory);
    let swapping: Vec<&str> = swapping.map(|(machine, _)| machine.as_str()).collect();
    if !swapping.is_empty() {
        return Answer::Warning(format!(
            "on {}, a job at its limit swaps and is not stopped, so no ladder is used; set DISABLE_SWAP_FOR_JOB = true there",
            swapping.join(", ")
        ));
    }
    let asked = counted(site.machines.answers.len(), "machine");
    let outcome = "a job that is stopped under a lowered value runs again";
    Answer::Fine(match site.machines.enforcement(resource) {
        Some(way) => format!("enforced by {way} ({asked} asked); {outcome}"),
        None if reads(&site.schedd.policy.holding) => format!("enforced by SYSTEM_PERIODIC_HOLD; {outcome}"),
        None if site.machines.answers.is_empty() => return Answer::Warning("no machine would say".into()),
        None => format!("not enforced ({asked} asked), so a ladder would never climb"),
    })
}

fn policies(site: &Site, config: &ApplyConfig) -> Answer {
    let (now_s, mut ad, whole) = (crate::runtime::clock::now_s(), Ad::default(), Projection::default());
    ad.set("QDate", Some(now_s.to_string()));
    let job = whole.view(&ad);
    let course = Course { job, system: &site.schedd.policy, matching: &Matching::new(job, &site.survey, now_s), now_s };
    match course.after_lost_starts(Some(60)) {
        LostStart::Harmless => Answer::Fine("none would harm a job of an hour for a lost start".into()),
        _ => final_kill("a lost start could end a job of an hour", config),
    }
}

fn final_kill(cause: &str, config: &ApplyConfig) -> Answer {
    match config.lower_final_limits {
        true => Answer::Fine(format!("{cause}; apply.lower_final_limits accepts that")),
        false => Answer::Warning(format!("{cause}; such jobs are lowered only with apply.lower_final_limits")),
    }
}

fn immutable(site: &Site, config: &ApplyConfig, times: &[TimeRequest]) -> Result<Answer> {
    let is_immutable = |name: &&str| site.schedd.immutable.contains(&name.to_ascii_lowercase());
    let requests = [(Resource::Memory, "RequestMemory"), (Resource::Disk, "RequestDisk")];
    for (resource, name) in requests.into_iter().filter(|(_, name)| is_immutable(name)) {
        let switch = <&str>::from(resource);
        ensure!(
            !config.edits(resource),
            "no job's {name} can be edited; take it out of IMMUTABLE_JOB_ATTRS, or turn apply.{switch} off"
        );
    }
    let others: Vec<&str> = ledger::tuned(times).filter(is_immutable).collect();
    Ok(match others.is_empty() {
        true => Answer::Fine("none that the agent writes".into()),
        false => Answer::Warning(format!("IMMUTABLE_JOB_ATTRS keeps the agent from writing {}", others.join(", "))),
    })
}

fn rounding(site: &Site) -> String {
    let roundings = [("RequestMemory", &site.schedd.memory_rounding), ("RequestDisk", &site.schedd.disk_rounding)];
    let roundings: Vec<String> =
        roundings.iter().filter_map(|(name, rounding)| Some(format!("{name} ({})", rounding.as_ref()?))).collect();
    match roundings.is_empty() {
        true => "the schedd rounds no request".into(),
        false => format!("the schedd rounds up {}; an undo is still exact", roundings.join(" and ")),
    }
}

fn time(site: &Site, times: &[TimeRequest]) -> String {
    let names = ["MaxWallTimeMins"].into_iter().chain(times.iter().map(|time| time.attribute.as_str()));
    let read: Vec<&str> = names.filter(|name| site.survey.read_by_slots.includes(&[name])).collect();
    match read.is_empty() {
        true => "the slots read no time attribute, so advice on time gains nothing here".into(),
        false => format!("the slots read {}", read.join(" and ")),
    }
}
