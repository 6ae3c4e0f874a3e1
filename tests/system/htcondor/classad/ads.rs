//! Ads that both evaluators can read.

use std::collections::BTreeMap;
use std::fs;
use std::io::read_to_string;
use std::path::Path;

use flate2::read::MultiGzDecoder;
use serde_json::Value as Json;
use walkdir::WalkDir;

use super::ours::{Attributes, Expression, Lookup, Syntax};

pub struct Ad {
    /// The text of each, by its name in lower case.
    pub attributes: BTreeMap<String, String>,
    pub syntax: Syntax,
}

impl Attributes for Ad {
    /// Only HTCondor is told the attributes whose names start with "hidden".
    fn lookup(&self, lower_case_name: &str) -> Lookup {
        if lower_case_name.starts_with("hidden") {
            return Lookup::Unknown;
        }
        self.attributes.get(lower_case_name).map_or(Lookup::Absent, |text| {
            Lookup::Found(Expression::parse(text, self.syntax).unwrap_or_else(|error| panic!("{text}: {error}")))
        })
    }
}

impl Ad {
    pub fn of_long_form(text: &str) -> Self {
        let assignments = text.lines().filter_map(|line| line.split_once(" = ")).filter(|(name, _)| is_name(name));
        let attributes = assignments.map(|(name, text)| (name.to_ascii_lowercase(), text.to_owned())).collect();
        Self { attributes, syntax: Syntax::Old }
    }

    fn of_json(json: &Json) -> Option<Self> {
        let fields = json.as_object()?.iter().filter(|(name, _)| is_name(name));
        let attributes = fields.map(|(name, value)| (name.to_ascii_lowercase(), text_of(value))).collect();
        Some(Self { attributes, syntax: Syntax::New })
    }

    /// As a file in its own syntax.
    pub fn text(&self) -> String {
        let lines = Vec::from_iter(self.attributes.iter().map(|(name, text)| format!("{name} = {text}")));
        match self.syntax {
            Syntax::Old => lines.join("\n") + "\n",
            // A line may end in a comment.
            Syntax::New => format!("[\n{}\n]\n", lines.join("\n;")),
        }
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(char::is_alphabetic) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn text_of(json: &Json) -> String {
    match json {
        Json::Null => "undefined".into(),
        Json::String(text) if let Some(inner) = text.strip_prefix("/Expr(") => inner.strip_suffix(")/").unwrap().into(),
        Json::Array(members) => format!("{{{}}}", Vec::from_iter(members.iter().map(text_of)).join(", ")),
        Json::Object(fields) => {
            let bindings = fields.iter().map(|(name, value)| format!("'{name}' = {};", text_of(value)));
            format!("[{}]", String::from_iter(bindings))
        }
        other => other.to_string(),
    }
}

/// The job ads of every file, whether it is in the long form or in JSON.
pub fn in_folder(folder: &Path) -> Vec<Ad> {
    let paths = WalkDir::new(folder).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let ads = paths.filter(|path| path.is_file()).flat_map(|path| in_text(&read(&path)));
    ads.filter(|ad| ad.attributes.contains_key("clusterid")).collect()
}

fn read(path: &Path) -> String {
    let bytes = fs::read(path).unwrap();
    if path.extension().is_some_and(|extension| extension == "gz") {
        return read_to_string(MultiGzDecoder::new(&bytes[..])).unwrap();
    }
    String::from_utf8(bytes).unwrap()
}

fn in_text(text: &str) -> Vec<Ad> {
    let documents: Result<Vec<Json>, _> = serde_json::Deserializer::from_str(text).into_iter().collect();
    let Ok(documents) = documents else {
        // A history file ends each ad with a banner, and `-long` with an empty line.
        return text.split("\n***").flat_map(|part| part.split("\n\n")).map(Ad::of_long_form).collect();
    };
    let objects = documents.iter().flat_map(|json| json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice));
    objects.filter_map(Ad::of_json).collect()
}
