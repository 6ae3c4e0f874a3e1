//! The report's opening: what the edits gained and cost, and which tasks they harmed.

use std::collections::BTreeMap;

use super::{Ledger, Usage};
use crate::account::Account;
use crate::model::task::TaskKey;
use crate::report::account;
use crate::report::document::{Block, Cell, Table};
use crate::report::wording::{count, number, whole};

const MAX_HARMED_TASKS_SHOWN: usize = 10;

/// Those with the most harmed jobs first.
pub(super) fn harmed_tasks(ledger: &Ledger) -> Vec<(TaskKey, Account)> {
    let mut accounts: BTreeMap<&TaskKey, Account> = BTreeMap::new();
    for (task, totals) in ledger.tasks.iter().filter(|(_, totals)| account::has_edits(&totals.account)) {
        *accounts.entry(&task.key).or_default() += totals.account;
    }
    let harmed = accounts.into_iter().filter(|(_, account)| account.harmed > 0);
    let mut harmed: Vec<(TaskKey, Account)> = harmed.map(|(key, account)| (key.clone(), account)).collect();
    harmed.sort_by_key(|(_, account)| std::cmp::Reverse(account.harmed));
    harmed
}

impl Usage {
    pub(super) fn opening(&self) -> Vec<Block> {
        let total = &self.total.account;
        let gain = account::gain_and_cost(total, self.total.num_jobs);
        if !account::has_edits(total) {
            return vec![Block::Paragraph(gain)];
        }
        if self.harmed.is_empty() {
            return vec![Block::Answer(gain), Block::Paragraph(account::harm(total))];
        }
        let mut blocks = vec![Block::Answer(gain), Block::Warning(account::harm(total)), self.harmed_table()];
        if self.harmed.len() > MAX_HARMED_TASKS_SHOWN {
            let all = count(self.harmed.len(), "harmed task");
            blocks.push(Block::Note(format!("{MAX_HARMED_TASKS_SHOWN} of {all}. --json gives all.")));
        }
        blocks
    }

    fn harmed_table(&self) -> Block {
        let cells = |(key, account): &(TaskKey, Account)| {
            vec![
                Cell::from(key.to_string()).with_remark(account::harm_in_brief(account)),
                whole(account.edited as usize).into(),
                Cell::from(whole(account.harmed as usize)).alarming_if(true),
                whole(account.starts_lost as usize).into(),
                number(account.core_hours_lost).into(),
                number(account.memory_freed_gb_hours()).into(),
            ]
        };
        let header = ["harmed task", "edited", "harmed", "starts lost", "core-hours lost", "GB-hours freed"];
        Block::Table(Table::new(&header, 1, self.harmed.iter().take(MAX_HARMED_TASKS_SHOWN).map(cells)))
    }
}
