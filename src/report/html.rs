//! The parts of a page. Pages have no scripts and load nothing, and maud escapes all text.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::plots::{self, Marker};
use super::task::TaskReport;
use crate::model::resource::Resource;

pub fn page(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { (body) }
        }
    }
}

pub fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Markup {
    html! {
        table {
            tr { @for title in header { th { (title) } } }
            @for row in rows { tr { @for cell in row { td { (cell) } } } }
        }
    }
}

/// A task's plots, with the request and the advice drawn on them, and the reasons.
pub fn task(report: &TaskReport) -> Markup {
    let (update, sizes) = (&report.update, &report.update.sizes);
    let requested = |at| Marker { class: "requested", label: "requested", at };
    let advised = |at| Marker { class: "advised", label: "advised", at };
    let memory = sizes.memory.as_ref();
    let first_rung = Marker {
        class: "rung",
        label: "first attempt",
        at: memory.and_then(|memory| memory.ladder_mb.first().copied()),
    };
    let memory_markers =
        [requested(update.requested.memory_mb), advised(memory.and_then(|memory| memory.request_mb)), first_rung];
    let wall_markers =
        [requested(update.requested.wall_minutes), advised(sizes.wall_time.map(|wall| wall.estimated_minutes))];
    html! {
        p.quiet { (report.counts()) ". Policy " (update.policy) ", as of " (update.as_of) "." }
        @for warning in &update.warnings { p.warning { (warning) } }
        .panels {
            @for part in report.parts() {
                section {
                    h3 { (part.title) ": " (part.advice) }
                    @match part.resource {
                        Resource::WallTime => (plots::histogram(&report.wall_minutes, "minutes", &wall_markers)),
                        Resource::Memory => (plots::histogram(&report.memory_mb, "MB", &memory_markers)),
                        Resource::Cores => (plots::efficiency_curve(&report.efficiencies, sizes.cores)),
                        Resource::Disk => {},
                    }
                    p { (part.reason) }
                    ol { @for step in part.steps { li { (step) } } }
                }
            }
        }
        @for (count, why) in &report.left_out { p.quiet { "Left out: " (count) " " (why) "." } }
    }
}
