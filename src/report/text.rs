//! A document in a terminal.

use std::fmt::{self, Display, Formatter};

use super::document::{Block, Cell, Document, Table};
use super::table;

impl Display for Document {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.title))?;
        self.blocks.iter().try_for_each(|block| write!(f, "\n\n{}", lines(block).join("\n")))
    }
}

/// A name from a record must not be able to steer the terminal, or to turn the text after it round.
fn printable(text: &str) -> String {
    let sets_direction = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(|c: char| c.is_control() || sets_direction(c), "\u{fffd}")
}

fn lines(block: &Block) -> Vec<String> {
    let lines = match block {
        Block::Heading(text) => vec![text.clone(), "-".repeat(text.chars().count().min(100))],
        Block::Answer(text) | Block::Paragraph(text) | Block::Note(text) => vec![text.clone()],
        Block::Warning(text) => vec![format!("! {text}")],
        Block::Figures(figures) => {
            figures.iter().map(|figure| format!("{:>12}  {}", figure.value, figure.label)).collect()
        }
        Block::Items(items) => items.iter().map(|item| format!("  - {item}")).collect(),
        Block::Steps(steps) => steps.iter().zip(1..).map(|(step, number)| format!("  {number}. {step}")).collect(),
        Block::Table(table) => table.to_string().lines().map(str::to_owned).collect(),
        Block::Plot(plot) => plot.lines(),
        Block::Paste { caption, lines } => {
            std::iter::once(format!("{caption}:")).chain(lines.iter().map(|line| format!("  {line}"))).collect()
        }
        Block::Panels(panels) => {
            let indented = |block| lines(block).into_iter().map(|line| format!("  {line}"));
            let panels = panels.iter().map(|panel| {
                std::iter::once(panel.title.clone()).chain(panel.blocks.iter().flat_map(indented)).collect()
            });
            panels.collect::<Vec<Vec<String>>>().join(&String::new())
        }
        Block::Terms(terms) => terms.iter().map(|(name, meaning)| format!("  {name}: {meaning}")).collect(),
    };
    lines.iter().map(|line| printable(line).trim_end().to_owned()).collect()
}

/// A long remark, or one on a row's first cell, would widen the whole table, so it goes under the row.
impl Display for Table {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const MAX_REMARK_BYTES: usize = 28;
        let goes_under = |column: usize, cell: &Cell| {
            cell.remark.as_ref().is_some_and(|remark| column == 0 || remark.len() > MAX_REMARK_BYTES)
        };
        let shown = |(column, cell): (usize, &Cell)| {
            if column == 0 || goes_under(column, cell) { printable(&cell.text) } else { cell.to_string() }
        };
        let header: Vec<&str> = self.header.iter().map(String::as_str).collect();
        let rows = self.rows.iter().map(|row| row.iter().enumerate().map(shown).collect());
        let text = table::render(&header, self.num_text_columns, rows);
        let mut lines = text.lines();
        f.write_str(lines.next().unwrap_or_default())?;
        for (line, row) in lines.zip(&self.rows) {
            write!(f, "\n{line}")?;
            for (column, cell) in row.iter().enumerate().filter(|(column, cell)| goes_under(*column, cell)) {
                let title = if column == 0 { String::new() } else { format!("{}, ", header[column]) };
                write!(f, "\n    {title}{}", printable(cell.remark.as_deref().unwrap_or_default()))?;
            }
        }
        Ok(())
    }
}

impl Display for Cell {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(if self.text.is_empty() { "-" } else { &self.text }))?;
        self.remark.iter().try_for_each(|remark| write!(f, " ({})", printable(remark)))
    }
}
