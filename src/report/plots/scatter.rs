//! What jobs needed against the size of their input.

use std::collections::BTreeSet;

use maud::{Markup, Render, html};

use super::axes::{Axes, RIGHT, Tick, short};
use super::svg::legend;
use crate::report::wording::{number, whole};

#[derive(Clone)]
pub struct Scatter {
    pub unit: &'static str,
    pub input_unit: String,
    /// By rising input size. There is at least one.
    pub points: Vec<Point>,
    pub levels: Vec<Level>,
}

#[derive(Clone)]
pub struct Point {
    pub input_size: f64,
    pub need: f64,
    pub is_stopped: bool,
}

/// What is advised for a range of input size.
#[derive(Clone)]
pub struct Level {
    pub above: f64,
    pub up_to: f64,
    pub advised: f64,
}

/// Inputs span powers of ten, so their axis is logarithmic. Dots that would cover each other are drawn once.
impl Render for Scatter {
    fn render(&self) -> Markup {
        const MAX_POWERS: f64 = 5.0;
        const GRID: f64 = 3.0;
        let highest_power = self.points[self.points.len() - 1].input_size.log10().ceil();
        let lowest_power =
            self.points[0].input_size.log10().floor().clamp(highest_power - MAX_POWERS, highest_power - 1.0);
        let y_max = 1.1 * self.points.iter().map(|point| point.need).fold(0.0, f64::max);
        let axes = Axes { x_max: highest_power - lowest_power, y_max };
        let x_of = |size: f64| axes.x(size.log10().clamp(lowest_power, highest_power) - lowest_power);
        let ticks = (0..=axes.x_max as i32).map(|step| {
            let size = 10_f64.powf(lowest_power + f64::from(step));
            Tick { at: step.into(), label: short(size, size) }
        });
        let on_grid = |position: f64| ((position / GRID).round() * GRID) as i32;
        let dots: BTreeSet<(bool, i32, i32)> = self
            .points
            .iter()
            .map(|point| (point.is_stopped, on_grid(x_of(point.input_size)), on_grid(axes.y(point.need))))
            .collect();
        let content = html! {
            @if self.points.iter().any(|point| point.is_stopped) { (legend(1, "killed", "stopped")) }
            @for (is_stopped, x, y) in dots { circle.dot.bar[!is_stopped].killed[is_stopped] cx=(x) cy=(y) r="2" {} }
            @if !self.levels.is_empty() {
                g.advised {
                    text x=(RIGHT) y="42" text-anchor="end" { "— advised for a first attempt" }
                    @for level in self.levels.iter().filter(|level| level.advised <= y_max) {
                        line x1=(x_of(level.above)) x2=(x_of(level.up_to)) y1=(axes.y(level.advised)) y2=(axes.y(level.advised)) {}
                    }
                }
            }
        };
        axes.draw_with_ticks(ticks.collect(), &format!("input, {}", self.input_unit), self.unit, content)
    }
}

impl Scatter {
    /// Groups of equally many jobs.
    pub(super) fn lines(&self) -> Vec<String> {
        const NUM_GROUPS: usize = 8;
        let line = |group: &[Point]| {
            let mut needs: Vec<f64> = group.iter().map(|point| point.need).collect();
            needs.sort_by(f64::total_cmp);
            let [low, high] = [&group[0], &group[group.len() - 1]].map(|point| number(point.input_size));
            let [median, most] = [(needs.len() - 1) / 2, needs.len() - 1].map(|index| number(needs[index]));
            format!("{low:>9} - {high:>9} {:>7} {median:>12} {most:>12}", whole(group.len()))
        };
        let header = format!(
            "{:>21} {:>7} {:>12} {:>12}",
            format!("input, {}", self.input_unit),
            "jobs",
            format!("median, {}", self.unit),
            format!("most, {}", self.unit)
        );
        std::iter::once(header).chain(self.points.chunks(self.points.len().div_ceil(NUM_GROUPS)).map(line)).collect()
    }
}
