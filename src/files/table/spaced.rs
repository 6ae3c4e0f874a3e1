//! The cells of a row of `condor_history -af:h`. Its columns widen as it goes and nothing is quoted,
//! so only what each attribute can hold tells which words belong together.

use crate::records::reason::{Fault, Rejection};

/// How the names of attributes end that hold any text, or none.
const FREE_TEXTS: [&str; 8] =
    ["reason", "args", "arguments", "batchname", "environment", "env", "description", "notes"];
/// How the names of attributes end that hold a number.
const NUMBERS: [&str; 12] =
    ["clusterid", "procid", "status", "code", "date", "time", "cpu", "cpus", "memory", "usage", "size", "starts"];
/// Bounds the search among the ways to divide one row.
const MAX_TRIES: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
enum Content {
    FreeText,
    Number,
    Word,
}

pub struct Spaced(Vec<Content>);

impl Spaced {
    pub fn new(titles: &[String]) -> Self {
        let content = |title: &String| {
            let ends_as = |endings: &[&str]| endings.iter().any(|ending| title.to_ascii_lowercase().ends_with(ending));
            match title {
                _ if ends_as(&FREE_TEXTS) => Content::FreeText,
                _ if ends_as(&NUMBERS) && !ends_as(&["postjobstatus"]) => Content::Number,
                _ => Content::Word,
            }
        };
        Self(titles.iter().map(content).collect())
    }

    pub fn cells(&self, line: &str) -> Result<Vec<String>, Rejection> {
        let words: Vec<&str> = line.split_whitespace().collect();
        let mut search = Search { num_tries: 0, found: Vec::new(), lengths: Vec::new() };
        search.divide(&self.0, &words);
        let is_one_each = |lengths: &&Vec<usize>| lengths.iter().all(|length| *length == 1);
        let only = search.found.first().filter(|_| search.found.len() == 1 && search.num_tries < MAX_TRIES);
        let Some(lengths) = search.found.iter().find(is_one_each).or(only) else {
            let detail = "spaces do not tell this row's columns apart; export with -af:th, or with -long";
            return Err(Rejection::new(Fault::Malformed, detail));
        };
        let mut words = words.into_iter();
        let cells = lengths.iter().map(|length| words.by_ref().take(*length).collect::<Vec<_>>().join(" "));
        Ok(cells.map(|cell| cell.trim_matches('"').to_owned()).collect())
    }
}

struct Search {
    num_tries: usize,
    /// Each way to divide the row, as the number of words in each cell.
    found: Vec<Vec<usize>>,
    lengths: Vec<usize>,
}

impl Search {
    fn divide(&mut self, columns: &[Content], words: &[&str]) {
        let Some((content, later_columns)) = columns.split_first() else {
            if words.is_empty() {
                self.found.push(self.lengths.clone());
            }
            return;
        };
        let is_undefined = |word: &&str| *word == "undefined";
        let is_number = |word: &&str| is_undefined(word) || word.parse::<f64>().is_ok();
        let lengths = match content {
            Content::FreeText if words.first().is_some_and(is_undefined) => 1..2,
            Content::FreeText => 0..words.iter().position(is_undefined).unwrap_or(words.len()) + 1,
            Content::Number if words.first().is_some_and(is_number) => 1..2,
            Content::Word if !words.is_empty() => 1..2,
            Content::Number | Content::Word => return,
        };
        for length in lengths {
            if self.num_tries >= MAX_TRIES {
                return;
            }
            self.num_tries += 1;
            self.lengths.push(length);
            self.divide(later_columns, &words[length..]);
            self.lengths.pop();
        }
    }
}
