//! What to ask of whom, in words and as lines to paste.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use foldhash::HashMap;

use super::totals::Totals;
use super::{Grouping, Ledger, Row, Usage};
use crate::engine::view::EngineView;
use crate::model::resource::Resource;
use crate::model::task::TaskKey;
use crate::model::update::Update;
use crate::policy::Trail;
use crate::report::changes::reserved_amount;
use crate::report::document::{Block, Panel};
use crate::report::paste::TimeRequests;
use crate::report::stops;
use crate::report::task::{Ask, TaskReport};
use crate::report::wording::{count, listed, percent, whole};

/// Of all rows together. Each row that is shown has its first, however many that makes.
const MAX_ASKS: usize = 30;

/// A task that should ask for something else, or whose waste or kills need explaining.
pub struct TaskAsk {
    pub key: TaskKey,
    pub totals: Totals,
    pub ask: Ask,
}

/// Sizes each row's tasks from that row's own jobs.
pub struct Adviser<'a> {
    ledger: &'a Ledger,
    engine: EngineView<'a>,
    times: &'a TimeRequests,
    /// Each family is sized once, when a task first needs it.
    families: HashMap<&'a TaskKey, OnceLock<Option<Update>>>,
}

impl<'a> Adviser<'a> {
    pub fn new(ledger: &'a Ledger, engine: EngineView<'a>, times: &'a TimeRequests) -> Self {
        Self { ledger, engine, times, families: engine.tasks().map(|family| (family.key, OnceLock::new())).collect() }
    }

    /// First come the task that leaves most unused, the one that loses most jobs, and the one that leads in each other
    /// resource. These are never cut.
    pub fn row(&self, name: Option<&str>, tasks: BTreeMap<&TaskKey, Totals>, max_asks: usize) -> Row {
        let totals = Totals::sum(tasks.values());
        let mut tasks: Vec<(&TaskKey, Totals)> = tasks.into_iter().collect();
        tasks.sort_by(|(_, a), (_, b)| a.worse_first(b));
        let leaders = totals.leaders(&tasks.iter().map(|(_, totals)| totals).collect::<Vec<_>>(), 1, 1);
        let others = (0..tasks.len()).filter(|index| !leaders.contains(index));
        let (mut asks, mut is_cut_short) = (Vec::new(), false);
        for index in leaders.iter().copied().chain(others) {
            if asks.len() >= max_asks && !leaders.contains(&index) {
                is_cut_short = true;
                break;
            }
            let (key, of_task) = &tasks[index];
            asks.extend(self.ask(name, key, of_task, &totals, index == 0));
        }
        Row { name: name.map(str::to_owned), totals, num_tasks: tasks.len(), asks, is_cut_short }
    }

    /// The waste of a row's first task is explained however small a part of the row's it is.
    fn ask(
        &self,
        name: Option<&str>,
        key: &TaskKey,
        of_task: &Totals,
        of_row: &Totals,
        is_first: bool,
    ) -> Option<TaskAsk> {
        let task = self.engine.task_with_jobs(key, self.ledger.window_of(name, key)?.clone());
        let report = TaskReport::new(&task, |family| self.update_of(family), self.times.of(key));
        let wasted: Vec<Resource> =
            of_task.wasted().filter(|resource| is_first || of_task.is_notable_part(of_row, *resource)).collect();
        let ask = report.ask(&wasted);
        (ask.is_change || !ask.paragraphs.is_empty()).then(|| TaskAsk { key: key.clone(), totals: *of_task, ask })
    }

    fn update_of(&self, family: &TaskKey) -> Option<Update> {
        let assess = || Some(self.engine.task(family, None).found()?.assess(&mut Trail::default()).update);
        self.families.get(family)?.get_or_init(assess).clone()
    }
}

