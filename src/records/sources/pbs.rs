//! The accounting logs of PBS Pro, OpenPBS and Torque: one line for each event of a job.
//!
//! `04/16/2026 10:19:48;E;4413.server;user=ann jobname=fit ... Resource_List.mem=10gb resources_used.mem=1243224kb`
//!
//! Memory is for the whole job, as `-l mem` is.

use super::converted::{ConvertedJob, UNREADABLE};
use super::ending::Ending;
use super::node_readings::{is_capped, may_be_of_one_node};
use crate::model::amounts::{Amounts, ReadingKind, ReadingKinds};
use crate::records::reason::{Fault, Rejection};
use crate::records::syntax::units::{self, TwoParts};

/// Torque looks at a job every 45 s, and PBS Pro more often at first. A shorter job has a reading from its start at most.
const SAMPLING_INTERVAL_S: f64 = 45.0;
/// SIGKILL, as a shell reports it and as PBS does.
const EXITS_KILLED: [i64; 2] = [128 + 9, 256 + 9];
/// SIGTERM, with which `qdel` ends a job, and older releases one that is over a limit.
const EXIT_TERMINATED: i64 = 256 + 15;

/// A row of CSV may start with a date and a letter too, but goes on otherwise.
pub fn is_of_accounting_log(line: &str) -> bool {
    let starts_with_field = |entry: Entry| {
        ["user=", "queue=", "requestor=", "account=", "floating license"]
            .iter()
            .any(|start| entry.fields.starts_with(start))
            || entry.fields.contains("Resource_List.")
    };
    Entry::of(line).is_some_and(starts_with_field)
}

/// One line of the log.
pub struct Entry<'a> {
    kind: &'a str,
    id: &'a str,
    /// `name=value`, with spaces between them.
    fields: &'a str,
}

impl<'a> Entry<'a> {
    /// `None` unless the line has the log's form.
    pub fn of(line: &'a str) -> Option<Self> {
        const TIME: &[u8] = b"00/00/0000 00:00:00";
        let (time, rest) = line.trim().split_once(';')?;
        let (kind, rest) = rest.split_once(';')?;
        let (id, fields) = rest.split_once(';').unwrap_or((rest, ""));
        let fits = |(shape, byte): (&u8, u8)| if *shape == b'0' { byte.is_ascii_digit() } else { byte == *shape };
        let is_time = time.len() >= TIME.len() && TIME.iter().zip(time.bytes()).all(fits);
        let is_kind = kind.len() == 1 && kind.bytes().all(|byte| byte.is_ascii_alphabetic());
        (is_time && is_kind).then_some(Self { kind, id, fields })
    }

    /// Whether it is the end of a job, or of a run that is followed by another. Torque says nothing of the latter.
    pub fn ends_a_run(&self) -> bool {
        self.kind == "E" || (self.kind == "R" && self.fields.contains("resources_used."))
    }

