//! Advice that differs with the size of a job's input.

use super::{Group, InputAdvice, TaskReport};
use crate::model::resource::Resource;
use crate::model::sample::Sample;
use crate::model::segment::InputRange;
use crate::plan::recommendation::Recommendation;
use crate::report::changes::{self, RESOURCES};
use crate::report::document::{Block, Cell, Panel, Table};
use crate::report::plots::{Level, Plot, Point, Scatter};
use crate::report::wording::{capitalised, number, whole};

/// Inputs that differ by less than this factor are not worth a plot.
const LEAST_INPUT_SPREAD: f64 = 2.0;

impl TaskReport {
    pub(super) fn input_blocks(&self, group: &Group) -> Vec<Block> {
        let plot = |resource| self.input_plot(group, resource);
        let plots: Vec<Panel> = [Resource::Memory, Resource::WallTime].into_iter().filter_map(plot).collect();
        let first = match (group.by_input.is_empty(), plots.is_empty()) {
            (true, true) => return Vec::new(),
            (true, false) => {
                Block::Note("The input's size does not explain enough of the need, so it changes no advice.".into())
            }
            (false, _) => Block::Table(self.input_table(group)),
        };
        [first].into_iter().chain((!plots.is_empty()).then_some(Block::Panels(plots))).collect()
    }

    /// The table as sentences, for where there is no room for it.
    pub(super) fn input_items(&self, group: &Group) -> Vec<String> {
        let item = |sized: &InputAdvice| {
            let values = changes::in_brief(&sized.request).unwrap_or_else(|| "as requested".into());
            format!("Input {}: {values}", self.range_in_words(sized.range))
        };
        group.by_input.iter().map(item).collect()
    }

    /// "an input up to 12 MB".
    pub(super) fn input_in_words(&self, range: InputRange) -> String {
        format!("an input {}", self.range_in_words(range))
    }

    fn range_in_words(&self, range: InputRange) -> String {
        let sizes = match range.up_to {
            Some(up_to) if range.above == 0.0 => format!("up to {}", edge(up_to)),
            Some(up_to) => format!("over {} and up to {}", edge(range.above), edge(up_to)),
            None => format!("over {}", edge(range.above)),
        };
        format!("{sizes} {}", self.input_unit)
    }

    /// Each row holds all that a job of that size needs to ask for.
    fn input_table(&self, group: &Group) -> Table {
        let changes = |resource: &Resource| group.by_input.iter().any(|sized| sized.request.changes(*resource));
        let resources: Vec<Resource> = RESOURCES.into_iter().filter(changes).collect();
        let mut header = vec!["input".to_owned(), "jobs".to_owned()];
        for resource in &resources {
            header.push(changes::column_title(*resource));
            if *resource == Resource::Memory {
                header.extend(["on retries, MB".to_owned(), "without retries, MB".to_owned()]);
            }
        }
        let row = |sized: &InputAdvice| {
            let name = Cell::from(format!("input {}", self.range_in_words(sized.range)));
            let first = [name.with_remark(why_it_stays(&sized.request)), whole(sized.num_jobs).into()];
            first.into_iter().chain(resources.iter().flat_map(|resource| cells(&sized.request, *resource))).collect()
        };
        Table { header, num_text_columns: 1, rows: group.by_input.iter().map(row).collect() }.without_empty_columns()
    }

    fn input_plot(&self, group: &Group, resource: Resource) -> Option<Panel> {
        let point = |job: &Sample| {
            let is_stopped = resource.has_killed(job);
            let need = job.used(resource).filter(|_| is_stopped || job.succeeded())?;
            Some(Point { input_size: job.input_size.get()?, need, is_stopped })
        };
        let mut points: Vec<Point> = group.jobs.iter().filter_map(point).collect();
        points.sort_by(|a, b| a.input_size.total_cmp(&b.input_size));
        let has_one_need = points.iter().all(|point| point.need == points[0].need);
        if has_one_need || points.last()?.input_size <= LEAST_INPUT_SPREAD * points.first()?.input_size {
            return None;
        }
        let level = |InputAdvice { range, request, .. }: &InputAdvice| {
            let advised = request.first_attempt(resource).filter(|_| request.changes(resource))?;
            Some(Level { above: range.above, up_to: range.up_to.unwrap_or(f64::INFINITY), advised: advised.into() })
        };
        let levels = group.by_input.iter().filter_map(level).collect();
        let scatter = Scatter { unit: resource.entry().unit, input_unit: self.input_unit.clone(), points, levels };
        let title = format!("{} against input size", capitalised(resource.entry().noun));
        Some(Panel { title, blocks: vec![Block::Plot(Plot::Scatter(scatter))] })
    }
}

/// Empty unless a rule keeps a request from following its advice, which may have been to raise it.
fn why_it_stays(request: &Recommendation) -> String {
    let why = |resource: Resource| {
        let rule = changes::why_not_followed(request, resource).filter(|_| !request.changes(resource))?;
        Some(format!("The {} stays. {rule}", resource.entry().noun))
    };
    [Resource::Memory, Resource::WallTime, Resource::Disk].into_iter().filter_map(why).collect::<Vec<_>>().join(" ")
}

/// Two edges must not be rounded to the same text.
fn edge(size: f64) -> String {
    if size < 1.0 { format!("{size:.6}").trim_end_matches('0').trim_end_matches('.').to_owned() } else { number(size) }
}

fn cells(request: &Recommendation, resource: Resource) -> Vec<Cell> {
    let remark = if request.changes(resource) || request.value(resource).is_none() { "" } else { "as requested" };
    let first = Cell::from(request.first_attempt(resource).map(number)).with_remark(remark);
    if resource != Resource::Memory {
        return vec![first];
    }
    let later: Vec<String> = request.memory_attempts_mb.iter().skip(1).map(|mb| number(*mb)).collect();
    let single = request.value(resource).filter(|_| !later.is_empty());
    vec![first, later.join(" then ").into(), single.map(number).into()]
}
