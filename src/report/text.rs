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

/// A name from a record must not be able to steer the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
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

/// A remark on a row's first cell would widen the whole table, so it goes under the row.
impl Display for Table {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let header: Vec<&str> = self.header.iter().map(String::as_str).collect();
        let cells = |row: &Vec<Cell>| {
            [printable(&row[0].text)].into_iter().chain(row[1..].iter().map(Cell::to_string)).collect()
        };
        let text = table::render(&header, self.num_text_columns, self.rows.iter().map(cells));
        let mut lines = text.lines();
        f.write_str(lines.next().unwrap_or_default())?;
        for (line, row) in lines.zip(&self.rows) {
            write!(f, "\n{line}")?;
            row[0].remark.iter().try_for_each(|remark| write!(f, "\n    {}", printable(remark)))?;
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
