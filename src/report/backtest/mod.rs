//! The result of a backtest: should this pool roll the advice out?

mod decision;
mod forecast;
mod rules;
mod scored;
mod tasks;

use std::collections::BTreeMap;

use super::document::{Block, Document};
use super::task::TaskReport;
use crate::backtest::effects::{Census, Effect};
use crate::backtest::pool::Forecast;
use crate::backtest::score::Tally;
use crate::model::task::TaskKey;
use crate::plan::Note;
use crate::policy::settings::PolicyName;

pub struct Backtest {
    pub files: Vec<String>,
    /// What became of the records, in one line.
    pub reading: String,
    pub num_rejected: u64,
    pub policy: PolicyName,
    /// Whether a job that outgrows its memory is run again.
    pub is_retried: bool,
    /// The settings that bear on advice and differ from their defaults, as `key = value`.
    pub overrides: Vec<String>,
    pub census: Census,
    /// How many jobs kept their memory for each of the safety rules.
    pub left_alone: BTreeMap<Note, usize>,
    pub total: Effect,
    pub tasks: Vec<(TaskKey, Effect)>,
    /// `policy` first.
    pub rules: Vec<(PolicyName, Tally)>,
    /// Where a pool is known. Its policies are those of `rules`.
    pub forecast: Option<Forecast>,
}

impl Backtest {
    pub fn document(&self) -> Document {
        Document::new("jobsizer backtest", self.blocks())
    }

    /// The same, followed by the jobs of the tasks that matter most.
    pub fn document_with_plots(&self, report_of: impl Fn(&TaskKey) -> TaskReport) -> Document {
        let mut blocks = self.blocks();
        for (key, effect) in self.notable_tasks() {
            blocks.extend([Block::Heading(format!("The task {key}")), Block::Answer(self.outcome(effect))]);
            blocks.extend(report_of(key).in_brief());
        }
        Document::new("jobsizer backtest", blocks)
    }

    fn blocks(&self) -> Vec<Block> {
        [
            self.forecast_in_brief(),
            self.decision(),
            self.forecast_in_full(),
            self.hurt_tasks(),
            self.gaining_tasks(),
            self.what_was_scored(),
            self.comparison(),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn has_scores(&self) -> bool {
        self.total.before.num_timed + self.total.before.num_with_peaks > 0
    }
}
