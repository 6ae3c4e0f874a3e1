//! A table of `sacct`. Each job waits a while for its steps, which a sort may have moved.

use std::collections::{BTreeSet, VecDeque};
use std::io::BufRead;
use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::HashMap;

use super::rows::Rows;
use super::{SitesColumns, warn_once};
use crate::files::frames::{Frame, Frames};
use crate::files::open::written_s;
use crate::records::attr::Attr;
use crate::records::reason::{Fault, Rejection};
use crate::records::row::{Cells, Row};
use crate::records::sources::columns::Columns;
use crate::records::sources::slurm::table;
use crate::records::sources::slurm::{self, Job, Step};

const MAX_WAITING_JOBS: usize = 20_000;
const MAX_RUNS_SEARCHED: usize = 100;

pub struct SacctFrames<R> {
    path: PathBuf,
    undated_end_s: f64,
    rows: Rows<R>,
    columns: Columns,
    sites_columns: SitesColumns,
    waiting: VecDeque<Waiting>,
    num_passed_on: usize,
    /// The place of each id's latest run, counted from the first of the file.
    places: HashMap<String, usize>,
    /// The place of the job whose row came last, unless a bad row has come since.
    last_job: Option<usize>,
    has_seen_step: bool,
    notes: BTreeSet<&'static str>,
}

struct Waiting {
    line: u64,
    id: String,
    /// The place of the run with this id whose row came before.
    earlier_place: Option<usize>,
    /// `None` while only steps have been seen.
    job: Option<Box<Job>>,
    steps: Vec<Step>,
    sites_cells: Cells,
}

impl<R: BufRead> SacctFrames<R> {
    pub fn new(path: &Path, mut rows: Rows<R>, columns: Columns, sites_columns: SitesColumns) -> Self {
        rows.unquoted_columns = table::FREE_TEXT_TITLES.iter().filter_map(|title| columns.position(title)).collect();
        let own_columns = columns.clone();
        rows.is_sound = Box::new(move |cells| table::is_sound(own_columns.name(cells)));
        Self {
            path: path.to_owned(),
            undated_end_s: written_s(path),
            rows,
            columns,
            sites_columns,
            waiting: VecDeque::new(),
            num_passed_on: 0,
            places: HashMap::default(),
            last_job: None,
            has_seen_step: false,
            notes: BTreeSet::new(),
        }
    }

    fn take_in(&mut self, line: u64, cells: &[String]) -> Result<(), Rejection> {
        match table::row(&self.columns, self.columns.name(cells))? {
            table::Row::Job(mut job) => {
                if job.id.ends_with('+') {
                    self.notes.insert("some job ids are cut short, so a job that is in two files counts twice");
                    job.id = format!("{}{line}", job.id);
                }
                let has_only_steps = |place: &usize| self.waiting[place - self.num_passed_on].job.is_none();
                let place =
                    self.places.get(&job.id).copied().filter(has_only_steps).unwrap_or_else(|| self.add(line, &job.id));
                let waiting = &mut self.waiting[place - self.num_passed_on];
                waiting.sites_cells = self.sites_columns.cells_of(cells);
                (waiting.line, waiting.job) = (line, Some(job));
                self.last_job = Some(place);
            }
            table::Row::Step { job_id, step } => {
                let place = match job_id {
                    Some(id) => self.place_of_run(&id, &step).unwrap_or_else(|| self.add(line, &id)),
                    None => self.last_job.filter(|place| *place >= self.num_passed_on).ok_or_else(step_without_job)?,
                };
                self.waiting[place - self.num_passed_on].steps.push(step);
                self.has_seen_step = true;
            }
        }
        Ok(())
    }

    /// Of the runs with this id, the one during which the step started, or else the latest.
    fn place_of_run(&self, id: &str, step: &Step) -> Option<usize> {
        let waiting_at = |place: &usize| self.waiting.get(place.checked_sub(self.num_passed_on)?);
        let is_its_run = |place: &usize| {
            let job = waiting_at(place).and_then(|waiting| waiting.job.as_ref());
            job.is_some_and(|job| job.start_s <= step.start_s && (step.start_s <= job.end_s || job.end_s.is_none()))
        };
        let latest = self.places.get(id).copied();
        let places = std::iter::successors(latest, |place| waiting_at(place)?.earlier_place);
        places.take(MAX_RUNS_SEARCHED).find(is_its_run).or(latest)
    }

    fn add(&mut self, line: u64, id: &str) -> usize {
        let place = self.num_passed_on + self.waiting.len();
        self.waiting.push_back(Waiting {
            line,
            id: id.to_owned(),
            earlier_place: self.places.get(id).copied(),
            job: None,
            steps: Vec::new(),
            sites_cells: Cells::new(),
        });
        self.places.insert(id.to_owned(), place);
        place
    }

    fn pass_on(&mut self, waiting: Waiting) -> Result<Row, Rejection> {
        if self.places.get(&waiting.id) == Some(&self.num_passed_on) {
            self.places.remove(&waiting.id);
        }
        self.num_passed_on += 1;
        let mut job = waiting.job.ok_or_else(step_without_job)?;
        job.steps.extend(waiting.steps);
        if job.has_unknown_tasks() {
            self.notes.insert("without NTasks, the MaxRSS of an srun step on several cores is only a lower bound");
        }
        if !self.columns.has_any(&["AllocTRES"])
            && job.requested.cores.is_some_and(|cores| Some(cores) < job.allocated.cores)
        {
            self.notes.insert("without AllocTRES, a limit that --mem-per-cpu has set may be larger than ReqMem says");
        }
        if job.name.as_ref().is_some_and(|name| name.ends_with('+')) && !self.rows.is_separated() {
            self.notes.insert("some job names are cut short, so different programs may count as one task");
        }
        let mut converted = job.convert()?;
        if converted.end_s.is_none() && !self.columns.has_any(&["End", "Start", "Submit"]) {
            converted.end_s = Some(self.undated_end_s);
        }
        Ok(Row::of_job(Attr::jobsizer_slurm, converted, waiting.sites_cells))
    }

    fn give_notes(&mut self) {
        if !self.has_seen_step && self.num_passed_on > 0 && self.columns.has_any(&["MaxRSS", "TotalCPU"]) {
            self.notes.insert("it has no steps, and only steps have memory and CPU time; leave out -X");
        }
        for note in &self.notes {
            warn_once(&self.path, format!("{note}. This gives all that is read: {}", slurm::EXPORT));
        }
    }
}

fn step_without_job() -> Rejection {
    Rejection::new(Fault::MissingField, "this is a step, and the row of its job is missing or bad")
}

impl<R: BufRead> Frames for SacctFrames<R> {
    fn next(&mut self, _: &mut Vec<u8>) -> Result<Option<Frame>> {
        while self.waiting.len() < MAX_WAITING_JOBS
            && let Some(row) = self.rows.next()
        {
            if let Err(rejection) = row.cells.and_then(|cells| self.take_in(row.line, &cells)) {
                self.last_job = None;
                return Ok(Some(Frame::refused(row.line, rejection)));
            }
        }
        let Some(waiting) = self.waiting.pop_front() else {
            self.give_notes();
            self.rows.finish()?;
            return Ok(None);
        };
        let line = waiting.line;
        Ok(Some(Frame::of_row(line, self.pass_on(waiting))))
    }
}
