//! Advice that differs from job to job: by request, and by the size of the input.

use super::TaskReport;
use crate::model::request::{Basis, Request};
use crate::model::resource::Resource;
use crate::model::sample::Sample;
use crate::model::segment::{InputRange, Segment};
use crate::model::update::{JobCounts, Percentiles, Update};
use crate::report::changes::{RESOURCES, amount_of};
use crate::report::document::{Block, Cell, Panel, Table};
use crate::report::plots::{Level, Plot, Point, Scatter};
use crate::report::wording::{capitalised, listed, number, whole};

/// Inputs that differ by less than this factor are not worth a plot.
const LEAST_INPUT_SPREAD: f64 = 2.0;

impl TaskReport {
    /// To go before the answer, which is then only for the jobs that no segment holds.
    pub(super) fn segments_notice(&self) -> Option<String> {
        let segments = &self.update.segments;
        let cause = match segments.iter().any(|segment| segment.input_size.is_some()) {
            true => "Needs follow the input, so each size has its own values, below. For a job of unknown input",
            false => "Jobs with other requests have their own values, below. For this request",
        };
        (!segments.is_empty()).then(|| format!("{cause}:"))
    }

    pub(super) fn segment_blocks(&self) -> Vec<Block> {
        let (segments, plots) = (&self.update.segments, self.input_plots());
        let mut blocks = Vec::new();
        if !segments.is_empty() {
            let titles = RESOURCES.map(|resource| match resource {
                Resource::Cores => "cores".into(),
                _ => format!("{}, {}", resource.entry().noun, resource.entry().unit),
            });
            let header: Vec<&str> = ["segment", "jobs"].into_iter().chain(titles.iter().map(String::as_str)).collect();
            let table = Table::new(&header, 1, segments.iter().map(|segment| self.segment_row(segment)));
            blocks.extend([
                Block::Heading("Advice for each kind of job".into()),
                Block::Table(table.without_empty_columns()),
            ]);
        } else if !plots.is_empty() {
            blocks.push(Block::Heading("Need against input size".into()));
        }
        if !plots.is_empty() {
            if segments.iter().all(|segment| segment.input_size.is_none()) {
                blocks.push(Block::Note(
                    "The input's size does not explain enough of the need, so it changes no advice.".into(),
                ));
            }
            blocks.push(Block::Panels(plots));
        }
        blocks
    }

    fn request_of(&self, segment: &Segment) -> Request {
        // The task's kills and longest job need not be this segment's.
        let (jobs, percentiles) = (JobCounts::default(), Percentiles::default());
        Request::of(&Update {
            requested: segment.requested,
            sizes: segment.sizes.clone(),
            jobs,
            percentiles,
            ..self.update.without_segments()
        })
    }

    fn segment_row(&self, segment: &Segment) -> Vec<Cell> {
        let request = self.request_of(segment);
        let amounts: Vec<String> = RESOURCES
            .into_iter()
            .filter_map(|resource| Some(amount_of(resource, segment.requested.amount(resource)?)))
            .collect();
        let asks =
            if amounts.is_empty() { "with no request".into() } else { format!("asking for {}", listed(&amounts)) };
        let is_one_request = self.update.segments.iter().all(|other| other.requested == self.update.requested);
        let name = match segment.input_size {
            Some(range) if is_one_request => Cell::from(in_words(range)),
            Some(range) => Cell::from(in_words(range)).with_remark(asks),
            None => Cell::from("any input").with_remark(asks),
        };
        let advised = RESOURCES.map(|resource| {
            let Some(amount) =
                request.amounts[resource].filter(|amount| amount.basis != Basis::Kept || request.changes(resource))
            else {
                return Cell::default();
            };
            match request.first_attempt(resource).filter(|first| *first != amount.value) {
                Some(first) => {
                    Cell::from(number(first)).with_remark(format!("with retries; {} without", number(amount.value)))
                }
                None => number(amount.value).into(),
            }
        });
        [name, whole(segment.jobs as usize).into()].into_iter().chain(advised).collect()
    }

    fn input_plots(&self) -> Vec<Panel> {
        [Resource::Memory, Resource::WallTime].into_iter().filter_map(|resource| self.input_plot(resource)).collect()
    }

    fn input_plot(&self, resource: Resource) -> Option<Panel> {
        let point = |job: &Sample| {
            let is_stopped = resource.has_killed(job);
            let need = (resource.entry().used)(job).filter(|_| is_stopped || job.succeeded())?;
            Some(Point { input_size: job.input_size.get()?, need, is_stopped })
        };
        let mut points: Vec<Point> = self.jobs.finished.iter().filter_map(point).collect();
        points.sort_by(|a, b| a.input_size.total_cmp(&b.input_size));
        let has_one_need = points.iter().all(|point| point.need == points[0].need);
        if has_one_need || points.last()?.input_size < LEAST_INPUT_SPREAD * points.first()?.input_size {
            return None;
        }
        let level = |segment: &Segment| {
            let range = segment
                .input_size
                .filter(|_| segment.requested == self.update.requested && segment.sizes.has(resource))?;
            let advised = match resource {
                Resource::WallTime => segment.sizes.wall_time?.estimated_minutes,
                _ => self.request_of(segment).first_attempt(resource)?,
            };
            Some(Level { above: range.above, up_to: range.up_to.unwrap_or(f64::INFINITY), advised: advised.into() })
        };
        let scatter = Scatter {
            unit: resource.entry().unit,
            points,
            levels: self.update.segments.iter().filter_map(level).collect(),
        };
        let title = format!("{} against input size", capitalised(resource.entry().noun));
        Some(Panel { title, blocks: vec![Block::Plot(Plot::Scatter(scatter))] })
    }
}

fn in_words(range: InputRange) -> String {
    match range.up_to {
        Some(up_to) if range.above == 0.0 => format!("input up to {}", number(up_to)),
        Some(up_to) => format!("input over {}, up to {}", number(range.above), number(up_to)),
        None => format!("input over {}", number(range.above)),
    }
}
