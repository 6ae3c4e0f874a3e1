//! Tables for a terminal, and the short forms of advice that pages share with them.

use comfy_table::{CellAlignment, Table, presets};

use crate::model::update::Update;

pub const ADVICE_HEADER: [&str; 6] = ["task", "jobs", "wall time, min", "cores", "memory, MB", "ladder, MB"];

/// The first `num_text_columns` are aligned left, the others right.
pub fn render(header: &[&str], num_text_columns: usize, rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header.to_vec()).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 3));
        column.set_cell_alignment(if index < num_text_columns { CellAlignment::Left } else { CellAlignment::Right });
    }
    table.trim_fmt()
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// The cells under [`ADVICE_HEADER`]: what was requested, then what is advised.
pub fn advice_row(update: &Update) -> Vec<String> {
    let (requested, sizes) = (update.requested, &update.sizes);
    let change = |requested: Option<u32>, advised: Option<String>| {
        format!(
            "{} -> {}",
            requested.map_or("?".into(), |value| value.to_string()),
            advised.as_deref().unwrap_or("none")
        )
    };
    let memory = sizes.memory.as_ref();
    let ladder = memory.map(|memory| memory.ladder_mb.iter().map(u32::to_string).collect::<Vec<_>>().join(" "));
    vec![
        update.key().to_string(),
        update.jobs.succeeded.to_string(),
        change(requested.wall_minutes, sizes.wall_time.map(|wall| wall.estimated_minutes.to_string())),
        change(requested.cores.map(u32::from), sizes.cores.map(|cores| cores.to_string())),
        change(requested.memory_mb, memory.and_then(|memory| memory.request_mb).map(|mb| mb.to_string())),
        or_dash(ladder),
    ]
}

/// Requested against advised and, for a few tasks, why parts are missing.
pub fn advice(updates: &[Update]) -> String {
    const MAX_EXPLAINED_TASKS: usize = 20;
    let mut text = render(&ADVICE_HEADER, 1, updates.iter().map(advice_row));
    text += "\n\nColumns show requested -> advised. `jobsizer explain TASK FILE` gives every step.";
    for update in updates {
        let (sizes, reasons) = (&update.sizes, &update.reasons);
        let has_request = sizes.memory.as_ref().is_some_and(|memory| memory.request_mb.is_some());
        let parts = [
            ("wall time", sizes.wall_time.is_some(), &reasons.wall_time),
            ("cores", sizes.cores.is_some(), &reasons.cores),
            ("memory", has_request, &reasons.memory),
        ];
        let missing = parts.iter().filter(|(_, is_given, _)| !is_given && updates.len() <= MAX_EXPLAINED_TASKS);
        let missing = missing.map(|(part, _, reason)| format!("\n  {part}: {reason}"));
        let notes: String =
            missing.chain(update.warnings.iter().map(|warning| format!("\n  warning: {warning}"))).collect();
        if !notes.is_empty() {
            text += &format!("\n\n{}{notes}", update.key());
        }
    }
    text
}
