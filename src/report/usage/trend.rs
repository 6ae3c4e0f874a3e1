//! Whether waste is growing or falling.

use std::collections::BTreeMap;

use chrono::{Datelike, Days, NaiveDate};

use super::totals::Totals;
use crate::account::Reservation;
use crate::model::resource::Resource;
use crate::report::changes::RESOURCES;
use crate::report::document::{Block, Panel};
use crate::report::plots::{self, Plot, TrendPeriod};
use crate::report::wording::{capitalised, count, number, percent};

const MAX_PERIODS: i64 = 32;
/// At either end of a history, this share of its jobs may lie far off without stretching the plot.
const STRAY_SHARE: f64 = 0.02;

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Step {
    Day,
    Week,
    Month,
    Year,
}

pub struct Trend {
    pub step: Step,
    /// Every job is in one. No step is left out, except between stray jobs and the others.
    pub periods: Vec<Period>,
    /// `None` if all jobs ended on one day.
    halves: Option<Halves>,
}

pub struct Period {
    pub first_day: NaiveDate,
    pub totals: Totals,
    label: String,
}

/// The history, cut at the midnight that shares its jobs out most evenly.
struct Halves {
    earlier: Totals,
    first_later_day: NaiveDate,
    later: Totals,
}

impl Step {
    fn for_days(first: NaiveDate, last: NaiveDate) -> Self {
        match (last - first).num_days() / MAX_PERIODS {
            0 => Self::Day,
            1..7 => Self::Week,
            7..30 => Self::Month,
            _ => Self::Year,
        }
    }

    fn start_of(self, day: NaiveDate) -> NaiveDate {
        let num_days_in = match self {
            Self::Day => 0,
            Self::Week => day.weekday().num_days_from_monday(),
            Self::Month => day.day0(),
            Self::Year => day.ordinal0(),
        };
        day - Days::new(num_days_in.into())
    }

    fn label(self, first_day: NaiveDate) -> String {
        let format = match self {
            Self::Day | Self::Week => "%-d %b",
            Self::Month => "%b %Y",
            Self::Year => "%Y",
        };
        first_day.format(format).to_string()
    }
}

impl Trend {
    /// `None` without any day.
    pub fn of(days: &BTreeMap<NaiveDate, Totals>) -> Option<Self> {
        let whole = (*days.first_key_value()?.0, *days.last_key_value()?.0);
        let bulk = (first_of_bulk(days.iter()).unwrap_or(whole.0), first_of_bulk(days.iter().rev()).unwrap_or(whole.1));
        // A stray lies further from the bulk than that is long. It is set apart if it would make the step coarser.
        let reach = Days::new((bulk.1 - bulk.0).num_days().max(1) as u64);
        let near = || days.range(bulk.0 - reach..=bulk.1 + reach).map(|(day, _)| *day);
        let (first, last) = (near().next()?, near().next_back()?);
        let step = Step::for_days(first, last);
        let (first, last) = if step == Step::for_days(whole.0, whole.1) { whole } else { (first, last) };

        let mut steps: BTreeMap<NaiveDate, Totals> = BTreeMap::new();
        for day in first.iter_days().take_while(|day| *day <= last) {
            let period = steps.entry(step.start_of(day)).or_default();
            days.get(&day).inspect(|totals| period.merge(totals));
        }
        let strays = |label: &str, is_stray: &dyn Fn(&NaiveDate) -> bool| {
            let strays = || days.iter().filter(|(day, _)| is_stray(day));
            let totals = Totals::sum(strays().map(|(_, totals)| totals));
            Some(Period { first_day: *strays().next()?.0, totals, label: label.into() })
        };
        let steps =
            steps.into_iter().map(|(first_day, totals)| Period { first_day, totals, label: step.label(first_day) });
        let (earlier, later) = (strays("earlier", &|day| *day < first), strays("later", &|day| *day > last));
        Some(Self { step, periods: earlier.into_iter().chain(steps).chain(later).collect(), halves: Halves::of(days) })
    }

    /// `total` is that of all its periods.
    pub fn blocks(&self, total: &Totals) -> Vec<Block> {
        let Some(main) = total.main_resource().filter(|_| self.periods.len() > 1) else { return Vec::new() };
        let panel = |resource: Resource| {
            let period = |period: &Period| {
                let sums = period.totals.resources[resource];
                TrendPeriod { label: period.label.clone(), used: sums.used, unused: sums.unused }
            };
            let plot = plots::Trend {
                unit: Reservation::unit_of(resource),
                periods: self.periods.iter().map(period).collect(),
            };
            Panel { title: capitalised(resource.entry().noun), blocks: vec![Block::Plot(Plot::Trend(plot))] }
        };
        let measured = RESOURCES.into_iter().filter(|resource| total.measured(*resource).is_some());
        let mut blocks = vec![Block::Heading(format!("The trend, by {}", self.step))];
        blocks.extend(self.halves.as_ref().and_then(|halves| halves.sentence(main)).map(Block::Paragraph));
        blocks.push(Block::Panels(measured.map(panel).collect()));
        blocks
    }
}

/// The first of `days` that is past the strays at that end.
fn first_of_bulk<'d>(mut days: impl Iterator<Item = (&'d NaiveDate, &'d Totals)> + Clone) -> Option<NaiveDate> {
    let num_jobs: usize = days.clone().map(|(_, totals)| totals.num_jobs).sum();
    let mut num_passed = 0;
    let found = days.find(|(_, totals)| {
        num_passed += totals.num_jobs;
        num_passed as f64 > STRAY_SHARE * num_jobs as f64
    });
    found.map(|(day, _)| *day)
}

impl Halves {
    fn of(days: &BTreeMap<NaiveDate, Totals>) -> Option<Self> {
        let num_jobs: usize = days.values().map(|totals| totals.num_jobs).sum();
        let with_jobs = days.iter().filter(|(_, totals)| totals.num_jobs > 0);
        let cuts = with_jobs.scan(0, |num_passed, (day, totals)| {
            let num_before = std::mem::replace(num_passed, *num_passed + totals.num_jobs);
            Some((*day, num_before))
        });
        let (first_later_day, _) = cuts.skip(1).min_by_key(|(_, num_before)| num_jobs.abs_diff(2 * num_before))?;
        let earlier = Totals::sum(days.range(..first_later_day).map(|(_, totals)| totals));
        Some(Self {
            earlier,
            first_later_day,
            later: Totals::sum(days.range(first_later_day..).map(|(_, totals)| totals)),
        })
    }

    fn sentence(&self, resource: Resource) -> Option<String> {
        let half = |totals: &Totals| {
            let sums = totals.measured(resource)?;
            Some(format!(
                "{} left {} of their {} unused: {} of {} {}",
                count(sums.num_jobs, "job"),
                percent(sums.unused, sums.reserved),
                resource.entry().noun,
                number(sums.unused),
                number(sums.reserved),
                Reservation::unit_of(resource)
            ))
        };
        let day = self.first_later_day.format("%-d %b %Y");
        Some(format!("Before {day}, {}. From then on, {}.", half(&self.earlier)?, half(&self.later)?))
    }
}
