//! Each plot as inline SVG.

use maud::{Markup, Render, html};

use super::axes::{Axes, BOTTOM, LEFT, RIGHT, TOP, Tick, to_tenths};
use super::{Bin, Efficiency, Histogram, Plot, Trend};
use crate::model::scaling::efficiency;
use crate::report::wording::{count, number};

impl Render for Plot {
    fn render(&self) -> Markup {
        match self {
            Self::Histogram(plot) => plot.render(),
            Self::Efficiency(plot) => plot.render(),
            Self::Scatter(plot) => plot.render(),
            Self::Trend(plot) => plot.render(),
        }
    }
}

/// A coloured square and its meaning, in the top left corner.
pub fn legend(row: u8, class: &str, label: &str) -> Markup {
    let y = 12.0 + 15.0 * f64::from(row);
    html! { rect.legend.(class) x="0" y=(y - 9.0) width="9" height="9" {} text x="13" y=(y) { (label) } }
}

/// In the widest of the usual fonts.
fn width_of(label: &str) -> f64 {
    6.5 * label.chars().count() as f64
}

impl Render for Histogram {
    fn render(&self) -> Markup {
        const FINEST_BINS: f64 = 90.0;
        /// One job among thousands must still show.
        const LEAST_HEIGHT: f64 = 2.0;
        let Some((low, high)) = self.range() else { return html! {} };
        // A marker far beyond the jobs would squeeze them into a sliver, so it stands at the edge.
        let near = self.markers.iter().map(|marker| f64::from(marker.at)).filter(|at| *at <= (4.0 * high).max(1.0));
        let x_max = 1.1 * near.fold(high, f64::max);
        let bins = self.bins((FINEST_BINS * (high - low) / x_max).clamp(1.0, 40.0) as usize);
        let axes = Axes { x_max, y_max: bins.iter().map(Bin::num_jobs).max().unwrap_or(1) as f64 };
        let height_of = |num_jobs: usize| match num_jobs {
            0 => 0.0,
            _ => to_tenths(BOTTOM - axes.y(num_jobs as f64)).max(LEAST_HEIGHT),
        };
        let bar = |bin: &Bin, class: &str, num_jobs: usize, base: f64| {
            let (width, height) = (to_tenths(axes.x(bin.high) - axes.x(bin.low)).max(4.0), height_of(num_jobs));
            html! {
                @if num_jobs > 0 {
                    rect class=(class) x=(to_tenths(axes.x(bin.high) - width)) y=(to_tenths(BOTTOM - base - height)) width=(width) height=(height) {
                        title { (count(num_jobs, "job")) " from " (number(bin.low)) " to " (number(bin.high)) " " (self.unit) }
                    }
                }
            }
        };
        let content = html! {
            @for bin in &bins {
                (bar(bin, "bar", bin.num_succeeded, 0.0))
                (bar(bin, "killed", bin.num_stopped, height_of(bin.num_succeeded)))
            }
            @if !self.stopped.is_empty() { (legend(0, "killed", "stopped")) }
            @for (row, marker) in self.markers.iter().enumerate() {
                @let (x, y) = (axes.x(x_max.min(marker.at.into())), 12.0 + 15.0 * row as f64);
                @let is_beyond = f64::from(marker.at) > x_max;
                @let label = format!("{} {}{}", marker.label, number(marker.at), if is_beyond { " →" } else { "" });
                @let (text_x, anchor) = if x - 5.0 - width_of(&label) < LEFT { (x + 5.0, "start") } else { (x - 5.0, "end") };
                g class=(marker.class) {
                    @if !is_beyond { line x1=(x) x2=(x) y1=(y - 9.0) y2=(BOTTOM) {} }
                    text x=(text_x) y=(y) text-anchor=(anchor) { (label) }
                }
            }
        };
        axes.draw(self.unit, "jobs", content)
    }
}

/// Measured efficiency as dots, Amdahl's law as a line, and the advised range as a band.
impl Render for Efficiency {
    fn render(&self) -> Markup {
        let Some((most_cores, _)) = self.measured.last() else { return html! {} };
        let last_cores = most_cores.saturating_mul(2).max(self.advised.map_or(0, |cores| cores.max)).max(4);
        let y_max = self.measured.iter().map(|(_, efficiency)| 100.0 * efficiency).fold(100.0, f64::max);
        let axes = Axes { x_max: f64::from(last_cores) + 0.6, y_max };
        let curve = |fraction: f32| {
            let point =
                |cores: u16| format!("{},{}", axes.x(cores.into()), axes.y(100.0 * efficiency(fraction.into(), cores)));
            (1..=last_cores).map(point).collect::<Vec<_>>().join(" ")
        };
        let content = html! {
            @if let Some(cores) = self.advised {
                @let (from, to) = (axes.x(f64::from(cores.min) - 0.4), axes.x(f64::from(cores.max) + 0.4));
                @let label = format!("advised {cores}");
                @let middle = ((from + to) / 2.0).clamp(LEFT + width_of(&label) / 2.0, RIGHT - width_of(&label) / 2.0);
                g.advised {
                    rect x=(from) y=(TOP) width=(to_tenths(to - from)) height=(BOTTOM - TOP) {}
                    text x=(to_tenths(middle)) y=(TOP - 8.0) text-anchor="middle" { (label) }
                }
                @if let Some(fraction) = cores.serial_fraction { polyline points=(curve(fraction)) {} }
            }
            @for (cores, efficiency) in &self.measured {
                circle.bar cx=(axes.x((*cores).into())) cy=(axes.y(100.0 * efficiency)) r="4.5" {
                    title { (format!("{:.0}% on {}", 100.0 * efficiency, count((*cores).into(), "core"))) }
                }
            }
        };
        axes.draw("cores", "efficiency, %", content)
    }
}

impl Render for Trend {
    fn render(&self) -> Markup {
        const MAX_LABELS: usize = 3;
        let y_max = self.periods.iter().map(|period| period.used + period.unused).fold(0.01, f64::max);
        let axes = Axes { x_max: self.periods.len() as f64, y_max };
        let every = self.periods.len().div_ceil(MAX_LABELS).max(1);
        let labelled = self.periods.iter().enumerate().step_by(every);
        let ticks = labelled.map(|(index, period)| Tick { at: index as f64 + 0.5, label: period.label.clone() });
        let content = html! {
            (legend(1, "unused", "reserved and not used"))
            (legend(2, "bar", "used"))
            @for (index, period) in self.periods.iter().enumerate() {
                @let x = axes.x(index as f64 + 0.1);
                @let width = to_tenths(axes.x(index as f64 + 0.9) - x);
                @let (used_y, top_y) = (axes.y(period.used), axes.y(period.used + period.unused));
                rect.unused x=(x) y=(top_y) width=(width) height=(to_tenths(used_y - top_y)) {
                    title { (period.label) ": " (number(period.unused)) " " (self.unit) " not used" }
                }
                rect.bar x=(x) y=(used_y) width=(width) height=(to_tenths(BOTTOM - used_y)) {
                    title { (period.label) ": " (number(period.used)) " " (self.unit) " used" }
                }
            }
        };
        axes.draw_with_ticks(ticks.collect(), "when jobs ended", self.unit, content)
    }
}
