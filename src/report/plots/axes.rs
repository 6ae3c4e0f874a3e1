//! The frame of an SVG plot. Both axes start at 0.

use maud::{Markup, html};

use crate::report::wording::number;

/// About a phone's width, so that the text stays legible there.
pub const WIDTH: f64 = 380.0;
const HEIGHT: f64 = 230.0;
pub const LEFT: f64 = 56.0;
pub const RIGHT: f64 = WIDTH - 12.0;
pub const TOP: f64 = 52.0;
pub const BOTTOM: f64 = HEIGHT - 38.0;

pub struct Axes {
    pub x_max: f64,
    pub y_max: f64,
}

/// A place on the horizontal axis, and its text.
pub struct Tick {
    pub at: f64,
    pub label: String,
}

impl Axes {
    pub fn x(&self, value: f64) -> f64 {
        to_tenths(LEFT + (RIGHT - LEFT) * value / self.x_max)
    }

    pub fn y(&self, value: f64) -> f64 {
        to_tenths(BOTTOM - (BOTTOM - TOP) * value / self.y_max)
    }

    pub fn draw(&self, x_title: &str, y_title: &str, content: Markup) -> Markup {
        let ticks = round_values(self.x_max).map(|at| Tick { at, label: short(at, self.x_max) }).collect();
        self.draw_with_ticks(ticks, x_title, y_title, content)
    }

    pub fn draw_with_ticks(&self, x_ticks: Vec<Tick>, x_title: &str, y_title: &str, content: Markup) -> Markup {
        html! {
            svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label={ (y_title) " by " (x_title) } {
                @for value in round_values(self.y_max) {
                    line.grid x1=(LEFT) x2=(RIGHT) y1=(self.y(value)) y2=(self.y(value)) {}
                    text x=(LEFT - 5.0) y=(self.y(value) + 4.0) text-anchor="end" { (short(value, self.y_max)) }
                }
                @for tick in x_ticks {
                    text x=(self.x(tick.at)) y=(BOTTOM + 16.0) text-anchor="middle" { (tick.label) }
                }
                text x=((LEFT + RIGHT) / 2.0) y=(HEIGHT - 4.0) text-anchor="middle" { (x_title) }
                text transform={ "translate(10 " ((TOP + BOTTOM) / 2.0) ") rotate(-90)" } text-anchor="middle" { (y_title) }
                (content)
            }
        }
    }
}

pub fn to_tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

/// At most six, from 0 to `max`. They are whole numbers unless `max` is below 1.
fn round_values(max: f64) -> impl Iterator<Item = f64> {
    let lowest_power = if max < 1.0 { -2 } else { 0 };
    let mut steps = (lowest_power..19).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10_f64.powi(power)));
    let step = steps.find(|step| max / step < 6.0).unwrap_or(max);
    (0..=(max / step) as usize).map(move |index| index as f64 * step)
}

/// All the values of an axis are written alike.
pub fn short(value: f64, max: f64) -> String {
    match max {
        _ if value == 0.0 => "0".into(),
        1e9.. => format!("{}G", number(value / 1e9)),
        1e6.. => format!("{}M", number(value / 1e6)),
        1e4.. => format!("{}k", number(value / 1e3)),
        _ => number(value),
    }
}