    pub fn job(&self) -> Result<ConvertedJob, Rejection> {
        let fields = Fields::of(self.fields);
        let (number, server) =
            self.id.split_once('.').map_or((self.id, None), |(number, server)| (number, Some(server)));
        let (start_s, end_s) = (fields.time_s("start"), fields.time_s("end"));
        let between_s = end_s.zip(start_s).map(|(end_s, start_s)| end_s - start_s);
        let wall_s = fields.amount("resources_used.walltime", seconds).or(between_s);
        let (cores, nodes) = (fields.cores(), fields.nodes());

        let mut amounts = Amounts::default();
        let Amounts { time, cores: of_cores, memory, gpus, shape, .. } = &mut amounts;
        time.used_s = wall_s;
        time.requested_min = fields.amount("Resource_List.walltime", |text| Some(seconds(text)? / 60.0));
        // Ranks that were started by ssh are missing from the job's figures.
        let cpu_s = fields.amount("resources_used.cput", seconds);
        let may_be_partial = nodes > 1.0 && cpu_s.is_none_or(|cpu_s| may_be_of_one_node(cpu_s, wall_s, cores, nodes));
        (of_cores.granted, of_cores.cpu_s) = (cores, cpu_s.filter(|_| !may_be_partial));
        (memory.requested, memory.used) = fields.memory_mb(cores);
        gpus.requested = fields.amount("Resource_List.ngpus", units::decimal).filter(|count| *count > 0.0);
        shape.ranks = Some(nodes.max(fields.amount("Resource_List.mpiprocs", units::decimal).unwrap_or(1.0)))
            .filter(|ranks| *ranks > 1.0);

        let (used_mb, limit_mb) = (memory.used, memory.requested);
        let reading = match used_mb.zip(limit_mb) {
            Some((used_mb, limit_mb)) if is_capped(used_mb, limit_mb) => ReadingKind::Capped,
            // The sum over several nodes does not show the fullest.
            _ if nodes > 1.0 || wall_s < Some(SAMPLING_INTERVAL_S) => ReadingKind::Sampled,
            _ => ReadingKind::Peak,
        };
        let is_at_limit = limit_mb.is_some() && (reading == ReadingKind::Capped || used_mb > limit_mb);
        let ending = match start_s {
            // The record of a whole array follows those of its jobs.
            _ if number.ends_with("[]") => Ending::NotPayload,
            None if wall_s.is_none_or(|wall_s| wall_s == 0.0) => Ending::NeverStarted,
            _ if self.kind == "R" => Ending::Failed,
            _ => fields
                .ending(is_at_limit, limit_mb.is_some() && reading != ReadingKind::Capped && used_mb > limit_mb)?,
        };
        let (name, owner) = (fields.program(number), fields.text("user"));
        let project = fields.text("project").filter(|project| *project != "_pbs_project_default");
        Ok(ConvertedJob {
            task: owner.map_or(name.to_owned(), |owner| format!("{owner}/{name}")),
            job_id: self.id.to_owned(),
            owner: owner.map(str::to_owned),
            group: fields.text("account").or(project).or(fields.text("group")).map(str::to_owned),
            cluster: server.map(str::to_owned),
            ending,
            is_held: self.kind == "R",
            submit_s: fields.time_s("ctime").or(fields.time_s("qtime")),
            start_s,
            end_s: end_s.or(start_s.zip(wall_s).map(|(start_s, wall_s)| start_s + wall_s)),
            amounts,
            readings: ReadingKinds { memory: reading, ..ReadingKinds::default() },
            ..ConvertedJob::default()
        })
    }
}

