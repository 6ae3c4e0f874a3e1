//! The report for people.

use super::asks::lines_to_paste;
use super::totals::Totals;
use super::{MAX_ROWS, Row, Usage};
use crate::account::Reservation;
use crate::model::resource::Resource;
use crate::report::changes::RESOURCES;
use crate::report::document::{Block, Cell, Document, Figure, Table};
use crate::report::wording::{self, capitalised, count, listed, measure, number, percent, whole};
use crate::report::{account, gpus, stops};

/// Of the rows that rank lower, up to this many are shown for the jobs that they lose, and for each other resource.
const MAX_OTHER_ROWS: usize = 5;

impl Usage {
    /// `reading` says what became of the records. It names files, so one owner's page leaves it out.
    pub fn document(&self, reading: &str) -> Document {
        let shown = self.shown_rows();
        let mut blocks = self.opening();
        blocks.extend([Block::Answer(self.answer()), Block::Figures(self.figures())]);
        // Otherwise the answer has said it all.
        let measured = self.total.resources[Resource::Gpus];
        let has_unmeasured = number(measured.reserved) != number(self.total.gpu_hours);
        blocks.extend(gpus::hours(self.total.gpu_hours, measured).filter(|_| has_unmeasured).map(Block::Paragraph));
        blocks.extend(self.stops().map(Block::Warning));
        blocks.extend([Block::Heading(format!("By {}", self.by)), Block::Table(self.table(&shown))]);
        if shown.len() < self.rows.len() {
            let (num_shown, all) = (whole(shown.len()), count(self.rows.len(), &self.by.to_string()));
            blocks.push(Block::Note(format!(
                "{num_shown} of {all}: those that leave most unused or lose most jobs. --all, --csv and --json give all."
            )));
        }
        let asks = self.asks(&shown);
        blocks.push(Block::Heading("What to change".into()));
        blocks.extend(self.what_to_change(&asks));
        blocks.extend(self.trend.blocks(&self.total));
        blocks.push(Block::Heading("How this was counted".into()));
        blocks.extend(self.method().into_iter().map(Block::Note));
        if self.scope.owner.is_none() && self.scope.group.is_none() {
            blocks.push(Block::Note(reading.to_owned()));
        }
        let mut document = Document::new(self.title(), blocks);
        document.blocks.extend(lines_to_paste(&asks));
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
            "{}, {} ran for {}",
            capitalised(&period),
            count(total.num_jobs, "job"),
            measure(total.core_hours, "core-hours")
        );
        let Some(resource) = total.main_resource() else {
            return format!(
                "{ran}. Their records do not give both a request and a use, so nothing shows what was wasted."
            );
        };
        let (sums, noun, unit) = (total.resources[resource], resource.entry().noun, Reservation::unit_of(resource));
        let (part, unused) = (percent(sums.unused, sums.reserved), measure(sums.unused, unit));
        let mut answer = format!("{ran}, and left {part} of the {noun} that they reserved unused: {unused}.");
        answer += &self.largest_part(resource);
        if resource != Resource::Cores && total.wasted().any(|wasted| wasted == Resource::Cores) {
            let cores = total.resources[Resource::Cores];
            let (part, idle) = (percent(cores.unused, cores.reserved), measure(cores.unused, "core-hours"));
            answer += &format!(" They left {part} of their cores idle: {idle}.");
            answer += &self.largest_part(Resource::Cores);
        }
        answer
    }

    /// Empty where there is only one row.
    fn largest_part(&self, resource: Resource) -> String {
        let unused = |totals: &Totals| totals.resources[resource].unused;
        match self.rows.iter().rev().max_by(|a, b| unused(&a.totals).total_cmp(&unused(&b.totals))) {
            Some(worst) if self.rows.len() > 1 && unused(&worst.totals) > 0.0 => {
                let part = percent(unused(&worst.totals), unused(&self.total));
                format!(" The largest part of that, {part}, is from {}.", self.name_of(worst))
            }
            _ => String::new(),
        }
    }

    fn figures(&self) -> Vec<Figure> {
        let total = &self.total;
        let unused = RESOURCES.into_iter().filter_map(|resource| {
            let (sums, noun, unit) = (total.measured(resource)?, resource.entry().noun, Reservation::unit_of(resource));
            let label = format!("of {noun} unused: {} of {}", number(sums.unused), measure(sums.reserved, unit));
            Some(Figure::new(percent(sums.unused, sums.reserved), label))
        });
        let num_lost = total.stops.num_killed_or_held();
        unused.chain([Figure::new(whole(num_lost), "killed at a limit, or held").alarming_if(num_lost > 0)]).collect()
    }

    fn stops(&self) -> Option<String> {
        let all = stops::sentence(&self.total.stops, self.total.account.num_killed_or_held())?;
        let worst = self.rows.iter().rev().max_by_key(|row| row.totals.stops.num_killed_or_held())?;
        Some(match worst.totals.stops.num_killed_or_held() {
            num_jobs if num_jobs > 0 && self.rows.len() > 1 => {
                format!("{all} {} has the most that were killed or held: {}.", self.name_of(worst), whole(num_jobs))
            }
            _ => all,
        })
    }

    fn shown_rows(&self) -> Vec<&Row> {
        let totals: Vec<&Totals> = self.rows.iter().map(|row| &row.totals).collect();
        let mut shown = self.total.leaders(&totals, if self.shows_all { usize::MAX } else { MAX_ROWS }, MAX_OTHER_ROWS);
        shown.sort_unstable();
        shown.into_iter().map(|index| &self.rows[index]).collect()
    }

    fn table(&self, rows: &[&Row]) -> Table {
        let unused_titles =
            RESOURCES.map(|resource| format!("{} unused, {}", resource.entry().noun, Reservation::unit_of(resource)));
        let by = self.by.to_string();
        let unused_titles = unused_titles.iter().map(String::as_str);
        let header: Vec<&str> = [&by, "jobs", "core-hours", gpus::RESERVED_TITLE]
            .into_iter()
            .chain(unused_titles)
            .chain(stops::TITLES)
            .chain(account::TITLES)
            .collect();
        let cells = |row: &&Row| {
            let totals = &row.totals;
            let unused = RESOURCES.map(|resource| match totals.measured(resource) {
                Some(sums) => Cell::from(number(sums.unused)).with_remark(percent(sums.unused, sums.reserved)),
                None => Cell::default(),
            });
            let first = [self.name_of(row), whole(totals.num_jobs), number(totals.core_hours)].map(Cell::from);
            let num_jobs = totals.num_jobs + totals.stops.num_held();
            first
                .into_iter()
                .chain([gpus::reserved_cell(totals.gpu_hours)])
                .chain(unused)
                .chain(stops::cells(&totals.stops, totals.account.num_killed_or_held(), num_jobs))
                .chain(account::cells(&totals.account))
                .collect()
        };
        let table = Table::new(&header, 1, rows.iter().map(cells)).without_empty_columns();
        table.without_zeros_in(&account::TITLES).without_zeros_in(&stops::TITLES[1..])
    }

    fn method(&self) -> Vec<String> {
        let total = &self.total;
        let mut notes = vec![
            "Each job counts with its last run, on the day (UTC) when that ended. Unused is what a job was granted less its peak, \
             for as long as it ran; for cores, less its CPU time. Unused wall time costs no CPU, but keeps a job out of slots \
             with less time left. The advice for a row rests on that row's own jobs."
                .to_owned(),
        ];
        notes.extend(account::has_edits(&total.account).then(|| account::METHOD.to_owned()));
        notes.extend((total.gpu_hours > 0.0).then(|| gpus::METHOD.to_owned()));
        let lacking = RESOURCES.into_iter().filter(|resource| *resource != Resource::Gpus).filter_map(|resource| {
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
