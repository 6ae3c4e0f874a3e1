//! A document in a browser. Pages have no scripts and load nothing, and maud escapes all text.

use maud::{DOCTYPE, Markup, PreEscaped, Render, html};

use super::document::{Block, Cell, Document, Table};

pub fn page(title: &str, body: Markup) -> String {
    let page = html! {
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
    };
    page.into_string()
}

impl Document {
    pub fn to_page(&self) -> String {
        page(&self.title, self.render())
    }
}

impl Render for Document {
    fn render(&self) -> Markup {
        html! { h1 { (self.title) } @for block in &self.blocks { (block) } }
    }
}

impl Render for Block {
    fn render(&self) -> Markup {
        html! {
            @match self {
                Block::Heading(text) => h2 { (text) },
                Block::Answer(text) => p.answer { (text) },
                Block::Paragraph(text) => p { (text) },
                Block::Note(text) => p.quiet { (text) },
                Block::Warning(text) => p.warning { (text) },
                Block::Figures(figures) => .figures {
                    @for figure in figures { p.alarming[figure.is_alarming] { strong { (figure.value) } " " (figure.label) } }
                },
                Block::Items(items) => ul { @for item in items { li { (item) } } },
                Block::Steps(steps) => ol { @for step in steps { li { (step) } } },
                Block::Table(table) => (table),
                Block::Plot(plot) => (plot),
                Block::Paste { caption, lines } => figure.paste {
                    figcaption { (caption) }
                    pre { @for line in lines { span.comment[line.starts_with("# ") || line.trim_start().starts_with("//")] { (line) } "\n" } }
                },
                Block::Panels(panels) => .panels {
                    @for panel in panels { section { h3 { (panel.title) } @for block in &panel.blocks { (block) } } }
                },
                Block::Terms(terms) => dl { @for (name, meaning) in terms { div { dt { (name) } " " dd { (meaning) } } } },
            }
        }
    }
}

/// On a narrow screen each row becomes a card, whose cells show their `data-label`.
impl Render for Table {
    fn render(&self) -> Markup {
        let is_text = |column: usize| column < self.num_text_columns;
        html! {
            table {
                thead { tr { @for (column, title) in self.header.iter().enumerate() { th.text[is_text(column)] { (title) } } } }
                tbody {
                    @for row in &self.rows {
                        tr {
                            @for (column, (cell, title)) in row.iter().zip(&self.header).enumerate() {
                                td.text[is_text(column)].alarming[cell.is_alarming].empty[cell.text.is_empty()] data-label=(title) { (cell) }
                            }
                        }
                    }
                }
            }
        }
    }
}

impl Render for Cell {
    fn render(&self) -> Markup {
        html! {
            @if let Some(link) = &self.link { a href=(link) { (self.text) } } @else if self.text.is_empty() { "–" } @else { (self.text) }
            @if let Some(remark) = &self.remark { " " small { (remark) } }
        }
    }
}
