//! The policies side by side.

use super::Backtest;
use crate::backtest::score::Tally;
use crate::policy::settings::PolicyName;
use crate::report::document::{Block, Cell, Table};
use crate::report::wording::{number, percent, share, whole};

/// A rule that lets more of its tuned jobs overrun is not the best for time, whatever it gives back.
const TOLERATED_OVERRUNS: f64 = 0.02;

struct Rule {
    about: &'static str,
    sizes_time: bool,
    sizes_memory: bool,
}

fn rule(name: PolicyName) -> Rule {
    let (about, sizes_time, sizes_memory) = match name {
        PolicyName::Auto => {
            ("jobsizer's own: a time that keeps to the aim on overruns, and the memory that wastes least", true, true)
        }
        PolicyName::Crab => ("CMS analysis (CRAB): the time that 95% of ended jobs fit", true, false),
        PolicyName::Unified => {
            ("CMS production (Unified): percentiles of time and memory, after hundreds of jobs", true, true)
        }
        PolicyName::Wmagent => ("CMS's WMAgent: the request as it is, on half to all of the cores", false, false),
        PolicyName::Pdmv => ("CMS's request validation (PdmV): cores and memory from the first jobs", false, true),
        PolicyName::Tovar => {
            ("Tovar et al.: the first attempt that wastes least, then the largest peak seen", false, true)
        }
        PolicyName::TovarThroughput => {
            ("Tovar et al.: the first attempt that gets most jobs done, then the largest peak", false, true)
        }
        PolicyName::Ladder => ("The mean peak, and a fixed amount more for each retry", false, true),
    };
    Rule { about, sizes_time, sizes_memory }
}

impl Backtest {
    pub(super) fn comparison(&self) -> Vec<Block> {
        if !self.has_scores() {
            return Vec::new();
        }
        let as_requested = &self.total.before;
        let header = [
            "policy",
            "memory wasted, GB-hours",
            self.killed_title(),
            "too small as requested, and still",
            "jobs given less time",
            "of those, overran",
            "unneeded time given back",
        ];
        let unchanged = Cell::from("as requested").with_remark("The jobs as they were submitted");
        let first_row =
            [unchanged].into_iter().chain(memory_cells(as_requested)).chain([(); 3].map(|()| Cell::default()));
        let rows = self.rules.iter().map(|(name, tally)| self.row(*name, tally));
        let table = Table::new(&header, 1, [first_row.collect()].into_iter().chain(rows)).without_empty_columns();
        let mut note = "A dash is a resource that the policy does not size, or had too few jobs for.".to_owned();
        if as_requested.num_killed + as_requested.num_killed_in_history > 0 {
            note += " A job is too small as requested if it used more memory than it asked for, or was killed for memory. \
                     It still is, unless the policy would have started it with more.";
        }
        if self.rules.len() > 1 && as_requested.num_with_peaks > 0 {
            note += " The best for memory wastes least.";
        }
        if self.rules.len() > 1 && as_requested.num_timed > 0 {
            note += &format!(
                " The best for time gives back most, of those that let at most {} overrun.",
                percent(TOLERATED_OVERRUNS, 1.0)
            );
        }
        vec![Block::Heading("The policies compared".into()), Block::Table(table), Block::Note(note)]
    }

    fn row(&self, name: PolicyName, tally: &Tally) -> Vec<Cell> {
        let is_compared = self.rules.len() > 1;
        let marks = [
            (name == PolicyName::default(), "the default"),
            (is_compared && self.best_for_memory() == Some(name), "best for memory"),
            (is_compared && self.best_for_time() == Some(name), "best for time"),
        ];
        let marks: Vec<&str> = marks.iter().filter(|(applies, _)| *applies).map(|(_, mark)| *mark).collect();
        let title = if marks.is_empty() { name.to_string() } else { format!("{name}: {}", marks.join(", ")) };
        let memory = if sizes_memory(name, tally) { memory_cells(tally) } else { Default::default() };
        let time = if sizes_time(name, tally) { time_cells(tally) } else { Default::default() };
        [Cell::from(title).with_remark(rule(name).about)].into_iter().chain(memory).chain(time).collect()
    }

    fn best_for_memory(&self) -> Option<PolicyName> {
        let saves = |tally: &Tally| tally.wasted_gb_hours() < self.total.before.wasted_gb_hours();
        let saving = self.rules.iter().filter(|(name, tally)| sizes_memory(*name, tally) && saves(tally));
        saving.min_by(|(_, a), (_, b)| a.wasted_gb_hours().total_cmp(&b.wasted_gb_hours())).map(|(name, _)| *name)
    }

    fn best_for_time(&self) -> Option<PolicyName> {
        let is_safe = |tally: &Tally| tally.num_overran as f64 <= TOLERATED_OVERRUNS * tally.num_tuned as f64;
        let safe = self.rules.iter().filter(|(name, tally)| sizes_time(*name, tally) && is_safe(tally));
        safe.min_by(|(_, a), (_, b)| b.recovered_min.total_cmp(&a.recovered_min)).map(|(name, _)| *name)
    }
}

fn sizes_memory(name: PolicyName, tally: &Tally) -> bool {
    rule(name).sizes_memory && tally.num_with_memory_advice > 0
}

fn sizes_time(name: PolicyName, tally: &Tally) -> bool {
    rule(name).sizes_time && tally.num_tuned > 0
}

fn part_of(num_jobs: usize, all: usize) -> Cell {
    Cell::from(whole(num_jobs)).with_remark(share(num_jobs, all))
}

fn memory_cells(tally: &Tally) -> [Cell; 3] {
    match tally.num_with_peaks {
        0 => Default::default(),
        all => [
            number(tally.wasted_gb_hours()).into(),
            part_of(tally.num_killed_by_advice, all),
            part_of(
                tally.num_killed - tally.num_killed_by_advice + tally.num_killed_again,
                all + tally.num_killed_in_history,
            ),
        ],
    }
}

fn time_cells(tally: &Tally) -> [Cell; 3] {
    [
        part_of(tally.num_tuned, tally.num_timed),
        part_of(tally.num_overran, tally.num_tuned),
        percent(tally.recovered_min, tally.slack_min).into(),
    ]
}
