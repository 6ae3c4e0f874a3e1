//! What to ask of whom, in words and as lines to paste.

use super::document::MAX_ROWS;
use super::totals::{Totals, unit_of};
use super::{Ask, Grouping, Row, Usage};
use crate::model::request::Basis;
use crate::model::resource::Resource;
use crate::report::changes;
use crate::report::document::{Block, Panel};
use crate::report::paste::{self, TimeRequests};
use crate::report::wording::{count, number, whole};

const MAX_ASKS: usize = 12;

impl Usage {
    /// With a title for each. Every row's first task comes before any row's second.
    pub(super) fn asks<'u>(&self, rows: &[&'u Row]) -> Vec<(String, &'u Ask)> {
        struct Placed<'u> {
            row_rank: usize,
            place_in_row: usize,
            ask: &'u Ask,
        }
        let mut asks = Vec::new();
        for (row_rank, row) in rows.iter().enumerate() {
            asks.extend(row.asks.iter().enumerate().map(|(place_in_row, ask)| Placed { row_rank, place_in_row, ask }));
        }
        // The rows past `MAX_ROWS` are there because they lose jobs, so they are not the ones to cut.
        asks.sort_by_key(|placed| (placed.place_in_row, placed.row_rank < MAX_ROWS, placed.row_rank));
        asks.truncate(MAX_ASKS);
        asks.sort_by_key(|placed| (placed.row_rank, placed.place_in_row));
        let title = |placed: &Placed| match self.by {
            Grouping::Task => placed.ask.key.to_string(),
            Grouping::Owner | Grouping::Group => format!("{}: {}", self.name_of(rows[placed.row_rank]), placed.ask.key),
        };
        asks.iter().map(|placed| (title(placed), placed.ask)).collect()
    }
}

pub(super) fn what_to_change(asks: &[(String, &Ask)]) -> Block {
    if asks.is_empty() {
        let text = "Nothing yet: these tasks ask for what they need, or have too few jobs to tell. The command jobsizer explain says which.";
        return Block::Paragraph(text.into());
    }
    let panel = |(title, ask): &(String, &Ask)| {
        let mut blocks = vec![Block::Note(grounds(&ask.totals))];
        blocks.extend(changes::sentences(&ask.request).map(Block::Paragraph));
        blocks.extend(ask.caveat.map(|caveat| Block::Note(caveat.into())));
        let memory = ask.request.amounts[Resource::Memory].filter(|_| !ask.request.changes(Resource::Memory));
        blocks.extend(memory.map(|memory| match memory.basis {
            Basis::Advised => Block::Note("The memory stays: the largest jobs need it.".into()),
            Basis::Kept | Basis::Doubled => Block::Note("The memory stays, for want of advice.".into()),
        }));
        Panel { title: title.clone(), blocks }
    };
    Block::Panels(asks.iter().map(panel).collect())
}

pub(super) fn lines_to_paste(asks: &[(String, &Ask)], time: &TimeRequests) -> Vec<Block> {
    let panel = |(title, ask): &(String, &Ask)| Panel {
        title: title.clone(),
        blocks: paste::blocks(&ask.key, &ask.request, time.of(&ask.key)),
    };
    if asks.is_empty() {
        Vec::new()
    } else {
        vec![Block::Heading("Lines to paste".into()), Block::Panels(asks.iter().map(panel).collect())]
    }
}

fn grounds(totals: &Totals) -> String {
    let unused = totals.main_resource().map(|resource| {
        format!(
            "{} {} of {} unused",
            number(totals.resources[resource].unused),
            unit_of(resource),
            resource.entry().noun
        )
    });
    let stopped =
        (totals.num_stopped() > 0).then(|| format!("{} stopped at a limit or held", whole(totals.num_stopped())));
    let facts: Vec<String> =
        [count(totals.num_jobs + totals.num_held, "job")].into_iter().chain(unused).chain(stopped).collect();
    format!("{}.", facts.join(", "))
}
