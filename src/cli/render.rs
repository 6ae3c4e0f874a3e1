use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use foldhash::HashMap;
use strum::IntoEnumIterator;

use crate::apply::advice::KnownAdvice;
use crate::apply::dirac;
use crate::apply::htcondor::job_router;
use crate::config::Config;
use crate::engine::summary::is_listed;
use crate::model::resource::Resource;
use crate::model::update::Update;
use crate::model::words::counted;
use crate::plan::Rules;
use crate::plan::job::Job;
use crate::plan::recommendation::{Recommendation, recommend};
use crate::records::sources::time_requests::TimeRequest;
use crate::report::paste::{self, Dialect, nextflow};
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
    /// #PBS lines for a batch script of PBS Pro or Torque
    #[command(
        after_help = "Example:\n  jobsizer advise --json accounting/ | jobsizer render pbs user1/fit --updates -"
    )]
    Pbs(Tasks),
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
            Target::Slurm(tasks) => tasks.print(&advice, Dialect::Sbatch, &paste::default_time_request(), config),
            Target::Pbs(tasks) => tasks.print(&advice, Dialect::Pbs, &paste::default_time_request(), config),
            Target::Nextflow(tasks) => tasks.print(&advice, Dialect::Nextflow, &paste::default_time_request(), config),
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
        self.tasks.print(advice, Dialect::SubmitFile, &time, config)
    }
}

impl Tasks {
    fn print(&self, advice: &KnownAdvice, dialect: Dialect, time: &TimeRequest, config: &Config) -> Result<()> {
        ensure!(self.input_size.is_none_or(|size| size >= 0.0), "--input-size is a number, 0 or more");
        let renderer = Renderer::new(advice, dialect, time, self.input_size, config);
        let is_wanted = |update: &&Update| match &self.task {
            Some(name) => *name == update.task || name == update.key().as_str(),
            None => is_listed(&update.key()),
        };
        let (mut sections, mut without_lines) = (Vec::new(), Vec::new());
        for update in advice.unexpired(renderer.now_s).filter(is_wanted) {
            let has_kills = Resource::iter().any(|resource| update.jobs.num_kills(resource) > 0);
            match renderer.lines(update) {
                Some(lines) => sections.push(renderer.section(update, &lines)),
                None if has_kills && self.task.is_none() => {
                    let reason =
                        format!("Its jobs were killed, but {}.", advice.why_none(&update.key(), renderer.now_s));
                    sections.push(renderer.section(update, &[renderer.comment(&reason)]));
                }
                None => without_lines.push(update.key()),
            }
        }
        match (&self.task, without_lines.first()) {
            (Some(name), None) if sections.is_empty() => {
                bail!("no task named {name:?} has advice; `jobsizer explain` says why")
            }
            (Some(_), Some(key)) if sections.is_empty() => bail!("{key}: {}", advice.why_none(key, renderer.now_s)),
            (None, _) if sections.is_empty() => eprintln!("no task has advice"),
            (None, Some(_)) => {
                eprintln!("left out, without advice: {}; name one to see why", counted(without_lines.len(), "task"));
            }
            _ => {}
        }
        if sections.is_empty() { Ok(()) } else { super::print(sections.join("\n\n")) }
    }
}

struct Renderer<'a> {
    advice: &'a KnownAdvice,
    dialect: Dialect,
    time: &'a TimeRequest,
    input_size: Option<f64>,
    rules: Rules,
    now_s: i64,
    /// Nextflow's processes in subworkflows, by the last part of their names.
    by_simple_name: HashMap<&'a str, Vec<&'a Update>>,
}

impl<'a> Renderer<'a> {
    fn new(
        advice: &'a KnownAdvice,
        dialect: Dialect,
        time: &'a TimeRequest,
        input_size: Option<f64>,
        config: &Config,
    ) -> Self {
        let now_s = clock::now_s();
        let mut by_simple_name: HashMap<&str, Vec<&Update>> = HashMap::default();
        for update in advice.unexpired(now_s).filter(|update| dialect == Dialect::Nextflow && is_listed(&update.key()))
        {
            if let Some(name) = nextflow::simple_name(&update.task) {
                by_simple_name.entry(name).or_default().push(update);
            }
        }
        Self { advice, dialect, time, input_size, rules: config.apply.rules(), now_s, by_simple_name }
    }

    fn recommendation(&self, update: &Update) -> Recommendation {
        let time_kills = self.time.kills || self.dialect != Dialect::SubmitFile;
        let job = Job { time_kills, input_size: self.input_size, ..Job::usual(update) };
        recommend(&job, self.advice.lookup(&job, self.now_s), &self.rules)
    }

    /// `None` if there is no advice, and nothing to try.
    fn lines(&self, update: &Update) -> Option<Vec<String>> {
        let request = self.recommendation(update);
        let has_own_advice = request.advice.is_ok() && !update.is_empty();
        if !has_own_advice && !request.changes_anything() {
            return None;
        }
        let Some(namesakes) = self.by_simple_name.get(update.task.as_str()) else {
            return Some(self.dialect.lines(&update.key(), &request, self.time));
        };
        let namesakes: Vec<_> =
            namesakes.iter().map(|other| (other.task.as_str(), self.recommendation(other))).collect();
        Some(nextflow::config_lines_with_namesakes(&update.task, &request, &namesakes))
    }

    fn section(&self, update: &Update, lines: &[String]) -> String {
        // The name does not end the line, where a backslash would join the next one to the comment.
        let mut head = vec![self.comment(&format!("For {}:", update.key()))];
        let follows_input = update.segments.iter().any(|segment| segment.input_size.is_some());
        head.extend(follows_input.then(|| match self.input_size {
            Some(size) => self.comment(&format!("Only for jobs with an input size of {size}.")),
            None => self.comment("For jobs with any input. Their needs follow it: see --input-size."),
        }));
        [&head, lines].concat().join("\n")
    }

    /// Groovy reads `\u000a` as a line break, even in a comment.
    fn comment(&self, text: &str) -> String {
        format!("{} {}", self.dialect.comment_mark(), text.replace(char::is_control, " ").replace("\\u", "\\ u"))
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
        };
        let (rules, now_s) = (config.apply.rules(), clock::now_s());
        let task = |update| dirac::Task::of(update, advice, &rules, &options, now_s);
        let mut tasks = advice.in_force(now_s).filter_map(task).peekable();
        if tasks.peek().is_none() {
            eprintln!("no task has advice");
        }
        tasks.try_for_each(
            |task| if self.json { super::print(serde_json::to_string(&task)?) } else { super::print(task) },
        )
    }
}
