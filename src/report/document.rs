//! What a report says, free of how it is shown. [`super::text`] and [`super::html`] both show all
//! of it, so a terminal and a browser cannot disagree.

use super::glossary;
use super::plots::Plot;

pub struct Document {
    pub title: String,
    pub blocks: Vec<Block>,
}

#[derive(Clone)]
pub enum Block {
    Heading(String),
    /// What the reader came to learn.
    Answer(String),
    Paragraph(String),
    /// Method and small print.
    Note(String),
    Warning(String),
    Figures(Vec<Figure>),
    Items(Vec<String>),
    Steps(Vec<String>),
    Table(Table),
    Plot(Plot),
    /// Lines to copy, under a caption.
    Paste {
        caption: String,
        lines: Vec<String>,
    },
    /// Side by side, where there is room.
    Panels(Vec<Panel>),
    /// Words and their meanings.
    Terms(Vec<(&'static str, &'static str)>),
}

/// One large number.
#[derive(Clone)]
pub struct Figure {
    pub value: String,
    pub label: String,
    pub is_alarming: bool,
}

#[derive(Clone)]
pub struct Panel {
    pub title: String,
    pub blocks: Vec<Block>,
}

#[derive(Clone)]
pub struct Table {
    pub header: Vec<String>,
    /// The first columns hold words, and the others numbers.
    pub num_text_columns: usize,
    pub rows: Vec<Vec<Cell>>,
}

#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    /// Smaller, after the text.
    pub remark: Option<String>,
    pub link: Option<String>,
    pub is_alarming: bool,
}

impl Document {
    /// Ends with the meaning of each word of ours that the blocks use.
    pub fn new(title: impl Into<String>, mut blocks: Vec<Block>) -> Self {
        let mut prose = String::new();
        blocks.iter().for_each(|block| block.collect_prose(&mut prose));
        let terms = glossary::terms_in(&prose);
        if !terms.is_empty() {
            blocks.extend([Block::Heading("Words used here".into()), Block::Terms(terms)]);
        }
        Self { title: title.into(), blocks }
    }
}

impl Block {
    fn collect_prose(&self, prose: &mut String) {
        let mut add = |text: &str| prose.extend([text, "\n"]);
        match self {
            Self::Heading(text)
            | Self::Answer(text)
            | Self::Paragraph(text)
            | Self::Note(text)
            | Self::Warning(text) => add(text),
            Self::Items(texts) | Self::Steps(texts) => texts.iter().for_each(|text| add(text)),
            Self::Figures(figures) => figures.iter().for_each(|figure| add(&figure.label)),
            Self::Table(table) => {
                table.header.iter().for_each(|title| add(title));
                table.rows.iter().flatten().filter_map(|cell| cell.remark.as_deref()).for_each(add);
            }
            Self::Panels(panels) => {
                panels.iter().flat_map(|panel| &panel.blocks).for_each(|block| block.collect_prose(prose));
            }
            Self::Plot(_) | Self::Paste { .. } | Self::Terms(_) => {}
        }
    }
}

impl Figure {
    pub fn new(value: String, label: impl Into<String>) -> Self {
        Self { value, label: label.into(), is_alarming: false }
    }

    pub fn alarming_if(self, is_alarming: bool) -> Self {
        Self { is_alarming, ..self }
    }
}

impl Table {
    pub fn new(header: &[&str], num_text_columns: usize, rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        let header = header.iter().map(|title| (*title).to_owned()).collect();
        Self { header, num_text_columns, rows: rows.into_iter().collect() }
    }

    /// Drops the columns in which no row has anything to say.
    pub fn without_empty_columns(self) -> Self {
        self.without_columns(|_, cell| cell.text.is_empty())
    }

    /// Drops those of the columns with these titles that count nothing in any row.
    pub fn without_zeros_in(self, titles: &[&str]) -> Self {
        self.without_columns(|title, cell| titles.contains(&title) && cell.text == "0")
    }

    fn without_columns(mut self, says_nothing: impl Fn(&str, &Cell) -> bool) -> Self {
        for column in (0..self.header.len()).rev() {
            if !self.rows.is_empty() && self.rows.iter().all(|row| says_nothing(&self.header[column], &row[column])) {
                self.header.remove(column);
                self.rows.iter_mut().for_each(|row| drop(row.remove(column)));
                self.num_text_columns -= usize::from(column < self.num_text_columns);
            }
        }
        self
    }
}

impl Cell {
    pub fn with_remark(self, remark: impl Into<String>) -> Self {
        Self { remark: Some(remark.into()).filter(|remark| !remark.is_empty()), ..self }
    }

    pub fn alarming_if(self, is_alarming: bool) -> Self {
        Self { is_alarming, ..self }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// A value that is not known is an empty cell, never a zero.
impl From<Option<String>> for Cell {
    fn from(text: Option<String>) -> Self {
        text.unwrap_or_default().into()
    }
}