struct Fields<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Fields<'a> {
    /// PBS Pro quotes a value that holds spaces. In Torque they end it, and the words after them are passed over.
    fn of(mut text: &'a str) -> Self {
        let mut fields = Vec::new();
        while let Some((before, after)) = text.split_once('=') {
            let quoted = ['"', '\''].into_iter().find_map(|quote| after.strip_prefix(quote)?.split_once(quote));
            let (value, rest) = quoted.or(after.split_once(char::is_whitespace)).unwrap_or((after, ""));
            fields.push((before.rsplit(char::is_whitespace).next().unwrap_or(before), value));
            text = rest;
        }
        Self(fields)
    }

    fn text(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|(found, _)| *found == name).map(|(_, value)| *value).filter(|value| !value.is_empty())
    }

    fn amount(&self, name: &str, parse: impl Fn(&str) -> Option<f64>) -> Option<f64> {
        self.text(name).map(|value| parse(value).unwrap_or(UNREADABLE))
    }

    /// A job that never started has 0.
    fn time_s(&self, name: &str) -> Option<f64> {
        self.amount(name, units::decimal).filter(|epoch_s| *epoch_s != 0.0)
    }

    /// Torque names the job `7[3]` of the array `fit` as `fit-3`.
    fn program(&self, number: &str) -> &'a str {
        let name = self.text("jobname").unwrap_or("-");
        let index = number.strip_suffix(']').and_then(|rest| rest.split_once('[')).map(|(_, index)| index);
        index.and_then(|index| name.strip_suffix(index)?.strip_suffix('-')).unwrap_or(name)
    }

    /// Each host with its slots: `a/0+a/1`, `a/0-7,12` or `a/0*8`.
    fn hosts(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.text("exec_host").into_iter().flat_map(|list| list.split('+')).filter_map(|entry| entry.split_once('/'))
    }

    fn cores(&self) -> Option<f64> {
        let num_in = |slots: &str| match (slots.split_once('*'), slots.split_once('-')) {
            (Some((_, count)), _) => units::decimal(count),
            (_, Some((first, last))) => Some(units::decimal(last)? - units::decimal(first)? + 1.0),
            _ => Some(1.0),
        };
        let of_hosts: Option<f64> = self.hosts().flat_map(|(_, slots)| slots.split(',')).map(num_in).sum();
        let stated =
            ["Resource_List.ncpus", "Resource_List.procs"].map(|name| self.text(name).and_then(units::decimal));
        // Torque may give every job a default of `ncpus=1`, whatever its `ppn`.
        stated.into_iter().chain([of_hosts]).flatten().reduce(f64::max).filter(|cores| *cores > 0.0)
    }

    /// In PBS Pro, several of these may be chunks of one machine. They are for ranks all the same.
    fn nodes(&self) -> f64 {
        let mut hosts: Vec<&str> = self.hosts().map(|(host, _)| host).collect();
        hosts.dedup();
        self.text("Resource_List.nodect").and_then(units::decimal).unwrap_or(1.0).max(hosts.len() as f64)
    }

    /// The request and the use: of resident memory or, where a job is limited only in that, of virtual memory.
    fn memory_mb(&self, cores: Option<f64>) -> (Option<f64>, Option<f64>) {
        let size = |name: &str| self.amount(name, megabytes).filter(|mb| *mb != 0.0);
        let requested = |whole, each| size(whole).or_else(|| Some(size(each)? * cores?));
        match (
            requested("Resource_List.mem", "Resource_List.pmem"),
            requested("Resource_List.vmem", "Resource_List.pvmem"),
        ) {
            (None, virtual_mb @ Some(_)) => (virtual_mb, size("resources_used.vmem")),
            (resident_mb, _) => (resident_mb, size("resources_used.mem")),
        }
    }

    /// The two systems give negative codes different meanings. Only PBS Pro writes `exec_vnode`.
    fn ending(&self, is_at_memory_limit: bool, is_over_memory_limit: bool) -> Result<Ending, Rejection> {
        let code = self.text("Exit_status").ok_or_else(|| Rejection::missing("Exit_status"))?;
        let code = code.parse().map_err(|_| Rejection::of_field(Fault::BadField, "Exit_status", "is not a number"))?;
        let is_torque = self.text("exec_vnode").is_none();
        Ok(match code {
            0 => Ending::Succeeded,
            -10 if is_torque => Ending::MemoryKilled,
            -11 if is_torque => Ending::TimeKilled,
            -26 | -27 => Ending::MemoryKilled,
            -29 => Ending::TimeKilled,
            EXIT_TERMINATED if is_over_memory_limit => Ending::MemoryKilled,
            _ if EXITS_KILLED.contains(&code) && is_at_memory_limit => Ending::MemoryKilled,
            _ => Ending::Failed,
        })
    }
}

/// `96:00:00`, or seconds, as Torque writes from 5.1 on.
fn seconds(text: &str) -> Option<f64> {
    units::decimal(text).or_else(|| units::duration_s(text, TwoParts::MinutesAndSeconds).ok())
}

/// A bare number is bytes, and `2kw` is 2,048 words of 8 bytes.
fn megabytes(text: &str) -> Option<f64> {
    let (text, factor) = text.strip_suffix(['w', 'W']).map_or((text, 1.0), |words| (words, 8.0));
    Some(factor * units::decimal(text).map(|bytes| bytes / 1_048_576.0).or_else(|| units::size_mb(text))?)
}
