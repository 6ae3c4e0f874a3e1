use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::apply::advice::KnownAdvice;
use crate::apply::dirac;
use crate::apply::htcondor::job_router;
use crate::config::Config;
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
    /// JDL values for each task: CPUTime, processors and RAM
    #[command(after_help = "Example:\n  jobsizer render dirac --updates advice.jsonl --max-cpu-time 2880 --si00 2500")]
    Dirac(Dirac),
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
            Target::Dirac(args) => args.print(&advice),
        }
    }
}

impl Dirac {
    fn print(&self, advice: &KnownAdvice) -> Result<()> {
        ensure!(self.hs06.is_none_or(|score| score.is_finite() && score > 0.0), "--hs06 is a positive number");
        let queue = self.max_cpu_time.zip(self.si00);
        let options = dirac::Options {
            queue_hs06_s: queue.map(|(minutes, si00)| dirac::queue_work_hs06_s(minutes, si00)),
            hs06: self.hs06,
            limit_hs06_s: self.cpu_time_limit,
            is_ram_in_gb: self.ram_in_gb,
        };
        let mut tasks =
            advice.in_force(clock::now_s()).filter_map(|update| dirac::Task::of(update, &options)).peekable();
        if tasks.peek().is_none() {
            eprintln!("no task has advice");
        }
        tasks.try_for_each(
            |task| if self.json { super::print(serde_json::to_string(&task)?) } else { super::print(task) },
        )
    }
}
