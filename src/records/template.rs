//! Names made of a record's attributes, such as `{Owner}/{JobBatchName}/{Cmd:file}`.

use anyhow::{Context, Result, bail, ensure};

use super::attr::{Names, Slot};
use super::record::Record;

#[derive(Clone, Debug)]
pub enum Piece {
    Literal(String),
    Attribute { slot: Slot, is_file_name: bool },
}

#[derive(Clone, Debug)]
pub struct Template(Vec<Piece>);

impl Template {
    /// `None` for an empty template.
    pub fn compile(template: &str, names: &mut Names) -> Result<Option<Self>> {
        let mut pieces = Vec::new();
        let mut rest = template;
        while let Some((literal, after)) = rest.split_once('{') {
            let (field, after) = after.split_once('}').context("a { is not closed")?;
            let (name, is_file_name) = match field.split_once(':') {
                None => (field, false),
                Some((name, "file")) => (name, true),
                Some((_, other)) => bail!("unknown modifier :{other}; the only one is :file"),
            };
            ensure!(!name.trim().is_empty(), "{{}} names no attribute");
            pieces.push(Piece::Literal(literal.to_owned()));
            pieces.push(Piece::Attribute { slot: names.add(name.trim()), is_file_name });
            rest = after;
        }
        ensure!(template.is_empty() || !pieces.is_empty(), "it names no attribute; write them in braces: {{Owner}}");
        pieces.push(Piece::Literal(rest.to_owned()));
        Ok((!template.is_empty()).then_some(Self(pieces)))
    }

    /// `-` stands for an attribute that the record lacks. `None` if it lacks them all.
    pub fn render(&self, record: &Record) -> Option<String> {
        self.slots().any(|slot| record.text(slot).is_some()).then(|| self.fill(record))
    }

    /// `None` if the record lacks any of the attributes.
    pub fn render_whole(&self, record: &Record) -> Option<String> {
        self.slots().all(|slot| record.text(slot).is_some()).then(|| self.fill(record))
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.0
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Attribute { slot, .. } => Some(*slot),
            Piece::Literal(_) => None,
        })
    }

    /// Whether more than the file name in `wanted` is used.
    pub fn needs_whole(&self, wanted: Slot) -> bool {
        self.0.iter().any(|piece| matches!(piece, Piece::Attribute { slot, is_file_name: false } if *slot == wanted))
    }

    fn fill(&self, record: &Record) -> String {
        let mut name = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Literal(text) => name.push_str(text),
                Piece::Attribute { slot, is_file_name } => {
                    let text = record.text(*slot).unwrap_or("-".into());
                    name.push_str(if *is_file_name { file_name(&text) } else { &text });
                }
            }
        }
        name
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
