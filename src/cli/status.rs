use anyhow::Result;
use serde::Serialize;

use super::deployment::{Deployment, StateArg};
use crate::config::Config;
use crate::engine::controls::Scope;
use crate::local::published::Change;
use crate::model::control::{Control, Directive};
use crate::model::words::counted;
use crate::plan::Rules;
use crate::report::table::{self, advice_header, advice_row};
use crate::runtime::clock;

/// Lists the controls in force, the frozen tasks, and the latest changes of controls and of advice
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  jobsizer status\n  jobsizer status --brokers kafka1:9092")]
pub struct Args {
    /// How many changes of each kind, and how many frozen tasks, to show
    #[arg(long, default_value_t = 10, value_name = "N")]
    recent: u16,
    /// One JSON object, in place of the text
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    state: StateArg,
}

#[derive(Serialize)]
struct Status<'c> {
    #[serde(skip_serializing_if = "Option::is_none")]
    local: Option<LocalProcess>,
    controls: Vec<&'c Control>,
    /// The advice that a freeze keeps. `None` if no freeze is in force.
    frozen: Option<Vec<Change>>,
    recent_controls: Vec<&'c Control>,
    recent_updates: Vec<Change>,
}

#[derive(Serialize)]
struct LocalProcess {
    running: bool,
    mode: String,
    state: String,
}

impl Args {
    pub fn run(self, config: &Config) -> Result<()> {
        let deployment = self.state.deployment(config)?;
        let all = deployment.controls()?;
        let mut recent_controls: Vec<&Control> = all.iter().collect();
        recent_controls.sort_by_key(|control| std::cmp::Reverse(control.issued_at));
        let controls: Vec<&Control> =
            recent_controls.iter().copied().filter(|control| control.is_in_force(clock::now_s())).collect();
        recent_controls.truncate(self.recent.into());
        let status = Status {
            local: deployment.state.as_ref().map(|state| LocalProcess {
                running: state.has_process(),
                mode: deployment.config.local.mode_name(),
                state: state.path().display().to_string(),
            }),
            frozen: frozen_advice(&controls, &deployment)?,
            controls,
            recent_controls,
            recent_updates: deployment.recent_changes(self.recent)?,
        };
        super::print(if self.json {
            serde_json::to_string(&status)?
        } else {
            status.to_text(self.recent.into(), &deployment.config.apply.rules())
        })
    }
}

fn frozen_advice(in_force: &[&Control], deployment: &Deployment) -> Result<Option<Vec<Change>>> {
    let freezes = in_force.iter().filter(|control| matches!(control.directive, Directive::Freeze { .. }));
    let scopes: Vec<Scope> = freezes.map(|freeze| Scope::of(freeze)).collect();
    if scopes.is_empty() {
        return Ok(None);
    }
    let mut advice = deployment.advice()?;
    advice.retain(|change| {
        change.update.as_ref().is_some_and(|update| scopes.iter().any(|scope| scope.contains(&update.key())))
    });
    Ok(Some(advice))
}

impl Status<'_> {
    fn to_text(&self, max_frozen: usize, rules: &Rules) -> String {
        let mut sections = Vec::new();
        if let Some(LocalProcess { running, mode, state }) = &self.local {
            let verb = if *running { "is running" } else { "is not running. It last ran" };
            sections.push(format!("`jobsizer local` {verb} in {mode} mode, with its state in {state}"));
        }
        sections.push(controls_section("Controls in force", &self.controls));
        if let Some(frozen) = &self.frozen {
            let shown = &frozen[..frozen.len().min(max_frozen)];
            let title = format!(
                "Frozen: the advice of {}, which only a pin or a raise after kills changes",
                counted(frozen.len(), "task")
            );
            let rest = if shown.len() < frozen.len() { "\n(--recent or --json shows more)" } else { "" };
            sections.push(changes_section(&title, shown, rules) + rest);
        }
        sections.push(controls_section("Recent changes of controls", &self.recent_controls));
        sections.push(changes_section("Recent changes of advice", &self.recent_updates, rules));
        sections.join("\n\n")
    }
}

fn controls_section(title: &str, controls: &[&Control]) -> String {
    let lines: String = controls.iter().map(|control| format!("\n  {}  {control}", control.issued_at)).collect();
    format!("{title}{}", if lines.is_empty() { ": none" } else { &lines })
}

fn changes_section(title: &str, changes: &[Change], rules: &Rules) -> String {
    let header = advice_header(changes.iter().filter_map(|change| change.update.as_ref()));
    let rows = changes.iter().map(|Change { at, key, update }| {
        let cells =
            update.as_ref().map_or_else(|| vec![key.clone(), "withdrawn".into()], |update| advice_row(update, rules));
        [vec![at.to_string()], cells].concat()
    });
    format!("{title}\n{}", table::render(&[&["published"][..], header].concat(), 2, rows))
}
