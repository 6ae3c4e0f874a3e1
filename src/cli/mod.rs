//! The command line. Results go to stdout; logs, progress and summaries go to stderr.

mod advise;
mod apply;
mod backtest;
mod backtest_pool;
mod cautions;
mod controls;
mod demo;
mod deployment;
mod doctor;
mod explain;
mod feed;
mod local;
mod output;
mod render;
mod repartition;
mod report;
mod run;
mod size;
mod status;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use strum::VariantNames;

use crate::config::Config;
use crate::files::summary::Summary;
use crate::model::update::Update;
use crate::plan::Rules;
use crate::policy::settings::PolicyName;
use crate::report::wording::with_separators;
use crate::runtime::logging;
use crate::{config, kafka};

const EXAMPLES: &str = "\
Examples:
  jobsizer demo                               See the whole pipeline, with no server
  condor_history -long | jobsizer advise -    Advice from your own history
  jobsizer report                             Who wastes this schedd's pool
  jobsizer backtest history --html out.html   What it would have saved
  jobsizer local                              Size this schedd's jobs; a dry run at first
  jobsizer run --brokers kafka1:9092          The service, for many schedds";

/// Right-sizes batch jobs: wall time, cores and memory, from the jobs that have finished.
#[derive(Parser)]
#[command(name = "jobsizer", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// A TOML configuration file [env: JOBSIZER_CONFIG]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Configuration")]
    config: Option<PathBuf>,
    /// Short for --set kafka.brokers=HOST:PORT
    #[arg(long, global = true, value_name = "HOST:PORT", help_heading = "Configuration")]
    brokers: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Advise(advise::Args),
    Report(report::Args),
    Explain(explain::Args),
    Size(size::Args),
    Backtest(backtest::Args),
    Local(local::Args),
    Run(run::Args),
    Feed(feed::Args),
    Apply(apply::Args),
    Render(render::Args),
    Pin(controls::Pin),
    Exclude(controls::Exclude),
    Reset(controls::Reset),
    Freeze(controls::Freeze),
    Status(status::Args),
    Doctor(doctor::Args),
    Repartition(repartition::Args),
    /// Prints a completion script for a shell
    #[command(after_help = "Example:\n  source <(jobsizer completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Each level has a `--set` of its own. Of a global option, clap keeps only the innermost level's values.
fn with_set_option(command: clap::Command) -> clap::Command {
    let help = "Sets one key, such as policy.min_jobs=10; so does JOBSIZER_POLICY_MIN_JOBS=10";
    let set = Arg::new("set").long("set").action(ArgAction::Append).value_name("KEY=VALUE");
    command.arg(set.help(help).help_heading("Configuration")).mut_subcommands(with_set_option)
}

fn set_options(matches: &ArgMatches) -> impl Iterator<Item = String> {
    let levels = std::iter::successors(Some(matches), |level| level.subcommand().map(|(_, inner)| inner));
    levels.filter_map(|level| level.get_many::<String>("set")).flatten().cloned()
}

pub fn run() -> Result<()> {
    let matches = with_set_option(Cli::command()).get_matches();
    let cli = Cli::from_arg_matches(&matches)?;
    let variables: Vec<(String, String)> = std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
        .collect();
    let settings: Vec<String> =
        set_options(&matches).chain(cli.brokers.map(|brokers| format!("kafka.brokers={brokers}"))).collect();
    let given = config::given(cli.config.as_deref(), &variables, &settings)?;
    let config = Config { set_options: settings, ..given.to_config()? };
    logging::init(config.log);
    kafka::client::check_properties(&config.kafka)?;
    match cli.command {
        Command::Demo(args) => args.run(config),
        Command::Advise(args) => args.run(config),
        Command::Report(args) => args.run(config),
        Command::Explain(args) => args.run(config),
        Command::Size(args) => args.run(config),
        Command::Backtest(args) => args.run(&config),
        Command::Local(args) => args.run(given),
        Command::Run(args) => args.run(config),
        Command::Feed(args) => args.run(&config),
        Command::Apply(args) => args.run(&config),
        Command::Render(args) => args.run(&config),
        Command::Pin(args) => args.run(&config),
        Command::Exclude(args) => args.run(&config),
        Command::Reset(args) => args.run(&config),
        Command::Freeze(args) => args.run(&config),
        Command::Status(args) => args.run(&config),
        Command::Doctor(args) => args.run(config, given),
        Command::Repartition(args) => args.run(&config),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut with_set_option(Cli::command()), "jobsizer", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}

fn policy_name() -> impl TypedValueParser<Value = PolicyName> {
    PossibleValuesParser::new(PolicyName::VARIANTS).try_map(|name| name.parse::<PolicyName>())
}

/// Unlike `println!`, this does not panic when the reader has gone.
fn print(text: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
}

/// The first line of a summary, which names no file.
fn reading_in_words(summary: &Summary) -> String {
    format!("{}.", with_separators(summary.to_string().lines().next().unwrap_or_default()))
}

fn print_updates(updates: &[Update], is_json: bool, rules: &Rules) -> Result<()> {
    if !is_json {
        return if updates.is_empty() { Ok(()) } else { print(crate::report::table::advice(updates, rules)) };
    }
    let mut out = BufWriter::new(io::stdout().lock());
    updates.iter().try_for_each(|update| writeln!(out, "{}", update.to_json()))?;
    Ok(out.flush()?)
}
