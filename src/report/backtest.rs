//! The result of a backtest, as text and as one self-contained page.

use maud::{Markup, html};

use super::table::{self, or_dash};
use super::task::TaskReport;
use super::{html, plots};
use crate::backtest::{Gain, Row};

const POLICY_HEADER: [&str; 7] = [
    "policy",
    "jobs tuned, %",
    "overruns, %",
    "slack recovered, %",
    "memory kills, %",
    "GB-hours wasted",
    "memory used, %",
];
const GAIN_HEADER: [&str; 4] = ["task", "jobs", "GB-hours saved", "hours recovered"];
const NOTES: [&str; 3] = [
    "Overruns are of the tuned jobs. Kills are first attempts that were too small; waste includes them.",
    "A shorter time request improves matching, because jobs fit slots with less time left. It saves no CPU.",
    "Each job was sized from the jobs of its task that ended before it started.",
];

fn policy_rows(rows: &[Row]) -> impl Iterator<Item = Vec<String>> {
    rows.iter().map(|row| {
        let (wall, memory) = (row.wall.as_ref(), row.memory.as_ref());
        let figures = [
            wall.map(|wall| wall.tuned_pct),
            wall.filter(|wall| wall.tuned_pct > 0.0).map(|wall| wall.overrun_pct),
            wall.map(|wall| wall.recovered_pct),
            memory.map(|memory| memory.killed_pct),
            memory.map(|memory| memory.waste_gbh),
            memory.map(|memory| memory.efficiency_pct),
        ];
        [row.policy.to_owned()]
            .into_iter()
            .chain(figures.map(|figure| or_dash(figure.map(|figure| format!("{figure:.2}")))))
            .collect()
    })
}

fn gain_rows(gains: &[Gain]) -> impl Iterator<Item = Vec<String>> {
    gains.iter().map(|gain| {
        vec![
            gain.key.to_string(),
            gain.num_jobs.to_string(),
            format!("{:.1}", gain.memory_gb_hours),
            format!("{:.1}", gain.wall_hours),
        ]
    })
}

pub fn text(rows: &[Row], gains: &[Gain]) -> String {
    let (policies, tasks) =
        (table::render(&POLICY_HEADER, 1, policy_rows(rows)), table::render(&GAIN_HEADER, 1, gain_rows(gains)));
    format!("{policies}\n\n{}\n\nTasks with the most to gain\n{tasks}", NOTES.join("\n"))
}

pub fn page(rows: &[Row], gains: &[Gain], tasks: &[TaskReport]) -> Markup {
    let chart = |title: &str, figure: fn(&Row) -> Option<f64>| {
        let bars: Vec<(&str, f64)> = rows.iter().filter_map(|row| Some((row.policy, figure(row)?))).collect();
        html! { @if !bars.is_empty() { section { h3 { (title) } (plots::bars(&bars)) } } }
    };
    let body = html! {
        h1 { "jobsizer backtest" }
        (html::table(&POLICY_HEADER, policy_rows(rows)))
        p.quiet { (NOTES.join(" ")) }
        .panels {
            (chart("Overruns, % of tuned jobs", |row| row.wall.as_ref().filter(|wall| wall.tuned_pct > 0.0).map(|wall| wall.overrun_pct)))
            (chart("Slack recovered, %", |row| row.wall.as_ref().filter(|wall| wall.tuned_pct > 0.0).map(|wall| wall.recovered_pct)))
            (chart("GB-hours wasted", |row| row.memory.as_ref().map(|memory| memory.waste_gbh)))
        }
        h2 { "Tasks with the most to gain" }
        (html::table(&GAIN_HEADER, gain_rows(gains)))
        @for task in tasks {
            h2 { (task.update.key()) }
            (html::task(task))
        }
    };
    html::page("jobsizer backtest", body)
}
