use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use crate::apply::advice::KnownAdvice;
use crate::apply::dirac;
use crate::apply::htcondor::job_router;
use crate::config::Config;
use crate::engine::summary::is_listed;
use crate::model::request::Request;
use crate::model::selection::{JobFacts, advice_for_job};
use crate::model::update::Update;
use crate::records::sources::time_requests::TimeRequest;
use crate::report::paste::{self, Dialect};
use crate::runtime::clock;

const EXAMPLES: &str = "\
Examples:
  jobsizer render job-router --brokers kafka1:9092 > 90-jobsizer.conf
  jobsizer advise --json jobs.jsonl | jobsizer render dirac --updates - --max-cpu-time 2880 --si00 2500";

/// Prints the advice in another system's own terms
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    target: Target,
    /// Take the advice from the output of `advise --json`, in place of Kafka
    #[arg(long, global = true, value_name = "FILE")]
    updates: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Target {
    /// Routes for HTCondor's JobRouter that edit idle jobs in place
    #[command(after_help = "Example:\n  jobsizer render job-router --brokers kafka1:9092 > 90-jobsizer.conf")]
    JobRouter,
    /// Lines for an HTCondor submit file: cores, memory, disk and time that hold together
    #[command(
        after_help = "Example:\n  jobsizer advise --json history | jobsizer render submit user1/scan/payload --updates -"
    )]
    Submit(Submit),
    /// #SBATCH lines for a Slurm batch script
    #[command(
        after_help = "Example:\n  jobsizer advise --json sacct.txt | jobsizer render slurm user1/fit --updates -"
    )]
    Slurm(Tasks),
    /// withName blocks for nextflow.config
    #[command(
        after_help = "Example:\n  jobsizer advise --json trace.txt | jobsizer render nextflow --updates - > sizes.config"
    )]
    Nextflow(Tasks),
    /// JDL values for each task: CPUTime, processors and RAM
    #[command(after_help = "Example:\n  jobsizer render dirac --updates advice.jsonl --max-cpu-time 2880 --si00 2500")]
    Dirac(Dirac),
}

#[derive(clap::Args)]
struct Tasks {
    /// The task's name, or system/name [default: every task that has advice]
    task: Option<String>,
    /// Give the values for a job with this much input, where needs follow it [default: a job of unknown input]
    #[arg(long, value_name = "SIZE")]
    input_size: Option<f64>,
}

#[derive(clap::Args)]
struct Submit {
    #[command(flatten)]
    tasks: Tasks,
    /// The attribute by which jobs ask for time here, such as MaxRuntime or JobFlavour
    /// [default: the first in records.time_requests, or MaxWallTimeMins]
    #[arg(long, value_name = "NAME")]
    time_attribute: Option<String>,
}

#[derive(clap::Args)]
struct Dirac {
    /// A queue's maxCPUTime, to learn whether each task fits it
    #[arg(long, requires = "si00", value_name = "MINUTES")]
    max_cpu_time: Option<u32>,
    /// That queue's SI00
    #[arg(long, requires = "max_cpu_time", value_name = "N")]
    si00: Option<u32>,
    /// The HS06 of one core, for tasks whose records carry no benchmark score
    #[arg(long, value_name = "SCORE")]
    hs06: Option<f64>,
    /// The largest CPUTime that the installation accepts
    #[arg(long, value_name = "HS06_SECONDS", default_value_t = dirac::MAX_CPU_TIME_HS06_S)]
    #[arg(value_parser = clap::value_parser!(u64).range(dirac::MIN_CPU_TIME_HS06_S..))]
    cpu_time_limit: u64,
    /// Give MaxRAM in GB, for releases that have no MinRAM
    #[arg(long)]
    ram_in_gb: bool,
    /// One JSON object a task, in place of the text
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, config: &Config) -> Result<()> {
        let advice = super::apply::read_advice(self.updates.as_deref(), config)?;
        match self.target {
            Target::JobRouter => {
                super::print(job_router::render(&advice, &config.apply, &config.records, clock::now_s())?)
            }
            Target::Dirac(args) => args.print(&advice, config),
            Target::Slurm(tasks) => tasks.print(&advice, Dialect::Sbatch, &paste::default_time_request()),
            Target::Nextflow(tasks) => tasks.print(&advice, Dialect::Nextflow, &paste::default_time_request()),
            Target::Submit(args) => args.print(&advice, config),
        }
    }
}

impl Submit {
    fn print(&self, advice: &KnownAdvice, config: &Config) -> Result<()> {
        let time = match &self.time_attribute {
            Some(attribute) => paste::time_request_named(attribute, &config.records)?,
            None => paste::site_time_request(&config.records)?,
        };
        self.tasks.print(advice, Dialect::SubmitFile, &time)
    }
}

impl Tasks {
    fn print(&self, advice: &KnownAdvice, dialect: Dialect, time: &TimeRequest) -> Result<()> {
        ensure!(self.input_size.is_none_or(|size| size >= 0.0), "--input-size is a number, 0 or more");
        let is_wanted = |update: &&Update| {
            self.task.as_ref().is_none_or(|name| *name == update.task || name == update.key().as_str())
        };
        // The name does not end the line, where a backslash would join the next one to the comment.
        let lines_of = |update: &Update| {
            let key = update.key();
            let job = JobFacts { task: &key, family: None, requested: update.requested, input_size: self.input_size };
            let for_job = advice_for_job(&job, |key| advice.get(key, clock::now_s())).ok()?;
            let lines =
                dialect.lines(&key, &Request::of(&Update { requested: update.requested, ..for_job.update }), time);
            // Groovy reads `\u000a` as a line break, even in a comment.
            let name = key.as_str().replace("\\u", "\\ u");
            Some(format!("{} For {name}:\n{}", dialect.comment_mark(), lines.join("\n")))
        };
        let listed = advice.in_force(clock::now_s()).filter(|update| self.task.is_some() || is_listed(&update.key()));
        let tasks: Vec<String> = listed.filter(is_wanted).filter_map(lines_of).collect();
        match &self.task {
            Some(name) if tasks.is_empty() => bail!("no task named {name:?} has advice; `jobsizer explain` says why"),
            None if tasks.is_empty() => eprintln!("no task has advice"),
            _ => super::print(tasks.join("\n\n"))?,
        }
        Ok(())
    }
}

impl Dirac {
    fn print(&self, advice: &KnownAdvice, config: &Config) -> Result<()> {
        ensure!(self.hs06.is_none_or(|score| score.is_finite() && score > 0.0), "--hs06 is a positive number");
        let queue = self.max_cpu_time.zip(self.si00);
        let options = dirac::Options {
            queue_hs06_s: queue.map(|(minutes, si00)| dirac::queue_work_hs06_s(minutes, si00)),
            hs06: self.hs06,
            limit_hs06_s: self.cpu_time_limit,
            is_ram_in_gb: self.ram_in_gb,
            may_lower_ram: config.apply.memory && config.apply.lower_final_limits,
        };
        let now_s = clock::now_s();
        let task = |update| dirac::Task::of_classes(&advice.classes(update, now_s), &options);
        let mut tasks = advice.in_force(now_s).filter_map(task).peekable();
        if tasks.peek().is_none() {
            eprintln!("no task has advice");
        }
        tasks.try_for_each(
            |task| if self.json { super::print(serde_json::to_string(&task)?) } else { super::print(task) },
        )
    }
}
