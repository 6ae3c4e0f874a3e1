//! Tables for a terminal, and the table of advice.

use comfy_table::{CellAlignment, Table, presets};

use super::document::{self, Cell};
use super::wording::{number, whole, with_separators};
use crate::model::resource::Resource;
use crate::model::update::Update;
use crate::plan::Rules;
use crate::plan::recommendation::{Basis, Recommendation};

const ADVICE_HEADER: [&str; 9] = [
    "task",
    "jobs",
    "wall time, min",
    "cores",
    "memory, MB",
    "disk, MB",
    "memory with retries, MB",
    "GPUs",
    "GPU memory, MB",
];

const NUM_GPU_COLUMNS: usize = 2;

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

/// The last columns are only for tasks with GPUs.
pub fn advice_header<'u>(mut updates: impl Iterator<Item = &'u Update>) -> &'static [&'static str] {
    let has_gpus = updates.any(|update| update.requested.gpus.is_some());
    &ADVICE_HEADER[..ADVICE_HEADER.len() - if has_gpus { 0 } else { NUM_GPU_COLUMNS }]
}

/// The cells under [`advice_header`]: what was requested, then one set that can be requested together.
pub fn advice_row(update: &Update, rules: &Rules) -> Vec<String> {
    advice_cells(update, rules).iter().take(advice_header([update].into_iter()).len()).map(Cell::to_string).collect()
}

fn advice_cells(update: &Update, rules: &Rules) -> Vec<Cell> {
    let request = Recommendation::of_own_jobs(update, false, rules);
    let change = |resource: Resource| {
        let amount = request.amounts[resource]?;
        let submitted = request.submitted.amount(resource).map_or("?".into(), number);
        Some(match amount.basis {
            Basis::Kept if Some(amount.value) == request.submitted.amount(resource) => submitted,
            Basis::Doubled => format!("{submitted} -> {}?", number(amount.value)),
            Basis::Advised | Basis::Kept => format!("{submitted} -> {}", number(amount.value)),
        })
    };
    let attempts: Vec<String> = request.memory_attempts_mb.iter().map(|mb| number(*mb)).collect();
    vec![
        Cell::from(update.key().to_string()).with_remark(if update.segments.is_empty() {
            ""
        } else {
            "other requests or inputs have their own values"
        }),
        whole(update.jobs.succeeded as usize).into(),
        change(Resource::WallTime).into(),
        change(Resource::Cores).into(),
        change(Resource::Memory).into(),
        change(Resource::Disk).into(),
        attempts.join(" then ").into(),
        change(Resource::Gpus).into(),
        match (request.submitted.gpu_memory_mb.map(number), request.gpus.min_memory_mb) {
            (own, Some(mb)) => format!("{} -> {}", own.unwrap_or("?".into()), number(mb)).into(),
            (own, None) => own.into(),
        },
    ]
}

/// Requested against advised and, for a few tasks, why parts are missing.
pub fn advice(updates: &[Update], rules: &Rules) -> String {
    const MAX_EXPLAINED_TASKS: usize = 20;
    let updates: Vec<&Update> = updates.iter().filter(|update| update.kin.is_none()).collect();
    let table = document::Table::new(&ADVICE_HEADER, 1, updates.iter().map(|update| advice_cells(update, rules)))
        .without_empty_columns();
    let has_trial = table.rows.iter().any(|row| row[1..].iter().any(|cell| cell.text.ends_with('?')));
    let mut text = table.to_string();
    text += "\n\nColumns show requested -> advised, and a row's values hold together. A value alone has no advice of its own.";
    if has_trial {
        text += "\nA value that ends in ? is a trial: jobs were killed at the request, so it is doubled.";
    }
    text += "\n`jobsizer explain TASK FILE` gives every step, and lines to paste.";
    for update in &updates {
        let missing = if updates.len() <= MAX_EXPLAINED_TASKS { missing_parts(update) } else { Vec::new() };
        let warnings = update.warnings.iter().filter(|warning| !missing.iter().any(|note| note.contains(*warning)));
        let warnings: Vec<String> = warnings.map(|warning| format!("warning: {warning}")).collect();
        let notes: String =
            missing.iter().chain(&warnings).map(|note| format!("\n  {}", with_separators(note))).collect();
        if !notes.is_empty() {
            text += &format!("\n\n{}{notes}", update.key());
        }
    }
    text
}

fn missing_parts(update: &Update) -> Vec<String> {
    let is_missing = |resource: &Resource| match resource {
        Resource::Memory => update.sizes.memory.as_ref().is_none_or(|memory| memory.request_mb.is_none()),
        Resource::Disk => update.sizes.disk.is_none() && update.requested.disk_mb.is_some(),
        Resource::Gpus => update.sizes.gpus.is_none_or(|gpus| gpus.min_memory_mb.is_none()),
        _ => !update.sizes.has(*resource),
    };
    let missing = [Resource::WallTime, Resource::Cores, Resource::Memory, Resource::Disk, Resource::Gpus]
        .into_iter()
        .filter(is_missing);
    let explained = missing.filter(|resource| !update.reasons.of(*resource).is_empty());
    explained.map(|resource| format!("{}: {}", resource.entry().noun, update.reasons.of(resource))).collect()
}
