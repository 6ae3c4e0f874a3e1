//! The report for people.

use super::asks::{lines_to_paste, what_to_change};
use super::totals::{Totals, unit_of};
use super::{MAX_JOBS_FOR_ADVICE, Row, Step, Usage};

use crate::model::resource::Resource;
use crate::report::changes::RESOURCES;
use crate::report::document::{Block, Cell, Document, Figure, Panel, Table};
use crate::report::paste::TimeRequests;
use crate::report::plots::{Plot, Trend, TrendPeriod};
use crate::report::wording::{self, capitalised, count, listed, number, percent, share, was_or_were, whole};

pub const MAX_ROWS: usize = 20;
/// Of the rows that waste less, this many that lose the most jobs are shown as well.
const MAX_STOPPED_ROWS: usize = 5;

impl Usage {
    /// `reading` says what became of the records. It names files, so one owner's page leaves it out.
    pub fn document(&self, reading: &str, time: &TimeRequests) -> Document {
        let shown = self.shown_rows();
        let mut blocks = vec![Block::Answer(self.answer()), Block::Figures(self.figures())];
        blocks.extend(self.stops().map(Block::Warning));
        blocks.extend([Block::Heading(format!("By {}", self.by)), Block::Table(self.table(&shown))]);
        if shown.len() < self.rows.len() {
            let (num_shown, all) = (whole(shown.len()), count(self.rows.len(), &self.by.to_string()));
            blocks.push(Block::Note(format!(
                "{num_shown} of {all}: those that leave most unused or lose most jobs. --csv and --json give all."
            )));
        }
        let asks = self.asks(&shown);
        blocks.extend([Block::Heading("What to change".into()), what_to_change(&asks)]);
        blocks.extend(self.trend_blocks());
        blocks.push(Block::Heading("How this was counted".into()));
        blocks.extend(self.method().into_iter().map(Block::Note));
        if self.scope.owner.is_none() && self.scope.group.is_none() {
            blocks.push(Block::Note(reading.to_owned()));
        }
        let mut document = Document::new(self.title(), blocks);
        document.blocks.extend(lines_to_paste(&asks, time));
        document
    }

    fn title(&self) -> String {
        match (&self.scope.owner, &self.scope.group) {
            (Some(owner), _) => format!("What the jobs of {owner} reserved and used"),
            (None, Some(group)) => format!("What the jobs of the group {group} reserved and used"),
            (None, None) => "What the pool's jobs reserved and used".into(),
        }
    }

    pub(super) fn name_of(&self, row: &Row) -> String {
        row.name.clone().unwrap_or_else(|| format!("(no {} named)", self.by))
    }

    fn answer(&self) -> String {
        let total = &self.total;
        let period = total.period_s.map(|(first_s, last_s)| wording::period(first_s, last_s)).unwrap_or_default();
        let ran = format!(
            "{}, {} ran for {} core-hours",
            capitalised(&period),
            count(total.num_jobs, "job"),
            number(total.core_hours)
        );
        let Some(resource) = total.main_resource() else {
            return format!(
                "{ran}. Their records do not give both a request and a use, so nothing shows what was wasted."
            );
        };
        let (sums, noun, unit) = (total.resources[resource], resource.entry().noun, unit_of(resource));
        let (part, unused) = (percent(sums.unused, sums.reserved), number(sums.unused));
        let mut answer = format!("{ran}, and did not use {part} of the {noun} that they reserved: {unused} {unit}.");
        if self.rows.len() > 1 && sums.unused > 0.0 {
            let worst = &self.rows[0];
            let part = percent(worst.totals.resources[resource].unused, sums.unused);
            answer += &format!(" The largest part of that, {part}, is from {}.", self.name_of(worst));
        }
        answer
    }

    fn figures(&self) -> Vec<Figure> {
        let total = &self.total;
        let unused = RESOURCES.into_iter().filter_map(|resource| {
            let (sums, noun, unit) = (total.measured(resource)?, resource.entry().noun, unit_of(resource));
            let label = format!("of {noun} unused: {} of {} {unit}", number(sums.unused), number(sums.reserved));
            Some(Figure::new(percent(sums.unused, sums.reserved), label))
        });
        let num_lost = total.num_all_killed() + total.num_held;
        unused.chain([Figure::new(whole(num_lost), "killed at a limit, or held").alarming_if(num_lost > 0)]).collect()
    }

    fn stops(&self) -> Option<String> {
        let total = &self.total;
        let worst =
            self.rows.iter().rev().max_by_key(|row| row.totals.num_stopped()).filter(|_| total.num_stopped() > 0)?;
        let killed = RESOURCES.map(|resource| {
            let num_killed = total.num_killed[resource];
            (num_killed, format!("{} killed for {}", was_or_were(num_killed), resource.entry().noun))
        });
        let others = [
            (total.num_held, format!("{} still held", was_or_were(total.num_held))),
            (total.num_retried, format!("{} stopped at a limit and run again", was_or_were(total.num_retried))),
        ];
        let happened = killed.into_iter().chain(others).filter(|(num_jobs, _)| *num_jobs > 0);
        let phrases: Vec<String> =
            happened.map(|(num_jobs, what)| format!("{} {what}", count(num_jobs, "job"))).collect();
        let whose = match self.rows.len() {
            1 => String::new(),
            _ => format!(" {} has the most: {}.", self.name_of(worst), whole(worst.totals.num_stopped())),
        };
        Some(format!("{}.{whose}", listed(&phrases)))
    }

