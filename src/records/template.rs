//! Names made of a record's attributes, such as `{Owner}/{JobBatchName}/{Cmd:program}`.

use anyhow::{Context, Result, bail, ensure};

use super::attr::{Attr, Names, Slot};
use super::record::Record;
use super::script;
use crate::model::launcher::{BEFORE_SCRIPT, Launcher};

#[derive(Clone, Debug)]
pub enum Piece {
    Literal(String),
    Attribute { slot: Slot, part: Part },
}

/// How much of an attribute's text goes into a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Whole,
    FileName,
    /// The file name and, where that is a launcher's, the file name of its script.
    Program {
        arguments: Slot,
        old_arguments: Slot,
    },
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
            let (name, part) = match field.split_once(':') {
                None => (field, Part::Whole),
                Some((name, "file")) => (name, Part::FileName),
                Some((name, "program")) => {
                    (name, Part::Program { arguments: names.add("Arguments"), old_arguments: names.add("Args") })
                }
                Some((_, other)) => bail!("unknown modifier :{other}; there are :file and :program"),
            };
            ensure!(!name.trim().is_empty(), "{{}} names no attribute");
            pieces.push(Piece::Literal(literal.to_owned()));
            pieces.push(Piece::Attribute { slot: names.add(name.trim()), part });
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

    /// What is read, beside the [slots](Self::slots), to find a script.
    pub fn script_slots(&self) -> impl Iterator<Item = Slot> {
        let of_piece = |piece: &Piece| match *piece {
            Piece::Attribute { part: Part::Program { arguments, old_arguments }, .. } => {
                Some([arguments, old_arguments, Attr::JobSizerScript.into()])
            }
            _ => None,
        };
        self.0.iter().filter_map(of_piece).flatten()
    }

    /// The script that this template puts into the record's name.
    pub fn script(&self, record: &Record) -> Option<String> {
        self.0.iter().find_map(|piece| piece.script(record))
    }

    /// Whether more than the file name in `wanted` is used.
    pub fn needs_whole(&self, wanted: Slot) -> bool {
        self.0.iter().any(|piece| matches!(piece, Piece::Attribute { slot, part: Part::Whole } if *slot == wanted))
    }

    fn fill(&self, record: &Record) -> String {
        let mut name = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Literal(text) => name.push_str(text),
                Piece::Attribute { slot, part } => {
                    let text = record.text(*slot).unwrap_or("-".into());
                    name.push_str(if *part == Part::Whole { &text } else { file_name(&text) });
                    if let Some(script) = piece.script(record) {
                        name.push(BEFORE_SCRIPT);
                        name.push_str(&script);
                    }
                }
            }
        }
        name
    }
}

impl Piece {
    fn script(&self, record: &Record) -> Option<String> {
        let Self::Attribute { slot, part: Part::Program { arguments, old_arguments } } = *self else { return None };
        let launcher = Launcher::named(file_name(&record.text(slot)?))?;
        if let Some(sent) = record.text(Attr::JobSizerScript) {
            return Some(file_name(&sent).to_owned());
        }
        match record.text(arguments) {
            Some(arguments) => script::name(launcher, &arguments, true),
            None => script::name(launcher, &record.text(old_arguments)?, false),
        }
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