impl Usage {
    /// With a title for each. Every row's first task comes before any row's second.
    pub(super) fn asks<'u>(&self, rows: &[&'u Row]) -> Vec<(String, &'u TaskAsk)> {
        let mut places: Vec<(usize, usize)> =
            (0..rows.len()).flat_map(|rank| (0..rows[rank].asks.len()).map(move |place| (place, rank))).collect();
        places.sort_unstable();
        if !self.shows_all {
            places.truncate(MAX_ASKS.max(rows.len()));
        }
        places.sort_unstable_by_key(|(place, rank)| (*rank, *place));
        let titled = |(place, rank): (usize, usize)| {
            let (row, ask): (&'u Row, &'u TaskAsk) = (rows[rank], &rows[rank].asks[place]);
            match self.by {
                Grouping::Task => (ask.key.to_string(), ask),
                Grouping::Owner | Grouping::Group => (format!("{}: {}", self.name_of(row), ask.key), ask),
            }
        };
        places.into_iter().map(titled).collect()
    }

    pub(super) fn what_to_change(&self, asks: &[(String, &TaskAsk)]) -> Vec<Block> {
        let panel = |(title, TaskAsk { totals, ask, .. }): &(String, &TaskAsk)| {
            let mut blocks = vec![Block::Note(grounds(totals))];
            blocks.extend(ask.paragraphs.iter().cloned().map(Block::Paragraph));
            blocks.extend((!ask.by_input.is_empty()).then(|| Block::Items(ask.by_input.clone())));
            Panel { title: title.clone(), blocks }
        };
        let panels = (!asks.is_empty()).then(|| Block::Panels(asks.iter().map(panel).collect()));
        self.what_is_left_out(asks).into_iter().chain(panels).collect()
    }

    fn what_is_left_out(&self, asks: &[(String, &TaskAsk)]) -> Option<Block> {
        const FITTING: &str =
            "ask for what they need, or have too few jobs to tell. The command jobsizer explain says which.";
        let num_tasks: usize = self.rows.iter().map(|row| row.num_tasks).sum();
        let num_asks: usize = self.rows.iter().map(|row| row.asks.len()).sum();
        let is_cut_short = asks.len() < num_asks || self.rows.iter().any(|row| row.is_cut_short);
        let shown = format!("{} of {}", whole(asks.len()), count(num_tasks, "task"));
        if !is_cut_short && asks.is_empty() {
            return Some(Block::Paragraph(format!("Nothing yet: these tasks {FITTING}")));
        }
        if !is_cut_short {
            return (asks.len() < num_tasks).then(|| Block::Note(format!("{shown}. The others {FITTING}")));
        }
        let of_shown = Totals::sum(asks.iter().map(|(_, ask)| &ask.totals));
        let part = self.total.main_resource().map(|main| {
            let part = percent(of_shown.resources[main].unused, self.total.resources[main].unused);
            format!(", with {part} of the unused {}", main.entry().noun)
        });
        let of_one = if self.by == Grouping::Task {
            String::new()
        } else {
            format!(", and --{} NAME more of one {0}'s", self.by)
        };
        Some(Block::Note(format!("{shown}{}. --all gives every task{of_one}.", part.unwrap_or_default())))
    }
}

pub(super) fn lines_to_paste(asks: &[(String, &TaskAsk)]) -> Vec<Block> {
    let with_lines = asks.iter().filter(|(_, task)| !task.ask.pastes.is_empty());
    let panels: Vec<Panel> =
        with_lines.map(|(title, task)| Panel { title: title.clone(), blocks: task.ask.pastes.clone() }).collect();
    if panels.is_empty() { Vec::new() } else { vec![Block::Heading("Lines to paste".into()), Block::Panels(panels)] }
}

/// "300 jobs left 120 GB-hours of memory (80%) and 9,000 core-hours (97%) unused. 2 jobs were killed for memory."
fn grounds(totals: &Totals) -> String {
    let unused = |resource: Resource| {
        let sums = totals.resources[resource];
        format!("{} ({})", reserved_amount(resource, sums.unused), percent(sums.unused, sums.reserved))
    };
    let mut resources: Vec<Resource> = totals.wasted().collect();
    if resources.is_empty() {
        resources.extend(totals.main_resource());
    }
    let amounts: Vec<String> = resources.into_iter().map(unused).collect();
    let jobs = count(totals.num_jobs, "job");
    let ended =
        if amounts.is_empty() { format!("{jobs} ended.") } else { format!("{jobs} left {} unused.", listed(&amounts)) };
    let stopped = stops::sentence(&totals.stops, totals.account.num_killed_or_held());
    [ended].into_iter().chain(stopped).collect::<Vec<_>>().join(" ")
}
