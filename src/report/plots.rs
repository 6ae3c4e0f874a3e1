//! Plots as inline SVG, for the status page and the backtest report alike.

use maud::{Markup, html};

use crate::model::scaling::efficiency;
use crate::model::sizes::Cores;
use crate::window::histogram::Bins;

const WIDTH: f64 = 520.0;
const HEIGHT: f64 = 230.0;
const LEFT: f64 = 56.0;
const RIGHT: f64 = WIDTH - 16.0;
const TOP: f64 = 54.0;
const BOTTOM: f64 = HEIGHT - 38.0;

/// A vertical line with a label. `class` is its colour in the style sheet.
pub struct Marker {
    pub class: &'static str,
    pub label: &'static str,
    pub at: Option<u32>,
}

/// Both axes start at 0.
struct Axes {
    x_max: f64,
    y_max: f64,
}

impl Axes {
    fn x(&self, value: f64) -> f64 {
        ((LEFT + (RIGHT - LEFT) * value / self.x_max) * 10.0).round() / 10.0
    }

    fn y(&self, value: f64) -> f64 {
        ((BOTTOM - (BOTTOM - TOP) * value / self.y_max) * 10.0).round() / 10.0
    }

    fn draw(&self, x_title: &str, y_title: &str, content: Markup) -> Markup {
        html! {
            svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label={ (y_title) " by " (x_title) } {
                @for tick in ticks(self.y_max) {
                    line.grid x1=(LEFT) x2=(RIGHT) y1=(self.y(tick)) y2=(self.y(tick)) {}
                    text x=(LEFT - 6.0) y=(self.y(tick) + 4.0) text-anchor="end" { (tick) }
                }
                @for tick in ticks(self.x_max) {
                    text x=(self.x(tick)) y=(BOTTOM + 16.0) text-anchor="middle" { (tick) }
                }
                text x=((LEFT + RIGHT) / 2.0) y=(HEIGHT - 4.0) text-anchor="middle" { (x_title) }
                text transform={ "translate(10 " ((TOP + BOTTOM) / 2.0) ") rotate(-90)" } text-anchor="middle" { (y_title) }
                (content)
            }
        }
    }
}

/// Whole, round numbers from 0 to `max`.
fn ticks(max: f64) -> impl Iterator<Item = f64> {
    let steps = (0..19).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10_f64.powi(power)));
    let step = steps.into_iter().find(|step| max / step <= 6.0).unwrap_or(max);
    (0..=(max / step) as usize).map(move |index| index as f64 * step)
}

pub fn histogram(values: &[f64], unit: &str, markers: &[Marker]) -> Markup {
    const FINEST_BINS: f64 = 130.0;
    let Some(range) = Bins::of(values, 1) else {
        return html! { p.quiet { "No measurements." } };
    };
    // A marker far beyond the jobs would squeeze them into a sliver, so it stands at the edge.
    let near =
        markers.iter().filter_map(|marker| marker.at).map(f64::from).filter(|at| *at <= (4.0 * range.high).max(1.0));
    let x_max = 1.15 * near.fold(range.high, f64::max);
    // Bars must stay wide enough to see.
    let num_bins = (FINEST_BINS * (range.high - range.low) / x_max).clamp(1.0, 40.0) as usize;
    let bins = Bins::of(values, num_bins).unwrap_or(range);
    let axes = Axes { x_max, y_max: bins.tallest() as f64 };
    let placed = markers.iter().filter_map(|marker| Some((marker, marker.at?)));
    let content = html! {
        @for (low, high, count) in bins.iter().filter(|(_, _, count)| *count > 0) {
            @let top = axes.y(count as f64).min(BOTTOM - 1.5);
            rect.bar x=(axes.x(low)) y=(top) width=(format!("{:.1}", (axes.x(high) - axes.x(low)).max(2.5))) height=(format!("{:.1}", BOTTOM - top)) {
                title { (count) " jobs from " (format!("{low:.1} to {high:.1} {unit}")) }
            }
        }
        @for (row, (marker, at)) in placed.enumerate() {
            @let (x, y) = (axes.x(x_max.min(at.into())), 12.0 + 16.0 * row as f64);
            @let is_beyond = f64::from(at) > x_max;
            @let is_left = x < WIDTH * 0.6;
            g class=(marker.class) {
                @if !is_beyond { line x1=(x) x2=(x) y1=(y - 9.0) y2=(BOTTOM) {} }
                text x=(if is_left { x + 5.0 } else { x - 5.0 }) y=(y) text-anchor=(if is_left { "start" } else { "end" }) { (marker.label) " " (at) @if is_beyond { " →" } }
            }
        }
    };
    axes.draw(unit, "jobs", content)
}

/// Measured efficiency as dots, Amdahl's law as a line, and the advised range as a band.
pub fn efficiency_curve(measured: &[(u16, f64)], advised: Option<Cores>) -> Markup {
    let Some((most_cores, _)) = measured.last() else {
        return html! { p.quiet { "No measurements." } };
    };
    let last_cores = most_cores.saturating_mul(2).max(advised.map_or(0, |cores| cores.max)).max(4);
    let y_max = measured.iter().map(|(_, efficiency)| 100.0 * efficiency).fold(100.0, f64::max);
    let axes = Axes { x_max: f64::from(last_cores) + 0.6, y_max };
    let curve = |fraction: f32| {
        let points = (1..=last_cores)
            .map(|cores| format!("{},{}", axes.x(cores.into()), axes.y(100.0 * efficiency(fraction.into(), cores))));
        points.collect::<Vec<_>>().join(" ")
    };
    let content = html! {
        @if let Some(cores) = advised {
            @let (from, to) = (axes.x(f64::from(cores.min) - 0.4), axes.x(f64::from(cores.max) + 0.4));
            g.advised {
                rect x=(from) y=(TOP) width=(format!("{:.1}", to - from)) height=(BOTTOM - TOP) {}
                text x=((from + to) / 2.0) y=(TOP - 8.0) text-anchor="middle" { "advised " (cores) }
            }
            @if let Some(fraction) = cores.serial_fraction {
                polyline points=(curve(fraction)) {}
            }
        }
        @for (cores, efficiency) in measured {
            circle.bar cx=(axes.x((*cores).into())) cy=(axes.y(100.0 * efficiency)) r="5" {
                title { (format!("{:.0}% on {cores} cores", 100.0 * efficiency)) }
            }
        }
    };
    axes.draw("cores", "efficiency, %", content)
}

/// One labelled bar for each value.
pub fn bars(rows: &[(&str, f64)]) -> Markup {
    const ROW: f64 = 24.0;
    const LABELS: f64 = 120.0;
    let longest = rows.iter().map(|(_, value)| *value).fold(f64::MIN_POSITIVE, f64::max);
    html! {
        svg viewBox={ "0 0 " (WIDTH) " " (ROW * rows.len() as f64) } role="img" {
            @for (index, (label, value)) in rows.iter().enumerate() {
                @let (y, length) = (ROW * index as f64, ((WIDTH - LABELS - 80.0) * value.max(0.0) / longest).round());
                text x=(LABELS - 8.0) y=(y + 16.0) text-anchor="end" { (label) }
                rect.bar x=(LABELS) y=(y + 4.0) width=(length) height=(ROW - 8.0) {}
                text x=(LABELS + length + 6.0) y=(y + 16.0) { (format!("{value:.2}")) }
            }
        }
    }
}