    fn shown_rows(&self) -> Vec<&Row> {
        let mut stopped: Vec<&Row> =
            self.rows.iter().skip(MAX_ROWS).filter(|row| row.totals.num_stopped() > 0).collect();
        stopped.sort_by_key(|row| std::cmp::Reverse(row.totals.num_stopped()));
        self.rows.iter().take(MAX_ROWS).chain(stopped.into_iter().take(MAX_STOPPED_ROWS)).collect()
    }

    fn table(&self, rows: &[&Row]) -> Table {
        let unused_titles =
            RESOURCES.map(|resource| format!("{} unused, {}", resource.entry().noun, unit_of(resource)));
        let by = self.by.to_string();
        let unused_titles = unused_titles.iter().map(String::as_str);
        let header: Vec<&str> = [&by, "jobs", "core-hours"]
            .into_iter()
            .chain(unused_titles)
            .chain(["killed or held", "run again"])
            .collect();
        let cells = |row: &&Row| {
            let totals = &row.totals;
            let unused = RESOURCES.map(|resource| match totals.measured(resource) {
                Some(sums) => Cell::from(number(sums.unused)).with_remark(percent(sums.unused, sums.reserved)),
                None => Cell::default(),
            });
            let of_jobs = |num_jobs: usize| match num_jobs {
                0 => Cell::default(),
                _ => Cell::from(whole(num_jobs)).with_remark(share(num_jobs, totals.num_jobs + totals.num_held)),
            };
            let first = [self.name_of(row), whole(totals.num_jobs), number(totals.core_hours)].map(Cell::from);
            let num_lost = totals.num_all_killed() + totals.num_held;
            first
                .into_iter()
                .chain(unused)
                .chain([of_jobs(num_lost).alarming_if(num_lost > 0), of_jobs(totals.num_retried)])
                .collect()
        };
        Table::new(&header, 1, rows.iter().map(cells)).without_empty_columns()
    }

    fn trend_blocks(&self) -> Vec<Block> {
        let Some(main) = self.total.main_resource().filter(|_| self.trend.len() > 1) else { return Vec::new() };
        let format = match self.trend_step {
            Step::Day | Step::Week => "%-d %b",
            Step::Month => "%b %Y",
            Step::Year => "%Y",
        };
        let panel = |resource: Resource| {
            let period = |(first_day, totals): &(chrono::NaiveDate, Totals)| {
                let sums = totals.resources[resource];
                TrendPeriod { label: first_day.format(format).to_string(), used: sums.used, unused: sums.unused }
            };
            let trend = Trend { unit: unit_of(resource), periods: self.trend.iter().map(period).collect() };
            Panel { title: capitalised(resource.entry().noun), blocks: vec![Block::Plot(Plot::Trend(trend))] }
        };
        let measured = RESOURCES.into_iter().filter(|resource| self.total.measured(*resource).is_some());
        let (earlier, later) = self.trend.split_at(self.trend.len() / 2);
        let unused_in = |periods: &[(chrono::NaiveDate, Totals)]| {
            Totals::sum(periods.iter().map(|(_, totals)| totals))
                .measured(main)
                .map(|sums| percent(sums.unused, sums.reserved))
        };
        let mut blocks = vec![Block::Heading(format!("The trend, by {}", self.trend_step))];
        if let Some((earlier_part, later_part)) = unused_in(earlier).zip(unused_in(later)) {
            let (noun, day) = (main.entry().noun, later[0].0.format("%-d %b %Y"));
            blocks.push(Block::Paragraph(format!(
                "Before {day}, {earlier_part} of the {noun} went unused. From then on, {later_part}."
            )));
        }
        blocks.push(Block::Panels(measured.map(panel).collect()));
        blocks
    }

    fn method(&self) -> Vec<String> {
        let total = &self.total;
        let mut notes = vec![format!(
            "Each job counts with its last run, on the day (UTC) when that ended. Unused is what a job was granted less its peak, \
             for as long as it ran; for cores, less its CPU time. Unused wall time costs no CPU, but keeps a job out of slots \
             with less time left. Advice rests on at most the newest {} of a task.",
            count(MAX_JOBS_FOR_ADVICE, "job")
        )];
        let lacking = RESOURCES.into_iter().filter_map(|resource| {
            let (num_lacking, noun) = (total.num_jobs - total.resources[resource].num_jobs, resource.entry().noun);
            let jobs = if num_lacking == total.num_jobs { "all jobs".into() } else { count(num_lacking, "job") };
            (num_lacking > 0).then(|| format!("the {noun} of {jobs}"))
        });
        let lacking: Vec<String> = lacking.collect();
        if !lacking.is_empty() {
            notes.push(format!(
                "Not counted, because the records lack the request, the use or the wall time: {}.",
                listed(&lacking)
            ));
        }
        notes
    }
}
